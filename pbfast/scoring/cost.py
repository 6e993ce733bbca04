"""Refusing a map that would take minutes to match, before the matching starts.

The matching distance grows with the image, so the work grows much faster than its area.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# The unit of work is one look at a true and a predicted pixel that are within reach.
_MOST_WORK = 1 << 32
_PAIR_WORK = 16  # to list such a pair; this also bounds the memory
_THINNING_WORK = 8  # for a predicted pixel, at one threshold


def check(passed: NDArray[np.intp], truths: Sequence[NDArray[np.bool_]], distance: float) -> None:
    """`passed` is (H, W): how many of the thresholds each pixel reaches."""
    import cv2

    # A threshold that removes no pixel repeats the last one, at no cost.
    in_use = np.bincount(passed.ravel()) > 0
    in_use[0] = False
    rounds = np.cumsum(in_use, dtype=np.float32)[passed]
    side = 2 * int(distance) + 1
    looks = rounds + np.float32(_PAIR_WORK) * (rounds > 0) + 1
    nearby = cv2.boxFilter(looks, -1, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT)
    matching = np.pi / 4 * sum(float(nearby[truth].sum()) for truth in truths)
    excess = (matching + _THINNING_WORK * float(rounds.sum())) / _MOST_WORK
    if excess > 1:
        raise ValueError(
            f"matching it within {distance:.0f} pixels is {excess:.1f} times the limit of work: "
            "reduce the maps, or use fewer thresholds, a smaller tolerance or suppression"
        )
