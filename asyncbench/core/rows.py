"""Dataclasses of which a run holds one for each row."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

_T = TypeVar("_T")


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def row_dataclass(cls: type[_T]) -> type[_T]:
    """Frozen for the type checker alone. One that is frozen at run time is several times slower to make."""
    return dataclass(slots=True, kw_only=True, unsafe_hash=True)(cls)
