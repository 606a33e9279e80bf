"""The HTML report's charts, as inline SVG."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from asyncbench.core.items import Scale
from asyncbench.core.results import Estimate, Standing
from asyncbench.reports.formatting import interval, number, one_line

COLOURS = ("#2563c9", "#c8501e", "#15876b", "#8a4fc0", "#a87900", "#c23c7c", "#1a82a0", "#64748b")
_INK, _MUTED, _RULE = "#1b2330", "#5d6879", "#e3e7ed"
_STYLE: dict[Any, Any] = {
    # Text stays text: the browser sets it in any script, and a `$` starts no formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "svg.hashsalt": "asyncbench",
    "font.size": 10,
    "text.color": _INK,
    "axes.labelcolor": _MUTED,
    "axes.edgecolor": "#c5ccd6",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": _RULE,
    "xtick.color": _MUTED,
    "ytick.color": _MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
_MOST_DOTS = 300
_BINS = 40
_LONGEST_LABEL = 34


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    score: Estimate | Standing
    colour: str


@contextmanager
def house_style() -> Iterator[None]:
    """Draw inside this. It sets the user's own matplotlib settings aside, and puts them back."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def interval_chart(bars: Sequence[Bar], metric: str) -> Markup:
    """Each name stands above its bar, so that a long one takes no width from the scale."""
    axes = _axes(5, max(1.5, 0.7 + 0.5 * len(bars)), left=0.15, bottom=0.5)
    edge = axes.get_yaxis_transform()
    for place, bar in enumerate(bars):
        score = bar.score
        axes.text(0, place - 0.2, _short(bar.label), transform=edge)
        axes.text(
            1,
            place - 0.2,
            f"{number(score.value)} {interval(score)}",
            transform=edge,
            ha="right",
            color=_MUTED,
        )
        axes.axhline(place + 0.12, color=_RULE, linewidth=1, zorder=1)
        if score.low is not None and score.high is not None:
            axes.plot(
                [score.low, score.high],
                [place + 0.12] * 2,
                color=bar.colour,
                alpha=0.4,
                linewidth=6,
                solid_capstyle="round",
            )
        if score.value is not None:
            axes.plot(score.value, place + 0.12, "o", color=bar.colour, markersize=7)
    axes.set(ylim=(len(bars) - 0.45, -0.6), yticks=[], xlabel=metric)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="x", length=3)
    axes.locator_params(axis="x", nbins=6)
    return _svg(axes)


def cost_chart(models: Sequence[Standing], metric: str, *, lower_is_better: bool) -> Markup | None:
    """Dots are numbered by rank, since names would collide. None unless two models have a price."""
    points = [
        (model.cost_per_1000_usd, model.value, place, model)
        for place, model in enumerate(models)
        if model.cost_per_1000_usd is not None and model.value is not None
    ]
    if len(points) < 2:
        return None
    axes = _axes(5, min(4.5, max(3.2, 0.7 + 0.5 * len(models))), left=0.7, bottom=0.5)
    axes.plot(
        *zip(*frontier([point[:2] for point in points], lower_is_better=lower_is_better), strict=True),
        color=_MUTED,
        linewidth=1,
        linestyle=(0, (4, 3)),
        drawstyle="steps-post",
    )
    for cost, value, place, model in reversed(points):
        if model.low is not None and model.high is not None:
            axes.plot([cost] * 2, [model.low, model.high], color=colour(place), alpha=0.4, linewidth=3)
        axes.plot(cost, value, "o", color=colour(place), markersize=15, markeredgecolor="white")
        axes.text(
            cost,
            value,
            str(place + 1),
            color="white",
            ha="center",
            va="center_baseline",
            size=8.5,
            weight="bold",
        )
    costs = [point[0] for point in points]
    if 0 < 10 * min(costs) < max(costs):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max(costs) < 1000 * min(costs) else (1,)))
        axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("${x:g}")
    axes.set(xlabel="Cost of 1,000 items", ylabel=metric)
    axes.margins(0.1)
    axes.grid()
    return _svg(axes)


