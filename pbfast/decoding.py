"""Image files as upright arrays.

Pillow decodes all but what it would spoil: 16-bit colour, which it cuts to 8 bits, and TIFF samples
of the rarer kinds, whose sign or byte order it can mistake.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import PIL.ImageFile
import PIL.ImageOps
from numpy.typing import NDArray
from PIL.ExifTags import Base as Tag

from pbfast.files import FilePath
from pbfast.threads import SharedSetting

MAX_PIXELS = 1 << 28
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = range(3)  # TIFF's photometric interpretations
_UNSIGNED, _SEPARATE_PLANES, _MULTIPLIED_ALPHA, _ALPHA = 1, 2, 1, 2  # values of other tags
_LIMIT = f"the limit is {MAX_PIXELS:,} pixels"


class Header(NamedTuple):
    pages: int
    height: int
    width: int


class Page(NamedTuple):
    values: NDArray[Any]  # (H, W, channels): grey or RGB, and then alpha if there is any
    indices: NDArray[Any] | None  # (H, W), if the colours come from a palette


def header(path: FilePath) -> Header:
    """The number of pages and the size of the first, without decoding any."""
    with opened(path) as image:
        return Header(page_count(image), image.height, image.width)


def first_page(path: FilePath) -> Page:
    with opened(path) as image:
        return Page(page(image, 0, path), np.array(image) if image.mode == "P" else None)


def suffixes() -> set[str]:
    """The suffixes of the still-image formats that can be read."""
    not_pictures = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
    formats = PIL.Image.registered_extensions()
    readable = {*PIL.Image.OPEN, "MPO"} - not_pictures
    return {suffix for suffix, name in formats.items() if name in readable}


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
            raise ValueError(
                f"cannot read {path}: it is empty, or in no format that Pillow reads"
            ) from None
        except MemoryError:
            raise
        except Exception as error:  # Pillow raises a dozen types for damaged files
            raise ValueError(f"cannot read {path}: {error}") from error


def page_count(image: PIL.Image.Image) -> int:
    # A camera's JPEG may carry previews and depth maps, and Photoshop's frames are its layers.
    return 1 if image.format in ("MPO", "PSD") else getattr(image, "n_frames", 1)


def check_size(height: int, width: int, name: str) -> None:
    if height * width > MAX_PIXELS:
        raise ValueError(f"{name} is {width:,} x {height:,}; {_LIMIT}")


def page(image: PIL.ImageFile.ImageFile, number: int, path: FilePath) -> NDArray[Any]:
    """(H, W, channels): grey or RGB, and then alpha if there is any."""
    if page_count(image) > 1:
        image.seek(number)
    check_size(image.height, image.width, "it")
    if image.format == "TIFF" and _needs_libtiff(tags := image.getexif()):
        return _upright(_deep_tiff(tags, image.tell(), path), image)
    layout = re.search(r"'(LA|RGBA?);16B'", str(image.tile))
    deep_ppm = image.format == "PPM" and re.search(r"\('RGB', (\d+)\)", str(image.tile))
    if (layout and image.format == "PNG" and page_count(image) == 1) or (
        deep_ppm and int(deep_ppm[1]) > 255
    ):
        return _upright(_deep_color(path, grey=bool(layout and layout[1] == "LA")), image)
    return from_pil(image)


def from_pil(image: PIL.Image.Image) -> NDArray[Any]:
    """Like `page`, for an image that Pillow holds."""
    check_size(image.height, image.width, "the image")
    with _OUR_LIMIT:
        upright = PIL.ImageOps.exif_transpose(image)
    if not upright.mode.startswith(("I", "F")):
        mode = "L" if upright.mode in ("1", "L", "LA") else "RGB"
        mode += "A" * upright.has_transparency_data
        return np.atleast_3d(np.array(upright if upright.mode == mode else upright.convert(mode)))
    array = np.array(upright)
    widened = image.format == "PPM" and image.mode == "I"
    array = array.astype(np.uint16 if widened else array.dtype.newbyteorder("="), copy=False)
    if "transparency" in image.info:
        return np.dstack([array, (array != image.info["transparency"]).astype(array.dtype)])
    return array[..., None]


def _deep_color(path: FilePath, grey: bool) -> NDArray[Any]:
    import cv2

    decoded = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if decoded is None:
        raise ValueError("its data is damaged")
    return decoded.take([0, 3] if grey else [2, 1, 0, 3][: decoded.shape[2]], 2)


def _needs_libtiff(tags: Mapping[int, Any]) -> bool:
    bits = np.max(tags.get(Tag.BitsPerSample, 1))
    kind = tags.get(Tag.PhotometricInterpretation)
    unsigned = np.max(tags.get(Tag.SampleFormat, _UNSIGNED)) == _UNSIGNED
    plain = unsigned and (bits < 16 or (bits == 16 and kind == _BLACK_IS_ZERO))
    return not plain and kind in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB)


def _deep_tiff(tags: Mapping[int, Any], number: int, path: FilePath) -> NDArray[Any]:
    """OpenCV misreads separate planes."""
    from imagecodecs import tiff_decode

    with Path(path).open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        array: NDArray[Any] = tiff_decode(content, number)
    if array.ndim == 2:
        if tags[Tag.PhotometricInterpretation] == _WHITE_IS_ZERO:
            array = array.max() - array if array.dtype.kind == "f" else ~array
        return array[..., None]
    if tags.get(Tag.PlanarConfiguration) == _SEPARATE_PLANES:
        array = np.moveaxis(array, 0, 2)
    extra = np.ravel(tags.get(Tag.ExtraSamples, _ALPHA))[0]
    if extra == _MULTIPLIED_ALPHA:
        array[..., :3] = (array[..., :3] * (65535 / array[..., 3:4].clip(1))).clip(0, 65535).round()
    return array[..., : 4 if extra else 3]


def _upright(array: NDArray[Any], image: PIL.Image.Image) -> NDArray[Any]:
    orientation = image.getexif().get(Tag.Orientation)
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(0, 1)
    down, across = (-1 if orientation in flips else 1 for flips in [(3, 4, 7, 8), (2, 3, 6, 7)])
    return np.ascontiguousarray(array[::down, ::across])


@contextmanager
def _our_limit() -> Iterator[None]:
    before, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, MAX_PIXELS
    try:
        yield
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = before


_OUR_LIMIT = SharedSetting(_our_limit)  # Pillow's own starts at 89 million pixels
