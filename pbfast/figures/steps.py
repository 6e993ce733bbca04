"""Pictures of one image's steps, and the contact sheet of many."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from math import ceil, sqrt
from typing import Any, NamedTuple

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import FuncNorm, ListedColormap, hsv_to_rgb
from numpy.typing import NDArray

from pbfast.backends.protocol import Floats, Labels
from pbfast.classic.stages import Stages
from pbfast.figures.sheet import DPI, Grid, Sheet, shortened, smaller
from pbfast.image import resizing
from pbfast.lines.thinning import brightened
from pbfast.segmentation.measures import mean_colors
from pbfast.segmentation.merging import Hierarchy

Photo = NDArray[np.uint8]

_PANEL_PIXELS = 320, 800  # the longer side of a panel is the image's own, within these
_SHEET_PIXELS = 24_000_000
_NAME_LENGTH = 70
_LINES: dict[str, Any] = {"cmap": "gray_r", "interpolation": "antialiased"}
_ROWS_A_BLOCK = 12  # of the contact sheet, for each block of its width
_LEVEL_SHARES = 0.2, 0.5, 1  # of the default level, for the cuts that are drawn


class BoundaryMap(NamedTuple):
    strength: Floats
    threshold: float  # it is drawn in mid-grey


class Thumbnails(NamedTuple):
    """A photo with its boundary maps, reduced to fit a panel."""

    name: str
    photo: Photo
    maps: Mapping[str, BoundaryMap]

    @classmethod
    def of(
        cls, name: str, photo: Photo, maps: Mapping[str, BoundaryMap], side: int
    ) -> "Thumbnails":
        small = {title: _reduced(one, side) for title, one in maps.items()}
        return cls(name, smaller(photo, side), small)


def label_maps(name: str, photo: Photo, stages: Stages) -> Sheet:
    grid = _row(name, photo, ["Textons", "Brightness", "Colour"])
    colors = resizing.nearest(photo, stages.grey.shape)
    panels = [
        (stages.textons, _distinct_colors(int(stages.textons.max()) + 1), "label"),
        (*_by_mean(stages.brightness, stages.grey[..., None]), "label, in its mean grey"),
        (*_by_mean(stages.color, colors / np.float32(255)), "label, in its mean colour"),
    ]
    step = ceil(max(stages.grey.shape) / _PANEL_PIXELS[1])
    for column, (labels, palette, legend) in enumerate(panels, 1):
        style = {"cmap": ListedColormap(palette), "clim": (0.5, len(palette) + 0.5)}
        shown = grid.show(0, column, labels[::step, ::step] + 1.0, interpolation="nearest", **style)
        grid.bar(shown, column, column, legend, ticks=[1, len(palette)])
    return grid.figure


def gradients(name: str, photo: Photo, stages: Stages) -> Sheet:
    grid = _row(name, photo, ["Texture, Tg", "Brightness, Bg", "Colour, Cg"])
    for column, gradient in enumerate(stages.strongest_gradients, 1):
        shown = grid.show(0, column, smaller(gradient, _PANEL_PIXELS[1]), cmap="magma", clim=(0, 1))
    grid.bar(shown, 1, 3, "χ², mean over radii at the strongest orientation")
    return grid.figure


def boundaries(name: str, photo: Photo, maps: Mapping[str, BoundaryMap]) -> Sheet:
    grid = _row(name, photo, list(maps))
    for column, one in enumerate(maps.values(), 1):
        strength, threshold = _reduced(one, _PANEL_PIXELS[1])
        grid.show(0, column, strength, norm=_mid_grey_at(threshold), **_LINES)
    _strength_bars(grid, maps)
    return grid.figure


def regions(name: str, photo: Photo, tree: Hierarchy) -> Sheet:
    """The hierarchy's contour map, and three of its cuts in their mean colours."""
    cuts = {}
    for share in _LEVEL_SHARES:
        level = share * tree.default_level
        labels = tree.cut(level=level)
        colors = mean_colors(labels, photo)
        heading = f"Level {level:.2f}: {len(colors)} region{'s' if len(colors) > 1 else ''}"
        cuts[heading] = smaller(colors.take(labels, axis=0), _PANEL_PIXELS[1])
    grid = _row(name, photo, ["Hierarchy", *cuts])
    ucm, level = _reduced(BoundaryMap(tree.ucm, tree.default_level), _PANEL_PIXELS[1])
    shown = grid.show(0, 1, ucm, norm=_mid_grey_at(level), **_LINES)
    grid.bar(shown, 1, 1, "level at which a border vanishes", ticks=[0, level, 1])
    for column, picture in enumerate(cuts.values(), 2):
        grid.show(0, column, picture)
    return grid.figure


