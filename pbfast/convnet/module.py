"""The table of layers as a torch module, for training, for the torch back end and for export."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast.convnet.architecture import Architecture, Layer
from pbfast.convnet.network import PIXEL_SCALE, PIXEL_ZERO, Floats, Network

_PRIOR = -3.0  # the logit of a boundary before any evidence


class NetworkModule(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        """All weights start at 0."""
        super().__init__()
        self.architecture = architecture
        self.kernels, self.biases = nn.ParameterDict(), nn.ParameterDict()
        for layer in architecture.convolutions:
            kernel = torch.zeros(architecture.kernel_shape(layer), device="cpu")
            self.kernels[layer.name] = kernel.contiguous(memory_format=torch.channels_last)
            self.biases[layer.name] = torch.zeros(layer.channels, device="cpu")

    @classmethod
    def of(cls, network: Network) -> "NetworkModule":
        module = cls(network.architecture)
        state = {f"kernels.{name}": kernel for name, kernel in network.kernels.items()}
        state |= {f"biases.{name}": bias for name, bias in network.biases.items()}
        module.load_state_dict(
            {name: torch.tensor(values, device="cpu") for name, values in state.items()}
        )
        return module

    def network(self, map_scales: dict[str, Floats] | None = None) -> Network:
        """A copy of the weights, as a file would hold them."""
        kernels, biases = (
            {name: values.numpy(force=True).copy() for name, values in parameters.items()}
            for parameters in (self.kernels, self.biases)
        )
        return Network(self.architecture, kernels, biases, map_scales).rounded()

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
        return cropped(_shuffled(last), height, width)[:, 0]

    def maps(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The inputs, and the result of every layer."""
        maps = dict(inputs)
        for layer in self.architecture.layers:
            maps[layer.name] = self.apply_layer(
                layer, maps[layer.source], maps.get(layer.add or "")
            )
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
            sums += cropped(added, sums.shape[2], sums.shape[3])
        return sums.relu_() if layer.relu else sums


def pixel_input(pixels: Tensor) -> Tensor:
    """The "pixels" input, (N, 4, H, W), from floating-point (N, 3, H, W) of 0 to 255."""
    colours = (pixels - PIXEL_ZERO) * PIXEL_SCALE
    with_ones = functional.pad(colours.permute(0, 2, 3, 1), (0, 1), value=1.0)
    return with_ones.permute(0, 3, 1, 2)  # with channels last in memory, as the kernels are


def cropped(planes: Tensor, height: int, width: int) -> Tensor:
    """The top left of (N, C, H, W). A slice would tie a traced graph to some of the sizes."""
    if not torch.compiler.is_compiling():
        return planes[..., :height, :width]
    from torch.fx.experimental.symbolic_shapes import statically_known_true  # loads SymPy

    for axis, length in ((2, height), (3, width)):
        if not statically_known_true(planes.shape[axis] == length):
            planes = planes.index_select(axis, torch.arange(length, device=planes.device))
    return planes


def _may_have_an_odd_side(source: Tensor) -> bool:
    """A traced graph must serve every size."""
    return torch.compiler.is_compiling() or bool(source.shape[2] % 2 or source.shape[3] % 2)


def _shuffled(cells: Tensor) -> Tensor:
    """(N, 4 C, H, W) as (N, C, 2 H, 2 W): each quarter of the channels fills one corner."""
    count, channels, rows, columns = cells.shape
    corners = cells.permute(0, 2, 3, 1).reshape(count, rows, columns, 2, 2, channels // 4)
    pixels = corners.transpose(2, 3).contiguous().flatten(3, 4).flatten(1, 2)
    return pixels.permute(0, 3, 1, 2)
