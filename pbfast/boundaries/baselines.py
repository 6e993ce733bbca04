"""The Sobel and Canny baselines: thin maps of strength in [0, 1], from the colour gradient."""

from collections.abc import Callable
from functools import cache
from typing import cast

import numpy as np

from pbfast import arrays, backends, images
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats, SeparableBank
from pbfast.boundaries.batches import Form, on_planes
from pbfast.boundaries.convolution import separable
from pbfast.boundaries.signatures import keeping_tensors
from pbfast.threads import Task

# Magnitudes are in units of a step from black to white.
SOBEL_SIGMA, SOBEL_FLOOR = 1.4, 0.08
CANNY_SIGMA = 1.7
CANNY_LEVELS, CANNY_STEP = 8, 0.04  # high thresholds are the first multiples of the step
CANNY_LOW = 0.5  # each low threshold, as a share of the high one


@keeping_tensors
def sobel(
    image: images.Image,
    *,
    color_space: str = "lab",
    bgr: bool = False,
    backend: str | None = None,
    threads: int | None = None,
) -> Floats:
    """The Sobel magnitude on its ridges: float32 (H, W), 1 for a step from black to white."""
    return _alone(
        sobel_ridges, image, color_space, bgr, backends.choose(backend, threads, None, image)
    )


@keeping_tensors
def canny(
    image: images.Image,
    *,
    color_space: str = "lab",
    bgr: bool = False,
    backend: str | None = None,
    threads: int | None = None,
) -> Floats:
    """The share of a sweep of thresholds at which Canny keeps each pixel: float32 (H, W)."""

    def swept(color: Floats, engine: Engine) -> tuple[Floats, list[Task]]:
        out, tasks = canny_ridges(color, engine)
        engine.run(*tasks)
        return out, [lambda: canny_sweep(out, engine)]

    return _alone(swept, image, color_space, bgr, backends.choose(backend, threads, None, image))


def sobel_ridges(color: Floats, engine: Engine) -> tuple[Floats, list[Task]]:
    """A map, and the tasks that fill it."""
    return _ridges(color, SOBEL_SIGMA, SOBEL_FLOOR, engine)


def canny_ridges(color: Floats, engine: Engine) -> tuple[Floats, list[Task]]:
    """A map, and the tasks that make it ready for `canny_sweep`."""
    return _ridges(color, CANNY_SIGMA, CANNY_LOW * CANNY_STEP, engine)


def canny_sweep(ridges: Floats, engine: Engine) -> None:
    engine.kernels.hysteresis(ridges, CANNY_STEP, CANNY_LOW * CANNY_STEP, CANNY_LEVELS, ridges)


def supplied(baseline: images.Image, name: str, color: Floats, engine: Engine) -> Floats:
    """A user's own baseline map, scaled to [0, 1]."""
    strength, shape = images.strength(baseline, name), tuple(color.shape[-2:])
    if strength.shape != shape:
        raise ValueError(f"the {name} map has shape {strength.shape}, but the image has {shape}")
    return cast(Floats, engine.own(strength))


def _alone(
    baseline: Callable[[Floats, Engine], tuple[Floats, list[Task]]],
    image: images.Image,
    color_space: str,
    bgr: bool,
    engine: Engine,
) -> Floats:
    def step(planes: Floats, engine: Engine) -> Floats:
        out, tasks = baseline(planes[..., 1:, :, :], engine)
        engine.run(*tasks)
        return out

    return cast(Floats, Form.of(image).joined(on_planes(step, image, bgr, color_space, engine)))


def _ridges(color: Floats, sigma: float, floor: float, engine: Engine) -> tuple[Floats, list[Task]]:
    out, bank = arrays.empty(color, color[..., 0, :, :].shape), _derivatives(sigma)
    return out, engine.bands(
        lambda rows: engine.kernels.ridges(color, bank, floor, rows.start, out[..., rows, :]),
        out.shape,
    )


@cache
def _derivatives(sigma: float) -> SeparableBank:
    """The Sobel operators after a Gaussian blur, scaled so that a step of 1 responds with 1."""
    reach = round(2.5 * sigma)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    smooth, slope = np.convolve(bell, [1, 2, 1]), np.convolve(bell, [-1, 0, 1])
    smooth, slope = smooth / smooth.sum(), slope / slope[slope > 0].sum()
    return separable([smooth, slope], [slope, smooth], [0, 1], np.eye(2))
