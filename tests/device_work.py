"""What a call would ask of a GPU, counted on any device."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

# The host must wait for their result, or for its size.
WAITING = {"_local_scalar_dense", "nonzero", "equal", "bincount", "_unique2", "masked_select"}
GATHERING = {"index", "index_select", "gather", "take"}
SCATTERING = {"index_put_", "scatter_", "scatter_add_", "scatter_reduce_"}


@dataclass
class Work:
    names: Counter = field(default_factory=Counter)  # of the operations that launch a kernel
    views: int = 0  # operations that do not: views and empty tensors
    reads: int = 0  # by the host
    uploads: int = 0
    moved: Counter = field(default_factory=Counter)  # bytes read and written, by operation
    largest: int = 0  # bytes in one tensor

    @property
    def operations(self):
        return self.names.total()

    @property
    def gigabytes(self):
        return self.moved.total() / 1e9


@contextmanager
def counting():
    work = Work()
    with Transfers(work), Operations(work):
        yield work


class Transfers(TorchFunctionMode):
    def __init__(self, work):
        super().__init__()
        self.work = work

    def __torch_function__(self, function, types, arguments=(), options=None):
        self.work.reads += getattr(function, "__name__", "") in ("numpy", "tolist")
        self.work.uploads += any(isinstance(one, np.ndarray) and one.size for one in arguments)
        return function(*arguments, **options or {})


class Operations(TorchDispatchMode):
    def __init__(self, work):
        super().__init__()
        self.work = work

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        work, name = self.work, function.overloadpacket.__name__
        if function.is_view or "empty" in name or name == "_unsafe_view":
            work.views += 1
            return result
        given, made = tensors(arguments), tensors(result)
        work.names[name] += 1
        work.reads += name in WAITING or selects_by_mask(name, arguments)
        work.moved[name] += traffic(name, [*map(size, given)], [*map(size, made)])
        work.largest = max([work.largest, *map(size, made)])
        return result


def tensors(values):
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


def size(tensor):
    """In bytes, without the repeats of a broadcast or of overlapping windows."""
    reach = 1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return max(min(tensor.numel(), reach), 0) * tensor.itemsize


def selects_by_mask(name, arguments):
    is_indexing = name in ("index", "index_put_")
    return is_indexing and any(index.dtype == torch.bool for index in tensors(arguments[1]))


def traffic(name, given, made):
    """Each input is read once and each result written once, as far as the indices reach."""
    if name in GATHERING:
        return min(given[0], made[0]) + sum(given[1:]) + made[0]
    if name in SCATTERING:
        return sum(given[1:]) + min(given[0], sum(given[1:]))
    if name in ("copy_", "fill_") or name.startswith("new_") or name.endswith("_like"):
        return sum(given[1:]) + sum(made)
    return sum(given) + sum(made)
