"""The Muon optimiser (Jordan et al. 2024): momentum, with each update made nearly orthogonal.

`torch.optim.Muon` takes only matrices, and always multiplies in bfloat16, which is very slow on
CPUs that lack it. This one takes the same steps, and reads its saved state.
"""

from collections.abc import Iterable
from math import sqrt
from typing import Any

import torch
from torch import Tensor

from pbfast import devices

_QUINTIC = 3.4445, -4.775, 2.0315  # moves each singular value towards 1
_EPSILON = 1e-7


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
        update = _orthogonalised(nesterov, group["ns_steps"])

        rows, columns = update.shape
        gain = 0.2 * sqrt(max(rows, columns)) if self.match_adamw else sqrt(max(rows / columns, 1))
        weights = parameter.movedim(1, -1)
        weights.mul_(1 - group["lr"] * group["weight_decay"])
        weights.add_(update.reshape(weights.shape), alpha=-group["lr"] * gain)


def _orthogonalised(matrix: Tensor, steps: int) -> Tensor:
    """By Newton-Schulz iteration, on the orientation with the smaller Gram matrix."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T, steps).T
    x = matrix.to(torch.bfloat16 if devices.has_bfloat16(matrix.device) else torch.float32)
    x = x / x.norm().clamp(min=_EPSILON)
    a, b, c = _QUINTIC
    for _ in range(steps):
        gram = x @ x.T
        polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.addmm(x, polynomial, x, beta=a)
    return x
