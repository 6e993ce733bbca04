"""The table of layers in torch, and the loop that trains it."""

from collections.abc import Callable, Iterable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast import devices
from pbfast.backends.protocol import Floats
from pbfast.boundaries.layers import LAYERS, Layer, kernel_shapes
from pbfast.boundaries.settings import Settings
from pbfast.boundaries.weights import Weights, rounded

_DECAY, _WARM_UP = 0.1, 0.02
_PRIOR = -3.0  # the logit of a boundary before any evidence


class Network(nn.Module):
    """Kernels are kept as matrices, the form that Muon works on."""

    def __init__(self, settings: Settings, seed: int = 0) -> None:
        super().__init__()
        self.settings = settings
        self.shapes = kernel_shapes(settings.gradients_per_map)
        self.kernels, self.biases = nn.ParameterDict(), nn.ParameterDict()
        generator = torch.Generator().manual_seed(seed)
        for layer in LAYERS:
            kernel = torch.randn(self.shapes[layer.name], generator=generator).flatten(1)
            gain = 2 if layer.relu and not layer.add else 0.5
            self.kernels[layer.name] = kernel * (gain / kernel.shape[1]) ** 0.5
            self.biases[layer.name] = torch.full([layer.channels], _PRIOR * (layer is LAYERS[-1]))

    def forward(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """Logits (N, H, W) from a batch of signals."""
        maps = dict(inputs)
        for layer in LAYERS:
            x = self.convolved(layer, maps)
            if layer.add:
                added = maps[layer.add]
                if added.shape != x.shape:
                    added = functional.interpolate(added, scale_factor=2.0)[
                        ..., : x.shape[2], : x.shape[3]
                    ]
                x += added
            maps[layer.name] = x.relu_() if layer.relu else x
        height, width = inputs["edges"].shape[2:]
        return functional.pixel_shuffle(x, 2)[:, 0, :height, :width]

    def convolved(self, layer: Layer, maps: Mapping[str, Tensor]) -> Tensor:
        x, kernel = maps[layer.source], self.kernels[layer.name].view(self.shapes[layer.name])
        if layer.size == 2 and (x.shape[2] % 2 or x.shape[3] % 2):
            x = functional.pad(x, (0, x.shape[3] % 2, 0, x.shape[2] % 2))
        stride, padding = 2 if layer.size == 2 else 1, layer.dilation * (layer.size == 3)
        return functional.conv2d(
            x, kernel, self.biases[layer.name], stride, padding, layer.dilation
        )

    def weights(self) -> Weights:
        arrays = {name: p.detach().cpu().numpy().copy() for name, p in self.named_parameters()}
        layers = {
            name: (rounded(arrays[f"kernels.{name}"].reshape(shape)), arrays[f"biases.{name}"])
            for name, shape in self.shapes.items()
        }
        return Weights(self.settings, layers)

    def start_from(self, weights: Weights) -> None:
        for name, (kernel, bias) in weights.layers.items():
            self.kernels[name].data = torch.tensor(kernel).flatten(1)
            self.biases[name].data = torch.tensor(bias)


def train(
    network: Network,
    batches: Iterable[list[dict[str, Floats]]],
    steps: int,
    rate: float,
    progress: Callable[[float], object],
) -> None:
    """Muon for the kernels and Adam for the biases, at a rate that falls to 0 in a line."""
    device = devices.checked(None)
    network.to(device)
    halved = device.type == "cpu" and devices.has_bfloat16(device)
    optimisers = [
        torch.optim.Muon(network.kernels.values(), rate, _DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(network.biases.values(), rate),
    ]
    for step, samples in enumerate(batches):
        batch = {name: _stacked([s[name] for s in samples], halved, device) for name in samples[0]}
        with torch.autocast(device.type, torch.bfloat16, enabled=halved):
            logits = network(batch)
        loss = functional.binary_cross_entropy_with_logits(
            logits.float(), batch["target"], batch["inside"]
        )
        if not loss.isfinite():
            raise ValueError(f"the loss is not finite at step {step}")
        torch.autograd.backward(100 * loss)  # keeps the gradients above the optimisers' epsilon
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(
                (step + 1) / (_WARM_UP * steps), 1 - step / steps
            )
            optimiser.step()
            optimiser.zero_grad()
        progress(loss.item())


def _stacked(arrays: list[Floats], halved: bool, device: torch.device) -> Tensor:
    """Inputs get the layout and precision that the convolutions want; targets stay float32."""
    if arrays[0].ndim == 2:
        return torch.stack([torch.from_numpy(array) for array in arrays]).to(device)
    dtype = torch.bfloat16 if halved else torch.float32
    shape = (len(arrays), *arrays[0].shape)
    batch = torch.empty(shape, dtype=dtype, device=device, memory_format=torch.channels_last)
    for i, array in enumerate(arrays):
        batch[i] = torch.from_numpy(array).to(dtype)
    return batch
