"""Class folders: <class>/*, or {images,masks}/<class>/*, in a folder for each split or in one."""

from collections.abc import Callable
from functools import partial
from math import ceil
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import PIL.Image

from pbfast import files
from pbfast.classify.data import Data, Subset, pictures
from pbfast.classify.data.pictures import Example
from pbfast.image import formats, reading
from pbfast.labels import masks, splits

_MEASURED_IMAGES = 50  # their median side decides the default size
_MIN_THREADED_SIDE = 100  # decoding smaller files is mostly Python
_INVERTED = 0.7  # masks that cover more of the border, and less of the rest, mark the background


class _Listing(NamedTuple):
    folder: Path
    classes: dict[Path, str]  # of each image
    finder: masks.MaskFinder | None


def read(root: Path, size_for: Callable[[float], int], with_masks: bool, thread_count: int) -> Data:
    """`size_for` gives the size for images of a typical side."""
    listings = {split: _listing(folder, with_masks) for split, folder in _splits(root).items()}
    train = listings["train"]
    classes = sorted(set(train.classes.values()))
    for listing in listings.values():
        if unknown := sorted(set(listing.classes.values()) - set(classes)):
            names = ", ".join(unknown)
            raise ValueError(f"{listing.folder} has classes that training lacks: {names}")
    if with_masks and train.finder is None:
        raise ValueError(
            f"{train.folder} has no masks: it must hold images/<class>/x.jpg and "
            "masks/<class>/x.png, or <class>/x.jpg and <class>/x_mask.png"
        )

    measured = list(train.classes)[:: ceil(len(train.classes) / _MEASURED_IMAGES)]
    side = median(pictures.read_all(_longer_side, measured, 1))
    size = size_for(side)
    thread_count = thread_count if side > _MIN_THREADED_SIDE else 1
    labels = {name: label for label, name in enumerate(classes)}

    def example(listing: _Listing, path: Path) -> Example:
        pixels = reading.pixels(path, name=str(path))
        mask = listing.finder.find(path, pixels) if listing.finder else None
        mask = None if mask is None else pictures.resized_mask(mask, size)
        return Example(pictures.resized(pixels, size), labels[listing.classes[path]], mask)

    by_split = {}
    for split, listing in listings.items():
        paths = list(listing.classes)
        examples = pictures.read_all(partial(example, listing), paths, thread_count)
        if listing.finder:
            _report_missing_masks(listing.folder, paths, examples)
        by_split[split] = [[example] for example in examples]
    data = pictures.assemble(classes, by_split)
    _check_not_inverted(data.train, train.folder)
    return data


def write(subset: Subset, classes: list[str], folder: Path) -> None:
    """As {images,masks}/<class>/*.png, except over an image that is there.

    They carry no stamp, since commands must take them as inputs.
    """
    assert subset.masks is not None
    for i, label in enumerate(subset.labels):
        name = Path(classes[label], f"{i}.png")
        if (folder / "images" / name).exists():
            continue
        for kind, stored in (("masks", subset.masks), ("images", subset.images)):
            picture = stored[i].squeeze(2).numpy()
            if picture.dtype != np.uint8:
                picture = np.rint(picture.clip(0, 1) * 65535).astype(np.uint16)
            if not (path := folder / kind / name).exists():
                with files.written_whole(path) as file:
                    PIL.Image.fromarray(picture).save(file, "PNG")


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in folder.glob("[!.]*") if path.is_dir()]


def _splits(root: Path) -> dict[str, Path]:
    found = splits.folders(root)
    labelled = {split: folder for split, folder in found.items() if _subfolders(folder)}
    if not labelled:  # one folder of classes, which may have a class named "train"
        if len(found) > 1:
            raise ValueError(f"{root} has no class folders: the data needs train/<class>/*")
        return {"train": root}
    if "train" not in labelled:
        raise ValueError(f"{root / 'train'} is missing, or has no class folders")
    for split in sorted(found.keys() - labelled.keys()):
        files.log.warning("passed over %s: it has no class folders", found[split])
    return labelled


def _listing(folder: Path, with_masks: bool) -> _Listing:
    top = folder / "images" if _subfolders(folder / "images") else folder
    paths = files.under(top, formats.suffixes())
    if not paths:
        raise ValueError(f"no images in {top}: the data needs train/<class>/* or <class>/*")
    if stray := [path for path in paths if path.parent == top]:
        raise ValueError(f"{stray[0]} is in no class folder")
    mask_paths = _masks_among(paths, top)
    if mask_paths and not with_masks:
        files.log.warning("passed over %d masks, such as %s", len(mask_paths), min(mask_paths))
    classes = {path: path.relative_to(top).parts[0] for path in paths if path not in mask_paths}
    finder = None
    if with_masks and top != folder and (folder / "masks").is_dir():
        finder = masks.MaskFinder.in_folder(folder / "masks")
    elif with_masks and mask_paths:
        finder = masks.MaskFinder(top, mask_paths)
    return _Listing(folder, classes, finder)


def _masks_among(paths: list[Path], top: Path) -> set[Path]:
    """x_mask.png beside x.jpg, and the files of <class>/masks beside <class>/images."""
    names = {(path.parent, name) for path in paths for name in (path.stem, path.name)}
    parents = {path.parent for path in paths}
    mask_folders = {
        folder.with_name("masks")
        for folder in parents
        if folder.name == "images" and top not in (folder, folder.parent)
    }
    return {
        path
        for path in paths
        if path.parent in mask_folders or (path.parent, masks.image_name(path)) in names
    }


def _longer_side(path: Path) -> int:
    header = formats.header(path)
    return max(header.height, header.width)


def _report_missing_masks(folder: Path, paths: list[Path], examples: list[Example]) -> None:
    missing = [str(path) for path, x in zip(paths, examples, strict=True) if x.mask is None]
    if len(missing) == len(paths):
        raise ValueError(f"no mask in {folder} has the name of an image, such as {missing[0]}")
    if missing:
        files.log.warning(
            "%d of the %d images in %s have no mask, and are used whole: %s",
            *(len(missing), len(paths), folder, pictures.first_few(missing)),
        )


def _check_not_inverted(train: Subset, folder: Path) -> None:
    if train.masks is None:
        return
    given = train.masks[train.has_background()]
    cover = given.sum(0) / (255 * max(len(given), 1))
    if cover[[0, -1]].mean() > cover.mean().clamp(min=_INVERTED):
        raise ValueError(f"the masks in {folder} are black on white; invert them")
