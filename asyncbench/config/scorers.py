"""What a scorer's folder says about it, and how a run asks one. Reading this needs no torch."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from asyncbench.config.options import RunOptions
from asyncbench.config.validation import flag
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Scale

CARD = "scorer.json"
WEIGHTS = "scorer.safetensors"


class Head(BaseModel):
    attribute: str | None
    """None where it was taught with no --attribute."""
    scale: Scale
    """Its scores lie within this."""
    scale_stated: bool
    """False where `scale` is only the whole numbers that enclose its labels."""


class ScorerCard(BaseModel):
    format: Literal[1] = 1
    """Stands for the features that `adapters/local/encoder.py` makes, since the weights fit no others."""
    encoder: str
    revision: str
    heads: list[Head]

    def places(self, attributes: list[str]) -> list[int]:
        """Which heads rate these attributes. Naming none means all."""
        names = [head.attribute for head in self.heads]
        if not attributes or (names == [None] and len(attributes) == 1):
            return list(range(len(names)))
        known = [name and name.casefold() for name in names]
        if unknown := [name for name in attributes if name.casefold() not in known]:
            taught = ", ".join(filter(None, names)) or "one attribute"
            raise SetupError(f"This scorer was taught {taught}, and can't rate {unknown[0]}. Tune another for that.")
        return [known.index(name.casefold()) for name in attributes]


def read_card(model: str | Path | None) -> ScorerCard | None:
    """None where the model is no scorer."""
    path = Path(model or "").expanduser() / CARD
    try:
        return ScorerCard.model_validate_json(path.read_bytes()) if model and path.is_file() else None
    except (OSError, ValidationError):
        raise SetupError(f"{path} is damaged, or is from a later asyncbench. Tune anew, or upgrade.") from None


def for_scorer(options: RunOptions, card: ScorerCard, *, own_table: bool) -> RunOptions:
    """With the attributes and the scale that the scorer was taught."""
    for name in ("shots", "reasons", "prefill", "levels", "processor_option"):
        if getattr(options, name):
            raise SetupError(f"A scorer sees only the image, so it can't honour {flag(name)}. Leave it out.")
    if options.level_kind or len(options.image_column or ()) > 1:
        raise SetupError("A scorer gives one image a number. Leave out --rating tokens, and name one --image-column.")
    heads = [card.heads[place] for place in card.places(list(options.attributes))]
    is_pair = bool(options.pair or options.draw_pairs)
    if len(heads) > 1 and (is_pair or not own_table):
        raise SetupError("This scorer rates several attributes, and one is asked for. Name it with --attribute.")
    taught: dict[str, Any] = {}
    # An attribute's own column would be taken as the truth, in the place of one that the user names.
    if own_table and not options.attribute and (len(heads) > 1 or not options.truth_column):
        taught["attribute"] = [head.attribute for head in heads if head.attribute]
    if own_table and not is_pair:
        low, high = min(head.scale[0] for head in heads), max(head.scale[1] for head in heads)
        wider = None if any(head.scale_stated for head in heads) else options.truth_scale
        taught["scale"] = wider if wider and wider[0] <= low and high <= wider[1] else (low, high)
    return options.model_copy(update=taught)
