"""Cutting a picture that is too large for a prepared network into overlapping tiles."""

from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import NamedTuple

from pbfast import arrays
from pbfast.arrays import Array
from pbfast.backends.protocol import PreparedNetwork, Source
from pbfast.convnet.architecture import MAX_STEP, Architecture


class _Span(NamedTuple):
    """Along one axis, in pixels."""

    read: slice
    written: slice

    @property
    def kept(self) -> slice:
        """The written pixels, counted within the tile."""
        return slice(self.written.start - self.read.start, self.written.stop - self.read.start)


def run(
    network: PreparedNetwork,
    architecture: Architecture,
    sources: Mapping[str, Source],
    out: Array,
    threads: int,
) -> None:
    """Tiles overlap by as far as the network sees, so there are no seams."""
    overlap = -(-architecture.reach // MAX_STEP) * MAX_STEP
    down = _spans(out.shape[-2], network.tile_shape[0], overlap)
    across = _spans(out.shape[-1], network.tile_shape[1], overlap)
    for rows, columns in product(down, across):
        inputs = [
            partial(_read, sources[one.name], one.step, rows.read, columns.read)
            for one in architecture.inputs
        ]
        if len(down) == len(across) == 1:
            network(inputs, out, threads)
        else:
            tile = arrays.empty(out, out[..., rows.read, columns.read].shape)
            network(inputs, tile, threads)
            out[..., rows.written, columns.written] = tile[..., rows.kept, columns.kept]


def _spans(length: int, longest: int | None, overlap: int) -> list[_Span]:
    if longest is None or length <= longest:
        return [_Span(slice(0, length), slice(0, length))]
    count = -(-length // max(longest - 2 * overlap, overlap))
    stride = -(-length // (count * MAX_STEP)) * MAX_STEP
    return [
        _Span(
            slice(max(start - overlap, 0), min(start + stride + overlap, length)),
            slice(start, min(start + stride, length)),
        )
        for start in range(0, length, stride)
    ]


def _read(source: Source, step: int, rows: slice, columns: slice, part: slice) -> Array:
    """`part` counts cells from the tile's top."""
    tile_rows = range(rows.start // step, -(-rows.stop // step))[part]
    tile_columns = slice(columns.start // step, -(-columns.stop // step))
    return source(slice(tile_rows.start, tile_rows.stop), tile_columns)
