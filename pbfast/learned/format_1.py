"""The one network that weights files of format 1 hold, since they do not describe it themselves."""

from pbfast.convnet.architecture import Architecture, Input, Layer

CANNY_BOOST = 0.5

_LAYERS = (
    Layer("a1", "edges", 24, size=2, stride=2),
    Layer("a2", "a1", 16, size=3),
    Layer("b0", "gradients", 32, relu=False),
    Layer("b1", "a2", 32, size=2, stride=2, add="b0"),
    Layer("b2", "b1", 32, size=3),
    Layer("b3", "b2", 32, size=3, add="b1"),
    Layer("c1", "b3", 48, size=2, stride=2),
    Layer("c2", "c1", 48, size=3),
    Layer("c3", "c2", 48, size=3, add="c1"),
    Layer("d1", "c3", 64, size=2, stride=2),
    Layer("d2", "d1", 64, size=3),
    Layer("d3", "d2", 64, size=3, add="d1"),
    Layer("d4", "d3", 64, size=3, dilation=2),
    Layer("d5", "d4", 64, size=3, dilation=2, add="d3"),
    Layer("d6", "d5", 48, relu=False),
    Layer("c4", "c3", 48, add="d6", upsample="repeat"),
    Layer("c5", "c4", 32, size=3, relu=False),
    Layer("b4", "b3", 32, add="c5", upsample="repeat"),
    Layer("b5", "b4", 16, size=3, relu=False),
    Layer("a3", "a2", 16, add="b5", upsample="repeat"),
    Layer("a4", "a3", 12, size=3),
    Layer("logits", "a4", 4, size=3, relu=False),
)


def architecture(gradients: int) -> Architecture:
    return Architecture((Input("edges", 8, 1), Input("gradients", gradients, 4)), _LAYERS)
