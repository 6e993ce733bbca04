"""How well regions and superpixels agree with people's, as in the BSDS500 benchmark."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast import checks
from pbfast.image import reading
from pbfast.labels.cleaning import numbered, stored
from pbfast.scoring.truth import Truth, label_maps, named, paired
from pbfast.segmentation import label_files
from pbfast.segmentation.evidence import Labels
from pbfast.segmentation.measures import borders
from pbfast.segmentation.merging import Hierarchy

_Doubles = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Measure:
    ods: float  # at the level that is best for the whole set
    ois: float  # at each image's own best level
    level: float  # that of `ods`
    curve: _Doubles = field(repr=False)  # the set's value at each level


@dataclass(frozen=True, eq=False)
class RegionScore:
    covering: Measure  # of people's regions by ours: their best overlaps, weighted by area
    rand_index: Measure  # the share of pairs of pixels that both put together, or both apart
    variation: Measure  # of information, in bits; lower is better
    levels: _Doubles = field(repr=False)


@dataclass(frozen=True)
class SuperpixelScore:
    accuracy: float  # achievable: the share of pixels that lie in their superpixel's main region
    recall: float  # the share of people's borders that lie near a superpixel's
    count: float  # of superpixels in an image


def score_regions(
    segmentations: Iterable[Any], truths: Iterable[Truth], *, thresholds: int = 99
) -> RegionScore:
    """Score regions: `.covering`, `.rand_index` and `.variation`, each with `.ods` and `.ois`.

    Args:
        segmentations: For each image, a `Hierarchy`, a BSDS .mat file with `ucm2`, or a label map,
            which scores the same at every level.
        truths: For each image, a list of label maps, one an annotator; one map; or a BSDS .mat.
        thresholds: How many levels, evenly spaced between 0 and 1.
    """
    count = checks.integer(thresholds, "thresholds", 1, 9999)
    levels = np.arange(1, count + 1) / (count + 1)
    values, drawn_pixels = [], []
    for i, (given, truth) in enumerate(paired(segmentations, truths)):
        with named(given, i):
            found = label_files.segmentation(given)
            finest = found.basins if isinstance(found, Hierarchy) else found
            people = label_maps(truth, finest.shape)
        overlaps = _Overlaps.of(finest, people)
        if isinstance(found, Hierarchy):
            values.append(list(_measures_at(levels, found, overlaps)))
        else:
            values.append([overlaps.measures()] * count)
        drawn_pixels.append(finest.size * len(people))

    covering, rand_index, variation = np.moveaxis(np.array(values), -1, 0)
    return RegionScore(
        _summary(covering, levels, weights=drawn_pixels),
        _summary(rand_index, levels),
        _summary(variation, levels, lower_is_better=True),
        levels,
    )


def score_superpixels(
    labels: Iterable[reading.Image], truths: Iterable[Truth], *, distance: int = 2
) -> SuperpixelScore:
    """Score label maps as superpixels. Each value is a mean over annotators, then over images.

    Args:
        labels: A label map for each image.
        truths: As for `score_regions`.
        distance: How many rows and columns away a border still counts as recalled.
    """
    from scipy.ndimage import maximum_filter

    window = 2 * checks.integer(distance, "distance", 0) + 1
    values = []
    for i, (given, truth) in enumerate(paired(labels, truths)):
        with named(given, i):
            pieces = numbered(stored(given))
            people = label_maps(truth, pieces.shape)
        near = maximum_filter(borders(pieces), window)
        recalls = [near[drawn].mean() if drawn.any() else 1 for drawn in map(borders, people)]
        values.append([_Overlaps.of(pieces, people).accuracy(), np.mean(recalls), pieces.max() + 1])
    return SuperpixelScore(*np.mean(values, axis=0).tolist())


@dataclass(frozen=True, eq=False)
class _Overlaps:
    """How many pixels each of our regions shares with each region of each annotator, if any."""

    ours: NDArray[Any]
    theirs: NDArray[Any]  # numbered through all annotators
    pixels: _Doubles
    annotator: NDArray[np.intp]  # of each of their regions

    @classmethod
    def of(cls, labels: Labels, people: list[Labels]) -> "_Overlaps":
        counts = [int(one.max()) + 1 for one in people]
        # Runs of pixels on which nothing changes are counted at once.
        changes = np.diff(labels.ravel(), prepend=-1) != 0
        for one in people:
            changes[1:] |= one.ravel()[1:] != one.ravel()[:-1]
        starts = np.flatnonzero(changes)
        theirs = [one.ravel()[starts] + sum(counts[:i]) for i, one in enumerate(people)]
        return cls._summed(
            np.tile(labels.ravel()[starts], len(people)),
            np.concatenate(theirs),
            np.tile(np.diff(starts, append=labels.size), len(people)),
            np.repeat(np.arange(len(people)), counts),
        )

    @classmethod
    def _summed(
        cls, ours: NDArray[Any], theirs: NDArray[Any], pixels: NDArray[Any], annotator: NDArray[Any]
    ) -> "_Overlaps":
        from scipy.sparse import csr_array

        table = csr_array((pixels.astype(np.float64), (ours, theirs))).tocoo()
        return cls(table.row, table.col, table.data, annotator)

    def merged(self, regions: Labels) -> "_Overlaps":
        return self._summed(regions[self.ours], self.theirs, self.pixels, self.annotator)

    def measures(self) -> tuple[float, float, float]:
        """Covering, Rand index and variation of information, each a mean over annotators."""
        people = self.annotator[-1] + 1
        size = self.pixels.sum() / people
        our_areas = np.bincount(self.ours, self.pixels) / people
        their_areas = np.bincount(self.theirs, self.pixels)

        unions = our_areas[self.ours] + their_areas[self.theirs] - self.pixels
        best = np.zeros_like(their_areas)
        np.maximum.at(best, self.theirs, self.pixels / unions)
        covering = (best * their_areas).sum() / (people * size)

        def mismatch(term: Any) -> float:
            """A sum over our regions, plus one over theirs, less twice one over their overlaps."""
            theirs_less_shared = term(their_areas).sum() - 2 * term(self.pixels).sum()
            return float(term(our_areas).sum() + theirs_less_shared / people)

        rand_index = 1 - mismatch(np.square) / max(size * (size - 1), 1)
        variation = mismatch(lambda areas: areas * np.log2(areas)) / size
        return covering, rand_index, variation

    def accuracy(self) -> float:
        largest = np.zeros((self.ours.max() + 1, self.annotator[-1] + 1))
        np.maximum.at(largest, (self.ours, self.annotator[self.theirs]), self.pixels)
        return float(largest.sum() / self.pixels.sum())


def _measures_at(
    levels: _Doubles, tree: Hierarchy, overlaps: _Overlaps
) -> Iterator[tuple[float, float, float]]:
    """Each level's overlaps are summed from those of the level before, which are few."""
    regions = np.arange(len(tree.merges) + 1, dtype=np.int32)
    measures = overlaps.measures()
    for level in levels:
        coarser = tree.basin_regions(level=level)
        if coarser.max() < regions.max():
            parents = np.empty(regions.max() + 1, np.int32)
            parents[regions] = coarser
            regions, overlaps = coarser, overlaps.merged(parents)
            measures = overlaps.measures()
        yield measures


def _summary(
    values: _Doubles,
    levels: _Doubles,
    weights: list[int] | None = None,
    lower_is_better: bool = False,
) -> Measure:
    """From (images, levels) values."""
    curve = np.average(values, axis=0, weights=weights)
    best = curve.argmin() if lower_is_better else curve.argmax()
    each_best = values.min(1) if lower_is_better else values.max(1)
    ois = np.average(each_best, weights=weights)
    return Measure(float(curve[best]), float(ois), float(levels[best]), curve)
