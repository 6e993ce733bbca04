"""JPEG, WebP, AVIF, GIF, BMP and the other formats that Pillow reads."""

import os
from io import BytesIO
from typing import BinaryIO

import numpy as np
import PIL.Image
from PIL.ExifTags import Base as Tag

from pbfast.image.formats.pages import Header, Page, Reader, check_size, upright

_NOT_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
# A camera's JPEG may carry previews and depth maps, and Photoshop's frames are its layers.
_ONE_PAGE = ("MPO", "PSD")

_JPEG_START = b"\xff\xd8"
_JPEG_METADATA = {bytes([0xFF, code]) for code in [*range(0xE0, 0xF0), 0xFE]}
# These segments give the orientation and the colour transform.
_JPEG_NEEDED = (b"Exif\0\0", b"Adobe\0")


def suffixes() -> set[str]:
    formats = PIL.Image.registered_extensions()
    readable = {*PIL.Image.OPEN, "MPO"} - _NOT_PICTURES
    return {suffix for suffix, name in formats.items() if name in readable}


def read(file: BinaryIO) -> Reader:
    try:
        image = PIL.Image.open(file)
    except PIL.UnidentifiedImageError:  # as Pillow also calls a JPEG with a malformed segment
        image = PIL.Image.open(_jpeg_without_metadata(file))
    count = 1 if image.format in _ONE_PAGE else getattr(image, "n_frames", 1)

    def numbered(number: int) -> Page:
        if count > 1:
            image.seek(number)
        return page(image)

    return Reader(Header(count, image.height, image.width), numbered)


def page(image: PIL.Image.Image) -> Page:
    """The image's current frame."""
    check_size(image.height, image.width, "the image")
    image.load()
    if image.mode.startswith(("I", "F")):
        values = np.array(image)
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if image.format == "FITS" and values.dtype == np.uint16:
            values = values.view(np.int16)  # FITS has no unsigned samples of 16 bits
        if "transparency" in image.info:
            alpha = values != image.info["transparency"]
            values = np.dstack([values, alpha.astype(values.dtype)])
    else:
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        if image.has_transparency_data:
            mode += "A"
        values = np.array(image if image.mode == mode else image.convert(mode))
    turn = orientation(image)
    indices = upright(np.array(image), turn) if image.mode == "P" else None
    return Page(upright(np.atleast_3d(values), turn), indices)


def orientation(image: PIL.Image.Image) -> object:
    try:
        # The PNG plugin's own method would decode the image first.
        return PIL.Image.Image.getexif(image).get(Tag.Orientation)
    except Exception:  # viewers show a picture with damaged EXIF as it is stored
        return None


def _jpeg_without_metadata(file: BinaryIO) -> BinaryIO:
    file.seek(0)
    if file.read(2) != _JPEG_START:
        raise PIL.UnidentifiedImageError
    kept = [_JPEG_START]
    while (marker := file.read(2)) in _JPEG_METADATA:
        length = file.read(2)
        content = file.read(max(int.from_bytes(length) - 2, 0))
        if content.startswith(_JPEG_NEEDED):
            kept += [marker, length, content]
    file.seek(-len(marker), os.SEEK_CUR)
    return BytesIO(b"".join([*kept, file.read()]))
