"""Recognising the results of release 0.3.0, whose stamps hold no checksum.

Programs that edit a file lay it out in their own way, so a result counts as untouched only if it
is laid out exactly as that release wrote it. Text gives no such proof: an old report.md is kept.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from pbfast.image.formats import wide_lines

PNG_END = b"\0\0\0\0IEND\xaeB`\x82"

_STAMP = re.compile(rb"pbfast stamp ([0-9a-f]{32}) ([0-9a-f]{32})")
_STAMP_BYTES = 78
_SIGNATURE = b"Software\0pbfast"
# The chunks other than IDAT, and the zlib header, which tells the level of compression.
_MAP_LAYOUT = [b"IHDR", b"tEXt", b"pbFS", b"IEND"], b"\x78\x01"
_FIGURE_LAYOUT = [b"IHDR", b"tEXt", b"pHYs", b"IEND"], b"\x78\x5e"


class OldStamp(NamedTuple):
    """Digests. Both are empty for a figure."""

    name: str  # of the input, within the folder that was given
    recipe: str  # the settings and the input's content together


class _Chunk(NamedTuple):
    kind: bytes
    start: bytes  # of its data
    end: int  # in the file


def stamp(path: Path) -> OldStamp | None:
    """None unless the file is an untouched result of 0.3.0."""
    if path.suffix == ".png":
        return _png_stamp(path)
    if path.suffix not in (".npy", ".mp4"):
        return None
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _STAMP_BYTES, 0))
        return _parsed(file.read())


def is_signed(path: Path) -> bool:
    """Whether this is a PNG that names pbfast as its Software, which editors keep."""
    return any(chunk.start == _SIGNATURE for chunk in _chunks(path))


def is_cut_short(path: Path) -> bool:
    """Whether this is the mere start of a PNG result of any release, as after a power cut."""
    try:
        chunks = _chunks(path) if path.is_file() else []
    except OSError:
        return False
    kinds = {chunk.kind for chunk in chunks}
    signed = len(chunks) > 1 and chunks[1].start == _SIGNATURE
    return signed and kinds <= {b"IHDR", b"tEXt", b"pHYs", wide_lines.CHUNK, b"IDAT"}


def _png_stamp(path: Path) -> OldStamp | None:
    chunks = _chunks(path)
    if len(chunks) < 4 or chunks[1].start != _SIGNATURE or chunks[-1].end != path.stat().st_size:
        return None
    kinds = [chunk.kind for chunk in chunks if chunk.kind != b"IDAT"]
    zlib_header = next((chunk.start[:2] for chunk in chunks if chunk.kind == b"IDAT"), b"")
    if (kinds, zlib_header) == _FIGURE_LAYOUT:
        return OldStamp("", "")
    return _parsed(chunks[-2].start) if (kinds, zlib_header) == _MAP_LAYOUT else None


def _parsed(text: bytes) -> OldStamp | None:
    found = _STAMP.fullmatch(text)
    return OldStamp(found[1].decode(), found[2].decode()) if found else None


def _chunks(path: Path) -> list[_Chunk]:
    """Those of a PNG; none for any other file."""
    chunks: list[_Chunk] = []
    with path.open("rb") as file:
        if file.read(8) != b"\x89PNG\r\n\x1a\n":
            return chunks
        while (header := file.read(8))[4:].isalpha() and len(header) == 8:
            length = int.from_bytes(header[:4])
            start = file.read(min(length, _STAMP_BYTES))
            end = file.seek(length - len(start) + 4, os.SEEK_CUR)  # past the data and its CRC
            chunks.append(_Chunk(header[4:], start, end))
    return chunks
