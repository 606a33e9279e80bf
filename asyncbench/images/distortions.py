"""Versions of a photograph that are known to be worse than it."""

import io
from zlib import crc32

import numpy as np
from PIL import Image, ImageFilter

from asyncbench.core.images import Distortion
from asyncbench.images.encoding import as_png, decode

LONGEST_SIDE = 512
"""A photograph is shrunk to this first. A service would shrink a larger one, and the distortion with it."""


def distorted(photograph: bytes, distortion: Distortion) -> bytes:
    """As a PNG, so that nothing else is lost on the way."""
    picture, (kind, strength, seed) = decode(photograph, at_least_side=2 * LONGEST_SIDE), distortion
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    match kind:
        case "blur":
            picture = picture.filter(ImageFilter.GaussianBlur(strength))
        case "noise":
            pixels = np.asarray(picture)
            # NumPy promises that this generator, unlike its newer ones, gives the same numbers in every release.
            grain = np.random.RandomState(crc32(photograph + str(seed).encode())).normal(0, strength, pixels.shape)
            picture = Image.fromarray((pixels + grain).round().clip(0, 255).astype(np.uint8))
        case "jpeg":
            picture.save(compressed := io.BytesIO(), "JPEG", quality=int(strength))
            picture = decode(compressed.getvalue())
        case "resolution":
            width, height = (max(1, round(side / strength)) for side in picture.size)
            picture = picture.resize((width, height), Image.Resampling.LANCZOS).resize(picture.size)
    return as_png(picture)
