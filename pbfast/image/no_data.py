"""Pixels that hold no measurement, such as the corners of a rotated satellite scene."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast import arrays
from pbfast.arrays import Array

_SENTINEL = -9999  # this and lower numbers, such as -32768, are the customary marks
_LEAST_FRAME = 1 / 8  # the share of the outermost pixels that a border covers
_FAR = 8  # a border's distance from the picture's values, in units of their range
_REACH = 64  # pixels; no filter sees farther into a gap
_TILE = 1024  # pixels a side, filled at a time
_IMAGE = -3, -2, -1


def without_borders(pixels: Array) -> tuple[Array, Array | None]:
    """(..., H, W, C) with unmarked borders of no-data filled, and their (..., H, W) mask."""
    if pixels.itemsize == 1:
        return pixels, None
    xp, missing = arrays.namespace(pixels), None
    with np.errstate(invalid="ignore"):  # NaN and infinity are refused later
        suspects = flagged(_may_have_border(pixels))
    for index in suspects:
        picture = arrays.on_host(pixels[index])
        found = _border(picture)
        if found is None:
            continue
        if missing is None:
            missing = xp.zeros_like(pixels[..., 0], dtype=xp.bool)
            pixels = xp.asarray(pixels, copy=True)
        missing[index] = arrays.to_device_of(pixels, found)
        pixels[index] = arrays.to_device_of(pixels, filled(picture, found))
    return pixels, missing


def flagged(flags: Array) -> list[tuple[int, ...]]:
    """The indices of the true flags, in one read from their device. A single flag's is ()."""
    on_host = arrays.on_host(flags * 1)
    return [tuple(index) for index in np.argwhere(on_host).tolist()]


def _may_have_border(pixels: Array) -> Array:
    """For each picture of (..., H, W, C), a quick test that every one with a border passes."""
    xp = arrays.namespace(pixels)
    frame = arrays.widened(_frame(pixels))
    low, high = (end(frame, axis=-1, keepdims=True) for end in (xp.min, xp.max))
    count = xp.maximum(xp.sum(frame == low, axis=-1), xp.sum(frame == high, axis=-1))
    lowest = xp.min(pixels, axis=_IMAGE, keepdims=True)
    is_sentinel = arrays.widened(lowest) <= _SENTINEL
    suspect = (count >= _LEAST_FRAME * frame.shape[-1]) | is_sentinel[..., 0, 0, 0]
    if not suspect.any():
        return suspect
    highest = xp.max(pixels, axis=_IMAGE, keepdims=True)
    second = xp.min(xp.where(pixels > lowest, pixels, highest), axis=_IMAGE, keepdims=True)
    last_but_one = xp.max(xp.where(pixels < highest, pixels, lowest), axis=_IMAGE, keepdims=True)
    low, high = arrays.widened(lowest), arrays.widened(highest)
    rest = xp.minimum(high - second, last_but_one - low)  # the range without one of the two ends
    is_far = (rest > 0) & (rest * xp.where(is_sentinel, 2, _FAR + 1) < high - low)
    return suspect & is_far[..., 0, 0, 0]


def _border(pixels: NDArray[Any]) -> NDArray[np.bool_] | None:
    """(H, W): where (H, W, C) pixels have one value that lies far outside all the others."""
    for value in (pixels.min(), pixels.max()):
        if not np.isfinite(value):
            return None
        is_sentinel = float(value) <= _SENTINEL
        if not is_sentinel and np.mean(_frame(pixels) == value) < _LEAST_FRAME:
            continue
        marked = (pixels == value).any(2)
        # Where most of the picture has the value, it is the background of an object.
        if marked.all() or (marked.mean() > 0.5 and not is_sentinel):
            continue
        rest = pixels[~marked]
        low, high = float(rest.min()), float(rest.max())
        gap = max(low - float(value), float(value) - high)
        if is_sentinel and 0 < high - low < gap:
            return np.asarray(marked)
        if 0 < _FAR * (high - low) < gap and not _fits_256_levels(rest, gap + high - low):
            return np.asarray(marked)
    return None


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


def _frame(pixels: Array) -> Array:
    """The outermost pixels' samples, as (..., n)."""
    sides = pixels[..., 0, :, :], pixels[..., -1, :, :], pixels[..., 0, :], pixels[..., -1, :]
    return arrays.namespace(pixels).concat(sides, axis=-2).reshape(*pixels.shape[:-3], -1)


def _fits_256_levels(values: NDArray[Any], span: float) -> bool:
    """A picture of 8 bits keeps its black frame, whichever dtype holds it."""
    distinct = np.unique(values[:: len(values) // 8192 + 1]).astype(np.float64)
    return bool(span < 300 * np.diff(distinct).min(initial=np.inf))
