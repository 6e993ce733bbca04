"""JPEG, through Pillow's decoder alone: its reader warns of large pictures and odd metadata."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import PIL.Image

from pbfast.checks import check_size
from pbfast.image.formats import pillow
from pbfast.image.formats.pages import Header, Page, Reader

# Markers.
_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_SCAN = 0xDA
_METADATA = 0xE1
# By the number of channels: the mode, and how it is stored. Adobe's CMYK is inverted.
_MODES = {1: ("L", "L"), 3: ("RGB", "RGB"), 4: ("CMYK", "CMYK;I")}


def read(file: BinaryIO) -> Reader:
    """Only the first picture: any others are a camera's previews and depth maps."""
    segments = list(_segments(file))
    frame = next((content for marker, content in segments if marker in _FRAMES), b"")
    if len(frame) < 6:
        raise PIL.UnidentifiedImageError
    bits, height, width, channels = struct.unpack_from(">BHHB", frame)
    if bits != 8 or channels not in _MODES or not height * width:
        raise ValueError(f"it has {width} x {height} pixels, of {channels} x {bits} bits")

    def page(number: int) -> Page:
        check_size(height, width)
        mode, stored = _MODES[channels]
        file.seek(0)
        try:
            image = PIL.Image.frombytes(mode, (width, height), file.read(), "jpeg", stored, "")
        except ValueError as error:
            raise ValueError("it is truncated or damaged") from error
        for marker, content in segments:
            if marker == _METADATA:
                image.info.setdefault("exif" if content.startswith(b"Exif") else "xmp", content)
        return pillow.page(image)

    return Reader(Header(1, height, width), page)


def _segments(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The marker and content of each before the pixels. Stray bytes may lie between them."""
    previous = b""
    while (byte := file.read(1)) and (previous, byte[0]) != (b"\xff", _SCAN):
        if previous == b"\xff" and 0xC0 <= byte[0] < 0xFF and not 0xD0 <= byte[0] <= 0xD9:
            yield byte[0], file.read(max(int.from_bytes(file.read(2)) - 2, 0))
        previous = byte
