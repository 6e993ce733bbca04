"""The Sobel and Canny baselines: thin maps of strength in [0, 1], from the colour gradient."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pbfast import arrays, backends
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats, SeparableBank, separable
from pbfast.classic.textons import color_planes
from pbfast.image import pieces, reading
from pbfast.image.pieces import keeping_tensors
from pbfast.lines import thinning

# Magnitudes are in units of a step from black to white.
SOBEL_SIGMA = 1.4
SOBEL_FLOOR = 0.08
CANNY_SIGMA = 1.7
CANNY_STEP = 0.04  # the high thresholds are its first multiples
CANNY_THRESHOLDS = 8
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


def both(planes: Array, engine: Engine, supplied: Mapping[str, Floats]) -> Baselines:
    """Of (4, H, W) planes, but for the "sobel" and "canny" maps that a user has supplied."""

    def find(name: str, built_in: Callable[[Array, Engine], Array]) -> Array:
        if name not in supplied:
            return built_in(planes, engine)
        own, shape = engine.own(supplied[name]), planes.shape[-2:]
        return own if own.shape == shape else thinning.redrawn(own, shape, engine)

    # Canny's hysteresis is serial, so Sobel runs beside it.
    canny, sobel = engine.together(partial(find, "canny", _canny), partial(find, "sobel", _sobel))
    return Baselines(sobel, canny)


def _sobel(planes: Array, engine: Engine) -> Array:
    return _ridges(planes, SOBEL_SIGMA, SOBEL_FLOOR, engine)


def _canny(planes: Array, engine: Engine) -> Array:
    low = CANNY_LOW * CANNY_STEP
    ridges = _ridges(planes, CANNY_SIGMA, low, engine)
    engine.kernels.hysteresis(ridges, CANNY_STEP, low, CANNY_THRESHOLDS, ridges)
    return ridges


def _alone(
    baseline: Callable[[Array, Engine], Array],
    image: reading.Image,
    color_space: str,
    bgr: bool,
    engine: Engine,
) -> Array:
    def step(piece: reading.Image, engine: Engine) -> Array:
        pixels, no_data = reading.picture(piece, bgr, engine)
        found = baseline(color_planes(pixels, color_space, engine), engine)
        if no_data is not None:
            found[no_data] = 0
        return found

    return pieces.joined(pieces.each(step, image, engine), image)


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