def frontier(points: Sequence[tuple[float, float]], *, lower_is_better: bool) -> list[tuple[float, float]]:
    """The (cost, score) points that nothing as cheap beats, cheapest first."""
    sign = -1 if lower_is_better else 1
    kept: list[tuple[float, float]] = []
    for cost, score in sorted(points, key=lambda point: (point[0], -sign * point[1])):
        if not kept or sign * score > sign * kept[-1][1]:
            kept.append((cost, score))
    return kept


def rating_chart(
    truths: Sequence[float], ratings: Sequence[float], colour: str, *, agreement: tuple[Scale, Scale] | None
) -> Markup:
    """Many points are binned, so that the file's size doesn't grow with the run."""
    axes = _panel("Truth", "Model")
    if len(truths) <= _MOST_DOTS:
        axes.scatter(truths, ratings, s=30 if len(truths) < 80 else 16, color=colour, alpha=0.55, linewidths=0)
    else:
        counts, across, up = np.histogram2d(truths, ratings, bins=_BINS)
        axes.imshow(
            counts.T,
            extent=(across[0], across[-1], up[0], up[-1]),
            origin="lower",
            aspect="auto",
            interpolation="none",
            norm=LogNorm(1, max(4, counts.max())),
            cmap=_shades(colour, 0.2),
        )
        axes.use_sticky_edges = False
        axes.autoscale()
    if agreement:
        axes.plot(*agreement, color=_MUTED, linewidth=0.8, linestyle=(0, (4, 3)))
    return _svg(axes)


def choice_chart(pairs: Sequence[tuple[str, str]], colour: str) -> Markup:
    """How often each (right, chosen) pair of letters came up."""
    letters = sorted({letter for pair in pairs for letter in pair})
    counts = np.zeros((len(letters), len(letters)), dtype=int)
    for right, chosen in pairs:
        counts[letters.index(chosen), letters.index(right)] += 1
    axes = _panel("Right answer", "Model")
    axes.imshow(counts, origin="lower", aspect="auto", interpolation="none", vmin=0, cmap=_shades(colour, 0.03))
    for (row, column), count in np.ndenumerate(counts if len(letters) <= 6 else []):
        ink = "white" if count > 0.7 * counts.max() else _INK
        axes.text(column, row, f"{count:,}", ha="center", va="center", color=ink)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(range(len(letters)), [_short(letter) for letter in letters])
    return _svg(axes)


def spread_chart(answers: Sequence[Any], colour: str) -> Markup:
    """For items with no truth: how often each rating or letter was given."""
    axes = _panel("Model", "Items")
    if isinstance(answers[0], str):
        letters, counts = np.unique(answers, return_counts=True)
        axes.bar(letters, counts, color=colour)
    else:
        axes.hist(answers, bins=20, color=colour, rwidth=0.9)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return _svg(axes)


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def _axes(width: float, height: float, *, left: float, bottom: float) -> Axes:
    """All in inches. Fixed margins, since an automatic layout doubles the time to draw."""
    box = (left / width, bottom / height, 1 - (left + 0.2) / width, 1 - (bottom + 0.1) / height)
    return Figure(figsize=(width, height)).add_axes(box)


def _panel(across: str, up: str) -> Axes:
    axes = _axes(3, 2.7, left=0.68, bottom=0.48)
    axes.set(xlabel=across, ylabel=up)
    axes.locator_params(nbins=5)
    return axes


def _shades(colour: str, faintest: float) -> LinearSegmentedColormap:
    return LinearSegmentedColormap.from_list("", [to_rgba(colour, faintest), to_rgba(colour, 1)])


def _short(label: str) -> str:
    """A model's name differs from its siblings' at the end as often as at the start."""
    text, half = one_line(label), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def _svg(axes: Axes) -> Markup:
    drawing = io.StringIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(
        drawing, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    # Matplotlib escapes the text that it is given, so its SVG may go into a page as it is.
    return Markup(drawing.getvalue()[drawing.getvalue().index("<svg") :])
