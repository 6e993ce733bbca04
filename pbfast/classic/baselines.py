"""The Sobel and Canny baselines: thin maps of strength in [0, 1], from the colour gradient."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from pbfast import arrays, backends
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.backends.protocol import SeparableBank
from pbfast.classic.convolution import separable
from pbfast.image import reading
from pbfast.image.forms import Form, keeping_tensors, on_levels
from pbfast.image.stretching import level_planes
from pbfast.lines import scaling

# Magnitudes are in units of a step from black to white.
SOBEL_SIGMA = 1.4
SOBEL_FLOOR = 0.08
CANNY_SIGMA = 1.7
CANNY_STEP = 0.04  # the high thresholds are its first multiples
CANNY_LEVELS = 8
CANNY_LOW = 0.5  # each low threshold, as a share of the high one


class Baselines(NamedTuple):
    sobel: Array
    canny: Array


@keeping_tensors
def sobel(
    image: reading.Image,
    *,
    color_space: str = "lab",
    bgr: bool = False,
    backend: str | None = None,
    threads: int | None = None,
) -> Array:
    """The Sobel magnitude on its ridges: float32 (H, W), 1 for a step from black to white."""
    return _alone(_sobel, image, color_space, bgr, backends.choose(backend, threads, None, image))


@keeping_tensors
def canny(
    image: reading.Image,
    *,
    color_space: str = "lab",
    bgr: bool = False,
    backend: str | None = None,
    threads: int | None = None,
) -> Array:
    """The share of a sweep of thresholds at which Canny keeps each pixel: float32 (H, W)."""
    return _alone(_canny, image, color_space, bgr, backends.choose(backend, threads, None, image))


def both(
    planes: Array, own_sobel: Array | None, own_canny: Array | None, engine: Engine
) -> Baselines:
    """Of (4, H, W) planes, but for the maps that were `supplied`."""

    def find_canny() -> Array:
        return _canny(planes, engine) if own_canny is None else own_canny

    def find_sobel() -> Array:
        return _sobel(planes, engine) if own_sobel is None else own_sobel

    # Canny's hysteresis is serial, so Sobel runs beside it.
    canny_map, sobel_map = engine.together(find_canny, find_sobel)
    return Baselines(sobel_map, canny_map)


def supplied(
    baseline: reading.Image | None, name: str, levels: Array, working: Array, engine: Engine
) -> Array | None:
    """A user's own map of the picture, in [0, 1] and at the size of its `working` copy."""
    if baseline is None:
        return None
    strength = reading.strength(baseline, name)
    shape, working_shape = tuple(levels.shape[:2]), tuple(working.shape[:2])
    if strength.shape == working_shape:
        return engine.own(strength)
    if strength.shape != shape:
        raise ValueError(f"the {name} map has shape {strength.shape}, but the image has {shape}")
    return scaling.redrawn(engine.own(strength), working_shape, engine)


def _sobel(planes: Array, engine: Engine) -> Array:
    return _ridges(planes, SOBEL_SIGMA, SOBEL_FLOOR, engine)


def _canny(planes: Array, engine: Engine) -> Array:
    low = CANNY_LOW * CANNY_STEP
    ridges = _ridges(planes, CANNY_SIGMA, low, engine)
    engine.kernels.hysteresis(ridges, CANNY_STEP, low, CANNY_LEVELS, ridges)
    return ridges


def _alone(
    baseline: Callable[[Array, Engine], Array],
    image: reading.Image,
    color_space: str,
    bgr: bool,
    engine: Engine,
) -> Array:
    def step(levels: Array, engine: Engine) -> Array:
        return baseline(level_planes(levels, color_space, engine), engine)

    return Form.of(image).joined(*on_levels(step, image, bgr, engine))


def _ridges(planes: Array, sigma: float, floor: float, engine: Engine) -> Array:
    color, bank = planes[..., 1:, :, :], derivatives(sigma)
    out = arrays.empty(planes, planes[..., 0, :, :].shape)

    def band(rows: slice) -> None:
        engine.kernels.ridges(color, bank, floor, rows.start, out[..., rows, :])

    engine.in_bands(band, out.shape)
    return out


@cache
def derivatives(sigma: float) -> SeparableBank:
    """The Sobel operators after a Gaussian blur, scaled so that a step of 1 responds with 1."""
    reach = round(2.5 * sigma)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    smooth, slope = np.convolve(bell, [1, 2, 1]), np.convolve(bell, [-1, 0, 1])
    smooth, slope = smooth / smooth.sum(), slope / slope[slope > 0].sum()
    return separable([smooth, slope], [slope, smooth], [0, 1], np.eye(2))
