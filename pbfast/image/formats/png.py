"""PNG, through Pillow; at 16 bits through libpng, because Pillow would keep only 8 of colour."""

import os
import struct
import zlib
from io import BytesIO
from typing import BinaryIO

import numpy as np
import PIL.Image

from pbfast.image.formats import pillow
from pbfast.image.formats.pages import Header, Page, Reader, check_size, upright

SUFFIXES = {".png", ".apng"}

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_SIZE_OFFSET = 16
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


def _sixteen_bits(content: bytes) -> Page:
    from imagecodecs import png_decode

    values = np.atleast_3d(png_decode(content))
    return Page(upright(values, pillow.orientation(PIL.Image.open(BytesIO(content)))))


def _without_metadata(file: BinaryIO, with_pixels: bool) -> bytes:
    """The file with only its picture and its EXIF: Pillow refuses large or damaged metadata."""
    size = file.seek(0, os.SEEK_END)
    file.seek(len(_SIGNATURE))
    chunks, exif = [_SIGNATURE], []
    while len(head := file.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        if kind == b"IDAT" and not with_pixels:
            chunks.append(head)
            break
        if kind in _PICTURE_CHUNKS:
            chunks += [head, file.read(min(length + 4, size))]
        elif length > _LARGEST_EXIF:
            file.seek(length + 4, os.SEEK_CUR)
        else:
            content, checksum = file.read(length), file.read(4)
            is_exif = kind == b"eXIf" or content.startswith(_EXIF_AS_TEXT)
            if is_exif and zlib.crc32(kind + content) == int.from_bytes(checksum):
                exif = [head, content, checksum]
        if kind == b"IEND":
            break
    # EXIF may follow the pixels; right after the signature and IHDR, it is known without them.
    return b"".join(chunks[:3] + exif + chunks[3:])
