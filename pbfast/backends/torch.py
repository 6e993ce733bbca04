"""The engine of the torch back end: any device, whole batches, and as much as memory holds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from math import isqrt
from typing import ClassVar, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from pbfast import arrays
from pbfast.arrays import Array
from pbfast.backends import devices
from pbfast.backends.engine import Engine
from pbfast.backends.inference.tensors import TorchNetwork
from pbfast.backends.protocol import Backend
from pbfast.backends.tensor_kernels import Kernels

_T = TypeVar("_T")

# The pixels of a band, or of a piece of a batch.
_CPU_PIXELS = 1 << 16  # they stay in cache
_OTHER_PIXELS = 1 << 20
_MOST_PIXELS = 1 << 25  # more would gain nothing
_FEWEST_PIXELS = 1 << 12  # fewer would save nothing
_FREE_BYTES_A_PIXEL = 2048  # a piece then takes about a quarter of a GPU's free memory

_VALUES_A_PIXEL = 32  # of the distances or histograms that are held at once
_TILE_SIDE = 2560  # of the network


def tensor_engine(name: object, threads: int | None) -> Engine:
    device = devices.checked(name)
    if device.type == "cuda":
        pixels = min(max(_free_bytes(device) // _FREE_BYTES_A_PIXEL, _FEWEST_PIXELS), _MOST_PIXELS)
    else:
        pixels = _CPU_PIXELS if device.type == "cpu" else _OTHER_PIXELS
    return _sized(device, threads, pixels, _TILE_SIDE)


def _free_bytes(device: torch.device) -> int:
    """With what torch has reserved but does not use."""
    free, _ = torch.cuda.mem_get_info(device)
    return free + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


def _sized(device: torch.device, threads: int | None, pixels: int, tile_side: int) -> Engine:
    return TensorEngine(
        kernels=cast(Backend, Kernels(pixels * _VALUES_A_PIXEL)),
        prepare=partial(TorchNetwork, device, tile_side),
        threads=1,
        band_pixels=pixels,
        device=device,
        torch_threads=threads,
    )


@dataclass(frozen=True, kw_only=True)
class TensorEngine(Engine):
    """Tasks run in turn; torch spreads each operation over its own threads, or over the GPU."""

    device: torch.device
    torch_threads: int | None
    takes_tensors: ClassVar[bool] = True

    @property
    def library_threads(self) -> int | None:
        return self.torch_threads

    @contextmanager
    def active(self) -> Iterator[None]:
        with (
            devices.full_precision(),
            devices.memory_errors(),
            devices.using_threads(self.torch_threads),
            torch.autocast(self.device.type, enabled=False),
        ):
            yield

    def own(self, array: Array) -> Array:
        return arrays.to_device_of(self._example(), _in_a_torch_dtype(array))

    def own_if_exact(self, array: Array) -> Array:
        array = _in_a_torch_dtype(array)
        return self.own(array) if arrays.fits(self._example(), array) else arrays.on_host(array)

    def _example(self) -> Tensor:
        return torch.empty(0, device=self.device)

    def with_room(self, step: Callable[[Engine], _T], pixels: int | None = None) -> _T:
        engine: Engine = self
        while True:
            pixels = min(pixels or _MOST_PIXELS, engine.band_pixels) // 2  # for the next try
            try:
                with devices.memory_errors():
                    return step(engine)
            except MemoryError:
                if pixels < _FEWEST_PIXELS:
                    raise
            tile_side = min(2 * isqrt(pixels), _TILE_SIDE)
            engine = _sized(self.device, self.torch_threads, pixels, tile_side)

    def in_shares(self, task: Callable[[slice], object], shape: tuple[int, ...]) -> None:
        self.in_bands(task, shape)

    def over_batch(
        self, function: Callable[[Array, Engine], _T], batch: Array, pixels: int
    ) -> list[_T]:
        results: list[_T] = []
        rest = batch

        def finish(engine: Engine) -> None:
            nonlocal rest
            count = max(engine.band_pixels // pixels, 1)
            while len(rest):
                results.append(function(rest[:count], engine))
                rest = rest[count:]

        self.with_room(finish, len(batch) * pixels)
        return results


def _in_a_torch_dtype(array: Array) -> Array:
    """torch has few operations on booleans and on wide unsigned integers."""
    if isinstance(array, Tensor):
        return array
    if array.dtype.kind == "u" and array.itemsize > 1:
        return array.astype(np.int32 if array.itemsize == 2 else np.float64)
    return array.view(np.uint8) if array.dtype.kind == "b" else array
