"""A run: its settings, its items and its journal. It says which replies count, and what is left to ask."""

import os
import shlex
import subprocess
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product, starmap
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from asyncbench.core.columns import Places, hashes_of, is_among
from asyncbench.core.item_columns import Items
from asyncbench.core.items import Item, Notice, first_key
from asyncbench.core.messages import PERMANENT, Failure
from asyncbench.core.progress import tracked
from asyncbench.core.run_data import RunData, StreamedAnswers
from asyncbench.store.answers import Answers, StoredAnswer
from asyncbench.store.fingerprints import Fingerprints
from asyncbench.store.folder import RunFolder
from asyncbench.store.ledger import Ledger
from asyncbench.store.manifest import Manifest
from asyncbench.store.notices import altered_image_notices, ledger_notices
from asyncbench.store.older_formats import with_contexts_bound
from asyncbench.store.records import Failed, Slot, Started, Stopped
from asyncbench.tasks.prompt_builder import PromptBuilder, in_parts

Turn = tuple[int, int]
"""A repeat and a variant."""
_Request = tuple[str, int, int, str | None]
"""What the repeats of a row have in common: their first key, a turn, and a fingerprint."""


class Job(NamedTuple):
    """One reply that is wanted."""

    item: Item
    repeat: int
    variant: int

    @property
    def slot(self) -> Slot:
        return self.item.key, self.repeat, self.variant


class Backlog(NamedTuple):
    is_unfinished: NDArray[np.bool_]
    """For each item, whether it has anything left to ask."""
    requests: int
    all_requests: int
    """With those that are answered."""
    stale_items: int
    """Unfinished items that have replies, none of which counts any longer."""


