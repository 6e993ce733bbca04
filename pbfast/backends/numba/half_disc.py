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
from pbfast.backends.numba.convolve import aligned_zeros, reflected
from pbfast.backends.numba.vectors import (
    SLOTS,
    as_type_of,
    as_unsigned,
    joined,
    like,
    load_slots,
    store,
    total,
    where_less,
)
from pbfast.backends.protocol import MAX_LABELS, Floats, Indices, Labels

_TILE = 32
_WEDGE = 4 * SLOTS  # two values for each of two discs
_Counts = NDArray[np.signedinteger]
_Pair = tuple[int, int]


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
    rays = aligned_zeros(orientations * _WEDGE, example.dtype)[: orientations * _WEDGE]
    wedges = aligned_zeros(len(areas) * orientations * _WEDGE, example.dtype)
    terms = aligned_zeros(2 * orientations * SLOTS, np.float32)
    owned = aligned_zeros(maps * SLOTS, np.float32)
    slots, numbers = np.empty((maps, side, side), np.int32), np.empty(MAX_LABELS, np.int32)
    firsts, places = np.zeros(maps + 1, np.intp), np.zeros(height, np.intp)
    for y in range(1, height):
        places[y] = places[y - 1]
        for x in range(width):
            places[y] += wanted[y - 1, x]

    pixels = np.empty((_TILE * _TILE + 1, 2), np.intp)  # places in the table and in `out`
    for y0 in range(0, height, _TILE):
        for x0 in range(0, width, _TILE):
            rows, columns, count = min(_TILE, height - y0), min(_TILE, width - x0), 0
            for y in range(rows):
                for x in range(columns):
                    pixels[count, 0] = (y + reach) * pitch + (x + reach) * SLOTS
                    pixels[count, 1] = places[y0 + y]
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
                for i in range(0, count, 2):
                    centres = pixels[i, 0], pixels[min(i + 1, count - 1), 0]
                    _count(prefix, centres, pitch, offsets, sizes, rays, wedges)
                    for disc in range(min(count - i, 2)):
                        _compare(wedges, disc, areas, terms, owned, out, pixels[i + disc, 1])


@inner
def _give_slots(
    labels: Labels, top: int, left: int, numbers: Any, window: Any, firsts: Indices
) -> None:
    """Numbers the window's labels without gaps, map after map."""
    maps, rows, columns = window.shape
    for m in range(maps):
        for y in range(rows):
            source = reflected(top + y, labels.shape[1])
            for x in range(columns):
                label = labels[m, np.uintp(source), np.uintp(reflected(left + x, labels.shape[2]))]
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
    prefix: _Counts, centres: _Pair, pitch: int, offsets: Indices, first: int, count: int
) -> Any:
    """For a wedge and for the one opposite, whose outline is turned and so has the other sign."""
    near = far = like(_both(prefix, 0, 0), 0)
    for i in range(count):
        offset = offsets[np.uintp(first + i)]
        near += _both(prefix, centres[0] + offset, centres[1] + offset)
        far -= _both(prefix, centres[0] + pitch - offset, centres[1] + pitch - offset)
    return near, far


@inner
def _both(counts: _Counts, first: int, second: int) -> Any:
    return joined(load_slots(counts, first), load_slots(counts, second))


@inner
def _count(
    prefix: _Counts,
    centres: _Pair,
    pitch: int,
    offsets: Indices,
    sizes: Indices,
    rays: _Counts,
    wedges: _Counts,
) -> None:
    """Two discs share the short loops. `wedges` gets each less its opposite, then their sum."""
    zero, first, orientations = like(_both(prefix, 0, 0), 0), 0, len(rays) // _WEDGE
    for r in range(len(sizes) // (3 * orientations)):
        ray = opposite = zero
        for k in range(orientations):
            at, wedge = k * _WEDGE, r * orientations + k
            longer = sizes[np.uintp(3 * wedge)]
            more, less = sizes[np.uintp(3 * wedge + 1)], sizes[np.uintp(3 * wedge + 2)]
            near, far = zero - ray, zero - opposite
            ray, opposite = _corner_sums(prefix, centres, pitch, offsets, first, longer)
            if r:
                ray += _both(rays, at, at + SLOTS)
                opposite += _both(rays, at + 2 * SLOTS, at + 3 * SLOTS)
            store(rays, at, joined(ray, opposite))
            a, b = _corner_sums(prefix, centres, pitch, offsets, first + longer, more)
            c, d = _corner_sums(prefix, centres, pitch, offsets, first + longer + more, less)
            first += longer + more + less
            near, far = near + ray + a - c, far + opposite + b - d
            store(wedges, wedge * _WEDGE, joined(near - far, near + far))


@inner
def _compare(
    wedges: _Counts, disc: int, areas: Floats, terms: Floats, owned: Floats, out: Floats, pixel: int
) -> None:
    """`terms` holds each orientation's sum over radii, and then each wedge less its opposite."""
    maps, kept_radii, orientations, _ = out.shape
    zero, one, moved = like(load_slots(wedges, 0), 0), np.float32(1), orientations * SLOTS
    pooling = kept_radii < len(areas)
    direct = maps == 1 and not pooling
    for r in range(len(areas)):
        gap, both = as_type_of(zero, one), as_unsigned(zero)
        for k in range(orientations):
            at = (r * orientations + k) * _WEDGE + disc * SLOTS
            difference = as_type_of(load_slots(wedges, at), one)
            store(terms, moved + k * SLOTS, difference)
            gap += difference
            both += as_unsigned(load_slots(wedges, at + 2 * SLOTS))
        weight, ones = as_type_of(both, one), like(gap, 1)
        weight = ones / (where_less(weight, ones, ones, weight) * areas[r])
        radius = np.uintp(min(r, kept_radii - 1))
        for k in range(orientations):
            term = gap * weight * gap
            gap -= load_slots(terms, moved + k * SLOTS) * 2
            if direct:
                out[0, radius, k - orientations // 2, np.uintp(pixel)] += total(term)
                continue
            if r and pooling:
                term += load_slots(terms, k * SLOTS)
            store(terms, k * SLOTS, term)
        if direct or (pooling and r + 1 < len(areas)):
            continue
        for m in range(maps):
            mine = load_slots(owned, m * SLOTS)
            for k in range(orientations):
                value = total(load_slots(terms, k * SLOTS) * mine)
                out[m, radius, k - orientations // 2, np.uintp(pixel)] += value
