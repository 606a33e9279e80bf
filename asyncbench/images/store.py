"""The bytes behind an `ImageRef`. Nothing else cares whether an image is a file, a cell or memory."""

import io
import os
from dataclasses import replace
from pathlib import Path

from asyncbench.core.errors import ImageError
from asyncbench.core.images import MAX_IMAGE_BYTES, Image, ImageRef
from asyncbench.images.distortions import LONGEST_SIDE, distorted
from asyncbench.images.encoding import Header, ImagePolicy, image_hash, measure, prepare, prepare_if_quick
from asyncbench.tables.embedded import CellReader

_QUICK_FILE_BYTES = 1_000_000


class ImageStore:
    """Safe to share among threads. Its methods raise ImageError."""

    def __init__(self, root: Path | str) -> None:
        self._root = os.fspath(root)
        self._cells = CellReader(Path(root))

    def path(self, ref: ImageRef) -> str:
        """Of the file that holds the image."""
        return os.path.join(self._root, ref.table or ref.name)  # noqa: PTH118 (pathlib is slow at 200,000 items)

    def read(self, ref: ImageRef) -> bytes:
        if ref.distortion:
            return distorted(self.read(_photograph(ref)), ref.distortion)
        data = self._read_file(ref, MAX_IMAGE_BYTES) if ref.is_file else self._cells.read(ref)
        if data is None:
            raise ImageError("image_too_large", f"the file is over the limit of {MAX_IMAGE_BYTES // 10**6} MB")
        return data

    def prepare(self, ref: ImageRef, policy: ImagePolicy) -> Image:
        image = prepare(self.read(ref), policy)
        return replace(image, source_hash=self.hash(ref)) if ref.distortion else image

    def prepare_if_quick(self, ref: ImageRef, policy: ImagePolicy) -> Image | None:
        """None where the work would hold up an event loop."""
        if ref.distortion:
            return None
        data = (self._read_file if ref.is_file else self._cells.read_if_quick)(ref, _QUICK_FILE_BYTES)
        return None if data is None else prepare_if_quick(data, policy)

    def measure(self, ref: ImageRef, policy: ImagePolicy) -> Header:
        if ref.distortion:
            side = min(LONGEST_SIDE, policy.max_side or LONGEST_SIDE)
            return self.measure(_photograph(ref), replace(policy, max_side=side))
        if not ref.is_file:
            return measure(io.BytesIO(self.read(ref)), policy)
        try:
            with Path(self.path(ref)).open("rb") as file:
                return measure(file, policy)
        except OSError as error:
            raise _missing(error) from None

    def hash(self, ref: ImageRef) -> str:
        if ref.distortion:  # Not that of the PNG, whose bytes depend on the release of Pillow.
            return image_hash(self.read(_photograph(ref)) + "{} {:g} {}".format(*ref.distortion).encode())
        return image_hash(self.read(ref)) if ref.is_file or ref.hash is None else ref.hash

    def stamp(self, ref: ImageRef) -> int | None:
        """Changes when the image does, and is far cheaper than its hash. None where the image is not there."""
        if not (ref.is_file or ref.is_in_archive or ref.distortion):
            return 0 if self._cells.has(ref) else None  # Its hash is checked as it is read.
        try:
            status = os.stat(self.path(ref))  # noqa: PTH116 (as above)
        except OSError:
            return None
        return status.st_mtime_ns + status.st_size

    def _read_file(self, ref: ImageRef, most_bytes: int) -> bytes | None:
        try:
            with open(self.path(ref), "rb", buffering=0) as file:  # noqa: PTH123 (as above)
                return file.readall() if os.fstat(file.fileno()).st_size <= most_bytes else None
        except OSError as error:
            raise _missing(error) from None


def _photograph(ref: ImageRef) -> ImageRef:
    return ImageRef(ref.table or ref.name)


def _missing(error: OSError) -> ImageError:
    return ImageError("image_missing", f"the file can't be read ({error.strerror})")
