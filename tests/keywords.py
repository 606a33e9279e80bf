"""Writes asyncbench/api/keywords.py from the option classes: python -m tests.keywords"""

import json
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from asyncbench.config import options
from asyncbench.config.validation import Options

FILE = Path(__file__).parent.parent / "asyncbench/api/keywords.py"
HEAD = '''"""The options as typed keywords, for editors and type checkers. Made by `make docs`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict
'''
# What the options' validators take, beyond their own types.
WIDER = {
    "model": ["Path", "Callable[..., Any]"],
    "data": ["Path"],
    "truths": ["Path", "Sequence[str | Path]"],
    "levels": ["Sequence[str]"],
    "processor_option": ["Mapping[str, Any]"],
    "image_column": ["int"],
    "truth_column": ["int"],
}
POSITIONAL = {"to"}


def alternatives(kind):
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return alternatives(inner[0])
    if origin in (Union, UnionType):
        return [name for each in inner for name in alternatives(each)]
    if origin is Literal:
        return [f"Literal{json.dumps(inner)}"]
    if origin is list:
        return ["str", "Sequence[str]"]
    if origin is tuple:
        return [f"Sequence[{alternatives(inner[0])[0]}]"]
    return {Path: ["str", "Path"], NoneType: ["None"]}.get(kind, [kind.__name__])


def source():
    text = HEAD
    for model in vars(options).values():
        if not isinstance(model, type) or not issubclass(model, Options) or model is Options:
            continue
        bases = [base for base in model.__bases__ if base is not Options]
        names = [base.__name__.replace("Options", "Keywords") for base in bases] or ["TypedDict"]
        lines = []
        for name, field in model.model_fields.items():
            if name not in POSITIONAL and not any(name in base.model_fields for base in bases):
                kinds = sorted(
                    dict.fromkeys([*alternatives(field.annotation), *WIDER.get(name, [])]), key="None".__eq__
                )
                lines.append(f"    {name}: {' | '.join(kinds)}\n")
        text += f"\n\nclass {model.__name__.replace('Options', 'Keywords')}({', '.join(names)}, total=False):\n"
        text += "".join(lines) or "    pass\n"
    return text


if __name__ == "__main__":
    FILE.write_text(source(), encoding="utf-8")
