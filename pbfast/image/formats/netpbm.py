"""PBM, PGM, PPM, PAM and PFM, through netpbmfile."""

from functools import cache
from typing import Any, BinaryIO

import numpy as np
from netpbmfile import NetpbmFile
from numpy.typing import NDArray

from pbfast.image.formats.pages import Header, Page, Reader, cast, check_size, white


def read(file: BinaryIO) -> Reader:
    stored = NetpbmFile(file)

    @cache
    def samples() -> NDArray[Any]:
        check_size(stored.height, stored.width)
        if stored.depth > 4:
            raise ValueError(f"it has {stored.depth} channels")
        return stored.asarray().reshape(-1, stored.height, stored.width, stored.depth)

    def page(number: int) -> Page:
        values = samples()[number]
        dtype = values.dtype.newbyteorder("=")
        if dtype.kind == "b":  # 1 is black
            return Page(~values * np.uint8(255))
        if dtype.kind == "f":  # the rows run upward
            return Page(values[::-1].astype(dtype, order="C"))
        if stored.maxval != white(dtype):
            return Page(cast(values * np.float32(white(dtype) / stored.maxval), dtype))
        return Page(values.astype(dtype))

    return Reader(Header(stored.frames, stored.height, stored.width), page)
