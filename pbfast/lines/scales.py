"""Choosing the scale of a picture.

A large photo shows what a small one would, so it is reduced to the size of the photos that the
detector was made for. A field of small objects would vanish that way. It shows in the picture's
contrast at each octave: a scene has as much at coarse octaves as at fine ones, or more, while a
field's blobs peak at the size of its objects. No network takes part, so all weights choose alike.
"""

from functools import cache
from itertools import pairwise
from math import prod, sqrt
from numbers import Real
from statistics import fmean
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbfast import arrays
from pbfast.arrays import Array, namespace, to_device_of
from pbfast.image.resizing import halved
from pbfast.lines.hessian import Hessian

AUTO: Final = "auto"
MAX_SCALE = 4

Scale = float | str  # a number, or AUTO

_SMALL_PICTURE = 640 * 640  # pixels; up to this, a picture keeps its size
_PHOTO_PIXELS = 180_000  # a little more than BSDS500's
_SHORTEST_SIDE = 300  # of a reduced panorama
_SLIGHTEST_REDUCTION = 0.7  # a slighter one would cost more time than it saves

_OBJECT_SIZE = 32  # the pixels to which a field's peak is reduced
_PEAK_RATIO = 1.25  # of a field's detail to the mean structure from two octaves above it
_LARGEST_GRAIN = 8  # pixels; a peak this fine is texture, such as sand behind an animal
_GRAIN_RATIO = 2.5  # so it counts only where the picture shows little else
_STRIPES = 1 / 3  # how much edges and lines count, beside blobs
_FAINTEST_PEAK = 2  # levels
_FEWEST_CELLS = 4  # on a side, at the coarsest octave
_SAMPLES = 4096  # at each octave


class _Octave(NamedTuple):
    """The contrasts are root mean squares, in levels."""

    size: int  # of a cell, in pixels
    structure: float  # how far a cell's colour lies from its four neighbours'
    blobs: float  # the part of that which is not from edges or lines

    @property
    def detail(self) -> float:
        """Stripes have no blobs, but may be all that a picture shows."""
        return max(self.blobs, _STRIPES * self.structure)


def checked_scale(scale: object) -> Scale:
    if isinstance(scale, str) and scale == AUTO:
        return AUTO
    if isinstance(scale, Real) and 0 < float(scale) <= MAX_SCALE:
        return float(scale)
    raise ValueError(
        f'scale must be "auto", or a number above 0 and at most {MAX_SCALE}, not {scale!r}'
    )


def for_picture(pixels: Array, scale: Scale = AUTO) -> float:
    """The number that `scale` stands for with one uint8 (H, W, 3) picture."""
    if scale != AUTO:
        return float(scale)
    if pixels.ndim == 4:  # a piece of a batch has one scale
        return max(for_picture(one) for one in pixels)
    sides = pixels.shape[:2]
    if prod(sides) <= _SMALL_PICTURE:
        return 1.0
    chosen = max(sqrt(_PHOTO_PIXELS / prod(sides)), _SHORTEST_SIDE / min(sides))
    if chosen <= _SLIGHTEST_REDUCTION and (size := _object_size(_octaves(pixels))):
        chosen = max(chosen, _OBJECT_SIZE / size)
    return float(f"{chosen:.3g}") if chosen <= _SLIGHTEST_REDUCTION else 1.0


def _octaves(pixels: Array) -> list[_Octave]:
    """For cells of 2, 4, 8... pixels."""
    sums = []
    while min(pixels.shape[:2]) >= 2 * _FEWEST_CELLS:
        pixels = halved(pixels)
        sums.append(_squared_contrasts(pixels))
    on_host = arrays.on_host(arrays.dense(namespace(pixels).stack(sums), "int64"))
    contrasts = np.sqrt(on_host / (3 * _SAMPLES)).tolist()
    return [_Octave(2 << i, *pair) for i, pair in enumerate(contrasts)]


def _squared_contrasts(cells: Array) -> Array:
    """Those of all structure and of blobs, summed over a sample of (h, w, 3) cells."""
    xp, (height, width) = namespace(cells), cells.shape[:2]
    rows, columns = (1 + _sample_places() * [[height - 2], [width - 2]]).astype(np.intp)
    places = to_device_of(cells, rows * width + columns)

    def at(down: int, across: int) -> Array:
        colors = xp.take(cells.reshape(-1, 3), places + (down * width + across), axis=0)
        return arrays.dense(colors, "float32")

    # Of the Hessian's two bends, an edge or a line has only one. The lesser one finds blobs.
    hessian = Hessian.of(at)
    mean_bend = xp.abs(hessian.mean_bend)
    lesser_bend = mean_bend - hessian.anisotropy
    return xp.stack([xp.sum((bend / 2) ** 2) for bend in (mean_bend, lesser_bend)])


def _object_size(octaves: list[_Octave]) -> int | None:
    """The cell size at which a field's detail peaks; None for any other picture."""
    # Noise is strongest at the finest octave, and makes no peak.
    rising = [octave for finer, octave in pairwise(octaves) if octave.detail > finer.detail]
    if not rising:
        return None
    peak = max(rising, key=lambda octave: octave.detail)
    coarse = [octave.structure for octave in octaves if octave.size >= 4 * peak.size]
    ratio = _GRAIN_RATIO if peak.size <= _LARGEST_GRAIN else _PEAK_RATIO
    if coarse and peak.detail > max(ratio * fmean(coarse), _FAINTEST_PEAK):
        return peak.size
    return None


@cache
def _sample_places() -> NDArray[np.float64]:
    """(2, samples) in the unit square. A regular grid could fall between a field's rows."""
    return np.random.default_rng(0).random((2, _SAMPLES))
