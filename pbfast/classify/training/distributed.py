"""The processes that train together under `torchrun`. Without it, the world has one process."""

import atexit
import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, distributed, nn

from pbfast.backends import devices

_T = TypeVar("_T")


@dataclass(frozen=True)
class World:
    device: torch.device  # of this process
    rank: int = 0
    size: int = 1

    @classmethod
    @contextmanager
    def joined(cls, device_name: object) -> Iterator["World"]:
        device = devices.checked(device_name)
        if "TORCHELASTIC_RUN_ID" not in os.environ and not distributed.is_initialized():
            yield cls(device)
            return
        on_gpu = device.type == "cuda"
        if on_gpu:
            device = devices.checked(f"cuda:{os.environ.get('LOCAL_RANK', device.index or 0)}")
        with torch.cuda.device(device) if on_gpu else nullcontext():  # NCCL uses the current one
            if not distributed.is_initialized():
                _init_process_group("nccl" if on_gpu else "gloo")
            yield cls(device, distributed.get_rank(), distributed.get_world_size())

    def on_rank_zero(self, function: Callable[..., _T], *arguments: Any) -> _T:
        """Only rank 0 touches the run folder. Every rank gets its result, or its error."""
        if self.size == 1:
            return function(*arguments)
        try:
            message: list[Any] = [function(*arguments) if self.rank == 0 else None]
        except (MemoryError, OSError, ValueError) as error:
            message = [error]
        distributed.broadcast_object_list(message)
        if isinstance(message[0], Exception):
            raise message[0]
        return cast(_T, message[0])

    def all_reduce(self, values: Tensor) -> Tensor:
        """The sum over all ranks, as a new tensor."""
        total = values.clone()
        if self.size > 1:
            distributed.all_reduce(total)
        return total

    def data_parallel(self, module: nn.Module, find_unused_parameters: bool) -> nn.Module:
        if self.size == 1:
            return module
        return nn.parallel.DistributedDataParallel(
            module, find_unused_parameters=find_unused_parameters
        )


def _init_process_group(backend: str) -> None:
    """The group's threads end only when the last reference to the group goes.

    That must happen before Python shuts down. A thread that frees a tensor later asks for the GIL,
    is killed inside a C++ destructor, and aborts the process.
    """
    # This module has the group as a default argument, and so keeps it for ever if it is imported
    # while there is one. torch's optimisers and DDP import it.
    import_module("torch.distributed.nn")
    distributed.init_process_group(backend)
    atexit.register(_destroy_process_group)


def _destroy_process_group() -> None:
    gc.collect()  # DDP refers to the group from reference cycles
    if distributed.is_initialized():
        distributed.destroy_process_group()
