"""The kernels that are the same array operations in NumPy and in torch, with any batch axes."""

from abc import ABC, abstractmethod
from math import prod

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array, constant, namespace, reflected, to_device_of
from pbfast.backends import formulas
from pbfast.backends.protocol import DiscOutlines, Floats, Indices, SeparableBank, SpectralBank

_START_WEIGHT = 1e-9  # of a seed among its points: it only keeps a centre without any in place


class PortableKernels(ABC):
    """`protocol.Backend` says what each public method computes."""

    most_values: int = 1 << 21  # in an array whose size also grows with the number of labels

    @abstractmethod
    def correlate(self, plane: Array, bank: SeparableBank, rows: Indices, out: Array) -> None: ...

    @abstractmethod
    def _chi_squared(
        self, labels: Array, discs: DiscOutlines, top: int, wanted: Array, pooled: bool
    ) -> Array:
        """(maps, radii, orientations, pixels) at the pixels that a band's mask wants.

        `labels` is (maps, H, W). With `pooled`, the sum over radii stands in for them.
        """

    def _responses(self, planes: Array, bank: SeparableBank, rows: Indices, step: int) -> Array:
        """(..., filters, rows, W / step) for each of the (..., H, W) planes."""
        out = arrays.empty(planes, (*planes.shape[:-2], len(bank.mix), len(rows), planes.shape[-1]))
        for index in np.ndindex(planes.shape[:-2]):
            self.correlate(planes[index], bank, rows, out[index])
        return out[..., ::step]

    def color_planes(self, rgb: Array, tones: Floats, lab: bool, out: Array) -> None:
        xp = namespace(rgb)
        channels = xp.moveaxis(xp.astype(rgb, xp.int32), -1, 0)
        encoded, color = (list(tone[channels]) for tone in constant(rgb, tones))
        planes = [formulas.luma(encoded), *(formulas.lab(xp, color) if lab else color)]
        for i, plane in enumerate(planes):
            out[..., i, :, :] = plane

    def correlate_blocks(self, plane: Array, bank: SpectralBank, top: int, out: Array) -> None:
        forward, taps, inverse = (to_device_of(plane, matrix) for matrix in bank)
        (valid, n), reach, width = inverse.shape, taps.shape[2] // 4, plane.shape[1]
        xs = reflected(np.arange(-reach, reach + 1)[:, None] + np.arange(width), width)
        for y in range(0, out.shape[1], valid):
            ys = reflected(top + y - (n - valid) // 2 + np.arange(n), len(plane))
            windows = (forward @ plane[to_device_of(plane, ys)])[:, to_device_of(plane, xs)]
            products = (taps @ windows.reshape(n // 2, -1, width)).reshape(n // 2, -1, 2, width)
            responses = inverse @ products.swapaxes(0, 1).reshape(-1, n, width)
            out[:, y : y + valid] = responses[:, : out.shape[1] - y]

    def label_responses(
        self, plane: Array, bank: SeparableBank, centres: Array, step: int, top: int, out: Array
    ) -> None:
        *batch, rows, _ = out.shape
        responses = self._responses(plane, bank, step * np.arange(top, top + rows), step)
        points = responses.reshape(*batch, len(bank.mix), -1).mT
        labels = arrays.empty(plane, points.shape[:-1], "uint16")
        self.nearest(points, centres, labels)
        out[...] = labels.reshape(out.shape)

    def nearest(self, points: Array, centres: Array, out: Array) -> None:
        for part in self._parts(points, centres):
            out[..., part] = formulas.nearest(namespace(points), points[..., part, :], centres)

    def seed_centres(self, points: Array, sample: Indices, draws: Floats, centres: Array) -> Array:
        xp, wide = namespace(points), arrays.widest(points)
        # The axes are the image, the candidate, the point and the dimension.
        x = points[..., to_device_of(points, sample), :].reshape(-1, len(sample), points.shape[-1])
        images = xp.arange(len(x), device=x.device)[:, None]
        seeds, totals = [x[:, :1, None]], []
        distances = _squared_lengths(x[:, None] - seeds[0])
        for shares in to_device_of(points, draws)[
            1 : min(centres.shape[-2], len(sample)), ..., None
        ]:
            running = distances.cumsum(-1, dtype=wide)
            totals.append(running[..., -1:])
            drawn = (running[..., :-1] <= shares * totals[-1]).sum(-1)
            candidates = x[images, drawn][:, :, None]
            trials = xp.minimum(distances, _squared_lengths(x[:, None] - candidates))
            best = trials.sum(-1, dtype=wide).argmin(-1)[:, None]
            seeds.append(candidates[images, best])
            distances = trials[images, best]
        filled = centres[..., : len(seeds), :]
        filled[...] = xp.concat(seeds, axis=1).reshape(filled.shape)
        # A seed is new only if some point was still away from all the earlier ones.
        found = (xp.concat([xp.ones_like(distances[..., :1]), *totals], axis=1) > 0).sum(1)
        return arrays.on_host(found).reshape(points.shape[:-2])[()]

    def minibatches(
        self, points: Array, order: Indices, batch: int, memory: float, centres: Array
    ) -> None:
        xp = namespace(points)
        numbers = xp.arange(centres.shape[-2], device=points.device)[:, None]
        origin = centres[..., :1, :]
        # With a last coordinate of 1, a sum of points ends in their number.
        means = _with_ones(centres - origin)
        sums = _START_WEIGHT * means
        drawn = _with_ones(points[..., to_device_of(points, order), :] - origin)
        for first in range(0, len(order), batch):
            x = drawn[..., first : first + batch, :]
            halves = _squared_lengths(means[..., :-1])[..., None, :] / 2
            for part in self._parts(x, centres):
                labels = (halves - x[..., part, :-1] @ means[..., :-1].mT).argmin(-1)
                members = xp.astype(labels[..., None, :] == numbers, xp.float32)
                sums += members @ x[..., part, :]
            means = sums / sums[..., -1:]
            sums *= memory
        centres[...] = means[..., :-1] + origin

    def _parts(self, points: Array, centres: Array) -> list[slice]:
        """Of the points, so that their distances to all centres fit in memory."""
        step = max(self.most_values // (prod(points.shape[:-2]) * centres.shape[-2]), 1)
        return [slice(first, first + step) for first in range(0, points.shape[-2], step)]

    def ridges(
        self, planes: Array, bank: SeparableBank, floor: float, top: int, out: Array
    ) -> None:
        rows = reflected(np.arange(top - 1, top + out.shape[-2] + 1), planes.shape[-2])
        self._thin(self._responses(planes, bank, rows, 1), floor, out)

    def _thin(self, derivatives: Array, floor: float, out: Array) -> None:
        """The ridges of (C, 2, rows, W) derivatives, which have a row of margin above and below."""
        width = out.shape[-1]
        padded = derivatives[..., constant(out, reflected(np.arange(-1, width + 1), width))]
        along_x, along_y = padded[..., 0, :, :], padded[..., 1, :, :]
        out[...] = formulas.ridges(namespace(out), along_x, along_y, floor)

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
        kept = formulas.peaks(namespace(values), values, floor, slack)
        out[...] = kept[..., top : top + out.shape[-2], :]

    def long_lines(self, thin: Array, reach: int, top: int, out: Array) -> None:
        kept = formulas.long_lines(namespace(thin), thin, reach)
        out[...] = kept[..., top : top + out.shape[-2], :]


def column_pass(plane: Array, bank: SeparableBank, rows: Indices) -> Array:
    """(rows, terms, W and the row filters' margins): each term's column filter applied."""
    (_, height), (_, width) = bank.columns.shape, bank.rows.shape
    ys = reflected(rows[:, None] + np.arange(height) - height // 2, plane.shape[-2])
    xs = reflected(np.arange(plane.shape[-1] + width - 1) - width // 2, plane.shape[-1])
    windows = plane[..., constant(plane, ys), :]
    return (constant(plane, bank.columns[bank.sources]) @ windows)[..., constant(plane, xs)]


def window(labels: Array, reach: int, top: int, rows: int) -> Array:
    """A band of maps with a mirrored margin."""
    ys = reflected(np.arange(top - reach, top + rows + reach), labels.shape[-2])
    xs = reflected(np.arange(-reach, labels.shape[-1] + reach), labels.shape[-1])
    return labels[..., constant(labels, ys), :][..., constant(labels, xs)]


def count_type(discs: DiscOutlines) -> np.dtype[np.signedinteger]:
    """Prefix sums may wrap: a wedge's count is right as long as it fits."""
    return np.min_scalar_type(-discs.wedge_area - 1)


def _squared_lengths(vectors: Array) -> Array:
    return (vectors * vectors).sum(-1)


def _with_ones(points: Array) -> Array:
    xp = namespace(points)
    return xp.concat([points, xp.ones_like(points[..., :1])], axis=-1)
