"""TIFF, BigTIFF, GeoTIFF and microscopes' stacks, through tifffile."""

import re
import struct
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from pbfast.checks import check_size
from pbfast.image.formats import gdal, pillow
from pbfast.image.formats.pages import (
    CAMERA_RAW,
    Header,
    Layout,
    Page,
    Reader,
    cast,
    missing_pixels,
    unpremultiplied,
    upright,
    white,
)

_CANON_RAW = b"CR\2"  # at byte 8
# Slide scanners store a pyramid, a thumbnail and a photo of the label as ordinary pages.
_SLIDES = {"bif", "ndpi", "philips", "qpi", "scn", "svs"}
_MOST_CHANNELS = 32  # an array with a longer last axis is a stack
_SENSOR_DATA = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_PLAIN = ("MINISWHITE", "MINISBLACK", "RGB", "PALETTE", "SEPARATED")  # the last is CMYK


def read(file: BinaryIO) -> Reader:
    if file.read(11)[8:] == _CANON_RAW:
        raise ValueError(CAMERA_RAW)
    # For these three kinds, tifffile would open the files beside this one and join their pages.
    tiff = TiffFile(file, offset=0, is_ome=False, is_mmstack=False, is_ndtiff=False)
    tiff.pages.cache = True
    directories = [page.aspage() for page in tiff.pages]
    _check_whole(tiff, directories)
    shown = pictures(tiff)
    if shape := _channels_last_shape(tiff):
        return _channels_last(tiff, *shape)
    if len(shown) == 1 and (count := _stack_length(tiff)):
        planes = [(shown[0], plane) for plane in range(count)]
        samples = _plane_of_stack
    else:
        planes = [(one, plane) for one in shown for plane in range(one.imagedepth)]
        decoded = lru_cache(1)(_decoded)

        def samples(directory: TiffPage, plane: int) -> NDArray[Any]:
            return decoded(directory)[plane, :]

    def page(number: int) -> Page:
        directory, plane = planes[number]
        check_size(directory.imagelength, directory.imagewidth)
        if not _is_converted_here(directory):
            return _through_pillow(file, directory.index)
        stored = samples(directory, plane)
        later = (directories[i] for i in range(directory.index + 1, len(directories)))
        marked = gdal.marks(stored, directory, later, Path(file.name))
        return _page(np.asarray(stored), marked, directory)

    return Reader(Header(len(planes), shown[0].imagelength, shown[0].imagewidth), page)


def _check_whole(tiff: TiffFile, directories: list[TiffPage]) -> None:
    """tifffile would give the pages and strips that it finds, and pass over the rest."""
    handle, form = tiff.filehandle, tiff.tiff
    if not directories:
        raise ValueError("it is cut short")
    handle.seek(tiff.pages.next_page_offset or 0)
    link = handle.read(form.offsetsize).ljust(form.offsetsize, b"\0")
    ends = [struct.unpack(form.offsetformat, link)[0]]
    for one in directories:
        if one.compression != COMPRESSION.NONE:  # where a short strip is an error by itself
            ends += map(sum, zip(one.dataoffsets, one.databytecounts, strict=False))
    if max(ends) > handle.size or ends[0] == handle.size:
        raise ValueError("it is cut short")


def pictures(tiff: TiffFile) -> list[TiffPage]:
    """The directories that are pages: no overviews, thumbnails or masks."""
    if tiff.flags & _SLIDES:
        return [page.aspage() for page in tiff.series[0].pages if page]
    directories = [page.aspage() for page in tiff.pages]
    first = directories[0]
    nested = [page.aspage() for page in first.pages or ()]
    if first.is_dng or any(one.photometric in _SENSOR_DATA for one in directories + nested):
        raise ValueError(CAMERA_RAW)
    for group in (directories, nested):
        if found := [one for one in group if not (one.is_reduced or one.is_mask)]:
            return found
    return [first]


def _channels_last_shape(tiff: TiffFile) -> list[int] | None:
    """tifffile stores an (H, W, 2) array as H pages that are 2 wide, and notes its shape."""
    noted = (tiff.shaped_metadata or [{}])[0] if tiff.pages.first.samplesperpixel == 1 else {}
    shape: list[int] = noted.get("shape", [])
    if len(shape) < 3 or noted.get("axes", "").endswith("X"):
        return None
    is_short = 1 < shape[-1] <= _MOST_CHANNELS and 2 * shape[-1] < min(shape[-3:-1])
    return [prod(shape[:-3]), *shape[-3:]] if is_short else None


def _channels_last(tiff: TiffFile, pages: int, height: int, width: int, channels: int) -> Reader:
    def page(number: int) -> Page:
        check_size(height, width)
        rows = tiff.asarray(key=slice(number * height, (number + 1) * height))
        return Page(rows, layout=Layout((1, 2, 3)[:channels]))

    return Reader(Header(pages, height, width), page)


