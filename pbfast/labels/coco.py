"""COCO instance files: the official ones, and those that Roboflow and CVAT export."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pbfast.extensions import require
from pbfast.image import formats
from pbfast.labels import splits
from pbfast.labels.scenes import Objects, Picture, Scene, box_mask

_FARTHEST = 10  # a polygon's corner, divided by the image's longer side


def instance_files(root: Path) -> list[Path]:
    """Where there is a file for each year, those of the latest."""
    places = [root, *splits.folders(root).values()]
    patterns = "[!.]*.json", "annotations/[!.]*.json"
    found = sorted(path for place in places for pattern in patterns for path in place.glob(pattern))
    named = [path for path in found if re.search(r"^instances|\.coco$", path.stem)]
    if not named:
        named = [path for path in found if _holds_instances(path)]
    latest = {(path.parent, re.sub(r"20\d\d$", "", path.stem)): path for path in named}
    if any(_split(path, root) == "train" for path in latest.values()):
        # Others, such as minival, repeat their images.
        return [path for path in latest.values() if _split(path, root)]
    return list(latest.values())


def read(root: Path, file: Path, classes: Sequence[str]) -> list[Scene]:
    """The images with objects of these classes, or of any. Crowds are left out."""
    require("pycocotools", "COCO data", "torch")
    try:
        content = json.loads(file.read_bytes())
        names = {category["id"]: category["name"].strip() for category in content["categories"]}
        images = {image["id"]: image for image in content["images"]}
        shapes = {key: (int(x["height"]), int(x["width"])) for key, x in images.items()}
        by_image = defaultdict(list)
        for annotation in content["annotations"]:
            name = names[annotation["category_id"]]
            if (name in classes or not classes) and not int(annotation.get("iscrowd") or 0):
                by_image[annotation["image_id"]].append((annotation, name))
        paths = {key: _image_path(root, file, images[key]["file_name"]) for key in by_image}
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"{file} is not a COCO instance file: {error!r}") from error
    split = _split(file, root)
    if split in ("train", None) and (unknown := set(classes) - set(names.values())):
        raise ValueError(f"{file} has no class {', '.join(sorted(unknown))}")
    return [
        Scene(paths[key], split, partial(_objects, file, annotations, shapes[key]))
        for key, annotations in by_image.items()
    ]


def _holds_instances(path: Path) -> bool:
    content = path.read_bytes()
    has_objects = b'"bbox"' in content or b'"segmentation"' in content
    return has_objects and b'"categories"' in content and b'"annotations"' in content


def _split(file: Path, root: Path) -> str | None:
    return splits.named_in(file.relative_to(root))


def _image_path(root: Path, file: Path, name: str) -> Path:
    subset = file.stem.removeprefix("instances_")
    top = file.parent.parent if file.parent.name == "annotations" else file.parent
    folders = root / subset, top / "images" / subset, top / "images", top
    paths = [folder / name.replace("\\", "/") for folder in folders]
    return next((path for path in paths if path.exists()), top / name)


def _objects(
    file: Path, annotations: list[tuple[Any, str]], shape: tuple[int, int], _: Picture
) -> Objects:
    formats.check_size(*shape, f"an image in {file}")
    for annotation, name in annotations:
        try:
            mask = _mask(annotation, shape)
        except Exception as error:  # pycocotools raises that very class, among others
            place = f"annotation {annotation.get('id')} in {file}"
            raise ValueError(f"{place} is damaged: {error!r}") from error
        if mask is not None:
            yield mask, name


def _mask(annotation: dict[str, Any], shape: tuple[int, int]) -> Picture | None:
    """From the outline, or else from the box."""
    from pycocotools.coco import COCO

    outline = annotation.get("segmentation")
    if isinstance(outline, list):
        # pycocotools takes a first polygon of two points for a box, and fails on less.
        outline = [polygon for polygon in outline if len(polygon) >= 6]
        for polygon in outline:
            # It walks along every edge, so a wild number would take it all time and memory.
            if not (np.abs(np.array(polygon, float)) <= _FARTHEST * max(shape)).all():
                raise ValueError("a corner is not a number, or lies far outside the image")
    if outline:
        coco = COCO()
        coco.imgs = {0: {"height": shape[0], "width": shape[1]}}
        return np.asarray(coco.annToMask({"image_id": 0, "segmentation": outline}) > 0)
    if not annotation.get("bbox"):
        return None
    left, top, width, height = map(float, annotation["bbox"])
    return box_mask(shape, (left, top, left + width, top + height))
