"""Thin maps as pictures for the eye: brighter, and with lines that show at the size of a screen."""

from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast.image import reading
from pbfast.image.formats import wide_lines
from pbfast.image.value_range import for_display
from pbfast.lines.thinning import brightened

Grey = NDArray[np.uint8]

_SIDE_A_RADIUS = 750  # lines gain a pixel on each side for so many pixels of the picture's side
_MOST_COVER = 0.2  # the share of a picture up to which boundaries widen; more would merge them
_WIDEST = 100  # pixels; the time grows with the square of the width
_INK = np.array([255, 0, 80], np.float32)
_SOLID_AT = 204  # the grey from which a line hides the photo


def visible(pb: NDArray[np.float32], threshold: float, width: float = 0) -> Grey:
    """White lines on black. Those at the threshold are mid-grey."""
    lines = np.flatnonzero(pb > 0)
    grey = np.zeros(pb.shape, np.uint8)
    grey.put(lines, np.ceil(255 * brightened(pb.take(lines), threshold)).clip(max=255))
    return wide_lines.combined(grey, widened(grey, width))


def widened(grey: Grey, width: float = 0) -> Grey:
    """Each line with its own brightness, at this width or else one that suits the picture."""
    if not width:
        strong = max(int(np.count_nonzero(grey > 127)), 1)
        widest = _MOST_COVER * grey.size / strong
        width = 1 + 2 * int(min(sqrt(grey.size) / _SIDE_A_RADIUS, (widest - 1) / 2))
    if (pixels := round(width)) < 2:
        return grey
    if pixels > _WIDEST:
        raise ValueError(f"--line-width is {pixels} pixels, and a PNG takes {_WIDEST} at most")
    import cv2

    offsets = np.arange(pixels) - (pixels - 1) / 2
    disc = np.hypot(offsets[:, None], offsets) < pixels / 2
    return np.asarray(cv2.dilate(grey, disc.astype(np.uint8)))


def over_photo(grey: Grey, picture: NDArray[Any]) -> NDArray[np.uint8]:
    """The lines in red, the more opaque the brighter they are."""
    photo = for_display(reading.pixels(picture)).copy()
    if np.ma.is_masked(picture):  # what was filled in is no part of the photo
        photo[np.atleast_3d(np.ma.getmaskarray(picture))[..., 0]] = 0
    lines = grey > 0
    opacity = np.minimum(grey[lines, None] / np.float32(_SOLID_AT), 1)
    under = photo[lines]
    photo[lines] = np.rint(under + opacity * (_INK - under))
    return photo
