"""Images as users hold them (arrays, PIL images, files), as arrays of what a viewer shows."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike, NDArray

from pbfast import arrays, checks, files
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.files import FilePath
from pbfast.image import formats, no_data
from pbfast.image.formats import matrices, wide_lines
from pbfast.image.formats.bands import Bands, band_channels, checked_bands, chosen
from pbfast.image.transparency import flatten
from pbfast.image.value_range import ValueRange, eight_bit

Image = ArrayLike | PIL.Image.Image | FilePath

_CHANNEL_COUNTS = (1, 3, 4)
_ROUNDING = 1e-3


class Picture(NamedTuple):
    pixels: Array  # uint8 RGB (..., H, W, 3), which may be the user's own memory
    no_data: Array | None  # bool (..., H, W), if some pixels have no data


def read_image(path: FilePath, page: int | None = None, bands: Bands | None = None) -> NDArray[Any]:
    """A file as an RGB (H, W, 3) or grey (H, W) array, at its own depth and upright.

    Transparent parts get a shade that stands out from the rest. A GeoTIFF with no-data gives a
    masked array. A file with several pages or frames needs `page`, counted from 0. `bands` are
    those to show as grey, or as red, green and blue, counted from 1.
    """
    return _shown(formats.one_page(path, page, checked_bands(bands)))


def pages(path: FilePath, bands: Bands | None = None) -> Iterator[NDArray[Any]]:
    """`read_image` of each page, in one pass through the file."""
    for page in formats.all_pages(path, checked_bands(bands)):
        yield _shown(page)


def with_bands(image: Image, bands: Bands | None) -> Image:
    """An image or a batch that has only these bands, in this order."""
    if bands is None or not (numbers := checked_bands(bands)):
        return image
    if isinstance(image, str | os.PathLike):
        return read_image(image, bands=numbers)
    if isinstance(image, PIL.Image.Image):
        return _shown(chosen(formats.from_pil(image), numbers))
    is_tensor = arrays.is_tensor(image)
    array = channels_last(image, "the image", [2, 3, 4] if is_tensor else [2, 3], any_count=True)
    if isinstance(image, np.ma.MaskedArray):
        array = np.ma.atleast_3d(image)
    if array.shape[-1] > max(4 * array.shape[-3], 4):  # as from rasterio
        raise ValueError(f"the bands of {array.shape} must come last: np.moveaxis(image, 0, -1)")
    array = array[..., band_channels(numbers, array.shape[-1], "the image")]
    return array.movedim(-1, -3) if is_tensor else array  # type: ignore[no-any-return]


class Maps:
    """A user's own maps for images: one file, or a folder of files named as the images are."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._folder = files.ByStem(path, map_suffixes()) if path.is_dir() else None

    def of(self, image: Path) -> Path:
        return self._folder.one(image.stem, image) if self._folder else self._path


def map_suffixes() -> set[str]:
    return formats.suffixes() | matrices.SUFFIXES


def pixels(image: Image, bgr: bool = False, name: str = "the image") -> Array:
    """(H, W, 1) or RGB (H, W, 3), a view of the input wherever that will do.

    No-data is filled from its surroundings.
    """
    array = _pixels_and_no_data(image, bgr, None, name, [2, 3])[0]
    if arrays.is_floating(array):
        checks.extent(array, name)
    return arrays.on_host(array)


def pixels_and_no_data(
    image: Image, bgr: bool = False, nodata: float | None = None
) -> tuple[Array, Array | None]:
    """`pixels`, and the (..., H, W) mask of no-data, if there is any.

    A tensor stays one, and may be a batch. The values are left to be checked later.
    """
    dimensions = [2, 3, 4] if arrays.is_tensor(image) else [2, 3]
    return _pixels_and_no_data(image, bgr, nodata, "the image", dimensions)


def picture(
    image: Image,
    bgr: bool,
    engine: Engine,
    known: ValueRange | None = None,
    nodata: float | None = None,
) -> Picture:
    """An image or a batch, as the methods take it and where the engine works on it."""
    values, missing = pixels_and_no_data(image, bgr, nodata)
    rgb = engine.own(eight_bit(engine.own_if_exact(values), known))
    return Picture(rgb, None if missing is None else arrays.to_device_of(rgb, missing))


