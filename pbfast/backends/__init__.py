"""Choosing a back end."""

import os
from functools import cache, lru_cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from pbfast import arrays, checks, threads
from pbfast.backends.engine import Engine
from pbfast.backends.inference.floats import PortableNetwork
from pbfast.backends.inference.native import NativeNetwork
from pbfast.extensions import include_installed, require

include_installed(__path__, __name__)

__all__ = ["NAMES", "Engine", "choose", "default", "description"]

NAMES = ("native", "numba", "torch", "numpy")

_native_network = lru_cache(4)(NativeNetwork)
_portable_network = lru_cache(4)(PortableNetwork)


def choose(
    backend: str | None = None,
    thread_count: int | None = None,
    device: object = None,
    data: object = None,
) -> Engine:
    """The engine that a user asks for, by name, by device, or by where the data lies."""
    count = threads.count(thread_count)
    if device is None and backend in (None, "torch") and arrays.is_tensor(data):
        device = getattr(data, "device")  # noqa: B009
    on_cpu = device is None or str(device) == "cpu"
    if backend is None:
        backend = default() if on_cpu else "torch"
    if checks.one_of(backend, NAMES, "backend") == "torch":
        require("torch", "the torch back end", "torch")
        from pbfast.backends.torch import tensor_engine

        return tensor_engine(device or "cpu", thread_count)
    if not on_cpu:
        raise ValueError(f"the {backend} back end runs on the CPU, not on {device}")
    if backend == "native":
        build = _builds()[instruction_set()]
        return Engine(build, partial(_native_network, build), count)
    kernels = _portable_kernels(backend)
    return Engine(kernels, partial(_portable_network, kernels.convolve_cells), count)


def default() -> str:
    return "native" if _builds() else "numba"


def description() -> str:
    """The default back end, and the instruction set that it uses."""
    if _builds():
        return f"native, {instruction_set()}"
    from pbfast.backends.numba.vectors import INSTRUCTION_SET

    return f"numba, {INSTRUCTION_SET}"


def instruction_set() -> str:
    """The native build in use: the fastest that this CPU runs, unless PBFAST_ISA names another."""
    if not _builds():
        raise ValueError("the native back end is not built: reinstall pbfast with GCC or Clang")
    return checks.one_of(
        os.environ.get("PBFAST_ISA") or next(iter(_builds())), _builds(), "PBFAST_ISA"
    )


@cache
def _portable_kernels(backend: str) -> Any:
    return import_module(f"pbfast.backends.{backend}").Kernels()


@cache
def _builds() -> dict[str, Any]:
    if find_spec("pbfast.backends._kernels") is None:
        return {}
    from pbfast.backends._kernels import builds

    return builds()
