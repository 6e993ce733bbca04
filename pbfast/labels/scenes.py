"""An image with its labels, whatever their format."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbfast.image import reading
from pbfast.labels import masks, shapes
from pbfast.labels.left_out import LeftOut
from pbfast.labels.shapes import Picture, Shape

BOXES = "boxes, which are no outlines"


class Object(NamedTuple):
    shape: Shape
    name: str  # of its class; empty if the labels do not say
    void: str = ""  # if it only marks an area that is not labelled: such areas, as a reason
    layer: int = 0  # higher layers cover lower ones


class Scene(NamedTuple):
    image: Path
    split: str | None  # None if the data does not say
    read: Callable[[Picture], Iterable[Object]] | None  # given the image's pixels
    source: Path  # the file or folder of its labels
    name: str = ""  # the class of the whole image, if it has one

    def objects(self, pixels: Picture, left_out: LeftOut) -> list[Object]:
        """All that have an area, turned as the image is."""
        found = []
        for one in self.read(pixels) if self.read else []:
            if one.shape.size != pixels.shape[:2]:
                source = f"the image that {self.source} describes"
                turned = shapes.of_mask(
                    masks.aligned(one.shape.whole(), source, self.image, pixels)
                )
                one = one._replace(shape=turned._replace(is_box=one.shape.is_box))
            if one.shape.mask.any():
                found.append(one)
            else:
                left_out.add("points, lines or shapes with no area in the image", [self.place(one)])
        return found

    def place(self, one: Object) -> str:
        """For messages."""
        return f"{one.name or 'a shape'} of {self.image.name} in {self.source}"

    def label_map(self, left_out: LeftOut) -> NDArray[np.int32]:
        """(H, W): a number for each outlined object, 0 for the background and -1 for void.

        Within a layer, smaller objects cover larger ones.
        """
        pixels = reading.pixels(reading.stored_map(self.image), name=str(self.image))
        found = self.objects(pixels, left_out)
        left_out.add(BOXES, (self.place(one) for one in found if one.shape.is_box))
        outlined = [one for one in found if not one.shape.is_box]
        outlined.sort(key=lambda one: (one.layer, -one.shape.area()))
        numbers = np.zeros(pixels.shape[:2], np.int32)
        for number, one in enumerate(outlined, 1):
            numbers[one.shape.window][one.shape.mask] = -1 if one.void else number
        for number, one in enumerate(outlined, 1):
            if not one.void and number not in numbers[one.shape.window]:
                left_out.add("objects that others cover", [self.place(one)])
        return numbers
