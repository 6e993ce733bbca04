"""A network's architecture: named inputs, and a table of layers that training and every back end
follow.

A map is (rows, columns, channels), with one cell for every `step` by `step` pixels of the image.
The last layer has a step of 2, and its four channels are the logits of each cell's four pixels.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

MAX_SPAN, MAX_STEP = 9, 32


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

    def __post_init__(self) -> None:
        """The table may come from a file."""
        known = {one.name for one in self.inputs}
        for layer in self.layers:
            if layer.name in known or not known >= {layer.source, layer.add or layer.source}:
                raise ValueError(f"layer {layer.name} is named twice, or reads an unknown map")
            known.add(layer.name)
        for layer in self.layers:
            if not self._fits(layer):
                raise ValueError(f"layer {layer.name} does not fit the maps that it reads")
        last = self.layers[-1]
        if (last.channels, self.steps[last.name]) != (4, 2) or last.pool or last.add:
            raise ValueError("the last layer must give four logits at half the image's size")

    def _fits(self, layer: Layer) -> bool:
        step = self.steps[layer.name]
        if min(layer.channels, layer.size, layer.dilation) < 1 or layer.span > MAX_SPAN:
            return False
        if (
            layer.stride not in (1, 2)
            or MAX_STEP % step
            or (layer.size % 2 == 0 and layer.stride == 1)
        ):
            return False
        if layer.pool:
            same_channels = layer.channels == self.channels[layer.source]
            return layer.pool in ("max", "mean") and same_channels and not layer.add
        if not layer.add:
            return True
        wanted = {
            None: (layer.channels, step),
            "repeat": (layer.channels, 2 * step),
            "shuffle": (4 * layer.channels, 2 * step),
        }
        return wanted.get(layer.upsample) == (self.channels[layer.add], self.steps[layer.add])

    @cached_property
    def channels(self) -> dict[str, int]:
        """Of every input and layer."""
        of_inputs = {one.name: one.channels for one in self.inputs}
        return of_inputs | {layer.name: layer.channels for layer in self.layers}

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

    def kernel_shape(self, layer: Layer) -> tuple[int, int, int, int]:
        """(outputs, inputs, size, size)."""
        return layer.channels, self.channels[layer.source], layer.size, layer.size

    def map_shape(self, name: str, height: int, width: int) -> tuple[int, int, int]:
        """(rows, columns, channels) of an input or a layer, for an image of this size."""
        step = self.steps[name]
        return -(-height // step), -(-width // step), self.channels[name]

    @cached_property
    def rows_ahead(self) -> dict[str, int]:
        """How many rows of each map the logits above some row need from there on.

        That row is a multiple of `MAX_STEP` pixels down.
        """
        ahead = dict.fromkeys(self.channels, 0)
        for layer in reversed(self.layers):
            last_row = ahead[layer.name] - 1
            read = last_row * layer.stride - layer.padding + layer.span
            ahead[layer.source] = max(ahead[layer.source], read)
            if layer.add:
                added = last_row // 2 + 1 if layer.upsample else last_row + 1
                ahead[layer.add] = max(ahead[layer.add], added)
        return ahead

    @cached_property
    def reach(self) -> int:
        """No logit depends on an input that is further away, in pixels."""
        reach = {one.name: one.step for one in self.inputs}
        for layer in self.layers:
            furthest_cell = max(layer.padding, layer.span - layer.padding - layer.stride)
            reach[layer.name] = reach[layer.source] + furthest_cell * self.steps[layer.source]
            if layer.add:
                upsampling = self.steps[layer.name] if layer.upsample else 0
                reach[layer.name] = max(reach[layer.name], reach[layer.add] + upsampling)
        return reach[layer.name]
