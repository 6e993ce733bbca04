"""Images as users hold them (arrays, PIL images, files), as arrays of what a viewer shows."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageFile
import PIL.ImageOps
from numpy.typing import ArrayLike, NDArray

from pbfast import arrays, checks
from pbfast.arrays import Array
from pbfast.threads import SharedSetting

FilePath = str | os.PathLike[str]
Image = ArrayLike | PIL.Image.Image | FilePath

MAX_PIXELS = 1 << 28
_LIMIT = f"the limit is {MAX_PIXELS:,} pixels"
_ROUNDING = 1e-3


def read_image(path: FilePath, page: int | None = None) -> NDArray[Any]:
    """A file as an RGB (H, W, 3) or grey (H, W) array, at its own depth and upright.

    Transparent parts become white or black, whichever stands out from the rest. A file with
    several pages or frames needs `page`, counted from 0.
    """
    with opened(path) as image:
        pages = page_count(image)
        if page is None and pages > 1:
            raise ValueError(f"it has {pages} pages; choose one with read_image(path, page=...)")
        image.seek(checks.integer(page or 0, "page", 0, pages - 1))
        _check_size(image.height, image.width, "it")
        return _deep_color(image, path) if _is_deep_color(image) else _from_pil(image)


def suffixes() -> set[str]:
    """The suffixes of the still-image formats that can be read."""
    not_pictures = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
    formats = PIL.Image.registered_extensions()
    readable = {*PIL.Image.OPEN, "MPO"} - not_pictures
    return {suffix for suffix, name in formats.items() if name in readable}


def pixels(
    image: Image, bgr: bool = False, name: str = "the image", batches: bool = False
) -> Array:
    """(H, W, 1) or RGB (H, W, 3), a view of the input wherever that will do.

    With `batches`, a tensor stays one, and may be a batch; its values are left to be checked later.
    """
    if isinstance(image, str | os.PathLike):
        image, bgr = read_image(image), False
    elif isinstance(image, PIL.Image.Image):
        _check_size(image.height, image.width, name)
        with _OUR_LIMIT:
            image, bgr = _from_pil(image), False
    tensor = arrays.is_tensor(image)
    given = checks.real_array(image, name, [2, 3, 4] if tensor and batches else [2, 3])
    xp = arrays.namespace(given)
    array = given[..., None] if given.ndim == 2 else given.movedim(-3, -1) if tensor else given
    _check_size(*array.shape[-3:-1], name)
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
    array = pixels(image, name=f"the {name} map")
    low, high = float(array.min()), float(array.max())
    unit = high <= 1 + _ROUNDING
    # A few units of floating point are neither scale, and dividing by 255 would blank the map.
    if low < -_ROUNDING or high > 65535 or (array.dtype.kind == "f" and not unit and high < 16):
        raise ValueError(
            f"the {name} map must lie in 0-1, 0-255 or 0-65535, not {low:g} to {high:g}"
        )
    full = (
        1
        if unit
        else 255
        if high <= 255 * (1 + _ROUNDING) and array.dtype.str[1:] != "u2"
        else 65535
    )
    return np.ascontiguousarray(array.max(2) / np.float32(full), np.float32).clip(0, 1)


@contextmanager
def opened(path: FilePath) -> Iterator[PIL.ImageFile.ImageFile]:
    """The file in Pillow. Whatever is wrong with its content becomes a ValueError that names it."""
    with Path(path).open("rb") as file:
        try:
            with _OUR_LIMIT, PIL.Image.open(file) as image:
                yield image
        except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning):
            raise ValueError(f"cannot read {path}: it is too large; {_LIMIT}") from None
        except PIL.UnidentifiedImageError:
            raise ValueError(f"cannot read {path}: it is empty or not an image") from None
        except MemoryError:
            raise
        except Exception as error:  # Pillow raises a dozen types for damaged files
            raise ValueError(f"cannot read {path}: {error}") from error


def page_count(image: PIL.Image.Image) -> int:
    # A camera's JPEG may carry previews and depth maps, which no viewer shows as pages.
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def _is_deep_color(image: PIL.ImageFile.ImageFile) -> bool:
    """Opaque, interleaved 16-bit colour, which Pillow cuts to 8 bits and OpenCV reads right."""
    deep = re.search(r"'RGB;16[BLN]'", str(image.tile)) is not None
    planar = getattr(image, "tag_v2", {}).get(PIL.ExifTags.Base.PlanarConfiguration) == 2
    return deep and not planar and not image.has_transparency_data


def _deep_color(image: PIL.Image.Image, path: FilePath) -> NDArray[Any]:
    import cv2

    flags, pages = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH, (image.tell(), image.tell() + 1)
    read, decoded = cv2.imdecodemulti(np.fromfile(path, np.uint8), flags, None, pages)
    if not read:
        raise ValueError("its data is damaged")
    return np.ascontiguousarray(decoded[0][..., ::-1])


def _from_pil(image: PIL.Image.Image) -> NDArray[Any]:
    image = PIL.ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        array = np.array(image)
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        return np.squeeze(_flatten(np.array(image.convert(mode + "A"))), 2 if mode == "L" else ())
    return np.array(image.convert(mode))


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


def _check_size(height: int, width: int, name: str) -> None:
    if height * width > MAX_PIXELS:
        raise ValueError(f"{name} is {width:,} x {height:,}; {_LIMIT}")


@contextmanager
def _our_limit() -> Iterator[None]:
    before, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, MAX_PIXELS
    try:
        yield
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = before


_OUR_LIMIT = SharedSetting(_our_limit)  # Pillow's own starts at 89 million pixels
