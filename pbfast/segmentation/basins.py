"""The small pieces that regions and superpixels are merged from: a watershed of the boundary map.

A large picture is halved until it has about the map's size, and the basins are found there. They
are then doubled back, step by step, and at each step their borders snap to the picture's colours.
"""

from dataclasses import dataclass
from math import ceil, floor, log2, prod, sqrt

import numpy as np
from numpy.typing import NDArray

from pbfast.image import resizing
from pbfast.segmentation import _merging, _watershed
from pbfast.segmentation.evidence import Evidence, Labels, Map
from pbfast.segmentation.measures import colors_and_areas

# Rows: brightness, red against green, and yellow against blue. Black and white are 1 apart.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32) / 255
_CHROMA_WEIGHT = 2.5

_CELL_PIXELS = 16  # a grid that is finer than this needs a finer map
_SWEEPS = 2  # each moves a border by up to a pixel
_SMOOTHNESS = 10  # levels of colour that one neighbour in the same basin is worth
# At its own resolution the detector is the better judge. It is overruled only on a clear boundary,
# and only for a pixel whose colour is far nearer to the other side's.
_CLEAR = 0.3
_CAUTION = 4
_TIE_BREAK = 2**-9  # less than a step of an 8-bit map


@dataclass(frozen=True, eq=False)
class Basins:
    labels: Labels  # at the picture's size; each is 4-connected
    strength: Map  # at the size that the basins were found at
    halvings: int  # from the first of these sizes to the second
    colors: Map  # (count, 3): mean RGB
    areas: Map  # in pixels of `strength`

    def __len__(self) -> int:
        return len(self.areas)

    def graph(self, strength: Map, color_weight: float) -> _merging.Graph:
        weights = color_weight * np.array([1, _CHROMA_WEIGHT, _CHROMA_WEIGHT], np.float32)
        colors = self.colors @ _OPPONENTS.T * weights
        return _merging.Graph(self.labels, strength, self.halvings, colors, self.areas)


def find_basins(evidence: Evidence, at_least: int = 1) -> Basins:
    """A grid of `at_least` cells splits the basins, which makes them many and small enough."""
    halvings = _halvings(evidence, at_least)
    strength = resizing.resampled(evidence.strength, evidence.shape, halvings)
    relief = _without_plateaus(strength) if evidence.source == "user" else strength
    labels, count = _watershed.basins(relief, *_grid(strength.shape, at_least))

    if evidence.picture is None:
        areas = np.bincount(labels.ravel()).astype(np.float32)
        return Basins(labels, strength, 0, np.zeros((count, 3), np.float32), areas)

    pyramid = resizing.pyramid(evidence.picture, halvings)
    picture = pyramid.pop()
    colors, areas = colors_and_areas(labels, count, picture)
    if evidence.source != "user":
        _watershed.Snapper(labels, colors, picture, _SMOOTHNESS, _CAUTION).sweep(strength > _CLEAR)
    for picture in reversed(pyramid):
        labels = _doubled(labels, picture.shape[:2])
        snapper = _watershed.Snapper(labels, colors, picture, _SMOOTHNESS, caution=1)
        for _ in range(_SWEEPS):
            snapper.sweep()
        colors, _ = colors_and_areas(labels, count, picture)
    return Basins(labels, strength, halvings, colors, areas)


def _halvings(evidence: Evidence, cells: int) -> int:
    wanted_pixels = max(evidence.strength.size, _CELL_PIXELS * cells)
    zoom = sqrt(prod(evidence.shape) / wanted_pixels)
    return max(floor(log2(zoom) + 0.25), 0)


def _without_plateaus(strength: Map) -> Map:
    """Thin and binary maps are mostly level. Sloping away from the lines closes gaps in them."""
    from scipy import ndimage

    if not strength.any():
        return strength
    slope = ndimage.gaussian_filter(strength, 2)
    slope -= ndimage.distance_transform_edt(strength == 0)
    relief: Map = strength + _TIE_BREAK * slope
    return relief


def _grid(shape: tuple[int, ...], cells: int) -> tuple[Map, Map]:
    """Walls between rows and between columns, around at least so many nearly square cells."""
    height, width = shape
    rows = min(max(round(sqrt(cells * height / width)), ceil(cells / width)), height, cells)
    return _walls(height, rows), _walls(width, min(ceil(cells / rows), width))


def _walls(length: int, parts: int) -> Map:
    walls = np.zeros(length + 1, np.float32)
    walls[np.arange(parts + 1) * length // parts] = np.inf
    return walls


def _doubled(labels: Labels, shape: tuple[int, ...]) -> Labels:
    doubled: NDArray[np.int32] = np.empty(shape, np.int32)
    doubled[::2, ::2] = labels
    doubled[::2, 1::2] = labels[:, : shape[1] // 2]
    doubled[1::2] = doubled[:-1:2]
    return doubled
