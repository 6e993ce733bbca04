"""Finding and reading the mask of an image."""

import re
from collections import defaultdict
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
from pbfast.labels import words
from pbfast.labels.shapes import Picture

_MAX_HARD_LEVELS = 8  # a mask with more levels, up to white, has soft edges
_WHITE = 250


class MaskFinder:
    """The mask of x.jpg is x.png, x.jpg.png or x_mask.png, with any x_mask_1.png added to it.

    It lies under `folder`, in subfolders with the same names as those that hold the image, apart
    from names such as images and masks.
    """

    def __init__(self, folder: Path, paths: Iterable[Path]) -> None:
        self._folder = folder
        self._by_name = defaultdict(list)
        for path in paths:
            for name in words.label_names(path):
                self._by_name[_place(path.relative_to(folder)), name].append(path)

    @classmethod
    def in_folder(cls, folder: Path) -> "MaskFinder":
        return cls(folder, files.under(folder, formats.suffixes()))

    def find(self, image: Path, pixels: Picture) -> Picture | None:
        parents = _place(image)
        places = {parents[start:] for start in range(len(parents) + 1)}
        keys = product(places, words.image_names(image))
        found = sorted({path for key in keys for path in self._by_name.get(key, [])})
        if not found:
            return None
        is_part = (words.MASK.fullmatch(path.stem) for path in found)
        parts_of_one = len({path.parent for path in found}) == 1 and all(is_part)
        if len(found) > 1 and not parts_of_one:
            raise ValueError(f"{image} has {len(found)} masks in {self._folder}")
        return np.asarray(np.any([aligned(_object_of(x), x, image, pixels) for x in found], axis=0))

    def required(self, image: Path, pixels: Picture) -> Picture:
        mask = self.find(image, pixels)
        if mask is None:
            raise ValueError(f"{image} has no mask in {self._folder}")
        return mask


def among(pictures: list[Path], top: Path) -> tuple[set[Path], set[Path]]:
    """The masks, by their names or by a folder below that of their class, and the by-products."""
    folders = {path.parent for path in pictures}
    label_folders = {
        folder
        for folder in folders
        if any(map(words.LABEL_FOLDER.fullmatch, folder.relative_to(top).parts[1:]))
    }
    found = {path for path in pictures if path.parent in label_folders}
    return found | _named_after(pictures, words.MASK), _named_after(pictures, words.BY_PRODUCT)


def _named_after(pictures: list[Path], pattern: re.Pattern[str]) -> set[Path]:
    """Such as x_mask.png beside x.jpg. If most with an ending have an image, the rest lost it."""
    by_ending = defaultdict(list)
    for path in pictures:
        if match := pattern.fullmatch(path.stem):
            by_ending[match[2]].append((path, match[1]))
    if not by_ending:
        return set()
    images = {(path.parent, name) for path in pictures for name in words.image_names(path)}
    found: set[Path] = set()
    for named in by_ending.values():
        paired = [path for path, name in named if (path.parent, name) in images]
        found.update(paired if 2 * len(paired) < len(named) else dict(named))
    return found


def _place(path: Path) -> tuple[str, ...]:
    """Its folders, without a last one such as images or masks, unless that is all."""
    parts = path.parent.parts
    return parts[:-1] if len(parts) > 1 and words.is_role(parts[-1]) else parts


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
