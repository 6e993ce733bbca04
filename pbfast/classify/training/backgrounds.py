"""Putting an object in front of another image's background."""

import torch
from torch import Tensor
from torch.nn import functional

from pbfast.classify.data import to_float

_CHUNK_IMAGES = 1024
_RIM_DIVISOR = 16  # a soft rim is as wide as the side divided by this


def without_objects(images: Tensor, masks: Tensor) -> Tensor:
    """Stored images in which shifted copies of the background cover each object."""
    out = images.clone()
    shifts = []
    for divisor in (2, 3, 4, 6, 8, 16):
        distance = images.shape[1] // divisor
        shifts += [(0, distance), (distance, 0)]
    for start in range(0, len(out), _CHUNK_IMAGES):
        chunk = slice(start, start + _CHUNK_IMAGES)
        filled, mask = out[chunk], masks[chunk]
        hole = functional.max_pool2d(to_float(mask), 3, 1, 1).permute(0, 2, 3, 1) > 0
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


def with_soft_rim(masks: Tensor, share: float) -> Tensor:
    """Some of the float masks, widened and softened.

    A tight cut shows an outline that the real image may lack, and a network would learn to need it.
    """
    radius = max(masks.shape[3] // _RIM_DIVISOR, 1)
    widened = functional.max_pool2d(masks, 2 * radius + 1, 1, radius)
    softened = functional.avg_pool2d(widened, 2 * radius + 1, 1, radius)
    gets_rim = torch.rand_like(masks[:, :, :1, :1]) < share
    return torch.maximum(masks, softened * gets_rim)


def is_raw(stored: Tensor) -> bool:
    """Deep grey frames are a sensor's counts, whose offset drifts from frame to frame."""
    return stored.dtype != torch.uint8 and stored.shape[3] == 1


def swapped(images: Tensor, masks: Tensor) -> Tensor:
    """Stored images, each on the background of another; the same choice every time."""
    order = torch.randperm(len(images), generator=torch.Generator().manual_seed(0))
    donors = order.roll(1)[order.argsort()].to(images.device)
    others = to_float(without_objects(images, masks)[donors])
    return pasted(to_float(images), to_float(masks), others, is_raw(images)).permute(0, 2, 3, 1)
