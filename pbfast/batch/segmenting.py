"""What `pbfast segment` makes of a picture, and how it saves the labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

import pbfast
from pbfast import checks
from pbfast.batch import display, encoding
from pbfast.batch.detection import SUFFIXES
from pbfast.batch.request import Picture, Request
from pbfast.detector import Detector
from pbfast.image import reading
from pbfast.image.formats import ground
from pbfast.image.value_range import for_display
from pbfast.segmentation import measures, vector_files
from pbfast.segmentation.evidence import Labels, check_nothing_to_detect
from pbfast.segmentation.plotting import Page
from pbfast.segmentation.polygons import DEFAULT_TOLERANCE, check_tolerance

_MOST_IN_PNG = 2**16


@dataclass(frozen=True, kw_only=True)
class Segmenting(Request[Labels]):
    """A user's own boundary maps are given as the baseline "boundaries"."""

    regions: int | None = None
    level: float | None = None
    superpixels: int | None = None
    format: str = "png"
    overlay: bool = False
    tolerance: float | None = None
    page: Page = field(default_factory=Page)

    def __post_init__(self) -> None:
        if sum(one is not None for one in (self.regions, self.level, self.superpixels)) > 1:
            raise ValueError("give only one of --regions, --level and --superpixels")
        for name, count in ("--regions", self.regions), ("--superpixels", self.superpixels):
            if count is not None:
                checks.integer(count, name, 1)
        if self.level is not None:
            checks.fraction(self.level, "--level")
        checks.one_of(self.format, SUFFIXES, "--format")
        if self.overlay and self.format != "png":
            raise ValueError("--overlay makes an 8-bit colour PNG: leave out --format")
        if self.tolerance is not None:
            if self.format not in ("svg", "geojson"):
                raise ValueError("--tolerance is for --format svg and geojson")
            check_tolerance(self.tolerance)
        self.page.check(self.format)
        if self.page.line_width and self.format == "png" and not self.overlay:
            raise ValueError("--line-width is for --overlay and --format svg")
        if self.baselines:
            check_nothing_to_detect(self.detector, "--")

    @property
    def suffix(self) -> str:
        return SUFFIXES[self.format]

    @property
    def makes_videos(self) -> bool:
        return self.format == "png"

    def process(self, pictures: Sequence[Picture], detector: Detector, **maps: Any) -> list[Labels]:
        options = maps or {"detector": detector}
        if self.superpixels:
            return [pbfast.superpixels(one, self.superpixels, **options) for one in pictures]
        return [pbfast.regions(one, self.regions, level=self.level, **options) for one in pictures]

    def write(self, result: Labels, picture: Picture, source: Path, file: BinaryIO) -> None:
        if self.format == "png":
            pixel_mm = self.page.millimetres_a_pixel(result.shape) if self.page.size else 0
            encoding.write_png(self.draw(result, picture), file, pixel_mm=pixel_mm)
        elif self.format == "npy":
            encoding.write_npy(result, file)
        elif self.format == "png16":
            if np.asarray(result).max() >= _MOST_IN_PNG:
                raise ValueError(f"a PNG holds {_MOST_IN_PNG} labels at most; use --format npy")
            encoding.write_png(result.astype(np.uint16), file)
        else:
            file.write(self._vectors(result, picture, source).encode())

    def exact(self, result: Labels, picture: Picture) -> Picture:
        return result

    def draw(self, result: Labels, picture: Picture) -> Picture:
        if self.overlay:
            lines = measures.borders(result) * np.uint8(255)
            width = self.page.pixels(self.page.line_width, result.shape)
            return display.over_photo(display.widened(lines, width), picture)
        return _mean_colors(result, picture).take(result, axis=0)

    def _vectors(self, labels: Labels, picture: Picture, source: Path) -> str:
        tolerance = DEFAULT_TOLERANCE if self.tolerance is None else self.tolerance
        polygons, colors = pbfast.polygons(labels, tolerance), _mean_colors(labels, picture)
        if self.format == "svg":
            return vector_files.regions_svg(
                polygons, colors, labels.shape, self.page, tolerance > 0
            )
        return vector_files.regions_geojson(polygons, colors, ground.of(source, labels.shape))


def _mean_colors(labels: Labels, picture: Picture) -> Picture:
    return measures.mean_colors(labels, for_display(reading.pixels(picture)))
