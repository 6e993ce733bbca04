"""Choosing the scale of a picture.

A large photo shows what a small one would, so it is reduced to the size of the photos that the
detector was made for. A field of small objects would vanish that way. It shows in the picture's
contrast at each octave: a scene has as much at coarse octaves as at fine ones, or more, while a
field has a peak at the size of its objects. No network takes part, so all weights choose alike.
"""

from functools import cache
from math import prod, sqrt
from numbers import Real
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from pbfast import arrays
from pbfast.arrays import Array, beside, namespace
from pbfast.boundaries.scaling.resizing import halved

AUTO: Final = "auto"
MAX_SCALE = 4

Scale = Any  # a number, or AUTO

_SMALL_PICTURE = 640 * 640  # pixels; up to this, a picture keeps its size
_PHOTO_PIXELS = 180_000  # a little more than BSDS500's
_SHORTEST_SIDE = 300  # of a reduced panorama

_OBJECT_SIZE = 32  # the pixels to which a field's peak is reduced
_PEAK_RATIO = 1.8  # of a field's peak to the mean contrast from two octaves above it
_FAINTEST_PEAK = 4  # levels
_FEWEST_CELLS = 5  # on a side, at the coarsest octave
_SAMPLES = 4096  # at each octave


def checked_scale(scale: object) -> Scale:
    if isinstance(scale, str) and scale == AUTO:
        return AUTO
    if isinstance(scale, Real) and 0 < float(scale) <= MAX_SCALE:
        return float(scale)
    raise ValueError(
        f'scale must be "auto", or a number above 0 and at most {MAX_SCALE}, not {scale!r}'
    )


def for_picture(levels: Array, scale: Scale = AUTO) -> float:
    """The number that `scale` stands for with one uint8 (H, W, 3) picture."""
    if scale != AUTO:
        return float(scale)
    sides = levels.shape[:2]
    if prod(sides) <= _SMALL_PICTURE:
        return 1.0
    chosen = max(sqrt(_PHOTO_PIXELS / prod(sides)), _SHORTEST_SIDE / min(sides))
    if chosen < 1 and (size := _object_size(_contrasts(levels))):
        chosen = max(chosen, _OBJECT_SIZE / size)
    return min(float(f"{chosen:.3g}"), 1.0)


def _contrasts(levels: Array) -> dict[int, float]:
    """For cells of 2, 4, 8... pixels: how far a cell's colour lies from its four neighbours'."""
    xp, totals = namespace(levels), []
    while min(levels.shape[:2]) >= 2 * _FEWEST_CELLS - 1:
        levels = halved(levels)
        height, width = levels.shape[:2]
        rows, columns = (1 + _sample_places() * [[height - 2], [width - 2]]).astype(np.intp)
        places = rows * width + columns + np.array([[0], [-1], [1], [-width], [width]])
        colors = xp.take(levels.reshape(-1, 3), beside(levels, places.ravel()), axis=0)
        centre, *around = arrays.dense(colors, "int32").reshape(len(places), -1)
        totals.append(xp.sum((4 * centre - sum(around)) ** 2, dtype=xp.int64))
    mean_squares = arrays.on_host(xp.stack(totals)) / (3 * _SAMPLES)
    return {2 << octave: sqrt(square) / 4 for octave, square in enumerate(mean_squares)}


def _object_size(contrasts: dict[int, float]) -> int | None:
    """The cell size at which a field's contrast peaks; None for any other picture."""
    # Noise has the most contrast at the finest octave, and makes no peak.
    rising = [size for size in contrasts if size > 2 and contrasts[size] > contrasts[size // 2]]
    if not rising:
        return None
    peak = max(rising, key=contrasts.__getitem__)
    coarse = [contrast for size, contrast in contrasts.items() if size >= 4 * peak]
    if coarse and contrasts[peak] > max(_PEAK_RATIO * np.mean(coarse), _FAINTEST_PEAK):
        return peak
    return None


@cache
def _sample_places() -> NDArray[np.float64]:
    """(2, samples) in the unit square. A regular grid could fall between a field's rows."""
    return np.random.default_rng(0).random((2, _SAMPLES))
