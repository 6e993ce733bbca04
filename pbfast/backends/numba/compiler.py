"""Compiling kernels: serial, without the GIL, on first use, and cached on disk."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from numba import njit, types

_F = TypeVar("_F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_NOT_FOR_PYTHON: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def reads(dimensions: int, dtype: Any = types.float32) -> Any:
    """One type for every layout of an input, so that each kernel is compiled once."""
    return types.Array(dtype, dimensions, "A", readonly=True)


def fills(dimensions: int, dtype: Any = types.float32) -> Any:
    return types.Array(dtype, dimensions, "A")


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A function that Python calls, with these types of arguments."""

    def lazily(function: Callable[..., Any]) -> Callable[..., Any]:
        @cache
        def compiled() -> Any:
            try:
                return njit(arguments, cache=True, **_OPTIONS)(function)
            except (RuntimeError, OSError):  # there is no place for the cache, or no room in it
                return njit(arguments, **_OPTIONS)(function)

        return lambda *values: compiled()(*values)

    return lazily


def inner(function: _F) -> _F:
    """A function that kernels call."""
    return cast(_F, njit(**_OPTIONS, **_NOT_FOR_PYTHON)(function))
