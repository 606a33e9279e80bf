"""All that the report files are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from asyncbench.config.options import Parser
from asyncbench.core.evidence import Evidence, Outcome
from asyncbench.core.items import Item
from asyncbench.core.results import Result
from asyncbench.core.standings import Comparison, Ranking, Standing
from asyncbench.scoring.outcomes import judge
from asyncbench.tables import cell_text
from asyncbench.tasks.pair import Pair
from asyncbench.tasks.script import Script

CHANGED = "changed with the order"


@dataclass(frozen=True)
class Entry:
    """One model."""

    evidence: Evidence
    result: Result
    standing: Standing | None
    parser: Parser

    @property
    def name(self) -> str:
        return self.evidence.name

    @cached_property
    def outcomes(self) -> list[Outcome]:
        return judge(self.evidence, parser=self.parser)

    @cached_property
    def script(self) -> Script:
        return Script(self.evidence.benchmark, self.evidence.asking)

    def answer(self, outcome: Outcome) -> float | str | None:
        """A pair whose orders disagree is scored as a tie, but the model never called it one."""
        task = self.script.task(outcome.item)
        return CHANGED if isinstance(task, Pair) and not task.orders_agree(outcome) else outcome.prediction


@dataclass(frozen=True)
class Report:
    entries: Sequence[Entry]
    """Best first, where they were compared."""
    comparison: Comparison | None = None
    ranking: Ranking | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    """By item key: its group, where no ranking gives one."""

    @property
    def metric(self) -> str:
        return (self.comparison or self.entries[0].result).metric

    @property
    def results(self) -> dict[str, Result]:
        return {entry.name: entry.result for entry in self.entries}

    @property
    def truths(self) -> int:
        """How many items have one."""
        return sum(item.truth is not None for item in self.entries[0].evidence.items)

    def groups_of(self, item: Item) -> list[str]:
        """In a ranking: what made the item's image, or each of its images."""
        if self.ranking is None:
            return [self.labels[item.key]] if self.labels else []
        return [" ".join(cell_text(item.fields.get(column)).split()) for column in self.ranking.columns]
