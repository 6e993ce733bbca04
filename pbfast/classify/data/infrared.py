"""A generated infrared set: three vehicles in three kinds of thermal clutter."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from pbfast import checks
from pbfast.classify.data import Data, pictures
from pbfast.classify.data.vehicles import VEHICLES, render
from pbfast.classify.networks import LEAST_SIZE

_Doubles = NDArray[np.float64]

_FINER = 2  # scenes are drawn at this multiple of the sensor's resolution
_OFFSET, _GAIN = 7000 / 65535, 400 / 65535  # a 16-bit sensor that uses a few hundred levels


def infrared(
    train: int = 600, test: int = 600, *, bias: float = 1, size: int = LEAST_SIZE, seed: int = 0
) -> Data:
    """APCs, tanks and trucks with masks, for `split`.

    In training, a share `bias` of each class stands in its own kind of scene (desert, forest or
    town) and the rest in any. In the test images, scenes say nothing about the class.
    """
    size = checks.integer(size, "size", LEAST_SIZE, pictures.MAX_SIZE)
    plans = (train, "train", checks.fraction(bias, "bias")), (test, "test", 0)
    lists = [
        [
            _example(i % len(VEHICLES), tie, size, np.random.default_rng((seed, part, i)))
            for i in range(checks.integer(count, name, len(VEHICLES)))
        ]
        for part, (count, name, tie) in enumerate(plans)
    ]
    return Data(list(VEHICLES), *pictures.parts(*lists))


def _example(label: int, tie: float, size: int, rng: np.random.Generator) -> pictures.Example:
    side = _FINER * size
    heat, mask = render(list(VEHICLES.values())[label], side, rng)
    kind = label if rng.random() < tie else rng.integers(len(_SCENES))
    clutter = _SCENES[kind](side, rng)
    clutter = (clutter - clutter.mean()) / clutter.std() * rng.uniform(0.2, 0.35)
    scene = np.where(mask, heat * rng.uniform(0.7, 1.1), clutter)
    seen = (
        ndimage.gaussian_filter(scene, 0.4 * _FINER)
        .reshape(size, _FINER, size, _FINER)
        .mean((1, 3))
    )
    seen += rng.normal(0, 0.04, seen.shape) + rng.normal(0, 0.02, size)  # with a pattern of columns
    image = _OFFSET * rng.uniform(0.95, 1.05) + _GAIN * seen
    return image[..., None].astype(np.float32), label, pictures.fitted_mask(mask, size)


def _noise(side: int, tall: float, wide: float, rng: np.random.Generator) -> _Doubles:
    """Of unit variance, with features of these shares of the side."""
    smooth = ndimage.gaussian_filter(
        rng.normal(size=(side, side)), (tall * side, wide * side), mode="wrap"
    )
    return np.asarray((smooth - smooth.mean()) / smooth.std())


def _desert(side: int, rng: np.random.Generator) -> _Doubles:
    rocks = _noise(side, 0.02, 0.025, rng) > 2.2
    return _noise(side, 0.025, 0.2, rng) + 2.5 * rocks


def _forest(side: int, rng: np.random.Generator) -> _Doubles:
    trunks = _noise(side, 0.4, 0.015, rng) > 0.9
    return 0.7 * _noise(side, 0.02, 0.02, rng) + 2 * trunks


def _town(side: int, rng: np.random.Generator) -> _Doubles:
    walls = 0.15 * _noise(side, 0.05, 0.05, rng)
    for y, x, tall, wide in (
        rng.uniform((0, 0, 0.1, 0.1), (1, 1, 0.4, 0.4), (14, 4)) * side
    ).astype(int):
        walls[max(y - tall // 2, 0) : y + tall // 2, max(x - wide // 2, 0) : x + wide // 2] = (
            rng.normal()
        )
    return walls


_SCENES = _desert, _forest, _town
