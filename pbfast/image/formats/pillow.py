"""WebP, AVIF, GIF, BMP and the other formats that Pillow reads.

Pillow's size limit and its warnings belong to the whole process, so they are avoided, not changed.
"""

import re
import struct
from contextlib import suppress
from typing import BinaryIO

import numpy as np
import PIL.Image
from PIL.ExifTags import Base as Tag

from pbfast.checks import check_size
from pbfast.image.formats.pages import Header, Page, Reader, upright, white

_NOT_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
_LARGEST_AVIF = 1 << 25  # pixels; Pillow's decoder stops at half of its limit


def suffixes() -> set[str]:
    formats = PIL.Image.registered_extensions()
    readable = {*PIL.Image.OPEN} - _NOT_PICTURES
    return {suffix for suffix, name in formats.items() if name in readable}


def read(file: BinaryIO) -> Reader:
    image = opened(file)
    count = 1 if image.format == "PSD" else getattr(image, "n_frames", 1)  # those are its layers

    def numbered(number: int) -> Page:
        check_size(image.height, image.width)
        if image.format == "AVIF" and image.height * image.width > _LARGEST_AVIF:
            from imagecodecs import avif_decode

            file.seek(0)
            values = np.atleast_3d(avif_decode(file.read(), number))
            return Page(upright(values, orientation(image)))
        if count > 1:
            image.seek(number)
        return page(image)

    return Reader(Header(count, image.height, image.width), numbered)


def opened(file: BinaryIO) -> PIL.Image.Image:
    """Like `PIL.Image.open`, which would apply Pillow's size limit."""
    file.seek(0)
    signature = file.read(16)
    for load_plugins in (PIL.Image.preinit, PIL.Image.init):  # the usual formats, and then all
        load_plugins()
        for factory, accepts in list(PIL.Image.OPEN.values()):
            with suppress(SyntaxError, IndexError, TypeError, struct.error):
                if not accepts or accepts(signature):
                    file.seek(0)
                    return factory(file, "")
    raise PIL.UnidentifiedImageError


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
            alpha = (values != image.info["transparency"]) * white(values.dtype)
            values = np.dstack([values, alpha.astype(values.dtype)])
    else:
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        if image.has_transparency_data:
            mode += "A"
        values = np.array(image if image.mode == mode else image.convert(mode))
    turn = orientation(image)
    indices = upright(np.array(image), turn) if image.mode == "P" else None
    return Page(upright(np.atleast_3d(values), turn), indices)


def orientation(image: PIL.Image.Image) -> int | None:
    """From EXIF, or else from XMP. `getexif` would warn of any damaged tag."""
    with suppress(ValueError, struct.error):
        as_text = image.info.get("Raw profile type exif", "").split("\n")[3:]  # ImageMagick's form
        exif = (image.info.get("exif") or bytes.fromhex("".join(as_text))).removeprefix(b"Exif\0\0")
        order = "<" if exif.startswith(b"II") else ">"
        (start,) = struct.unpack_from(f"{order}I", exif, 4)
        for entry in range(*struct.unpack_from(f"{order}H", exif, start)):
            tag, kind = struct.unpack_from(f"{order}HH", exif, start + 2 + 12 * entry)
            if tag == Tag.Orientation:
                form = order + ("H" if kind == 3 else "I")
                return int(*struct.unpack_from(form, exif, start + 10 + 12 * entry))
    found = re.search(rb'tiff:Orientation(?:="|>)(\d)', image.info.get("xmp") or b"")
    return int(found[1]) if found else None
