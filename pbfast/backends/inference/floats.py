"""Running a network in floats, with NumPy around a back end's convolution."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast import threads as pool
from pbfast.backends.inference.packing import Kind, PackedLayer
from pbfast.backends.inference.streaming import MARGIN, Ring, StreamedNetwork
from pbfast.backends.protocol import Floats, Indices
from pbfast.convnet.network import PIXEL_SCALE, PIXEL_ZERO, Network

# Takes a window of the source with its padding, a packed kernel, the stride and the dilation, and
# fills (rows, columns, cell) with the sums.
Convolve = Callable[[Floats, Floats, int, int, Floats], None]

_BAND_VALUES = 1 << 17


class PortableNetwork(StreamedNetwork):
    def __init__(self, convolve: Convolve, network: Network) -> None:
        super().__init__(network)
        self._convolve = convolve

    def compute(
        self,
        spans: Indices,
        inputs: list[NDArray[Any]],
        rings: list[Ring],
        out: Floats,
        threads: int,
    ) -> None:
        for i, (start, stop) in enumerate(spans.tolist()):
            if i < len(inputs):
                _store(_input_values(inputs[i]), np.arange(start, stop), rings[i])
            elif stop > start:
                count = -(-(stop - start) * rings[i][0].size // _BAND_VALUES)
                bands = np.array_split(np.arange(start, stop), min(count, stop - start))
                pool.run([partial(self._band, i, rows, rings, out) for rows in bands], threads)

    def _band(self, index: int, rows: Indices, rings: list[Ring], out: Floats) -> None:
        layer, ring = self.layers[index], rings[index]
        source_rows = -(-len(out) // self.layers[layer.source].step)
        window = _window(layer, rows, rings[layer.source], source_rows)
        values = np.empty((len(rows), ring.shape[1] - 2 * MARGIN, layer.cell), np.float32)
        if layer.kind in (Kind.MAX, Kind.MEAN):
            _pool(layer, window, values)
        else:
            self._convolve(window, layer.kernel, layer.stride, layer.dilation, values)
            values += layer.offsets
            if layer.added >= 0:
                added = _added(layer, rows, rings[layer.added])
                values[..., : layer.channels] += added[:, : values.shape[1]]
            if layer.relu:
                np.maximum(values, 0, out=values)
        if layer.kind == Kind.LOGITS:
            _probabilities(values, out[2 * rows[0] : 2 * rows[-1] + 2])
        else:
            _store(values, rows, ring)


def _input_values(given: NDArray[Any]) -> Floats:
    if given.dtype != np.uint8:
        return given
    values = np.ones((*given.shape[:2], 4), np.float32)
    values[..., :3] = (given - np.float32(PIXEL_ZERO)) * np.float32(PIXEL_SCALE)
    return values


def _store(values: Floats, rows: Indices, ring: Ring) -> None:
    places, channels = rows % len(ring), values.shape[2]
    ring[places, :MARGIN] = ring[places, -MARGIN:] = 0
    ring[places, MARGIN:-MARGIN, :channels] = values
    ring[places, MARGIN:-MARGIN, channels:] = 0


def _window(layer: PackedLayer, rows: Indices, source: Ring, source_rows: int) -> Floats:
    """What these rows read of the source, from its left padding on."""
    span = layer.dilation * (layer.size - 1) + 1
    padding = (span - 1) // 2
    wanted = np.arange(rows[0] * layer.stride, rows[-1] * layer.stride + span) - padding
    window: Floats = source[wanted % len(source), MARGIN - padding :]
    window[(wanted < 0) | (wanted >= source_rows)] = 0
    return np.ascontiguousarray(window)


def _pool(layer: PackedLayer, window: Floats, out: Floats) -> None:
    rows, columns, _ = out.shape
    taps = [
        window[dy :: layer.stride, dx :: layer.stride][:rows, :columns]
        for dy, dx in product(range(layer.size), repeat=2)
    ]
    out[...] = np.max(taps, axis=0) if layer.kind == Kind.MAX else np.mean(taps, axis=0)


def _added(layer: PackedLayer, rows: Indices, ring: Ring) -> Floats:
    if not layer.upsample:
        return ring[rows % len(ring), MARGIN:-MARGIN, : layer.channels]
    cells = ring[rows // 2 % len(ring), MARGIN:-MARGIN]
    if layer.upsample == 1:
        return np.repeat(cells[..., : layer.channels], 2, axis=1)
    halves = cells[..., : 4 * layer.channels].reshape(len(rows), -1, 2, 2 * layer.channels)
    own: Floats = halves[np.arange(len(rows)), :, rows % 2]
    return own.reshape(len(rows), -1, layer.channels)


def _probabilities(logits: Floats, out: Floats) -> None:
    for corner, (dy, dx) in enumerate(product(range(2), repeat=2)):
        pixels = out[dy::2, dx::2]
        rows, columns = pixels.shape
        # The logistic function, in a form that cannot overflow.
        pixels[...] = 0.5 + 0.5 * np.tanh(0.5 * logits[:rows, :columns, corner])
