"""Streaming a network down an image, in memory that does not grow with the image's height.

Each map is a ring of its latest rows: row y lies at y modulo the ring's length. Strip by strip,
every layer computes the rows that have become possible. Nothing is computed twice, and no value
depends on where the strips lie.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast.backends.inference.packing import PackedLayer, packed
from pbfast.backends.protocol import Floats, Indices, NetworkInput
from pbfast.convnet.architecture import MAX_SPAN, MAX_STEP, Architecture
from pbfast.convnet.network import Network

MARGIN = MAX_SPAN // 2  # cells of zeros at both ends of a ring's rows
_STRIP_PIXELS = 400_000
_CACHE_LINE = 64

Ring = NDArray[Any]  # (rows, MARGIN + columns + MARGIN, cell)


class StreamedNetwork(ABC):
    """A network that is ready to run on a CPU."""

    tile_shape = None, 8192  # a wider picture would need rings beyond the promised memory

    def __init__(self, network: Network, weight_limit: int | None = None) -> None:
        self.architecture = network.architecture
        self.layers: list[PackedLayer] = packed(network, weight_limit)
        self.dtype = np.dtype(np.uint8 if weight_limit else np.float32)
        self._plan = lru_cache(16)(self._make_plan)

    def __call__(self, inputs: Sequence[NetworkInput], out: Floats, threads: int) -> None:
        height, width = out.shape
        strip_rows = -(-_STRIP_PIXELS // (width * MAX_STEP)) * MAX_STEP
        plan = self._plan(height, width, strip_rows)
        memory = np.empty(plan.size + _CACHE_LINE, np.uint8)
        start = -memory.ctypes.data % _CACHE_LINE
        rings = [np.ndarray(shape, self.dtype, memory, start + at) for shape, at in plan.rings]
        for spans in plan.strips:
            values = [
                read(slice(*rows)) for read, rows in zip(inputs, spans.tolist(), strict=False)
            ]
            self.compute(spans, values, rings, out, threads)

    @abstractmethod
    def compute(
        self,
        spans: Indices,
        inputs: list[NDArray[Any]],
        rings: list[Ring],
        out: Floats,
        threads: int,
    ) -> None:
        """Compute rows spans[i, 0] to spans[i, 1] of layer i. `inputs` hold just those rows."""

    def _make_plan(self, height: int, width: int, strip_rows: int) -> "_Plan":
        architecture = self.architecture
        sizes = np.array(
            [architecture.map_shape(name, height, width) for name in architecture.steps]
        )
        if height <= 2 * strip_rows:
            lengths = sizes[:, 0]
            strips = [np.column_stack([np.zeros_like(lengths), lengths])]
        else:
            lengths = np.minimum(_ring_lengths(architecture, strip_rows), sizes[:, 0])
            strips = _strips(architecture, sizes[:, 0], strip_rows)
        shapes = [
            (int(rows), int(columns) + 2 * MARGIN, layer.cell)
            for rows, columns, layer in zip(lengths, sizes[:, 1], self.layers, strict=True)
        ]
        shapes[-1] = 1, *shapes[-1][1:]  # the logits go straight into the result
        lines = [-(-prod(shape) * self.dtype.itemsize // _CACHE_LINE) for shape in shapes]
        starts = _places(self.layers, lines, reuse=len(strips) == 1)
        size = max(start + count for start, count in zip(starts, lines, strict=True))
        rings = [(shape, _CACHE_LINE * start) for shape, start in zip(shapes, starts, strict=True)]
        return _Plan(rings, _CACHE_LINE * size, strips)


@dataclass(frozen=True)
class _Plan:
    rings: list[tuple[tuple[int, int, int], int]]  # each one's shape, and its offset in bytes
    size: int  # in bytes
    strips: list[Indices]  # (layers, 2): where the rows to compute start and stop


def _strips(architecture: Architecture, rows: Indices, strip_rows: int) -> list[Indices]:
    """The first strips lie above the image: in those, only the early layers get ahead."""
    steps = np.array(list(architecture.steps.values()))
    ahead = np.array(list(architecture.rows_ahead.values()))
    lead = -(-int((ahead * steps).max()) // strip_rows) * strip_rows
    ends = np.arange(-lead, rows[-1] * steps[-1] + strip_rows, strip_rows)
    done = (ends[:, None] // steps + ahead).clip(0, rows)
    return list(np.stack([done[:-1], done[1:]], axis=2))


def _ring_lengths(architecture: Architecture, strip_rows: int) -> list[int]:
    """A ring holds a strip's new rows, and the older ones that a later layer has yet to read."""
    ahead = architecture.rows_ahead
    oldest = dict(ahead)
    for layer in architecture.layers:
        first_read = ahead[layer.name] * layer.stride - layer.padding
        oldest[layer.source] = min(oldest[layer.source], first_read)
        if layer.add:
            first_added = ahead[layer.name] // 2 if layer.upsample else ahead[layer.name]
            oldest[layer.add] = min(oldest[layer.add], first_added)
    steps = architecture.steps
    return [strip_rows // steps[name] + ahead[name] - oldest[name] for name in steps]


def _places(layers: list[PackedLayer], sizes: list[int], reuse: bool) -> list[int]:
    """Where each ring starts. With `reuse`, one that is read no more makes room, for the cache."""
    last_reader = {
        read: i for i, layer in enumerate(layers) for read in (layer.source, layer.added)
    }
    starts: list[int] = []
    for i, size in enumerate(sizes):
        in_use = [j for j in range(i) if not reuse or last_reader.get(j, 0) >= i]
        start = 0
        for j in sorted(in_use, key=starts.__getitem__):
            if start + size > starts[j]:
                start = starts[j] + sizes[j]
        starts.append(start)
    return starts
