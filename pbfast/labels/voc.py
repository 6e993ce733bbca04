"""Pascal VOC: an XML file of boxes for each image, and for some a map of the objects."""

from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from pbfast import files
from pbfast.image import formats
from pbfast.labels import splits
from pbfast.labels.scenes import Objects, Picture, Scene, box_mask

# Later lists take images from earlier ones.
_LISTS = {"trainval": "train", "train": "train", "val": "validation", "test": "test"}


def read(root: Path) -> list[Scene]:
    paths = files.under(root, {*formats.suffixes(), ".xml", ".txt"})

    def key(path: Path) -> tuple[str | None, str]:
        return splits.named_in(path.parent.relative_to(root)), path.stem

    pictures = [path for path in paths if path.suffix.lower() not in (".xml", ".txt")]
    images = {key(p): p for p in pictures if not p.parent.name.startswith("Segmentation")}
    object_maps = {key(p): p for p in pictures if p.parent.name == "SegmentationObject"}
    listed = _listed_splits(root / "ImageSets/Main")
    scenes = []
    for xml in (path for path in paths if path.suffix.lower() == ".xml"):
        if key(xml) not in images:
            raise ValueError(f"{xml} has no image of the same name in {root}")
        split = listed.get(xml.stem) if listed else key(xml)[0]
        objects = partial(_objects, xml, object_maps.get(key(xml)))
        scenes.append(Scene(images[key(xml)], split, objects))
    return scenes


def _listed_splits(folder: Path) -> dict[str, str]:
    listed: dict[str, str] = {}
    for name, split in _LISTS.items():
        if (path := folder / f"{name}.txt").exists():
            lines = path.read_text("utf-8-sig", "surrogateescape").splitlines()
            listed |= dict.fromkeys(map(str.strip, lines), split)
    return listed


def _objects(xml: Path, object_map: Path | None, pixels: Picture) -> Objects:
    numbers = formats.first_page(object_map).indices if object_map else None
    try:
        content = ElementTree.parse(xml).getroot()
        height, width = (
            int(float(content.findtext(f"size/{x}") or 0)) for x in ("height", "width")
        )
        shape = (height, width) if height and width else pixels.shape[:2]
        formats.check_size(shape[0], shape[1], "its image")
        for number, element in enumerate(content.findall("object"), 1):
            name = _text(element, "name")
            if numbers is not None:
                yield numbers == number, name
                continue
            left, top, right, bottom = (
                float(_text(element, f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")
            )
            yield box_mask(shape, (left - 1, top - 1, right, bottom)), name  # they count from 1
    except (ElementTree.ParseError, LookupError, OverflowError, ValueError) as error:
        raise ValueError(f"{xml} is not a Pascal VOC file: {error}") from error


def _text(element: ElementTree.Element, name: str) -> str:
    text = (element.findtext(name) or "").strip()
    if not text:
        raise ValueError(f"an object has no {name}")
    return text
