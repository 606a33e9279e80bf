"""The stored runs' pictures are numbered by their shade of grey, and the model's replies follow from that number."""

import io
import json

from PIL import Image

from tests.server import Said

SHADE_STEP = 25


def number(image):
    return round(Image.open(io.BytesIO(image)).convert("L").getpixel((8, 8)) / SHADE_STEP)


def describe(asked):
    """What the model was shown, in a form that no protocol or encoding changes."""
    messages = (
        f"{role}: " + "".join(part if isinstance(part, str) else f"<picture {number(part.data)}>" for part in parts)
        for role, parts in asked.messages
    )
    return "\n".join([asked.model, *messages])


def answer(asked):
    """Plain replies, which any parser reads."""
    shown = [number(part.data) for part in asked.question if not isinstance(part, str)]
    if len(shown) == 2:
        return "AB"[shown[0] < shown[1]]
    if "\nA. " in asked.prompt:
        return "AB"[shown[0] % 2]
    ratings = {"beauty": 10 * shown[0], "calm": 100 - 9 * shown[0]}
    if asked.schema:
        rubric = {name: ratings[name] for name in asked.schema["required"]}
        with_reasons = {name: {"reason": "It is an even grey.", "score": score} for name, score in rubric.items()}
        return json.dumps(with_reasons if "reason" in json.dumps(asked.schema) else rubric)
    rating = ratings["calm" if "calm" in asked.prompt else "beauty"]
    if asked.body.get("logprobs"):
        return Said("good", logprobs={"good": rating / 100, "poor": 1 - rating / 100})
    # Each model and wording errs in its own way.
    return str(rating + (shown[0] * len(asked.model + asked.prompt)) ** 2 % 19)
