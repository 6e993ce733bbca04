"""PNG, through Pillow; at 16 bits through OpenCV, because Pillow would keep only 8 of colour."""

import zlib
from collections.abc import Iterator
from functools import cache
from io import SEEK_END, BytesIO
from typing import BinaryIO

import cv2
import numpy as np

from pbfast.checks import check_size
from pbfast.image.formats import pillow
from pbfast.image.formats.pages import Page, Reader, upright

END = b"\0\0\0\0IEND\xaeB`\x82"

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_DEPTH = 24  # its place in the file; the colour type follows
_GREY, _GREY_AND_ALPHA = 0, 4
_FRAME_BYTES = 12  # around a chunk's content: its length, kind and checksum
_PICTURE_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"acTL", b"fcTL", b"fdAT"}
_EXIF_AS_TEXT = b"Raw profile type exif\0"  # ImageMagick's form
_LARGEST_EXIF = 1 << 18  # bytes


def read(file: BinaryIO) -> Reader:
    start = _without_metadata(file, with_pixels=False)
    header = pillow.read(BytesIO(start)).header
    depth, color_type = start[_DEPTH : _DEPTH + 2]
    whole = cache(lambda: pillow.read(BytesIO(_without_metadata(file, with_pixels=True))))

    def page(number: int) -> Page:
        check_size(header.height, header.width)
        if depth == 16 and color_type != _GREY and header.pages == 1:
            return _deep_colors(_without_metadata(file, with_pixels=True), color_type)
        return whole().page(number)

    return Reader(header, page)


def chunk(kind: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each chunk's kind and whole length, with the file at its start. Other formats have none."""
    file.seek(0)
    kind, start = b"", len(_SIGNATURE)
    if file.read(start) != _SIGNATURE:
        return
    while kind != b"IEND" and len(head := file.read(8)) == 8:
        kind, length = head[4:], int.from_bytes(head[:4]) + _FRAME_BYTES
        file.seek(start)
        yield kind, length
        start = file.seek(start + length)


def _deep_colors(content: bytes, color_type: int) -> Page:
    image = pillow.opened(BytesIO(content))
    image.verify()  # OpenCV would print what is wrong, and raise nothing
    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ValueError("it is damaged")
    channels = [0, 3] if color_type == _GREY_AND_ALPHA else [2, 1, 0, 3][: values.shape[2]]
    return Page(upright(values.take(channels, 2), pillow.orientation(image)))


def _without_metadata(file: BinaryIO, with_pixels: bool) -> bytes:
    """The file with only its picture and its EXIF: Pillow refuses large or damaged metadata."""
    size = file.seek(0, SEEK_END)
    kept, exif = [_SIGNATURE], b""
    for kind, length in chunks(file):
        if kind == b"IDAT" and not with_pixels:
            kept.append(file.read(8))
            break
        if kind in _PICTURE_CHUNKS:
            kept.append(file.read(min(length, size)))
        elif length <= _LARGEST_EXIF:
            whole = file.read(length)
            content = whole[8:-4]
            is_exif = kind == b"eXIf" or content.startswith(_EXIF_AS_TEXT)
            if is_exif and whole == chunk(kind, content):
                exif = whole
    # EXIF may follow the pixels; right after the signature and IHDR, it is known without them.
    return b"".join([*kept[:2], exif, *kept[2:]])
