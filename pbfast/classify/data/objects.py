"""Objects cropped from scenes: from COCO instance files, and from label maps."""

import json
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from pbfast import decoding, files, images
from pbfast.classify.data import Data, pictures
from pbfast.classify.data.pictures import Example, Picture
from pbfast.extensions import require

SIZE = 48
_LEAST_PIXELS = 150  # of an object
_FARTHEST = 10  # a polygon's corner, over the image's longer side
_CONTEXT = 1.4  # a crop's side, over the object's longer one

Objects = Iterable[tuple[Picture, str]]  # each mask, with its class
Scene = tuple[Path, Callable[[], Objects]]


def coco_files(root: Path) -> list[Path]:
    """The instance files for training and for testing, of the latest year that has both."""
    for train in sorted(root.glob("annotations/instances_train*.json"), reverse=True):
        if (test := train.with_name(train.name.replace("train", "val"))).exists():
            return [train, test]
    return []


def from_coco(root: Path, classes: Sequence[str] | None, size: int | None, threads: int) -> Data:
    require("pycocotools", "COCO data", "torch")
    scenes = [_coco_scenes(root, file, classes) for file in coco_files(root)]
    return _cropped(scenes, classes, size or SIZE, threads)


def from_label_maps(
    root: Path, classes: Sequence[str] | None, size: int | None, threads: int
) -> Data:
    """Each connected region is an object. A class is given as "1" or "1=car"; 0 is background."""
    try:
        names = {int(c.split("=")[0]): c.split("=", 1)[-1].strip() for c in classes or ()}
    except ValueError:
        raise ValueError(
            f"classes of label maps are such as 1=car,2=person, not {classes}"
        ) from None

    def regions(maps: files.ByStem, image: Path) -> Iterator[tuple[Picture, str]]:
        values, indices = pictures.read_values(path := maps.one(image.stem, image))
        if indices is None and values.shape[2] > 2 and np.ptp(values[..., :3], axis=2).any():
            raise ValueError(f"{path} is in colour; a label map holds a number for each pixel")
        labels = values[..., 0] if indices is None else indices
        for label in np.unique(labels).tolist():
            if label in names or (label and not names):
                numbered, _ = ndimage.label(labels == label, np.ones((3, 3)))
                for i in np.flatnonzero(np.bincount(numbered.ravel())[1:] >= _LEAST_PIXELS) + 1:
                    yield numbered == i, names.get(label, str(label))

    scenes: list[list[Scene]] = []
    for part in (root / "train", root / "test"):
        maps = files.ByStem(part / "labels", decoding.suffixes())
        found = files.under(part / "images", decoding.suffixes())
        scenes.append([(image, partial(regions, maps, image)) for image in found])
    return _cropped(scenes, list(names.values()), size or SIZE, threads)


def _coco_scenes(root: Path, file: Path, classes: Sequence[str] | None) -> list[Scene]:
    from pycocotools.coco import COCO

    coco, folder = COCO(), root / file.stem.removeprefix("instances_")
    try:
        about = json.loads(file.read_bytes())
        names = {category["id"]: category["name"].strip() for category in about["categories"]}
        coco.imgs = {
            image["id"]: image | {side: int(image[side]) for side in ("height", "width")}
            for image in about["images"]
        }
        wanted = defaultdict(list)
        for a in about["annotations"]:
            if isinstance(outline := a["segmentation"], list):
                # pycocotools takes a first polygon of two points for a box, and fails on less.
                outline = [polygon for polygon in outline if len(polygon) >= 6]
            asked = not classes or names[a["category_id"]] in classes
            if outline and asked and not int(a.get("iscrowd") or 0):
                name = coco.imgs[a["image_id"]]["file_name"].replace("\\", "/")
                wanted[folder / name].append(a | {"segmentation": outline})
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"{file} is not a COCO instance file: {error!r}") from error
    if unknown := set(classes or ()) - set(names.values()):
        raise ValueError(f"{file} has no class {', '.join(sorted(unknown))}")

    def masks(annotations: list[Any]) -> Iterator[tuple[Picture, str]]:
        for annotation in annotations:
            try:
                _check_polygons(annotation["segmentation"], coco.imgs[annotation["image_id"]])
                found = coco.annToMask(annotation) > 0, names[annotation["category_id"]]
            except Exception as error:  # pycocotools raises that very class, among others
                place = f"annotation {annotation.get('id')} in {file}"
                raise ValueError(f"{place} is damaged: {error!r}") from error
            yield found

    return [(image, partial(masks, annotations)) for image, annotations in wanted.items()]


def _check_polygons(outline: Any, image: dict[str, Any]) -> None:
    """pycocotools walks along every edge, so a wild number would take it all time and memory."""
    reach = _FARTHEST * max(image["height"], image["width"])
    for polygon in outline if isinstance(outline, list) else ():
        if not (np.abs(np.array(polygon, float)) <= reach).all():
            raise ValueError("a corner is not a number, or lies far outside the image")


def _cropped(
    scenes: list[list[Scene]], asked: Sequence[str] | None, size: int, threads: int
) -> Data:
    """Test objects of classes that training lacks are left out."""

    def crops(scene: Scene) -> list[tuple[Picture, str, Picture]]:
        pixels, found = images.pixels(scene[0], name=str(scene[0])), []
        for mask, name in scene[1]():
            if mask.shape != pixels.shape[:2]:
                raise ValueError(f"{scene[0]} differs in size from its labels")
            if mask.sum() >= _LEAST_PIXELS:
                at = _square(mask)
                found.append(
                    (pictures.fitted(pixels[at], size), name, pictures.fitted_mask(mask[at], size))
                )
        return found

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=DeprecationWarning, module="pycocotools")
        train, test = (
            [c for s in pictures.each(crops, part, threads) for c in s] for part in scenes
        )
    classes = sorted({name for _, name, _ in train})
    if absent := set(asked or ()) - set(classes):
        raise ValueError(
            f"no training object of {_LEAST_PIXELS} pixels is a {', '.join(sorted(absent))}"
        )
    lists: list[list[Example]] = [
        [(image, classes.index(name), mask) for image, name, mask in part if name in classes]
        for part in (train, test)
    ]
    if not all(lists):
        raise ValueError(f"training or test has no object of at least {_LEAST_PIXELS} pixels")
    return Data(classes, *pictures.parts(*lists))


def _square(mask: Picture) -> tuple[slice, ...]:
    """Around the object, moved or cut to lie within the image."""
    (box,) = ndimage.find_objects(mask.view(np.uint8))
    side = round(_CONTEXT * max(span.stop - span.start for span in box))
    starts = (
        max(min((span.start + span.stop - side) // 2, length - side), 0)
        for span, length in zip(box, mask.shape, strict=True)
    )
    return tuple(slice(start, start + side) for start in starts)
