"""What the tests of the kinds of question share."""

import io

from PIL import Image, ImageStat

# A provider and a model for each hosted protocol.
HOSTED = [
    ("openai", "gpt-6-luna"),
    ("openai", "gpt-5.5-pro"),
    ("anthropic", "claude-haiku-4-5"),
    ("gemini", "gemini-3.5-flash-lite"),
]
LIVE_AND_BATCH = [(), ("--batch", "--poll", 0.01)]


def level(image):
    """An image's brightness from 0 to 100, given its bytes."""
    return ImageStat.Stat(Image.open(io.BytesIO(image)).convert("L")).mean[0] / 2.55


def at(server, provider="openai", model=None):
    return ("--provider", provider, "--base-url", server.url(provider), *(("--model", model) if model else ()))
