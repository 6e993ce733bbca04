"""NumPy arrays and torch tensors behind one set of functions, the array API standard."""

from importlib import import_module
from typing import Any

import numpy as np
from array_api_compat import is_torch_array
from numpy.typing import NDArray

Array = Any  # an array or a tensor


def is_tensor(value: object) -> bool:
    return not isinstance(value, np.ndarray) and bool(is_torch_array(value))


def namespace(array: Array) -> Any:
    return import_module("array_api_compat.torch") if is_tensor(array) else np


def beside(array: Array, values: Array) -> Array:
    """The values as the same kind of array, on the same device."""
    if not is_tensor(array):
        return on_host(values)
    if not is_tensor(values):  # torch shares only writable memory with forward strides
        values = np.require(values, values.dtype.newbyteorder("="), ["C", "W", "A"])
        values = values.copy() if min(values.strides, default=0) < 0 else values
    return namespace(array).asarray(values, device=array.device)


def on_host(array: Array) -> NDArray[Any]:
    return np.asarray(array.numpy(force=True) if is_tensor(array) else array)


def empty(like: Array, shape: tuple[int, ...], dtype: str = "float32") -> Array:
    if is_tensor(like):
        return like.new_empty(shape, dtype=_torch_dtype(dtype))
    return np.empty(shape, dtype)


def copy(array: Array) -> Array:
    return array.clone() if is_tensor(array) else array.copy()


def dense(array: Array, dtype: str) -> Array:
    """Contiguous and of this dtype; a copy only if it must be."""
    if is_tensor(array):
        return array.to(_torch_dtype(dtype)).contiguous()
    return np.require(array, dtype, ["C", "A"])


def widened(array: Array) -> Array:
    """A copy in float64, or in float32 on Apple's GPUs, which have nothing wider."""
    xp = namespace(array)
    return xp.astype(array, xp.float32 if getattr(array, "is_mps", False) else xp.float64)


def is_floating(array: Array) -> bool:
    return bool(array.is_floating_point() if is_tensor(array) else array.dtype.kind == "f")


def dtype_name(array: Array) -> str:
    return str(array.dtype if is_tensor(array) else array.dtype.name).removeprefix("torch.")


def mirror(indices: NDArray[np.intp], size: int) -> NDArray[np.intp]:
    """Indices reflected into range about the end pixels, as often as it takes."""
    period = max(2 * size - 2, 1)
    folded: NDArray[np.intp] = np.minimum(indices % period, -indices % period)
    return folded


def _torch_dtype(name: str) -> Any:
    # torch has few operations on uint16.
    return getattr(import_module("torch"), "int32" if name == "uint16" else name)
