"""The large octaves' short way: a small network sharpens the coarser map, and adds the detail.

It has learned what the weights' own network and `scales.blend` make of an octave, in a fifth of
the time. The coarser map tells it what the things in the picture are.
"""

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.backends.protocol import Source
from pbfast.convnet.network import Network
from pbfast.learned.probabilities import blank_flat_pictures


def refined(coarse: Array, pixels: Array, refiner: Network, engine: Engine) -> Array:
    """The (H, W) map of uint8 (H, W, 3) pixels, given that of their halved copy."""
    out = arrays.empty(pixels, pixels.shape[:-1])
    engine.run_network(refiner, inputs(coarse, pixels), out)
    blank_flat_pictures(out, pixels)
    return out


def inputs(coarse: Array, pixels: Array) -> dict[str, Source]:
    def coarser(rows: slice, columns: slice) -> Array:
        """Roots keep faint ridges apart in 8 bits. Halving left out an odd side's last cells."""
        xp, cells = arrays.namespace(coarse), coarse
        for axis, part in (-2, rows), (-1, columns):
            indices = np.arange(-(-pixels.shape[axis - 1] // 2))[part].clip(
                max=coarse.shape[axis] - 1
            )
            cells = xp.take(cells, arrays.to_device_of(cells, indices), axis=axis)
        return xp.sqrt(cells)[..., None]

    return {"pixels": lambda rows, columns: pixels[..., rows, columns, :], "coarser": coarser}
