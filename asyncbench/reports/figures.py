"""The charts as files for a paper."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from asyncbench.core.items import Notice
from asyncbench.reports.charts import Chart
from asyncbench.reports.formatting import one_line
from asyncbench.reports.saving import Drafting

_PRINT_DPI = 400
# With no date in it, the same chart is the same file.
_METADATA = {"pdf": {"CreationDate": None}, "png": {}}


def write_figures(charts: Sequence[Chart], folder: Path, drafting: Drafting) -> list[Notice]:
    """Call it inside `house_style`. The captions go to a file of their own, since a paper sets them itself."""
    captions: dict[str, str] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing")
        for chart in charts:
            stem = re.sub(r"[\W_]+", "-", f"{'answers ' * bool(chart.model)}{chart.title}".lower())[:70].strip("-")
            name = f"{stem}_{len(captions) + 1}" if stem in captions else stem
            captions[name] = one_line(f"{chart.title}. {chart.caption} {chart.key}").strip()
            for kind, metadata in _METADATA.items():
                with drafting(folder / f"{name}.{kind}") as draft:
                    chart.drawing.figure.savefig(draft, format=kind, dpi=_PRINT_DPI, metadata=metadata)
    with drafting(folder / "captions.txt") as draft:
        draft.write_text("".join(f"{name}: {text}\n" for name, text in captions.items()), encoding="utf-8")
    if not charts:
        return [Notice(code="no_figures", message="No answer could be read, so there is no chart to write.")]
    if any(str(warning.message).startswith("Glyph") for warning in caught):
        message = (
            f"The figures in {folder} show a box for each character that their fonts lack. "
            "Use other names, or for Chinese, Japanese or Korean install Noto Sans CJK."
        )
        return [Notice(code="missing_glyphs", message=message)]
    return []
