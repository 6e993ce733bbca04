"""The kernels in NumPy: with `portable`, the specification that the others are tested against."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from pbfast.backends.portable import PortableKernels, column_pass, count_type, window
from pbfast.backends.protocol import DiscOutlines, Floats, Indices, Labels, SeparableBank

_TILE = 64  # columns and labels of half discs done at once, to stay in cache


class Kernels(PortableKernels):
    def correlate(self, plane: Floats, bank: SeparableBank, rows: Indices, out: Floats) -> None:
        windows = sliding_window_view(column_pass(plane, bank, rows), plane.shape[1], axis=2)
        terms = [np.einsum("t,ytx->yx", row, windows[:, t]) for t, row in enumerate(bank.rows)]
        out[...] = np.tensordot(bank.mix, terms, 1)

    def hysteresis(
        self, ridges: Floats, high: float, low: float, thresholds: int, out: Floats
    ) -> None:
        strong, weak = ridges / np.float32(high), ridges / np.float32(low)
        kept = np.zeros(ridges.shape, np.uint8)
        for level in range(1, thresholds + 1):
            chains, count = ndimage.label(weak >= level, np.ones((3, 3)))
            anchored = np.zeros(count + 1, np.uint8)
            anchored[chains[strong >= level]] = 1
            kept += anchored[chains]
        out[...] = kept / np.float32(thresholds)

    def _chi_squared(
        self, labels: Labels, discs: DiscOutlines, top: int, wanted: NDArray[np.bool], pooled: bool
    ) -> Floats:
        reach, (rows, width) = discs.radii.max(), wanted.shape
        chi = np.zeros((len(labels), *discs.counts.shape[:2], rows, width), np.float32)
        for sums, plane in zip(chi, window(labels, reach, top - 1, rows + 1), strict=True):
            for left in range(0, width, _TILE):
                tile = plane[:, left : left + _TILE + 2 * reach]
                present = np.unique(tile)
                for first in range(0, len(present), _TILE):
                    one_hot = tile[..., None] == present[first : first + _TILE]
                    prefix = one_hot.cumsum(0, count_type(discs))
                    corners = sliding_window_view(prefix, (2 * reach + 2, 2 * reach + 1), (0, 1))
                    sums[..., left : left + _TILE] += _terms(corners, discs)
        chosen: Floats = np.minimum(chi[..., wanted], 1)
        return chosen.sum(1, keepdims=True) if pooled else chosen

    def convolve_cells(
        self, window: Floats, kernel: Floats, stride: int, dilation: int, out: Floats
    ) -> None:
        """`inference.portable.Convolve`."""
        _, size, _, terms, _ = kernel.shape
        span = dilation * (size - 1) + 1
        views = sliding_window_view(window[..., :terms], (span, span), (0, 1))
        taps = views[::stride, ::stride, :, ::dilation, ::dilation][:, : out.shape[1]]
        out[...] = np.tensordot(taps, kernel, ([3, 4, 2], [1, 2, 3])).reshape(out.shape)


def _terms(corners: NDArray[np.signedinteger], discs: DiscOutlines) -> Floats:
    """(radii, orientations, rows, columns) from prefix sums (rows, columns, labels, dy, dx)."""
    radii, orientations, _ = discs.counts.shape
    reach = discs.radii.max()
    sets = iter(np.split(discs.offsets, discs.counts.cumsum()[:-1]))

    def next_sum() -> NDArray[np.signedinteger]:
        """Over the next set of corners: for a wedge, and for the one opposite."""
        total = np.zeros((2, *corners.shape[:3]), corners.dtype)
        for dy, dx in next(sets):
            total[0] += corners[..., reach + dy, reach + dx]
            total[1] -= corners[..., reach + 1 - dy, reach - dx]
        return total

    chi = np.empty((radii, orientations, *corners.shape[:2]), np.float32)
    rays = np.zeros((orientations + 1, 2, *corners.shape[:3]), corners.dtype)
    wedges = np.empty_like(rays[1:])
    for r in range(radii):
        for k in range(orientations):
            rays[k + 1] += next_sum()
            wedges[k] = rays[k + 1] - rays[k] + next_sum() - next_sum()
        g, h = wedges.sum(0, dtype=np.float32)
        difference, weight = g - h, 1 / (np.maximum(g + h, 1) * discs.areas[r])
        for k, (leaving, entering) in enumerate(wedges):
            chi[r, k - orientations // 2] = np.vecdot(difference * weight, difference)
            difference -= np.float32(2) * (leaving - entering)
    return chi
