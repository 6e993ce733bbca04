"""From pixels of any type and range to the grey and colour planes that every step reads.

A picture is stretched to fill 256 levels, so its dtype and scale cannot change the result.
"""

from functools import lru_cache
from typing import Any, NamedTuple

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

_BAND_PIXELS = 1 << 18  # stretched at a time, which bounds the copy in float64
_SAMPLE = 8192
_RARE = 0.002  # the share of values at each end that may be outliers
_ANOTHER_SCALE = 64  # a range so many times narrower than a known one is in other units
_IMAGE = -3, -2, -1


class Levels(NamedTuple):
    """The values that earlier frames stretched to black and to white."""

    low: float
    high: float
    dtype: str


def eight_bit(pixels: Array, known_levels: Levels | None = None) -> NDArray[np.uint8]:
    """uint8 (..., H, W, 3) from (..., H, W, 1 or 3), each picture stretched to fill 256 levels.

    The result is contiguous. It may share memory with `pixels`, so do not write into it.
    """
    xp = namespace(pixels)
    low, high = value_range(pixels, known_levels)
    if xp is np and pixels.dtype == np.uint8 and pixels.ndim == 3:
        levels = _looked_up(pixels, low.item(), high.item())
    else:
        levels = arrays.empty(pixels, pixels.shape, "uint8")
        band = max(1, _BAND_PIXELS // pixels.shape[-2])
        for top in range(0, pixels.shape[-3], band):
            rows = np.s_[..., top : top + band, :, :]
            levels[rows] = _stretch(pixels[rows], low, high)
    return _three_channels(levels)


def for_display(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Like `eight_bit`, but a picture of 8 bits keeps its own brightness."""
    return np.asarray(_three_channels(pixels) if pixels.dtype == np.uint8 else eight_bit(pixels))


def color_planes(
    pixels: Array, color_space: str, engine: Engine, known: Levels | None = None
) -> Floats:
    """`level_planes` of the pixels' `eight_bit` levels."""
    return level_planes(eight_bit(pixels, known), color_space, engine)


def level_planes(levels: Array, color_space: str, engine: Engine) -> Floats:
    """(..., 4, H, W) from uint8 (..., H, W, 3), as it is: grey in [0, 1], then three colours."""
    *batch, height, width, _ = levels.shape
    tones = _TONES[checks.one_of(color_space, COLOR_SPACES, "color_space")]
    planes: Floats = arrays.empty(levels, (*batch, 4, height, width))

    def band(rows: slice) -> None:
        lab = color_space == "lab"
        engine.kernels.color_planes(levels[..., rows, :, :], tones, lab, planes[..., rows, :])

    engine.run(*engine.bands(band, levels.shape[:-1]))
    return planes


def _looked_up(pixels: NDArray[np.uint8], low: float, high: float) -> Array:
    if (low, high) == (0, 255):
        return pixels
    import cv2

    table = _stretch(np.arange(256), np.array(low), np.array(high))
    return cv2.LUT(np.ascontiguousarray(pixels), table).reshape(pixels.shape)


def _three_channels(levels: Array) -> NDArray[np.uint8]:
    if levels.shape[-1] == 1:
        levels = namespace(levels).concat([levels] * 3, axis=-1)
    dense: NDArray[np.uint8] = arrays.dense(levels, "uint8")
    return dense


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
