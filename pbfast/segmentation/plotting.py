"""Lines on paper: lengths with units, and an order that spares the pen."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pbfast.segmentation.curves import Indices, Places

_MILLIMETRES = {"mm": 1, "cm": 10, "in": 25.4, "pt": 25.4 / 72}
_PIXEL = 25.4 / 96  # millimetres, as in SVG
_NEIGHBOURS = 12
_LITTLE_AIR = 0.6  # of the drawn length; a route with more is worth improving
_MOST_REVERSED = 200  # lines at once
_PASSES = 3


@dataclass(frozen=True)
class Length:
    value: float
    on_paper: bool  # the value is in millimetres, or else in pixels

    @classmethod
    def parse(cls, text: str | None, name: str) -> "Length | None":
        if text is None:
            return None
        match = re.fullmatch(r"(\d{1,6}(?:\.\d*)?|\.\d+) *(mm|cm|in|pt|px|)", text.strip().lower())
        if not match or not (float(match[1]) or name == "--shortest"):
            raise ValueError(
                f"{name} must be a length above 0, as 2mm, 1in or 3 (pixels): {text!r}"
            )
        return cls(float(match[1]) * _MILLIMETRES.get(match[2], 1), match[2] in _MILLIMETRES)


@dataclass(frozen=True)
class Page:
    size: Length | None = None  # of the picture's longer side
    line_width: Length | None = None
    shortest: Length | None = None

    @classmethod
    def parse(
        cls, size: str | None = None, line_width: str | None = None, shortest: str | None = None
    ) -> "Page":
        names = "--size", "--line-width", "--shortest"
        return cls(*map(Length.parse, (size, line_width, shortest), names))

    def check(self, format: str) -> None:
        if (self.size or self.line_width) and format not in ("png", "svg"):
            raise ValueError("--size and --line-width are for --format png and svg")
        if self.size and not self.size.on_paper and format == "png":
            raise ValueError("a PNG keeps its pixels: give --size on paper, such as 210mm")
        if self.shortest and format not in ("svg", "geojson"):
            raise ValueError("--shortest is for --format svg and geojson")

    def millimetres_a_pixel(self, shape: tuple[int, ...]) -> float:
        if self.size is None:
            return _PIXEL
        return self.size.value / max(shape) * (1 if self.size.on_paper else _PIXEL)

    def pixels(self, length: Length | None, shape: tuple[int, ...]) -> float:
        """In the picture's pixels; 0 if it is not given."""
        if length is None:
            return 0
        return length.value / (self.millimetres_a_pixel(shape) if length.on_paper else 1)


def pen_order(lines: Sequence[Places]) -> list[tuple[int, int]]:
    """Each line's index and direction, 1 or -1, for a short way through the air."""
    if not lines:
        return []
    ends = np.array([(line[0], line[-1]) for line in lines]).ravel()  # line i has 2i and 2i + 1
    starts = _nearest_first(ends[:, None].view(np.float64))
    drawn = sum(abs(line[1:] - line[:-1]).sum() for line in lines)
    for _ in range(_PASSES):
        if abs(ends[starts[1:]] - ends[starts[:-1] ^ 1]).sum() > _LITTLE_AIR * drawn:
            _reverse_stretches(starts, ends)
    return [(end // 2, -1 if end % 2 else 1) for end in starts.tolist()]


def _reverse_stretches(starts: Indices, ends: Places) -> None:
    """A pass of 2-opt: a stretch of the route is drawn backwards where that shortens it."""
    for i in range(len(starts)):
        stretch = starts[i : i + _MOST_REVERSED]
        first, lasts = ends[stretch[0]], ends[stretch ^ 1]
        following = ends[starts[i + 1 : i + 1 + _MOST_REVERSED]]
        gains = np.zeros(len(stretch))
        gains[: len(following)] = abs(lasts[: len(following)] - following) - abs(first - following)
        if i:
            pen = ends[starts[i - 1] ^ 1]
            gains += abs(pen - first) - abs(pen - lasts)
        if gains[best := gains.argmax()] > 0:
            stretch[: best + 1] = stretch[best::-1] ^ 1


def _nearest_first(ends: NDArray[np.float64]) -> Indices:
    """The end at which each line starts: from the top left, always on to the nearest one."""
    from scipy.spatial import KDTree

    left = np.arange(len(ends))
    tree = KDTree(ends)
    nearby = tree.query(ends, min(_NEIGHBOURS, len(ends)))[1].tolist()
    is_free, order = np.ones(len(ends) // 2, bool), []
    pen, candidates = np.zeros(2), list[int]()
    for undrawn in range(len(is_free), 0, -1):
        count = _NEIGHBOURS
        while (end := next((one for one in candidates if is_free[one // 2]), None)) is None:
            if len(left) > 4 * undrawn:  # half of the tree is drawn
                left = left[is_free[left // 2]]
                tree = KDTree(ends[left])
            count *= 4
            candidates = left[tree.query(pen, min(count, len(left)))[1]].tolist()
        is_free[end // 2] = False
        order.append(end)
        pen, candidates = ends[end ^ 1], nearby[end ^ 1]
    return np.array(order)
