"""What all figures share: a grid of pictures laid out in inches, and users' text kept as text."""

from collections.abc import Sequence
from io import BytesIO
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from matplotlib.cbook import get_sample_data
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.image import AxesImage, BboxImage
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox, TransformedBbox, offset_copy
from numpy.typing import NDArray

from pbfast.batch import stamps
from pbfast.files import printable

DPI = 200
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_FRAME: dict[str, Any] = {"linewidth": 0.3, "color": "0.6"}
_Pair = tuple[float, float]

# In inches.
_MARGIN = 0.08
_TITLE = 0.34
_HEADING = 0.24
_HEADING_LINE = 0.17  # for each line after the first
_BARS = 0.5
_BAR_BOTTOM = 0.42
_BAR_HEIGHT = 0.08
_BAR_LENGTH = 2.5  # at most


class Sheet(Figure):
    """A figure that shows itself in a notebook, with or without pyplot."""

    def _repr_png_(self) -> bytes:
        content = BytesIO()
        self.savefig(content, format="png", dpi=self.dpi)
        return content.getvalue()

    def save(self, path: Path, stamp: stamps.Stamp | None = None) -> None:
        """As a result of pbfast, in the format that the suffix names."""
        options: dict[str, Any] = {"format": path.suffix[1:].lower(), "dpi": self.dpi}
        if options["format"] == "png":
            options["metadata"] = {"Software": stamps.SOFTWARE}
            options["pil_kwargs"] = {"compress_level": 3}
        with stamps.writing(path, stamp) as file:
            self.savefig(file, **options)


class Grid:
    """Rows of panels of one width, with headings over the columns and labels beside the rows."""

    def __init__(
        self,
        title: str,
        columns: Sequence[str],
        rows: Sequence[str],
        width: float,
        heights: float | Sequence[float],
        *,
        gap: float = 0.06,
        side: float = 0,
        bars: bool = False,
        dpi: float = DPI,
    ) -> None:
        """Sizes are in inches. `side` is the room for rows' labels; `bars` makes room below."""
        row_heights = np.broadcast_to(heights, len(rows))
        heading_lines = max(heading.count("\n") for heading in columns) + 1
        left = _MARGIN + side
        right = left + len(columns) * (width + gap) - gap
        bottom = _MARGIN + (_BARS if bars else 0)
        top = bottom + row_heights.sum() + (len(rows) - 1) * gap
        figure_width = right + _MARGIN
        figure_height = top + _HEADING + (heading_lines - 1) * _HEADING_LINE + _TITLE
        self.figure = Sheet((figure_width, figure_height), dpi)
        self._cells = self.figure.add_gridspec(
            len(rows),
            len(columns),
            left=left / figure_width,
            right=right / figure_width,
            bottom=bottom / figure_height,
            top=top / figure_height,
            wspace=gap / width,
            hspace=gap / row_heights.mean(),
            height_ratios=row_heights,
        )
        self._text(title, Bbox.unit(), (0.5, 1), (0, -19), ha="center", size=11)
        size = 9 if width > 1 else 7
        for column, heading in enumerate(columns):
            box = self._box(0, column)
            self._text(heading, box, (0.5, 1), (0, 4), ha="center", va="bottom", size=size)
        for row, label in enumerate(rows):
            if label:
                box = self._box(row, 0)
                self._text(label, box, (0, 0.5), (-4, 0), ha="right", va="center", size=8)

    def show(self, row: int, column: int, picture: NDArray[Any], **style: Any) -> AxesImage:
        axes = self.figure.add_subplot(self._cells[row, column], xticks=[], yticks=[])
        axes.spines[:].set(**_FRAME)
        return axes.imshow(picture, **style)

    def tile(self, row: int, column: int, values: NDArray[Any], **style: Any) -> BboxImage:
        """Like `show`, for values that fill their panel. It makes no Axes, which is slow."""
        box = self._box(row, column)
        place = TransformedBbox(box, self.figure.transFigure)
        image = BboxImage(place, interpolation="nearest", data=values, **style)
        self.figure.add_artist(image)
        frame = Rectangle((box.x0, box.y0), box.width, box.height, fill=False, **_FRAME)
        self.figure.add_artist(frame)
        return image

    def tag(self, row: int, column: int, text: str) -> None:
        """A label in a panel's upper left corner."""
        ground = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 2}
        self._text(text, self._box(row, column), (0, 1), (4, -4), va="top", size=9, bbox=ground)

    def bar(self, colors: ScalarMappable, first: int, last: int, label: str, **style: Any) -> None:
        """A colour bar under these columns."""
        span = self._box(-1, slice(first, last + 1))
        figure_width, figure_height = self.figure.get_size_inches()
        width = min(0.8 * span.width, _BAR_LENGTH / figure_width)
        left = span.x0 + (span.width - width) / 2
        place = left, _BAR_BOTTOM / figure_height, width, _BAR_HEIGHT / figure_height
        axes = self.figure.add_axes(place)
        bar = self.figure.colorbar(colors, axes, orientation="horizontal", **style)
        bar.set_label(label, size=8, labelpad=2)
        axes.tick_params(labelsize=7, length=2, pad=1)

    def _box(self, row: int, columns: int | slice) -> Bbox:
        return self._cells[row, columns].get_position(self.figure)

    def _text(self, text: str, box: Bbox, anchor: _Pair, points: _Pair, **style: Any) -> None:
        """At a place given as shares of the box, moved by so many points."""
        x = box.x0 + anchor[0] * box.width
        y = box.y0 + anchor[1] * box.height
        moved = offset_copy(self.figure.transFigure, self.figure, *points, units="points")
        self.figure.text(x, y, printable(text), transform=moved, **PLAIN, **style)


def demo_photo() -> Path:
    return Path(str(get_sample_data("grace_hopper.jpg", asfileobj=False)))


def smaller(picture: NDArray[Any], side: int) -> NDArray[Any]:
    image = PIL.Image.fromarray(picture)
    return np.asarray(image.reduce(ceil(max(image.size) / side)))


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else "…" + text[1 - length :]
