"""Checking what a user gives, and saying what is wrong in the user's terms."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from asyncbench.core.errors import SetupError

_Model = TypeVar("_Model", bound=BaseModel)
# These take two values after one flag. Other lists repeat their flag.
_PAIRS = ("scale", "truth_scale", "price", "pair", "winner_codes")


class Options(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        return validated(cls, dict(values))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """The words that give these options on the command line."""
    words: list[str] = []
    for name, value in options.items():
        if isinstance(value, bool) or value is None:
            words += [flag(name)] if value else []
        elif isinstance(value, list | tuple) and name in _PAIRS:
            words += [flag(name), *map(str, value)]
        else:
            words += [
                word for each in (value if isinstance(value, list) else [value]) for word in (flag(name), str(each))
            ]
    return words


def validated(model: type[_Model], values: dict[str, Any], *, file: Path | None = None) -> _Model:
    """Validate, and word pydantic's complaints for a user: as flags, or as the keys of a file."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        complaints = []
        for problem in error.errors():
            key = ".".join(part for part in problem["loc"] if isinstance(part, str))
            if problem["type"] == "extra_forbidden":
                near = get_close_matches(key, model.model_fields, n=1)
                complaints.append(f"'{key}' is unknown" + (f" (did you mean '{near[0]}'?)" if near else ""))
            else:
                complaints.append(f"{key if file else flag(key)}: {problem['msg'].removeprefix('Value error, ')}")
        raise SetupError((f"{file}: " if file else "") + "; ".join(complaints) + ".") from None
