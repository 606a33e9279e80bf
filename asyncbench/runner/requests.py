"""From a job to the request that the model sees."""

import os
from dataclasses import dataclass

from asyncbench.config.abilities import Abilities
from asyncbench.core.errors import SetupError
from asyncbench.core.items import Item
from asyncbench.core.levels import level_values
from asyncbench.core.messages import PERMANENT, TRANSIENT, Failure, FailureKind, Request, Shot
from asyncbench.core.text import printable
from asyncbench.datasets import ideal_answer
from asyncbench.images.encoding import ImageError, ImagePolicy, file_stamp, measure, prepare
from asyncbench.runner.tokens import InputTokens, TokenCounter
from asyncbench.store.manifest import Manifest
from asyncbench.store.records import Seen, prompt_hash
from asyncbench.store.stored import Job
from asyncbench.tasks.option_markers import rotated_prompt


@dataclass(frozen=True, slots=True, kw_only=True)
class Prepared:
    request: Request
    seen: Seen
    tokens: InputTokens

    @property
    def size_bytes(self) -> int:
        return len(self.request.image.data) + sum(len(shot.image.data) for shot in self.request.shots)


class RequestMaker:
    def __init__(self, manifest: Manifest, abilities: Abilities) -> None:
        spec = manifest.spec
        self.counter = TokenCounter(spec, abilities)
        self._policy = ImagePolicy(
            max_side=spec.max_image_side,
            formats=abilities.image_formats,
            limit_side=abilities.max_image_side,
            limit_bytes=abilities.max_image_bytes,
        )
        self._manifest = manifest
        self._shots: dict[str, tuple[Shot, ...]] = {}
        for item in manifest.shots:
            self._shots[item.subset] = (*self._shots.get(item.subset, ()), self._shot(item))

    def make(self, job: Job, *, only_if_quick: bool = False) -> Prepared | Failure:
        """Reads the image and may convert it, so on the event loop it must be `only_if_quick`."""
        item, levels = job.item, self._manifest.spec.levels
        path = image_path(self._manifest, item)
        stamp = file_stamp(path)
        try:
            image = prepare(path, self._policy, only_if_quick=only_if_quick)
        except ImageError as error:
            kind: FailureKind = TRANSIENT if error.cause == "image_missing" else PERMANENT
            return Failure(kind=kind, cause=error.cause, message=printable(f"{item.image}: {error}"))
        request = Request(
            prompt=rotated_prompt(item, job.rotation) if job.rotation else item.prompt,
            image=image,
            shots=self._shots.get(item.subset, ()),
            levels=tuple(level_values(levels, item.scale)) if levels and item.scale else (),
        )
        seen = Seen(
            prompt_hash=prompt_hash(item.prompt),
            image_hash=image.source_hash,
            image_stamp=stamp,
            shrunk=self.counter.shrinks(image.width, image.height),
        )
        return Prepared(request=request, seen=seen, tokens=self.tokens(item, (image.width, image.height)))

    def measure(self, item: Item) -> tuple[int, int]:
        return measure(image_path(self._manifest, item), self._policy)

    def tokens(self, item: Item, size: tuple[int, int]) -> InputTokens:
        shots = self._shots.get(item.subset, ())
        examples = [(shot.prompt + shot.answer, shot.image.width, shot.image.height) for shot in shots]
        return self.counter.count([*examples, (item.prompt, *size)])

    def _shot(self, item: Item) -> Shot:
        try:
            image = prepare(image_path(self._manifest, item), self._policy)
        except ImageError as error:
            raise SetupError(f"{item.image} is one of the --shots, but {error}. Mend it, or change --seed.") from None
        answer = ideal_answer(item, self._manifest.benchmark, self._manifest.spec.levels)
        return Shot(prompt=item.prompt, image=image, answer=answer)


def image_path(manifest: Manifest, item: Item) -> str:
    return os.path.join(manifest.image_root, item.image)  # noqa: PTH118 (pathlib is slow at 200,000 items)
