"""A run as it stands: what counts for its items, and what is left to ask."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple

from asyncbench.core.evidence import Answer, Evidence
from asyncbench.core.items import Item, Notice, rotation_count
from asyncbench.core.messages import PERMANENT, Failure
from asyncbench.store.folder import RunFolder
from asyncbench.store.ledger import Ledger, StoredAnswer
from asyncbench.store.manifest import Manifest
from asyncbench.store.records import Failed, Slot, Started, prompt_hash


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
    items: list[Item]
    ledger: Ledger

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
            if not (missing := [turn for turn in self._turns(item) if turn not in answers]):
                continue
            failures = (self._failure_of(Job(item, *turn)) for turn in missing)
            if retry_failed or not any(failed and failed.kind == PERMANENT for failed in failures):
                yield from (Job(item, *turn) for turn in missing)

    def fingerprint(self, job: Job) -> str:
        return prompt_hash(job.item.prompt)

    def wants_probabilities(self, job: Job) -> bool:
        return bool(self.manifest.spec.levels and job.item.scale)

    def job_at(self, slot: Slot) -> Job:
        """The row may have left the data since the slot was asked. Its reply is kept all the same."""
        key, repeat, variant = slot
        return Job(self._items_by_key.get(key) or Item(key=key, image=""), repeat, variant)

    def is_wanted(self, job: Job) -> bool:
        return job.item.key in self._items_by_key and job in self.jobs([job.item])

    def answers_for(self, item: Item) -> dict[tuple[int, int], StoredAnswer]:
        """By repeat and variant: the replies to the requests that this item would make today."""
        prompt = prompt_hash(item.prompt)
        return {
            (answer.repeat, answer.variant): answer
            for answer in self.ledger.answers.get(item.key, ())
            if answer.prompt_hash == prompt and item.image_hash in (None, answer.image_hash)
        }

    def _failure_of(self, job: Job) -> Failed | None:
        failed = self.ledger.failures.get(job.slot)
        return failed if failed and failed.gave_up_on == self.fingerprint(job) else None

    @cached_property
    def _items_by_key(self) -> dict[str, Item]:
        return {item.key: item for item in self.items}

    def request_count(self) -> int:
        rotate = self.manifest.spec.rotate_options
        return self._repeats * sum(rotation_count(item, rotate=rotate) for item in self.items)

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
        answers: dict[str, list[Answer]] = {}
        failures: dict[str, Failure] = {}
        shrunk = 0
        for item in items:
            stored, turns = self.answers_for(item), self._turns(item)
            if all(turn in stored for turn in turns):
                answers[item.key] = [stored[turn] for turn in turns]
                shrunk += stored[0, 0].shrunk
            elif found := [f for turn in turns if turn not in stored and (f := self._failure_of(Job(item, *turn)))]:
                worst = min(found, key=lambda failed: failed.kind != PERMANENT)
                failures[item.key] = Failure(kind=worst.kind, cause=worst.cause, message=worst.message)
        settings = manifest.spec.model_dump(exclude={"benchmark"}) | {"repeats": self._repeats} | manifest.facts
        return Evidence(
            name=manifest.name,
            source=str(self.folder.path),
            benchmark=manifest.benchmark,
            items=items,
            answers=answers,
            failures=failures,
            repeats=self._repeats,
            rotate_options=manifest.spec.rotate_options,
            levels=manifest.spec.levels,
            settings=settings | {"rating": "tokens" if manifest.spec.levels else "text"},
            seed=manifest.options.get("seed", 0),
            requests=ledger.replies,
            cost_usd=ledger.cost_usd,
            unconfirmed_usd=ledger.unconfirmed_usd,
            notices=tuple(_ledger_notices(ledger, shrunk)),
            image_root=Path(manifest.image_root),
            sequential=manifest.sequential,
        )

    @property
    def _repeats(self) -> int:
        return int(self.manifest.options.get("repeats", 1))

    def _turns(self, item: Item) -> tuple[tuple[int, int], ...]:
        return _every_turn(self._repeats, rotation_count(item, rotate=self.manifest.spec.rotate_options))


@cache
def _every_turn(repeats: int, rotations: int) -> tuple[tuple[int, int], ...]:
    return tuple(product(range(repeats), range(rotations)))


def resume_command(folder: Path) -> str:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["asyncbench", "resume", str(folder)])


def _ledger_notices(ledger: Ledger, shrunk: int) -> Iterator[Notice]:
    if lines := ledger.damaged_lines:
        yield Notice(
            code="journal_damaged",
            message=f"{len(lines)} of the journal's lines are damaged, the first being line {lines[0]}. The rest "
            "are kept. A reply that was lost is asked again on resuming, and its cost counts as unconfirmed.",
        )
    if len(ledger.models) > 1:
        models = ", ".join(f"{model} ({replies})" for model, replies in ledger.models.items())
        yield Notice(
            code="model_changed",
            message=f"More than one model answered: {models}. The scores mix them. Name a dated snapshot in --model.",
        )
    if shrunk:
        yield Notice(
            code="images_shrunk",
            message=f"The service shrinks {shrunk} of the images before the model sees them, by its documented "
            "rule. That can hide the blur or noise being rated. See --image-detail.",
        )
    if ledger.replies_without_usage and ledger.unconfirmed_usd is not None:
        yield Notice(
            code="usage_missing",
            message=f"{ledger.replies_without_usage} of the replies came with no usage, so their worst case "
            "is counted as unconfirmed.",
        )
