"""What all figures share: a grid of pictures laid out in inches, and users' text kept as text."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from matplotlib.axes import Axes
from matplotlib.cbook import get_sample_data
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.image import AxesImage, BboxImage
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.typing import NDArray

from pbfast import stamps
from pbfast.files import printable

DPI = 200
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_FRAME: dict[str, Any] = {"linewidth": 0.3, "color": "0.6"}
_MARGIN, _TITLE, _HEADING, _BAR = 0.08, 0.34, 0.24, 0.5  # inches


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
        """`side` is the room for the rows' labels, and `bars` makes room for colour bars."""
        self._heights = np.broadcast_to(heights, len(rows))
        self._width, self._lefts = width, _MARGIN + side + (width + gap) * np.arange(len(columns))
        self._bottoms = _MARGIN + _BAR * bars + (self._heights + gap)[::-1].cumsum()[::-1]
        self._bottoms -= self._heights + gap
        top = self._bottoms[0] + self._heights[0]
        headings = _HEADING * max(heading.count("\n") * 0.7 + 1 for heading in columns)
        self._size = self._lefts[-1] + width + _MARGIN, top + headings + _TITLE
        self.figure = Sheet(self._size, dpi)
        self._text(self._size[0] / 2, top + headings + 0.08, title, "center", "baseline", 11)
        for left, heading in zip(self._lefts, columns, strict=True):
            self._text(
                left + width / 2, top + 0.05, heading, "center", "bottom", 9 if width > 1 else 7
            )
        for bottom, height, label in zip(self._bottoms, self._heights, rows, strict=True):
            self._text(_MARGIN + side - 0.06, bottom + height / 2, label, "right", "center", 8)

    def show(self, row: int, column: int, picture: NDArray[Any], **style: Any) -> AxesImage:
        axes = self._axes(self._lefts[column], self._bottoms[row], self._width, self._heights[row])
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(**_FRAME)
        return axes.imshow(picture, **style)

    def tile(self, row: int, column: int, values: NDArray[Any], **style: Any) -> BboxImage:
        """Like `show`, for values that fill their panel. It makes no Axes, which is slow."""
        inches = self._lefts[column], self._bottoms[row], self._width, self._heights[row]
        left, bottom, width, height = np.divide(inches, self._size * 2)
        place = TransformedBbox(
            Bbox.from_bounds(left, bottom, width, height), self.figure.transFigure
        )
        image = BboxImage(place, interpolation="nearest", data=values, **style)
        self.figure.add_artist(image)
        self.figure.add_artist(Rectangle((left, bottom), width, height, fill=False, **_FRAME))
        return image

    def tag(self, row: int, column: int, text: str) -> None:
        """A label in a panel's upper left corner."""
        place = self._lefts[column] + 0.05, self._bottoms[row] + self._heights[row] - 0.05
        box = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 2}
        self._text(*place, text, "left", "top", 9).set_bbox(box)

    def bar(self, colors: ScalarMappable, first: int, last: int, label: str, **style: Any) -> None:
        """A colour bar under these columns."""
        span = self._lefts[last] + self._width - self._lefts[first]
        width = min(0.8 * span, 2.5)
        axes = self._axes(self._lefts[first] + (span - width) / 2, _MARGIN + 0.34, width, 0.08)
        self.figure.colorbar(colors, axes, orientation="horizontal", **style).set_label(
            label, size=8, labelpad=2
        )
        axes.tick_params(labelsize=7, length=2, pad=1)

    def _axes(self, left: float, bottom: float, width: float, height: float) -> Axes:
        wide, tall = self._size
        return self.figure.add_axes((left / wide, bottom / tall, width / wide, height / tall))

    def _text(self, x: float, y: float, text: str, across: str, up: str, size: float) -> Text:
        place = x / self._size[0], y / self._size[1]
        return self.figure.text(*place, printable(text), ha=across, va=up, size=size, **PLAIN)


def demo_photo() -> Path:
    return Path(str(get_sample_data("grace_hopper.jpg", asfileobj=False)))


def smaller(picture: NDArray[Any], side: int) -> NDArray[Any]:
    image = PIL.Image.fromarray(picture)
    return np.asarray(image.reduce(-(-max(image.size) // side)))


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else "…" + text[1 - length :]
