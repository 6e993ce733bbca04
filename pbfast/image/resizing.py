"""Pictures, soft maps and thin maps at another size. Each may be a batch of tensors."""

from math import floor, log2

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array, namespace, to_device_of
from pbfast.backends import Engine
from pbfast.image import formats
from pbfast.lines import thinning

Shape = tuple[int, int]

CUBIC_REDUCTION = 1.5  # the most that is made without antialiasing
_FAINTEST = 1e-4  # of a resized line


def scaled(levels: Array, scale: float, engine: Engine) -> Array:
    """uint8 (H, W, 3) with its sides times `scale`.

    Halving is many times quicker than any other reduction, so it does most of the work. A cubic
    step, too slight to make moiré, gives the exact size.
    """
    height, width = (max(1, round(side * scale)) for side in levels.shape[-3:-1])
    if scale > 1:
        formats.check_size(height, width, f"at scale {scale:g}, the image")
    if scale > 1 / CUBIC_REDUCTION:
        return _interpolated(levels, (height, width), cubic=True)
    block = min(1 / scale / CUBIC_REDUCTION, *levels.shape[-3:-1])
    levels = halved(levels, floor(log2(block)))
    return halved(_interpolated(levels, (2 * height, 2 * width), cubic=True))


def halved(levels: Array, times: int = 1) -> Array:
    """The means of whole blocks of pixels. What is left over is cut from both ends."""
    block = 2**times
    height, width = levels.shape[-3:-1]
    top, left = height % block // 2, width % block // 2
    height, width = height - height % block, width - width % block
    levels = levels[..., top : top + height, left : left + width, :]
    for _ in range(times):
        height, width = height // 2, width // 2
        levels = _interpolated(levels, (height, width), cubic=False)
    return levels


def resized(plane: Array, shape: Shape, engine: Engine) -> Array:
    """A float32 (H, W) map at another size, within its own range of values."""
    if plane.shape[-2:] == shape:
        return plane
    xp = namespace(plane)
    if shape[0] >= plane.shape[-2] and shape[1] >= plane.shape[-1]:
        out = _interpolated(plane[..., None], shape, cubic=True)[..., 0]
    else:
        out = arrays.empty(plane, (*plane.shape[:-2], *shape))
        engine.resize(plane, out)
    low, high = (end(plane, axis=(-2, -1), keepdims=True) for end in (xp.min, xp.max))
    return xp.clip(out, low, high, out=out)


def redrawn(thin: Array, shape: Shape, engine: Engine) -> Array:
    """A map of lines at any size, with lines that are a pixel wide and as strong as before."""
    soft = resized(thinning.widened(thin, engine), shape, engine)
    # Reducing makes ridges lower, and enlarging makes them wider. Both make their slopes gentler.
    zoom = max(shape) / max(thin.shape[-2:])
    crests = arrays.empty(soft, soft.shape)
    engine.kernels.peaks(soft, _FAINTEST, thinning.SLACK * min(zoom, 1 / zoom), 0, crests)
    heights = _nearby_maxima(_nearby_maxima(thin, -2, shape[0]), -1, shape[1])
    return heights * (crests > 0)


def _nearby_maxima(plane: Array, axis: int, size: int) -> Array:
    """For each of `size` cells along an axis, the maximum in it and a pixel beyond each end."""
    xp, length = namespace(plane), plane.shape[axis]
    ends = np.arange(size + 1) * length / size
    first = (np.floor(ends[:-1]) - 1).clip(min=0).astype(np.intp)
    last = np.ceil(ends[1:]).clip(max=length - 1).astype(np.intp)
    out = xp.take(plane, to_device_of(plane, first), axis=axis)
    for step in range(1, (last - first).max() + 1):
        others = to_device_of(plane, np.minimum(first + step, last))
        out = xp.maximum(out, xp.take(plane, others, axis=axis))
    return out


def _interpolated(pixels: Array, shape: Shape, cubic: bool) -> Array:
    """(H, W, C), without antialiasing. OpenCV and torch have the same two kernels."""
    if pixels.shape[-3:-1] == shape:
        return pixels
    if not arrays.is_tensor(pixels):
        import cv2

        kernel = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
        return np.atleast_3d(cv2.resize(pixels, shape[::-1], interpolation=kernel))
    from torch.nn.functional import interpolate

    planes = pixels.reshape(-1, *pixels.shape[-3:]).movedim(-1, 1).float()
    out = interpolate(planes, shape, mode="bicubic" if cubic else "bilinear")
    if not arrays.is_floating(pixels):
        out = out.add_(0.5).clamp_(0, 255)
    out = out.movedim(1, -1).reshape(*pixels.shape[:-3], *shape, -1)
    return arrays.dense(out, arrays.dtype_name(pixels))
