"""Half-disc chi-squared at chosen pixels, a label to a lane, from prefix sums down the columns.

A wedge costs one addition for each corner of its outline. Turning the diameter moves one wedge
from each half to the other and leaves g + h as it was, so one reciprocal serves all orientations.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import from_dtype, types
from numpy.typing import NDArray

from pbfast.backends.numba.compiler import fills, inner, kernel, reads
from pbfast.backends.numba.convolve import aligned_zeros, mirror
from pbfast.backends.numba.vectors import (
    SLOTS,
    as_type_of,
    like,
    load_slots,
    store,
    total,
    where_less,
)
from pbfast.backends.protocol import MAX_LABELS, Floats, Indices, Labels

_TILE = 32
_Counts = NDArray[np.signedinteger]


@cache
def chi_squared(count: np.dtype[np.signedinteger]) -> Callable[..., None]:
    """The kernel for counts of one type."""
    return kernel(
        reads(3, types.uint16), reads(2, types.intp), reads(1, types.intp), reads(1), types.intp,
        types.intp, reads(2, types.boolean), reads(1, from_dtype(count)), fills(4),
    )(_chi_squared)  # fmt: skip


def _chi_squared(
    labels: Labels,
    corners: Indices,
    sizes: Indices,
    areas: Floats,
    reach: int,
    top: int,
    wanted: NDArray[np.bool],
    example: _Counts,
    out: Floats,
) -> None:
    """Adds to `out`, which has the wanted pixels in reading order."""
    (height, width), (maps, _, orientations, _) = wanted.shape, out.shape
    side = _TILE + 2 * reach
    pitch = (side | 1) * SLOTS  # an odd pitch spreads the rows over the cache's sets
    offsets = np.empty(len(corners), np.intp)
    for i in range(len(corners)):
        offsets[i] = corners[i, 0] * pitch + corners[i, 1] * SLOTS
    prefix = aligned_zeros((min(_TILE, height) + 2 * reach + 1) * pitch, example.dtype)
    one_hot = aligned_zeros((SLOTS + 1) * SLOTS, example.dtype)
    for slot in range(SLOTS):
        one_hot[slot * SLOTS + slot] = 1
    wedges = aligned_zeros(3 * orientations * SLOTS, example.dtype)
    terms = aligned_zeros(orientations * SLOTS, np.float32)
    owned = aligned_zeros(maps * SLOTS, np.float32)
    slots, numbers = np.empty((maps, side, side), np.int32), np.empty(MAX_LABELS, np.int32)
    firsts, places = np.zeros(maps + 1, np.intp), np.zeros(height, np.intp)
    for y in range(1, height):
        places[y] = places[y - 1]
        for x in range(width):
            places[y] += wanted[y - 1, x]

    pixels = np.empty((_TILE * _TILE + 1, 3), np.intp)
    for y0 in range(0, height, _TILE):
        for x0 in range(0, width, _TILE):
            rows, columns, count = min(_TILE, height - y0), min(_TILE, width - x0), 0
            for y in range(rows):
                for x in range(columns):
                    pixels[count, 0], pixels[count, 1], pixels[count, 2] = y, x, places[y0 + y]
                    count += wanted[y0 + y, x0 + x]
                    places[y0 + y] += wanted[y0 + y, x0 + x]
            if not count:
                continue
            window = slots[:, : rows + 2 * reach, : columns + 2 * reach]
            _give_slots(labels, top + y0 - reach, x0 - reach, numbers, window, firsts)
            for base in range(0, firsts[maps], SLOTS):
                for m in range(maps):
                    for slot in range(SLOTS):
                        owned[m * SLOTS + slot] = firsts[m] <= base + slot < firsts[m + 1]
                _sum_columns(window, base, one_hot, prefix, pitch)
                for i in range(count):
                    at = (pixels[i, 0] + reach) * pitch + (pixels[i, 1] + reach) * SLOTS
                    _disc(
                        prefix,
                        at,
                        pitch,
                        offsets,
                        sizes,
                        areas,
                        wedges,
                        terms,
                        owned,
                        out,
                        pixels[i, 2],
                    )


@inner
def _give_slots(
    labels: Labels, top: int, left: int, numbers: Any, window: Any, firsts: Indices
) -> None:
    """Numbers the window's labels without gaps, map after map."""
    maps, rows, columns = window.shape
    for m in range(maps):
        for y in range(rows):
            source = mirror(top + y, labels.shape[1])
            for x in range(columns):
                label = labels[m, np.uintp(source), np.uintp(mirror(left + x, labels.shape[2]))]
                window[m, y, x], numbers[label] = label, -1
        given = firsts[m]
        for y in range(rows):
            for x in range(columns):
                label = np.uintp(window[m, y, x])
                if numbers[label] < 0:
                    numbers[label], given = given, given + 1
                window[m, y, x] = numbers[label]
        firsts[m + 1] = given


