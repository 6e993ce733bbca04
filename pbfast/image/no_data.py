"""Pixels that hold no measurement, such as the corners of a rotated satellite scene."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast import arrays
from pbfast.arrays import Array
from pbfast.image.formats import missing_pixels

# The customary marks of GIS programs, of climate models and of netCDF.
_WHOLE_FILLS = -999, -9999, -99999, -32767, -32768, -2147483647, -2147483648
_HUGE_FILLS = 1e20, 9.97e36, 3.403e38, -3.403e38, 1.797e308, -1.797e308
_HUGE = 1e19
_REACH = 64  # pixels; no filter sees farther into a gap
_TILE = 1024  # pixels a side, filled at a time


def filled_in(pixels: Array, mask: Array | None, value: float | None) -> tuple[Array, Array | None]:
    """(..., H, W, C) with its no-data filled, and the (..., H, W) mask of it, if there is any."""
    xp, missing = arrays.namespace(pixels), None
    is_declared = mask is not None or value is not None
    for index in np.ndindex(pixels.shape[:-3]) if is_declared else _suspects(pixels):
        picture = arrays.on_host(pixels[index])
        gaps = found(picture, mask, value)
        if gaps is None:
            continue
        if missing is None:
            missing = xp.zeros_like(pixels[..., 0], dtype=xp.bool)
            pixels = arrays.copy(pixels)
        missing[index] = arrays.to_device_of(pixels, gaps)
        pixels[index] = arrays.to_device_of(pixels, filled(picture, gaps))
    return pixels, missing


def found(
    pixels: NDArray[Any], mask: NDArray[np.bool_] | None, value: float | None
) -> NDArray[np.bool_] | None:
    """(H, W): where (H, W, C) pixels are masked or have the value, or else have a fill value."""
    if mask is None and value is None:
        return _fill_values(pixels) if pixels.itemsize > 1 and _suspects(pixels) else None
    missing = np.zeros(pixels.shape[:2], bool)
    if mask is not None:
        missing |= missing_pixels(mask, pixels.dtype)
    if value is not None:
        missing |= missing_pixels(_equal(pixels[..., :3], value), pixels.dtype)
    return missing if missing.any() else None


def _suspects(pixels: Array) -> list[tuple[int, ...]]:
    """The indices of the pictures whose range may end at a fill value. A single one's is ()."""
    xp = arrays.namespace(pixels)
    low, high = (arrays.widened(end(pixels, axis=(-3, -2, -1))) for end in (xp.min, xp.max))
    is_fill = xp.any(low[..., None] == arrays.constant(low, np.array(_WHOLE_FILLS)), axis=-1)
    flags = arrays.on_host((is_fill | (xp.maximum(-low, high) > _HUGE)) * 1)
    return [tuple(index) for index in np.argwhere(flags).tolist()]


def _fill_values(pixels: NDArray[Any]) -> NDArray[np.bool_] | None:
    """A value that lies among the others is a measurement, as -9999 is in an ocean's depths."""
    ends = np.array([pixels.min(), pixels.max()])
    is_fill = np.any([_equal(ends, fill) for fill in _WHOLE_FILLS + _HUGE_FILLS], axis=0)
    if not is_fill.any():
        return None
    missing = np.isin(pixels, ends[is_fill]).any(2)
    rest = pixels[~missing]
    if rest.size:
        low, high = float(rest.min()), float(rest.max())
        if max(low - float(ends[0]), float(ends[1]) - high) < (high - low) / 8:
            return None
    return np.asarray(missing)


def _equal(values: NDArray[Any], value: float) -> NDArray[np.bool_]:
    if np.isnan(value):
        return np.asarray(np.isnan(values))
    with np.errstate(over="ignore"):
        if _HUGE < abs(value) < np.inf:  # people write the first digits of such a number
            return np.asarray(np.abs(values / np.float64(value) - 1) < 0.002)
        return np.asarray((values == value) & (np.isinf(values) == np.isinf(value)))


def filled(pixels: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    """A copy of (H, W, C) pixels in which the picture is mirrored into the gaps.

    Shade and texture then go on across the rim of a gap, as they do at the image's own border.
    """
    from scipy.ndimage import distance_transform_edt

    if missing.all():
        return np.zeros_like(pixels)
    out = pixels.copy()
    out[missing] = pixels[np.unravel_index(missing.argmin(), missing.shape)]
    for top in range(0, missing.shape[0], _TILE):
        for left in range(0, missing.shape[1], _TILE):
            window = tuple(
                slice(max(at - 2 * _REACH, 0), at + _TILE + 2 * _REACH) for at in (top, left)
            )
            gaps = missing[window]
            if gaps.all() or not gaps.any():
                continue
            nearest = distance_transform_edt(gaps, return_distances=False, return_indices=True)
            y, x = np.nonzero(missing[top : top + _TILE, left : left + _TILE])
            y += top - window[0].start
            x += left - window[1].start
            rim = nearest[:, y, x]
            mirrored = (2 * rim - [y, x]).clip(0, np.array(gaps.shape)[:, None] - 1)
            source = np.where(gaps[*mirrored], rim, mirrored)
            out[window][y, x] = pixels[window][*source]
    return out
