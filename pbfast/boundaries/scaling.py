"""Detecting at another scale than the image's own."""

from functools import partial
from typing import cast

import numpy as np

from pbfast import arrays
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats
from pbfast.boundaries.convolution import separable

_BELL = np.array([1, 4, 6, 4, 1]) / 16
_SOFTEN = separable([_BELL], [_BELL], [0], [[1]])


def scaled(planes: Floats, scale: float, engine: Engine) -> Floats:
    """(C, H, W) planes with their sides times `scale`."""
    shape = tuple(max(1, round(side * scale)) for side in planes.shape[-2:])
    if shape == planes.shape[-2:]:
        return planes
    out: Floats = arrays.empty(planes, (*planes.shape[:-2], *shape))
    channels = range(planes.shape[-3])
    engine.run(*(partial(engine.resize, planes[..., i, :, :], out[..., i, :, :]) for i in channels))
    return out


def restored(values: Floats, thin: bool, shape: tuple[int, ...], engine: Engine) -> Floats:
    """A map at the image's size, with smooth ridges of the same height, ready for suppression."""
    soft, out = (arrays.empty(values, (*values.shape[:-2], *s)) for s in (values.shape[-2:], shape))
    engine.kernels.correlate(values, _SOFTEN, np.arange(values.shape[-2]), soft[..., None, :, :])
    if thin:
        soft /= _BELL.max()
    engine.resize(soft, out)
    return cast(Floats, out)
