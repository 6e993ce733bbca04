"""A stand-in for a GPU: a device whose tensors compute on the CPU, but refuse what CUDA's refuse.

`install` cannot be undone, and makes this device torch's accelerator, so it needs its own process.
"""

from functools import cache
from types import SimpleNamespace

import torch
from torch.utils import backend_registration
from torch.utils._pytree import tree_leaves, tree_map

NAME = "standin"
FIRST = f"{NAME}:0"

COPYING = {"copy_", "_to_copy"}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


class StandInTensor(torch.Tensor):
    """Its values are in `held`, a tensor of the host."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        with torch.inference_mode(held.is_inference()):
            tensor = cls._make_wrapper_subclass(
                cls,
                held.shape,
                held.stride(),
                held.storage_offset(),
                dtype=held.dtype,
                device=FIRST,
            )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        return run(operation, *arguments, **options or {})

    def numpy(self, *, force=False):
        if not force:
            raise TypeError(f"can't convert {self.device} device type tensor to numpy")
        return self.detach().cpu().numpy()

    def tolist(self):
        return self.held.tolist()

    def __repr__(self):
        return f"{self.held} on {self.device}"

    def __reduce_ex__(self, protocol):
        return self.held.__reduce_ex__(protocol)


def run(operation, *arguments, **options):
    """Any operation that reads or makes a tensor of this device."""
    # In inference mode, those that torch builds from others arrive whole.
    if (result := operation.decompose(*arguments, **options)) is not NotImplemented:
        return result
    refuse_mixing(operation.overloadpacket.__name__, arguments, options)
    given = {}

    def to_host(value):
        if isinstance(value, StandInTensor):
            given[id(value.held)] = value
            return value.held
        return torch.device("cpu") if isinstance(value, torch.device) else value

    def to_device(value):
        if not isinstance(value, torch.Tensor):
            return value
        if operation._schema.is_mutable and id(value) in given:
            return reshaped(given[id(value)])
        return StandInTensor(value)

    result = operation(*tree_map(to_host, arguments), **tree_map(to_host, options))
    target = arguments[0].device if operation is torch.ops.aten.copy_.default else None
    if (target := options.get("device") or target) and target.type == "cpu":
        return result
    return tree_map(to_device, result)


def reshaped(tensor):
    """An operation in place may have changed the shape of what it holds."""
    held = tensor.held
    if (tensor.shape, tensor.stride()) != (held.shape, held.stride()):
        tensor.data = StandInTensor(held)
    return tensor


def refuse_mixing(name, arguments, options):
    """Of the host's tensors, CUDA takes only single numbers, indices, and those that it copies."""
    if name in COPYING:
        return
    values = tree_leaves((arguments, options))
    if name in INDEXING:
        values = tree_leaves((arguments[0], arguments[2:]))
    written = arguments[0] if name.endswith("_") else options.get("out")
    for value in values:
        on_host = isinstance(value, torch.Tensor) and not isinstance(value, StandInTensor)
        if on_host and (value.ndim or value is written):
            raise RuntimeError(f"{name} expected all tensors on one device, not {NAME} and cpu")
        if isinstance(value, torch._C.Generator):
            raise RuntimeError(f"{name} expected a generator of {NAME}, not of cpu")


class Generator(torch.Generator):
    """Python cannot give a device generators of its own, so it shares the host's numbers."""

    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        pass


@cache
def install():
    """Returns the libraries of its operations, which last as long as the cache holds them."""
    module = SimpleNamespace(
        is_available=lambda: True,
        is_initialized=lambda: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        _is_in_bad_fork=lambda: False,
        manual_seed_all=lambda seed: None,
        get_rng_state=lambda device: torch.get_rng_state(),
        set_rng_state=lambda state, device: torch.set_rng_state(state),
        get_amp_supported_dtype=lambda: [torch.bfloat16, torch.float16],
    )
    backend_registration._setup_privateuseone_for_python_backend(NAME, module)
    every, aten = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
    every.fallback(run, "PrivateUse1")  # for new tensors
    aten.impl("_copy_from", fill, "PrivateUse1")
    torch.Generator = Generator
    torch.__future__.set_swap_module_params_on_conversion(True)  # `.data` cannot change its class
    torch.autograd.set_multithreading_enabled(False)
    return every, aten


def fill(source, target, non_blocking=False):
    """`torch.tensor` copies its values this way, past `__torch_dispatch__`."""
    return run(torch.ops.aten.copy_.default, target, source)
