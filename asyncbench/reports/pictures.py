"""The page's pictures: a link to each, and copies of as many as there is room for."""

import base64
import io
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import quote

from asyncbench.core.errors import ImageError
from asyncbench.core.images import ImageRef
from asyncbench.core.items import Notice
from asyncbench.images.encoding import decode
from asyncbench.images.store import ImageStore
from asyncbench.reports.formatting import counted

# By the bytes that each picture could have if all were copied: its longer side, and its WebP quality.
_GRADES = ((400_000, 1280, 80), (120_000, 800, 72), (35_000, 512, 60), (0, 384, 55))
_MOST_COPIES = 3_000
"""However small they are, since each takes time to make."""
_AT_ONCE = 16


class Pictures:
    """Each has a number, however many items show it."""

    def __init__(self) -> None:
        self._stores: dict[Path, ImageStore] = {}
        self._numbers: dict[tuple[Path, ImageRef], int] = {}
        self._problems: dict[int, str] = {}

    def number(self, root: Path, ref: ImageRef) -> int:
        if root not in self._stores:
            self._stores[root] = ImageStore(root.absolute())
        return self._numbers.setdefault((root, ref), len(self._numbers))

    def listed(self, page_folder: Path) -> list[tuple[str, str | None]]:
        """Each one's name, and the address of its file if it is there."""
        listed = []
        for (root, ref), number in self._numbers.items():
            store = self._stores[root]
            if store.stamp(ref) is None:
                self._problems[number] = f"{ref.name} is not in {'memory any more' if ref.table == '' else root}"
            linked = ref.is_file and number not in self._problems
            listed.append((ref.name, _address(store.path(ref), page_folder) if linked else None))
        return listed

    def copies(self, wanted: Iterable[int], room_bytes: int) -> dict[int, str]:
        """WebP in base64, in the order wanted, until the room is used."""
        numbers = [number for number in dict.fromkeys(wanted) if number not in self._problems][:_MOST_COPIES]
        side, quality = next(grade for least, *grade in _GRADES if room_bytes >= least * len(numbers))
        copy = partial(self._copy, list(self._numbers), side=side, quality=quality)
        copies: dict[int, str] = {}
        with ThreadPoolExecutor(4) as pool:
            for start in range(0, len(numbers), _AT_ONCE):
                batch = numbers[start : start + _AT_ONCE]
                for number, text in zip(batch, pool.map(copy, batch), strict=True):
                    if (room_bytes := room_bytes - len(text) - 60) < 0:
                        return copies
                    copies |= {number: text} if text else {}
        return copies

    def notices(self) -> list[Notice]:
        if not self._problems:
            return []
        message = (
            f"The report can't show {len(self._problems):,} of its {counted(len(self._numbers), 'image')}. For one, "
            f"{self._problems[min(self._problems)]}. If they are in another folder, name it with --images."
        )
        return [Notice(code="missing_images", message=message)]

    def _copy(self, places: Sequence[tuple[Path, ImageRef]], number: int, *, side: int, quality: int) -> str:
        """Encoded afresh, so that no copy carries the original's metadata, such as where it was taken."""
        root, ref = places[number]
        try:
            picture = decode(self._stores[root].read(ref), at_least_side=side)
        except ImageError as error:
            self._problems[number] = f"with {ref.name} {error}"
            return ""
        picture.thumbnail((side, side))
        encoded = io.BytesIO()
        picture.save(encoded, "WEBP", quality=quality, method=2)
        return base64.b64encode(encoded.getvalue()).decode()


def _address(file: str, page_folder: Path) -> str:
    """Relative, so that the page and the images can move together."""
    try:
        return quote(os.fsencode(os.path.relpath(file, page_folder).replace(os.sep, "/")))
    except ValueError:  # On another drive.
        return Path(file).as_uri()
