"""Cropping the labelled objects out of scenes, whatever the format of their labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pbfast import files
from pbfast.classify.data import Data, pictures
from pbfast.classify.data.pictures import Example, Picture
from pbfast.image import reading
from pbfast.labels import masks
from pbfast.labels.scenes import MIN_PIXELS, Scene

DEFAULT_SIZE = 48
_CONTEXT = 1.4  # a crop's side, divided by the object's longer side


class _Crop(NamedTuple):
    image: Picture
    name: str
    mask: Picture


def cropped(scenes: list[Scene], wanted: Sequence[str], size: int, thread_count: int) -> Data:
    """The objects of the wanted classes, or else of all classes that training has."""
    present = {scene.split for scene in scenes}
    if len(present) == 1:  # one set, whatever its name
        scenes = [scene._replace(split="train") for scene in scenes]
    elif "train" in present:
        if unassigned := [str(scene.image) for scene in scenes if scene.split is None]:
            names = pictures.first_few(unassigned)
            files.log.warning("passed over images that are in no split: %s", names)
        scenes = [scene for scene in scenes if scene.split is not None]
    by_split: dict[str, list[list[_Crop]]] = {"train": []}
    all_crops = pictures.read_all(lambda scene: _crops(scene, wanted, size), scenes, thread_count)
    for scene, crops in zip(scenes, all_crops, strict=True):
        by_split.setdefault(scene.split or "train", []).append(crops)

    classes = sorted({crop.name for crops in by_split["train"] for crop in crops})
    if absent := sorted(set(wanted) - set(classes)):
        raise ValueError(f"no training object of {MIN_PIXELS} pixels is a {', '.join(absent)}")
    if not classes:
        raise ValueError(f"the training images have no object of at least {MIN_PIXELS} pixels")
    labels = {name: label for label, name in enumerate(classes)}

    def examples(crops: list[_Crop]) -> list[Example]:
        return [Example(image, labels[name], mask) for image, name, mask in crops if name in labels]

    return pictures.assemble(classes, {k: list(map(examples, v)) for k, v in by_split.items()})


def _crops(scene: Scene, wanted: Sequence[str], size: int) -> list[_Crop]:
    pixels = reading.pixels(scene.image, name=str(scene.image))
    crops = []
    for mask, name in scene.objects(pixels):
        if mask.shape != pixels.shape[:2]:
            mask = masks.aligned(mask, "the labelled size", scene.image, pixels)
        if (name in wanted or not wanted) and np.count_nonzero(mask) >= MIN_PIXELS:
            window = _square_around(mask)
            image = pictures.resized(pixels[window], size)
            crops.append(_Crop(image, name, pictures.resized_mask(mask[window], size)))
    return crops


def _square_around(mask: Picture) -> tuple[slice, ...]:
    """Moved or cut to lie within the image."""
    rows = _extent(mask)
    box = rows, _extent(mask[rows].T)
    side = round(_CONTEXT * max(span.stop - span.start for span in box))
    window = []
    for span, length in zip(box, mask.shape, strict=True):
        centred = (span.start + span.stop - side) // 2
        start = max(min(centred, length - side), 0)
        window.append(slice(start, start + side))
    return tuple(window)


def _extent(mask: Picture) -> slice:
    """From the first row that holds part of the mask to the last."""
    places = np.flatnonzero(mask.any(1))
    return slice(int(places[0]), int(places[-1]) + 1)
