"""Running a network as its torch module."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from pbfast.backends.protocol import NetworkInput
from pbfast.convnet.module import NetworkModule, pixel_input
from pbfast.convnet.network import Network


class TorchNetwork:
    def __init__(self, device: torch.device, tile_side: int, network: Network) -> None:
        self.tile_shape = tile_side, tile_side
        self._module = _on_device(network, device)

    def __call__(self, inputs: Sequence[NetworkInput], out: Tensor, threads: int) -> None:
        names = [one.name for one in self._module.architecture.inputs]
        batch = {name: _batch(read(slice(None))) for name, read in zip(names, inputs, strict=True)}
        out[...] = self._module(batch).sigmoid().reshape(out.shape)


@lru_cache(4)
def _on_device(network: Network, device: torch.device) -> NetworkModule:
    with torch.inference_mode(False):
        return NetworkModule.of(network).to(device).requires_grad_(False)


def _batch(cells: Tensor) -> Tensor:
    planes = cells.reshape(-1, *cells.shape[-3:]).permute(0, 3, 1, 2)
    return pixel_input(planes.float()) if cells.dtype == torch.uint8 else planes
