"""torch's devices, and its process-wide settings."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


def checked(name: object) -> torch.device:
    """A device that exists. None is a CUDA GPU if there is one, or else the CPU."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(str(name))
    except RuntimeError:
        raise ValueError(f"device must be such as 'cpu' or 'cuda:0', not {name!r}") from None
    if device.type != "cpu":
        present = torch.accelerator.current_accelerator(check_available=True)
        count = torch.accelerator.device_count() if present and present.type == device.type else 0
        if (device.index or 0) >= count:
            found = f"only {count}" if count else "none"
            raise ValueError(
                f"device '{device}' is not available: of {device.type.upper()} devices, "
                f"torch {torch.__version__} finds {found}"
            )
    return device


def has_bfloat16(device: torch.device) -> bool:
    """Whether this device multiplies bfloat16 faster than float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type != "cpu" or not torch.cpu.get_capabilities().get("avx512_bf16"):
        return False
    # oneDNN does the products, and ONEDNN_MAX_CPU_ISA may keep it from those instructions.
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


@contextmanager
def memory_errors() -> Iterator[None]:
    """Turns torch's errors for a full CPU or GPU memory into a MemoryError of one line."""
    try:
        yield
    except RuntimeError as error:
        found = re.search(r"(can't allocate|not enough|out of) memory|bad_alloc", str(error))
        if not found:
            raise
        size = re.search(r"tried to allocate ([\d.]+ \w+)", str(error), re.IGNORECASE)
        raise MemoryError(f"torch could not allocate {size[1] if size else 'a tensor'}") from error


@contextmanager
def seeded(device: torch.device, seed: int) -> Iterator[None]:
    """Seeds the CPU and this device, and restores both afterwards. Other GPUs are not touched."""
    gpus = [] if device.type == "cpu" else [device]
    cudnn: Any = torch.backends.cudnn
    was_deterministic = cudnn.deterministic
    cudnn.deterministic = True
    try:
        with torch.random.fork_rng(gpus, device_type=device.type):
            torch.default_generator.manual_seed(seed)
            for gpu in gpus:
                state = torch.Generator(gpu).manual_seed(seed).get_state()
                torch.get_device_module(gpu).set_rng_state(state, gpu)
            yield
    finally:
        cudnn.deterministic = was_deterministic


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def full_precision() -> AbstractContextManager[object]:
    """Keeps TF32 and bfloat16 out of this thread's matrix products, if the program allows them.

    torch's own flags would change them for all threads.
    """
    backends: Any = torch.backends
    allowed = {backends.cuda.matmul.fp32_precision, backends.mkldnn.matmul.fp32_precision}
    return nullcontext() if allowed <= {"none", "ieee"} else _ProductsInFloat64()


class _ProductsInFloat64(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_product = "matmul" in getattr(func, "__name__", "")
        if is_product and args[0].dtype == torch.float32 and not args[0].is_mps:
            return func(*(factor.double() for factor in args)).float()
        return func(*args, **kwargs or {})
