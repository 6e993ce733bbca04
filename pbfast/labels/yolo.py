"""YOLO's text files: a line for each object, with its class and a box or a polygon."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from pbfast import files
from pbfast.labels import label_maps, shapes, words
from pbfast.labels.inventory import Inventory, content
from pbfast.labels.scenes import Object, Scene
from pbfast.labels.shapes import Picture, Shape, Size

_LABEL = re.compile(rb"^[^\w\n]*\d[\d.e+]*([ \t,;]+([-\d.][-\d.e+]*|nan)){2}", re.MULTILINE)
_LIST = re.compile(rf"(autosplit_)?({'|'.join(words.SPLITS)})\d*", re.IGNORECASE)


def read(found: Inventory) -> list[Scene]:
    texts = found.label_files(found.with_suffix(".txt"), lambda x: bool(_LABEL.search(content(x))))
    if not texts:
        return []
    path, config = _config(found)
    names = _names(path, config["names"]) if config else label_maps.listed_names(found)
    lines = {text: found.lines(text) for text in texts.values()}
    has_keypoints = "kpt_shape" in config or _have_visibilities(list(lines.values()))
    listed = _listed_splits(found, path, config) if found.image_root == found.root else {}

    def split(image: Path) -> str | None:
        """That of the nearest listed path. A folder's name counts unless that split is listed."""
        if nearest := next((x for x in (image, *image.parents) if x in listed), None):
            return listed[nearest]
        return None if found.split(image) in given else found.split(image)

    given = set(listed.values())
    return [
        Scene(image, split(image), partial(_objects, x, lines[x], names, has_keypoints), x)
        for image, x in texts.items()
    ]


def _config(found: Inventory) -> tuple[Path, dict[str, Any]]:
    """The topmost YAML file that has class names, and its content."""
    import yaml

    paths = found.with_suffix(".yaml", ".yml")
    for path in sorted(paths, key=lambda path: (len(path.parts), path.stem != "data")):
        try:
            config = yaml.load(path.read_bytes(), yaml.BaseLoader)  # it makes only strings
        except yaml.YAMLError as error:
            raise ValueError(f"cannot read {path}: {' '.join(str(error).split())}") from error
        if isinstance(config, dict) and "names" in config:
            found.used.add(path)
            return path, config
    return found.root, {}


def _names(path: Path, names: Any) -> dict[int, str]:
    with files.parsing(path, ": its names must be a list, or numbers with names"):
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return {int(number): words.class_name(name) or str(number) for number, name in pairs}


def _listed_splits(found: Inventory, path: Path, config: dict[str, Any]) -> dict[Path, str]:
    """The split of folders and images, from the YAML file or else from lists such as train.txt.

    What is listed twice is held out.
    """
    places = []
    known = {
        *found.paths,
        *(x for folder in {p.parent for p in found.paths} for x in (folder, *folder.parents)),
    }
    for key, split in words.SPLITS.items():
        entries = config.get(key) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            if place := _located(str(entry), path.parent, known, str(config.get("path", ""))):
                places.append((place, split))
            elif entry not in ("null", "~"):
                found.left_out.add("splits that are not there", [f"{key}: {entry} in {path}"])
    if not places:
        lists = [x for x in found.with_suffix(".txt") if x not in found.used]
        for split in dict.fromkeys(words.SPLITS.values()):
            named = (x for x in lists if _LIST.fullmatch(x.stem))
            places += [(x, split) for x in named if words.split_in(Path(x.name)) == split]
    listed = {}
    for place, split in places:
        if place.is_dir():
            listed[place] = split
            continue
        for line in filter(None, found.lines(place)):
            if image := _located(line, place.parent, known) or _located(line, found.root, known):
                listed[image] = split
            else:
                found.left_out.add("listed images that are not there", [f"{line} in {place}"])
    return listed


def _located(written: str, folder: Path, known: set[Path], base: str = "") -> Path | None:
    """The longest end of a path that lies in the folder: it may come from another machine."""
    path = PureWindowsPath(base, written)
    parts = [part for part in path.parts[bool(path.anchor) :] if part != ".."]
    # Of valid/images, the end alone would be all images.
    may_be_bare = not (words.is_role(path.name) and words.split_in(Path(path.parent.name)))
    starts = range(len(parts) if may_be_bare else len(parts) - 1)
    ends = (folder.joinpath(*parts[start:]) for start in starts)
    return next((end for end in ends if end in known), None)


def _have_visibilities(texts: list[list[str]]) -> bool:
    """Whether each line is a box and then the same number of keypoints: x, y and 0, 1 or 2."""
    lengths = set()
    for values in (line.split() for lines in texts for line in lines if line):
        lengths.add(len(values))
        if len(values) % 3 != 2 or not all(re.fullmatch(r"[012](\.0*)?", x) for x in values[7::3]):
            return False
    return len(lengths) == 1


def _objects(
    path: Path, lines: list[str], names: dict[int, str], has_keypoints: bool, pixels: Picture
) -> Iterator[Object]:
    for number, line in enumerate(lines, 1):
        if not line:
            continue
        try:
            label, *values = map(float, line.split())
            if not label.is_integer() or (names and label not in names):
                raise ValueError(f"there is no class {label:g}")
            shape = _shape(values[:4] if has_keypoints else values, pixels.shape[:2])
        except ValueError as error:
            raise ValueError(f"line {number} of {path} is not a YOLO label: {error}") from error
        yield Object(shape, names.get(int(label), str(int(label))))


def _shape(values: list[float], size: Size) -> Shape:
    if len(values) < 4:
        raise ValueError("it needs a class and x, y, width, height, or the corners of a polygon")
    values = values[: len(values) // 2 * 2]  # an odd one is a confidence
    if not all(-1 < value < 2 for value in values):
        raise ValueError(
            "coordinates must be shares of the image's width and height, "
            "and keypoints need kpt_shape in a YAML file"
        )
    points = np.reshape(values, (-1, 2)) * size[::-1]
    if len(points) > 2:
        return shapes.polygon(size, points)
    centre, extent = points
    return shapes.box(size, [centre - extent / 2, centre + extent / 2])
