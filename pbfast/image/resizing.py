"""Pictures and maps at another size. Each may be a batch of tensors."""

from math import ceil, floor, log2
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from pbfast import arrays, checks
from pbfast.arrays import Array, namespace

Shape = tuple[int, int]

CUBIC_REDUCTION = 1.5  # the most that is made without antialiasing


def scaled(pixels: Array, scale: float) -> Array:
    """uint8 (H, W, 3) with its sides times `scale`.

    Halving is many times quicker than any other reduction, so it does most of the work. A cubic
    step, too slight to make moiré, gives the exact size.
    """
    height, width = (max(1, round(side * scale)) for side in pixels.shape[-3:-1])
    if scale > 1:
        checks.check_size(height, width, f"at scale {scale:g}, the image")
    if scale > 1 / CUBIC_REDUCTION:
        return _interpolated(pixels, (height, width), cubic=True)
    block = min(1 / scale / CUBIC_REDUCTION, *pixels.shape[-3:-1])
    pixels = halved(pixels, floor(log2(block)))
    return halved(_interpolated(pixels, (2 * height, 2 * width), cubic=True))


def halved(pixels: Array, times: int = 1) -> Array:
    """The means of whole blocks of pixels. What is left over is cut from both ends."""
    block = 2**times
    height, width = pixels.shape[-3:-1]
    top, left = height % block // 2, width % block // 2
    height, width = height - height % block, width - width % block
    pixels = pixels[..., top : top + height, left : left + width, :]
    for _ in range(times):
        height, width = height // 2, width // 2
        pixels = _interpolated(pixels, (height, width), cubic=False)
    return pixels


def doubled(plane: Array, shape: Shape, rows: slice) -> Array:
    """These rows of the map of a `halved` picture, on the pixels of the whole one."""
    first = max(rows.start // 2 - 2, 0)
    part = plane[..., first : rows.stop // 2 + 3, :]
    xp, (height, width) = namespace(part), part.shape[-2:]
    out = _interpolated(part[..., None], (2 * height, 2 * width), cubic=True)[..., 0]
    if 2 * (first + height) < rows.stop:  # halving left out an odd side's last pixels
        out = xp.concat([out, out[..., -1:, :]], axis=-2)
    out = out[..., rows.start - 2 * first : rows.stop - 2 * first, :]
    return xp.concat([out, out[..., -1:]], axis=-1) if shape[1] % 2 else out


def resized(plane: Array, shape: Shape) -> Array:
    """A float32 (H, W) map at another size, within its own range of values."""
    if plane.shape[-2:] == shape:
        return plane
    xp = namespace(plane)
    if shape[0] >= plane.shape[-2] and shape[1] >= plane.shape[-1]:
        out = _interpolated(plane[..., None], shape, cubic=True)[..., 0]
    elif arrays.is_tensor(plane):
        from torch.nn.functional import interpolate

        planes = plane.reshape(-1, 1, *plane.shape[-2:])
        out = interpolate(planes, shape, mode="bicubic", antialias=True).view(
            *plane.shape[:-2], *shape
        )
    else:
        out = np.array(PIL.Image.fromarray(plane).resize(shape[::-1], PIL.Image.Resampling.BICUBIC))
    low, high = (end(plane, axis=(-2, -1), keepdims=True) for end in (xp.min, xp.max))
    return xp.clip(out, low, high, out=out)


def resampled(
    strength: NDArray[np.float32], shape: Shape, halvings: int = 0
) -> NDArray[np.float32]:
    """The map on the pixels of the halved picture, whose last ones may reach beyond the whole."""
    if strength.shape == shape and not halvings:
        return strength
    step = 2**halvings
    height, width = (ceil(side / step) for side in shape)
    bottom = strength.shape[0] * height * step / shape[0]
    right = strength.shape[1] * width * step / shape[1]
    margins = (0, ceil(bottom) - strength.shape[0]), (0, ceil(right) - strength.shape[1])
    padded = PIL.Image.fromarray(np.pad(strength, margins, "edge"))
    resized = padded.resize((width, height), PIL.Image.Resampling.BICUBIC, (0, 0, right, bottom))
    return np.asarray(resized).clip(0, 1)


def pyramid(picture: NDArray[np.uint8], halvings: int) -> list[NDArray[np.uint8]]:
    """The picture, and each of its halvings."""
    found = [picture]
    if halvings:
        image = PIL.Image.fromarray(picture)
        for _ in range(halvings):
            image = image.reduce(2)
            found.append(np.asarray(image))
    return found


def nearest(values: NDArray[Any], shape: Shape) -> NDArray[Any]:
    """(H, W, ...) at another size, without mixing values."""
    rows, columns = (
        ((np.arange(new) + 0.5) * (old / new)).astype(int)
        for new, old in zip(shape, values.shape, strict=False)
    )
    return np.asarray(values[np.ix_(rows, columns)])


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
