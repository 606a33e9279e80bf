"""All that the report files are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from asyncbench.config.options import Parser
from asyncbench.core.items import Item
from asyncbench.core.results import Result
from asyncbench.core.run_data import Outcome, RunData
from asyncbench.core.standings import Agreement, Comparison, Ranking, Standing
from asyncbench.scoring.inspection import answer_of
from asyncbench.scoring.outcomes import score_items
from asyncbench.tables import cell_text
from asyncbench.tasks.prompt_builder import PromptBuilder


@dataclass(frozen=True)
class Entry:
    """One model."""

    run_data: RunData
    result: Result
    standing: Standing | None
    parser: Parser

    @property
    def name(self) -> str:
        return self.run_data.name

    @cached_property
    def outcomes(self) -> list[Outcome]:
        return score_items(self.run_data, parser=self.parser)

    @cached_property
    def builder(self) -> PromptBuilder:
        return PromptBuilder(self.run_data.benchmark, self.run_data.asking)

    def answer(self, outcome: Outcome) -> float | str | None:
        return answer_of(self.builder, outcome)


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
        return sum(item.truth is not None for item in self.entries[0].run_data.items)

    @property
    def truth_name(self) -> str:
        return "Level of distortion" if self.entries[0].result.distortions else "Truth"

    @property
    def drift(self) -> Agreement | None:
        """Where it sets one run against another of the same model, or two that have no scores."""
        pairs = self.comparison.agreement if self.comparison else []
        return pairs[0] if len(pairs) == 1 and pairs[0].verdict else None

    def groups_of(self, item: Item) -> list[str]:
        """In a ranking: what made the item's image, or each of its images."""
        if self.ranking is None:
            return [self.labels[item.key]] if self.labels else []
        return [" ".join(cell_text(item.fields.get(column)).split()) for column in self.ranking.columns]
