"""Regions and superpixels: the watershed's basins, merged across their weakest borders first.

The hierarchy is an ultrametric contour map, as in Arbelaez, Maire, Fowlkes and Malik, "Contour
Detection and Hierarchical Image Segmentation", 2011.
"""

from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from pbfast import checks
from pbfast.arrays import Array
from pbfast.detector import Detector
from pbfast.image.pieces import is_batch
from pbfast.image.reading import Image
from pbfast.segmentation import gaps
from pbfast.segmentation._merging import regions_after, relabelled
from pbfast.segmentation.basins import find_basins
from pbfast.segmentation.evidence import (
    Evidence,
    Labels,
    Map,
    NoBatch,
    checked_detector,
    gather,
    labels_like,
)

# `bench/regions.py level` chooses it for the shipped weights.
DEFAULT_LEVEL = 0.28
_CLASSIC_LEVEL = 0.33

_COLOR_WEIGHT = 0.2  # of the distance between two regions' colours, beside their border's strength
_SMALL_AREA = 1000  # in pixels of the detector's coarsest map; smaller regions merge sooner
_CELLS_PER_SUPERPIXEL = 2
_SUPERPIXEL_COLOR_WEIGHT = 0.4
_EVENNESS = 0.01  # added to each border's strength: more gives superpixels of more equal size
_LARGE_SUPERPIXEL = 2.3  # times the mean area; few grow larger


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Nested regions: the finest ones, and the order in which they merge into one."""

    basins: Labels = field(repr=False)  # (H, W)
    merges: NDArray[np.int32] = field(repr=False)  # the kept and the absorbed basin of each merge
    levels: Map = field(repr=False)  # of each merge, rising from 0 to 1
    default_level: float = DEFAULT_LEVEL
    has_no_data: bool = False  # it is basin 0 then, and the last merge takes it in

    @property
    def max_regions(self) -> int:
        return len(self.merges) + 1 - self.has_no_data

    def cut(self, n: int | None = None, *, level: float | None = None) -> Labels:
        """int32 (H, W) labels from 0: exactly `n` regions, or those with borders above `level`."""
        labels = relabelled(self.basins, self.basin_regions(n, level=level))
        return gaps.masked(labels) if self.has_no_data else labels

    def basin_regions(self, n: int | None = None, *, level: float | None = None) -> Labels:
        """Like `cut`, but a label for each basin instead of each pixel."""
        _check_cut(n, level)
        if n is None:
            limit = np.float32(self.default_level if level is None else level)
            n = max(self.max_regions - int(self.levels.searchsorted(limit, "right")), 1)
        elif n > self.max_regions:
            raise ValueError(
                f"n is {n}, but the boundaries divide this picture into at most "
                f"{self.max_regions}; superpixels can divide it further"
            )
        return regions_after(self.merges[: self.max_regions - n], len(self.merges) + 1)

    @cached_property
    def ucm(self) -> Map:
        """float32 (H, W): the level at which the border below or right of each pixel vanishes."""
        ucm = np.zeros(self.basins.shape, np.float32)
        for here, there in (np.s_[:-1, 1:], (np.s_[:, :-1], np.s_[:, 1:])):
            border = self.basins[here] != self.basins[there]
            levels = self._joining_levels(self.basins[here][border], self.basins[there][border])
            ucm[here][border] = np.maximum(ucm[here][border], levels)
        return ucm

    def _joining_levels(self, first: Labels, second: Labels) -> Map:
        """Climbs from each pair of basins until they meet. Small join large, so the tree is low."""
        parents = np.arange(len(self.merges) + 1, dtype=np.int32)
        steps = np.full(len(parents), len(self.merges), np.int32)
        kept, absorbed = self.merges.T
        parents[absorbed] = kept
        steps[absorbed] = np.arange(len(absorbed))

        levels = np.empty(len(first), np.float32)
        pending = np.arange(len(first))
        while len(pending):
            first_is_earlier = steps[first] < steps[second]
            earlier = np.where(first_is_earlier, first, second)
            later = np.where(first_is_earlier, second, first)
            levels[pending] = self.levels[steps[earlier]]
            apart = parents[earlier] != later
            pending, first, second = pending[apart], parents[earlier[apart]], later[apart]
        return levels


@overload
def hierarchy(image: NoBatch = None, **options: Any) -> Hierarchy: ...
@overload
def hierarchy(image: Image, **options: Any) -> Any: ...
def hierarchy(
    image: Image | None = None,
    *,
    boundaries: Image | None = None,
    detector: Detector | None = None,
    **options: Any,
) -> Any:
    """The `Hierarchy` of an image's regions, to cut at several levels; for a batch, a list.

    The arguments are those of `regions`.
    """
    detector = checked_detector("hierarchy", options, detector)
    trees = [hierarchy_of(evidence) for evidence in gather(image, boundaries, detector)]
    return trees if is_batch(image) else trees[0]


def regions(
    image: Image | None = None,
    n: int | None = None,
    *,
    level: float | None = None,
    boundaries: Image | None = None,
    detector: Detector | None = None,
    **options: Any,
) -> Array:
    """An image's regions, as int32 (H, W) labels from 0. Each region is 4-connected.

    If the image has no-data, the labels are masked there, over a 0, and the regions count from 1.
    A region may then go on across a gap.

    Args:
        image: As for `pblite`. A tensor gives a tensor, and a batch (N, H, W).
        n: Exactly so many regions.
        level: Instead of `n`: keep the borders that are stronger than this, from 0 to 1. The
            default gives the regions that agree best with people's.
        boundaries: Your own map, white on black, thin or soft, in place of the detector's. It may
            be smaller than the image. The image may then be left out.
        detector: A `Detector`, in place of the default one.
        options: Those of `pblite`, such as `scale`, `weights` and `bgr`.
    """
    _check_cut(n, level)
    detector = checked_detector("regions", options, detector)
    trees = map(hierarchy_of, gather(image, boundaries, detector))
    return labels_like(image, [tree.cut(n, level=level) for tree in trees])


def superpixels(
    image: Image | None = None,
    n: int = 200,
    *,
    boundaries: Image | None = None,
    detector: Detector | None = None,
    **options: Any,
) -> Array:
    """Exactly `n` pieces of similar size that keep within an image's regions.

    The result and the other arguments are those of `regions`.
    """
    n = checks.integer(n, "n", 1)
    detector = checked_detector("superpixels", options, detector)
    found = [superpixels_of(evidence, n) for evidence in gather(image, boundaries, detector)]
    return labels_like(image, found)


def _check_cut(n: int | None, level: float | None) -> None:
    if n is not None and level is not None:
        raise ValueError("give n or level, not both")
    if n is not None:
        checks.integer(n, "n", 1)
    if level is not None:
        checks.fraction(level, "level")


def hierarchy_of(evidence: Evidence) -> Hierarchy:
    basins = find_basins(gaps.fenced(evidence))
    if evidence.source != "user":
        # A mean of square roots lets the weak stretches of a border count for more.
        graph = basins.graph(np.sqrt(basins.strength), _COLOR_WEIGHT)
        small_area = _SMALL_AREA * evidence.zoom * basins.strength.size / evidence.strength.size
        merges, roots = graph.merge_by_strength(small_area)
        costs = roots**2
    else:  # levels are plain means of the user's values
        merges, costs = basins.graph(basins.strength, color_weight=0).merge_by_strength(0)
    levels = np.maximum.accumulate(costs).clip(0, 1)
    default_level = _CLASSIC_LEVEL if evidence.source == "classic" else DEFAULT_LEVEL
    if evidence.no_data is None:
        return Hierarchy(basins.labels, merges, levels, default_level)
    labels, merges, places = gaps.among_data(basins, merges, evidence.no_data)
    levels = levels[places]
    if root := merges[-1, 0] if len(merges) else labels.max():
        merges, levels = (
            np.r_[merges, np.array([[root, 0]], np.int32)],
            np.r_[levels, np.float32(1)],
        )
    return Hierarchy(labels, merges, levels, default_level, has_no_data=True)


def superpixels_of(evidence: Evidence, n: int) -> Labels:
    no_data, size = evidence.no_data, prod(evidence.shape)
    pixels = size if no_data is None else size - int(no_data.sum())
    if n > pixels:
        raise ValueError(f"n is {n}, but the picture has only {pixels} pixels of data")
    cells = min(_CELLS_PER_SUPERPIXEL * n * size // pixels, size)
    basins = find_basins(gaps.fenced(evidence), at_least=cells)
    if no_data is not None:
        basins = gaps.with_areas_of_data(basins, no_data)
    graph = basins.graph(basins.strength, _SUPERPIXEL_COLOR_WEIGHT)
    large = _LARGE_SUPERPIXEL * basins.strength.size * (pixels / size) / n
    merges, _ = graph.merge_by_volume(n, _EVENNESS, large)
    if no_data is None:
        return relabelled(basins.labels, regions_after(merges, len(basins)))
    labels, merges, _ = gaps.among_data(basins, merges, no_data)
    count = int(labels.max())
    return gaps.masked(relabelled(labels, regions_after(merges[: count - n], count + 1)))
