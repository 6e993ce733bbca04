"""A network with its numbers, and the form of those numbers in 8 bits.

In 8 bits, a map holds bytes q that stand for `scale * (q - zero)`, with a scale for each channel.
A kernel holds signed bytes, with a scale for each output.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbfast.convnet.architecture import Architecture, Layer

Floats = NDArray[np.float32]

BYTE_LIMIT = 127
# The "pixels" input is (level - 128) / 64 for red, green and blue, and then a channel of ones,
# which tells the picture from the zeros around it. In 8 bits it is thus the levels themselves.
PIXEL_ZERO, PIXEL_SCALE = 128, 1 / 64


class IntegerKernel(NamedTuple):
    """Acts on the bytes of its source, less their zero."""

    values: NDArray[np.int8]  # (outputs, inputs, size, size)
    scales: Floats  # (outputs,)

    def as_floats(self, source_scales: Floats) -> Floats:
        """The kernel that does the same to the source's true values."""
        return self.values * self.scales[:, None, None, None] / source_scales[:, None, None]


@dataclass(frozen=True, eq=False)
class Network:
    architecture: Architecture
    kernels: dict[str, Floats]  # (outputs, inputs, size, size)
    biases: dict[str, Floats]
    map_scales: dict[str, Floats] | None = None  # for each input and layer, if it may run in 8 bits

    def integer_kernel(self, layer: Layer, limit: int = BYTE_LIMIT) -> IntegerKernel:
        """Rounded so that each output's largest weight is `limit`."""
        assert self.map_scales is not None
        kernel = self.kernels[layer.name] * self.map_scales[layer.source][:, None, None]
        scales = np.maximum(np.abs(kernel).max(axis=(1, 2, 3)) / limit, np.float32(1e-20))
        return IntegerKernel(np.rint(kernel / scales[:, None, None, None]).astype(np.int8), scales)

    def rounded(self) -> "Network":
        """As a file holds it, so that it gives the same maps before and after saving."""
        kernels = {}
        for layer in self.architecture.convolutions:
            if self.map_scales is None:
                kernel = self.kernels[layer.name].astype(np.float16).astype(np.float32)
            else:
                kernel = self.integer_kernel(layer).as_floats(self.map_scales[layer.source])
            kernels[layer.name] = kernel
        return Network(self.architecture, kernels, self.biases, self.map_scales)


def zero_of(architecture: Architecture, name: str) -> int:
    """The byte that stands for 0 in a map: the lowest after a ReLU, and else the middle one."""
    after_relu = any(layer.name == name and layer.relu for layer in architecture.layers)
    return 0 if after_relu or name in ("gradients", "coarser") else PIXEL_ZERO
