"""Image files as upright arrays. The content of a file, not its name, chooses the reader."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import PIL.Image

from pbfast import checks
from pbfast.files import FilePath, log
from pbfast.image.formats import pillow
from pbfast.image.formats.bands import chosen
from pbfast.image.formats.pages import CAMERA_RAW, Header, Page, Reader, missing_pixels
from pbfast.image.formats.pillow import page as from_pil

__all__ = ["Page", "from_pil", "missing_pixels"]

# Each reader's module, how its files begin, and their suffixes. Pillow reads all other files.
_READERS = [
    ("jpeg", rb"\xff\xd8\xff", ".jpg .jpeg .mpo"),
    ("png", rb"\x89PNG\r\n\x1a\n", ".png .apng"),
    ("tiff", rb"II[*+]\0|MM\0[*+]", ".tif .tiff .btf .tf8"),
    ("heif", rb"....ftyp(he[iv][cmsx]|m[is]f1)(?!.*avi)", ".heic .heif .hif"),  # but not AVIF
    ("jpegxl", rb"\xff\x0a|\0\0\0\x0cJXL \r\n\x87\n", ".jxl"),
    ("netpbm", rb"P[1-7Ff]\s", ".pam .pbm .pfm .pgm .pnm .ppm"),
]
_SIGNATURE_BYTES = 32
_RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef"),
    *(".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".sr2", ".srf", ".srw"),
    ".x3f",
}


def suffixes() -> set[str]:
    """The suffixes of the still-image formats that can be read."""
    return pillow.suffixes().union(*(names.split() for _, _, names in _READERS))


def header(path: FilePath) -> Header:
    """The number of pages, and the size at which the first is stored."""
    with Path(path).open("rb") as file, _decoding(path):
        return _reader(file, path).header


def first_page(path: FilePath) -> Page:
    return one_page(path, 0)


def one_page(path: FilePath, number: int | None, bands: tuple[int, ...] | None = None) -> Page:
    """Without a number, the file must have only one."""
    with Path(path).open("rb") as file, _decoding(path):
        reader = _reader(file, path)
        count = reader.header.pages
        if number is None and count > 1:
            raise ValueError(f"it has {count} pages; choose one with read_image(path, page=...)")
        page = reader.page(checks.integer(number or 0, "page", 0, count - 1))
        if not bands:
            _note_left_out(page, path)
        return chosen(page, bands)


def all_pages(path: FilePath, bands: tuple[int, ...] | None = None) -> Iterator[Page]:
    with Path(path).open("rb") as file:
        with _decoding(path):
            reader = _reader(file, path)
        for number in range(reader.header.pages):
            with _decoding(path):
                page = reader.page(number)
                if not (bands or number):
                    _note_left_out(page, path)
                page = chosen(page, bands)
            yield page


def _note_left_out(page: Page, path: FilePath) -> None:
    if page.layout and page.values.shape[2] > len(page.layout.colors) + bool(page.layout.alpha):
        log.warning(
            "%s has %d bands, of which %s are used; choose others with --bands or bands=",
            *(path, page.values.shape[2], ",".join(map(str, page.layout.colors))),
        )


def _reader(file: BinaryIO, path: FilePath) -> Reader:
    if Path(path).suffix.lower() in _RAW_SUFFIXES:
        raise ValueError(CAMERA_RAW)
    signature = file.read(_SIGNATURE_BYTES)
    file.seek(0)
    name = next((name for name, start, _ in _READERS if re.match(start, signature, re.S)), "pillow")
    reader: Reader = import_module(f"{__name__}.{name}").read(file)  # and only now its library
    return reader


@contextmanager
def _decoding(path: FilePath) -> Iterator[None]:
    """Whatever is wrong with the content becomes a ValueError that names the file."""
    try:
        yield
    except PIL.UnidentifiedImageError:
        raise ValueError(
            f"cannot read {path}: it is empty, damaged, or in no format that pbfast reads"
        ) from None
    except MemoryError:
        raise
    except Exception as error:  # the libraries raise a dozen types for damaged files
        raise ValueError(f"cannot read {path}: {' '.join(str(error).split())}") from error
