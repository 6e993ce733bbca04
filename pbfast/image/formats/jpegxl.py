"""JPEG XL, through libjxl, which applies its rotation itself.

The binding can only decode, so the size is read here, from the header of ISO/IEC 18181-1.
"""

from functools import cache
from typing import Any, BinaryIO

import numpy as np
from imagecodecs import jpegxl_decode
from numpy.typing import NDArray

from pbfast.checks import check_size
from pbfast.image.formats.pages import Header, Page, Reader

_CODESTREAM = b"\xff\x0a"
_HEADER_BYTES = 16
_ASPECT_RATIOS = {1: (1, 1), 2: (12, 10), 3: (4, 3), 4: (3, 2), 5: (16, 9), 6: (5, 4), 7: (2, 1)}


def read(file: BinaryIO) -> Reader:
    height, width, may_be_animated = _header(_codestream_start(file))

    @cache
    def frames() -> NDArray[Any]:
        check_size(height, width)
        file.seek(0)
        content = file.read()
        first = np.atleast_3d(jpegxl_decode(content, 0))
        if sorted(first.shape[:2]) != sorted([height, width]) or first.shape[2] > 4:
            raise ValueError("it has other channels than grey or RGB, and alpha")
        return jpegxl_decode(content).reshape(-1, *first.shape) if may_be_animated else first[None]

    count = len(frames()) if may_be_animated else 1
    return Reader(Header(count, height, width), lambda number: Page(frames()[number]))


def _codestream_start(file: BinaryIO) -> bytes:
    """The first bytes after the codestream's signature."""
    if file.read(2) == _CODESTREAM:
        return file.read(_HEADER_BYTES)
    box = 0
    while file.seek(box) == box and len(head := file.read(8)) == 8:
        length = int.from_bytes(head[:4])
        if length == 1:
            length = int.from_bytes(file.read(8))
        if head[4:] in (b"jxlc", b"jxlp"):
            file.read(2 if head[4:] == b"jxlc" else 6)  # a part begins with its number
            return file.read(_HEADER_BYTES)
        box += max(length, 8)
    raise ValueError("it holds no picture")


def _header(start: bytes) -> tuple[int, int, bool]:
    """The height, the width, and whether the fields follow that an animation needs."""
    rest = int.from_bytes(start, "little")

    def bits(count: int) -> int:
        nonlocal rest
        rest, value = divmod(rest, 1 << count)
        return value

    in_eights = bits(1)

    def side() -> int:
        return 8 * (bits(5) + 1) if in_eights else bits((9, 13, 18, 30)[bits(2)]) + 1

    height = side()
    ratio = _ASPECT_RATIOS.get(bits(3))
    width = height * ratio[0] // ratio[1] if ratio else side()
    if bits(1) or not bits(1):  # all fields have their defaults, or there are no extra ones
        return height, width, False
    bits(3)  # the orientation
    return height, width, bits(3) != 0  # another size to show it at, a preview or an animation
