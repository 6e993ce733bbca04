"""A table of pictures, each with its whole caption below it."""

from collections.abc import Sequence
from textwrap import wrap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbfast.figures.sheet import PLAIN, Grid
from pbfast.files import printable

_WIDTH = 1.7  # inches
_LINE = 0.15
_LINE_LETTERS = 26


class Cell(NamedTuple):
    picture: NDArray[Any]
    caption: str
    mask: NDArray[np.float32] | None = None  # its outline is drawn


def table(
    title: str, headings: Sequence[str], rows: Sequence[Sequence[Cell]], bars: bool = False
) -> Grid:
    heights = []  # for each row, those of its pictures and of their captions
    for row in rows:
        aspect = row[0].picture.shape[0] / row[0].picture.shape[1]
        lines = max(_wrapped(cell.caption).count("\n") + 1 for cell in row)
        heights += [_WIDTH * float(np.clip(aspect, 0.3, 1)), _LINE * lines]
    grid = Grid(title, [*map(_wrapped, headings)], [""] * len(heights), _WIDTH, heights, bars=bars)
    for i, row in enumerate(rows):
        for column, (picture, caption, mask) in enumerate(row):
            axes = grid.show(2 * i, column, picture).axes
            axes.set_xlabel(_wrapped(caption), size=8, labelpad=3, **PLAIN)
            if mask is not None and min(mask.shape) > 1 and mask.min() < 0.5 < mask.max():
                axes.contour(mask, [0.5], colors="white", linewidths=0.7)
    return grid


def _wrapped(text: str) -> str:
    lines = printable(text).splitlines()
    return "\n".join(part for line in lines for part in wrap(line, _LINE_LETTERS))
