"""Fixed operations on (N, C, H, W) that one traced graph can apply at every size."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from pbfast.arrays import reflected
from pbfast.backends.protocol import SeparableBank
from pbfast.image.resizing import CUBIC_REDUCTION


class Constant(nn.Module):
    """Numbers that move to a device with their module, but are no part of its state."""

    values: Tensor

    def __init__(self, values: ArrayLike) -> None:
        super().__init__()
        tensor = torch.tensor(np.asarray(values), dtype=torch.float32, device="cpu")
        self.register_buffer("values", tensor, persistent=False)

    def forward(self) -> Tensor:
        return self.values.float()


class Filters(nn.Module):
    """Each channel's responses, (N, C, filters, H / step, W / step), with mirrored borders."""

    def __init__(self, bank: SeparableBank, step: int = 1) -> None:
        super().__init__()
        kernels = np.einsum("ft,ty,tx->fyx", bank.mix, bank.columns[bank.sources], bank.rows)
        self.kernels = Constant(kernels[:, None])
        self.step = step

    def forward(self, planes: Tensor) -> Tensor:
        kernels = self.kernels()
        padded = with_margins(planes, kernels.shape[2] // 2, kernels.shape[3] // 2)
        responses = functional.conv2d(padded.flatten(0, 1)[:, None], kernels, stride=self.step)
        return responses.reshape(*planes.shape[:2], *responses.shape[1:])


def with_margins(planes: Tensor, rows: int, columns: int) -> Tensor:
    """With a margin on both sides. Unlike torch's own padding, it may be wider than the planes."""
    return extended(extended(planes, -2, rows, rows), -1, columns, columns)


def extended(planes: Tensor, axis: int, before: int, after: int) -> Tensor:
    """Mirrored along one axis."""
    length = planes.shape[axis]
    indices = torch.arange(before + length + after, device=planes.device) - before
    # ONNX's exporter takes no remainder by a varying number, but does by a tensor.
    return planes.index_select(
        planes.ndim + axis, reflected(indices, indices.new_full([1], length))
    )


class Scaling:
    """Multiplies the sides by a factor, and rounds them."""

    def __init__(self, factor: float) -> None:
        self.above, self.below = Fraction(factor).limit_denominator(10_000).as_integer_ratio()

    def scaled(self, planes: Tensor) -> Tensor:
        if self.above == self.below:
            return planes
        size = [self._side(side) for side in planes.shape[2:]]
        if self.above / self.below > 1 / CUBIC_REDUCTION:  # as in `pblite`, with no antialiasing
            return functional.interpolate(planes, size, mode="bicubic")
        return _resized(planes, size)

    def restored(self, planes: Tensor, original: Tensor) -> Tensor:
        """Back at the size of the `original`."""
        if self.above == self.below:
            return planes
        return _resized(planes, original.shape[2:])

    def _side(self, side: int) -> int:
        """`round(side * factor)` in whole numbers, which can be traced."""
        doubled, divisor = 2 * side * self.above + self.below, 2 * self.below
        is_odd = doubled // divisor % 2  # a tie then goes down, to the even side
        return max((doubled - is_odd) // divisor, 1)


def _resized(planes: Tensor, size: Sequence[int]) -> Tensor:
    return functional.interpolate(planes, list(size), mode="bicubic", antialias=True)
