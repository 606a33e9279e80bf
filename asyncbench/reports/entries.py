"""All that the report files know about one model."""

from collections.abc import Sequence
from dataclasses import dataclass

from asyncbench.core.evidence import Evidence
from asyncbench.core.results import Comparison, Result, Standing


@dataclass(frozen=True, slots=True)
class Entry:
    evidence: Evidence
    result: Result
    standing: Standing | None

    @property
    def name(self) -> str:
        return self.evidence.name


def ranked_entries(
    evidences: Sequence[Evidence], results: Sequence[Result], comparison: Comparison | None
) -> list[Entry]:
    pairs = {evidence.name: (evidence, result) for evidence, result in zip(evidences, results, strict=True)}
    if comparison is None:
        return [Entry(*pair, None) for pair in pairs.values()]
    return [Entry(*pairs[standing.name], standing) for standing in comparison.models]
