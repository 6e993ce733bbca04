"""Random networks with every kind of layer, and their results from torch alone."""

import numpy as np

from pbfast.convnet.architecture import Architecture, Input, Layer
from pbfast.convnet.network import PIXEL_SCALE, Network, zero_of


def random_network(rng, in_bytes):
    a, b, c = (int(n) for n in rng.choice([3, 8, 16, 24, 40, 80], 3))
    stride_2 = {"size": int(rng.choice([1, 2, 3, 4, 7])), "stride": 2}
    layers = (
        Layer("a1", "pixels", a, **stride_2),
        Layer("half", "pixels", 4, size=2, stride=2, relu=False, pool="mean"),
        Layer("b1", "half", b, size=3, stride=2, relu=False),
        Layer("b2", "a1", a, size=3, stride=2, pool="max"),
        Layer("b3", "b2", b, size=3, dilation=int(rng.integers(1, 5)), add="b1"),
        Layer("c1", "gradients", c, relu=False),
        Layer("c2", "b3", c, **stride_2, add="c1"),
        Layer("c3", "c2", b, size=3, relu=False),
        Layer("b4", "b3", b, add="c3", upsample="repeat"),
        Layer("b5", "b4", 4 * a, size=3, relu=False),
        Layer("a2", "a1", a, add="b5", upsample="shuffle"),
        Layer("logits", "a2", 4, size=3, relu=False),
    )
    inputs = Input("pixels", 4, 1), Input("gradients", int(rng.choice([6, 72])), 8)
    architecture = Architecture(inputs, layers)
    kernels, biases = {}, {}
    for layer in architecture.convolutions:
        kernel = rng.standard_normal(architecture.kernel_shape(layer), np.float32)
        kernels[layer.name] = kernel * np.float32(0.8 / kernel[0].size ** 0.5)
        biases[layer.name] = rng.standard_normal(layer.channels, np.float32) / 4
    scales = _scales(architecture, rng) if in_bytes else None
    return Network(architecture, kernels, biases, scales).rounded()


def _scales(architecture, rng):
    """Every value that these networks reach lies within 6."""
    scales = {
        name: rng.uniform(6, 8, count).astype("f") / (255 - zero_of(architecture, name))
        for name, count in architecture.channels.items()
    }
    scales["half"] = scales["pixels"] = np.full(4, PIXEL_SCALE, "f")
    scales["gradients"] = np.full_like(scales["gradients"], 1 / 255)
    scales["b2"] = scales["a1"]
    scales["b5"] = np.tile(scales["b5"][: len(scales["a2"])], 4)
    return scales


def random_inputs(network, shape, rng):
    rows, columns, channels = network.architecture.map_shape("gradients", *shape)
    gradients = rng.random((channels, rows, columns), np.float32).transpose(1, 2, 0)
    return [rng.integers(256, size=(*shape, 3), dtype=np.uint8), gradients]
