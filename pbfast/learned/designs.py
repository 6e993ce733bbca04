"""The architectures that `fit` starts from. Weights carry their own, so these may change freely.

A name's letter gives its step: a 2, b 4, c 8, d 16 and e 32.
"""

from pbfast.convnet.architecture import Architecture, Input, Layer

PIXELS = Input("pixels", 4, 1)
GRADIENT_STEP = 8
FEATURE_STEP = 16

# Where an edge lies, and what fine texture is beside it.
_DETAIL = (
    Layer("a1", "pixels", 32, size=4, stride=2),
    Layer("b1", "a1", 32, size=2, stride=2),
    Layer("b2", "b1", 32, size=3),
    Layer("b3", "b2", 32, size=3, add="b1"),
)

# The first three stages of ResNet-18, on the picture at half its size: what the things in it are.
RESNET = (
    Layer("half", "pixels", 4, size=2, stride=2, relu=False, pool="mean"),
    Layer("conv1", "half", 64, size=7, stride=2),
    Layer("maxpool", "conv1", 64, size=3, stride=2, pool="max"),
    Layer("layer1_0_conv1", "maxpool", 64, size=3),
    Layer("layer1_0_conv2", "layer1_0_conv1", 64, size=3, add="maxpool"),
    Layer("layer1_1_conv1", "layer1_0_conv2", 64, size=3),
    Layer("layer1_1_conv2", "layer1_1_conv1", 64, size=3, add="layer1_0_conv2"),
    Layer("layer2_0_downsample", "layer1_1_conv2", 128, stride=2, relu=False),
    Layer("layer2_0_conv1", "layer1_1_conv2", 128, size=3, stride=2),
    Layer("layer2_0_conv2", "layer2_0_conv1", 128, size=3, add="layer2_0_downsample"),
    Layer("layer2_1_conv1", "layer2_0_conv2", 128, size=3),
    Layer("layer2_1_conv2", "layer2_1_conv1", 128, size=3, add="layer2_0_conv2"),
    Layer("layer3_0_downsample", "layer2_1_conv2", 256, stride=2, relu=False),
    Layer("layer3_0_conv1", "layer2_1_conv2", 256, size=3, stride=2),
    Layer("layer3_0_conv2", "layer3_0_conv1", 256, size=3, add="layer3_0_downsample"),
    Layer("layer3_1_conv1", "layer3_0_conv2", 256, size=3),
    Layer("layer3_1_conv2", "layer3_1_conv1", 256, size=3, add="layer3_0_conv2"),
)

# From d3 and the detail back to the pixels.
_DECODER = (
    Layer("d4", "d3", 4 * 64, relu=False),
    Layer("c3", "c2", 64, add="d4", upsample="shuffle"),
    Layer("c4", "c3", 64, size=3),
    Layer("c5", "c4", 4 * 32, relu=False),
    Layer("b4", "b3", 32, add="c5", upsample="shuffle"),
    Layer("b5", "b4", 32, size=3),
    Layer("b6", "b5", 4 * 16, relu=False),
    Layer("a2", "a1", 16, add="b6", upsample="shuffle"),
    Layer("a3", "a2", 16, size=3),
    Layer("logits", "a3", 4, size=3, relu=False),
)


def inputs(gradients: int) -> tuple[Input, ...]:
    """Those of the default, which are the ones that fit in 8 bits."""
    return PIXELS, Input("gradients", gradients, GRADIENT_STEP)


def default(gradients: int) -> Architecture:
    """Reads the pixels, and so many channels of Tg, Bg and Cg together."""
    middle = (
        Layer("c0", "gradients", 64, relu=False),
        Layer("c1", "b3", 64, size=2, stride=2, add="c0"),
        Layer("c2", "layer1_1_conv2", 64, add="c1"),
        Layer("d0", "c2", 96, size=2, stride=2, relu=False),
        Layer("d1", "layer2_1_conv2", 96, add="d0"),
        Layer("e1", "layer3_1_conv2", 4 * 96, relu=False),
        Layer("d2", "d1", 96, size=3, add="e1", upsample="shuffle"),
        Layer("d3", "d2", 96, size=3),
    )
    return Architecture(inputs(gradients), _DETAIL + RESNET + middle + _DECODER)


def on_backbone(features: int) -> Architecture:
    """Reads the pixels, and so many channels of a frozen backbone's features."""
    middle = (
        Layer("c1", "b3", 64, size=2, stride=2),
        Layer("c2", "c1", 64, size=3),
        Layer("d0", "c2", 192, size=2, stride=2, relu=False),
        Layer("d1", "features", 192, add="d0"),
        Layer("d2", "d1", 192, size=3),
        Layer("d3", "d2", 192, size=3, add="d1"),
    )
    return Architecture(
        (PIXELS, Input("features", features, FEATURE_STEP)), _DETAIL + middle + _DECODER
    )


# For `refining`. It reads the pixels, and the map of the octaves below.
REFINER = Architecture(
    (PIXELS, Input("coarser", 1, 2)),
    (
        Layer("a0", "coarser", 16, size=3, relu=False),
        Layer("a1", "pixels", 16, size=4, stride=2, add="a0"),
        Layer("b1", "a1", 32, size=2, stride=2),
        Layer("b2", "b1", 32, size=3),
        Layer("b3", "b2", 4 * 16, relu=False),
        Layer("a2", "a1", 16, size=3, add="b3", upsample="shuffle"),
        Layer("logits", "a2", 4, size=3, relu=False),
    ),
)
