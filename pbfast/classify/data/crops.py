"""Cropping the labelled objects out of scenes, whatever the format of their labels."""

from collections.abc import Sequence
from typing import NamedTuple

from pbfast.classify.data import Data, pictures
from pbfast.classify.data.pictures import Example, Picture
from pbfast.image import reading
from pbfast.labels.left_out import LeftOut, read_all
from pbfast.labels.scenes import Scene
from pbfast.labels.shapes import Shape

DEFAULT_SIZE = 48
_MIN_PIXELS = 150  # of an object
_CONTEXT = 1.4  # a crop's side, divided by the object's longer side


class _Crop(NamedTuple):
    image: Picture
    name: str
    mask: Picture


def cropped(
    scenes: list[Scene], wanted: Sequence[str], size: int, thread_count: int, left_out: LeftOut
) -> Data:
    """The objects of the wanted classes, or else of all classes that training has."""
    all_crops = read_all(lambda x: _crops(x, wanted, size, left_out), scenes, thread_count)
    scene_crops = list(zip(scenes, all_crops, strict=True))
    classes = sorted(
        {crop.name for x, crops in scene_crops if x.split == "train" for crop in crops}
    )
    labels = {name: label for label, name in enumerate(classes)}
    by_split: dict[str | None, list[list[Example]]] = {}
    for scene, crops in scene_crops:
        path = str(scene.image)
        examples = [
            Example(x.image, labels[x.name], x.mask, path) for x in crops if x.name in labels
        ]
        by_split.setdefault(scene.split, []).append(examples)
        unknown = (f"{x.name} of {scene.image}" for x in crops if x.name not in labels)
        left_out.add("objects of classes that training lacks", unknown)
    left_out.report()
    if absent := sorted(set(wanted) - set(classes)):
        raise ValueError(f"no training object of {_MIN_PIXELS} pixels is a {', '.join(absent)}")
    if not classes:
        raise ValueError(f"no training object has a class and at least {_MIN_PIXELS} pixels")
    return pictures.assemble(classes, by_split)


def _crops(scene: Scene, wanted: Sequence[str], size: int, left_out: LeftOut) -> list[_Crop]:
    pixels = reading.pixels(scene.image, name=str(scene.image))
    crops = []
    objects = scene.objects(pixels, left_out)
    if not objects and not wanted:
        left_out.add("images that show no object", [scene.image])
    for one in objects:
        if wanted and one.name not in wanted:
            continue
        if one.void or not one.name:
            left_out.add(one.void or "objects without a class", [scene.place(one)])
        elif one.shape.area() < _MIN_PIXELS:
            left_out.add(f"objects of fewer than {_MIN_PIXELS} pixels", [scene.place(one)])
        else:
            window = _square_around(one.shape)
            mask = pictures.resized_mask(one.shape.whole()[window], size)
            crops.append(_Crop(pictures.resized(pixels[window], size), one.name, mask))
    return crops


def _square_around(shape: Shape) -> tuple[slice, ...]:
    """Moved or cut to lie within the image."""
    side = round(_CONTEXT * max(shape.mask.shape))
    window = []
    for span, length in zip(shape.window, shape.size, strict=True):
        centred = (span.start + span.stop - side) // 2
        start = max(min(centred, length - side), 0)
        window.append(slice(start, start + side))
    return tuple(window)
