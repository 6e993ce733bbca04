"""Putting an object in front of another image's background."""

import torch
from torch import Tensor
from torch.nn import functional

from pbfast.classify.data import floats

_AT_ONCE = 1024
_RIM = 16  # a loose mask's rim is the side over this


def without_objects(images: Tensor, masks: Tensor) -> Tensor:
    """Stored images in which shifted copies of the background cover each object."""
    out, size = images.clone(), images.shape[1]
    shifts = [
        (a * (size // n), b * (size // n)) for n in (2, 3, 4, 6, 8, 16) for a, b in ((0, 1), (1, 0))
    ]
    for first in range(0, len(out), _AT_ONCE):
        filled, mask = out[first : first + _AT_ONCE], masks[first : first + _AT_ONCE]
        hole = functional.max_pool2d(floats(mask), 3, 1, 1).permute(0, 2, 3, 1) > 0
        for shift in shifts * 3:
            found = hole & ~hole.roll(shift, (1, 2))
            filled[...] = filled.roll(shift, (1, 2)).where(found, filled)
            hole &= ~found
        plain = filled.float().mean((1, 2), keepdim=True).to(filled.dtype)
        filled[...] = plain.where(hole, filled)  # where the object is the whole image
    return out


def pasted(images: Tensor, masks: Tensor, backgrounds: Tensor, levelled: bool) -> Tensor:
    """Of float (N, C, H, W). `levelled` moves each new background to the old one's mean."""
    if levelled:
        outside = (1 - masks) / (1 - masks).sum((2, 3), keepdim=True).clamp(min=1)
        backgrounds = backgrounds + ((images - backgrounds) * outside).sum((2, 3), keepdim=True)
    return torch.lerp(backgrounds, images, masks)


def loosened(masks: Tensor, share: float) -> Tensor:
    """Some of the float masks, widened and softened.

    A tight cut shows an outline that the real image may lack, and a network would learn to need it.
    """
    reach = max(masks.shape[3] // _RIM, 1)
    wide = masks
    for pool in (functional.max_pool2d, functional.avg_pool2d):
        wide = pool(wide, 2 * reach + 1, 1, reach)
    return torch.maximum(masks, wide * (torch.rand_like(masks[:, :, :1, :1]) < share))


def is_raw(stored: Tensor) -> bool:
    """Deep grey frames are a sensor's counts, whose offset drifts from frame to frame."""
    return stored.dtype != torch.uint8 and stored.shape[3] == 1


def swapped(images: Tensor, masks: Tensor) -> Tensor:
    """Stored images, each on the background of another; the same choice every time."""
    order = torch.randperm(len(images), generator=torch.Generator().manual_seed(0))
    donors = order.roll(1)[order.argsort()].to(images.device)
    others = floats(without_objects(images, masks)[donors])
    return pasted(floats(images), floats(masks), others, is_raw(images)).permute(0, 2, 3, 1)
