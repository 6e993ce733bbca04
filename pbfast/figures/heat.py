"""Grad-CAM maps over their images, runs side by side."""

from collections.abc import Sequence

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


def photo(picture: NDArray[np.uint8], name: str) -> Cell:
    return Cell(smaller(picture, _MAX_SIDE), name)


def overlay(
    photo: Cell,
    heat: NDArray[np.float32],
    caption: str,
    mask: NDArray[np.bool] | None,
    masked: bool,
) -> Cell:
    """`masked` says that the network saw the masked image."""
    grey = photo.picture.mean(2) / 255
    inside = None if mask is None else smaller(mask.astype(np.float32), _MAX_SIDE)
    if masked and inside is not None:
        grey = grey * inside
    colors = colormaps[_COLORS](smaller(heat, _MAX_SIDE))[..., :3]
    return Cell(((1 - _OPACITY) * grey[..., None] + _OPACITY * colors).clip(0, 1), caption, inside)


def side_by_side(headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Sheet:
    """Each row is a photo and its overlays."""
    grid = captioned.table("Grad-CAM", ["Image", *headings], rows, bars=True)
    grid.bar(ScalarMappable(cmap=_COLORS), 1, len(headings), "share of the map's maximum")
    return grid.figure
