"""Reading segmentations to score: label maps, and BSDS's hierarchies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast.image.formats import matrices
from pbfast.labels.cleaning import numbered, stored
from pbfast.scoring.truth import has_suffix
from pbfast.segmentation.evidence import Labels
from pbfast.segmentation.merging import Hierarchy


def segmentation(given: Any) -> Hierarchy | Labels:
    if isinstance(given, Hierarchy):
        return given
    if has_suffix(given, ".mat") and "ucm2" in (variables := matrices.variables(given)):
        return _from_ucm2(variables["ucm2"])
    return numbered(stored(given))


def _from_ucm2(ucm2: NDArray[Any]) -> Hierarchy:
    """A hierarchy in BSDS's form: (2H + 1, 2W + 1), with the borders' levels between the pixels."""
    from scipy import ndimage
    from scipy.cluster.hierarchy import DisjointSet

    basins = numbered(ndimage.label(ucm2 == 0)[0][1::2, 1::2, None])
    first = np.r_[basins[:-1].ravel(), basins[:, :-1].ravel()]
    second = np.r_[basins[1:].ravel(), basins[:, 1:].ravel()]
    between = np.r_[ucm2[2:-1:2, 1::2].ravel(), ucm2[1::2, 2:-1:2].ravel()]
    (borders,) = np.nonzero(first != second)
    pairs = first[borders].astype(np.int64) << 32 | second[borders]
    borders = borders[np.unique(pairs, return_index=True)[1]]

    regions = DisjointSet(range(basins.max() + 1))
    merges, levels = [], []
    for i in borders[np.argsort(between[borders])]:
        a, b = regions[first[i]], regions[second[i]]
        if regions.merge(a, b):
            merges.append((a, b) if regions[a] == a else (b, a))
            levels.append(between[i])
    return Hierarchy(basins, np.array(merges, np.int32).reshape(-1, 2), np.array(levels, "f4"))
