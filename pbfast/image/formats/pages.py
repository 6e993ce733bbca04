"""What the reader of each format returns, and the steps that the readers share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

CAMERA_RAW = "it is a camera's raw file; develop it to TIFF or JPEG first"


class Header(NamedTuple):
    pages: int
    height: int
    width: int


class Layout(NamedTuple):
    """The bands that a file asks to be shown, counted from 1."""

    colors: tuple[int, ...]
    alpha: int | None = None
    alpha_is_mask: bool = False  # its 0 marks no-data, and the rest is opaque


class Page(NamedTuple):
    """`values` is a masked array if the file marks some pixels as no-data."""

    values: NDArray[Any]  # (H, W, channels): grey or RGB, and then alpha if there is any
    indices: NDArray[Any] | None = None  # (H, W), if the colours come from a palette
    layout: Layout | None = None  # if there is one, `values` still has all of the file's bands


class Reader(NamedTuple):
    header: Header
    page: Callable[[int], Page]  # decodes the page of this number, from 0


def upright(array: NDArray[Any], orientation: object) -> NDArray[Any]:
    """(H, W, ...) turned as the orientation tag of EXIF and TIFF says."""
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        array = array[::-1]
    if orientation in (2, 3, 6, 7):
        array = array[:, ::-1]
    return np.ascontiguousarray(array)


def white(dtype: np.dtype[Any]) -> float:
    return 1 if dtype.kind == "f" else np.iinfo(dtype).max


def cast(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Floating-point values in the dtype of the samples that they were computed from."""
    if dtype.kind != "f":
        values = values.round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def unpremultiplied(values: NDArray[Any], opaque: float) -> NDArray[Any]:
    """(H, W, colours + alpha) whose colours were stored multiplied by alpha."""
    color, alpha = values[..., :-1], values[..., -1:]
    cover = np.where(alpha > 0, alpha / np.float32(opaque), 1)
    return np.dstack([cast(color / cover, values.dtype), alpha])


def missing_pixels(marked: NDArray[np.bool_], dtype: np.dtype[Any]) -> NDArray[np.bool_]:
    """(H, W) from the (H, W, channels) samples that are marked as no-data.

    In 8 bits the mark is 0 or 255, which single channels of a true colour can be as well.
    """
    return np.asarray(marked.all(2) if dtype.itemsize == 1 else marked.any(2))
