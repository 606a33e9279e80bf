"""Ratings that lie off the others' scale, as a code for a missing value does."""

import math
import re
from collections.abc import Iterable

import numpy as np

from asyncbench.core.items import Scale, scale_text

USUAL_SCALES = [(0, 1), *((low, high) for low in (0, 1) for high in (5, 7, 9, 10))]
ENOUGH_TO_SHOW_A_SCALE = 10
_ENOUGH_LEVELS = 4
_CODE = re.compile(r"-1|-?(?:9+|9+[78]|77+|88+|9+\.9+)|-10{2,}")


def likeliest_scale(low: float, high: float) -> Scale:
    fitting = [scale for scale in (*USUAL_SCALES, (0, 100)) if scale[0] <= low and high <= scale[1]]
    return min(fitting, key=lambda scale: (scale[1], -scale[0]), default=(math.floor(low), math.ceil(high)))


def stray_rating(ratings: Iterable[float | None], *, codes_only: bool) -> tuple[float, str] | None:
    """One that lies off the others' scale, beyond a gap of half their range; and words that say so.

    Counts and standard scores have honest outliers. With `codes_only`, it must also look like a code, as -99 does.
    """
    values, counts = np.unique(np.fromiter((each for each in ratings if each is not None), float), return_counts=True)
    if len(values) < 2:
        return None
    gaps = np.diff(values)
    below, above = slice(gaps.argmax() + 1), slice(gaps.argmax() + 1, None)
    # A code may fill most of the cells, but it takes few values.
    sides = sorted((below, above), key=lambda side: (len(values[side]) >= _ENOUGH_LEVELS, counts[side].sum()))
    strays, others = (values[side] for side in sides)
    low, high = likeliest_scale(others[0], others[-1])
    if gaps.max() < np.ptp(others) / 2 or low <= strays[0] <= strays[-1] <= high:
        return None
    are_codes = all(_CODE.fullmatch(f"{value:g}") for value in strays)
    if strays[0] == 9 and (others % 1).any():  # It is a questionnaire's code, and beside fractions only an outlier.
        are_codes = False
    if counts.sum() > ENOUGH_TO_SHOW_A_SCALE and len(others) >= _ENOUGH_LEVELS:
        is_stray = are_codes or not codes_only
    else:  # The scale may be wider than these few show.
        is_stray = are_codes and not -99 < strays[0] < 999
    said = f"{strays[0]:g}, far from the rest, which run from {scale_text((others[0], others[-1]))}"
    return (float(strays[0]), said) if is_stray else None
