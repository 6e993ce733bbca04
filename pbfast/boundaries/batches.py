"""Running a step on whatever a user holds, and giving its results back in kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from pbfast import arrays, images
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats
from pbfast.boundaries.planes import Levels, color_planes

_T = TypeVar("_T")


@dataclass(frozen=True)
class Form:
    """An array gives an array; a tensor gives a tensor on its device; a batch gives a batch."""

    example: Array  # empty, of the user's kind
    batch: bool

    @classmethod
    def of(cls, image: Array) -> "Form":
        return cls(arrays.empty(image, (0,)), arrays.is_tensor(image) and image.ndim == 4)

    def joined(self, pieces: Sequence[Array]) -> Array:
        if not self.batch:
            whole = pieces[0]
        elif arrays.is_tensor(pieces[0]):
            whole = arrays.namespace(pieces[0]).concat(list(pieces))
        else:
            whole = np.stack(pieces)
        whole = arrays.beside(self.example, whole)
        return whole if arrays.is_floating(whole) else arrays.dense(whole, "uint16")


def on_planes(
    step: Callable[[Floats, Engine], _T],
    image: images.Image,
    bgr: bool,
    color_space: str,
    engine: Engine,
    levels: Levels | None = None,
) -> list[_T]:
    """The step's result for the planes of an image, or for those of each piece of a batch."""

    def piece(pixels: Array, engine: Engine) -> _T:
        return step(color_planes(engine.own(pixels), color_space, engine, levels), engine)

    with engine.active():
        pixels = images.pixels(image, bgr, batches=True)
        if pixels.ndim == 4:
            return engine.over_batch(piece, pixels)
        planes = color_planes(engine.own(pixels), color_space, engine, levels)
        del pixels  # a decoded file is not held through the step
        return [step(planes, engine)]
