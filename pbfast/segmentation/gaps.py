"""No-data in a segmentation: it gets the label 0, under a mask, and the data keeps all the others.

The picture is filled where it has no data, and divided as a whole. So a region goes on across a
thin gap, as in a scan with a dead line. A wide gap is fenced off. Afterwards, only the basins
that hold data are counted.
"""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from pbfast.image import resizing
from pbfast.segmentation._merging import relabelled
from pbfast.segmentation.basins import Basins
from pbfast.segmentation.evidence import Evidence, Labels

Mask = NDArray[np.bool_]
Merges = NDArray[np.int32]

_BRIDGED = np.ones((5, 5), np.uint8)  # a gap is thin if this does not fit in, on the map
_COLOR = 255, 0, 255  # far from grey and from most photos
_NO_AREA = 1e-3


def fenced(evidence: Evidence) -> Evidence:
    """With a boundary just inside each wide gap, none within it, and a colour to snap to."""
    if evidence.no_data is None or evidence.picture is None:
        return evidence
    gaps = resizing.nearest(evidence.no_data, evidence.strength.shape).astype(np.uint8)
    wide = cv2.erode(gaps, _BRIDGED)
    fence = wide > cv2.erode(wide, np.ones((3, 3), np.uint8))
    picture = evidence.picture.copy()
    picture[resizing.nearest(wide > 0, evidence.shape) & evidence.no_data] = _COLOR
    return replace(evidence, strength=np.where(wide, fence, evidence.strength), picture=picture)


def data_pixels(basins: Basins, no_data: Mask) -> NDArray[np.intp]:
    return np.bincount(basins.labels[~no_data], minlength=len(basins))


def with_areas_of_data(basins: Basins, no_data: Mask) -> Basins:
    areas = data_pixels(basins, no_data) * (basins.strength.size / no_data.size)
    return replace(basins, areas=np.maximum(areas, _NO_AREA).astype(np.float32))


def among_data(basins: Basins, merges: Merges, no_data: Mask) -> tuple[Labels, Merges, list[int]]:
    """The basins with data, from 1; the merges that join them; and those merges' old places."""
    has_data = data_pixels(basins, no_data) > 0
    numbers = (has_data.cumsum() * has_data).astype(np.int32)
    standing_for = numbers.tolist()  # each region's basin of data, or 0
    pairs, places = [], []
    for place, (kept, absorbed) in enumerate(merges.tolist()):
        first, second = standing_for[kept], standing_for[absorbed]
        standing_for[kept] = first or second
        if first and second:
            pairs.append((first, second))
            places.append(place)
    labels = relabelled(basins.labels, numbers)
    labels[no_data] = 0
    return labels, np.array(pairs, np.int32).reshape(-1, 2), places


def masked(labels: Labels) -> Labels:
    return np.ma.MaskedArray(labels, labels == 0, fill_value=0)
