"""What `pbfast detect` makes of a picture, and how it saves the map."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pbfast import arrays, checks
from pbfast.batch import display, encoding
from pbfast.batch.request import Picture, Request
from pbfast.detector import Detector
from pbfast.image.formats import ground
from pbfast.segmentation.outlines import traced
from pbfast.segmentation.plotting import Page
from pbfast.segmentation.vector_files import outlines_geojson, outlines_svg

Map = NDArray[np.float32]

SUFFIXES = {
    "png": ".png",
    "png16": ".png",
    "npy": ".npy",
    "tiff": ".tif",
    "svg": ".svg",
    "geojson": ".geojson",
}

_VECTORS = ("svg", "geojson")


@dataclass(frozen=True, kw_only=True)
class Detection(Request[Map]):
    format: str = "png"
    invert: bool = False
    threshold: float | None = None
    overlay: bool = False
    page: Page = field(default_factory=Page)
    centerlines: bool = True

    def __post_init__(self) -> None:
        checks.one_of(self.format, SUFFIXES, "--format")
        if self.threshold is not None:
            checks.fraction(self.threshold, "--threshold")
        if self.overlay and (self.invert or self.format != "png"):
            raise ValueError("--overlay makes an 8-bit colour PNG: leave out --invert and --format")
        if self.format in _VECTORS and (self.invert or not self.detector.thin):
            raise ValueError(
                f"--format {self.format} has thin lines: leave out --invert and --soft"
            )
        self.page.check(self.format)
        if self.page.line_width and not self.detector.thin:
            raise ValueError("--line-width is for thin lines: leave out --soft")
        if not self.centerlines and self.format not in _VECTORS:
            raise ValueError("--no-centerlines is for --format svg and geojson")
        # A wrong option is one error, not one for each file.
        blanks: dict[str, Any] = dict.fromkeys(self.baselines, np.zeros((1, 1)))
        replace(self.detector, **blanks)

    @property
    def suffix(self) -> str:
        return SUFFIXES[self.format]

    @property
    def makes_videos(self) -> bool:
        return self.format == "png"

    def process(self, pictures: Sequence[Picture], detector: Detector, **maps: Any) -> list[Map]:
        if len(pictures) == 1:
            return [replace(detector, **maps)(pictures[0])]
        import torch

        batch = torch.from_numpy(np.stack([np.atleast_3d(picture) for picture in pictures]))
        return list(detector(batch.movedim(-1, 1)).numpy())

    def write(self, result: Map, picture: Picture, source: Path, file: BinaryIO) -> None:
        if self.format == "png":
            plain = self.threshold is None and not (self.overlay or self.invert)
            pixel_mm = self.page.millimetres_a_pixel(result.shape) if self.page.size else 0
            drawn = self.draw(result, picture)
            encoding.write_png(drawn, file, plain and self.detector.thin, pixel_mm)
        elif self.format in _VECTORS:
            threshold = self.detector.threshold if self.threshold is None else self.threshold
            pixels = arrays.on_host(self.detector.picture(picture, self.detector.engine()).pixels)
            lines = traced(result, pixels, threshold, self.centerlines)
            if self.page.shortest:
                lines = lines.at_least(self.page.pixels(self.page.shortest, result.shape))
            if self.format == "svg":
                file.write(outlines_svg(lines, self.page).encode())
            else:
                file.write(outlines_geojson(lines, ground.of(source, result.shape)).encode())
        elif self.format == "npy":
            encoding.write_npy(self._values(result), file)
        else:
            encoding.write_png(np.rint(self._values(result) * 65535).astype(np.uint16), file)

    def exact(self, result: Map, picture: Picture) -> Picture:
        if not np.ma.is_masked(picture):
            return self._values(result)
        no_data = np.atleast_3d(np.ma.getmaskarray(picture))[..., 0]
        return np.ma.MaskedArray(self._values(result), no_data, fill_value=np.nan)

    def _values(self, result: Map) -> Map:
        pb = result if self.threshold is None else (result > self.threshold).astype(np.float32)
        return 1 - pb if self.invert else pb

    def draw(self, result: Map, picture: Picture) -> Picture:
        width = self.page.pixels(self.page.line_width, result.shape)
        if self.threshold is not None:
            grey = (result > self.threshold) * np.uint8(255)
            # On its own, a binary map is data, and stays exact.
            if width or (self.overlay and self.detector.thin):
                grey = display.widened(grey, width)
        elif self.detector.thin:
            grey = display.visible(result, self.detector.threshold, width)
        else:
            grey = np.rint(result * 255).astype(np.uint8)
        if self.overlay:
            return display.over_photo(grey, picture)
        return 255 - grey if self.invert else grey
