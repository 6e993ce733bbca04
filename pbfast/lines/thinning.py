"""From a soft map to its ridges, a pixel wide (non-maximum suppression), and the other way."""

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.classic.convolution import separable

FLOOR = 0.01
SLACK = 0.08  # how fast a ridge may rise or fall along its length, per pixel
BLUR = separable([[0.25, 0.5, 0.25]], [[0.25, 0.5, 0.25]], [0], [[1]])
_BELL = np.array([1, 4, 6, 4, 1]) / 16
_WIDEN = separable([_BELL], [_BELL / _BELL.max()], [0], [[1]])


def suppress(soft: Array, engine: Engine, scale: float = 1) -> Array:
    """The ridges of an (H, W) map, after a light blur that keeps noise from splitting them.

    A map that was enlarged from a `scale` has gentler slopes in proportion.
    """
    *batch, height, width = soft.shape
    out = arrays.empty(soft, soft.shape)

    def band(rows: slice) -> None:
        indices = np.arange(max(rows.start - 1, 0), min(rows.stop + 1, height))
        blurred, top = arrays.empty(soft, (*batch, len(indices), width)), min(rows.start, 1)
        engine.kernels.correlate(soft, BLUR, indices, blurred[..., None, :, :])
        engine.kernels.peaks(blurred, FLOOR, SLACK * scale, top, out[..., rows, :])

    engine.in_bands(band, soft.shape)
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
