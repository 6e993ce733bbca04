"""The table of networks. Each is `features`, which ends in a map, and then `head`."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from torch import nn

from pbfast import checks
from pbfast.classify.models.fastnet import NARROW, WIDE, fastnet

MIN_SIZE = 32  # of an image's side
MAX_SIZE = 1024

_Parts = tuple[nn.Sequential, nn.Sequential]


def _torchvision(name: str, **options: object) -> nn.Module:
    from torchvision import models  # takes seconds, and our own networks do without it

    model: nn.Module = models.get_model(name, **options)
    return model


def _pooled(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), *layers)


def _linear(classes: int, size: int) -> _Parts:
    widths = [3 * size**2, 4096, 4096, 2048, classes]
    *hidden, last = (nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths))
    return nn.Sequential(nn.Flatten(), *hidden), nn.Sequential(last)


def _simple(classes: int, size: int) -> _Parts:
    def unit(inputs: int, outputs: int, *pooling: nn.Module) -> nn.Sequential:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return nn.Sequential(convolution, *pooling, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

    features = nn.Sequential(
        unit(3, 24, nn.MaxPool2d(2)),
        unit(24, 48, nn.MaxPool2d(2)),
        unit(48, 64),
        unit(64, 64),
        unit(64, 64),
    )
    return features, _pooled(nn.Linear(64, classes))


def _vgg(plan: str, batch_norm: bool, classes: int, size: int) -> _Parts:
    """torchvision's layers, with a head for one cell of the last map instead of 7x7."""
    from torchvision.models import vgg

    features = vgg.make_layers(vgg.cfgs[plan], batch_norm)
    first, *others = (layer for layer in features if isinstance(layer, nn.Conv2d))
    nn.init.kaiming_normal_(first.weight)
    for layer in others:
        # Each output copies one input. From random weights, a plain VGG-19 dies under Adam at 1e-3.
        nn.init.dirac_(layer.weight, groups=layer.out_channels // layer.in_channels)
    head = _pooled()
    for inputs in (512, 4096):
        head.extend([_small_linear(inputs, 4096), nn.ReLU(inplace=True), nn.Dropout()])
    head.append(_small_linear(4096, classes))
    for layer in (*features, *head):
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.zeros_(layer.bias)
    return features, head


def _small_linear(inputs: int, outputs: int) -> nn.Linear:
    """As torchvision starts VGG's head."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.01)
    return layer


def _resnet(name: str, classes: int, size: int) -> _Parts:
    model = _torchvision(name, num_classes=classes, zero_init_residual=True)
    features = OrderedDict(model.named_children())
    del features["avgpool"]
    linear = features.pop("fc")
    return nn.Sequential(features), _pooled(linear)


def _densenet(classes: int, size: int) -> _Parts:
    features, linear = _torchvision("densenet121", num_classes=classes).children()
    return nn.Sequential(OrderedDict(features.named_children(), relu=nn.ReLU())), _pooled(linear)


def _mobilenet(classes: int, size: int) -> _Parts:
    features, classifier = _torchvision("mobilenet_v2", num_classes=classes).children()
    return nn.Sequential(*features.children()), _pooled(*classifier.children())


NETWORKS: dict[str, Callable[[int, int], _Parts]] = {
    "fastnet": partial(fastnet, NARROW),
    "fastnet-wide": partial(fastnet, WIDE),
    "simple": _simple,
    "linear": _linear,
    "vgg11": partial(_vgg, "A", False),
    "vgg19": partial(_vgg, "E", False),
    "vgg19-bn": partial(_vgg, "E", True),
    "resnet34": partial(_resnet, "resnet34"),
    "resnet50": partial(_resnet, "resnet50"),
    "resnext50": partial(_resnet, "resnext50_32x4d"),
    "densenet121": _densenet,
    "mobilenet": _mobilenet,
}


def network(name: str, classes: int = 10, size: int = 32) -> nn.Sequential:
    """An untrained network for (N, 3, size, size) images, with `.features` and `.head`."""
    build = NETWORKS[checks.one_of(name, NETWORKS, "the model")]
    classes = checks.integer(classes, "classes", 2)
    size = checks.integer(size, "size", MIN_SIZE)
    features, head = build(classes, size)
    return nn.Sequential(OrderedDict(features=features, head=head))
