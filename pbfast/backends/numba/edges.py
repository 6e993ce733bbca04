"""The kernels that work pixel by pixel: colour, ridges, hysteresis and suppression."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from pbfast.backends.formulas import LUMA, TIE, TO_XYZ
from pbfast.backends.numba.compiler import fills, inner, kernel, reads
from pbfast.backends.numba.convolve import reflected
from pbfast.backends.numba.vectors import line
from pbfast.backends.protocol import Floats

_F = np.float32  # a bare constant would widen the arithmetic to float64


@inner
def _compress(x: _F) -> _F:
    """CIELAB's cube root, by Newton's method on x^(-1/3) from a third of the exponent."""
    r = np.int32(0x54A21D2A - np.int32(_F(_F(x).view(np.int32)) * _F(1 / 3))).view(np.float32)
    for _ in range(3):
        r *= _F(4 / 3) - (x * _F(1 / 3) * r) * (r * r)
    return x * r * r if x > _F(216 / 24389) else x * _F(841 / 108) + _F(4 / 29)


@kernel(reads(3, types.uint8), reads(2), types.boolean, fills(3))
def color_planes(rgb: NDArray[np.uint8], tones: Floats, lab: bool, out: Floats) -> None:
    encoded, linear = line(tones[0]), line(tones[1])
    for y in range(len(rgb)):
        grey, first, second, third = (
            line(out[0, y]),
            line(out[1, y]),
            line(out[2, y]),
            line(out[3, y]),
        )
        for x in range(len(grey)):
            r, g, b = rgb[y, x, 0], rgb[y, x, 1], rgb[y, x, 2]
            grey[x] = _F(LUMA[0]) * encoded[r] + _F(LUMA[1]) * encoded[g] + _F(LUMA[2]) * encoded[b]
            first[x], second[x], third[x] = linear[r], linear[g], linear[b]
        for x in range(len(grey) if lab else 0):
            g, r, b = second[x], first[x] - second[x], third[x] - second[x]
            fx = _compress(g + _F(TO_XYZ[0][0]) * r + _F(TO_XYZ[0][1]) * b)
            fy = _compress(g + _F(TO_XYZ[1][0]) * r + _F(TO_XYZ[1][1]) * b)
            fz = _compress(g + _F(TO_XYZ[2][0]) * r + _F(TO_XYZ[2][1]) * b)
            first[x], second[x] = _F(1.16) * fy - _F(0.16), _F(10) * (fx - fy)
            third[x] = _F(4) * (fy - fz)


@kernel(reads(4), types.float32, fills(2))
def thin(gradients: Floats, floor: float, out: Floats) -> None:
    channels, _, rows, width = gradients.shape
    squares, slopes = np.zeros((2, rows, width), _F), np.zeros((2, rows, width), _F)
    energy = np.empty((rows, width + 2), _F)
    for y in range(rows):
        for c in range(channels):
            for axis in range(2):
                g, square, slope = line(gradients[c, axis, y]), squares[axis, y], slopes[axis, y]
                for x in range(width):
                    square[x] += g[x] * g[x]
                    slope[x] += g[x] * abs(g[x])
        inside = energy[y, 1:]
        for x in range(width):
            inside[x] = squares[0, y, x] + squares[1, y, x]
        energy[y, 0], energy[y, -1] = inside[reflected(-1, width)], inside[reflected(width, width)]
    for y in range(1, rows - 1):
        left, centre, right = energy[y], energy[y, 1:], energy[y, 2:]
        above, below, target = energy[y - 1, 1:], energy[y + 1, 1:], line(out[y - 1])
        for x in range(width):
            here = centre[x]
            across = _crest(here, left[x], right[x], slopes[0, y, x])
            down = _crest(here, above[x], below[x], slopes[1, y, x])
            kept = (across if squares[0, y, x] >= squares[1, y, x] else down) & (
                here >= floor * floor
            )
            target[x] = np.sqrt(min(here, _F(1))) if kept else _F(0)


@inner
def _crest(here: _F, before: _F, after: _F, slope: _F) -> np.bool:
    up, down = after if slope > 0 else before, before if slope > 0 else after
    return (here > up * _F(TIE)) & (here * _F(TIE) >= down)


@kernel(reads(2), types.float32, types.float32, types.intp, fills(2))
def hysteresis(ridges: Floats, high: float, low: float, thresholds: int, out: Floats) -> None:
    """A pixel takes a neighbour's level, up to the number of low thresholds that it passes."""
    (height, width), most = ridges.shape, _F(thresholds)
    pitch = width + 1
    size = (height + 2) * pitch + 1
    level, cap, waiting = (
        np.zeros(size, np.uint8),
        np.zeros(size, np.uint8),
        np.zeros(size, np.bool),
    )
    for y in range(height):
        row, strong, weak = (
            line(ridges[y]),
            level[(y + 1) * pitch + 1 :],
            cap[(y + 1) * pitch + 1 :],
        )
        for x in range(width):
            strong[x], weak[x] = (
                np.int32(min(row[x] / high, most)),
                np.int32(min(row[x] / low, most)),
            )
    stack = np.empty(size, np.uint32)
    for seed in range(size):
        stack[0], depth = seed, int(level[seed] > 0)
        while depth:
            depth -= 1
            at = np.intp(stack[depth])
            waiting[at] = False
            for i in range(9):
                near = np.uintp(at + (i // 3 - 1) * pitch + i % 3 - 1)
                offered = min(level[at], cap[near])
                if offered > level[near]:
                    level[near] = offered
                    if not waiting[near]:
                        waiting[near], stack[depth], depth = True, near, depth + 1
    for y in range(height):
        row, strong = line(out[y]), level[(y + 1) * pitch + 1 :]
        for x in range(width):
            row[x] = _F(strong[x]) / most


@inner
def _peak(before: _F, after: _F, beside: _F, opposite: _F, slack: float) -> np.bool:
    """Each argument is how far a pixel lies above a neighbour: two on the axis, two across it."""
    bend = before + after
    sharp = (_F(4) * bend > abs(beside + opposite)) & (
        bend + slack > _F(0.5) * abs(beside - opposite)
    )
    return (before > 0) & (after >= 0) & sharp


@kernel(reads(2), types.float32, types.float32, types.intp, fills(2))
def peaks(values: Floats, floor: float, slack: float, top: int, out: Floats) -> None:
    height, width = values.shape
    left, right = np.zeros(width, _F), np.zeros(width, _F)
    for y in range(top, top + len(out)):
        step = int(0 < y < height - 1)
        row, above, below = line(values[y]), line(values[y - step]), line(values[y + step])
        middle, after, to_left, to_right = row[1:], row[2:], left[1:], right[1:]
        for x in range(width - 2):
            to_left[x], to_right[x] = middle[x] - row[x], middle[x] - after[x]
        target = line(out[y - top])
        for x in range(width):
            here, up, down = row[x], row[x] - above[x], row[x] - below[x]
            kept = _peak(left[x], right[x], up, down, slack) | _peak(
                up, down, left[x], right[x], slack
            )
            target[x] = min(here, _F(1)) if kept & (here >= floor) else _F(0)
