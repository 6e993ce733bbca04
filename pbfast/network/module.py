"""The table of layers as a torch module, for training, for the torch back end and for export."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast.network.layers import Architecture, Layer

_PRIOR = -3.0  # the logit of a boundary before any evidence


class NetworkModule(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        """All weights start at 0."""
        super().__init__()
        self.architecture = architecture
        self.kernels, self.biases = nn.ParameterDict(), nn.ParameterDict()
        for layer in architecture.convolutions:
            kernel = torch.zeros(architecture.kernel_shape(layer))
            self.kernels[layer.name] = kernel.contiguous(memory_format=torch.channels_last)
            self.biases[layer.name] = torch.zeros(layer.channels)

    @torch.no_grad()
    def randomise(self, seed: int) -> None:
        """Weights that keep the maps' variance about level."""
        generator = torch.Generator().manual_seed(seed)
        for layer in self.architecture.convolutions:
            kernel = self.kernels[layer.name]
            gain = 2 if layer.relu and not layer.add else 0.5
            deviation = (gain / kernel[0].numel()) ** 0.5
            kernel.copy_(deviation * torch.randn(kernel.shape, generator=generator))
        self.biases[layer.name].fill_(_PRIOR)

    def forward(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """Logits (N, H, W) from inputs of (N, channels, rows, columns), the first at full size."""
        last = self.maps(inputs)[self.architecture.layers[-1].name]
        height, width = inputs[self.architecture.inputs[0].name].shape[2:]
        return _shuffled(last)[:, 0, :height, :width]

    def maps(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The inputs, and the result of every layer."""
        maps = dict(inputs)
        for layer in self.architecture.layers:
            maps[layer.name] = self.apply_layer(layer, maps[layer.source], maps.get(layer.add or ""))
        return maps

    def apply_layer(self, layer: Layer, source: Tensor, added: Tensor | None) -> Tensor:
        if layer.size % 2 == 0 and _may_have_an_odd_side(source):
            source = functional.pad(source, (0, 1, 0, 1))
        if layer.pool == "max":
            return functional.max_pool2d(source, layer.size, layer.stride, layer.padding)
        if layer.pool == "mean":
            return functional.avg_pool2d(source, layer.size, layer.stride, layer.padding)
        kernel, bias = self.kernels[layer.name], self.biases[layer.name]
        sums = functional.conv2d(source, kernel, bias, layer.stride, layer.padding, layer.dilation)
        if added is not None:
            if layer.upsample == "repeat":
                added = functional.interpolate(added, scale_factor=2.0)
            elif layer.upsample == "shuffle":
                added = _shuffled(added)
            sums += added[..., : sums.shape[2], : sums.shape[3]]
        return sums.relu_() if layer.relu else sums


def _may_have_an_odd_side(source: Tensor) -> bool:
    """A traced graph must serve every size."""
    return torch.compiler.is_compiling() or bool(source.shape[2] % 2 or source.shape[3] % 2)


def _shuffled(cells: Tensor) -> Tensor:
    """(N, 4 C, H, W) as (N, C, 2 H, 2 W): each quarter of the channels fills one corner."""
    count, channels, rows, columns = cells.shape
    corners = cells.permute(0, 2, 3, 1).reshape(count, rows, columns, 2, channels // 2)
    pixels = corners.transpose(2, 3).reshape(count, 2 * rows, 2 * columns, channels // 4)
    return pixels.permute(0, 3, 1, 2)
