"""PNG, through Pillow; at 16 bits through libpng, because Pillow would keep only 8 of colour."""

import struct
import zlib
from collections.abc import Iterator
from io import SEEK_END, BytesIO
from typing import BinaryIO

import numpy as np
import PIL.Image

from pbfast.image.formats import pillow
from pbfast.image.formats.pages import Header, Page, Reader, check_size, upright

SUFFIXES = {".png", ".apng"}
END = b"\0\0\0\0IEND\xaeB`\x82"

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_SIZE_OFFSET = 16
_FRAME_BYTES = 12  # around a chunk's content: its length, kind and checksum
_PICTURE_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"acTL", b"fcTL", b"fdAT"}
_EXIF_AS_TEXT = b"Raw profile type exif\0"  # ImageMagick's form
_LARGEST_EXIF = 1 << 18  # bytes


def accepts(signature: bytes) -> bool:
    return signature.startswith(_SIGNATURE)


def read(file: BinaryIO) -> Reader:
    start = _without_metadata(file, with_pixels=False)
    if len(start) < _SIZE_OFFSET + 9:
        raise ValueError("it is cut short")
    width, height, depth = struct.unpack_from(">IIB", start, _SIZE_OFFSET)
    count = pillow.read(BytesIO(start)).header.pages if b"acTL" in start else 1

    whole: Reader | None = None

    def page(number: int) -> Page:
        nonlocal whole
        check_size(height, width)
        if depth == 16 and count == 1:
            return _sixteen_bits(_without_metadata(file, with_pixels=True))
        whole = whole or pillow.read(BytesIO(_without_metadata(file, with_pixels=True)))
        return whole.page(number)

    return Reader(Header(count, height, width), page)


def chunk(kind: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each chunk's kind and whole length, with the file at its start. Other formats have none."""
    file.seek(0)
    kind, start = b"", len(_SIGNATURE)
    if not accepts(file.read(start)):
        return
    while kind != b"IEND" and len(head := file.read(8)) == 8:
        kind, length = head[4:], int.from_bytes(head[:4]) + _FRAME_BYTES
        file.seek(start)
        yield kind, length
        start = file.seek(start + length)


def _sixteen_bits(content: bytes) -> Page:
    from imagecodecs import png_decode

    values = np.atleast_3d(png_decode(content))
    return Page(upright(values, pillow.orientation(PIL.Image.open(BytesIO(content)))))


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
