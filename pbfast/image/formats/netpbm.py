"""PBM, PGM, PPM, PAM and PFM, through netpbmfile."""

from functools import cache
from typing import Any, BinaryIO

import numpy as np
from netpbmfile import NetpbmFile
from numpy.typing import NDArray

from pbfast.checks import check_size
from pbfast.image.formats.pages import Header, Layout, Page, Reader, cast, white


def read(file: BinaryIO) -> Reader:
    stored = NetpbmFile(file)

    @cache
    def samples() -> NDArray[Any]:
        check_size(stored.height, stored.width)
        return stored.asarray().reshape(-1, stored.height, stored.width, stored.depth)

    def scaled(number: int) -> NDArray[Any]:
        values: NDArray[Any] = samples()[number]
        dtype = values.dtype.newbyteorder("=")
        if dtype.kind == "b":  # 1 is black
            return np.where(values, np.uint8(0), np.uint8(255))
        if dtype.kind == "f":  # the rows run upward
            return values[::-1].astype(dtype, order="C")
        if stored.maxval != white(dtype):
            return cast(values * np.float32(white(dtype) / stored.maxval), dtype)
        return values.astype(dtype)

    alpha = stored.depth if stored.tupltype.endswith("ALPHA") else None
    layout = Layout((1, 2, 3)[: stored.depth - bool(alpha)], alpha)
    header = Header(stored.frames, stored.height, stored.width)
    return Reader(header, lambda number: Page(scaled(number), layout=layout))
