"""HEIC and HEIF, through libheif, which applies their rotation itself."""

from typing import BinaryIO

import numpy as np

from pbfast.image.formats.pages import Header, Page, Reader, check_size, unpremultiplied, white

SUFFIXES = {".heic", ".heif", ".hif"}

_BRANDS = {b"heic", b"heim", b"heis", b"heix", b"hevc", b"hevm", b"hevs", b"hevx", b"mif1", b"msf1"}


def accepts(signature: bytes) -> bool:
    # AVIF has the same container, and Pillow reads it.
    return signature[4:8] == b"ftyp" and signature[8:12] in _BRANDS and b"avi" not in signature


def read(file: BinaryIO) -> Reader:
    from pi_heif import open_heif  # type: ignore[import-untyped]

    stored = open_heif(file, convert_hdr_to_8bit=False)
    images = sorted(stored, key=lambda image: not image.info["primary"])

    def page(number: int) -> Page:
        image = images[number]
        check_size(image.size[1], image.size[0])
        values = np.atleast_3d(np.array(image))
        if "a" in image.mode:
            values = unpremultiplied(values, white(values.dtype))
        return Page(values)

    width, height = images[0].size
    return Reader(Header(len(images), height, width), page)
