"""Single images and masks, at a network's size."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import PIL.Image
import torch
from numpy.typing import NDArray
from torch import Tensor

from pbfast import decoding, threads
from pbfast.backends.portable import LUMA
from pbfast.classify.data import Part
from pbfast.classify.networks import LEAST_SIZE

Picture = NDArray[Any]
Example = tuple[Picture, int, Picture | None]  # an image, its label and its mask, all at size
_T = TypeVar("_T")

MAX_SIZE = 1024
_LARGEST_DEFAULT = 64
_FEW_LEVELS, _WHITE = 8, 250  # a mask with more levels, up to white, has soft edges
_NAMED_ERRORS = 5


def usual_size(sides: Iterable[int]) -> int:
    return int(np.clip(np.median(list(sides)), LEAST_SIZE, _LARGEST_DEFAULT))


def fitted(pixels: Picture, size: int) -> Picture:
    """(H, W, C) squeezed to a square. 8 bits stay; deeper integers are scaled to [0, 1] as 16."""
    if pixels.dtype != np.uint8:
        pixels = (pixels / (1 if pixels.dtype.kind in "bf" else 65535)).astype(np.float32)
    if pixels.shape[:2] == (size, size):
        return pixels
    planes = (PIL.Image.fromarray(plane) for plane in np.moveaxis(pixels, 2, 0))
    resized = (plane.resize((size, size), PIL.Image.Resampling.BILINEAR) for plane in planes)
    return np.dstack([*map(np.asarray, resized)])


def fitted_mask(mask: Picture, size: int) -> Picture:
    return fitted(mask[..., None] * np.uint8(255), size)


def read_values(path: Path) -> tuple[Picture, Picture | None]:
    """A mask or label map as (H, W, channels), and its indices if it has a palette."""
    with decoding.opened(path) as image:
        return decoding.page(image, 0, path), np.array(image) if image.mode == "P" else None


def read_mask(path: Path, image: Path, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """The object is what is not black, or not transparent."""
    values, indices = read_values(path)
    if values.shape[:2] != shape[:2]:
        own, other = (f"{s[1]}x{s[0]}" for s in (values.shape, shape))
        raise ValueError(f"{path} is {own}, but {image} is {other}")
    if values.shape[2] % 2 == 0:
        values = values[..., -1:] if np.ptp(values[..., -1]) else values[..., :-1]
    level = values.max(2)
    if indices is not None and (level.min() or not level.max()):  # the colours do not say
        level = indices
    levels = np.unique(level)
    if not levels.any():
        raise ValueError(f"the mask {path} is empty")
    soft = len(levels) > _FEW_LEVELS and (levels[-1] >= _WHITE or level.dtype.kind == "f")
    if soft or path.suffix.lower() in (".jpg", ".jpeg"):
        return np.asarray(level > levels[-1] / 2)
    if len(levels) > 1 and levels[0]:
        raise ValueError(f"the mask {path} has no 0, so its background is unclear")
    return np.asarray(level != 0)


def stacked(pictures: Sequence[Picture], channels: int) -> Tensor:
    """Grey joins colour, and 8 bits join more."""
    deep = any(picture.dtype != np.uint8 for picture in pictures)
    out = np.empty(
        (len(pictures), *pictures[0].shape[:2], channels), np.float32 if deep else np.uint8
    )
    for place, picture in zip(out, pictures, strict=True):
        eight = picture.dtype == np.uint8
        if picture.shape[2] > channels:
            picture = picture @ np.array(LUMA)[:, None] + (0 if deep else 0.5)
        place[...] = picture / 255 if deep and eight else picture
    return torch.from_numpy(out)


def parts(*lists: Sequence[Example]) -> list[Part]:
    """All in grey if every image is."""
    channels = max(image.shape[2] for examples in lists for image, _, _ in examples)

    def part(examples: Sequence[Example]) -> Part:
        pictures, labels, masks = zip(*examples, strict=True)
        mask = None if masks[0] is None else stacked(masks, 1)
        return Part(stacked(pictures, channels), torch.tensor(labels), mask)

    return [part(examples) for examples in lists]


def each(read: Callable[[Any], _T], items: Sequence[Any], thread_count: int) -> list[_T]:
    """Reads all, so that one message can name several bad files."""
    errors = []

    def one(item: Any) -> Any:
        try:
            return read(item)
        except (OSError, ValueError) as error:
            errors.append(str(error))

    results = threads.mapped(one, items, thread_count)
    if errors:
        more = f"; and {len(errors) - _NAMED_ERRORS} more" * (len(errors) > _NAMED_ERRORS)
        raise ValueError("; ".join(sorted(errors)[:_NAMED_ERRORS]) + more)
    return results
