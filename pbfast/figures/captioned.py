"""A table of pictures, each with its whole caption below it."""

from collections.abc import Sequence
from textwrap import wrap
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from pbfast.figures.sheet import DPI, PLAIN, Sheet
from pbfast.files import printable

# In inches.
_WIDTH = 1.7
_GAP = 0.08
_LINE = 0.15
_TITLE = 0.4

_LINE_LETTERS = 26


class Cell(NamedTuple):
    picture: NDArray[Any]
    caption: str


def table(
    title: str, headings: Sequence[str], rows: Sequence[Sequence[Cell]], footer: float = 0
) -> tuple[Sheet, list[list[Axes]]]:
    """The figure, with `footer` inches left free at its bottom, and the axes of each cell."""
    # From the top: for each row the heights of its pictures and of their captions.
    heights = [_TITLE + _text_height(headings)]
    for row in rows:
        aspect = row[0].picture.shape[0] / row[0].picture.shape[1]
        heights.append(_WIDTH * float(np.clip(aspect, 0.3, 1)))
        heights.append(_text_height([cell.caption for cell in row]) + _GAP)
    heights.append(footer)
    columns = max(map(len, rows))
    width, height = columns * (_WIDTH + _GAP) + _GAP, sum(heights)
    figure = Sheet((width, height), DPI)
    figure.suptitle(_wrapped(title, 70), y=1 - _GAP / height, size=11, **PLAIN)
    edges = {"left": _GAP / width, "right": 1 - _GAP / width, "bottom": 0, "top": 1}
    grid = figure.add_gridspec(
        len(heights), columns, height_ratios=heights, hspace=0, wspace=_GAP / _WIDTH, **edges
    )
    all_axes = []
    for i, row in enumerate(rows):
        row_axes = [figure.add_subplot(grid[1 + 2 * i, column]) for column in range(len(row))]
        for axes, cell in zip(row_axes, row, strict=True):
            axes.imshow(cell.picture)
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set(linewidth=0.3, color="0.6")
            axes.set_xlabel(_wrapped(cell.caption), size=8, labelpad=3, **PLAIN)
        all_axes.append(row_axes)
    for axes, heading in zip(all_axes[0], headings, strict=False):
        axes.set_title(_wrapped(heading), size=9, pad=3, **PLAIN)
    return figure, all_axes


def _wrapped(text: str, letters: int = _LINE_LETTERS) -> str:
    lines = printable(text).splitlines()
    return "\n".join(part for line in lines for part in wrap(line, letters))


def _text_height(texts: Sequence[str]) -> float:
    return _LINE * max((_wrapped(text).count("\n") + 1 for text in texts), default=0)