def masked(picture: NDArray[Any], nodata: float | None) -> NDArray[Any]:
    """What `read_image` gives, as a masked array if it has no-data of any kind."""
    values = np.atleast_3d(np.asarray(picture))
    missing = no_data.found(values, _mask(picture), nodata)
    if missing is None:
        return picture
    mask = np.broadcast_to(missing[..., None], values.shape).reshape(picture.shape)
    return np.ma.MaskedArray(np.asarray(picture), mask)


def strength(image: Image, name: str) -> NDArray[np.float32]:
    """A map of 0 to 1, 0 to 255 or 0 to 65535 as float32 (H, W) in [0, 1]."""
    array = map_pixels(image, name)
    return in_unit_range(array, map_scale(array, name))


def map_pixels(image: Image, name: str) -> NDArray[Any]:
    """`pixels` of a map, from an image or a .npy or .mat file. No-data is 0."""
    stored = stored_map(image)
    if isinstance(stored, np.ma.MaskedArray):
        stored = stored.filled(0)
    return np.asarray(pixels(stored, name=f"the {name} map"))


def stored_map(image: Image) -> Any:
    """The array that a map's file holds. Anything else is returned as it is."""
    if not isinstance(image, str | os.PathLike):
        return image
    if Path(image).suffix.lower() in matrices.SUFFIXES:
        return matrices.read(image)
    return wide_lines.thin_map(read_image(image), Path(image))


def map_scale(values: NDArray[Any], name: str) -> int:
    """Like `full_scale`, but by the values alone: a map of 0 to 255 may be held in 16 bits."""
    ends = np.array([values.min(), values.max()], float if values.dtype.kind == "f" else int)
    return full_scale(ends, f"the {name} map")


def in_unit_range(array: NDArray[Any], scale: int) -> NDArray[np.float32]:
    """(H, W) from a map's pixels and the value of white."""
    return np.ascontiguousarray(array.max(2) / np.float32(scale), np.float32).clip(0, 1)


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


def _shown(page: formats.Page) -> NDArray[Any]:
    values = np.asarray(page.values)
    if values.shape[2] % 2 == 0:
        values = np.ascontiguousarray(flatten(values))
    if isinstance(page.values, np.ma.MaskedArray):
        values = np.ma.MaskedArray(values, np.ma.getmaskarray(page.values)[..., : values.shape[2]])
    return values[..., 0] if values.shape[2] == 1 else values


def _mask(image: Image) -> NDArray[np.bool_] | None:
    if isinstance(image, np.ma.MaskedArray):
        return np.atleast_3d(np.ma.getmaskarray(image))
    return None


def _pixels_and_no_data(
    image: Image, bgr: bool, nodata: float | None, name: str, dimensions: list[int]
) -> tuple[Array, Array | None]:
    if isinstance(image, str | os.PathLike):
        image, bgr = read_image(image), False
    elif isinstance(image, PIL.Image.Image):
        image, bgr = _shown(formats.from_pil(image)), False
    array = channels_last(image, name, dimensions)
    checks.check_size(array.shape[-3], array.shape[-2], name)
    xp, mask, missing = arrays.namespace(array), _mask(image), None
    if mask is not None or nodata is not None or array.itemsize > 1:  # 8 bits hold no fill value
        array, missing = no_data.filled_in(array, mask, nodata)
    has_alpha = array.shape[-1] == 4
    if has_alpha and arrays.is_floating(array):
        checks.extent(array, name)
    if has_alpha and array.ndim == 3:
        array = flatten(array)
    elif has_alpha:
        array = xp.stack([flatten(picture) for picture in array])
    if bgr:
        array = xp.flip(array, axis=-1)
    return array, missing


def channels_last(image: Array, name: str, dimensions: list[int], any_count: bool = False) -> Array:
    """A tensor has its channels first, unless only its last axis can be them, as in ComfyUI."""
    given = checks.real_array(image, name, dimensions)
    if given.ndim == 2:
        return given[..., None]
    tensor = arrays.is_tensor(given)
    if tensor and given.shape[-3] in _CHANNEL_COUNTS:
        return given.movedim(-3, -1)
    if given.shape[-1] in _CHANNEL_COUNTS:
        return given
    if any_count:
        return given.movedim(-3, -1) if tensor else given
    form = "(channels, H, W)" if tensor else "(H, W, channels)"
    raise ValueError(
        f"{name} must be (H, W) or {form} with 1, 3 or 4 channels, "
        f"not {given.shape[-3 if tensor else -1]} channels in shape {tuple(given.shape)}; "
        "choose among others with bands="
    )
