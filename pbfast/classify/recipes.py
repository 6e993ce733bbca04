"""Optimisers with their schedules."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from pbfast.classify.settings import OWN_NETWORK, Settings

PAPER_RATE = 1e-3
_PAPER_DECAYS = dict.fromkeys(["resnet34", "resnet50", "resnext50", "densenet121"], 1e-3)

# Muon's rate. Batch norm makes a network indifferent to the scale of its kernels.
_NORMALISED_RATE, _PLAIN_RATE = 0.05, 0.005
_BIAS_RATE, _LINEAR_RATE = 0.4, 0.4  # as a share of Muon's, and over a layer's inputs
_MOMENTUM, _KERNEL_DECAY, _WARM_UP = 0.8, 0.08, 0.03

Schedule = Callable[[int, float], float]  # the rate's factor at an epoch and a share of all steps


@dataclass
class Optimiser:
    parts: list[torch.optim.Optimizer]
    schedule: Schedule
    kernels: list[tuple[torch.Tensor, torch.Tensor]]  # each with the matrix that Muon sees

    def __post_init__(self) -> None:
        self._rates = [[group["lr"] for group in part.param_groups] for part in self.parts]

    def step(self, epoch: int, done: float) -> None:
        for kernel, matrix in self.kernels:
            matrix.grad = None if kernel.grad is None else _matrix(kernel.grad)
        for part, rates in zip(self.parts, self._rates, strict=True):
            for group, rate in zip(part.param_groups, rates, strict=True):
                group["lr"] = rate * self.schedule(epoch, done)
            part.step()

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self.parts]

    def restore(self, state: list[dict[str, Any]]) -> None:
        for part, own in zip(self.parts, state, strict=True):
            part.load_state_dict(own)


def optimiser(network: nn.Module, settings: Settings) -> Optimiser:
    if settings.recipe == "paper":
        decay = _PAPER_DECAYS.get(settings.model, 1e-4)
        return adam(network, settings.rate or PAPER_RATE, decay, lambda epoch, _: 0.9**epoch)
    if settings.model == OWN_NETWORK:  # it may be pretrained
        return adam(network, settings.rate or PAPER_RATE)
    return _muon(network, settings.rate)


def triangle(epoch: int, done: float) -> float:
    """A short rise, and a straight fall to 0."""
    return min(done / _WARM_UP, 1 - done)


def adam(
    network: nn.Module, rate: float, decay: float = 1e-4, schedule: Schedule = triangle
) -> Optimiser:
    trained = [p for p in network.parameters() if p.requires_grad]
    return Optimiser(
        [torch.optim.AdamW(trained, rate, weight_decay=decay, fused=True)], schedule, []
    )


def _muon(network: nn.Module, given: float | None) -> Optimiser:
    """Muon for the convolutions, and AdamW for the rest."""
    normalised = any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())
    usual = _NORMALISED_RATE if normalised else _PLAIN_RATE
    rate, trained = given or usual, [p for p in network.parameters() if p.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in trained if p.ndim == 1], "lr": _BIAS_RATE * rate}
    ]
    groups += [
        {"params": [p], "lr": _LINEAR_RATE / p.shape[1] * rate / usual}
        for p in trained
        if p.ndim == 2
    ]
    parts: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, fused=True)]
    kernels: list[tuple[torch.Tensor, torch.Tensor]] = [
        (p, _matrix(p.data)) for p in trained if p.ndim == 4
    ]
    if kernels:
        matrices = [matrix for _, matrix in kernels]
        parts.append(torch.optim.Muon(matrices, rate, _KERNEL_DECAY, _MOMENTUM, ns_steps=3))
    return Optimiser(parts, triangle, kernels)


def _matrix(kernel: torch.Tensor) -> torch.Tensor:
    """A view of a kernel that is stored with channels last."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
