"""How well people agree with their own mean, as a yardstick for a model."""

import math

import numpy as np

from asyncbench.stats.jackknife import Floats

_FEWEST_IMAGES = 3


def human_agreement(means: Floats, sds: Floats, raters: Floats) -> tuple[float | None, float | None]:
    """One person's expected correlation with people's consensus, and a perfect model's with these `means`.

    For each image, `sds` is the standard deviation of its ratings and `raters` their number. Images that lack a
    figure or have a single rater are left out. Both are None where the means vary no more than chance makes them.
    """
    known = np.isfinite(means) & np.isfinite(sds) & np.isfinite(raters) & (sds >= 0) & (raters > 1)
    means, sds, raters = means[known], sds[known], raters[known]
    if len(means) < _FEWEST_IMAGES or np.ptp(means) == 0:
        return None, None
    observed = float(means.var(ddof=1))
    # Part of the means' variance is only the luck of who rated each image.
    true = observed - float((sds**2 / raters).mean())
    if true <= 0:
        return None, None
    return math.sqrt(true / (true + float((sds**2).mean()))), math.sqrt(true / observed)
