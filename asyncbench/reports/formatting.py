"""How a figure or a name is written, the same in every format."""

from asyncbench.core.results import Estimate, Versions
from asyncbench.core.standings import Agreement, Group, Pair, Standing
from asyncbench.core.text import printable
from asyncbench.reports.blocks import Cell

UNDEFINED = "n/a"

_METRIC_NAMES = {
    "srcc": "SRCC",
    "plcc": "PLCC",
    "plcc_logistic": "PLCC, fitted",
    "krcc": "KRCC",
    "rating_score": "(SRCC+PLCC)/2",
    "mae": "MAE",
    "mse": "MSE",
    "mae_truth_scale": "MAE, truth's scale",
    "mse_truth_scale": "MSE, truth's scale",
    "accuracy_parsed": "Accuracy when read",
    "accuracy_pooled": "Accuracy, pooled",
    "accuracy_both_orders": "Right in both orders",
    "accuracy_mean_rotation": "Mean over rotations",
    "accuracy_all_rotations": "Right in all rotations",
    "first_share": "First shown wins",
    "self_agreement": "Repeats agree",
    "repeat_sd": "SD of repeats",
}


def metric_name(metric: str) -> str:
    return _METRIC_NAMES.get(metric) or metric.replace("_", " ").capitalize()


def number(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    decimals = 1 if abs(value) >= 100 else 2 if abs(value) >= 10 else 3
    return f"{value:z.{decimals}f}"


def interval(of: Estimate | Standing | Pair | Group | Agreement) -> str:
    return "" if of.low is None or of.high is None else f"[{number(of.low)}, {number(of.high)}]"


def estimated(of: Estimate | Standing | Group) -> Cell:
    return Cell(number(of.value), interval(of))


def percent(rate: float | None) -> str:
    """Never rounds a few failures to none, nor most to all."""
    if rate is None:
        return UNDEFINED
    if 0 < rate < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < rate < 1 else f"{rate:.1%}"


def dollars(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    if 0 < usd < 0.0001:
        return "<$0.0001"
    return f"${usd:.4f}" if 0 < usd < 1 else f"${usd:,.2f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    if seconds < 90:
        return f"{seconds:.{2 if seconds < 10 else 0}f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def credit(versions: Versions) -> str:
    return f"asyncbench {versions.asyncbench}, parser {versions.parser} version {versions.parser_version}"


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")
