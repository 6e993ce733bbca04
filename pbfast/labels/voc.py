"""Pascal VOC: for each image, an XML file of boxes, a map of its objects, or one of its classes."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath

import numpy as np

from pbfast import checks, files
from pbfast.labels import cleaning, label_maps, shapes, words
from pbfast.labels.inventory import Inventory, content
from pbfast.labels.label_maps import Legend
from pbfast.labels.scenes import Object, Scene
from pbfast.labels.shapes import Picture, Shape

_LISTS = {"trainval": "train", **words.SPLITS}  # later lists take images from earlier ones
_LEAST_OVERLAP = 0.25  # of a box and the box around its region, over their union


def read(found: Inventory, classes: Sequence[str]) -> list[Scene]:
    xmls = found.label_files(found.with_suffix(".xml"), _is_annotation)
    object_maps = label_maps.maps_in(found, "SegmentationObject")
    class_maps = label_maps.maps_in(found, "SegmentationClass(PNG)?")
    legend = label_maps.legend(found, [] if xmls else classes) if class_maps else Legend({})
    if xmls and not legend.names:  # their numbers would be further classes
        found.used -= set(class_maps.values())
        class_maps = {}
    sources = class_maps | object_maps | xmls
    listed = _listed_splits(found) if sources else {}
    scenes = []
    for image, source in sorted(sources.items()):
        paths = xmls.get(image), object_maps.get(image), class_maps.get(image)
        split = _split(image, listed) if listed else found.split(image)
        scenes.append(Scene(image, split, partial(_objects, *paths, legend, image), source))
    return scenes


def _is_annotation(path: Path) -> bool:
    text = content(path)
    return b"<annotation>" in text or b"<annotation " in text


def _listed_splits(found: Inventory) -> dict[tuple[Path, tuple[str, ...]], str]:
    """By the folder of a data set, and the end of an image's path without its suffix."""
    listed: dict[tuple[Path, tuple[str, ...]], str] = {}
    lists = [x for x in found.with_suffix(".txt") if x.parent.parent.name.lower() == "imagesets"]
    for task in ("segmentation", "main"):  # Main has the last word
        for name, split in _LISTS.items():
            for path in lists:
                if (path.parent.name.lower(), path.stem.lower()) == (task, name):
                    names = (PureWindowsPath(line).parts for line in found.lines(path))
                    listed |= {(path.parents[2], name): split for name in names}
    return listed


def _split(image: Path, listed: dict[tuple[Path, tuple[str, ...]], str]) -> str | None:
    paths = image.with_suffix("").parts, image.parts
    ends = [parts[start:] for parts in paths for start in range(len(parts))]
    keys = ((folder, end) for folder in image.parents for end in ends)
    return next((listed[key] for key in keys if key in listed), None)


def _objects(
    xml: Path | None,
    object_map: Path | None,
    class_map: Path | None,
    legend: Legend,
    image: Path,
    pixels: Picture,
) -> list[Object]:
    boxes = list(_boxes(xml, pixels)) if xml else []
    if object_map:
        regions = list(label_maps.object_regions(object_map, image, pixels))
        if class_map:
            numbers = label_maps.class_numbers(class_map, legend, image, pixels)
            regions = [x._replace(name=_class_of(x.shape, numbers, legend)) for x in regions]
    elif class_map and not boxes:
        regions = list(label_maps.class_regions(class_map, legend, image, pixels))
    else:
        return boxes
    return _in_boxes(regions, boxes)


def _boxes(xml: Path, pixels: Picture) -> Iterator[Object]:
    from lxml import etree  # Python's own parser refuses encodings such as GB 2312

    def text(element: etree._Element, name: str) -> str:
        if value := (element.findtext(name) or "").strip():
            return str(value)
        raise ValueError(f"an object has no {name}")

    with files.parsing(xml, ", or is no Pascal VOC file"):
        parser = etree.XMLParser(resolve_entities=False)
        root = etree.fromstring(xml.read_bytes().lstrip(), parser)
        for element in root.iter(etree.Element):
            element.tag = etree.QName(element).localname  # without any namespace
        height, width = (int(float(root.findtext(f"size/{x}") or 0)) for x in ("height", "width"))
        size = (height, width) if height and width else pixels.shape[:2]
        checks.check_size(size[0], size[1], "its image")
        for element in root.findall("object"):
            sides = "xmin", "ymin", "xmax", "ymax"
            corners = np.reshape([float(text(element, f"bndbox/{x}")) for x in sides], (2, 2))
            around = [corners.min(0) - 1, corners.max(0)]  # they count pixels from 1
            yield Object(shapes.box(size, around), words.class_name(text(element, "name")))


def _class_of(shape: Shape, numbers: Picture, legend: Legend) -> str:
    values, counts = np.unique(numbers[shape.window][shape.mask], return_counts=True)
    number = int(values[counts.argmax()])
    return legend.names.get(number, "" if number in (0, cleaning.VOID) else str(number))


def _in_boxes(regions: list[Object], boxes: list[Object]) -> list[Object]:
    """Each region takes the place and class of the box that fits it; their order is no guide."""
    from scipy.optimize import linear_sum_assignment

    if not boxes:
        return regions
    overlaps = _overlaps(boxes, regions)
    for j, region in enumerate(regions):
        overlaps[:, j] *= [not region.void and region.name in ("", box.name) for box in boxes]
    objects, taken = list(boxes), set()
    for i, j in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True):
        if overlaps[i, j] >= _LEAST_OVERLAP:
            objects[i] = regions[j]._replace(name=boxes[i].name)
            taken.add(j)
    return objects + [region for j, region in enumerate(regions) if j not in taken]


def _overlaps(first: list[Object], second: list[Object]) -> Picture:
    """The intersection over the union of each pair of windows."""

    def limits(objects: list[Object]) -> Picture:
        spans = [[(span.start, span.stop) for span in one.shape.window] for one in objects]
        return np.array(spans, float).reshape(-1, 2, 2)

    a, b = limits(first)[:, None], limits(second)[None]
    both = (np.minimum(a, b)[..., 1] - np.maximum(a, b)[..., 0]).clip(0).prod(-1)
    area_a, area_b = (np.diff(x)[..., 0].prod(-1) for x in (a, b))
    return np.asarray(both / np.maximum(area_a + area_b - both, 1))
