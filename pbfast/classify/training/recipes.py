"""Optimisers with their learning-rate schedules."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from pbfast.classify.models import pretrained
from pbfast.classify.runs.run_settings import CUSTOM_MODEL, RunSettings
from pbfast.training.muon import Muon

_ADAM_LR = 1e-3
_ADAM_DECAY = 1e-4
_PAPER_DECAYS = dict.fromkeys(["resnet34", "resnet50", "resnext50", "densenet121"], 1e-3)

TUNING_LR = 3e-5
_EARLY_LR = 0.1  # as a share of that

_MUON_LR = 0.005
_MUON_LR_WITH_BATCH_NORM = 0.05  # which makes a network indifferent to the scale of its kernels
_MUON_MOMENTUM = 0.8
_MUON_DECAY = 0.08
_BIAS_LR = 0.4  # as a share of Muon's
_LINEAR_LR = 0.4  # divided by the number of the layer's inputs
_WARM_UP = 0.03  # as a share of all steps

# The factor on the learning rate, given the epoch and the share of all steps that is done.
Schedule = Callable[[int, float], float]


class Optimiser:
    """Several of torch's optimisers under one schedule."""

    def __init__(self, parts: list[torch.optim.Optimizer], schedule: Schedule) -> None:
        self._parts = parts
        self._schedule = schedule
        self._peak_lrs = [[group["lr"] for group in part.param_groups] for part in parts]

    def step(self, epoch: int, done: float) -> None:
        for part, peak_lrs in zip(self._parts, self._peak_lrs, strict=True):
            for group, lr in zip(part.param_groups, peak_lrs, strict=True):
                group["lr"] = lr * self._schedule(epoch, done)
            part.step()

    def state_dicts(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def load_state_dicts(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)


def optimiser(network: nn.Module, settings: RunSettings) -> Optimiser:
    if settings.recipe == "paper":
        decay = _PAPER_DECAYS.get(settings.model, _ADAM_DECAY)
        return adam(network, settings.lr or _ADAM_LR, decay, lambda epoch, done: 0.9**epoch)
    if settings.pretrained:
        return _gentle(network, settings.lr or TUNING_LR)
    if settings.model == CUSTOM_MODEL:
        return adam(network, settings.lr or _ADAM_LR)
    return _muon(network, settings.lr)


def _warm_up_and_linear_decay(epoch: int, done: float) -> float:
    return min(done / _WARM_UP, 1 - done)


def adam(
    network: nn.Module,
    lr: float,
    weight_decay: float = _ADAM_DECAY,
    schedule: Schedule = _warm_up_and_linear_decay,
) -> Optimiser:
    adamw = torch.optim.AdamW(_trainable(network), lr, weight_decay=weight_decay, fused=True)
    return Optimiser([adamw], schedule)


def _gentle(network: nn.Module, lr: float) -> Optimiser:
    """For a pretrained network. Batch norm keeps the statistics that the probe was fitted with."""
    for layer in network.modules():
        if hasattr(layer, "running_mean"):
            layer.eval()
    early, trainable = set(pretrained.early_parameters(network)), _trainable(network)
    groups: list[dict[str, Any]] = [
        {"params": [p for p in trainable if p in early], "lr": _EARLY_LR * lr},
        {"params": [p for p in trainable if p not in early], "lr": lr},
    ]
    adamw = torch.optim.AdamW(groups, weight_decay=_ADAM_DECAY, fused=True)
    return Optimiser([adamw], _warm_up_and_linear_decay)


def _muon(network: nn.Module, lr: float | None) -> Optimiser:
    """Muon for the convolutions, and AdamW for the rest."""
    has_batch_norm = any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())
    default_lr = _MUON_LR_WITH_BATCH_NORM if has_batch_norm else _MUON_LR
    lr = lr or default_lr
    biases, matrices, kernels = (
        [parameter for parameter in _trainable(network) if parameter.ndim == ndim]
        for ndim in (1, 2, 4)
    )
    groups: list[dict[str, Any]] = [{"params": biases, "lr": _BIAS_LR * lr}]
    for matrix in matrices:
        groups.append({"params": [matrix], "lr": _LINEAR_LR / matrix.shape[1] * lr / default_lr})
    parts: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, fused=True)]
    if kernels:
        parts.append(Muon(kernels, lr, _MUON_DECAY, _MUON_MOMENTUM, ns_steps=3))
    return Optimiser(parts, _warm_up_and_linear_decay)


def _trainable(network: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]
