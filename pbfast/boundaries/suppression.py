"""Non-maximum suppression: from a soft map to its ridges, a pixel wide."""

import numpy as np

from pbfast import arrays
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats
from pbfast.boundaries.convolution import separable

_FLOOR = 0.01
_SLACK = 0.08  # how fast a ridge may rise or fall along its length, per pixel
_BLUR = separable([[0.25, 0.5, 0.25]], [[0.25, 0.5, 0.25]], [0], [[1]])


def suppress(soft: Floats, engine: Engine, scale: float = 1) -> Floats:
    """The ridges of an (H, W) map, after a light blur that keeps noise from splitting them.

    A map that was enlarged from a `scale` has gentler slopes in proportion.
    """
    *batch, height, width = soft.shape
    out: Floats = arrays.empty(soft, soft.shape)

    def band(rows: slice) -> None:
        indices = np.arange(max(rows.start - 1, 0), min(rows.stop + 1, height))
        blurred, top = arrays.empty(soft, (*batch, len(indices), width)), min(rows.start, 1)
        engine.kernels.correlate(soft, _BLUR, indices, blurred[..., None, :, :])
        engine.kernels.peaks(blurred, _FLOOR, _SLACK * scale, top, out[..., rows, :])

    engine.run(*engine.bands(band, soft.shape))
    return out