@inner
def _sum_columns(window: Any, base: int, one_hot: _Counts, prefix: _Counts, pitch: int) -> None:
    for y in range(window.shape[1]):
        for x in range(window.shape[2]):
            counts = load_slots(prefix, y * pitch + x * SLOTS)
            for m in range(len(window)):
                slot = np.intp(min(np.uintp(window[m, y, x] - base), np.uintp(SLOTS)))
                counts += load_slots(one_hot, slot * SLOTS)
            store(prefix, (y + 1) * pitch + x * SLOTS, counts)


@inner
def _corner_sums(
    prefix: _Counts, at: int, pitch: int, offsets: Indices, first: int, count: int
) -> Any:
    """For a wedge and for the one opposite, whose outline is turned and so has the other sign."""
    near = far = like(load_slots(prefix, 0), 0)
    for i in range(count):
        offset = offsets[np.uintp(first + i)]
        near += load_slots(prefix, at + offset)
        far -= load_slots(prefix, at + pitch - offset)
    return near, far


@inner
def _disc(
    prefix: _Counts,
    at: int,
    pitch: int,
    offsets: Indices,
    sizes: Indices,
    areas: Floats,
    wedges: _Counts,
    terms: Floats,
    owned: Floats,
    out: Floats,
    pixel: int,
) -> None:
    """`wedges` keeps each wedge's ray, the ray opposite, and the wedge less its opposite."""
    maps, kept_radii, orientations, _ = out.shape
    zero, first, one = like(load_slots(prefix, 0), 0), 0, np.float32(1)
    for r in range(len(areas)):
        ray = opposite = zero
        difference = both = as_type_of(zero, np.int32(0))
        for k in range(orientations):
            place, size = 3 * k * SLOTS, np.uintp(3 * (r * orientations + k))
            near, far = zero - ray, zero - opposite
            ray, opposite = _corner_sums(prefix, at, pitch, offsets, first, sizes[size])
            first += sizes[size]
            if r:
                ray += load_slots(wedges, place)
                opposite += load_slots(wedges, place + SLOTS)
            store(wedges, place, ray)
            store(wedges, place + SLOTS, opposite)
            more, less = sizes[size + np.uintp(1)], sizes[size + np.uintp(2)]
            a, b = _corner_sums(prefix, at, pitch, offsets, first, more)
            c, d = _corner_sums(prefix, at, pitch, offsets, first + more, less)
            first += more + less
            near, far = near + ray + a - c, far + opposite + b - d
            store(wedges, place + 2 * SLOTS, near - far)
            difference += as_type_of(near - far, np.int32(0))
            both += as_type_of(near, np.int32(0)) + as_type_of(far, np.int32(0))
        gap, weight = as_type_of(difference, one), as_type_of(both, one)
        ones = like(gap, 1)
        weight = ones / (where_less(weight, ones, ones, weight) * areas[r])
        for k in range(orientations):
            term = gap * gap * weight
            if r and kept_radii == 1:
                term += load_slots(terms, k * SLOTS)
            store(terms, k * SLOTS, term)
            gap -= as_type_of(load_slots(wedges, (3 * k + 2) * SLOTS), one) * 2
        if kept_radii == 1 and r + 1 < len(areas):
            continue
        for m in range(maps):
            mine, radius = load_slots(owned, m * SLOTS), np.uintp(min(r, kept_radii - 1))
            for k in range(orientations):
                value = total(load_slots(terms, k * SLOTS) * mine)
                out[m, radius, k - orientations // 2, np.uintp(pixel)] += value
