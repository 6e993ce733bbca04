"""An image with its labelled objects, whatever the format of the labels."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MIN_PIXELS = 150  # of an object

Picture = NDArray[Any]
Objects = Iterable[tuple[Picture, str]]  # each mask, with its class


class Scene(NamedTuple):
    image: Path
    split: str | None  # None if the data does not say
    objects: Callable[[Picture], Objects]  # given the image's pixels


def box_mask(shape: tuple[int, ...], corners: Sequence[float]) -> Picture:
    """For (left, top, right, bottom) in pixels, which may reach beyond the image."""
    if not np.isfinite(corners).all():
        raise ValueError("a corner of a box is not a number")
    left, top, right, bottom = (max(round(value), 0) for value in corners)
    mask = np.zeros(shape[:2], bool)
    mask[top:bottom, left:right] = True
    return mask
