"""A network's architecture: named inputs, and a table of layers that training and every back end
follow.

A map is (rows, columns, channels), with one cell for every `step` by `step` pixels of the image.
The last layer has a step of 2, and its four channels are the logits of each cell's four pixels.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple


class Input(NamedTuple):
    name: str
    channels: int
    step: int


class Layer(NamedTuple):
    """A convolution with a bias, or a pooling. Zeros lie beyond the border.

    The map that `add` names is added before the ReLU. One of half the size must be upsampled:
    "repeat" copies each cell four times, and "shuffle" gives each of the four cells a quarter of
    the channels, in reading order.
    """

    name: str
    source: str
    channels: int
    size: int = 1
    stride: int = 1
    dilation: int = 1
    add: str | None = None
    upsample: Literal["repeat", "shuffle"] | None = None
    relu: bool = True
    pool: Literal["max", "mean"] | None = None

    @property
    def span(self) -> int:
        """How many rows of the source one row reads."""
        return self.dilation * (self.size - 1) + 1

    @property
    def padding(self) -> int:
        """The rows of zeros above the source, and the columns to its left."""
        return (self.span - 1) // 2


@dataclass(frozen=True)
class Architecture:
    inputs: tuple[Input, ...]
    layers: tuple[Layer, ...]

    @cached_property
    def channels(self) -> dict[str, int]:
        """Of every input and layer."""
        return {part.name: part.channels for part in (*self.inputs, *self.layers)}

    @cached_property
    def steps(self) -> dict[str, int]:
        """Of every input and layer."""
        steps = {one.name: one.step for one in self.inputs}
        for layer in self.layers:
            steps[layer.name] = steps[layer.source] * layer.stride
        return steps

    @cached_property
    def convolutions(self) -> tuple[Layer, ...]:
        return tuple(layer for layer in self.layers if not layer.pool)

    def reads(self, name: str) -> bool:
        return any(one.name == name for one in self.inputs)

    def kernel_shape(self, layer: Layer) -> tuple[int, int, int, int]:
        """(outputs, inputs, size, size)."""
        return layer.channels, self.channels[layer.source], layer.size, layer.size

    def map_shape(self, name: str, height: int, width: int) -> tuple[int, int, int]:
        """(rows, columns, channels) of an input or a layer, for an image of this size."""
        step = self.steps[name]
        return -(-height // step), -(-width // step), self.channels[name]
