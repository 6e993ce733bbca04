"""Maps and labels as a TIFF that keeps its source's georeference, pixel size and axes."""

from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from itertools import chain
from math import prod
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from tifffile import OmeXml, TiffFile, TiffFileError, TiffPage, TiffWriter

from pbfast.image.formats import ground, pillow, tiff

Options = dict[str, Any]  # of `TiffWriter.write`

_NO_DATA_TAG = 42113
_LARGEST_CLASSIC = 2**32 - 2**28  # bytes; a larger file must be a BigTIFF
# What ImageJ and OME say of a stack's axes, as opposed to its values.
_IMAGEJ_KEYS = "images channels slices frames hyperstack unit yunit zunit tunit spacing finterval"
_OME_SIZES = ("PhysicalSize", "TimeIncrement")


def write(pages: Iterable[NDArray[Any]], count: int, source: Path, file: BinaryIO) -> None:
    """One page for each of the source's. A masked page gets its fill value as GDAL's no-data."""
    rest = iter(pages)
    first = next(rest)
    kept = _kept(source, first, count)
    with TiffWriter(file, bigtiff=count * first.nbytes > _LARGEST_CLASSIC) as writer:
        for page, options in zip(chain([first], rest), kept, strict=True):
            tags = options.get("extratags", [])
            if isinstance(page, np.ma.MaskedArray):
                tags = [*tags, (_NO_DATA_TAG, "s", 0, str(page.fill_value), False)]
            writer.write(
                np.ma.filled(page),
                photometric="minisblack",
                compression="zlib",
                compressionargs={"level": 1},
                metadata=None,
                software="pbfast",
                maxworkers=1,
                **options | {"extratags": tags},
            )


def _kept(source: Path, first: NDArray[Any], count: int) -> list[Options]:
    try:
        with TiffFile(source, is_ome=False, is_mmstack=False, is_ndtiff=False) as stored:
            pictures = tiff.pictures(stored)
            kept = [_resolution(one) | {"extratags": _geo_tags(one)} for one in pictures]
            is_uniform = len({one.shape for one in pictures}) == 1
            description = _description(stored, first, count) if is_uniform else None
    except TiffFileError:
        kept, description = [_dots_per_inch(source)], None
    if len(kept) != count:  # one directory holds many planes
        kept = kept[:1] * count
    if ground.is_placed_without_tags(source):
        tags = _as_geo_tags(ground.georeference(source, first.shape))
        kept = [options | {"extratags": tags} for options in kept]
    return [kept[0] | {"description": description}, *kept[1:]]


def _geo_tags(directory: TiffPage) -> list[Any]:
    return [tag.astuple()[:4] for code in ground.TAGS if (tag := directory.tags.get(code))]


def _as_geo_tags(georeference: dict[str, Any]) -> list[Any]:
    """GDAL writes them into a picture of one pixel."""
    import rasterio

    size = {"width": 1, "height": 1, "count": 1, "dtype": "uint8"}
    rasterio.open(file := BytesIO(), "w", driver="GTiff", **size, **georeference).close()
    with TiffFile(file, offset=0) as made:
        return _geo_tags(made.pages.first)


def _resolution(directory: TiffPage) -> Options:
    both = [directory.tags.valueof(name, (0, 0)) for name in ("XResolution", "YResolution")]
    if not np.all(both):
        return {}
    is_turned = directory.tags.valueof("Orientation", 1) > 4
    return {
        "resolution": both[::-1] if is_turned else both,
        "resolutionunit": directory.resolutionunit,
    }


def _dots_per_inch(source: Path) -> Options:
    with suppress(Exception), source.open("rb") as file:  # it may be a video, or state none
        image = pillow.opened(file)
        dpi = [float(dots) for dots in image.info["dpi"]]
        if min(dpi) > 0:
            is_turned = (pillow.orientation(image) or 1) > 4
            return {"resolution": dpi[::-1] if is_turned else dpi, "resolutionunit": "inch"}
    return {}


def _description(stored: TiffFile, page: NDArray[Any], count: int) -> bytes | None:
    """ImageJ and OME note there the unit of length, and which page is which plane."""
    text = stored.pages.first.description
    if stored.pages.first.is_ome:
        with suppress(ElementTree.ParseError):
            if (pixels := ElementTree.fromstring(text).find(".//{*}Pixels")) is not None:
                return _ome_description(pixels.attrib, page, count)
    if notes := stored.imagej_metadata:
        lines = [f"{key}={notes[key]}" for key in ["ImageJ", *_IMAGEJ_KEYS.split()] if key in notes]
        return "\n".join([*lines, ""]).replace("=True", "=true").encode()
    return None


def _ome_description(pixels: dict[str, str], page: NDArray[Any], count: int) -> bytes:
    sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in pixels["DimensionOrder"][:1:-1]}
    if prod(sizes.values()) != count:  # a page's samples were its channels
        sizes["C"] = 1
    if prod(sizes.values()) != count:  # the stack is spread over several files or positions
        sizes = {"Z": count}
    description = OmeXml()
    description.addimage(
        page.dtype,
        (*sizes.values(), *page.shape),
        (count, 1, 1, page.shape[0], page.shape[1], 1),
        axes="".join(sizes) + "YX",
        **{key: value for key, value in pixels.items() if key.startswith(_OME_SIZES)},
    )
    return description.tostring(declaration=True).encode()
