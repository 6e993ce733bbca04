"""The Muon optimiser (Jordan et al. 2024): momentum, with each update made nearly orthogonal.

`torch.optim.Muon` takes only matrices, and always multiplies in bfloat16, which is very slow on
CPUs that lack it. This one reads its saved state, and takes the same steps for layers of up to 256
channels. Wider ones are made orthogonal in blocks, since the cost grows with the cube of the width.
"""

from collections.abc import Iterable
from math import sqrt
from typing import Any

import torch
from torch import Tensor

from pbfast.backends import devices

_QUINTIC = 3.4445, -4.775, 2.0315  # moves each singular value towards 1
_EPSILON = 1e-7
_BLOCK_ROWS = 256


class Muon(torch.optim.Optimizer):
    """For matrices and convolution kernels, in any memory layout.

    With `match_adamw`, updates have the size of AdamW's, so that one `lr` suits both.
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float,
        weight_decay: float,
        momentum: float = 0.95,
        ns_steps: int = 5,
        match_adamw: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "weight_decay": weight_decay,
            "momentum": momentum,
            "ns_steps": ns_steps,
        }
        super().__init__(params, defaults)
        self.match_adamw = match_adamw

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._update(parameter, parameter.grad, group)

    def _update(self, parameter: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        # A row for each output channel. For a channels-last kernel, this copies nothing.
        gradient = gradient.movedim(1, -1).flatten(1)
        state = self.state[parameter]
        if not state:
            state["momentum_buffer"] = torch.zeros_like(gradient)
        average = state["momentum_buffer"].lerp_(gradient, 1 - group["momentum"])
        nesterov = gradient.lerp(average, group["momentum"])
        rows, columns = nesterov.shape
        gain = 0.2 * sqrt(max(rows, columns)) if self.match_adamw else sqrt(max(rows / columns, 1))
        weights = parameter.movedim(1, -1)
        weights.mul_(1 - group["lr"] * group["weight_decay"])
        direction = nesterov.view(weights.shape)
        if parameter.ndim == 4 and parameter.device.type == "cpu":  # a GPU would have to wait
            taps = _taps_in_use(direction)
            weights, direction = weights[taps], direction[taps]
        update = _orthogonalised(direction.flatten(1), group["ns_steps"])
        weights.add_(update.reshape(weights.shape), alpha=-group["lr"] * gain)


def _taps_in_use(kernel: Tensor) -> tuple[slice, slice, slice]:
    """The part of an (out, height, width, in) update outside which it is zero.

    On a small map, most taps only ever meet padding. Zero columns stay zero when a matrix is made
    orthogonal, so leaving them out changes nothing.
    """
    rows, columns = torch.where(kernel.abs().amax((0, 3)) != 0)
    if len(rows) == 0:
        return slice(None), slice(None), slice(None)
    return slice(None), slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)


def _orthogonalised(matrix: Tensor, steps: int) -> Tensor:
    """In the orientation with the smaller Gram matrix."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T, steps).T
    blocks = torch.split(matrix, _BLOCK_ROWS)
    return torch.cat([_newton_schulz(block, steps) for block in blocks])


def _newton_schulz(matrix: Tensor, steps: int) -> Tensor:
    x = matrix.to(torch.bfloat16 if devices.has_bfloat16(matrix.device) else torch.float32)
    x = x / x.norm().clamp(min=_EPSILON)
    a, b, c = _QUINTIC
    for _ in range(steps):
        gram = x @ x.T
        polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.addmm(x, polynomial, x, beta=a)
    return x
