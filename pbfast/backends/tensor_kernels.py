"""The kernels that torch does its own way: in few operations, with few reads by the host."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pbfast.arrays import constant
from pbfast.backends import disc_filters
from pbfast.backends.portable import PortableKernels, column_pass, window
from pbfast.backends.protocol import MAX_LABELS, DiscOutlines, Indices, SeparableBank


@dataclass(frozen=True)
class Kernels(PortableKernels):
    most_values: int

    def correlate(self, plane: Tensor, bank: SeparableBank, rows: Indices, out: Tensor) -> None:
        out[...] = self._responses(plane, bank, rows, 1)

    def _responses(self, planes: Tensor, bank: SeparableBank, rows: Indices, step: int) -> Tensor:
        lines = column_pass(planes.reshape(-1, *planes.shape[-2:]), bank, rows).movedim(-2, -3)
        taps = constant(planes, bank.rows)[:, None, None]
        terms = functional.conv2d(lines, taps, stride=(1, step), groups=len(taps))
        responses: Tensor = constant(planes, bank.mix) @ terms.flatten(-2)
        return responses.view(*planes.shape[:-2], len(bank.mix), *terms.shape[-2:])

    def hysteresis(
        self, ridges: Tensor, high: float, low: float, thresholds: int, out: Tensor
    ) -> None:
        """The chains are the components of a graph, with a node for each weak pixel and level."""
        padded = functional.pad(ridges, (1, 1, 1, 1))
        width, values = padded.shape[-1], padded.flatten()
        is_weak = values / low >= 1
        (places,) = is_weak.nonzero(as_tuple=True)
        neighbours = places[:, None] + constant(ridges, np.array([1, width - 1, width, width + 1]))
        first, direction = is_weak[neighbours].nonzero(as_tuple=True)
        second = torch.searchsorted(places, neighbours[first, direction])

        steps = torch.arange(1, thresholds + 1, device=ridges.device)[:, None]
        strengths = values[places]
        weak, strong = strengths / low >= steps, strengths / high >= steps
        level, link = (weak[:, first] & weak[:, second]).nonzero(as_tuple=True)
        start = level * len(places)
        roots = _components(weak.numel(), start + first[link], start + second[link])
        anchors = torch.zeros_like(roots).scatter_add_(0, roots, strong.flatten().long())
        kept = (anchors[roots] > 0).view(weak.shape).sum(0) / thresholds
        out[...] = values.zero_().scatter_(0, places, kept).view(padded.shape)[..., 1:-1, 1:-1]

    def half_disc_grid(self, labels: Tensor, discs: DiscOutlines, top: int, out: Tensor) -> None:
        filters = constant(out, disc_filters.filters(discs))
        rows, columns = out.shape[-2:]
        maps, counts = _numbered(window(labels, filters.shape[-1] // 2, 2 * top, 2 * rows - 1))
        per_label = maps.shape[1] * rows * columns * filters.shape[0] * filters.shape[1]
        step = max(self.most_values // per_label, 1)
        for plane, count, result in zip(maps, counts, out.unbind(-4), strict=True):
            chi = out.new_zeros(())
            for first in range(0, count, step):
                counted = torch.arange(first, min(first + step, count), device=out.device)
                chi = chi + disc_filters.chi_squared(plane, counted, filters)
            result[...] = chi.clamp(max=1).view(result.shape)

    def _chi_squared(
        self, labels: Tensor, discs: DiscOutlines, top: int, wanted: Tensor, pooled: bool
    ) -> Tensor:
        """One scatter counts each disc's labels by ring and wedge; one product sums the halves."""
        cell, halves = (constant(labels, table) for table in disc_filters.cells(discs))
        radii, sides, cells = halves.shape
        side = len(cell)
        maps, counts = _numbered(window(labels, side // 2, top, wanted.shape[-2]))
        squares = (maps * cells).unfold(2, side, 1).unfold(3, side, 1)
        centres = wanted.reshape(-1, *wanted.shape[-2:]).nonzero()
        chi: Tensor = halves.new_empty(len(maps), radii, sides - 1, len(centres))
        one = halves.new_ones(1)
        for around, count, result in zip(squares, counts, chi, strict=True):
            step = max(self.most_values // max(count * cells, side * side), 1)
            for first in range(0, len(centres), step):
                bins = (around[centres[first : first + step].unbind(1)] + cell).flatten(1)
                histograms = halves.new_zeros(len(bins), count * cells)
                histograms.scatter_add_(1, bins, one.expand(bins.shape))
                sums = halves.flatten(0, 1) @ histograms.view(-1, cells).T
                differences, totals = sums.view(radii, sides, -1, count).split([sides - 1, 1], 1)
                terms = differences.square_().div_(totals.clamp_(min=1))
                result[..., first : first + step] = terms.sum(-1)
        chi = chi.div_(constant(labels, discs.areas)[:, None, None]).clamp_(max=1)
        return chi.sum(1, keepdim=True) if pooled else chi


def _numbered(labels: Tensor) -> tuple[Tensor, list[int]]:
    """(..., maps, H, W) labels as (maps, N, H, W) without gaps, and how many each map has."""
    maps = labels.reshape(-1, *labels.shape[-3:]).transpose(0, 1)
    flat = maps.long().flatten(1)
    present = flat.new_zeros(len(maps), MAX_LABELS).scatter_(1, flat, 1)
    running = present.cumsum(1)
    numbered = (running - 1).int().gather(1, flat).view(maps.shape)
    return numbered, running[:, -1].tolist()


def _components(nodes: int, first: Tensor, second: Tensor) -> Tensor:
    """Each node's root, given the two ends of each link.

    In each round, trees hook onto a linked tree with a lower root, and are then flattened by
    pointer jumping. Rounds and jumps thus grow with the logarithm of a chain's length.
    """
    roots = torch.arange(nodes, device=first.device)
    while len(first):
        roots.scatter_reduce_(0, first.maximum(second), first.minimum(second), "amin")
        while not torch.equal(roots, jumped := roots[roots]):
            roots = jumped[jumped]
        first, second = roots[first], roots[second]
        (apart,) = (first != second).nonzero(as_tuple=True)
        first, second = first[apart], second[apart]
    return roots
