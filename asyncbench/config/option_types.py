"""How an option's value is taken from what the user typed, and checked."""

import json
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Path | int) else value


def as_assignments(value: Any) -> Any:
    if isinstance(value, dict):
        return [f"{key}={json.dumps(setting)}" for key, setting in value.items()]
    return as_list(value)


def _as_text(value: Any) -> Any:
    """A column may be named by its position."""
    return str(value) if isinstance(value, Path) or type(value) is int else value


def _ascending(scale: tuple[float, float]) -> tuple[float, float]:
    if scale[0] >= scale[1]:
        raise ValueError("LOW must be below HIGH")
    return scale


def truths_ascending(scale: tuple[float, float]) -> tuple[float, float]:
    if scale[0] > scale[1]:
        raise ValueError("give the lower end first. If a lower truth is the better, add --lower-is-better")
    return _ascending(scale)


def as_codes(value: Any) -> Any:
    return tuple(map(str, value)) if isinstance(value, list | tuple) else value


def distinct_codes(codes: tuple[str, str]) -> tuple[str, str]:
    if len({code.strip().casefold() for code in codes} - {""}) < 2:
        raise ValueError("give two different codes, that of the first image and then that of the second")
    return codes


def as_words(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


def _as_day(value: Any) -> str:
    try:
        return date.fromisoformat(str(value)).isoformat()
    except ValueError:
        raise ValueError("give a day as YEAR-MONTH-DAY, such as 2026-06-01") from None


def known_levels(levels: str) -> str:
    words = [word.strip() for word in levels.split(",")]
    if levels not in ("words", "digits", "unipercept") and not 1 < len({w.lower() for w in words if w}) == len(words):
        raise ValueError("give 'words', 'digits', 'unipercept', or two or more different words, such as poor,good")
    return ",".join(words)


def share_or_count(keep: object) -> str:
    text = str(keep).replace(" ", "")
    is_share = re.fullmatch(r"[0-9]*\.?[0-9]+%", text) and 0 < float(text[:-1]) <= 100
    if not (is_share or re.fullmatch(r"[1-9][0-9]*", text)):
        raise ValueError("give a share such as 10%, or a whole number of rows")
    return text


def distinct_attributes(attributes: list[str]) -> list[str]:
    names = {attribute.partition("=")[0].strip().casefold() for attribute in attributes}
    if "" in names or len(names) < len(attributes):
        raise ValueError("give each attribute a name of its own")
    return attributes


Column = Annotated[str, BeforeValidator(_as_text)]
Columns = Annotated[list[Column], BeforeValidator(as_list)]
Names = Annotated[list[str], BeforeValidator(as_list)]
Location = Annotated[str, BeforeValidator(_as_text)]
Range = Annotated[tuple[float, float], AfterValidator(_ascending)]
Day = Annotated[str, BeforeValidator(_as_day)]
Dollars = Annotated[float, Field(ge=0)]
