"""The processes that train together under `torchrun`; without it, a team of one."""

import atexit
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, distributed, nn

from pbfast import devices

_T = TypeVar("_T")


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, name: object) -> "Team":
        device = devices.checked(name)
        if "TORCHELASTIC_RUN_ID" not in os.environ and not distributed.is_initialized():
            return cls(device)
        if device.type == "cuda":
            device = devices.checked(f"cuda:{os.environ.get('LOCAL_RANK', device.index or 0)}")
            torch.cuda.set_device(device)
        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(distributed.destroy_process_group)
        return cls(device, distributed.get_rank(), distributed.get_world_size())

    def leader(self, work: Callable[[], _T]) -> _T:
        """Only the first process touches the run folder. All get its result, or its error."""
        if self.size == 1:
            return work()
        message: list[Any] = [None, None]
        if self.rank == 0:
            try:
                message[0] = work()
            except (OSError, ValueError) as error:
                message[1] = error
        distributed.broadcast_object_list(message)
        if message[1]:
            raise message[1]
        return cast(_T, message[0])

    def summed(self, values: Tensor) -> Tensor:
        total = values.clone()
        if self.size > 1:
            distributed.all_reduce(total)
        return total

    def parallel(self, module: nn.Module, some_unused: bool) -> nn.Module:
        if self.size == 1:
            return module
        return nn.parallel.DistributedDataParallel(module, find_unused_parameters=some_unused)
