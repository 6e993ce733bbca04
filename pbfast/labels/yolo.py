"""YOLO's text files: a line for each object, with its class and a box or a polygon."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
import PIL.ImageDraw

from pbfast import files
from pbfast.image import formats
from pbfast.labels import splits
from pbfast.labels.scenes import Objects, Picture, Scene, box_mask

_NAME_LISTS = ".names", ".labels"
_YAML = ".yaml", ".yml"


class _Config(NamedTuple):
    names: dict[int, str]  # empty if no file gives them
    has_keypoints: bool = False


def read(root: Path) -> list[Scene]:
    """An image without a text file shows no object."""
    image_suffixes = formats.suffixes()
    paths = files.under(root, {*image_suffixes, ".txt", *_NAME_LISTS, *_YAML})
    config = _config(paths)
    known = set(paths)
    scenes = []
    for image in (path for path in paths if path.suffix.lower() in image_suffixes):
        folder = image.parent.relative_to(root)
        label_folder = root.joinpath(*("labels" if x == "images" else x for x in folder.parts))
        options = [place / f"{image.stem}.txt" for place in (label_folder, image.parent)]
        if text := next((path for path in options if path in known), None):
            scenes.append(Scene(image, splits.named_in(folder), partial(_objects, text, config)))
    if not scenes:
        raise ValueError(f"no image in {root} has a YOLO file: images/x.jpg needs labels/x.txt")
    return scenes


def _config(paths: list[Path]) -> _Config:
    import yaml

    for path in (path for path in paths if path.suffix.lower() in _YAML):
        try:
            content = yaml.load(path.read_bytes(), yaml.BaseLoader)  # it makes only strings
            if isinstance(content, dict) and "names" in content:
                names = content["names"]
                pairs = enumerate(names) if isinstance(names, list) else names.items()
                return _Config(
                    {int(k): name.strip() or str(k) for k, name in pairs}, "kpt_shape" in content
                )
        except (AttributeError, ValueError, yaml.YAMLError) as error:
            cause = " ".join(str(error).split())
            raise ValueError(f"cannot read the class names in {path}: {cause}") from error
    for path in paths:
        if path.name.lower() == "classes.txt" or path.suffix.lower() in _NAME_LISTS:
            return _Config(dict(enumerate(line.strip() for line in _lines(path) if line.strip())))
    return _Config({})


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ValueError(f"cannot read {path}: save it as UTF-8") from None


def _objects(path: Path, config: _Config, pixels: Picture) -> Objects:
    for number, line in enumerate(_lines(path), 1):
        if not line.strip():
            continue
        try:
            label, *values = map(float, line.split())
            if not label.is_integer() or (config.names and label not in config.names):
                raise ValueError(f"there is no class {label:g}")
            # A box may be followed by a confidence, or by keypoints.
            is_box = len(values) == 5 or config.has_keypoints
            mask = _mask(values[:4] if is_box else values, pixels.shape[:2])
        except ValueError as error:
            raise ValueError(f"line {number} of {path} is not a YOLO label: {error}") from error
        yield mask, config.names.get(int(label), str(int(label)))


def _mask(values: list[float], shape: tuple[int, ...]) -> Picture:
    if len(values) < 4 or len(values) % 2:
        raise ValueError("it needs a class and x, y, width, height, or the corners of a polygon")
    if not all(-1 <= value <= 2 for value in values):
        raise ValueError("coordinates must be shares of the image's width and height")
    points = np.reshape(values, (-1, 2)) * shape[::-1]
    if len(points) == 2:
        centre, size = points
        return box_mask(shape, [*(centre - size / 2), *(centre + size / 2)])
    canvas = PIL.Image.new("L", (shape[1], shape[0]))
    PIL.ImageDraw.Draw(canvas).polygon(points.ravel().tolist(), fill=1)
    return np.asarray(canvas) > 0
