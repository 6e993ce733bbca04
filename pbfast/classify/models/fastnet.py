"""A small network made for short training, after Jordan's cifar10-airbench."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_PATCH = 2  # pixels a side
_PATCHES = 200_000  # about so many are used to fit the whitening
_EPSILON = 5e-4

Groups = tuple[tuple[int, int], ...]  # the channels of each group's two convolutions
NARROW: Groups = (32, 48), (96, 96), (160, 160)
WIDE: Groups = (64, 64), (192, 192), (256, 256)


class Whitening(nn.Conv2d):
    """Fixed filters that decorrelate small patches, each with both signs for the ReLU."""

    def __init__(self) -> None:
        super().__init__(3, 2 * 3 * _PATCH**2, _PATCH, bias=False)
        self.requires_grad_(False)

    def fit(self, images: Tensor) -> None:
        some = images[:: max(images[:, 0].numel() // _PATCHES, 1)]
        patches = functional.unfold(some.cpu().double(), _PATCH).mT.flatten(0, 1)
        variances, directions = torch.linalg.eigh(patches.T @ patches / len(patches))
        filters = (directions / (variances + _EPSILON).sqrt()).T.flip(0)
        self.weight.copy_(torch.cat([filters, -filters]).view(self.weight.shape))


class Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        added: Tensor = input + super().forward(input)  # type: ignore[no-untyped-call]
        return added


def fastnet(groups: Groups, classes: int, size: int) -> tuple[nn.Sequential, nn.Sequential]:
    whitening = Whitening()
    layers: list[nn.Module] = [nn.Sequential(whitening, nn.ReLU(inplace=True))]
    channels = whitening.out_channels
    for pooled, final in groups:
        block = Residual if pooled == final else nn.Sequential
        second = block(*_unit(pooled, final))
        layers += [nn.Sequential(*_unit(channels, pooled, nn.MaxPool2d(2))), second]
        channels = final
    linear = nn.Linear(channels, classes, bias=False)
    nn.init.normal_(linear.weight, std=0.1 / channels**0.5)
    return nn.Sequential(*layers), nn.Sequential(nn.AdaptiveMaxPool2d(1), nn.Flatten(), linear)


def _unit(inputs: int, outputs: int, *pooling: nn.Module) -> list[nn.Module]:
    """It starts as the identity. Pooling comes first, so that the rest has less to do."""
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    nn.init.dirac_(convolution.weight.data[:inputs])
    norm = nn.BatchNorm2d(outputs, momentum=0.4)
    norm.weight.requires_grad_(False)
    return [convolution, *pooling, norm, nn.ReLU(inplace=True)]
