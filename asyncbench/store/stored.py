"""A run as it stands: what counts for its items, and what is left to ask."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple

from asyncbench.core.evidence import Answer, Evidence
from asyncbench.core.items import Item, Notice
from asyncbench.core.messages import PERMANENT, Failure
from asyncbench.store.fingerprints import Fingerprints
from asyncbench.store.folder import RunFolder
from asyncbench.store.ledger import Ledger, StoredAnswer
from asyncbench.store.manifest import Manifest
from asyncbench.store.notices import altered_image_notices, ledger_notices
from asyncbench.store.records import Failed, Slot, Started, Stopped
from asyncbench.tasks.script import Script, in_parts


class Job(NamedTuple):
    """One reply that is wanted."""

    item: Item
    repeat: int
    variant: int

    @property
    def slot(self) -> Slot:
        return self.item.key, self.repeat, self.variant


@dataclass(kw_only=True)
class StoredRun:
    folder: RunFolder
    manifest: Manifest
    """What is asked, and how, must not change once the run has been made."""
    items: list[Item]
    ledger: Ledger
    memory: object = None
    """Keeps alive the images that are in no file."""

    def __post_init__(self) -> None:
        self.script = Script(self.manifest.benchmark, self.manifest.asking)
        self.fingerprints = Fingerprints(self.manifest, self.script)
        self.repeats = int(self.manifest.options.get("repeats", 1))

    @classmethod
    def read(cls, folder: RunFolder, *, price: tuple[float, float] | None = None) -> "StoredRun":
        manifest = folder.read_manifest()
        if price:
            manifest = manifest.model_copy(update={"options": manifest.options | {"price": price, "gpu_price": None}})
        return cls(folder=folder, manifest=manifest, items=folder.read_items(), ledger=folder.read_ledger(manifest))

    @property
    def budget_usd(self) -> float | None:
        return study.read_manifest().budget if (study := self.folder.study) else self.manifest.options.get("budget")

    def jobs(self, items: Iterable[Item], *, retry_failed: bool = False) -> Iterator[Job]:
        """What is left to ask about these items. An item's jobs stay together, so that a stop wastes few."""
        for item in items:
            answers = self.answers_for(item)
            if not (missing := [Job(item, *turn) for turn in self._turns(item) if turn not in answers]):
                continue
            failures = map(self._failure_of, missing) if self.ledger.failures and not retry_failed else ()
            if not any(failed and failed.kind == PERMANENT for failed in failures):
                yield from missing

    def fingerprint(self, job: Job) -> str:
        variants = self.fingerprints.of(job.item)
        return variants[min(job.variant, len(variants) - 1)][0]

    def wants_probabilities(self, job: Job) -> bool:
        return bool(self.manifest.spec.levels and self.script.question(job.item, 0).levels)

    def job_at(self, slot: Slot) -> Job:
        """The row may have left the data since the slot was asked. Its reply is kept all the same."""
        key, repeat, variant = slot
        return Job(self._items_by_key.get(key) or Item(key=key), repeat, variant)

    def is_wanted(self, job: Job) -> bool:
        return job.item.key in self._items_by_key and job in self.jobs([job.item])

    def answers_for(self, item: Item) -> dict[tuple[int, int], StoredAnswer]:
        """By repeat and variant: the replies to the requests that this item would make today."""
        if not (stored := self.ledger.answers.get(item.key)):
            return {}
        variants = self.fingerprints.of(item)
        return {
            (answer.repeat, answer.variant): answer
            for answer in stored
            if answer.variant < len(variants)
            and answer.prompt_hash in variants[answer.variant]
            and item.image_hash in (None, answer.image_hash)
        }

    def is_answered(self, item: Item) -> bool:
        answers = self.answers_for(item)
        return bool(answers) and all(turn in answers for turn in self._turns(item))

    @property
    def is_complete(self) -> bool:
        """Nothing is left to ask, and not because every item was rejected."""
        return bool(self.ledger.answers) and not any(self.jobs(self.items))

    def request_count(self) -> int:
        return self.repeats * sum(self.script.task(item).variants(item) for item in self.items)

    def stopped(self, *, running: bool) -> Notice | None:
        event = self.ledger.last_event
        if running or event is None:
            return None
        if isinstance(event, Started):
            return Notice(code="killed", message="The process was killed, or the machine went down.")
        return Notice(code=event.code, message=event.message) if event.code else None

    def evidence(self, items: list[Item] | None = None) -> Evidence:
        manifest, ledger = self.manifest, self.ledger
        items = self.items if items is None else items
        answers: dict[str, tuple[Answer, ...]] = {}
        failures: dict[str, Failure] = {}
        shrunk = animated = 0
        for item in items:
            stored, turns = self.answers_for(item), self._turns(item)
            if len(own := [stored[turn] for turn in turns if turn in stored]) == len(turns):
                answers[item.key] = tuple(own)
                shrunk += stored[0, 0].shrunk
                animated += stored[0, 0].animated
            elif found := [f for turn in turns if turn not in stored and (f := self._failure_of(Job(item, *turn)))]:
                worst = min(found, key=lambda failed: failed.kind != PERMANENT)
                failures[item.key] = Failure(kind=worst.kind, cause=worst.cause, message=worst.message)
        spec = manifest.spec
        settings = spec.model_dump(mode="json", exclude={"benchmark", "defaults"}) | manifest.facts
        settings |= {"repeats": self.repeats, "sampling": spec.defaults.sampling}
        whole = Evidence(
            name=manifest.name,
            source=str(self.folder.path),
            origin=manifest.source,
            options=manifest.options | {"prompt": spec.prompt},
            benchmark=manifest.benchmark,
            items=items,
            answers=answers,
            failures=failures,
            repeats=self.repeats,
            asking=self.script.asking,
            settings=settings | {"rating": "tokens" if spec.levels else "text", "asked_by": spec.way_of_asking},
            seed=manifest.options.get("seed", 0),
            requests=ledger.replies,
            answered_by=dict(ledger.models),
            period=ledger.period,
            cost_usd=ledger.cost_usd,
            unconfirmed_usd=ledger.unconfirmed_usd,
            notices=(*ledger_notices(ledger), *altered_image_notices(shrunk=shrunk, animated=animated)),
            image_root=Path(manifest.image_root),
            memory=self.memory,
            sequential=manifest.sequential,
        )
        return in_parts(whole)

    def _failure_of(self, job: Job) -> Failed | None:
        failed = self.ledger.failures.get(job.slot)
        return failed if failed and failed.gave_up_on in self.fingerprints.of(job.item)[job.variant] else None

    def _turns(self, item: Item) -> tuple[tuple[int, int], ...]:
        return _every_turn(self.repeats, self.script.task(item).variants(item))

    @cached_property
    def _items_by_key(self) -> dict[str, Item]:
        return {item.key: item for item in self.items}


@cache
def _every_turn(repeats: int, variants: int) -> tuple[tuple[int, int], ...]:
    return tuple(product(range(repeats), range(variants)))


def resume_command(folder: Path, runs: Sequence[StoredRun] = ()) -> str:
    """Where the budget stopped one of the folder's `runs`, it has a budget that should finish them."""
    stops = (run.ledger.last_event for run in runs)
    budgets = [stop.finishing_budget_usd for stop in stops if isinstance(stop, Stopped) and stop.finishing_budget_usd]
    words = ["asyncbench", "resume", str(folder)]
    if budgets:
        study = RunFolder(folder).study  # The budget is then the study's, and only its own command can raise it.
        words[2:] = [str(study.path if study else folder), "--budget", f"{max(budgets):g}"]
    if any(run.ledger.failures and not run.ledger.answers and not any(run.jobs(run.items)) for run in runs):
        words.append("--retry-failed")
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(words)
