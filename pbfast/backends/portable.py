"""The kernels that are the same array operations in NumPy and in torch, with any batch axes."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from pbfast import arrays
from pbfast.arrays import Array, beside, mirror, namespace
from pbfast.backends.protocol import DiscOutlines, Floats, Indices, SeparableBank, SpectralBank

LUMA = 0.299, 0.587, 0.114
# From linear sRGB, relative to white: X, Y and Z are green, plus these times the excess over it
# of red and of blue.
TO_XYZ = (0.433953, 0.189828), (0.212671, 0.072169), (0.017758, 0.872766)
TIE = 1.0002  # squared magnitudes this close count as equal


class PortableKernels(ABC):
    """`protocol.Backend` says what each public method computes."""

    @abstractmethod
    def correlate(self, plane: Array, bank: SeparableBank, rows: Indices, out: Array) -> None: ...

    @abstractmethod
    def _chi_squared(
        self, labels: Array, discs: DiscOutlines, top: int, wanted: Array, pooled: bool
    ) -> Array:
        """(maps, radii, orientations, pixels) at the pixels that a band's mask wants.

        `labels` is (maps, H, W). With `pooled`, the sum over radii stands in for them.
        """

    def color_planes(self, rgb: Array, tones: Floats, lab: bool, out: Array) -> None:
        xp = namespace(rgb)
        levels = xp.moveaxis(xp.astype(rgb, xp.int32), -1, 0)
        encoded, color = (tone[levels] for tone in beside(rgb, tones))
        out[..., 0, :, :] = sum(share * c for share, c in zip(LUMA, encoded, strict=True))
        if lab:
            red, green, blue = color[0] - color[1], color[1], color[2] - color[1]
            xyz = xp.stack([green + r * red + b * blue for r, b in TO_XYZ])
            root = xp.abs(xyz) ** (1 / 3)
            x, y, z = xp.where(xyz > 216 / 24389, root, xyz * (841 / 108) + 4 / 29)
            color = xp.stack([1.16 * y - 0.16, 10 * (x - y), 4 * (y - z)])
        out[..., 1:, :, :] = xp.moveaxis(color, 0, -3)

    def correlate_blocks(self, plane: Array, bank: SpectralBank, top: int, out: Array) -> None:
        forward, taps, inverse = (beside(plane, matrix) for matrix in bank)
        (valid, n), reach, width = inverse.shape, taps.shape[2] // 4, plane.shape[1]
        xs = mirror(np.arange(-reach, reach + 1)[:, None] + np.arange(width), width)
        for y in range(0, out.shape[1], valid):
            ys = mirror(top + y - (n - valid) // 2 + np.arange(n), len(plane))
            windows = (forward @ plane[beside(plane, ys)])[:, beside(plane, xs)]
            products = (taps @ windows.reshape(n // 2, -1, width)).reshape(n // 2, -1, 2, width)
            responses = inverse @ products.swapaxes(0, 1).reshape(-1, n, width)
            out[:, y : y + valid] = responses[:, : out.shape[1] - y]

    def label_responses(
        self, plane: Array, bank: SeparableBank, centres: Array, step: int, top: int, out: Array
    ) -> None:
        *batch, rows, _ = out.shape
        responses = arrays.empty(plane, (*batch, len(bank.mix), rows, plane.shape[-1]))
        self.correlate(plane, bank, step * np.arange(top, top + rows), responses)
        points = responses[..., ::step].reshape(*batch, len(bank.mix), -1).mT
        labels = arrays.empty(plane, points.shape[:-1], "uint16")
        self.nearest(points, centres, labels)
        out[...] = labels.reshape(out.shape)

    def nearest(self, points: Array, centres: Array, out: Array) -> None:
        out[...] = _nearest(points, centres)

    def seed_centres(self, points: Array, sample: Indices, draws: Floats, centres: Array) -> int:
        xp = namespace(points)
        x, shares = points[..., beside(points, sample), :], beside(points, draws)
        distances = xp.full_like(x[..., None, :, 0], xp.inf)
        candidates, found = x[..., :1, :], xp.ones_like(x[..., 0, 0], dtype=xp.int32)
        for c in range(min(centres.shape[-2], len(sample))):
            if c:
                running = xp.cumulative_sum(arrays.widened(distances), axis=-1)
                found = found + (running[..., 0, -1] > 0)
                drawn = xp.sum(running <= shares[c, :, None] * running[..., -1:], axis=-1)
                candidates = xp.take_along_axis(x, drawn[..., None] % len(sample), axis=-2)
            gaps = x[..., None, :, :] - candidates[..., None, :]
            trials = xp.minimum(distances, xp.sum(gaps * gaps, axis=-1))
            best = xp.argmin(xp.sum(arrays.widened(trials), axis=-1), axis=-1)[..., None, None]
            centres[..., c : c + 1, :] = xp.take_along_axis(candidates, best, axis=-2)
            distances = xp.take_along_axis(trials, best, axis=-2)
        return int(xp.min(found))

    def minibatches(
        self, points: Array, order: Indices, batch: int, memory: float, centres: Array
    ) -> None:
        xp = namespace(points)
        indices, numbers = beside(points, order), beside(points, np.arange(centres.shape[-2]))
        counts = xp.zeros_like(centres[..., :1])
        for first in range(0, len(order), batch):
            x = points[..., indices[first : first + batch], :]
            labels = _nearest(x, centres)
            members = xp.astype(labels[..., None, :] == numbers[:, None], xp.float32)
            counts += xp.sum(members, axis=-1, keepdims=True)
            gaps = x - xp.take_along_axis(centres, labels[..., None], axis=-2)
            centres += members @ gaps / counts.clip(min=1)
            counts *= memory

    def ridges(
        self, planes: Array, bank: SeparableBank, floor: float, top: int, out: Array
    ) -> None:
        rows = mirror(np.arange(top - 1, top + out.shape[-2] + 1), planes.shape[-2])
        gradients = arrays.empty(planes, (*planes.shape[:-2], 2, len(rows), out.shape[-1]))
        for c in range(planes.shape[-3]):
            self.correlate(planes[..., c, :, :], bank, rows, gradients[..., c, :, :, :])
        self._thin(gradients, floor, out)

    def _thin(self, gradients: Array, floor: float, out: Array) -> None:
        """The ridges of (C, 2, rows, W) gradients, which have a row of margin above and below."""
        xp, width = namespace(out), out.shape[-1]
        square_x, square_y = xp.moveaxis(xp.sum(gradients * gradients, axis=-4), -3, 0)
        slopes = xp.sum(gradients * xp.abs(gradients), axis=-4)[..., 1:-1, :]
        energy = (square_x + square_y)[..., beside(out, mirror(np.arange(-1, width + 1), width))]
        here = energy[..., 1:-1, 1:-1]
        along_x = (square_x >= square_y)[..., 1:-1, :]
        before = xp.where(along_x, energy[..., 1:-1, :-2], energy[..., :-2, 1:-1])
        after = xp.where(along_x, energy[..., 1:-1, 2:], energy[..., 2:, 1:-1])
        rising = xp.where(along_x, slopes[..., 0, :, :], slopes[..., 1, :, :]) > 0
        up, down = xp.where(rising, after, before), xp.where(rising, before, after)
        kept = (here > up * TIE) & (here * TIE >= down) & (here >= floor**2)
        out[...] = xp.sqrt(here.clip(max=1)) * kept

    def half_disc_gradient(self, labels: Array, discs: DiscOutlines, top: int, out: Array) -> None:
        xp = namespace(out)
        wanted = xp.ones_like(out[..., 0, 0, :, :], dtype=xp.bool)
        chi = self._chi_squared(labels[..., None, :, :], discs, top, wanted, False)[0]
        out[...] = xp.moveaxis(chi.reshape(*chi.shape[:2], *wanted.shape), (0, 1), (-4, -3))

    def half_disc_grid(self, labels: Array, discs: DiscOutlines, top: int, out: Array) -> None:
        xp, (*batch, maps, _, rows, columns) = namespace(out), out.shape
        wanted = xp.zeros_like(labels[..., 0, : 2 * rows - 1, :], dtype=xp.bool)
        wanted[..., ::2, ::2] = True
        chi = self._chi_squared(labels, discs, 2 * top, wanted, False)
        out[...] = xp.moveaxis(chi.reshape(maps, -1, *batch, rows, columns), (0, 1), (-4, -3))

    def half_disc_product(self, labels: Array, discs: DiscOutlines, top: int, out: Array) -> None:
        xp, wanted = namespace(out), out != 0
        chi = self._chi_squared(labels, discs, top, wanted, True)[:, 0]
        out[wanted] *= (xp.mean(xp.max(chi, axis=1), axis=0) / len(discs.radii)).clip(max=1)

    def peaks(self, values: Array, floor: float, slack: float, top: int, out: Array) -> None:
        xp = namespace(values)
        # The rise over each neighbour, along x and along y.
        before, after = (xp.stack([xp.zeros_like(values)] * 2) for _ in range(2))
        for rise, beyond in ((before, slice(None, -2)), (after, slice(2, None))):
            rise[0, ..., 1:-1] = values[..., 1:-1] - values[..., beyond]
            rise[1, ..., 1:-1, :] = values[..., 1:-1, :] - values[..., beyond, :]
        bend, slope = before + after, xp.abs(before - after) / 2
        crest = (before > 0) & (after >= 0) & (4 * bend > xp.abs(xp.flip(bend, axis=0)))
        crest &= bend + slack > xp.flip(slope, axis=0)
        kept = values.clip(max=1) * ((crest[0] | crest[1]) & (values >= floor))
        out[...] = kept[..., top : top + out.shape[-2], :]


def column_pass(plane: Array, bank: SeparableBank, rows: Indices) -> Array:
    """(rows, terms, W and the row filters' margins): each term's column filter applied."""
    (_, height), (_, width) = bank.columns.shape, bank.rows.shape
    ys = mirror(rows[:, None] + np.arange(height) - height // 2, plane.shape[-2])
    xs = mirror(np.arange(plane.shape[-1] + width - 1) - width // 2, plane.shape[-1])
    windows = plane[..., beside(plane, ys), :]
    return (beside(plane, bank.columns[bank.sources]) @ windows)[..., beside(plane, xs)]


def window(labels: Array, reach: int, top: int, rows: int) -> Array:
    """A band of maps with a mirrored margin."""
    ys = mirror(np.arange(top - reach, top + rows + reach), labels.shape[-2])
    xs = mirror(np.arange(-reach, labels.shape[-1] + reach), labels.shape[-1])
    return labels[..., beside(labels, ys), :][..., beside(labels, xs)]


def count_type(discs: DiscOutlines) -> np.dtype[np.signedinteger]:
    """Prefix sums may wrap: a wedge's count is right as long as it fits."""
    return np.min_scalar_type(-discs.wedge_area - 1)


def _nearest(points: Array, centres: Array) -> NDArray[np.intp]:
    xp = namespace(points)
    origin = xp.mean(centres, axis=-2, keepdims=True)
    moved = centres - origin
    sizes = xp.sum(moved * moved, axis=-1)
    # A spare centre repeats the one before it, and must not win by rounding.
    sizes[..., 1:][xp.all(centres[..., 1:, :] == centres[..., :-1, :], axis=-1)] = xp.inf
    scores = (points - origin) @ (-2 * moved.mT)
    scores += sizes[..., None, :]
    labels: NDArray[np.intp] = xp.argmin(scores, axis=-1)
    return labels
