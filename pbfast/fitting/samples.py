"""The stream of training samples. Each depends on the seed and its own number alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast.backends import Engine
from pbfast.classic import textons
from pbfast.fitting import generated, views
from pbfast.image.value_range import eight_bit
from pbfast.learned.probabilities import Learned
from pbfast.learned.weights import Weights

Sample = dict[str, NDArray[Any]]  # the inputs, with channels last, and "target" and "inside"

# Sides of several remainders, because a map's last cell may lie mostly beyond the picture.
VIEW_SHAPES = (320, 320), (289, 353), (353, 289), (300, 342), (334, 311)

_OWN_K_MEANS = 0.25  # the share of samples without the weights' vocabulary, as with a user's
_WITHOUT_ONE_GRADIENT = 0.04  # the share in which each of Tg, Bg and Cg is left out
_WITHOUT_GRADIENTS = 0.05


@dataclass(frozen=True)
class Samples:
    examples: Sequence[views.Example]
    weights: Weights  # which say what the network reads
    drawings: float  # the share of samples that are generated
    seed: int
    engine: Engine
    batch_size: int = 4

    def batches(self, steps: range) -> Iterator[list[Sample]]:
        for step in steps:
            shape = VIEW_SHAPES[step % len(VIEW_SHAPES)]
            numbers = range(step * self.batch_size, (step + 1) * self.batch_size)
            yield self.engine.map(partial(self.sample, shape=shape), numbers)

    def sample(self, number: int, shape: tuple[int, int] = VIEW_SHAPES[0]) -> Sample:
        rng = np.random.default_rng((self.seed, 0, number))
        if rng.random() < self.drawings:
            view = generated.drawing(shape, rng)
        else:
            epoch, place = divmod(number, len(self.examples))
            order = np.random.default_rng((self.seed, 1, epoch)).permutation(len(self.examples))
            view = views.view(self.examples[order[place]], shape, rng)
        k_means_seed = number if rng.random() < _OWN_K_MEANS else None
        sample = self._inputs(eight_bit(view.rgb), k_means_seed)
        if "gradients" in sample:
            without_any = rng.random() < _WITHOUT_GRADIENTS
            for gradient in np.split(sample["gradients"], len(textons.MAPS), axis=2):
                if without_any or rng.random() < _WITHOUT_ONE_GRADIENT:
                    gradient[...] = 0
        return sample | {"target": view.target, "inside": view.inside}

    def _inputs(self, pixels: views.Pixels, k_means_seed: int | None) -> Sample:
        vocabulary = self.weights.vocabulary if k_means_seed is None else None
        method = Learned(self.weights, vocabulary, k_means_seed or 0)
        engine = self.engine if self.weights.backbone else replace(self.engine, threads=1)
        whole = slice(None)
        return {name: read(whole, whole) for name, read in method.inputs(pixels, engine).items()}
