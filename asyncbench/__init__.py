"""Measure how well multimodal models see images the way people do, and at what price."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asyncbench.adapters.function import Request
    from asyncbench.api.asking import resume, run, study
    from asyncbench.api.preparing import list_benchmarks, list_providers, load_scorer, plan, tune
    from asyncbench.api.reading import compare, export, rank, score, show, status
    from asyncbench.api.surveying import survey
    from asyncbench.core.errors import AsyncbenchError, SetupError
    from asyncbench.core.evidence import Verdict
    from asyncbench.core.results import Plan, Result
    from asyncbench.core.standings import Comparison, Ranking
    from asyncbench.tasks.parsing import parse_choice, parse_rating

__all__ = [
    "AsyncbenchError",
    "Comparison",
    "Plan",
    "Ranking",
    "Request",
    "Result",
    "SetupError",
    "Verdict",
    "compare",
    "export",
    "list_benchmarks",
    "list_providers",
    "load_scorer",
    "parse_choice",
    "parse_rating",
    "plan",
    "rank",
    "resume",
    "run",
    "score",
    "show",
    "status",
    "study",
    "survey",
    "tune",
]

# Lightest first, so that a name costs no more imports than it needs.
_MODULES = (
    "core.errors",
    "core.evidence",
    "tasks.parsing",
    "api.reading",
    "adapters.function",
    "api.asking",
    "api.preparing",
    "api.surveying",
)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{module}") for module in _MODULES)
    globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