def _stack_length(tiff: TiffFile) -> int:
    """The planes of a stack that has one directory for all, as ImageJ's large ones do; or 0."""
    metamorph_planes = getattr(tiff.pages.first.tags.get("UIC2tag"), "count", 0)
    may_be = tiff.is_imagej or tiff.is_shaped or metamorph_planes > 1
    if not may_be or not tiff.series[0].is_truncated:
        return 0
    return int(tiff.series[0].size // tiff.pages.first.size)


def _plane_of_stack(directory: TiffPage, plane: int) -> NDArray[Any]:
    tiff = directory.parent
    offset = directory.dataoffsets[0] + plane * directory.nbytes
    tiff.filehandle.seek(offset)
    dtype = np.dtype(directory.dtype).newbyteorder(tiff.byteorder)
    stored = tiff.filehandle.read_array(dtype, directory.size)
    return np.asarray(_samples_last(stored.reshape(directory.shaped))[0])


def _decoded(directory: TiffPage) -> NDArray[Any]:
    if directory.dtype is None or directory.dtype.kind == "c":
        raise ValueError("its samples are not real numbers of a known size")
    check_size(directory.imagedepth * directory.imagelength, directory.imagewidth)
    if directory.compression == COMPRESSION.LERC and directory.imagedepth == 1:
        return gdal.lerc_samples(directory)[None]
    return _samples_last(directory.asarray(squeeze=False, maxworkers=1))


def _samples_last(stored: NDArray[Any]) -> NDArray[Any]:
    """(depth, H, W, samples) from tifffile's (separate, depth, H, W, interleaved samples)."""
    return np.moveaxis(stored, 0, -1).reshape(*stored.shape[1:4], -1)


def _is_converted_here(directory: TiffPage) -> bool:
    if directory.photometric == PHOTOMETRIC.YCBCR:  # the JPEG decoder gives RGB
        return directory.compression == COMPRESSION.JPEG and directory.shaped[-1] == 3
    return directory.photometric in [PHOTOMETRIC[name] for name in _PLAIN]


def _through_pillow(file: BinaryIO, number: int) -> Page:
    """CIELAB and YCbCr, which tifffile neither converts nor, with subsampling, unpacks."""
    image = pillow.opened(file)
    image.seek(number)
    return pillow.page(image)


def _page(stored: NDArray[Any], marked: NDArray[np.bool_], directory: TiffPage) -> Page:
    # A GIS shows the rows as they are stored, and places them so.
    orientation = None if directory.is_geotiff else directory.tags.valueof("Orientation")
    alpha = _alpha_sample(stored, directory)
    values = upright(_converted(stored, directory, alpha), orientation)
    added = values.shape[2] - stored.shape[2]  # by a palette; CMYK loses one
    if marked.any():
        if added:
            marked = missing_pixels(marked, stored.dtype)[..., None].repeat(values.shape[2], 2)
        values = np.ma.MaskedArray(values, upright(marked, orientation))
    alpha_band = alpha and alpha + added + 1
    by_role = {role: sample + 1 for sample, role in gdal.roles(directory).items()}
    colors = [by_role[role] for role in ("red", "green", "blue") if role in by_role]
    if len(colors) < 3:
        colors = [band for band in range(1, values.shape[2] + 1) if band != alpha_band][:3]
    has_palette = directory.photometric == PHOTOMETRIC.PALETTE
    indices = upright(stored[..., 0] + np.uint8(0), orientation) if has_palette else None
    return Page(values, indices, Layout(tuple(colors), alpha_band, directory.is_geotiff))


def _converted(stored: NDArray[Any], directory: TiffPage, alpha: int | None) -> NDArray[Any]:
    """All bands, with a palette or CMYK as RGB, and with black as the lowest value."""
    kind, bits = directory.photometric, int(np.max(directory.bitspersample))
    if bits > 1 and "PhotometricInterpretation" not in directory.tags:
        kind = PHOTOMETRIC.MINISBLACK  # tifffile's default suits only faxes
    if kind == PHOTOMETRIC.PALETTE:
        colors = _palette(directory)[stored[..., 0] + np.uint8(0)]
        return np.dstack([colors, stored[..., 1:]]) if stored.shape[2] > 1 else colors
    if np.ndim(directory.bitspersample):  # as in RGB of 5, 6 and 5 bits, which tifffile widens
        bits = 8 * stored.itemsize
    if bits < 8:
        stored = cast(stored * np.float32(255 / (2**bits - 1)), np.dtype(np.uint8))
        bits = 8
    full = 2**bits - 1 if stored.dtype.kind == "u" else white(stored.dtype)

    color = stored[..., :alpha]
    if kind == PHOTOMETRIC.SEPARATED:
        light = 1 - color[..., :4] / np.float32(full)
        rgb = cast(light[..., :3] * light[..., 3:] * full, stored.dtype)
        color = np.dstack([rgb, color[..., 4:]])
    elif kind == PHOTOMETRIC.MINISWHITE and stored.dtype.kind == "f":
        color = np.nanmax(color) - color
    elif kind == PHOTOMETRIC.MINISWHITE:
        color = full - color if stored.dtype.kind == "u" else ~color
    if not alpha:
        return color
    if EXTRASAMPLE.ASSOCALPHA in directory.extrasamples:
        color = unpremultiplied(np.dstack([color, stored[..., alpha]]), full)[..., :-1]
    return np.dstack([color, stored[..., alpha:]])


def _palette(directory: TiffPage) -> NDArray[np.uint8]:
    if directory.colormap is None:
        raise ValueError("its palette is missing")
    colors = directory.colormap.T
    # The standard asks for 16 bits, but some writers store 8.
    return (colors >> 8 if colors.max() > 255 else colors).astype(np.uint8)


def _alpha_sample(stored: NDArray[Any], directory: TiffPage) -> int | None:
    count, extras = stored.shape[2], directory.extrasamples
    kinds = enumerate(extras, count - len(extras))
    alpha = next((i for i, kind in kinds if kind != EXTRASAMPLE.UNSPECIFIED and i > 0), None)
    if not extras and directory.photometric == PHOTOMETRIC.RGB and count == 4:
        alpha = 3  # as OpenCV writes it
    if not alpha or not re.search("alpha|mask", gdal.roles(directory).get(alpha, "alpha")):
        return None
    # GDAL calls any fourth band of 8 bits alpha, infrared too. A true one is clear or opaque.
    values = stored[..., alpha]
    if directory.is_geotiff and np.mean((values == 0) | (values == values.max())) <= 0.5:
        return None
    return alpha
