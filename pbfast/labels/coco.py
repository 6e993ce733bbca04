"""COCO instance files: the official ones, and those that Roboflow, CVAT and labelme export."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from pbfast import checks, files
from pbfast.labels import shapes, words
from pbfast.labels.inventory import NO_IMAGE, Inventory, content
from pbfast.labels.scenes import Object, Scene
from pbfast.labels.shapes import Picture, Shape, Size


class _Annotation(NamedTuple):
    file: Path
    entry: dict[str, Any]
    size: Size
    name: str
    is_crowd: bool


def read(found: Inventory, classes: Sequence[str]) -> list[Scene]:
    """With `classes`, only the images that have objects of these."""
    splits = _instance_files(found)
    listings = {file: _listed_images(file, classes, split) for file, split in splits.items()}
    images = found.matched(chain.from_iterable(listings.values()), named=True)
    found.used |= {*listings, *images.values()}
    scenes: dict[Path, Scene] = {}
    annotations: dict[Path, list[_Annotation]] = defaultdict(list)
    for file, listed in listings.items():
        split, absent = splits[file], [path.name for path in listed if path not in images]
        if split == "train" and 0 < len(absent) == len(listed) and found.image_root == found.root:
            raise ValueError(f"{found.root} has no image of {file}, such as {absent[0]}")
        found.left_out.add(NO_IMAGE, (f"{name} in {file}" for name in absent))
        for path, entries in listed.items():
            image, wanted = images.get(path), [x for x in entries if x.name in classes]
            if image is None or (classes and not wanted):
                continue
            if image in scenes and scenes[image].split != split:
                found.left_out.add("second listings of an image in another split", [image])
                if split == "train":
                    continue
                del annotations[image]
            annotations[image] += wanted or entries
            scenes[image] = Scene(image, split, partial(_objects, annotations[image]), file)
    return list(scenes.values())


def _instance_files(found: Inventory) -> dict[Path, str | None]:
    """With their splits. Where there is a file for each year, those of the latest."""
    paths = found.with_suffix(".json")
    named = [path for path in paths if re.search(r"^instances|\.coco$", path.stem)]
    named = named or list(filter(_holds_instances, paths))
    latest = {(path.parent, re.sub(r"20\d\d$", "", path.stem)): path for path in named}
    splits = {path: words.split_in(path.relative_to(found.root)) for path in latest.values()}
    # Beside a training set, others such as minival repeat their images.
    return {
        path: split for path, split in splits.items() if split or "train" not in splits.values()
    }


def _holds_instances(path: Path) -> bool:
    text = content(path)
    has_objects = b'"bbox"' in text or b'"segmentation"' in text
    return has_objects and b'"categories"' in text and b'"annotations"' in text


def _listed_images(
    file: Path, classes: Sequence[str], split: str | None
) -> dict[Path, list[_Annotation]]:
    """By the path that each would have in a folder beside the file, and named after it."""
    folder = file.with_name(file.stem.removeprefix("instances_"))
    with files.parsing(file, ", or is no COCO instance file"):
        whole = json.loads(file.read_bytes())
        names = {str(x["id"]): words.class_name(x["name"]) for x in whole["categories"]}
        images = {str(x["id"]): x for x in whole["images"]}
        if len(images) < len(whole["images"]):
            raise ValueError("two images have one id")
        sizes = {key: (int(x["height"]), int(x["width"])) for key, x in images.items()}
        entries = whole["annotations"]
        # CVAT marks every brush mask as a crowd. Its annotations have attributes, and a class of
        # true crowds has single objects too.
        single = {x["category_id"] for x in entries if not int(x.get("iscrowd") or 0)}
        by_id = defaultdict(list)
        for entry in entries:
            key, category = str(entry["image_id"]), entry["category_id"]
            is_marked = bool(int(entry.get("iscrowd") or 0))
            is_crowd = is_marked and category in single and "attributes" not in entry
            by_id[key].append(_Annotation(file, entry, sizes[key], names[str(category)], is_crowd))
        listed: dict[Path, list[_Annotation]] = defaultdict(list)
        for key in dict.fromkeys([*by_id, *images]):
            name = PureWindowsPath(images[key]["file_name"])
            listed[folder.joinpath(*name.parts[bool(name.anchor) :])] += by_id[key]
    if split in ("train", None) and (unknown := set(classes) - set(names.values())):
        raise ValueError(f"{file} has no class {', '.join(sorted(unknown))}")
    return listed


def _objects(annotations: list[_Annotation], _: Picture) -> Iterator[Object]:
    for file, entry, size, name, is_crowd in annotations:
        checks.check_size(size[0], size[1], f"an image in {file}")
        with files.parsing(file, f" in annotation {entry.get('id')}"):
            shape = _shape(entry, size)
        yield Object(shape, name, "crowds" if is_crowd else "")


def _shape(entry: dict[str, Any], size: Size) -> Shape:
    """From the outline, or else from the box."""
    from pycocotools import mask as run_lengths

    outline = entry.get("segmentation")
    if isinstance(outline, dict):
        if tuple(outline["size"]) != size:
            raise ValueError("its mask has another size than its image")
        if isinstance(outline["counts"], list):
            outline = run_lengths.frPyObjects(outline, *size)
        return shapes.of_mask(run_lengths.decode(outline))
    if isinstance(outline, str):
        raise ValueError("its segmentation is a text")
    if parts := [shapes.polygon(size, corners) for corners in outline or [] if len(corners) >= 6]:
        return shapes.joined(size, parts)
    if not entry.get("bbox"):
        return shapes.nothing(size)
    left, top, width, height = map(float, entry["bbox"])
    return shapes.box(size, (left, top, left + width, top + height))
