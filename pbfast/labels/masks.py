"""Finding and reading the mask of an image."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from pbfast import files
from pbfast.image import formats
from pbfast.image.formats import pillow
from pbfast.image.formats.pages import upright
from pbfast.labels.scenes import Picture

_MASK_NAME = re.compile(r"(.+)[-_.]mask([-_]\d+)?", re.IGNORECASE)  # x_mask, x_mask_1
_MAX_HARD_LEVELS = 8  # a mask with more levels, up to white, has soft edges
_WHITE = 250


class MaskFinder:
    """The mask of x.jpg is x.png, x.jpg.png or x_mask.png, with any x_mask_1.png added to it.

    It lies under `folder`, in subfolders with the same names as those that hold the image. A last
    subfolder masks/ stands for images/.
    """

    def __init__(self, folder: Path, paths: Iterable[Path]) -> None:
        self._folder = folder
        self._by_name: dict[tuple[Path, str], list[Path]] = {}
        for path in paths:
            place = path.parent.relative_to(folder)
            places = [place, place.with_name("images")] if place.name == "masks" else [place]
            names = {path.stem, image_name(path) or path.stem}
            for key in product(places, names):
                self._by_name.setdefault(key, []).append(path)

    @classmethod
    def in_folder(cls, folder: Path) -> "MaskFinder":
        return cls(folder, files.under(folder, formats.suffixes()))

    def find(self, image: Path, pixels: Picture) -> Picture | None:
        parents = image.parent.parts
        places = {Path(*parents[start:]) for start in range(len(parents) + 1)}
        keys = ((place, name) for place in places for name in (image.stem, image.name))
        found = sorted(path for key in keys for path in self._by_name.get(key, []))
        if not found:
            return None
        parts_of_one = len({path.parent for path in found}) == 1 and all(map(image_name, found))
        if len(found) > 1 and not parts_of_one:
            raise ValueError(f"{image} has {len(found)} masks in {self._folder}")
        return np.asarray(np.any([aligned(_object_of(x), x, image, pixels) for x in found], axis=0))

    def required(self, image: Path, pixels: Picture) -> Picture:
        mask = self.find(image, pixels)
        if mask is None:
            raise ValueError(f"{image} has no mask in {self._folder}")
        return mask


def image_name(mask: Path) -> str | None:
    """The x of x_mask.png."""
    match = _MASK_NAME.fullmatch(mask.stem)
    return match[1] if match else None


def aligned(labels: Picture, source: object, image: Path, pixels: Picture) -> Picture:
    """A mask or label map, turned by its image's EXIF tag if it was drawn on the stored pixels.

    Where both ways have the image's size, the right one has its outline on the image's edges.
    """
    candidates = [x for x in (labels, *_turned(labels, image)) if x.shape == pixels.shape[:2]]
    if not candidates:
        size, image_size = (f"{x.shape[1]}x{x.shape[0]}" for x in (labels, pixels))
        raise ValueError(f"{source} is {size}, but {image} is {image_size}")
    if len(candidates) == 1:
        return candidates[0]
    return max(candidates, key=lambda candidate: _contrast_along_outline(candidate, pixels))


def _turned(labels: Picture, image: Path) -> list[Picture]:
    """As the image's EXIF tag asks, if it has one."""
    # The image has been read, so this fails only for formats that cameras do not tag.
    with suppress(Exception), PIL.Image.open(image, formats=["JPEG", "PNG", "WEBP"]) as file:
        orientation = pillow.orientation(file)
        if orientation not in (None, 1):
            return [upright(labels, orientation)]
    return []


def _contrast_along_outline(labels: Picture, pixels: Picture) -> float:
    """Compares the pixels on both sides, a little apart, since outlines are drawn roughly."""
    gap = max(min(labels.shape) // 50, 1)
    total = 0.0
    for marks, colours in ((labels, pixels), (labels.T, pixels.swapaxes(0, 1))):
        crossing = marks[gap:] != marks[:-gap]
        total += np.abs(colours[gap:][crossing].astype(float) - colours[:-gap][crossing]).sum()
    return total


def _object_of(path: Path) -> NDArray[np.bool_]:
    """What is not black, or not transparent."""
    page = formats.first_page(path)
    values, indices = np.asarray(page.values), page.indices
    if values.shape[2] in (2, 4):
        alpha = values[..., -1:]
        values = alpha if np.ptp(alpha) else values[..., :-1]
    level = values.max(2)
    if indices is not None and (level.min() or not level.max()):  # the colours do not say
        level = indices
    levels = np.unique(level)
    if not levels.any():
        raise ValueError(f"the mask {path} is empty")
    soft = len(levels) > _MAX_HARD_LEVELS and (levels[-1] >= _WHITE or level.dtype.kind == "f")
    if soft or path.suffix.lower() in (".jpg", ".jpeg"):
        return np.asarray(level > levels[-1] / 2)
    if len(levels) > 1 and levels[0]:
        raise ValueError(f"the mask {path} has no 0, so its background is unclear")
    return np.asarray(level != 0)
