"""HEIC and HEIF, through libheif, which applies their rotation itself."""

from typing import BinaryIO

import numpy as np
from pillow_heif import open_heif

from pbfast.checks import check_size
from pbfast.image.formats.pages import Header, Page, Reader, unpremultiplied, white


def read(file: BinaryIO) -> Reader:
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
