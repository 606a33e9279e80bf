"""The kinds of chart. One drawing serves the page, as SVG, and a paper, as PDF and PNG."""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from asyncbench.core.items import Scale
from asyncbench.core.results import Estimate
from asyncbench.core.standings import Group, Standing
from asyncbench.reports.formatting import interval, number, one_line

# Each can be seen on white and on the dark theme. page.css gives the three greys their dark counterparts.
_COLOURS = ("#3b76e0", "#d9622b", "#17977a", "#9a62d0", "#b0830c", "#d04f8c", "#1f92b3", "#7a879a")
_INK, _MUTED, _RULE = "#1b2330", "#5d6879", "#dfe3ea"
_FONTS = ("DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS")
_STYLE: dict[Any, Any] = {
    # Text stays text: the browser sets it in any script, and a `$` starts no formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "font.size": 7.5,
    "text.color": _INK,
    "axes.labelcolor": _MUTED,
    "axes.edgecolor": _RULE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": _RULE,
    "grid.linewidth": 0.5,
    "xtick.color": _MUTED,
    "ytick.color": _MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
_COLUMN_INCHES = 3.3
_DASHED: dict[str, Any] = {"color": _MUTED, "linewidth": 0.7, "linestyle": (0, (4, 3))}
_MOST_VECTOR_DOTS = 300
_LONGEST_LABEL = 32
ONE_PERSON = "One person, at least"


class Mark(NamedTuple):
    """A place in a chart, and the keys of the items that it stands for. It spans an axis that it has no value on."""

    x: float | None
    y: float | None
    keys: Sequence[str]
    name: str


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    score: Estimate | Standing | Group
    colour: str
    name: str = ""
    """That of the subset or the group whose items it stands for."""
    yardsticks: dict[str, float] = field(default_factory=dict)
    """By their names in the legend."""


@dataclass(frozen=True, slots=True)
class Drawing:
    figure: Figure
    marks: Sequence[Mark] = field(default_factory=list)

    @property
    def is_panel(self) -> bool:
        return self.figure.get_figwidth() < _COLUMN_INCHES

    def svg(self, salt: str) -> Markup:
        """`salt` keeps its ids apart from those of the page's other charts."""
        text = io.StringIO()
        with matplotlib.rc_context({"svg.hashsalt": salt}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            self.figure.savefig(text, format="svg", dpi=160, transparent=True, metadata=metadata)
        # Matplotlib escapes the text that it is given, so its SVG may go into a page as it is.
        return Markup(text.getvalue()[text.getvalue().index("<svg") :])

    def placed_marks(self) -> list[Mark]:
        """In shares of the figure's width and height, from its top left."""
        (axes,) = self.figure.axes
        axes.autoscale_view()
        places = np.array([(mark.x or 0, mark.y or 0) for mark in self.marks], dtype=float).reshape(-1, 2)
        shares = (axes.transData - self.figure.transFigure).transform(places)
        return [
            mark._replace(x=None if mark.x is None else round(x, 4), y=None if mark.y is None else round(1 - y, 4))
            for mark, (x, y) in zip(self.marks, shares.tolist(), strict=True)
        ]


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save inside this. It sets the user's own matplotlib settings aside, and puts them back."""
    installed = set(fontManager.get_font_names())
    with matplotlib.style.context(["default", _STYLE, {"font.family": [f for f in _FONTS if f in installed]}]):
        yield


def colour(place: int) -> str:
    return _COLOURS[place % len(_COLOURS)]


def intervals(bars: Sequence[Bar], label: str) -> Drawing:
    """Each name stands above its bar, so that a long one takes no width from the scale."""
    legend_inches = 0.18 * any(bar.yardsticks for bar in bars)
    axes = _axes(_COLUMN_INCHES, 0.5 + legend_inches + 0.33 * len(bars), left=0.1, bottom=0.38 + legend_inches)
    edge, references = axes.get_yaxis_transform(), {}
    for place, bar in enumerate(bars):
        score, figures = bar.score, f"{number(bar.score.value)} {interval(bar.score)}"
        axes.text(0, place - 0.3, _short(bar.label), transform=edge)
        axes.text(1, place - 0.3, figures, transform=edge, ha="right", color=_MUTED, size=7)
        axes.axhline(place, color=_RULE, linewidth=0.7, zorder=1)
        if score.low is not None and score.high is not None:
            ends = [score.low, score.high]
            axes.plot(ends, [place] * 2, color=bar.colour, alpha=0.4, linewidth=4.5, solid_capstyle="round")
        if score.value is not None:
            axes.plot(score.value, place, "o", color=bar.colour, markersize=5, zorder=3)
        for name, value in bar.yardsticks.items():
            marker, size = ("D", 3.5) if name == ONE_PERSON else ("|", 7)
            (references[name],) = axes.plot(value, place, marker, color=_INK, fillstyle="none", markersize=size)
    if references:
        axes.figure.legend(references.values(), references, loc="lower center", ncols=2, frameon=False, borderaxespad=0)
    axes.set(ylim=(len(bars) - 0.6, -0.75), yticks=[], xlabel=label)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="x", length=2)
    axes.locator_params(axis="x", nbins=6)
    return _drawn(axes, [Mark(None, place, (), bar.name) for place, bar in enumerate(bars) if bar.name])


def score_against_cost(priced: dict[int, tuple[float, float, Standing]], label: str, *, lowest_wins: bool) -> Drawing:
    """`priced` has each model's cost, score and standing by its place. Dots bear numbers, as names would collide."""
    axes = _axes(_COLUMN_INCHES, min(3.2, max(1.6, 0.5 + 0.33 * len(priced))), left=0.52, bottom=0.38)
    best = frontier([point[:2] for point in priced.values()], lowest_wins=lowest_wins)
    axes.plot(*zip(*best, strict=True), drawstyle="steps-post", **_DASHED)
    for place, (cost, value, model) in reversed(priced.items()):
        if model.low is not None and model.high is not None:
            axes.plot([cost] * 2, [model.low, model.high], color=colour(place), alpha=0.4, linewidth=2.5)
        axes.plot(cost, value, "o", color=colour(place), markersize=10, zorder=3)
        axes.text(
            cost, value, str(place + 1), color="white", ha="center", va="center_baseline", size=6.5, weight="bold"
        )
    costs = [cost for cost, _, _ in priced.values()]
    if 0 < 10 * min(costs) < max(costs):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if max(costs) < 1000 * min(costs) else (1,)))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter("${x:g}")
    axes.set(xlabel="Cost of 1,000 items", ylabel=label)
    axes.margins(0.1)
    axes.grid()
    return _drawn(axes)


