"""`scale="auto"` on float (N, C, H, W), with gradients. `lines.scales` has the rules.

A graph that serves every size cannot branch on it. It has a fixed number of octaves, and gives a
step that a size does not need only a corner of the picture, whose result then has no weight.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pbfast.backends import formulas
from pbfast.convnet.module import NetworkModule, pixel_input
from pbfast.lines import scales, thinning

Step = Callable[[Tensor], Tensor]

TRACED_OCTAVES = 4  # all that there are up to 26 megapixels
_CORNER = 64  # pixels a side


class Steps(NamedTuple):
    """The costly parts. Each maps (N, C, H, W) to (N, 1, H, W), so an export traces it once."""

    detect: Step  # the map of one octave's pixels
    refine: Step | None  # `refined`, if the weights have a refiner
    long_lines: Step


def blended(pixels: Tensor, steps: Steps) -> Tensor:
    """The map of all octaves."""
    size = _photo_size(pixels)
    is_traced = isinstance(size, torch.SymInt)
    count = TRACED_OCTAVES if is_traced else scales.count(size)

    def from_octave(halvings: int, copy: Tensor) -> Tensor:
        own_size, (height, width) = size // 4**halvings, copy.shape[2:]
        refine = steps.refine if halvings == 0 or not is_traced else None
        needed = _at_least(own_size, scales.LARGE_ENOUGH[0]) if halvings else 1
        if refine:
            needed -= _at_least(own_size, scales.REFINED[1])
        fine = _if_needed(needed, steps.detect, copy)
        if halvings == count - 1:
            return fine
        coarse = from_octave(halvings + 1, _halved(copy))
        share, refined = scales.parts(pixels.new_full([1], size), halvings, count)
        doubled = functional.interpolate(coarse, scale_factor=2.0, mode="bicubic")
        highest = scales.nearby_maxima(fine)
        both: Tensor = scales.mixed(_sized(doubled, height, width), fine, highest, share)
        if refine:
            repeated = _sized(functional.interpolate(coarse, scale_factor=2.0), height, width)
            needed = _at_least(own_size, scales.REFINED[0])
            quick = _if_needed(needed, refine, torch.cat([copy, repeated], 1))
            both = both + refined * (quick - both)
        return both

    return from_octave(0, pixels)


def cleaned(thin: Tensor, steps: Steps) -> Tensor:
    size = _photo_size(thin)
    lines = _if_needed(_at_least(size // 4, scales.LARGE_ENOUGH[0]), steps.long_lines, thin)
    cleaning: Tensor = scales.weight(thin.new_full([1], size), 1)
    return thin + cleaning * (lines - thin)


def long_lines(thin: Tensor) -> Tensor:
    lines: Tensor = formulas.long_lines(torch, thin, thinning.WHISKER_REACH)
    return lines


def refined(refiner: NetworkModule, planes: Tensor) -> Tensor:
    """`learned.refining`, from the pixels and, as a fourth plane, the coarser map's cells."""
    roots = functional.max_pool2d(planes[:, 3:], 1, 2).clamp(min=1e-8).sqrt()
    dtype = next(refiner.parameters()).dtype
    logits: Tensor = refiner(
        {"pixels": pixel_input(planes[:, :3]).to(dtype), "coarser": roots.to(dtype)}
    )
    return logits[:, None].float().sigmoid()


def _if_needed(needed: Any, step: Step, planes: Tensor) -> Tensor:
    """The step's map if `needed` is 1, and any map of that size if it is 0."""
    if isinstance(needed, int):
        return step(planes) if needed else torch.zeros_like(planes[:, :1])
    height, width = planes.shape[2:]
    part = _sized(planes, *(needed * side + (1 - needed) * _CORNER for side in (height, width)))
    return _sized(step(part), height, width)


def _halved(pixels: Tensor) -> Tensor:
    """An octave that is smaller than a corner has no weight."""
    rows, columns = (2 * torch.sym_max(side // 2, _CORNER) for side in pixels.shape[2:])
    return functional.avg_pool2d(_sized(pixels, rows, columns), 2)


def _sized(planes: Tensor, height: Any, width: Any) -> Tensor:
    """The top left, with the last row and column repeated where there are too few."""
    for axis, length in ((2, height), (3, width)):
        indices = torch.arange(length, device=planes.device).clamp(max=planes.shape[axis] - 1)
        planes = planes.index_select(axis, indices)
    return planes


def _photo_size(planes: Tensor) -> Any:
    """`scales.photo_size` without a square, which `cv2.dnn` gets wrong for whole numbers."""
    height, width = planes.shape[2:]
    rows = torch.sym_min(height, scales.LONGEST * width)
    return rows * torch.sym_min(width, scales.LONGEST * height)


def _at_least(size: Any, limit: int) -> Any:
    """1 or 0, in arithmetic that can be traced."""
    return torch.sym_min(size // limit, 1)
