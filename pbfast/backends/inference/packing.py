"""A network's numbers in the order in which the CPU kernels read them.

A term is what one multiply-add takes from a cell: a float, or four bytes. Outputs lie side by side
in blocks, so that a term of the source meets a whole vector of weights.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbfast.convnet.architecture import Input, Layer
from pbfast.convnet.network import Floats, Network, zero_of

BLOCK = 16  # outputs
_TERM_BYTES = 4
_UPSAMPLING = None, "repeat", "shuffle"


class Kind(IntEnum):
    INPUT = 0
    CONVOLUTION = 1
    MAX = 2
    MEAN = 3
    LOGITS = 4  # the last convolution, which writes probabilities into the result


class PackedLayer(NamedTuple):
    """An input or a layer. A convolution stores `sums * gains + offsets + added * added_gains`."""

    kind: Kind
    channels: int
    cell: int  # channels, with the unused ones that fill up a block or a term
    step: int
    zero: int  # the stored value that stands for 0
    gains: Floats  # (cell,), as are the next two
    offsets: Floats
    added_gains: Floats
    kernel: NDArray[Any]  # (blocks, size, size, terms, BLOCK): floats, or int32 of four int8
    source: int = -1  # the index of a layer
    added: int = -1
    upsample: int = 0  # none, repeat or shuffle
    size: int = 1
    stride: int = 1
    dilation: int = 1
    relu: bool = False


def packed(network: Network, weight_limit: int | None) -> list[PackedLayer]:
    """The inputs and then the layers: in floats, or in bytes with weights up to `weight_limit`."""
    architecture = network.architecture
    numbers = {name: i for i, name in enumerate(architecture.channels)}
    layers = [_input(network, one, weight_limit) for one in architecture.inputs]
    for layer in architecture.layers:
        if layer.pool:
            kind = Kind.MAX if layer.pool == "max" else Kind.MEAN
            numbered = layers[numbers[layer.source]]._replace(kind=kind, added=-1)
        else:
            numbered = _convolution(network, layer, weight_limit)
        layers.append(
            numbered._replace(
                step=architecture.steps[layer.name],
                source=numbers[layer.source],
                added=numbers[layer.add] if layer.add else -1,
                upsample=_UPSAMPLING.index(layer.upsample),
                size=layer.size,
                stride=layer.stride,
                dilation=layer.dilation,
                relu=layer.relu,
            )
        )
    return layers


def _stored_as(network: Network, name: str, weight_limit: int | None) -> tuple[Floats, int]:
    """A map's scales and zero."""
    if not weight_limit or not network.map_scales or name == network.architecture.layers[-1].name:
        return np.ones(network.architecture.channels[name], np.float32), 0
    return network.map_scales[name], zero_of(network.architecture, name)


def _input(network: Network, one: Input, weight_limit: int | None) -> PackedLayer:
    scales, zero = _stored_as(network, one.name, weight_limit)
    gains = _filled_up(1 / scales, _TERM_BYTES)
    offsets, nothing = np.full_like(gains, zero), np.zeros_like(gains)
    return PackedLayer(
        Kind.INPUT, one.channels, len(gains), one.step, zero, gains, offsets, nothing, nothing
    )


def _convolution(network: Network, layer: Layer, weight_limit: int | None) -> PackedLayer:
    scales, zero = _stored_as(network, layer.name, weight_limit)
    offsets = network.biases[layer.name] / scales + zero
    kernel: NDArray[Any]
    if weight_limit:
        values, kernel_scales = network.integer_kernel(layer, weight_limit)
        gains = kernel_scales / scales
        _, source_zero = _stored_as(network, layer.source, weight_limit)
        offsets = offsets - gains * source_zero * values.sum(axis=(1, 2, 3))
        by_terms = _filled_up(values.transpose(0, 2, 3, 1), _TERM_BYTES, axis=3)
        kernel = np.ascontiguousarray(by_terms).view(np.int32)
    else:
        gains = np.ones_like(scales)
        kernel = network.kernels[layer.name].transpose(0, 2, 3, 1)
    added_gains = np.zeros_like(scales)
    if layer.add:
        added_scales, added_zero = _stored_as(network, layer.add, weight_limit)
        added_gains = added_scales[: layer.channels] / scales  # a shuffle's quarters share theirs
        offsets = offsets - added_gains * added_zero
    blocks = _filled_up(kernel, BLOCK).reshape(-1, BLOCK, *kernel.shape[1:])
    return PackedLayer(
        Kind.LOGITS if layer is network.architecture.layers[-1] else Kind.CONVOLUTION,
        layer.channels,
        len(blocks) * BLOCK,
        network.architecture.steps[layer.name],
        zero,
        _filled_up(gains.astype(np.float32), BLOCK),
        _filled_up(offsets.astype(np.float32), BLOCK),
        _filled_up(added_gains, BLOCK),
        np.ascontiguousarray(np.moveaxis(blocks, 1, -1)),
    )


def _filled_up(array: NDArray[Any], multiple: int, axis: int = 0) -> NDArray[Any]:
    """With zeros, until the axis is a multiple."""
    padding = [(0, 0)] * array.ndim
    padding[axis] = 0, -array.shape[axis] % multiple
    return np.pad(array, padding)
