"""The borders, colours and areas of a label map's regions."""

import numpy as np
from numpy.typing import NDArray

from pbfast.segmentation._watershed import color_sums
from pbfast.segmentation.evidence import Labels, Map, Picture


def borders(labels: Labels) -> NDArray[np.bool_]:
    """The pixels whose neighbour below or to the right is in another region."""
    labels, found = np.asarray(labels), np.zeros(labels.shape, bool)
    found[:-1] = labels[1:] != labels[:-1]
    found[:, :-1] |= labels[:, 1:] != labels[:, :-1]
    return found


def mean_colors(labels: Labels, picture: Picture) -> Picture:
    """(count, 3), for labels from 0 without gaps and an RGB picture."""
    if picture.shape != (*labels.shape, 3):
        raise ValueError(f"labels of {labels.shape} do not fit a picture of {picture.shape}")
    colors, _ = colors_and_areas(np.asarray(labels), int(np.asarray(labels).max()) + 1, picture)
    if np.ma.is_masked(labels):
        colors[0] = 0  # no-data is black
    return colors.round().astype(np.uint8)


def colors_and_areas(labels: Labels, count: int, picture: Picture) -> tuple[Map, Map]:
    """Each label's mean RGB, and its number of pixels."""
    sums = color_sums(labels, count, picture).astype(np.float32)
    return sums[:, :3] / sums[:, 3:], sums[:, 3].copy()
