"""Running a network as its torch module."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pbfast.backends.protocol import NetworkInput
from pbfast.convnet.module import NetworkModule, pixel_input
from pbfast.convnet.network import Network


class TorchNetwork:
    tile_shape = 2560, 2560

    def __init__(self, device: torch.device, network: Network) -> None:
        with torch.inference_mode(False):
            self._module = NetworkModule.of(network).to(device).requires_grad_(False)

    def __call__(self, inputs: Sequence[NetworkInput], out: Tensor, threads: int) -> None:
        names = [one.name for one in self._module.architecture.inputs]
        batch = {name: _batch(read(slice(None))) for name, read in zip(names, inputs, strict=True)}
        out[...] = self._module(batch).sigmoid().reshape(out.shape)


def _batch(cells: Tensor) -> Tensor:
    planes = cells.reshape(-1, *cells.shape[-3:]).permute(0, 3, 1, 2)
    return pixel_input(planes.float()) if cells.dtype == torch.uint8 else planes
