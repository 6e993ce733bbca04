"""The stream of training samples. Each depends on the seed and its own number alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast.backends import Engine
from pbfast.classic import baselines, gradients, textons
from pbfast.fitting import generated, views
from pbfast.image.stretching import eight_bit, level_planes
from pbfast.learned import probabilities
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

    def _inputs(self, levels: views.Pixels, k_means_seed: int | None) -> Sample:
        """Steps 1 to 3, as in `pipeline.find_boundaries`."""
        weights, settings = self.weights, self.weights.settings
        engine = replace(self.engine, threads=1)
        planes = level_planes(levels, settings.color_space, engine)
        if weights.vocabulary and k_means_seed is None:
            bank, centres = weights.vocabulary.bank, weights.vocabulary.centres
        else:
            bank = settings.projection()
            centres = textons.fit(planes, bank, settings.clusters, k_means_seed or 0, engine)
        labels = textons.assign(planes, bank, centres, weights.label_step, engine)
        edges = baselines.both(planes, None, None, engine) if weights.reads_baselines else None
        chi_squared = gradients.on_grid(labels, settings.discs(weights.label_step), engine)
        signals = probabilities.Signals(levels, planes, edges, chi_squared)
        sources, whole = probabilities.sources(signals, weights, self.engine), slice(None)
        inputs = weights.network.architecture.inputs
        return {one.name: sources[one.name](whole, whole) for one in inputs}
