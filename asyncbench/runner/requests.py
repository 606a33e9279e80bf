"""From a job to the request that the model sees."""

from dataclasses import dataclass

from asyncbench.config.abilities import Abilities
from asyncbench.core.errors import ImageError, SetupError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Item
from asyncbench.core.levels import level_values
from asyncbench.core.messages import PERMANENT, TRANSIENT, Failure, FailureKind, Message, Request
from asyncbench.core.text import printable
from asyncbench.datasets import ideal_answer
from asyncbench.images.encoding import ImagePolicy
from asyncbench.images.store import ImageStore
from asyncbench.runner.tokens import InputTokens, TokenCounter
from asyncbench.store.records import Seen, prompt_hash
from asyncbench.store.stored import Job, StoredRun
from asyncbench.tasks.option_markers import rotated_prompt


@dataclass(frozen=True, slots=True, kw_only=True)
class Prepared:
    request: Request
    seen: Seen
    tokens: InputTokens

    @property
    def size_bytes(self) -> int:
        return sum(len(image.data) for image in self.request.images)


@dataclass(frozen=True, slots=True)
class Estimate:
    tokens: InputTokens
    shrunk: bool


class RequestMaker:
    def __init__(self, run: StoredRun, abilities: Abilities) -> None:
        manifest = run.manifest
        spec = manifest.spec
        self.counter = TokenCounter(spec, abilities)
        self._policy = ImagePolicy(
            max_side=spec.max_image_side,
            formats=abilities.image_formats,
            limit_side=abilities.max_image_side,
            limit_bytes=abilities.max_image_bytes,
        )
        self._manifest = manifest
        self.images = ImageStore(manifest.image_root)
        self._shots: dict[str, tuple[Message, ...]] = {}
        for item in manifest.shots:
            self._shots[item.subset] = (*self._shots.get(item.subset, ()), *self._shot(item))

    def make(self, job: Job) -> Prepared | Failure:
        prepared = self.try_to_make(job, only_if_quick=False)
        assert prepared
        return prepared

    def try_to_make(self, job: Job, *, only_if_quick: bool = True) -> Prepared | Failure | None:
        """Reads the image and may convert it, so on the event loop it must be `only_if_quick`."""
        item, levels = job.item, self._manifest.spec.levels
        ref = ImageRef(item.image)
        stamp = self.images.stamp(ref)
        try:
            if not (
                image := (self.images.prepare_if_quick if only_if_quick else self.images.prepare)(ref, self._policy)
            ):
                return None
        except ImageError as error:
            kind: FailureKind = TRANSIENT if error.cause == "image_missing" else PERMANENT
            return Failure(kind=kind, cause=error.cause, message=printable(f"{item.image}: {error}"))
        request = Request(
            messages=(*self._shots.get(item.subset, ()), Message("user", (image, rotated_prompt(item, job.variant)))),
            levels=tuple(level_values(levels, item.scale)) if levels and item.scale else (),
        )
        seen = Seen(
            prompt_hash=prompt_hash(item.prompt),
            image_hash=image.source_hash,
            image_stamp=stamp,
            shrunk=self.counter.shrinks(image.width, image.height),
        )
        return Prepared(request=request, seen=seen, tokens=self.tokens(item, (image.width, image.height)))

    def estimate(self, job: Job) -> "Estimate":
        size = self.measure(job.item)
        return Estimate(self.tokens(job.item, size), self.counter.shrinks(*size))

    def measure(self, item: Item) -> tuple[int, int]:
        return self.images.measure(ImageRef(item.image), self._policy)

    def tokens(self, item: Item, size: tuple[int, int]) -> InputTokens:
        shots = self._shots.get(item.subset, ())
        examples = [
            (q.text + a.text, q.images[0].width, q.images[0].height)
            for q, a in zip(shots[::2], shots[1::2], strict=True)
        ]
        return self.counter.count([*examples, (item.prompt, *size)])

    def _shot(self, item: Item) -> tuple[Message, Message]:
        try:
            image = self.images.prepare(ImageRef(item.image), self._policy)
        except ImageError as error:
            raise SetupError(f"{item.image} is one of the --shots, but {error}. Mend it, or change --seed.") from None
        answer = ideal_answer(item, self._manifest.benchmark, self._manifest.spec.levels)
        return Message("user", (image, item.prompt)), Message("assistant", (answer,))
