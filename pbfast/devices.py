"""torch's devices, and its process-wide settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from pbfast.threads import SharedSetting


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
            raise ValueError(
                f"device '{device}' is not available: torch {torch.__version__} "
                f"finds {count or 'no'} {device.type.upper()} device{'s' * (count > 1)}"
            )
    return device


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 faster than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _full_precision() -> Iterator[None]:
    backends: Any = torch.backends
    switches = (
        backends.cuda.matmul,
        backends.cudnn.conv,
        backends.mkldnn.matmul,
        backends.mkldnn.conv,
    )
    before = [switch.fp32_precision for switch in switches]
    try:
        for switch in switches:
            switch.fp32_precision = "ieee"
        yield
    finally:
        for switch, precision in zip(switches, before, strict=True):
            switch.fp32_precision = precision


# Keeps TF32 and bfloat16 out of float32 products, whatever the program has allowed.
FULL_PRECISION = SharedSetting(_full_precision)
