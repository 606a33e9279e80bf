"""What `export` returns."""

from asyncbench.core.items import Notice
from asyncbench.core.printable import Printable, Tabular
from asyncbench.core.results import Estimate


class BestModel(Printable):
    """The best of a blend's models, calibrated alone. Each fold chooses it anew, so the choice doesn't flatter it."""

    name: str
    cross_validated_srcc: float | None
    cross_validated_plcc: float | None
    cross_validated_mae: float
    cross_validated_rmse: float
    cost_per_1000_usd: float | None


class Calibration(Printable):
    """Agreement with people on their scale, for one subset. None is given if its rated rows are unlike the rest."""

    n: int
    extrapolated: int = 0
    """The rows whose ratings lie beyond those of the rated rows. They keep their order, but no figure is about them."""
    cross_validated_srcc: float | None = None
    cross_validated_plcc: float | None = None
    cross_validated_mae: float | None = None
    cross_validated_rmse: float | None = None
    baseline_mae: float | None = None
    """Of always answering the truths' mean."""
    cost_per_1000_usd: float | None = None
    best_model: BestModel | None = None
    """This and the rest are for a blend."""
    gain: Estimate | None = None
    """Its SRCC less the best model's."""
    helps: bool | None = None
    weights: dict[str, float] = {}
    """What one standard deviation of each model's ratings adds."""


class Kept(Printable):
    by: str
    """`calibrated` or `prediction`."""
    scored: int
    unscored: int
    cut: float | None = None
    """The value of the last row that was kept, where there is one cut on one attribute."""
    tied: int
    """The rows whose value lies on both sides of a cut. The seed chose `tied_kept` of them."""
    tied_kept: int
    gain: dict[str, Estimate]
    """For `all`, or each attribute: how much better people rate the kept rows than the rest, on the truths' scale."""


class Exported(Tabular):
    file: str
    rows: int
    calibration: dict[str, Calibration] = {}
    kept: Kept | None = None
    warnings: list[Notice] = []
