"""What type checkers, editors and `help` are told about the public functions."""

from collections.abc import Callable
from inspect import signature
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from pbfast import images
from pbfast.backends.protocol import Floats


class _TensorLike(Protocol):
    is_cuda: bool


_P = ParamSpec("_P")
_R = TypeVar("_R")
_Tensor = TypeVar("_Tensor", bound=_TensorLike)


class Detector(Protocol[_P]):
    @overload
    def __call__(self, image: _Tensor, *args: _P.args, **options: _P.kwargs) -> _Tensor: ...
    @overload
    def __call__(self, image: images.Image, *args: _P.args, **options: _P.kwargs) -> Floats: ...


def with_arguments_of(
    source: Callable[_P, object],
) -> Callable[[Callable[..., _R]], Callable[_P, _R]]:
    """Shows editors and `help` the arguments that a function passes on."""

    def copy(target: Callable[..., _R]) -> Callable[_P, _R]:
        result = signature(target).return_annotation
        vars(target)["__signature__"] = signature(source).replace(return_annotation=result)
        return target

    return copy


def keeping_tensors(function: Callable[Concatenate[Any, _P], Floats]) -> Detector[_P]:
    """Tells type checkers that a tensor gives a tensor."""
    return cast(Detector[_P], function)