def thumbnail_side(images: int) -> int:
    return int(np.clip(sqrt(_SHEET_PIXELS / (5 * images)), 32, 500))


def contact_sheet(images: Sequence[Thumbnails]) -> Sheet:
    """A row for each image. A long list is broken into blocks that stand side by side."""
    blocks = ceil(sqrt(len(images) / _ROWS_A_BLOCK))
    rows = ceil(len(images) / blocks)
    headings = ["Image", *images[0].maps]
    width = 2.4  # inches
    ratios = [min(one.photo.shape[0] / one.photo.shape[1], 1) for one in images]
    heights = [width * max(ratios[row::rows]) for row in range(rows)]
    dpi = thumbnail_side(len(images)) / width
    grid = Grid("Boundaries", headings * blocks, [""] * rows, width, heights, bars=True, dpi=dpi)
    for i, (name, photo, maps) in enumerate(images):
        block, row = divmod(i, rows)
        first = block * len(headings)
        grid.show(row, first, photo)
        grid.tag(row, first, shortened(name, 30))
        for column, (strength, threshold) in enumerate(maps.values(), first + 1):
            grid.show(row, column, strength, norm=_mid_grey_at(threshold), **_LINES)
    _strength_bars(grid, images[0].maps)
    return grid.figure


def _mid_grey_at(threshold: float) -> FuncNorm:
    forward = partial(brightened, threshold=threshold)
    inverse = partial(brightened, threshold=1 - threshold)
    return FuncNorm((forward, inverse), 0, 1)


def _strength_bars(grid: Grid, maps: Mapping[str, BoundaryMap]) -> None:
    """Neighbours with one threshold share a bar."""
    first = 1
    for threshold, group in groupby(one.threshold for one in maps.values()):
        last = first + len(list(group)) - 1
        greys = ScalarMappable(_mid_grey_at(threshold), _LINES["cmap"])
        grid.bar(greys, first, last, "boundary strength", ticks=[0, threshold, 1], format="%.2g")
        first = last + 1


def _row(name: str, photo: Photo, headings: list[str]) -> Grid:
    """A row of panels, the photo in the first."""
    shape = np.array(photo.shape[:2])
    height, width = shape * np.clip(shape.max(), *_PANEL_PIXELS) / shape.max() / DPI
    title = shortened(name, _NAME_LENGTH)
    grid = Grid(title, ["Image", *headings], [""], max(width, 1.4), max(height, 0.3), bars=True)
    grid.show(0, 0, smaller(photo, _PANEL_PIXELS[1]))
    return grid


def _by_mean(labels: Labels, values: NDArray[Any]) -> tuple[Labels, NDArray[Any]]:
    """The labels renumbered from dark to light, and the mean colour of each."""
    sizes = np.bincount(labels.ravel()).clip(1)
    sums = [np.bincount(labels.ravel(), channel.ravel()) for channel in np.moveaxis(values, 2, 0)]
    means = np.broadcast_to(np.stack(sums, 1) / sizes[:, None], (len(sizes), 3)).clip(0, 1)
    order = means.sum(1).argsort()
    return order.argsort().astype(np.uint16)[labels], means[order]


def _distinct_colors(count: int) -> NDArray[Any]:
    """Hues a golden angle apart, with saturation and value in short cycles."""
    index = np.arange(count)
    hue = index * 0.618 % 1
    saturation = 0.45 + index % 3 / 5
    value = 1 - index % 4 / 7
    return hsv_to_rgb(np.stack([hue, saturation, value], 1))


def _reduced(one: BoundaryMap, side: int) -> BoundaryMap:
    """By each block's maximum, which keeps thin lines as dark as they are."""
    values = one.strength
    step = ceil(max(values.shape) / side)
    for axis in (0, 1):
        values = np.maximum.reduceat(values, np.arange(0, values.shape[axis], step), axis)
    return BoundaryMap(values, one.threshold)