def frontier(points: Sequence[tuple[float, float]], *, lowest_wins: bool) -> list[tuple[float, float]]:
    """The (cost, score) points that nothing as cheap beats, cheapest first."""
    sign = -1 if lowest_wins else 1
    kept: list[tuple[float, float]] = []
    for cost, score in sorted(points, key=lambda point: (point[0], -sign * point[1])):
        if not kept or sign * score > sign * kept[-1][1]:
            kept.append((cost, score))
    return kept


def scatter(
    points: dict[str, tuple[float, float]], colour: str, across: str, up: str, *, agreement: tuple[Scale, Scale] | None
) -> Drawing:
    """`points` are by item. Many become a bitmap, so that the size doesn't grow with the run."""
    axes, count = _panel(_short(across), _short(up)), len(points)
    axes.scatter(
        [x for x, _ in points.values()],
        [y for _, y in points.values()],
        s=np.clip(160 / count**0.5, 2, 20),
        alpha=float(np.clip(12 / count**0.5, 0.15, 0.6)),
        color=colour,
        linewidths=0,
        rasterized=count > _MOST_VECTOR_DOTS,
    )
    if agreement:
        axes.plot(*agreement, **_DASHED)
    spots = sorted(_keys_by_value(points).items())
    return _drawn(axes, [Mark(x, y, keys, f"truth {x}, answer {y}" if keys[1:] else "") for (x, y), keys in spots])


def confusion(pairs: dict[str, tuple[str, str]], colour: str) -> Drawing:
    """`pairs` has each item's right and chosen answers."""
    truths = sorted({truth for truth, _ in pairs.values()})
    answers = [*truths, *sorted({answer for _, answer in pairs.values()} - set(truths))]
    cells = _keys_by_value(pairs)
    marks = [
        Mark(x, y, cells[t, a], f"truth {t}, answer {a}") for x, t in enumerate(truths) for y, a in enumerate(answers)
    ]
    counts = np.array([[len(cells[truth, answer]) for truth in truths] for answer in answers])
    axes = _panel("Truth", "Model", left=0.8)
    shades = LinearSegmentedColormap.from_list("", [to_rgba(colour, 0.05), to_rgba(colour, 0.8)])
    axes.imshow(counts, origin="lower", aspect="auto", interpolation="none", vmin=0, cmap=shades)
    for (row, column), count in np.ndenumerate(counts if len(truths) <= 8 else []):
        axes.text(column, row, f"{count:,}", ha="center", va="center_baseline", size=7.5 if len(truths) < 6 else 6)
    axes.set_xticks(range(len(truths)), truths)
    axes.set_yticks(range(len(answers)), [answer.split()[0] for answer in answers])
    return _drawn(axes, marks)


def histogram(answers: dict[str, Any], colour: str) -> Drawing:
    """For items with no truth: how often each rating or letter was given."""
    axes, values = _panel("Answer", "Items"), list(answers.values())
    if isinstance(values[0], str):
        names = sorted(set(values))
        bins, middles = [names.index(value) for value in values], np.arange(len(names), dtype=float)
        axes.set_xticks(middles, [name.split()[0] for name in names])
    else:
        edges = np.histogram_bin_edges(values, bins=20)
        names = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)]
        bins, middles = np.digitize(values, edges[1:-1]).tolist(), (edges[1:] + edges[:-1]) / 2
    keys = _keys_by_value(dict(zip(answers, bins, strict=True)))
    marks = [Mark(middles[place], None, keys[place], name) for place, name in enumerate(names)]
    width = 0.88 * (middles[1] - middles[0] if names[1:] else 1)
    axes.bar(middles, [len(mark.keys) for mark in marks], width=width, color=colour)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return _drawn(axes, marks)


def _keys_by_value(values: dict[str, Any]) -> dict[Any, list[str]]:
    keys = defaultdict(list)
    for key, value in values.items():
        keys[value].append(key)
    return keys


def _axes(width: float, height: float, *, left: float, bottom: float) -> Axes:
    """All in inches. Fixed margins, since an automatic layout doubles the time to draw."""
    box = (left / width, bottom / height, 1 - (left + 0.12) / width, 1 - (bottom + 0.06) / height)
    return Figure(figsize=(width, height)).add_axes(box)


def _panel(across: str, up: str, *, left: float = 0.62) -> Axes:
    axes = _axes(2.4, 2.1, left=left, bottom=0.36)
    axes.set(xlabel=across, ylabel=up)
    axes.locator_params(nbins=5)
    return axes


def _drawn(axes: Axes, marks: Sequence[Mark] = ()) -> Drawing:
    assert isinstance(axes.figure, Figure)
    return Drawing(axes.figure, marks)


def _short(label: str) -> str:
    """A model's name differs from its siblings' at the end as often as at the start."""
    text, half = one_line(label), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"
