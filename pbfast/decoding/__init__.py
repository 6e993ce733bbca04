"""Image files as upright arrays. The content of a file, not its name, chooses the reader."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import PIL.Image

from pbfast.decoding import heif, jpegxl, netpbm, pillow, png, tiff
from pbfast.decoding.pages import (
    LIMIT,
    MAX_PIXELS,
    Header,
    Page,
    Reader,
    check_size,
    missing_pixels,
)
from pbfast.files import FilePath
from pbfast.threads import SharedSetting

__all__ = [
    "Page",
    "check_size",
    "first_page",
    "from_pil",
    "header",
    "missing_pixels",
    "reading",
    "suffixes",
]

_FORMATS = (png, tiff, heif, jpegxl, netpbm)  # Pillow reads the others
_SIGNATURE_BYTES = 32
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
    with reading(path) as reader:
        return reader.header


def first_page(path: FilePath) -> Page:
    with reading(path) as reader:
        return reader.page(0)


def from_pil(image: PIL.Image.Image) -> Page:
    with _LIBRARY_SETTINGS:
        return pillow.page(image)


@contextmanager
def reading(path: FilePath) -> Iterator[Reader]:
    """The open file. Whatever is wrong with its content becomes a ValueError that names it."""
    with Path(path).open("rb") as file:
        with _decoding(path):
            if Path(path).suffix.lower() in _RAW_SUFFIXES:
                raise ValueError(tiff.CAMERA_RAW)
            reader = _opener(file)(file)

        def page(number: int) -> Page:
            with _decoding(path):
                return reader.page(number)

        yield Reader(reader.header, page)


def _opener(file: BinaryIO) -> Callable[[BinaryIO], Reader]:
    signature = file.read(_SIGNATURE_BYTES)
    file.seek(0)
    return next((module.read for module in _FORMATS if module.accepts(signature)), pillow.read)


@contextmanager
def _decoding(path: FilePath) -> Iterator[None]:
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
    loggers = [logging.getLogger(name) for name in ("tifffile", "imagecodecs")]
    silence = logging.NullHandler()
    pillows_limit = PIL.Image.MAX_IMAGE_PIXELS
    PIL.Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    for logger in loggers:
        logger.addHandler(silence)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            yield
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = pillows_limit
        for logger in loggers:
            logger.removeHandler(silence)


_LIBRARY_SETTINGS = SharedSetting(_library_settings)


@contextmanager
def opened(path: FilePath) -> Iterator[PIL.Image.Image]:
    with Path(path).open("rb") as file, _decoding(path):
        yield PIL.Image.open(file)


def page_count(image: PIL.Image.Image) -> int:
    return 1 if image.format in ("MPO", "PSD") else getattr(image, "n_frames", 1)


def page(image: PIL.Image.Image, number: int, path: FilePath) -> Any:
    return first_page(path).values
