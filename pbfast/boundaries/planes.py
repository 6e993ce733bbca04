"""From pixels of any type and range to the grey and colour planes that every step reads.

A picture is stretched to fill 256 levels, so its dtype and scale cannot change the result.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbfast import arrays, checks
from pbfast.arrays import Array, beside, namespace, widened
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats

COLOR_SPACES = ("lab", "rgb")

_ENCODED = np.arange(256) / 255
_LINEAR = np.where(_ENCODED > 0.04045, ((_ENCODED + 0.055) / 1.055) ** 2.4, _ENCODED / 12.92)
# In both spaces, black and white are 1 apart.
_TONES = {
    "lab": np.array([_ENCODED, _LINEAR], np.float32),
    "rgb": np.array([_ENCODED, _ENCODED / 3**0.5], np.float32),
}

_SAMPLE = 8192
_RARE = 0.002  # the share of values at each end that may be outliers
_ANOTHER_SCALE = 64  # a range so many times narrower than a known one is in other units
_IMAGE = -3, -2, -1


class Levels(NamedTuple):
    """The values that earlier frames stretched to black and to white."""

    low: float
    high: float
    dtype: str


def color_planes(
    pixels: Array, color_space: str, engine: Engine, known: Levels | None = None
) -> Floats:
    """(4, H, W) from (H, W, 1 or 3): grey in [0, 1], then the three colour channels."""
    xp, (*batch, height, width, _) = namespace(pixels), pixels.shape
    tones = _TONES[checks.one_of(color_space, COLOR_SPACES, "color_space")]
    low, high = value_range(pixels, known)
    if by_table := xp is np and pixels.dtype == np.uint8:
        table: NDArray[np.uint8] = _stretch(np.arange(256), low.ravel(), high.ravel())
        tones = tones.take(table, 1)
    planes: Floats = arrays.empty(pixels, (*batch, 4, height, width))

    def band(rows: slice) -> None:
        levels = pixels[rows] if by_table else _stretch(pixels[..., rows, :, :], low, high)
        rgb = levels if levels.shape[-1] == 3 else xp.broadcast_to(levels, (*levels.shape[:-1], 3))
        engine.kernels.color_planes(rgb, tones, color_space == "lab", planes[..., rows, :])

    engine.run(*engine.bands(band, pixels.shape[:-1]))
    return planes


def eight_bit(pixels: Array) -> NDArray[np.uint8]:
    """(H, W, 3) that gives the same planes as the (H, W, 1 or 3) pixels."""
    levels = pixels if pixels.dtype == np.uint8 else _stretch(pixels, *value_range(pixels))
    return np.ascontiguousarray(np.broadcast_to(levels, (*levels.shape[:2], 3)))


def value_range(pixels: Array, known: Levels | None = None) -> tuple[Array, Array]:
    """Each image's lowest and highest value, apart from a few far outliers such as hot pixels.

    Known levels widen the range, so that frames within them are all stretched alike.
    """
    xp = namespace(pixels)
    low, high = (widened(end(pixels, axis=_IMAGE, keepdims=True)) for end in (xp.min, xp.max))
    if pixels.itemsize > 1:
        checks.extent(xp.stack([low, high]), "the image")
        low, high = _without_outliers(pixels, low, high)
    if known and known.dtype == units(pixels):
        wide = low.clip(max=known.low), high.clip(min=known.high)
        alike = ((high - low) * _ANOTHER_SCALE > wide[1] - wide[0]) | (pixels.itemsize == 1)
        low, high = xp.where(alike, wide[0], low), xp.where(alike, wide[1], high)
    return low, high


def units(pixels: Array) -> str:
    """The dtype, under the name that it has in a tensor."""
    return arrays.dtype_name(pixels).replace("uint16", "int32")


def _stretch(values: Array, low: Array, high: Array) -> Array:
    xp = namespace(values)
    levels = widened(values)
    levels -= low
    levels *= 255 / xp.where(high > low, high - low, xp.inf)
    # No 8-bit picture lands on this rounding point, so its float32 copy rounds the same way.
    levels += 0.5 + 2**-10
    return xp.astype(levels.clip(0, 255), xp.uint8)


def _without_outliers(pixels: Array, low: Array, high: Array) -> tuple[Array, Array]:
    xp, (*batch, height, width, _) = namespace(pixels), pixels.shape
    y, x = beside(pixels, _sampled(height, width))
    sample = widened(xp.sort(pixels[..., y, x, :].reshape(*batch, 1, 1, -1), stable=False))
    tail = int(_RARE * sample.shape[-1])
    bulk = sample[..., tail : -1 - tail]
    first, last, steps = bulk[..., :1], bulk[..., -1:], bulk[..., 1:] - bulk[..., :-1]
    # Nothing within 256 of the picture's own levels is an outlier: 8-bit content has none.
    step = xp.min(xp.where(steps > 0, steps, xp.inf), axis=-1, keepdims=True)
    margin = xp.maximum(last - first, 256 * step)
    if xp.any((low < first - margin) | (high > last + margin)):
        usual = (pixels >= first - margin) & (pixels <= last + margin)
        kept = xp.where(usual, pixels, xp.astype(first, pixels.dtype))
        low, high = (widened(end(kept, axis=_IMAGE, keepdims=True)) for end in (xp.min, xp.max))
    if arrays.is_floating(pixels):  # flat but for rounding, which must not be stretched into edges
        high = xp.where(high - low <= 4 * xp.finfo(pixels.dtype).eps * xp.abs(high), low, high)
    return low, high


@lru_cache(16)
def _sampled(height: int, width: int) -> NDArray[np.intp]:
    places = np.sort(np.random.default_rng(0).integers(height * width, size=_SAMPLE))
    return np.array(np.divmod(places, width), np.intp)
