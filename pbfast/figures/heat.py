"""Grad-CAM maps over their images, runs side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from numpy.typing import NDArray

from pbfast.backends.protocol import Floats
from pbfast.figures.sheet import Grid, Sheet, shortened, smaller

_SIDE, _WIDTH, _COVER = 480, 1.7, 0.55
_COLORS = "turbo"


class Panel(NamedTuple):
    heat: Floats
    caption: str
    masked: bool  # the network saw the masked image


class Row(NamedTuple):
    """At the size at which it is drawn."""

    name: str
    photo: NDArray[np.uint8]
    mask: Floats | None
    panels: list[Panel]

    @classmethod
    def of(
        cls, name: str, photo: NDArray[np.uint8], mask: NDArray[np.bool] | None, panels: list[Panel]
    ) -> "Row":
        outline = None if mask is None else smaller(mask.astype(np.float32), _SIDE)
        small = [panel._replace(heat=smaller(panel.heat, _SIDE)) for panel in panels]
        return cls(name, smaller(photo, _SIDE), outline, small)


def side_by_side(headings: Sequence[str], rows: Sequence[Row]) -> Sheet:
    columns = [
        "Image",
        *("\n".join(shortened(line, 22) for line in h.split("\n")) for h in headings),
    ]
    heights = [_WIDTH * np.clip(row.photo.shape[0] / row.photo.shape[1], 0.3, 1) for row in rows]
    grid = Grid("Grad-CAM", columns, [""] * len(rows), _WIDTH, heights, bars=True)
    for i, (name, photo, mask, panels) in enumerate(rows):
        grid.show(i, 0, photo)
        grid.tag(i, 0, shortened(name, 22))
        for column, (heat, caption, masked) in enumerate(panels, 1):
            grey = photo.mean(2) / 255 * (mask if masked and mask is not None else 1)
            mixed = (1 - _COVER) * grey[..., None] + _COVER * colormaps[_COLORS](heat)[..., :3]
            axes = grid.show(i, column, mixed.clip(0, 1)).axes
            if mask is not None and min(mask.shape) > 1 and mask.min() < 0.5 < mask.max():
                axes.contour(mask, [0.5], colors="white", linewidths=0.7)
            grid.tag(i, column, shortened(caption, 22))
    grid.bar(
        ScalarMappable(cmap=_COLORS), 1, len(headings), "share of the map's maximum", ticks=[0, 1]
    )
    return grid.figure
