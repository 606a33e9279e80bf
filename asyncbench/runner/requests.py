"""From a job to the request that the model sees."""

from collections.abc import Sequence
from dataclasses import dataclass

from asyncbench.config.abilities import Abilities
from asyncbench.core.errors import ImageError, SetupError
from asyncbench.core.images import Image, ImageRef
from asyncbench.core.messages import PERMANENT, TRANSIENT, Failure, FailureKind, Request
from asyncbench.core.text import printable
from asyncbench.images.encoding import Header, ImagePolicy
from asyncbench.images.store import ImageStore
from asyncbench.runner.image_changes import joint_hash, joint_stamp
from asyncbench.runner.tokens import InputTokens, Size, TokenCounter
from asyncbench.store.records import RequestHashes
from asyncbench.store.run import Job, Run


@dataclass(frozen=True, slots=True, kw_only=True)
class Prepared:
    request: Request
    seen: RequestHashes
    tokens: InputTokens
    size_bytes: int
    """Of its images."""


@dataclass(frozen=True, slots=True)
class Estimate:
    tokens: InputTokens
    shrunk: bool
    animated: bool


class RequestMaker:
    def __init__(self, run: Run, abilities: Abilities) -> None:
        spec = run.manifest.spec
        self.counter = TokenCounter(spec, abilities)
        self._policy = ImagePolicy(
            max_side=spec.max_image_side,
            jpeg_quality=spec.jpeg_quality,
            formats=abilities.image_formats,
            limit_side=abilities.max_image_side,
            limit_bytes=abilities.max_image_bytes,
        )
        self._run = run
        self._images = ImageStore(run.manifest.image_root)
        self._shots = {ref: self._shot_image(ref) for shot in run.manifest.shots for ref in shot.images}
        self._last_measured: dict[ImageRef, Header] = {}

    def make(self, job: Job) -> Prepared | Failure:
        prepared = self.try_to_make(job, only_if_quick=False)
        assert prepared
        return prepared

    def try_to_make(self, job: Job, *, only_if_quick: bool = True) -> Prepared | Failure | None:
        """Reads the images and may convert them, so on the event loop it must be `only_if_quick`."""
        refs = job.item.images
        stamp = joint_stamp(refs, self._images)
        prepare = self._images.prepare_if_quick if only_if_quick else self._images.prepare
        own: dict[ImageRef, Image] = {}
        for ref in refs:
            try:
                if not (image := prepare(ref, self._policy)):
                    return None
            except ImageError as error:
                kind: FailureKind = TRANSIENT if error.cause == "image_missing" else PERMANENT
                return Failure(kind=kind, cause=error.cause, message=printable(f"{ref.name}: {error}"))
            own[ref] = image
        request = self._run.builder.request(job.item, job.variant, (self._shots | own).__getitem__)
        seen = RequestHashes(
            prompt_hash=self._run.fingerprint(job),
            image_hash=joint_hash([own[ref].source_hash for ref in refs]),
            image_stamp=stamp,
            shrunk=any(self.counter.shrinks(image.width, image.height) for image in own.values()),
            animated=any(image.animated for image in own.values()),
        )
        texts = [part for message in request.messages for part in message.parts if isinstance(part, str)]
        images = request.images
        tokens = self._tokens(job, texts, [(image.width, image.height) for image in images])
        return Prepared(request=request, seen=seen, tokens=tokens, size_bytes=sum(len(image.data) for image in images))

    def estimate(self, job: Job) -> Estimate:
        """From the images' headers alone. Raises ImageError."""
        # An item's jobs come one after another.
        own = {ref: self._last_measured.get(ref) or self._images.measure(ref, self._policy) for ref in job.item.images}
        self._last_measured = own
        parts = [part for turn in self._run.builder.turns(job.item, job.variant) for part in turn.parts]
        images = (own.get(part) or self._shots[part] for part in parts if not isinstance(part, str))
        sizes = [(image.width, image.height) for image in images]
        tokens = self._tokens(job, [part for part in parts if isinstance(part, str)], sizes)
        shrunk = any(self.counter.shrinks(image.width, image.height) for image in own.values())
        return Estimate(tokens, shrunk, any(image.animated for image in own.values()))

    def _tokens(self, job: Job, texts: list[str], sizes: Sequence[Size]) -> InputTokens:
        builder = self._run.builder
        question = builder.question(job.item, job.variant)
        return self.counter.count(
            [*texts, *filter(None, (builder.asking.system, question.prefill, question.schema))], sizes
        )

    def _shot_image(self, ref: ImageRef) -> Image:
        try:
            return self._images.prepare(ref, self._policy)
        except ImageError as error:
            raise SetupError(f"{ref.name} is one of the --shots, but {error}. Mend it, or change --seed.") from None
