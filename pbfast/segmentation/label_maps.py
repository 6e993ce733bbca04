"""What pictures and scores need to know of a label map."""

import numpy as np
from numpy.typing import NDArray

from pbfast.segmentation._watershed import color_sums
from pbfast.segmentation.evidence import Labels, Picture


def borders(labels: Labels) -> NDArray[np.bool_]:
    """The pixels whose neighbour below or to the right is in another region."""
    found = np.zeros(labels.shape, bool)
    found[:-1] = labels[1:] != labels[:-1]
    found[:, :-1] |= labels[:, 1:] != labels[:, :-1]
    return found


def mean_colors(labels: Labels, picture: Picture) -> Picture:
    """(count, 3), for labels from 0 without gaps and an RGB picture."""
    if picture.shape != (*labels.shape, 3):
        raise ValueError(f"labels of {labels.shape} do not fit a picture of {picture.shape}")
    sums = color_sums(labels, int(labels.max()) + 1, picture)
    colors: Picture = np.rint(sums[:, :3] / sums[:, 3:]).astype(np.uint8)
    return colors
