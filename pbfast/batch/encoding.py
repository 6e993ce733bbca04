"""Arrays as the files that commands write."""

import struct
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pbfast.batch import stamps
from pbfast.image.formats import png, wide_lines

_HEADER_BYTES = 33  # PNG's signature and its first chunk


def write_png(
    picture: NDArray[Any], file: BinaryIO, has_wide_lines: bool = False, pixel_mm: float = 0
) -> None:
    """Grey of 8 or 16 bits, or RGB. One filter and run lengths take a third of Pillow's time."""
    from imagecodecs import PNG, png_encode

    content = png_encode(
        np.ascontiguousarray(picture), level=1, strategy=PNG.STRATEGY.RLE, filter=PNG.FILTER.UP
    )
    file.write(content[:_HEADER_BYTES])
    file.write(stamps.SIGNATURE)
    if pixel_mm:
        a_metre = min(round(1000 / pixel_mm), 2**31 - 1)
        file.write(png.chunk(b"pHYs", struct.pack(">IIB", a_metre, a_metre, 1)))
    if has_wide_lines:
        file.write(png.chunk(wide_lines.CHUNK, b""))
    file.write(content[_HEADER_BYTES:])


def write_npy(array: NDArray[Any], file: BinaryIO) -> None:
    """Like `np.save`, which reports a full disk without its error number."""
    array = np.ascontiguousarray(array)
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    file.write(array.data)
