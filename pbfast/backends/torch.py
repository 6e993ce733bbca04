"""The kernels as tensor operations, on any device and for whole batches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from math import prod
from typing import TypeVar, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pbfast import devices
from pbfast.arrays import Array, beside
from pbfast.backends.engine import Engine
from pbfast.backends.inference.tensors import TorchNetwork
from pbfast.backends.portable import PortableKernels, column_pass, window
from pbfast.backends.protocol import Backend, DiscOutlines, Floats, Indices, SeparableBank

_T = TypeVar("_T")

_CPU_PIXELS = 1 << 16  # a band that stays in cache
_OTHER_PIXELS = 1 << 20
_CUDA_BYTES_A_PIXEL = 4096  # a piece of a batch then takes about a fifth of the GPU's memory
_BINS_A_PIXEL = 6  # the histograms of half discs that are held at once, for each pixel of a band


def tensor_engine(name: object, threads: int | None) -> Engine:
    device = devices.checked(name)
    pixels = _CPU_PIXELS if device.type == "cpu" else _OTHER_PIXELS
    if device.type == "cuda":
        pixels = torch.cuda.get_device_properties(device).total_memory // _CUDA_BYTES_A_PIXEL
    kernels = cast(Backend, Kernels(pixels * _BINS_A_PIXEL))
    return TensorEngine(kernels, partial(_prepared, device), 1, pixels, device, threads)


_prepared = lru_cache(4)(TorchNetwork)


@dataclass(frozen=True)
class TensorEngine(Engine):
    """Tasks run in turn; torch spreads each operation over its own threads, or over the GPU."""

    device: torch.device | None = None
    torch_threads: int | None = None

    @property
    def library_threads(self) -> int | None:
        return self.torch_threads

    @contextmanager
    def active(self) -> Iterator[None]:
        kind = self.own(np.empty(0)).device.type
        with (
            devices.FULL_PRECISION,
            devices.memory_errors(),
            devices.using_threads(self.torch_threads),
            torch.autocast(kind, enabled=False),
        ):
            yield

    def own(self, array: Array) -> Array:
        if not isinstance(array, Tensor) and array.dtype.kind == "u" and array.itemsize > 1:
            array = array.astype(np.int32 if array.itemsize == 2 else np.float64)
        elif not isinstance(array, Tensor) and array.dtype.kind == "b":
            array = array.view(np.uint8)
        return beside(torch.empty(0, device=self.device), array)

    def over_batch(self, function: Callable[[Array, Engine], _T], batch: Array) -> list[_T]:
        count = max(self.band_pixels // prod(batch.shape[1:3]), 1)
        return [function(batch[i : i + count], self) for i in range(0, len(batch), count)]

    def resize(self, plane: Array, out: Array) -> None:
        planes = plane.reshape(-1, 1, *plane.shape[-2:])
        resized = functional.interpolate(planes, out.shape[-2:], mode="bicubic", antialias=True)
        out[...] = resized.reshape(out.shape)


@dataclass(frozen=True)
class Kernels(PortableKernels):
    bins: int

    def correlate(self, plane: Tensor, bank: SeparableBank, rows: Indices, out: Tensor) -> None:
        lines = column_pass(plane, bank, rows).movedim(-2, -3)
        taps = beside(plane, bank.rows)[:, None, None]
        terms = functional.conv2d(lines, taps, groups=len(taps))
        out[...] = (beside(plane, bank.mix) @ terms.flatten(-2)).reshape(out.shape)

    def hysteresis(self, ridges: Tensor, high: float, low: float, levels: int, out: Tensor) -> None:
        """Levels spread from the pixels that last changed, so the work follows the chains."""
        padded = functional.pad(ridges, (1, 1, 1, 1))
        level, cap = ((padded / step).clamp_(0, levels).int().flatten() for step in (high, low))
        around = beside(ridges, np.arange(-1, 2) + padded.shape[-1] * np.arange(-1, 2)[:, None])
        front = level.nonzero()[:, 0]
        while len(front):
            near = front[:, None] + around.flatten()
            offered = torch.minimum(level[front, None], cap[near])
            rises = (offered > level[near]).nonzero(as_tuple=True)
            front = near[rises]
            level.scatter_reduce_(0, front, offered[rises], "amax")
            front = front.unique()
        out[...] = level.view(padded.shape)[..., 1:-1, 1:-1] / levels

    def _chi_squared(
        self, labels: Tensor, discs: DiscOutlines, top: int, wanted: Tensor, pooled: bool
    ) -> Tensor:
        """One scatter counts each disc's labels by ring and wedge; one product sums the halves."""
        (radii, orientations, _), reach = discs.counts.shape, int(discs.radii.max())
        maps = window(labels, reach, top, wanted.shape[-2]).movedim(-3, 0)
        centres = functional.pad(wanted, [reach] * 4).flatten().nonzero()
        dy, dx, cells, halves = _cells(discs)
        offsets = beside(labels, dy * maps.shape[-1] + dx)
        cell, sums, areas = (beside(labels, a) for a in (cells, halves, discs.areas))
        chi: Tensor = sums.new_empty(len(maps), radii, orientations, len(centres))
        for plane, result in zip(maps.flatten(1), chi, strict=True):
            numbers = (plane.bincount() > 0).cumsum(0) - 1  # without gaps
            count, plane = int(numbers[-1]) + 1, numbers[plane]
            step = max(self.bins // max(count * sums.shape[1], len(offsets)), 1)
            for first in range(0, len(centres), step):
                around = plane.take(centres[first : first + step] + offsets)
                n = len(around)
                around += cell * (n * count)
                around += torch.arange(0, n * count, count, device=around.device)[:, None]
                counts = sums.new_zeros(sums.shape[1] * n * count)
                counts.scatter_add_(0, around.flatten(), sums.new_ones(1).expand(around.numel()))
                sides = (sums @ counts.view(-1, n * count)).view(radii, -1, n, count)
                weights = sides[:, -1:].clamp_(min=1).reciprocal_()
                result[..., first : first + n] = sides[:, :-1].square_().mul_(weights).sum(-1)
        chi = chi.div_(areas[:, None, None]).clamp_(max=1)
        return chi.sum(1, keepdim=True) if pooled else chi


def _cells(discs: DiscOutlines) -> tuple[Indices, Indices, Indices, Floats]:
    """Each pixel of the largest disc as dy, dx and cell, and a matrix over the cells.

    For each radius, its rows give g - h at every orientation, and then g + h.
    """
    orientations, rings = discs.counts.shape[1], np.unique(discs.radii)
    y, x = np.nonzero(discs.wedges >= 0)
    dy, dx = y - rings[-1], x - rings[-1]
    cells = np.searchsorted(rings**2, dy**2 + dx**2) * 2 * orientations + discs.wedges[y, x]
    turned = (np.arange(2 * orientations) - np.arange(orientations)[:, None]) % (2 * orientations)
    signs = np.vstack([np.where(turned < orientations, 1, -1), np.ones(2 * orientations)])
    return dy, dx, cells, np.kron(rings <= discs.radii[:, None], signs).astype(np.float32)
