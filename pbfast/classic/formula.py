"""Step 4 as published: the mean gradient times w * Canny + (1 - w) * Sobel."""

from pbfast import arrays
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.classic.baselines import Baselines

CANNY_WEIGHT = 0.5
THRESHOLD = 0.27  # the best on BSDS500's val split


def weighted(baselines: Baselines, canny_weight: float, engine: Engine) -> Array:
    sobel, canny = baselines
    out = arrays.empty(sobel, sobel.shape)

    def band(rows: slice) -> None:
        at = ..., rows, slice(None)
        out[at] = canny_weight * canny[at] + (1 - canny_weight) * sobel[at]

    engine.in_shares(band, out.shape)
    return out
