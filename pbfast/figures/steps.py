"""Pictures of one image's steps, and the contact sheet of many."""

from collections.abc import Mapping, Sequence
from math import ceil, sqrt
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from matplotlib.colors import ListedColormap, hsv_to_rgb
from numpy.typing import NDArray

from pbfast.backends.protocol import Floats, Labels
from pbfast.boundaries.stages import Stages
from pbfast.figures.sheet import DPI, Grid, Sheet, shortened, smaller

Photo = NDArray[np.uint8]

_PANEL_PIXELS = 320, 800  # the longer side of a panel is the image's own, within these
_SHEET_PIXELS = 24_000_000
_NAME_LENGTH = 70
_LINES = {"cmap": "gray_r", "clim": (0, 0.6), "interpolation": "antialiased"}


class Results(NamedTuple):
    """A photo with its boundary maps, reduced to fit a panel."""

    name: str
    photo: Photo
    maps: Mapping[str, Floats]

    @classmethod
    def of(cls, name: str, photo: Photo, maps: Mapping[str, Floats], side: int) -> "Results":
        return cls(name, smaller(photo, side), {k: _strongest(m, side) for k, m in maps.items()})


def label_maps(name: str, photo: Photo, stages: Stages) -> Sheet:
    grid = _row(name, photo, ["Textons", "Brightness", "Colour"])
    full = np.asarray(PIL.Image.fromarray(photo).resize(stages.grey.shape[::-1]))
    number = np.arange(int(stages.textons.max()) + 1)
    distinct = np.stack([number * 0.618 % 1, 0.45 + number % 3 / 5, 1 - number % 4 / 7], 1)
    step = ceil(max(stages.grey.shape) / _PANEL_PIXELS[1])
    for column, (labels, palette, legend) in enumerate(
        [
            (stages.textons, hsv_to_rgb(distinct), "label"),
            (*_by_mean(stages.brightness, stages.grey[..., None]), "label, in its mean grey"),
            (*_by_mean(stages.color, full / np.float32(255)), "label, in its mean colour"),
        ],
        1,
    ):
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


def boundaries(name: str, photo: Photo, maps: Mapping[str, Floats]) -> Sheet:
    grid = _row(name, photo, list(maps))
    for column, values in enumerate(maps.values(), 1):
        shown = grid.show(0, column, _strongest(values, _PANEL_PIXELS[1]), **_LINES)
    grid.bar(shown, 1, len(maps), "boundary strength", extend="max")
    return grid.figure


def thumbnail_side(images: int) -> int:
    return int(np.clip(sqrt(_SHEET_PIXELS / (5 * images)), 32, 500))


def contact_sheet(results: Sequence[Results]) -> Sheet:
    """A row for each image. A long list is broken into blocks that stand side by side."""
    blocks = ceil(sqrt(len(results) / 12))
    rows, headings = ceil(len(results) / blocks), ["Image", *results[0].maps]
    side, width = thumbnail_side(len(results)), 2.4
    ratios = [min(r.photo.shape[0] / r.photo.shape[1], 1) for r in results]
    heights = [width * max(ratios[row::rows]) for row in range(rows)]
    grid = Grid(
        "Boundaries", headings * blocks, [""] * rows, width, heights, bars=True, dpi=side / width
    )
    for i, (name, photo, maps) in enumerate(results):
        row, first = i % rows, i // rows * len(headings)
        grid.show(row, first, photo)
        grid.tag(row, first, shortened(name, 30))
        for column, values in enumerate(maps.values(), first + 1):
            shown = grid.show(row, column, values, **_LINES)
    grid.bar(shown, 0, blocks * len(headings) - 1, "boundary strength", extend="max")
    return grid.figure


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


def _strongest(values: Floats, side: int) -> Floats:
    """Reduced by each block's maximum, which keeps thin lines as dark as they are."""
    step = ceil(max(values.shape) / side)
    for axis in (0, 1):
        values = np.maximum.reduceat(values, np.arange(0, values.shape[axis], step), axis)
    return values
