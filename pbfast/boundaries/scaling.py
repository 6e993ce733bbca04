"""Detecting at another scale than the image's own."""

from numbers import Real

from pbfast import arrays, decoding
from pbfast.arrays import Array, namespace
from pbfast.backends import Engine
from pbfast.boundaries import suppression

MAX_SCALE = 4


def checked_scale(scale: object) -> float:
    if isinstance(scale, Real) and 0 < float(scale) <= MAX_SCALE:
        return float(scale)
    raise ValueError(f"scale must be a number above 0 and at most {MAX_SCALE}, not {scale!r}")


def scaled(levels: Array, scale: float, engine: Engine) -> Array:
    """uint8 (H, W, 3) with its sides times `scale`."""
    height, width = (max(1, round(side * scale)) for side in levels.shape[-3:-1])
    if (height, width) == levels.shape[-3:-1]:
        return levels
    decoding.check_size(height, width, f"at scale {scale:g}, the image")
    xp = namespace(levels)
    channels = [
        resized(arrays.dense(levels[..., i], "float32"), (height, width), engine) for i in range(3)
    ]
    return arrays.dense((xp.stack(channels, axis=-1) + 0.5).clip(0, 255), "uint8")


def resized(plane: Array, shape: tuple[int, ...], engine: Engine) -> Array:
    if plane.shape[-2:] == shape:
        return plane
    out = arrays.empty(plane, (*plane.shape[:-2], *shape))
    engine.resize(plane, out)
    return out.clip(float(plane.min()), float(plane.max()))


def thin_at_full_size(strength: Array, is_thin: bool, levels: Array, engine: Engine) -> Array:
    """A thin map of the picture's size, from a map at the working scale."""
    shape = levels.shape[-3:-1]
    wide = suppression.widened(strength, engine) if is_thin else strength
    scale = min(strength.shape[-1] / shape[-1], 1)
    return suppression.suppress(resized(wide, shape, engine), engine, scale)
