"""labelme's JSON files: one for each image, with its shapes, or with flags that give its class."""

import json
from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import PIL.Image

from pbfast import checks, files
from pbfast.image import formats
from pbfast.labels import shapes, words
from pbfast.labels.inventory import Inventory, by_image, content, only_one
from pbfast.labels.left_out import read_all
from pbfast.labels.scenes import Object, Scene
from pbfast.labels.shapes import Picture, Shape, Size

_VOID, _BACKGROUND = "__ignore__", "_background_"


def read(found: Inventory) -> list[Scene]:
    paths = found.with_suffix(".json")
    own = [path for path in paths if _is_labelme(path)]
    if not own:
        return []
    # A file that lies where an image's labels would, but is cut short, must not go unnoticed.
    matched = found.matched(path for path in paths if path not in found.used)
    paths = sorted({*own, *matched})
    contents = dict(zip(paths, read_all(_parsed, paths, 1), strict=True))
    # Files are often renamed with their images, so the name that they hold comes second.
    names = {x: x.parent / contents[x]["imagePath"] for x in paths if x not in matched}
    by_name = found.matched(names.values(), named=True)
    free = set(by_name.values()) - set(matched.values())
    matched |= {path: by_name[name] for path, name in names.items() if by_name.get(name) in free}
    found.account(path for path in paths if path not in matched)
    found.used.update(paths)

    has_shapes = any(one["shapes"] for one in contents.values())
    scenes = []
    for image, labels in by_image(matched).items():
        path = only_one(labels, image)
        scene = Scene(image, found.split(image), partial(_objects, path, contents[path]), path)
        flags = contents[path]["flags"]
        if has_shapes:
            scenes.append(scene)
        elif len(flags) == 1 and flags != [_VOID]:
            scenes.append(scene._replace(read=None, name=flags[0]))
        else:
            found.left_out.add("files with no shape, and not one flag as their class", [path])
    return scenes


def _is_labelme(path: Path) -> bool:
    text = content(path)
    return b'"shapes"' in text and b'"imagePath"' in text


def _parsed(path: Path) -> dict[str, Any]:
    """Without the copy of the image that it may hold."""
    with files.parsing(path, ", or is no labelme file"):
        whole = json.loads(path.read_bytes())
        return {
            "shapes": list(whole["shapes"]),
            "flags": [name for name, is_set in (whole.get("flags") or {}).items() if is_set],
            "imagePath": PureWindowsPath(whole["imagePath"] or path.name).name,
            "size": tuple(int(whole.get(side) or 0) for side in ("imageHeight", "imageWidth")),
        }


def _objects(path: Path, parsed: dict[str, Any], pixels: Picture) -> Iterator[Object]:
    """Shapes of one class and group are one object. Later shapes lie on earlier ones."""
    size = parsed["size"] if all(parsed["size"]) else pixels.shape[:2]
    checks.check_size(size[0], size[1], f"the image of {path}")
    groups = defaultdict(list)
    erasers: list[Shape] = []
    for layer, entry in reversed(list(enumerate(parsed["shapes"]))):
        with files.parsing(path, f" in shape {layer + 1}"):
            name, group = words.class_name(entry["label"]), entry.get("group_id")
            shape = _shape(entry, size)
        if name == _BACKGROUND:
            erasers.append(shape)
        else:
            key = layer if group is None or not shape.area() else str(group)
            groups[name, key].append((layer, shapes.without(shape, erasers)))
    for (name, _), parts in reversed(groups.items()):
        shape = shapes.joined(size, [part for _, part in parts])
        yield Object(shape, name, "void areas" if name == _VOID else "", layer=parts[0][0])


def _shape(entry: dict[str, Any], size: Size) -> Shape:
    points = np.array(entry["points"], float)
    match entry.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle" | "rotation":
            return shapes.polygon(size, points)
        case "rectangle":
            return shapes.box(size, points)
        case "circle":
            return shapes.ellipse(size, points[0], np.linalg.norm(points[1] - points[0]))
        case "mask":
            left, top = points[0].round().astype(int).tolist()
            patch = PIL.Image.open(BytesIO(b64decode(entry["mask"])), formats=["PNG"])
            return shapes.of_mask(formats.from_pil(patch).values[..., 0], size, top, left)
        case "point" | "points" | "line" | "linestrip":
            return shapes.nothing(size)
        case other:
            raise ValueError(f"there is no shape_type {other}")
