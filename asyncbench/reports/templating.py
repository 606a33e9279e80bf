"""The HTML templates, which serve both the report and notebooks."""

import base64
import re
from functools import cache
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from asyncbench.core.text import printable

_TEMPLATES = Path(__file__).parent / "templates"


@cache
def environment() -> Environment:
    made = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    made.filters["with_code"] = _with_code
    return made


def _with_code(message: str) -> Markup:
    """Messages put a command between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(message)))))


def script_of(*names: str) -> dict[str, str]:
    """For a page's template: its script, and the hash by which its policy lets only that one run."""
    script = "\n".join((_TEMPLATES / name).read_text(encoding="utf-8") for name in names)
    return {"script": Markup(script), "script_hash": base64.b64encode(sha256(script.encode()).digest()).decode()}
