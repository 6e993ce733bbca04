"""Label maps: pictures that hold each pixel's class or object, as a number or as a colour."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pbfast import files
from pbfast.image import formats
from pbfast.labels import cleaning, masks, shapes, words
from pbfast.labels.inventory import Inventory
from pbfast.labels.scenes import Object, Scene
from pbfast.labels.shapes import Picture

Colour = tuple[int, ...]

_NAME_LIST = re.compile(r"(classes|class_names|label_names)\.txt|.+\.(names|labels)", re.IGNORECASE)
_VOID = "void areas"


def _voc_colour(number: int) -> Colour:
    """The bits of the number are dealt out to red, green and blue, from their highest down."""
    return tuple(sum((number >> (3 * i + c) & 1) << (7 - i) for i in range(3)) for c in range(3))


_VOC_COLOURS = {_voc_colour(number): number for number in range(256)}


class Legend(NamedTuple):
    names: dict[int, str]  # empty if nothing gives them
    colours: dict[Colour, int] = _VOC_COLOURS
    chosen: bool = False  # numbers without a name are not wanted


def read(found: Inventory, classes: Sequence[str]) -> list[Scene]:
    """images/x.jpg with labels/x.png."""
    paths = maps_in(found, "labels")
    known = legend(found, classes) if paths else Legend({})
    return [
        Scene(image, found.split(image), partial(class_regions, path, known, image), path)
        for image, path in paths.items()
    ]


def maps_in(found: Inventory, folder: str) -> dict[Path, Path]:
    """Each image's map, in folders whose names fit this pattern."""
    pictures = found.with_suffix(*formats.suffixes())
    inside = {
        parent
        for parent in {path.parent for path in pictures}
        if any(re.fullmatch(folder, x, re.IGNORECASE) for x in parent.relative_to(found.root).parts)
    }
    return found.label_files([path for path in pictures if path.parent in inside])


def listed_names(found: Inventory) -> dict[int, str]:
    """From a file such as classes.txt, with a line for each class."""
    paths = [path for path in found.paths if _NAME_LIST.fullmatch(path.name)]
    lists = {tuple(filter(None, map(words.class_name, found.lines(path)))): path for path in paths}
    longest = max(lists, key=len, default=())
    for names, path in lists.items():
        if names != longest[: len(names)]:
            raise ValueError(f"{path} and {lists[longest]} give the classes different numbers")
    return dict(enumerate(longest))


def legend(found: Inventory, classes: Sequence[str]) -> Legend:
    """From CVAT's labelmap.txt or a list of names. `classes` may be such as "1" or "1=car"."""
    names, colours = listed_names(found), _VOC_COLOURS
    if path := next((x for x in found.paths if x.name.lower() == "labelmap.txt"), None):
        rows = [line.split(":") for line in found.lines(path) if line and line[0] != "#"]
        names = {number: words.class_name(row[0]) for number, row in enumerate(rows)}
        with files.parsing(path):
            given = {tuple(map(int, x[1].split(","))): i for i, x in enumerate(rows) if any(x[1:2])}
        colours = {_voc_colour(cleaning.VOID): cleaning.VOID} | given if given else colours
    elif names and not re.fullmatch(r"_*(background|bg|unlabell?ed|void)_*", names[0], re.I):
        names = {}  # a list that leaves the background out may count from 0 or from 1
        found.left_out.add("lists of classes that do not start with the background", [found.root])
    numbers = {name: number for number, name in names.items()}
    chosen = {}
    for text in classes:
        number, _, name = (part.strip() for part in text.partition("="))
        if number not in numbers and not number.isdecimal():
            raise ValueError(f"classes of label maps are such as 1=car,2=person, not {text}")
        chosen[numbers[number] if number in numbers else int(number)] = name or number
    return Legend(chosen or names, colours, bool(chosen))


def class_numbers(path: Path, known: Legend, image: Path, pixels: Picture) -> Picture:
    """(H, W). The background is 0."""
    numbers, values = _distinct(path, image, pixels)
    if not np.ptp(values, axis=1).any():
        is_grey_colour = known.colours is not _VOC_COLOURS and values.shape[1] == 3
        if not is_grey_colour:
            return values[:, 0].astype(np.int64)[numbers]
    colours = list(map(tuple, values.tolist()))
    if unknown := [colour for colour in colours if colour not in known.colours]:
        raise ValueError(
            f"{path} has the colour {unknown[0]}, which is not in Pascal VOC's palette or a "
            "labelmap.txt; a label map holds a number for each pixel"
        )
    return np.asarray(np.array([known.colours[colour] for colour in colours])[numbers])


def class_regions(path: Path, known: Legend, image: Path, pixels: Picture) -> Iterator[Object]:
    """Each connected region of a class is an object."""
    from scipy import ndimage

    numbers = class_numbers(path, known, image, pixels)
    for number in np.unique(numbers).tolist():
        if number == cleaning.VOID and number not in known.names:
            yield Object(shapes.of_mask(numbers == number), "", _VOID)
        elif number in known.names if known.chosen else number:
            for _, shape in shapes.regions(ndimage.label(numbers == number, np.ones((3, 3)))[0]):
                yield Object(shape, known.names.get(number, str(number)))


def object_regions(path: Path, image: Path, pixels: Picture) -> Iterator[Object]:
    """Each number or colour is an object, apart from black and from Pascal VOC's void."""
    numbers, values = _distinct(path, image, pixels)
    for number, shape in shapes.regions(numbers + 1):
        value = values[number - 1]
        # Among so many objects, 255 is one more.
        is_void = (value == cleaning.VOID).all() and len(values) <= cleaning.VOID
        if value.any():
            is_void = is_void or tuple(value) == _voc_colour(cleaning.VOID)
            yield Object(shape, "", _VOID if is_void else "")


def _distinct(path: Path, image: Path, pixels: Picture) -> tuple[Picture, Picture]:
    """The map numbered from 0 and turned as its image is, and each number's stored channels."""
    stored = cleaning.stored(path)
    numbers = cleaning.numbered(stored)
    values = np.zeros((numbers.max() + 1, stored.shape[2]), stored.dtype)
    values[numbers] = stored
    return masks.aligned(numbers, path, image, pixels), values
