"""Checks of users' arguments. Each returns the value, or raises a ValueError that names it."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pbfast import arrays
from pbfast.arrays import Array

MAX_PIXELS = 1 << 28


def integer(value: object, name: str, low: int, high: int | None = None) -> int:
    if isinstance(value, Integral) and int(value) >= low and (high is None or int(value) <= high):
        return int(value)
    bounds = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise ValueError(f"{name} must be an integer {bounds}, not {value!r}")


def fraction(value: object, name: str, zero: bool = True) -> float:
    if isinstance(value, Real) and 0 <= float(value) <= 1 and (zero or value):
        return float(value)
    bounds = "from 0 to 1" if zero else "above 0 and at most 1"
    raise ValueError(f"{name} must be a number {bounds}, not {value!r}")


def positive_numbers(values: Iterable[float], name: str) -> tuple[float, ...]:
    numbers = tuple(values)
    if numbers and all(0 < number < np.inf for number in numbers):
        return numbers
    raise ValueError(f"{name} must be positive and finite, not {numbers!r}")


def number(value: object, name: str) -> float:
    if isinstance(value, Real):
        return float(value)
    raise ValueError(f"{name} must be a number, not {value!r}")


def interval(value: Any, name: str) -> tuple[float, float]:
    with suppress(TypeError, ValueError):
        low, high = (number(end, name) for end in value)
        if -np.inf < low < high < np.inf:
            return low, high
    raise ValueError(f"{name} must be two finite numbers, the lower one first, not {value!r}")


def one_of(value: object, choices: Collection[str], name: str) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_size(height: int, width: int, name: str = "it") -> None:
    if height * width > MAX_PIXELS:
        raise ValueError(f"{name} is {width:,} x {height:,}; the limit is {MAX_PIXELS:,} pixels")


def real_array(value: ArrayLike, name: str, dimensions: Collection[int]) -> Array:
    """A non-empty array or tensor of real numbers, in its own dtype."""
    array: Array = _computable(value) if arrays.is_tensor(value) else np.asarray(value)
    xp, shape = arrays.namespace(array), tuple(array.shape)
    if array.is_complex() if xp is not np else array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    if array.ndim not in dimensions:
        wanted = " or ".join(map(str, dimensions))
        raise ValueError(f"{name} must have {wanted} dimensions, not shape {shape}")
    if 0 in shape:
        raise ValueError(f"{name} is empty: its shape is {shape}")
    return array


def extent(array: Array, name: str) -> tuple[float, float]:
    """The lowest and the highest value, which must be finite."""
    low, high = map(float, arrays.namespace(array).stack([array.min(), array.max()]).tolist())
    if not np.isfinite([low, high]).all():
        raise ValueError(f"{name} contains NaN or infinity")
    return low, high


def floats(value: ArrayLike, name: str, dimensions: Collection[int]) -> NDArray[np.float32]:
    """Finite numbers, as contiguous float32."""
    array = real_array(value, name, dimensions)
    if max(map(abs, extent(array, name))) > float(np.finfo(np.float32).max):
        raise ValueError(f"{name} has values beyond the range of float32")
    return arrays.dense(array, "float32")  # type: ignore[no-any-return]


def _computable(tensor: Array) -> Array:
    """Detached, and in a dtype that NumPy has and that torch can take the minimum of."""
    wider = {
        "bool": "uint8",
        "bfloat16": "float32",
        "uint16": "int32",
        "uint32": "int64",
        "uint64": "float64",
    }
    name = arrays.dtype_name(tensor)
    return tensor.detach().to(getattr(arrays.namespace(tensor), wider.get(name, name)))
