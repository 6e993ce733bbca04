"""Running a step on whatever a user holds, and giving its results back in kind."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats
from pbfast.image import reading
from pbfast.image.stretching import Levels, eight_bit


class _TensorLike(Protocol):
    is_cuda: bool


_T = TypeVar("_T")
_Options = ParamSpec("_Options")
_Tensor = TypeVar("_Tensor", bound=_TensorLike)


class MapFunction(Protocol[_Options]):
    @overload
    def __call__(
        self, image: _Tensor, *_: _Options.args, **options: _Options.kwargs
    ) -> _Tensor: ...
    @overload
    def __call__(
        self, image: reading.Image, *_: _Options.args, **options: _Options.kwargs
    ) -> Floats: ...


def keeping_tensors(function: Callable[Concatenate[Any, _Options], Array]) -> MapFunction[_Options]:
    """Only tells type checkers that a tensor gives a tensor, and anything else an array."""
    return cast(MapFunction[_Options], function)


@dataclass(frozen=True)
class Form:
    """An array gives an array; a tensor gives a tensor on its device; a batch gives a batch."""

    example: Array  # empty, of the user's kind
    batch: bool

    @classmethod
    def of(cls, image: Array) -> "Form":
        return cls(arrays.empty(image, (0,)), arrays.is_tensor(image) and image.ndim == 4)

    def joined(self, pieces: Sequence[Array], no_data: Array | None = None) -> Array:
        """The maps of the pieces as one, which is 0 where the image has no data."""
        if not self.batch:
            whole = pieces[0]
        elif arrays.is_tensor(pieces[0]):
            whole = arrays.namespace(pieces[0]).concat(list(pieces))
        else:
            whole = np.stack(pieces)
        whole = arrays.to_device_of(self.example, whole)
        if no_data is not None:
            whole[arrays.to_device_of(whole, no_data)] = 0
        return whole if arrays.is_floating(whole) else arrays.dense(whole, "uint16")


def on_levels(
    step: Callable[[Array, Engine], _T],
    image: reading.Image,
    bgr: bool,
    engine: Engine,
    known: Levels | None = None,
) -> tuple[list[_T], Array | None]:
    """The step's result for the 8-bit levels of an image, or for those of each piece of a batch.

    With them comes the mask of the pixels that have no data, if there are any.
    """
    _warn_of_lost_gradients(image)

    def levels_of(pixels: Array) -> Array:
        return engine.own(eight_bit(engine.own_if_exact(pixels), known))

    def on_piece(pixels: Array, engine: Engine) -> _T:
        return step(levels_of(pixels), engine)

    with engine.active():
        pixels, no_data = reading.pixels_and_no_data(image, bgr)
        if pixels.ndim == 4:
            return engine.over_batch(on_piece, pixels), no_data
        levels = levels_of(pixels)
        del pixels  # a decoded file is not held through the step
        return [engine.with_room(partial(step, levels), prod(levels.shape[:2]))], no_data


def _warn_of_lost_gradients(image: Any) -> None:
    wants_gradients = arrays.is_tensor(image) and image.requires_grad
    if wants_gradients and arrays.namespace(image).is_grad_enabled():
        warnings.warn(
            "this tensor requires gradients, but the map will have none: use "
            "pbfast.nn.Boundaries for a loss, or pass image.detach()",
            stacklevel=5,  # the caller of `pblite`, `stages`, `sobel` or `canny`
        )
