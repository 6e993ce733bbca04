"""The loop around a step: over the pieces of a batch, and again where a GPU's memory runs out."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from inspect import stack
from itertools import takewhile
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from pbfast import arrays
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats
from pbfast.image import reading

_T = TypeVar("_T")


def is_batch(image: Any) -> bool:
    return arrays.is_tensor(image) and image.ndim == 4


def each(step: Callable[[Any, Engine], _T], image: Any, engine: Engine) -> list[_T]:
    """The step's result for an image, or for each piece of a batch."""
    _warn_of_lost_gradients(image)
    with engine.active():
        if not arrays.is_tensor(image):
            return [engine.with_room(partial(step, image))]
        *_, height, width, _ = reading.channels_last(
            image, "the image", [2, 3, 4], any_count=True
        ).shape
        if is_batch(image):
            return engine.over_batch(step, image, height * width)
        return [engine.with_room(partial(step, image), height * width)]


def joined(maps: Sequence[Array], image: Any) -> Array:
    """An array for an array, a tensor on its device for a tensor, and a batch for a batch."""
    return as_one(maps, image, is_batch(image))


def as_one(maps: Sequence[Array], example: Any, batch: bool) -> Array:
    whole = maps[0]
    if batch:  # the pieces are tensors of several pictures, or arrays of one
        xp = arrays.namespace(whole)
        whole = xp.concat(list(maps)) if arrays.is_tensor(whole) else xp.stack(maps)
    whole = arrays.to_device_of(example, whole)
    return whole if arrays.is_floating(whole) else arrays.dense(whole, "uint16")


def _warn_of_lost_gradients(image: Any) -> None:
    wants_gradients = arrays.is_tensor(image) and image.requires_grad
    if wants_gradients and arrays.namespace(image).is_grad_enabled():
        ours = takewhile(lambda at: at[0].f_globals["__name__"].startswith("pbfast."), stack())
        warnings.warn(
            "this tensor requires gradients, but the map will have none: use "
            "pbfast.nn.Boundaries for a loss, or pass image.detach()",
            stacklevel=1 + len(list(ours)),
        )


# The rest only tells type checkers that a tensor gives a tensor, and anything else an array.


class _OnDevice(Protocol):
    is_cuda: bool


Tensor = TypeVar("Tensor", bound=_OnDevice)
_Options = ParamSpec("_Options")


class _MapFunction(Protocol[_Options]):
    @overload
    def __call__(self, image: Tensor, *_: _Options.args, **__: _Options.kwargs) -> Tensor: ...
    @overload
    def __call__(
        self, image: reading.Image, *_: _Options.args, **__: _Options.kwargs
    ) -> Floats: ...


def keeping_tensors(function: Callable[Concatenate[Any, _Options], Any]) -> _MapFunction[_Options]:
    return cast(_MapFunction[_Options], function)


def keeping_tensors_with(
    options: Callable[_Options, object],
) -> Callable[[Any], _MapFunction[_Options]]:
    """For a function that passes its keyword arguments on to `options`."""
    return keeping_tensors
