"""The one hash that decides whether a stored reply counts: of all that is sent, and every setting.

The item's own images are hashed beside it, since reading them all would make scoring slow.
"""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import orjson

from asyncbench.core.item_columns import Items
from asyncbench.core.items import Item
from asyncbench.store.manifest import Manifest
from asyncbench.store.older_formats import older_fingerprints
from asyncbench.tasks.prompt_builder import PromptBuilder

_REMEMBERED_QUESTIONS = 1024


class Fingerprints:
    def __init__(self, manifest: Manifest, builder: PromptBuilder) -> None:
        self._manifest = manifest
        self._builder = builder
        self._contexts: dict[str, str] = {}
        self._known: dict[tuple[Any, ...], list[tuple[str, ...]]] = {}

    def of(self, item: Item) -> list[tuple[str, ...]]:
        """For each variant: its fingerprint, and then any that an older format gave to the same request."""
        if (known := self._known.get(alike := item.question)) is None:
            if len(self._known) > _REMEMBERED_QUESTIONS:
                self._known = {}
            task, context = self._builder.task(item), self.context(item.subset)
            older = older_fingerprints(self._manifest, context, item.prompt)
            questions = (task.question(item, variant) for variant in range(task.variants(item)))
            known = self._known[alike] = [(digest(context, *question), *older) for question in questions]
        return known

    def of_each(self, items: Items) -> Iterator[list[tuple[str, ...]]]:
        """Only an item whose question is new has to be unpacked."""
        known: dict[int, list[tuple[str, ...]]] = {}
        for place, question in enumerate(items.column("question_hash")):
            if question not in known:
                known = known if len(known) < _REMEMBERED_QUESTIONS else {}
                known[question] = self.of(items[place])
            yield known[question]

    def context(self, subset: str) -> str:
        """All that comes before a question: the settings, the provider's additions, and the subset's shots."""
        if subset not in self._contexts:
            manifest = self._manifest
            shots = [
                (*self._builder.question(shot, 0), shot.truth, shot.truths, shot.image_hash)
                for shot in manifest.shots
                if shot.subset == subset
            ]
            self._contexts[subset] = digest(manifest.spec.stated.decode(), manifest.extras + manifest.restart, shots)
        return self._contexts[subset]


def digest(*values: Any) -> str:
    return blake2b(orjson.dumps(values, option=orjson.OPT_SORT_KEYS, default=str), digest_size=8).hexdigest()
