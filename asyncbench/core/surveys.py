"""What `survey` asks of people, and what it returns."""

from dataclasses import dataclass
from pathlib import Path

from asyncbench.core.images import ImageRef
from asyncbench.core.items import Notice, Scale
from asyncbench.core.printable import Tabular


@dataclass(frozen=True, slots=True, kw_only=True)
class Card:
    """One item, as a rater sees it."""

    images: tuple[ImageRef, ...]
    text: str
    cells: dict[str, str]
    """What names the item in the rater's file, by column."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Questionnaire:
    cards: list[Card]
    practice: list[Card]
    attributes: list[str]
    """Empty where each card's own text is the question."""
    scale: Scale | None
    """None for choices between pairs."""
    image_root: Path


class Survey(Tabular):
    file: str
    items: int
    attributes: list[str]
    scale: Scale | None
    size_bytes: int
    image_folder: str | None = None
    warnings: list[Notice] = []
