"""The loop that trains a network on samples, and the choice of its scales for 8 bits."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pbfast.backends import devices
from pbfast.convnet.module import NetworkModule, pixel_input
from pbfast.convnet.network import PIXEL_SCALE, Floats, zero_of
from pbfast.fitting.samples import Sample
from pbfast.training import checkpoints
from pbfast.training.muon import Muon

_WEIGHT_DECAY = 0.1
_WARM_UP = 0.02  # of the steps
_LOSS_GAIN = 100  # keeps the gradients above the optimisers' epsilon
_CHECKPOINT_SECONDS = 30
# A channel that the samples hardly stir gets this share of its layer's usual range.
_LEAST_RANGE = 0.25


@dataclass
class Trainer:
    """Muon for the kernels and Adam for the biases, at a rate that falls to 0 in a line."""

    module: NetworkModule
    steps: int
    lr: float
    device: torch.device
    lr_shares: Mapping[str, float] = field(default_factory=dict)  # for layers that learn slower
    checkpoint: Path | None = None

    def __post_init__(self) -> None:
        self.module.to(self.device)
        kernels = self.module.kernels
        groups = [
            {"params": [kernels[name]], "share": self.lr_shares.get(name, 1)} for name in kernels
        ]
        self._optimisers: list[torch.optim.Optimizer] = [
            Muon(groups, self.lr, _WEIGHT_DECAY, match_adamw=True),  # type: ignore[arg-type]
            torch.optim.Adam(self.module.biases.values(), self.lr, fused=True),
        ]
        self.done = 0
        if self.checkpoint:
            self._resume(self.checkpoint)

    def train(
        self,
        batches: Callable[[range], Iterable[list[Sample]]],
        progress: Callable[[float], object],
    ) -> None:
        """`batches` gives those of the steps that are left. `progress` is told each loss."""
        next_save = time.monotonic() + _CHECKPOINT_SECONDS
        for samples in batches(range(self.done, self.steps)):
            loss = self._step(samples)
            self.done += 1
            if self.checkpoint and time.monotonic() >= next_save:
                self._save(self.checkpoint)
                next_save = time.monotonic() + _CHECKPOINT_SECONDS
            progress(loss)

    def _step(self, samples: list[Sample]) -> float:
        bfloat16 = devices.has_bfloat16(self.device)
        batch = _batch(samples, self.device, torch.bfloat16 if bfloat16 else torch.float32)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=bfloat16):
            logits = self.module(batch)
        loss = functional.binary_cross_entropy_with_logits(
            logits.float(), batch["target"], batch["inside"]
        )
        if not loss.isfinite():
            raise ValueError(f"the loss is not finite at step {self.done}; try a lower lr")
        torch.autograd.backward(_LOSS_GAIN * loss)
        rising = (self.done + 1) / (_WARM_UP * self.steps)
        falling = 1 - self.done / self.steps
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = self.lr * group.get("share", 1) * min(rising, falling)
            optimiser.step()
            optimiser.zero_grad()
        return loss.item()

    def _save(self, path: Path) -> None:
        state = {
            "done": self.done,
            "module": self.module.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
        }
        checkpoints.write(path, state)

    def _resume(self, path: Path) -> None:
        state = checkpoints.read(path, "delete it to start again")
        if state is None:
            return
        self.done = state["done"]
        self.module.load_state_dict(state["module"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)


@torch.no_grad()
def map_scales(module: NetworkModule, samples: Iterable[Sample]) -> dict[str, Floats]:
    """For each channel of each map, the scale at which its values on the samples fill a byte."""
    architecture, device = module.architecture, next(module.parameters()).device
    largest = {name: np.zeros(count, np.float32) for name, count in architecture.channels.items()}
    for sample in samples:
        for name, values in module.maps(_batch([sample], device, torch.float32)).items():
            if name in largest:
                seen = values.abs().amax((0, 2, 3)).numpy(force=True)
                largest[name] = np.maximum(largest[name], seen)

    scales = {}
    for name, ranges in largest.items():
        least = max(_LEAST_RANGE * float(ranges.mean()), 1e-6)
        scales[name] = ranges.clip(min=least) / (255 - zero_of(architecture, name))
    scales["pixels"] = np.full(4, PIXEL_SCALE, np.float32)
    for name in scales.keys() & {"gradients", "coarser"}:  # these lie in [0, 1]
        scales[name] = np.full_like(scales[name], 1 / 255)
    for layer in architecture.layers:
        if layer.pool:  # works on the bytes as they are
            scales[layer.name] = scales[layer.source]
        if layer.add and layer.upsample == "shuffle":
            scales[layer.add] = np.tile(scales[layer.add].reshape(4, -1).max(0), 4)
    return scales


def _batch(samples: list[Sample], device: torch.device, dtype: torch.dtype) -> dict[str, Tensor]:
    """The inputs get this precision, and stay channels-last in memory. Targets stay float32."""
    batch = {}
    for name in samples[0]:
        stacked = torch.stack([torch.as_tensor(sample[name]) for sample in samples]).to(device)
        if stacked.ndim == 4:
            stacked = stacked.to(dtype).contiguous().permute(0, 3, 1, 2)
        batch[name] = pixel_input(stacked) if name == "pixels" else stacked
    return batch
