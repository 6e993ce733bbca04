"""Label maps: images/x.jpg with labels/x.png, which holds each pixel's class. 0 is background."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from pbfast import files
from pbfast.image import formats
from pbfast.labels import cleaning, masks, splits
from pbfast.labels.scenes import MIN_PIXELS, Objects, Picture, Scene


def class_names(classes: Sequence[str]) -> dict[int, str]:
    """Each class is given as "1" or "1=car"."""
    try:
        return {int(text.split("=")[0]): text.split("=", 1)[-1].strip() for text in classes}
    except ValueError:
        given = ",".join(classes)
        raise ValueError(f"classes of label maps are such as 1=car,2=person, not {given}") from None


def read(root: Path, names: dict[int, str]) -> list[Scene]:
    """Each connected region is an object."""
    scenes = []
    for split, folder in (splits.folders(root) or {"train": root}).items():
        if split != "train" and not (folder / "labels").is_dir():
            files.log.warning("passed over %s: it has no labels", folder)
            continue
        maps = files.ByStem(folder / "labels", formats.suffixes())
        for image in files.under(folder / "images", formats.suffixes()):
            scenes.append(Scene(image, split, partial(_regions, maps, image, names)))
    return scenes


def _regions(maps: files.ByStem, image: Path, names: dict[int, str], pixels: Picture) -> Objects:
    path = maps.one(image.stem, image)
    values = cleaning.stored(path)
    if np.ptp(values, axis=2).any():
        raise ValueError(f"{path} is in colour; a label map holds a number for each pixel")
    labels = masks.aligned(values[..., 0], path, image, pixels)
    for label in np.unique(labels).tolist():
        wanted = label in names if names else label not in (0, cleaning.VOID)
        if not wanted:
            continue
        regions, _ = ndimage.label(labels == label, np.ones((3, 3)))
        for number, box in enumerate(ndimage.find_objects(regions), 1):
            inside = regions[box] == number
            if np.count_nonzero(inside) >= MIN_PIXELS:
                mask = np.zeros(labels.shape, bool)
                mask[box] = inside
                yield mask, names.get(label, str(label))
