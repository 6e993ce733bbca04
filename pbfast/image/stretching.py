"""From pixels of any type and range to 8-bit RGB.

A picture is stretched to fill 256 levels, so its dtype and scale cannot change the result.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbfast import arrays, checks
from pbfast.arrays import Array, namespace, to_device_of, widened
from pbfast.image import no_data, tones

_BAND_PIXELS = 1 << 18  # stretched at a time, which bounds the copy in float64
_ANOTHER_SCALE = 64  # a range so many times narrower than a known one is in other units
_IMAGE = -3, -2, -1


class ValueRange(NamedTuple):
    """The values that earlier frames stretched to black and to white."""

    low: float
    high: float
    dtype: str


def eight_bit(pixels: Array, known: ValueRange | None = None) -> NDArray[np.uint8]:
    """uint8 (..., H, W, 3) from (..., H, W, 1 or 3), each picture stretched to fill 256 levels.

    The result is contiguous. It may share memory with `pixels`, so do not write into it.
    """
    low, high = _extremes(pixels)
    unusual = _unusual(pixels, low, high)
    if unusual == [()]:
        return _three_channels(to_device_of(pixels, _toned(arrays.on_host(pixels), known)))
    levels = _stretched(pixels, *_widened_by(known, pixels, low, high))
    for index in unusual:
        own = _toned(arrays.on_host(pixels[index]), known)
        levels[index] = to_device_of(pixels, own)
    return _three_channels(levels)


def for_display(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Like `eight_bit`, but a picture of 8 bits keeps its own brightness."""
    return np.asarray(_three_channels(pixels) if pixels.dtype == np.uint8 else eight_bit(pixels))


def value_range(pixels: Array) -> tuple[Array, Array]:
    """Each picture's lowest and highest value, apart from hot pixels, highlights and no-data."""
    low, high = _extremes(pixels)
    for index in _unusual(pixels, low, high):
        picture, _ = no_data.without_borders(arrays.on_host(pixels[index]))
        chosen = tones.choose(picture)
        low[index], high[index] = chosen.low, chosen.high
    return low, high


def units(pixels: Array) -> str:
    """The dtype, under the name that it has in a tensor."""
    return arrays.dtype_name(pixels).replace("uint16", "int32")


def _extremes(pixels: Array) -> tuple[Array, Array]:
    xp = namespace(pixels)
    low, high = (widened(end(pixels, axis=_IMAGE, keepdims=True)) for end in (xp.min, xp.max))
    if arrays.is_floating(pixels):
        checks.extent(xp.stack([low, high]), "the image")
        # A picture that is flat but for rounding must not be stretched into edges.
        high = xp.where(high - low <= 4 * xp.finfo(pixels.dtype).eps * xp.abs(high), low, high)
    return low, high


def _unusual(pixels: Array, low: Array, high: Array) -> list[tuple[int, ...]]:
    """The indices of the pictures that need more than an even stretch; () if there is no batch."""
    return no_data.flagged(tones.unusual(pixels, low, high)[..., 0, 0, 0])


def _toned(picture: NDArray[Any], known: ValueRange | None) -> NDArray[np.uint8]:
    """The levels of one unusual picture."""
    picture, _ = no_data.without_borders(picture)
    low, high, curve = tones.choose(picture)
    if curve is None:
        return _stretched(picture, *_widened_by(known, picture, np.array(low), np.array(high)))
    return _in_bands(lambda band: np.interp(widened(band), *curve).round(), picture)


def _widened_by(
    known: ValueRange | None, pixels: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    """Known levels widen the range, so that frames within them are all stretched alike."""
    if not known or known.dtype != units(pixels):
        return low, high
    xp = namespace(pixels)
    wide_low, wide_high = low.clip(max=known.low), high.clip(min=known.high)
    alike = ((high - low) * _ANOTHER_SCALE > wide_high - wide_low) | (pixels.itemsize == 1)
    return xp.where(alike, wide_low, low), xp.where(alike, wide_high, high)


def _stretched(pixels: Array, low: Array, high: Array) -> NDArray[np.uint8]:
    if arrays.is_tensor(pixels) or pixels.dtype != np.uint8 or pixels.ndim != 3:
        return _in_bands(lambda band: _stretch(band, low, high), pixels)
    if (low.item(), high.item()) == (0, 255):
        return np.asarray(pixels)
    import cv2

    table = _stretch(np.arange(256), low.ravel(), high.ravel())
    return np.asarray(cv2.LUT(np.ascontiguousarray(pixels), table), np.uint8).reshape(pixels.shape)


def _in_bands(function: Callable[[Array], Array], pixels: Array) -> NDArray[np.uint8]:
    levels: NDArray[np.uint8] = arrays.empty(pixels, pixels.shape, "uint8")
    band = max(1, _BAND_PIXELS // pixels.shape[-2])
    for top in range(0, pixels.shape[-3], band):
        rows = np.s_[..., top : top + band, :, :]
        levels[rows] = function(pixels[rows])
    return levels


def _stretch(values: Array, low: Array, high: Array) -> Array:
    xp = namespace(values)
    levels = widened(values)
    levels -= low
    levels *= 255 / xp.where(high > low, high - low, xp.inf)
    # No 8-bit picture lands on this rounding point, so its float32 copy rounds the same way.
    levels += 0.5 + 2**-10
    return xp.astype(levels.clip(0, 255), xp.uint8)


def _three_channels(levels: Array) -> NDArray[np.uint8]:
    if levels.shape[-1] == 1:
        levels = namespace(levels).concat([levels] * 3, axis=-1)
    dense: NDArray[np.uint8] = arrays.dense(levels, "uint8")
    return dense
