"""What all results share: they read like their JSON, and show themselves as tables."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, PrivateAttr

from asyncbench.core.evidence import Evidence

if TYPE_CHECKING:
    import pandas


class Printable(BaseModel):
    """Read by attribute, or by key like the JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def __getitem__(self, key: str) -> Any:
        return self.model_dump(mode="json", include={key})[key]


class Tabular(Printable):
    """A whole command's result. It shows itself as tables, and the reports are imported only when it does."""

    _evidences: Sequence[Evidence] = PrivateAttr(default=())
    """What it was scored from, so that it can stand for that in a later call."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return str(_notebook().as_text(self))

    def __str__(self) -> str:
        return repr(self)

    def _repr_html_(self) -> str:
        return str(_notebook().as_html(self))

    def to_pandas(self) -> "pandas.DataFrame":
        """A result gives the rows and columns of `export`. A comparison, a ranking or a list gives a row an entry."""
        frame: pandas.DataFrame = _notebook().as_frame(self)
        return frame


def _notebook() -> ModuleType:
    return import_module("asyncbench.reports.notebook")
