"""Dataclasses of which a run holds one for each row."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

_T = TypeVar("_T")


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def row_dataclass(cls: type[_T]) -> type[_T]:
    """Frozen and keyword-only for the type checker alone, as either makes an object several times slower to build."""
    return dataclass(slots=True, unsafe_hash=True)(cls)
