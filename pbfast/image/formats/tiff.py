"""TIFF, BigTIFF, GeoTIFF and microscopes' stacks, through tifffile."""

import struct
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from pbfast.image.formats import pillow
from pbfast.image.formats.pages import (
    CAMERA_RAW,
    Header,
    Page,
    Reader,
    cast,
    check_size,
    missing_pixels,
    unpremultiplied,
    upright,
    white,
)

_CANON_RAW = b"CR\2"  # at byte 8
# Slide scanners store a pyramid, a thumbnail and a photo of the label as ordinary pages.
_SLIDES = {"bif", "ndpi", "philips", "qpi", "scn", "svs"}
_SENSOR_DATA = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_PLAIN = ("MINISWHITE", "MINISBLACK", "RGB", "PALETTE", "SEPARATED")  # the last is CMYK


def read(file: BinaryIO) -> Reader:
    if file.read(11)[8:] == _CANON_RAW:
        raise ValueError(CAMERA_RAW)
    # For these three kinds, tifffile would open the files beside this one and join their pages.
    tiff = TiffFile(file, offset=0, is_ome=False, is_mmstack=False, is_ndtiff=False)
    directories = [page.aspage() for page in tiff.pages]
    _check_whole(tiff, directories)
    pictures = _pictures(tiff, directories)
    if len(pictures) == 1 and (count := _stack_length(tiff)):
        planes = [(pictures[0], plane) for plane in range(count)]
        samples = _plane_of_stack
    else:
        planes = [(one, plane) for one in pictures for plane in range(one.imagedepth)]
        decoded = lru_cache(1)(_decoded)

        def samples(directory: TiffPage, plane: int) -> NDArray[Any]:
            return np.asarray(decoded(directory)[plane])

    def page(number: int) -> Page:
        directory, plane = planes[number]
        check_size(directory.imagelength, directory.imagewidth)
        if not _is_converted_here(directory):
            return _through_pillow(file, directory.index)
        stored = samples(directory, plane)
        return _page(stored, directory, _no_data(stored, directory, directories))

    return Reader(Header(len(planes), pictures[0].imagelength, pictures[0].imagewidth), page)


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


def _pictures(tiff: TiffFile, directories: list[TiffPage]) -> list[TiffPage]:
    """The directories that are pages: no overviews, thumbnails or masks."""
    if tiff.flags & _SLIDES:
        return [page.aspage() for page in tiff.series[0].pages if page]
    first = directories[0]
    nested = [page.aspage() for page in first.pages or ()]
    if first.is_dng or any(one.photometric in _SENSOR_DATA for one in directories + nested):
        raise ValueError(CAMERA_RAW)
    for group in (directories, nested):
        if pictures := [one for one in group if not (one.is_reduced or one.is_mask)]:
            return pictures
    return [first]


def _stack_length(tiff: TiffFile) -> int:
    """The planes of a stack that has one directory for all, as ImageJ's large ones do; or 0."""
    if not tiff.flags & {"imagej", "shaped", "stk"} or not tiff.series[0].is_truncated:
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


def _page(stored: NDArray[Any], directory: TiffPage, missing: NDArray[np.bool_] | None) -> Page:
    orientation = directory.tags.valueof("Orientation")
    values = upright(_shown(stored, directory), orientation)
    if missing is not None and missing.any():
        mask = upright(missing, orientation)[..., None].repeat(values.shape[2], 2)
        values = np.ma.MaskedArray(values, mask)
    if directory.photometric == PHOTOMETRIC.PALETTE:
        return Page(values, upright(stored[..., 0] + np.uint8(0), orientation))
    return Page(values)


def _shown(stored: NDArray[Any], directory: TiffPage) -> NDArray[Any]:
    """Grey or RGB, and then alpha if there is any."""
    kind, bits = directory.photometric, int(np.max(directory.bitspersample))
    if bits > 1 and "PhotometricInterpretation" not in directory.tags:
        kind = PHOTOMETRIC.MINISBLACK  # tifffile's default suits only faxes
    if kind == PHOTOMETRIC.PALETTE:
        colors = _palette(directory)[stored[..., 0] + np.uint8(0)]
        return np.dstack([colors, stored[..., 1]]) if _alpha_sample(directory) else colors
    if np.ndim(directory.bitspersample):  # as in RGB of 5, 6 and 5 bits, which tifffile widens
        bits = 8 * stored.itemsize
    if bits < 8:
        stored = cast(stored * np.float32(255 / (2**bits - 1)), np.dtype(np.uint8))
        bits = 8
    full = 2**bits - 1 if stored.dtype.kind == "u" else white(stored.dtype)

    alpha = _alpha_sample(directory)
    color = stored[..., :alpha] if alpha else stored
    if kind == PHOTOMETRIC.SEPARATED:
        light = 1 - color[..., :4] / np.float32(full)
        color = cast(light[..., :3] * light[..., 3:] * full, stored.dtype)
    elif kind == PHOTOMETRIC.MINISWHITE and stored.dtype.kind == "f":
        color = np.nanmax(color) - color
    elif kind == PHOTOMETRIC.MINISWHITE:
        color = full - color if stored.dtype.kind == "u" else ~color
    # Like a GIS, show the first three of many bands. Two must not pass for grey and alpha.
    color = color[..., [0, 1, 1]] if color.shape[2] == 2 else color[..., :3]
    if not alpha:
        return color
    values = np.dstack([color, stored[..., alpha]])
    premultiplied = EXTRASAMPLE.ASSOCALPHA in directory.extrasamples
    return unpremultiplied(values, full) if premultiplied else values


def _palette(directory: TiffPage) -> NDArray[np.uint8]:
    if directory.colormap is None:
        raise ValueError("its palette is missing")
    colors = directory.colormap.T
    # The standard asks for 16 bits, but some writers store 8.
    return (colors >> 8 if colors.max() > 255 else colors).astype(np.uint8)


def _alpha_sample(directory: TiffPage) -> int | None:
    count, extras = directory.samplesperpixel, directory.extrasamples
    if not extras and directory.photometric == PHOTOMETRIC.RGB and count == 4:
        return 3
    for sample, kind in enumerate(extras, count - len(extras)):
        if kind != EXTRASAMPLE.UNSPECIFIED and sample > 0:
            return sample
    return None


def _no_data(
    stored: NDArray[Any], directory: TiffPage, directories: list[TiffPage]
) -> NDArray[np.bool_] | None:
    """(H, W), in any of GDAL's three ways: a value, an alpha band, or a mask after the picture."""
    if (value := _no_data_value(directory)) is not None:
        with np.errstate(over="ignore"):
            marked = (stored == value) | np.isnan(stored)
        return missing_pixels(marked, stored.dtype)
    if directory.is_geotiff and (alpha := _alpha_sample(directory)):
        return np.asarray(stored[..., alpha] == 0)
    for mask in directories[directory.index + 1 : directory.index + 2]:
        if mask.is_mask and mask.shaped[2:4] == stored.shape[:2]:
            return np.asarray(_decoded(mask)[0, ..., 0] == 0)
    return None


def _no_data_value(directory: TiffPage) -> float | None:
    try:
        return float(str(directory.tags.valueof("GDAL_NODATA")).replace(",", "."))
    except ValueError:
        return None
