"""Images as users hold them (arrays, PIL images, files), as arrays of what a viewer shows."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike, NDArray

from pbfast import arrays, checks, decoding, files
from pbfast.arrays import Array
from pbfast.files import FilePath

Image = ArrayLike | PIL.Image.Image | FilePath

_ROUNDING = 1e-3


def read_image(path: FilePath, page: int | None = None) -> NDArray[Any]:
    """A file as an RGB (H, W, 3) or grey (H, W) array, at its own depth and upright.

    Transparent parts become white or black, whichever stands out from the rest. A file with
    several pages or frames needs `page`, counted from 0.
    """
    with decoding.opened(path) as image:
        count = decoding.page_count(image)
        if page is None and count > 1:
            raise ValueError(f"it has {count} pages; choose one with read_image(path, page=...)")
        return _shown(decoding.page(image, checks.integer(page or 0, "page", 0, count - 1), path))


def pages(path: FilePath) -> Iterator[NDArray[Any]]:
    """`read_image` of each page, in one pass through the file."""
    with decoding.opened(path) as image:
        for number in range(decoding.page_count(image)):
            yield _shown(decoding.page(image, number, path))


class Maps:
    """A user's own maps for images: one file, or a folder of files named as the images are."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._folder = files.ByStem(path, map_suffixes()) if path.is_dir() else None

    def of(self, image: Path) -> Path:
        return self._folder.one(image.stem, image) if self._folder else self._path


def map_suffixes() -> set[str]:
    return decoding.suffixes() | {".npy"}


def pixels(
    image: Image, bgr: bool = False, name: str = "the image", batches: bool = False
) -> Array:
    """(H, W, 1) or RGB (H, W, 3), a view of the input wherever that will do.

    With `batches`, a tensor stays one, and may be a batch; its values are left to be checked later.
    """
    if isinstance(image, str | os.PathLike):
        image, bgr = read_image(image), False
    elif isinstance(image, PIL.Image.Image):
        image, bgr = _shown(decoding.from_pil(image)), False
    tensor = arrays.is_tensor(image)
    given = checks.real_array(image, name, [2, 3, 4] if tensor and batches else [2, 3])
    xp = arrays.namespace(given)
    array = given[..., None] if given.ndim == 2 else given.movedim(-3, -1) if tensor else given
    decoding.check_size(array.shape[-3], array.shape[-2], name)
    if array.shape[-1] not in (1, 3, 4):
        form = "(channels, H, W)" if tensor else "(H, W, channels)"
        raise ValueError(
            f"{name} must be (H, W) or {form} with 1, 3 or 4 channels, "
            f"not {array.shape[-1]} channels in shape {tuple(given.shape)}"
        )
    if arrays.is_floating(array) and (array.shape[-1] == 4 or not batches):
        checks.extent(array, name)
    if array.shape[-1] == 4:
        array = _flatten(array) if array.ndim == 3 else xp.stack([*map(_flatten, array)])
    array = xp.flip(array, axis=-1) if bgr else array
    return array if batches else arrays.on_host(array)


def strength(image: Image, name: str) -> NDArray[np.float32]:
    """A map of 0 to 1, 0 to 255 or 0 to 65535 as float32 (H, W) in [0, 1]."""
    if isinstance(image, str | os.PathLike) and Path(image).suffix.lower() == ".npy":
        with Path(image).open("rb") as file:
            image = np.lib.format.read_array(file)
    array = pixels(image, name=f"the {name} map")
    full = np.float32(full_scale(array, f"the {name} map"))
    return np.ascontiguousarray(array.max(2) / full, np.float32).clip(0, 1)


def full_scale(array: NDArray[Any], name: str) -> int:
    """The value of white: 1, 255 or 65535."""
    low, high = float(array.min()), float(array.max())
    unit = high <= 1 + _ROUNDING
    # A few units of floating point are neither scale, and dividing by 255 would blank the picture.
    if low < -_ROUNDING or high > 65535 or (array.dtype.kind == "f" and not unit and high < 16):
        raise ValueError(f"{name} must lie in 0-1, 0-255 or 0-65535, not {low:g} to {high:g}")
    if unit:
        return 1
    return 255 if high <= 255 * (1 + _ROUNDING) and array.dtype.str[1:] != "u2" else 65535


def _shown(decoded: NDArray[Any]) -> NDArray[Any]:
    flat: NDArray[Any] = _flatten(decoded) if decoded.shape[2] % 2 == 0 else decoded
    return np.ascontiguousarray(flat[..., 0] if flat.shape[2] == 1 else flat)


def _flatten(array: Array) -> Array:
    """Lay (H, W, channels + alpha) on white, or on black if what shows is light."""
    xp, color, alpha = arrays.namespace(array), array[..., :-1], array[..., -1:]
    opaque = float(alpha.max())
    if opaque <= 0:
        return xp.zeros_like(color)
    if alpha.min() == opaque:
        return color
    cover = xp.astype(alpha, xp.float32) / opaque
    shown = color * cover
    white = max(opaque, float(shown.max()))
    if shown.mean() < cover.mean() * white / 2:
        shown += white * (1 - cover)
    if not arrays.is_floating(array):
        xp.round(shown, out=shown)
    return xp.astype(shown, array.dtype, copy=False)
