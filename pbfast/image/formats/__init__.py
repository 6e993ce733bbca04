"""Image files as upright arrays. The content of a file, not its name, chooses the reader."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import PIL.Image

from pbfast import checks
from pbfast.files import FilePath
from pbfast.image.formats import heif, jpegxl, netpbm, pillow, png, tiff
from pbfast.image.formats.pages import (
    LIMIT,
    MAX_PIXELS,
    Header,
    Page,
    Reader,
    check_size,
    missing_pixels,
)
from pbfast.threads import SharedSetting

__all__ = [
    "Page",
    "all_pages",
    "check_size",
    "first_page",
    "from_pil",
    "header",
    "missing_pixels",
    "one_page",
    "suffixes",
]

_FORMATS = (png, tiff, heif, jpegxl, netpbm)  # Pillow reads the others
_SIGNATURE_BYTES = 32
_LOGGERS = [logging.getLogger(name) for name in ("tifffile", "imagecodecs")]
_SILENCE = logging.NullHandler()
_RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef"),
    *(".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".sr2", ".srf", ".srw"),
    ".x3f",
}


def suffixes() -> set[str]:
    """The suffixes of the still-image formats that can be read."""
    return pillow.suffixes().union(*(module.SUFFIXES for module in _FORMATS))


def header(path: FilePath) -> Header:
    """The number of pages, and the size at which the first is stored."""
    with Path(path).open("rb") as file, _decoding(path):
        return _reader(file, path).header


def first_page(path: FilePath) -> Page:
    return one_page(path, 0)


def one_page(path: FilePath, number: int | None) -> Page:
    """Without a number, the file must have only one."""
    with Path(path).open("rb") as file, _decoding(path):
        reader = _reader(file, path)
        count = reader.header.pages
        if number is None and count > 1:
            raise ValueError(f"it has {count} pages; choose one with read_image(path, page=...)")
        return reader.page(checks.integer(number or 0, "page", 0, count - 1))


def all_pages(path: FilePath) -> Iterator[Page]:
    with Path(path).open("rb") as file:
        with _decoding(path):
            reader = _reader(file, path)
        for number in range(reader.header.pages):
            with _decoding(path):
                decoded = reader.page(number)
            yield decoded


def from_pil(image: PIL.Image.Image) -> Page:
    with _LIBRARY_SETTINGS:
        return pillow.page(image)


def _reader(file: BinaryIO, path: FilePath) -> Reader:
    if Path(path).suffix.lower() in _RAW_SUFFIXES:
        raise ValueError(tiff.CAMERA_RAW)
    signature = file.read(_SIGNATURE_BYTES)
    file.seek(0)
    for module in _FORMATS:
        if module.accepts(signature):
            reader: Reader = module.read(file)
            return reader
    return pillow.read(file)


@contextmanager
def _decoding(path: FilePath) -> Iterator[None]:
    """Whatever is wrong with the content becomes a ValueError that names the file."""
    try:
        with _LIBRARY_SETTINGS:
            yield
    except PIL.Image.DecompressionBombError:
        raise ValueError(f"cannot read {path}: it is too large; {LIMIT}") from None
    except PIL.UnidentifiedImageError:
        raise ValueError(
            f"cannot read {path}: it is empty, damaged, or in no format that pbfast reads"
        ) from None
    except MemoryError:
        raise
    except Exception as error:  # the libraries raise a dozen types for damaged files
        raise ValueError(f"cannot read {path}: {' '.join(str(error).split())}") from error


@contextmanager
def _library_settings() -> Iterator[None]:
    """Our size limit in place of Pillow's lower one, and no remarks on a file's metadata."""
    pillows_limit = PIL.Image.MAX_IMAGE_PIXELS
    PIL.Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    for logger in _LOGGERS:
        logger.addHandler(_SILENCE)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            yield
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = pillows_limit
        for logger in _LOGGERS:
            logger.removeHandler(_SILENCE)


_LIBRARY_SETTINGS = SharedSetting(_library_settings)
