"""NumPy arrays and torch tensors behind one set of functions, the array API standard."""

import sys
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = Any  # an array or a tensor


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def namespace(array: Array) -> Any:
    return import_module("array_api_compat.torch") if is_tensor(array) else np


def to_device_of(array: Array, values: Array) -> Array:
    """The values as the same kind of array, on the same device."""
    if not is_tensor(array):
        return on_host(values)
    if not fits(array, values):
        values = on_host(values).astype(np.float32)
    if not is_tensor(values):  # torch shares only writable memory with forward strides
        values = np.require(values, values.dtype.newbyteorder("="), ["C", "W", "A"])
        values = values.copy() if min(values.strides, default=0) < 0 else values
    return namespace(array).asarray(values, device=array.device)


def constant(array: Array, values: Array) -> Array:
    """Like `to_device_of`, for a small table that is only read: it goes to a device once."""
    if not is_tensor(array) or is_tensor(values):
        return to_device_of(array, values)
    return _uploaded(array.device, values.tobytes(), values.dtype, values.shape)


def fits(array: Array, values: Array) -> bool:
    """Whether the array's device has the values' dtype."""
    return has_float64(array) or dtype_name(values) != "float64"


def has_float64(array: Array) -> bool:
    """Apple's GPUs have nothing wider than float32."""
    return not getattr(array, "is_mps", False)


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


def widest(array: Array) -> Any:
    """The widest floating-point dtype on the array's device."""
    xp = namespace(array)
    return xp.float64 if has_float64(array) else xp.float32


def widened(array: Array) -> Array:
    """A copy in the `widest` dtype."""
    return namespace(array).astype(array, widest(array))


def is_floating(array: Array) -> bool:
    return bool(array.is_floating_point() if is_tensor(array) else array.dtype.kind == "f")


def dtype_name(array: Array) -> str:
    return str(array.dtype if is_tensor(array) else array.dtype.name).removeprefix("torch.")


def reflected(indices: Array, size: int | Array) -> Array:
    """Indices reflected into range about the end pixels, as often as it takes."""
    last = size - 1
    period = 2 * last + (last == 0)
    return last - abs(abs(indices) % period - last)


@lru_cache(256)
def _uploaded(device: Any, data: bytes, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    torch = import_module("torch")
    with torch.inference_mode(False):
        return to_device_of(
            torch.empty(0, device=device), np.frombuffer(data, dtype).reshape(shape)
        )


def _torch_dtype(name: str) -> Any:
    # torch has few operations on uint16.
    return getattr(import_module("torch"), "int32" if name == "uint16" else name)
