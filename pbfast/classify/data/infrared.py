"""A generated infrared set: three vehicles in three kinds of thermal clutter."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from pbfast import checks
from pbfast.classify.data import Data, pictures
from pbfast.classify.data.vehicles import VEHICLES, render
from pbfast.classify.models.networks import MAX_SIZE, MIN_SIZE

_Doubles = NDArray[np.float64]

_FINER = 2  # scenes are drawn at this multiple of the sensor's resolution
# A 16-bit sensor that uses a few hundred levels.
_OFFSET = 7000 / 65535
_GAIN = 400 / 65535


def infrared(
    train: int = 600, test: int = 600, *, bias: float = 1, size: int = MIN_SIZE, seed: int = 0
) -> Data:
    """APCs, tanks and trucks with masks, for `split`.

    In training, a share `bias` of each class stands in its own kind of scene (desert, forest or
    town) and the rest in any. In the test images, scenes say nothing about the class.
    """
    size = checks.integer(size, "size", MIN_SIZE, MAX_SIZE)
    train = checks.integer(train, "train", len(VEHICLES))
    test = checks.integer(test, "test", len(VEHICLES))
    bias = checks.fraction(bias, "bias")

    def examples(count: int, bias: float, stream: int) -> list[pictures.Example]:
        return [
            _example(i % len(VEHICLES), bias, size, np.random.default_rng((seed, stream, i)))
            for i in range(count)
        ]

    subsets = pictures.subsets(examples(train, bias, stream=0), examples(test, 0, stream=1))
    return Data(list(VEHICLES), *subsets)


def _example(label: int, bias: float, size: int, rng: np.random.Generator) -> pictures.Example:
    side = _FINER * size
    heat, mask = render(list(VEHICLES.values())[label], side, rng)
    kind = label if rng.random() < bias else rng.integers(len(_SCENES))
    clutter = _SCENES[kind](side, rng)
    clutter = (clutter - clutter.mean()) / clutter.std() * rng.uniform(0.2, 0.35)
    scene = np.where(mask, heat * rng.uniform(0.7, 1.1), clutter)
    blurred = ndimage.gaussian_filter(scene, 0.4 * _FINER)
    seen = blurred.reshape(size, _FINER, size, _FINER).mean((1, 3))
    seen += rng.normal(0, 0.04, seen.shape) + rng.normal(0, 0.02, size)  # with a pattern of columns
    image = _OFFSET * rng.uniform(0.95, 1.05) + _GAIN * seen
    image = image[..., None].astype(np.float32)
    return pictures.Example(image, label, pictures.resized_mask(mask, size))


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
    buildings = rng.uniform((0, 0, 0.1, 0.1), (1, 1, 0.4, 0.4), (14, 4)) * side
    for y, x, height, width in buildings.astype(int):
        rows = slice(max(y - height // 2, 0), y + height // 2)
        columns = slice(max(x - width // 2, 0), x + width // 2)
        walls[rows, columns] = rng.normal()
    return walls


_SCENES = _desert, _forest, _town
