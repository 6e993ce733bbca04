"""Class folders: {train,test}/<class>/*, or {train,test}/{images,masks}/<class>/*."""

from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image

from pbfast import decoding, files, images
from pbfast.classify.data import Data, Part, pictures

_SIZED_ON = 50
_INVERTED = 0.7  # masks that cover more of the border, and less of the rest, mark the background
_WORTH_THREADS = 100  # pixels a side; decoding smaller files is mostly Python


def read(root: Path, size: int | None, with_masks: bool, thread_count: int) -> Data:
    train, test = (_listing(_images_of(root / name)) for name in ("train", "test"))
    classes = sorted(set(train.values()))
    if unknown := sorted(set(test.values()) - set(classes)):
        raise ValueError(f"{root / 'test'} has classes that training lacks: {', '.join(unknown)}")
    some = list(train)[:: -(-len(train) // _SIZED_ON)]
    sides = pictures.each(_longer_side, some, 1)
    size = size or pictures.usual_size(sides)
    numbers = {name: i for i, name in enumerate(classes)}
    if with_masks and not (root / "train/masks").is_dir():
        raise ValueError(f"{root / 'train'} must hold images/<class>/* and masks/<class>/*")

    def example(listing: dict[Path, str], masks: MaskFolder | None, path: Path) -> pictures.Example:
        pixels = images.pixels(path, name=str(path))
        mask = pictures.fitted_mask(masks.of(path, pixels.shape), size) if masks else None
        return pictures.fitted(pixels, size), numbers[listing[path]], mask

    lists, count = [], thread_count if np.median(sides) > _WORTH_THREADS else 1
    for name, listing in (("train", train), ("test", test)):
        has_masks = with_masks and (root / name / "masks").is_dir()
        masks = MaskFolder(root / name / "masks") if has_masks else None
        lists.append(pictures.each(partial(example, listing, masks), list(listing), count))
    data = Data(classes, *pictures.parts(*lists))
    if data.train.masks is not None:
        cover = data.train.masks.sum(0) / (255 * len(data.train))
        if cover[[0, -1]].mean() > cover.mean().clamp(min=_INVERTED):
            raise ValueError(f"the masks in {root / 'train/masks'} are black on white; invert them")
    return data


class MaskFolder:
    """An image's mask has its stem; among several, it is the one in folders of the same names."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._files = folder, files.ByStem(folder, decoding.suffixes()).files

    def of(self, image: Path, shape: tuple[int, ...]) -> pictures.Picture:
        def beside(mask: Path) -> bool:
            folders = mask.parent.relative_to(self._folder).parts
            return image.parent.parts[len(image.parent.parts) - len(folders) :] == folders

        named = self._files.get(image.stem, []) + self._files.get(image.name, [])
        found = [mask for mask in named if beside(mask)]
        if len(found) != 1:
            raise ValueError(
                f"{image} has {len(found) or 'no'} mask{'s' * bool(found)} in {self._folder}"
            )
        return pictures.read_mask(found[0], image, shape)


def write(part: Part, classes: list[str], folder: Path) -> None:
    """As {images,masks}/<class>/*.png. What is not 8-bit must be grey, and gets 16 bits."""
    for kind, stored in (("images", part.images), ("masks", part.masks)):
        for i, picture in enumerate(() if stored is None else stored.squeeze(3).numpy()):
            if picture.dtype != np.uint8:
                picture = np.rint(picture.clip(0, 1) * 65535).astype(np.uint16)
            with files.written_whole(folder / kind / classes[part.labels[i]] / f"{i}.png") as file:
                PIL.Image.fromarray(picture).save(file, "PNG")


def _images_of(part: Path) -> Path:
    inner = part / "images"
    return inner if inner.is_dir() and any(path.is_dir() for path in inner.iterdir()) else part


def _listing(folder: Path) -> dict[Path, str]:
    """Each image, with its class."""
    if not folder.is_dir():
        raise ValueError(f"{folder} is missing: the data needs train/<class>/* and test/<class>/*")
    suffixes = decoding.suffixes()
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    if stray := [path for path in entries if path.suffix.lower() in suffixes and path.is_file()]:
        raise ValueError(f"{stray[0]} is in no class folder")
    listing = {file: c.name for c in entries if c.is_dir() for file in files.under(c, suffixes)}
    if not listing:
        raise ValueError(f"no images in {folder}")
    return listing


def _longer_side(path: Path) -> int:
    with decoding.opened(path) as image:
        return max(image.size)
