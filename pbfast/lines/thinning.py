"""From a soft map to its ridges, a pixel wide (non-maximum suppression), and the other way."""

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array, namespace, to_device_of
from pbfast.backends import Engine
from pbfast.backends.protocol import Indices, separable
from pbfast.image.resizing import Shape, resized

FLOOR = 0.01
SLACK = 0.08  # how fast a ridge may rise or fall along its length, per pixel
WHISKER_REACH = 2  # lines of up to twice this length go; more would erase small letters
_BAND, _TALL_BAND = 32, 120  # rows; a tall one makes up for the margins of `long_lines`
_FAINTEST = 1e-4  # of a resized line
BLUR = separable([[0.25, 0.5, 0.25]], [[0.25, 0.5, 0.25]], [0], [[1]])
_BELL = np.array([1, 4, 6, 4, 1]) / 16
_WIDEN = separable([_BELL], [_BELL / _BELL.max()], [0], [[1]])


def suppress(soft: Array, engine: Engine, cleaning: float = 0) -> Array:
    """The ridges of an (H, W) map, after a light blur that keeps noise from splitting them.

    Whiskers and specks lose a share of their strength, `cleaning`.
    """
    *batch, height, width = soft.shape
    out, reach = arrays.empty(soft, soft.shape), WHISKER_REACH if cleaning else 0

    def around(rows: slice, margin: int) -> Indices:
        return np.arange(max(rows.start - margin, 0), min(rows.stop + margin, height))

    def band(rows: slice) -> None:
        near, wider = around(rows, 2 * reach), around(rows, 2 * reach + 1)
        blurred = arrays.empty(soft, (*batch, len(wider), width))
        thin = arrays.empty(soft, (*batch, len(near), width)) if reach else out[..., rows, :]
        engine.kernels.correlate(soft, BLUR, wider, blurred[..., None, :, :])
        engine.kernels.peaks(blurred, FLOOR, SLACK, int(near[0] - wider[0]), thin)
        if reach:
            top, lines = rows.start - int(near[0]), out[..., rows, :]
            engine.kernels.long_lines(thin, reach, top, lines)
            if cleaning < 1:
                lines += (1 - cleaning) * (thin[..., top : top + lines.shape[-2], :] - lines)

    engine.in_bands(band, soft.shape, tile=_TALL_BAND if reach else _BAND)
    return out


def widened(thin: Array, engine: Engine) -> Array:
    """A thin map's lines as smooth ridges of the same height."""
    out = arrays.empty(thin, thin.shape)
    engine.kernels.correlate(thin, _WIDEN, np.arange(thin.shape[-2]), out[..., None, :, :])
    return out


def brightened(soft: Array, threshold: float) -> Array:
    """The odds of a boundary, multiplied so that the threshold moves to 0.5."""
    chance, gain = soft.clip(0, 1), (1 - threshold) / threshold
    return gain * chance / (1 + (gain - 1) * chance)


def redrawn(thin: Array, shape: Shape, engine: Engine) -> Array:
    """A map of lines at any size, with lines that are a pixel wide and as strong as before."""
    soft = resized(widened(thin, engine), shape)
    # Reducing makes ridges lower, and enlarging makes them wider. Both make their slopes gentler.
    zoom = max(shape) / max(thin.shape[-2:])
    crests = arrays.empty(soft, soft.shape)
    engine.kernels.peaks(soft, _FAINTEST, SLACK * min(zoom, 1 / zoom), 0, crests)
    heights = _nearby_maxima(_nearby_maxima(thin, -2, shape[0]), -1, shape[1])
    return heights * (crests > 0)


def _nearby_maxima(plane: Array, axis: int, size: int) -> Array:
    """For each of `size` cells along an axis, the maximum in it and a pixel beyond each end."""
    xp, length = namespace(plane), plane.shape[axis]
    ends = np.arange(size + 1) * length / size
    first = (np.floor(ends[:-1]) - 1).clip(min=0).astype(np.intp)
    last = np.ceil(ends[1:]).clip(max=length - 1).astype(np.intp)
    out = xp.take(plane, to_device_of(plane, first), axis=axis)
    for step in range(1, (last - first).max() + 1):
        others = to_device_of(plane, np.minimum(first + step, last))
        out = xp.maximum(out, xp.take(plane, others, axis=axis))
    return out
