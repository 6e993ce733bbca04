"""Faster ways to compute, on a CPU, the convolutions that torch's kernels are slow at.

A network made for ImageNet shrinks a 32x32 image to 2x2 and then to 1x1, and keeps most of its
weights there. A 3x3 kernel then lies mostly on padding: 5 of its 9 taps, or 8. Each output pixel
sees the whole map, so the layer is one matrix product, which leaves those taps out.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

_MAX_POINTWISE_SIDE = 8  # of the map; on larger ones, torch's 1x1 convolution is as fast


class Conv2d(nn.Conv2d):
    """The same function of the same weights as `nn.Conv2d`, for square kernels and zero padding."""

    def forward(self, input: Tensor) -> Tensor:
        if input.device.type != "cpu" or torch.compiler.is_compiling():
            return super().forward(input)
        side = max(input.shape[2:])
        kernel, padding = self.kernel_size[0], int(self.padding[0])
        if self.groups == 1 and kernel == 2 * padding + 1:
            if kernel == 1 and side <= _MAX_POINTWISE_SIDE:
                return self._pointwise(input)
            if side <= padding + 1:
                return self._whole_map(input)
        if self.groups == self.in_channels and torch.is_grad_enabled():
            return self._in_float32(input)
        return super().forward(input)

    def _pointwise(self, maps: Tensor) -> Tensor:
        stride = self.stride[0]
        pixels = maps.permute(0, 2, 3, 1)[:, ::stride, ::stride].contiguous()
        matrix = self.weight.to(maps.dtype).flatten(1)
        return functional.linear(pixels, matrix, self.bias).permute(0, 3, 1, 2)

    def _whole_map(self, maps: Tensor) -> Tensor:
        count, _, height, width = maps.shape
        stride, centre = self.stride[0], int(self.padding[0])
        # For each output pixel, the first row and column of the kernel that lie on the map.
        tops = [centre - row for row in range(0, height, stride)]
        lefts = [centre - column for column in range(0, width, stride)]
        taps = self.weight.to(maps.dtype).permute(0, 2, 3, 1)
        windows = [taps[:, y : y + height, x : x + width] for y in tops for x in lefts]
        bias = None if self.bias is None else self.bias.repeat(len(windows))
        pixels = maps.permute(0, 2, 3, 1).flatten(1)
        outputs = functional.linear(pixels, torch.cat(windows).flatten(1), bias)
        return outputs.view(count, len(tops), len(lefts), self.out_channels).permute(0, 3, 1, 2)

    def _in_float32(self, maps: Tensor) -> Tensor:
        """In bfloat16, the gradient of a depthwise convolution can take twenty times as long."""
        with torch.autocast("cpu", enabled=False):
            return super().forward(maps.float()).to(maps.dtype)


def use_in(network: nn.Module) -> None:
    """For one of our own networks. Its parameters and their names stay."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d:
            layer.__class__ = Conv2d
