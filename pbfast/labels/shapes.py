"""Boxes, polygons and masks as pixels. Each is held in its own window, so many are cheap.

Coordinates are x and y, with the image's corner at (0, 0) and the first pixel's centre at 0.5.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Picture = NDArray[Any]
Size = tuple[int, ...]  # height and width

_FARTHEST = 10  # a polygon's corner, divided by the image's longer side


class Shape(NamedTuple):
    size: Size  # of the image that it was drawn on
    window: tuple[slice, slice]
    mask: Picture  # bool, within the window
    is_box: bool = False  # it only surrounds its object

    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def whole(self) -> Picture:
        """The mask at the image's size."""
        whole = np.zeros(self.size, bool)
        whole[self.window] = self.mask
        return whole


def of_mask(mask: Picture, size: Size | None = None, top: int = 0, left: int = 0) -> Shape:
    """The mask may be a patch of an image of this size, and reach beyond it."""
    size = size or mask.shape
    mask = mask[max(-top, 0) : max(size[0] - top, 0), max(-left, 0) : max(size[1] - left, 0)]
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    if not len(rows):
        return nothing(size)
    tight = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].astype(bool)
    y, x = max(top, 0) + int(rows[0]), max(left, 0) + int(columns[0])
    return Shape(size, np.s_[y : y + tight.shape[0], x : x + tight.shape[1]], tight)


def nothing(size: Size) -> Shape:
    return Shape(size, np.s_[0:0, 0:0], np.zeros((0, 0), bool))


def box(size: Size, corners: ArrayLike) -> Shape:
    """Around these corners, in any order."""
    points = _points(corners)
    left, top = points.min(0).clip(0, size[::-1]).round().astype(int).tolist()
    right, bottom = points.max(0).clip(0, size[::-1]).round().astype(int).tolist()
    mask = np.broadcast_to(True, (bottom - top, right - left))
    return Shape(size, np.s_[top:bottom, left:right], mask, is_box=True)


def polygon(size: Size, corners: ArrayLike) -> Shape:
    from pycocotools import mask as run_lengths

    points = _points(corners)
    if len(points) < 3:
        return nothing(size)
    # pycocotools walks along every edge, so a wild number would take it all time and memory.
    if np.abs(points).max() > _FARTHEST * max(size):
        raise ValueError("a corner lies far outside the image")
    around = box(size, [points.min(0) - 1, points.max(0) + 1])
    if not around.mask.size:
        return nothing(size)
    top, left = (span.start for span in around.window)
    points = np.trunc(5 * points + 0.5) / 5  # as it would round them before the shift
    encoded = run_lengths.frPyObjects([(points - (left, top)).ravel().tolist()], *around.mask.shape)
    return of_mask(run_lengths.decode(encoded)[..., 0], size, top, left)


def ellipse(size: Size, centre: ArrayLike, radii: ArrayLike) -> Shape:
    turn = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    return polygon(size, np.c_[np.cos(turn), np.sin(turn)] * np.asarray(radii) + centre)


def joined(size: Size, parts: Sequence[Shape], holes: bool = False) -> Shape:
    """The parts as one shape. With `holes`, a part cuts out of the others what it overlaps."""
    if len(parts) == 1:
        return parts[0]
    whole = np.zeros(size, bool)
    for part in parts:
        within = whole[part.window]
        within[:] = within ^ part.mask if holes else within | part.mask
    return of_mask(whole)._replace(is_box=all(part.is_box for part in parts))


def without(shape: Shape, others: Iterable[Shape]) -> Shape:
    for other in others:
        shape = of_mask(shape.whole() & ~other.whole())._replace(is_box=shape.is_box)
    return shape


def regions(numbers: Picture) -> Iterator[tuple[int, Shape]]:
    """Each number of a map, apart from 0, with its pixels."""
    from scipy import ndimage

    for number, window in enumerate(ndimage.find_objects(numbers), 1):
        if window:
            yield number, Shape(numbers.shape, window, numbers[window] == number)


def _points(corners: ArrayLike) -> NDArray[np.float64]:
    points = np.array(corners, float).reshape(-1, 2)
    if not np.isfinite(points).all():
        raise ValueError("a corner is not a number")
    return points
