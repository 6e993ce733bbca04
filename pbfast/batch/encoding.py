"""Arrays as the files that commands write."""

from typing import Any, BinaryIO

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngInfo

from pbfast import stamps, wide_lines


def write_png(picture: NDArray[Any], file: BinaryIO, has_wide_lines: bool = False) -> None:
    """Grey of 8 or 16 bits, or RGB."""
    chunks = PngInfo()
    chunks.add_text("Software", stamps.SOFTWARE)
    if has_wide_lines:
        chunks.add(wide_lines.CHUNK, b"")
    PIL.Image.fromarray(picture).save(file, "PNG", pnginfo=chunks, compress_level=1)


def write_npy(array: NDArray[Any], file: BinaryIO) -> None:
    """Like `np.save`, which reports a full disk without its error number."""
    array = np.ascontiguousarray(array)
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    file.write(array.data)
