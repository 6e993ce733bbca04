"""Reading segmentations to score: label maps, and BSDS's ground truth and hierarchies."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast.image import reading
from pbfast.image.formats import matrices
from pbfast.scoring.labels import cleaned, stored
from pbfast.segmentation.evidence import Labels
from pbfast.segmentation.merging import Hierarchy


def segmentation(given: Any) -> Hierarchy | Labels:
    if isinstance(given, Hierarchy):
        return given
    if _is_mat_file(given) and "ucm2" in (variables := matrices.variables(given)):
        return _from_ucm2(variables["ucm2"])
    return numbered(given)


def numbered(label_map: reading.Image) -> Labels:
    """A map's values or colours, numbered from 0 without gaps."""
    return _numbered(stored(label_map))


def _numbered(values: NDArray[Any]) -> Labels:
    labels = np.zeros(values.shape[:2], np.int64)
    for channel in np.moveaxis(values, -1, 0):
        levels = np.unique(channel)
        labels = labels * len(levels) + levels.searchsorted(channel)
    if values.shape[-1] > 1:
        labels = np.unique(labels).searchsorted(labels)
    return labels.astype(np.int32)


def annotators(truth: Any, shape: tuple[int, ...]) -> list[Labels]:
    """Each annotator's label map, checked against the shape of the image."""
    found = [_numbered(cleaned(one)) for one in _label_maps(truth, shape)]
    if not found:
        raise ValueError("it has no ground truth")
    for labels in found:
        if labels.shape != shape:
            raise ValueError(f"it has shape {shape}, but its ground truth has {labels.shape}")
    return found


def _from_ucm2(ucm2: NDArray[Any]) -> Hierarchy:
    """A hierarchy in BSDS's form: (2H + 1, 2W + 1), with the borders' levels between the pixels."""
    from scipy import ndimage
    from scipy.cluster.hierarchy import DisjointSet

    basins = numbered(ndimage.label(ucm2 == 0)[0][1::2, 1::2])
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


def _label_maps(truth: Any, shape: tuple[int, ...]) -> list[Any]:
    if _is_mat_file(truth) and "groundTruth" in (variables := matrices.variables(truth)):
        cells = variables["groundTruth"].ravel()
        if not all("Segmentation" in (cell.dtype.names or ()) for cell in cells):
            raise ValueError(f"{truth} has no groundTruth.Segmentation")
        return [cell["Segmentation"][0, 0] for cell in cells]
    is_stack = len(getattr(truth, "shape", ())) == 3 and tuple(truth.shape[1:]) == shape
    if is_stack or isinstance(truth, list | tuple):
        return [one for part in truth for one in _label_maps(part, shape)]
    return [truth]


def _is_mat_file(given: object) -> bool:
    return isinstance(given, str | os.PathLike) and Path(given).suffix.lower() == ".mat"
