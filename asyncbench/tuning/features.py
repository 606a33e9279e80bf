"""The features of the images that a scorer learns from. They are cached by the image's hash."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import PIL.Image
from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import track

from asyncbench.adapters.local import devices
from asyncbench.adapters.local.encoder import Encoder, Features
from asyncbench.adapters.local.loading import Source
from asyncbench.core.errors import ImageError, SetupError
from asyncbench.core.files import replaced
from asyncbench.core.images import ImageRef
from asyncbench.images.encoding import decode
from asyncbench.images.store import ImageStore

_BATCH_SIZE = 16


def features_of(images: dict[str, ImageRef], store: ImageStore, source: Source, dtype: str) -> Features:
    """`images` are by their hashes."""
    recipe = hashlib.sha256(f"1 {source.revision()} {dtype}".encode()).hexdigest()[:16]
    folder = user_cache_path("asyncbench", appauthor=False) / "features" / recipe
    folder.mkdir(parents=True, exist_ok=True)
    known = {name: cached for name in images if (cached := _read(folder / f"{name}.npz"))}
    if new := [name for name in images if name not in known]:
        encoder = Encoder(source, device=devices.device_kind(), dtype=dtype)

        def picture(name: str) -> PIL.Image.Image:
            try:
                return encoder.fitted(decode(store.read(images[name])))
            except ImageError as error:
                raise unusable(images[name], error) from error

        batches = [new[start : start + _BATCH_SIZE] for start in range(0, len(new), _BATCH_SIZE)]
        with ThreadPoolExecutor() as pool:
            for batch in track(batches, f"Encoding {len(new):,} images", console=Console(stderr=True)):
                for name, *own in zip(batch, *encoder.features(list(pool.map(picture, batch))), strict=True):
                    known[name] = own
                    with replaced(folder / f"{name}.npz") as draft, draft.open("wb") as file:
                        np.savez(file, *own)
    return Features(*(np.stack(part) for part in zip(*(known[name] for name in images), strict=True)))


def unusable(image: ImageRef, error: ImageError) -> SetupError:
    return SetupError(f"{image.name}: {error}. Replace the image, or take its row out.")


def _read(path: Path) -> list[np.ndarray] | None:
    try:
        with np.load(path) as arrays:
            return list(arrays.values())
    except (OSError, EOFError, ValueError, BadZipFile):
        return None