@dataclass(kw_only=True)
class Run:
    folder: RunFolder
    manifest: Manifest
    """What is asked, and how, must not change once the run has been made."""
    items: Items
    ledger: Ledger
    selected: Items | None = None
    """The items of the present command, where it asks for fewer than were bought."""
    items_are_saved: bool = True
    notices: list[Notice] = field(default_factory=list)
    """What was found on opening it."""
    memory: object = None
    """Keeps alive the images that are in no file."""

    def __post_init__(self) -> None:
        self.builder = PromptBuilder(self.manifest.benchmark, self.manifest.asking)
        self.manifest = with_contexts_bound(self.manifest, Fingerprints(self.manifest, self.builder).context)
        self.fingerprints = Fingerprints(self.manifest, self.builder)
        self.repeats = int(self.manifest.options.get("repeats", 1))

    @classmethod
    def read(cls, folder: RunFolder, *, price: tuple[float, float] | None = None) -> Self:
        manifest = folder.read_manifest()
        if price:
            manifest = manifest.model_copy(update={"options": manifest.options | {"price": price, "gpu_price": None}})
        items, ledger = folder.read_items(manifest), folder.read_ledger(manifest)
        return cls(folder=folder, manifest=manifest, items=items, ledger=ledger)

    def update(self, **manifest_fields: object) -> None:
        self.manifest = self.manifest.model_copy(update=manifest_fields)

    def forget_answers(self, restart: str) -> None:
        """They stay in the journal."""
        self.update(restart=restart)
        self.fingerprints = Fingerprints(self.manifest, self.builder)

    def replace_items(self, changed: dict[int, Item]) -> None:
        if changed:
            self.items, self.items_are_saved = self.items.replacing(changed), False

    def save(self) -> None:
        """The journal is written as replies come, and these are its other files."""
        if not self.items_are_saved:
            # The stamp vouches for the items' truths, so it is written only after them.
            self.folder.write_manifest(self.manifest.model_copy(update={"source_stamp": None}))
            self.folder.write_items(self.items)
        self.folder.write_manifest(self.manifest)
        self.items_are_saved = True

    @property
    def answers(self) -> Answers:
        return self.ledger.answers

    @property
    def budget_usd(self) -> float | None:
        return study.read_manifest().budget if (study := self.folder.study) else self.manifest.options.get("budget")

    @property
    def is_complete(self) -> bool:
        """Nothing is left to ask, and not because every item was rejected."""
        return bool(self.answers) and not any(self.jobs(self.items.take(self._lacking_replies()[1])))

    def stopped(self, *, running: bool) -> Notice | None:
        event = self.ledger.last_event
        if running or event is None:
            return None
        if isinstance(event, Started):
            return Notice(code="killed", message="The process was killed, or the machine went down.")
        return Notice(code=event.code, message=event.message) if event.code else None

    def counting(self, item: Item, replies: list[StoredAnswer]) -> dict[Turn, StoredAnswer]:
        """Those that answer the requests that this item would make today. Its own come before a repeated row's."""
        variants, found = self.fingerprints.of(item), {}
        for reply in replies:
            if (
                reply.variant < len(variants)
                and reply.prompt_hash in variants[reply.variant]
                and item.image_hash in (None, reply.image_hash)
            ):
                if reply.item == item.key:
                    found[reply.repeat, reply.variant] = reply
                elif first_key(reply.item) == first_key(item.key):
                    found.setdefault((reply.repeat, reply.variant), replace(reply, cost_usd=reply.cost_usd and 0.0))
        return found

    def answers_of(self, items: Items) -> Iterator[Sequence[StoredAnswer]]:
        """For each item, its answers in order, or none unless it has them all."""
        return starmap(self._whole, self.answers.about(items))

    def jobs(self, items: Items, *, retry_failed: bool = False) -> Iterator[Job]:
        """What is left to ask about these items. An item's jobs stay together, so that a stop wastes few."""
        return (job for _, _, jobs in self.jobs_by_item(items, retry_failed=retry_failed) for job in jobs)

    def jobs_by_item(
        self, items: Items, *, retry_failed: bool = False
    ) -> Iterator[tuple[Item, list[StoredAnswer], list[Job]]]:
        """Each item, with its replies and its jobs. A request that several rows share is the job of one."""
        rejected = {} if retry_failed else self._failures(PERMANENT)
        repeated = items.repeated_keys()
        taken: set[_Request] = set()
        for item, replies in self.answers.about(items):
            answers = self.counting(item, replies) if replies else ()
            jobs = [Job(item, *turn) for turn in self._turns(item) if turn not in answers]
            if rejected and any(request in rejected for job in jobs for request in self._requests(job)):
                jobs = []
            if repeated and first_key(item.key) in repeated:
                jobs = [job for job in jobs if self._requests(job)[0] not in taken]
                taken.update(self._requests(job)[0] for job in jobs)
            yield item, replies, jobs

    def backlog(self, *, retry_failed: bool = False) -> Backlog:
        if not (self.answers or self.ledger.failures or self.items.repeated_keys()):
            requests = self.repeats * sum(map(len, self.fingerprints.of_each(self.items)))
            return Backlog(np.ones(len(self.items), bool), requests, requests, stale_items=0)
        all_requests, places = self._lacking_replies()
        is_unfinished, requests, stale_items = np.zeros(len(self.items), bool), 0, 0
        states = self.jobs_by_item(self.items.take(places), retry_failed=retry_failed)
        for place, (item, replies, jobs) in zip(tracked(places, "Finding what is left"), states, strict=True):
            if jobs:
                is_unfinished[place] = True
                requests += len(jobs)
                stale_items += bool(replies) and not self.counting(item, replies)
        return Backlog(is_unfinished, requests, all_requests, stale_items)

    def answered_jobs(self, items: Items) -> Iterator[tuple[Job, StoredAnswer]]:
        for item, replies in self.answers.about(self.answers.asked(items)):
            yield from ((Job(item, *turn), answer) for turn, answer in self.counting(item, replies).items())

    def fingerprint(self, job: Job) -> str:
        variants = self.fingerprints.of(job.item)
        return variants[min(job.variant, len(variants) - 1)][0]

    def wants_probabilities(self, job: Job) -> bool:
        return bool(self.manifest.spec.levels and self.builder.question(job.item, 0).levels)

    def run_data(self, items: Items | None = None) -> RunData:
        manifest, ledger, spec = self.manifest, self.ledger, self.manifest.spec
        items = self.items if items is None else items
        settings = spec.model_dump(mode="json", exclude={"benchmark", "defaults"}) | manifest.facts
        settings |= {"repeats": self.repeats, "sampling": spec.defaults.sampling}
        whole = RunData(
            name=manifest.name,
            source=str(self.folder.path),
            origin=manifest.source,
            options=manifest.options | {"prompt": spec.prompt},
            benchmark=manifest.benchmark,
            items=items,
            answers=StreamedAnswers(items, lambda: self.answers_of(items)),
            failures=dict(self._failed_items(items)),
            repeats=self.repeats,
            asking=self.builder.asking,
            settings=settings | {"rating": "tokens" if spec.levels else "text", "asked_by": spec.way_of_asking},
            seed=manifest.options.get("seed", 0),
            requests=ledger.replies,
            answered_by=dict(ledger.models),
            period=ledger.period,
            cost_usd=ledger.cost_usd,
            unconfirmed_usd=ledger.unconfirmed_usd,
            notices=(*self.notices, *ledger_notices(ledger), *self._altered_image_notices(items)),
            image_root=Path(manifest.image_root),
            memory=self.memory,
            sequential=manifest.sequential,
        )
        return in_parts(whole if items.is_packed else whole.in_memory())

    def _lacking_replies(self) -> tuple[int, Places]:
        """The number of all requests, and the items that may have some left. It reads columns alone, so it is quick."""
        items, answers = self.items, self.answers
        stored = hashes_of(zip(*map(answers.column, ("item", "repeat", "variant", "prompt_hash")), strict=True))
        owners, wanted = array("q"), array("q")
        for place, (key, variants) in enumerate(
            zip(items.column("key"), self.fingerprints.of_each(items), strict=True)
        ):
            for repeat, variant in _every_turn(self.repeats, len(variants)):
                owners.append(place)
                wanted.append(hash((key, repeat, variant, variants[variant][0])))
        is_lacking = np.fromiter(map(bool, items.column("image_hash")), bool)
        is_lacking[np.asarray(owners)[~is_among(np.asarray(wanted), stored)]] = True
        return len(wanted), np.flatnonzero(is_lacking)

    def _whole(self, item: Item, replies: list[StoredAnswer]) -> Sequence[StoredAnswer]:
        found, turns = self.counting(item, replies), self._turns(item)
        if len(answers := [found[turn] for turn in turns if turn in found]) < len(turns):
            return ()
        if item.rows:
            # Older releases asked once for each of an item's rows, and those replies count as further repeats.
            for place, key in enumerate(sorted({reply.item for reply in replies} - {answers[0].item}), 1):
                extra = self.counting(replace(item, key=key), [reply for reply in replies if reply.item == key])
                answers += (replace(each, repeat=each.repeat + place * self.repeats) for each in extra.values())
        return answers

    def _failed_items(self, items: Items) -> Iterator[tuple[str, Failure]]:
        if not (failures := self._failures()):
            return
        keys = {key for key, *_ in failures}
        for item, replies in self.answers.about(items.where(first_key(key) in keys for key in items.column("key"))):
            answers = self.counting(item, replies)
            jobs = (Job(item, *turn) for turn in self._turns(item) if turn not in answers)
            if found := [failures[request] for job in jobs for request in self._requests(job) if request in failures]:
                worst = min(found, key=lambda failed: failed.kind != PERMANENT)
                yield item.key, Failure(kind=worst.kind, cause=worst.cause, message=worst.message)

    def _altered_image_notices(self, items: Items) -> Iterator[Notice]:
        counts = {
            change: sum(getattr(own[0], change) for own in self.answers_of(items) if own)
            for change in ("shrunk", "animated")
            if any(self.answers.column(change))
        }
        return altered_image_notices(shrunk=counts.get("shrunk", 0), animated=counts.get("animated", 0))

    def _failures(self, kind: str | None = None) -> dict[_Request, Failed]:
        return {
            (first_key(failed.item), failed.repeat, failed.rotation, failed.gave_up_on): failed
            for failed in self.ledger.failures.values()
            if kind in (None, failed.kind)
        }

    def _requests(self, job: Job) -> list[_Request]:
        """Under today's fingerprint, and then any that an older format gave it."""
        key, variants = first_key(job.item.key), self.fingerprints.of(job.item)
        return [(key, job.repeat, job.variant, fingerprint) for fingerprint in variants[job.variant]]

    def _turns(self, item: Item) -> tuple[Turn, ...]:
        return _every_turn(self.repeats, self.builder.task(item).variants(item))


@cache
def _every_turn(repeats: int, variants: int) -> tuple[Turn, ...]:
    return tuple(product(range(repeats), range(variants)))


def resume_command(folder: Path, runs: Sequence[Run] = ()) -> str:
    """Where the budget stopped one of the folder's `runs`, it has a budget that should finish them."""
    stops = (run.ledger.last_event for run in runs)
    budgets = [stop.finishing_budget_usd for stop in stops if isinstance(stop, Stopped) and stop.finishing_budget_usd]
    words = ["asyncbench", "resume", str(folder)]
    if budgets:
        study = RunFolder(folder).study  # The budget is then the study's, and only its own command can raise it.
        words[2:] = [str(study.path if study else folder), "--budget", f"{max(budgets):g}"]
    if any(run.ledger.failures and not run.answers and not any(run.jobs(run.items)) for run in runs):
        words.append("--retry-failed")
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(words)
