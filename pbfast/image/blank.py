"""Telling a blank picture, which must not be stretched, from a dim one or a mask, which must."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast.backends.formulas import LUMA

WIDEST = 85  # levels; with more, the stretch leaves a step of one level too weak to be a boundary
LOUDEST_NOISE = 32  # levels between pixels that are two rows apart; more is part of a picture

_FAINTEST_EDGE = 2.6  # levels of grey, in a clean picture
_CERTAIN_EDGE = 6  # levels of any channel; JPEG rounds colour more coarsely than grey
_ABOVE_NOISE = 7  # an edge's height, in units of the picture's median step
_JPEG_BLOCK = 8  # pixels a side
_BUSIEST_MASK = 0.12  # the share of a label map's pixels that may differ from a neighbour


def is_blank(levels: NDArray[np.uint8], may_be_labels: bool) -> bool:
    """Whether (H, W, C) levels hold only smooth shading, rounding and noise."""
    return not (_has_edge(levels) or (may_be_labels and _is_label_map(levels)))


def _has_edge(levels: NDArray[np.uint8]) -> bool:
    if max(levels.shape[:2]) < 64:  # too small to tell
        return True
    if np.abs(levels[2:].astype(np.int16) - levels[:-2]).max(initial=0) > LOUDEST_NOISE:
        return True
    for steps in _steps(levels):
        grey = np.abs(steps @ LUMA if steps.shape[2] == 3 else steps)
        if np.abs(steps).max() > _CERTAIN_EDGE:
            return True
        if grey.max() > max(_FAINTEST_EDGE, _ABOVE_NOISE * np.median(grey)):
            return True
    return False


def _steps(levels: NDArray[np.uint8]) -> Iterator[NDArray[Any]]:
    """The steps down and across between squares of 16 pixels, then of 64, 256 and so on."""
    import cv2

    reduced: NDArray[Any] = levels.astype(np.float32)
    while max(reduced.shape[:2]) >= 64:
        size = [max(side // 4, 1) for side in reduced.shape[1::-1]]
        reduced = cv2.resize(reduced, size, interpolation=cv2.INTER_AREA)
        squares = np.atleast_3d(cv2.blur(reduced, (4, 4)))
        for means in (squares, squares.swapaxes(0, 1)):
            if len(means) > 12:
                inner, outer = means[8:-4] - means[4:-8], means[12:] - means[:-12]
                # A slope gives three times as much between the outer squares, and a step the same.
                yield (3 * inner - outer) / 2


def _is_label_map(levels: NDArray[np.uint8]) -> bool:
    """Flat regions, neither in the order of a ramp nor in the blocks of a JPEG."""
    import cv2

    plane = levels.sum(2, np.int16)
    jumps = np.abs(np.diff(plane, axis=0)), np.abs(np.diff(plane.T, axis=0))
    if 2 * max(jump.max(initial=0) for jump in jumps) < np.ptp(plane):
        return False
    changes = sum(map(np.count_nonzero, jumps))
    if levels.max() > 1 and changes > 2 * _BUSIEST_MASK * plane.size:
        return False
    on_grid = sum(np.count_nonzero(jump[_JPEG_BLOCK - 1 :: _JPEG_BLOCK]) for jump in jumps)
    if on_grid < 2 * changes / _JPEG_BLOCK:  # twice what chance gives
        return True
    objects = (plane != np.median(plane)).view(np.uint8)
    areas = cv2.connectedComponentsWithStats(objects, connectivity=4)[2][1:, cv2.CC_STAT_AREA]
    if levels.max() <= 1 and len(areas) < 3:
        return True
    return bool(len(areas) == 0 or np.median(areas) >= 4 * _JPEG_BLOCK**2)
