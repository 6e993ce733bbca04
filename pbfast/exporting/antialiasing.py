"""Antialiased resizing as two matrix products.

ONNX's Resize can antialias too, but some runtimes silently leave that out.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class ResizingByProducts(TorchFunctionMode):
    """Stands in for `interpolate` with antialiasing, also in other libraries' networks."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not functional.interpolate or not kwargs["antialias"]:
            return func(*args, **kwargs or {})
        planes, (height, width), mode = args[0], kwargs["size"], kwargs["mode"]
        down = _weights(height, planes.shape[2], mode, planes.device)
        across = _weights(width, planes.shape[3], mode, planes.device)
        return down @ planes @ across.T


def _weights(size: int, length: int, mode: str, device: torch.device) -> Tensor:
    """The (size, length) matrix that resizes one axis."""
    sources, targets = (torch.arange(n, device=device) + 0.5 for n in (length, size))
    ratio = (sources[-1] + 0.5) / (targets[-1] + 0.5)
    gaps = (sources - ratio * targets[:, None]).abs() / ratio.clamp(min=1.0)
    if mode == "bilinear":
        weights = (1 - gaps).clamp(min=0.0)
    else:  # Catmull-Rom
        near = (1.5 * gaps - 2.5) * gaps * gaps + 1
        far = 0.5 * (1 - gaps) * (2 - gaps).clamp(min=0.0) ** 2
        weights = torch.where(gaps < 1, near, far)
    return weights / weights.sum(1, keepdim=True)
