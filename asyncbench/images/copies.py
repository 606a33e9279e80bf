"""Telling copies of an image, though they were resized or compressed."""

import numpy as np
import PIL.Image
from numpy.typing import NDArray

Thumbnails = NDArray[np.uint8]
_SIDE = 8
_MOST_DIFFERENCE = 0.1
"""Between two copies' thumbnails, as a share of their contrast."""
_LEAST_LAYOUT_CORRELATION = 0.75


def thumbnail(picture: PIL.Image.Image) -> Thumbnails:
    return np.asarray(picture.resize((_SIDE, _SIDE), PIL.Image.Resampling.BOX)).reshape(-1, 3)


def differences(some: Thumbnails, others: Thumbnails) -> NDArray[np.float64]:
    """A row for each of `some`: its squared distance from each of `others`, or infinity where that is no copy of it."""
    a, b = (each.reshape(len(each), -1).astype(float) for each in (some, others))
    squares = np.square(a).sum(1)[:, None] + np.square(b).sum(1) - 2 * a @ b.T
    limits = _MOST_DIFFERENCE**2 * some.var(1).mean(1) * a.shape[1]
    return np.where(squares <= limits[:, None], squares, np.inf)


def laid_out_alike(some: Thumbnails, others: Thumbnails) -> NDArray[np.bool_]:
    """A row for each of `some`: whether each of `others` has its light and dark in about its places, or mirrors it."""

    def layouts(thumbnails: Thumbnails) -> NDArray[np.float64]:
        flat = (thumbnails - thumbnails.mean(1, keepdims=True)).reshape(len(thumbnails), -1)
        unit: NDArray[np.float64] = flat / np.linalg.norm(flat, axis=1, keepdims=True).clip(1)
        return unit

    mirrored = some.reshape(-1, _SIDE, _SIDE, 3)[:, :, ::-1].reshape(some.shape)
    theirs = layouts(others).T
    alike: NDArray[np.bool_] = (
        np.maximum(layouts(some) @ theirs, layouts(mirrored) @ theirs) > _LEAST_LAYOUT_CORRELATION
    )
    return alike
