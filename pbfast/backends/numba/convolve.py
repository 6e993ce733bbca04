"""Correlation, as weighted sums of rows, and the network's convolutions; all in register tiles."""

from typing import Any

import numpy as np
from numba import types

from pbfast.backends.inference.packing import BLOCK
from pbfast.backends.numba.compiler import fills, inner, kernel, reads
from pbfast.backends.numba.vectors import LANES, like, line, load, load_block, store
from pbfast.backends.protocol import Floats, Indices

_STRIP = 512  # columns whose rows stay in cache from one pass to the next
_BLOCK_COLUMNS, _BLOCK_FILTERS = 256, 4


@inner
def reflected(i: int, size: int) -> int:
    if 0 <= i < size:
        return i
    period = max(2 * size - 2, 1)
    return min(i % period, -i % period)


@inner
def pitch_for(width: int) -> int:
    """Whole vectors, and an odd number of cache lines, so that rows spread over the cache."""
    return -(-width // 64) * 64 + 16


@inner
def aligned_zeros(size: int, dtype: Any) -> Any:
    """Scratch memory that starts on a cache line."""
    memory = np.zeros(size + 64, dtype)
    return memory[-np.intp(memory.ctypes.data) % 64 // memory.itemsize :]


@inner
def copy(source: Any, target: Any) -> None:
    for x in range(len(target)):
        target[x] = source[x]


@inner
def _copy_mirrored(row: Floats, first: int, target: Floats) -> None:
    begin = min(max(-first, 0), len(target))
    end = max(min(len(row) - first, len(target)), begin)
    copy(row[first + begin :], target[begin:end])
    for x in range(begin):
        target[x] = row[reflected(first + x, len(row))]
    for x in range(end, len(target)):
        target[x] = row[reflected(first + x, len(row))]


@inner
def _weighted_sums(
    source: Floats, starts: Indices, weights: Floats, width: int, out: Floats, pitch: int
) -> None:
    """out[i * pitch + x] is the sum over t of weights[i, t] * source[starts[t] + x]."""
    count, terms = weights.shape
    zero = like(load(source, 0), 0)
    for x in range(0, width, LANES):
        for i in range(0, count - 3, 4):
            a = b = c = d = zero
            for t in range(terms):
                values = load(source, starts[t] + x)
                row = np.uintp(i)
                a += values * weights[row, t]
                b += values * weights[row + np.uintp(1), t]
                c += values * weights[row + np.uintp(2), t]
                d += values * weights[row + np.uintp(3), t]
            store(out, i * pitch + x, a)
            store(out, (i + 1) * pitch + x, b)
            store(out, (i + 2) * pitch + x, c)
            store(out, (i + 3) * pitch + x, d)
        for i in range(count - count % 4, count):
            a = zero
            for t in range(terms):
                a += load(source, starts[t] + x) * weights[np.uintp(i), t]
            store(out, i * pitch + x, a)


@kernel(
    reads(2), reads(2), reads(2), reads(1, types.intp), reads(2), reads(1, types.intp), fills(3)
)
def correlate(
    plane: Floats,
    columns: Floats,
    row_filters: Floats,
    sources: Indices,
    mix: Floats,
    rows: Indices,
    out: Floats,
) -> None:
    (height, width), tall, wide = plane.shape, columns.shape[1], row_filters.shape[1]
    pitch = pitch_for(min(width, _STRIP) + wide + LANES)
    ring = aligned_zeros(tall * pitch, np.float32)
    filtered = aligned_zeros(len(columns) * pitch, np.float32)
    terms = aligned_zeros(len(sources) * pitch, np.float32)
    responses = aligned_zeros(len(mix) * pitch, np.float32)
    lines, shifts, each_term = np.empty(tall, np.intp), np.arange(wide), np.arange(len(sources))
    each_term *= pitch
    for left in range(0, width, _STRIP):
        n, held = min(_STRIP, width - left), np.full(tall, -1)
        for y, centre in enumerate(rows):
            for t in range(tall):
                wanted, slot = reflected(centre + t - tall // 2, height), (centre + t) % tall
                lines[t] = slot * pitch
                if held[slot] != wanted:
                    held[slot] = wanted
                    target = ring[slot * pitch :][: n + wide - 1]
                    _copy_mirrored(line(plane[wanted]), left - wide // 2, target)
            _weighted_sums(ring, lines, columns, n + wide - 1, filtered, pitch)
            first = 0
            for end in range(1, len(sources) + 1):
                if end == len(sources) or sources[end] != sources[first]:
                    shared, taps = filtered[sources[first] * pitch :], row_filters[first:end]
                    _weighted_sums(shared, shifts, taps, n, terms[first * pitch :], pitch)
                    first = end
            _weighted_sums(terms, each_term, mix, n, responses, pitch)
            for i in range(len(mix)):
                copy(responses[i * pitch :], line(out[i, y])[left : left + n])


@kernel(reads(2), reads(2), reads(3), reads(2), types.intp, fills(3))
def correlate_blocks(
    plane: Floats, forward: Floats, taps: Floats, inverse: Floats, top: int, out: Floats
) -> None:
    (height, width), (valid, n), wide = plane.shape, inverse.shape, taps.shape[2] // 2
    pitch = pitch_for(min(width, _BLOCK_COLUMNS) + wide + LANES)
    block, spectrum = aligned_zeros(n * pitch, np.float32), aligned_zeros(n * pitch, np.float32)
    products = aligned_zeros(_BLOCK_FILTERS * n * pitch, np.float32)
    lines, parts, shifts = np.empty(n, np.intp), np.empty(n, np.intp), np.empty(2 * wide, np.intp)
    for t in range(n):
        lines[t], parts[t] = t * pitch, (t // 2 * 2 * _BLOCK_FILTERS + t % 2) * pitch
    for t in range(2 * wide):
        shifts[t] = t // wide * pitch + t % wide
    for y in range(0, out.shape[1], valid):
        rows = min(valid, out.shape[1] - y)
        for left in range(0, width, _BLOCK_COLUMNS):
            w = min(_BLOCK_COLUMNS, width - left)
            for t in range(n):
                row = line(plane[reflected(top + y + t - (n - valid) // 2, height)])
                _copy_mirrored(row, left - wide // 2, block[t * pitch :][: w + wide - 1])
            _weighted_sums(block, lines, forward, w + wide - 1, spectrum, pitch)
            for first in range(0, len(out), _BLOCK_FILTERS):
                for f in range(n // 2):
                    weights = taps[f, 2 * first : 2 * (first + _BLOCK_FILTERS)]
                    target = products[parts[2 * f] :]
                    _weighted_sums(spectrum[2 * f * pitch :], shifts, weights, w, target, pitch)
                for i in range(min(_BLOCK_FILTERS, len(out) - first)):
                    _weighted_sums(
                        products[2 * i * pitch :], parts, inverse[:rows], w, block, pitch
                    )
                    for r in range(rows):
                        copy(block[r * pitch :], line(out[first + i, y + r])[left : left + w])


@kernel(reads(3), reads(5), types.intp, types.intp, fills(3))
def convolve_cells(window: Floats, packed: Floats, stride: int, dilation: int, out: Floats) -> None:
    """`inference.portable.Convolve`, for eight cells and one block of outputs at a time.

    All three arrays are contiguous. A tile that overhangs the row repeats its last cell.
    """
    blocks, size, _, terms, _ = packed.shape
    rows, columns, outputs = out.shape
    _, width, cell = window.shape
    values = line(window[0, 0])
    zero = like(load_block(packed, 0), 0)
    for block in range(blocks):
        for y in range(rows):
            for x in range(0, columns, 8):
                xs = _eight_cells(x, columns - 1)
                jump = stride * cell
                a = b = c = d = e = f = g = h = zero
                at = block * size * size * terms * BLOCK
                for tap in range(size * size):
                    dy, dx = tap // size * dilation, tap % size * dilation
                    first = ((y * stride + dy) * width + dx) * cell
                    for t in range(first, first + terms):
                        weights = load_block(packed, at)
                        at += BLOCK
                        a += weights * values[np.uintp(t + xs[0] * jump)]
                        b += weights * values[np.uintp(t + xs[1] * jump)]
                        c += weights * values[np.uintp(t + xs[2] * jump)]
                        d += weights * values[np.uintp(t + xs[3] * jump)]
                        e += weights * values[np.uintp(t + xs[4] * jump)]
                        f += weights * values[np.uintp(t + xs[5] * jump)]
                        g += weights * values[np.uintp(t + xs[6] * jump)]
                        h += weights * values[np.uintp(t + xs[7] * jump)]
                for i, sums in enumerate((a, b, c, d, e, f, g, h)):
                    store(out, (y * columns + xs[i]) * outputs + block * BLOCK, sums)


@inner
def _eight_cells(x: int, last: int) -> tuple[int, ...]:
    first_four = x, min(x + 1, last), min(x + 2, last), min(x + 3, last)
    return (*first_four, min(x + 4, last), min(x + 5, last), min(x + 6, last), min(x + 7, last))
