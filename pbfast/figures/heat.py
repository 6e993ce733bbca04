"""Grad-CAM maps over their images, runs side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from numpy.typing import NDArray

from pbfast.figures import captioned
from pbfast.figures.captioned import Cell
from pbfast.figures.sheet import Sheet, smaller

_MAX_SIDE = 480  # pixels
_OPACITY = 0.55
_COLORS = "turbo"
_FOOTER = 0.5  # inches


class Panel(NamedTuple):
    heat: NDArray[np.float32]
    caption: str
    masked: bool  # the network saw the masked image


class Row(NamedTuple):
    """At the size at which it is drawn."""

    name: str
    photo: NDArray[np.uint8]
    mask: NDArray[np.float32] | None
    panels: list[Panel]

    @classmethod
    def of(
        cls, name: str, photo: NDArray[np.uint8], mask: NDArray[np.bool] | None, panels: list[Panel]
    ) -> "Row":
        outline = None if mask is None else smaller(mask.astype(np.float32), _MAX_SIDE)
        small = [panel._replace(heat=smaller(panel.heat, _MAX_SIDE)) for panel in panels]
        return cls(name, smaller(photo, _MAX_SIDE), outline, small)


def side_by_side(headings: Sequence[str], rows: Sequence[Row]) -> Sheet:
    cells = [
        [Cell(row.photo, row.name), *(_overlay(row, panel) for panel in row.panels)] for row in rows
    ]
    figure, all_axes = captioned.table("Grad-CAM", ["Image", *headings], cells, _FOOTER)
    for row, row_axes in zip(rows, all_axes, strict=True):
        mask = row.mask
        if mask is not None and min(mask.shape) > 1 and mask.min() < 0.5 < mask.max():
            for axes in row_axes[1:]:
                axes.contour(mask, [0.5], colors="white", linewidths=0.7)
    inch = 1 / figure.get_figheight()
    bar_axes = figure.add_axes((0.3, 0.38 * inch, 0.4, 0.08 * inch))
    bar = figure.colorbar(ScalarMappable(cmap=_COLORS), bar_axes, orientation="horizontal")
    bar.set_ticks([0, 1])
    bar.set_label("share of the map's maximum", size=8, labelpad=0)
    bar_axes.tick_params(labelsize=7, length=2, pad=1)
    return figure


def _overlay(row: Row, panel: Panel) -> Cell:
    grey = row.photo.mean(2) / 255
    if panel.masked and row.mask is not None:
        grey = grey * row.mask
    colors = colormaps[_COLORS](panel.heat)[..., :3]
    mixed = (1 - _OPACITY) * grey[..., None] + _OPACITY * colors
    return Cell(mixed.clip(0, 1), panel.caption)
