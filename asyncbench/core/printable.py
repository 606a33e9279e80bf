"""What all results share: they read like their JSON, and show themselves as tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from pydantic import BaseModel, ConfigDict, PrivateAttr

from asyncbench.core.run_data import RunData

if TYPE_CHECKING:
    import pandas


class Printable(BaseModel):
    """Read by attribute, or by key like the JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def __getitem__(self, key: str) -> Any:
        return self.model_dump(mode="json", include={key})[key]


class Renderer(Protocol):
    def as_text(self, result: "Tabular") -> str: ...
    def as_html(self, result: "Tabular") -> str: ...
    def as_frame(self, result: "Tabular") -> "pandas.DataFrame": ...


class Tabular(Printable):
    """A whole command's result."""

    renderer: ClassVar[Renderer]
    """Set by the API. Results know nothing of the reports, which are made from them."""
    _runs_data: Sequence[RunData] = PrivateAttr(default=())
    """What it was scored from, so that it can stand for that in a later call."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return self.renderer.as_text(self) if hasattr(self, "renderer") else super().__repr__()

    def __str__(self) -> str:
        return repr(self)

    def _repr_html_(self) -> str:
        return self.renderer.as_html(self)

    def to_pandas(self) -> "pandas.DataFrame":
        """A result gives the rows and columns of `export`. A comparison, a ranking or a list gives a row an entry."""
        return self.renderer.as_frame(self)
