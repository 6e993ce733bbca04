"""The stream of training samples. Each depends on the seed and its own number alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pbfast import threads
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats
from pbfast.boundaries import signals
from pbfast.boundaries.cues import find_cues
from pbfast.boundaries.layers import map_shapes
from pbfast.boundaries.planes import color_planes
from pbfast.boundaries.settings import Settings
from pbfast.fitting import augment, drawings

BATCH = 4
_WITHOUT_A_GRADIENT = 0.04  # the share of samples in which each of Tg, Bg and Cg is left out


@dataclass(frozen=True)
class Samples:
    examples: Sequence[tuple[augment.Pixels, Floats]]  # photos, with their annotators' mean
    settings: Settings
    drawings: float  # the share of samples that are generated
    seed: int
    engine: Engine

    def batches(self, steps: int) -> Iterator[list[dict[str, Floats]]]:
        for first in range(0, steps * BATCH, BATCH):
            yield threads.mapped(self._sample, range(first, first + BATCH), self.engine.threads)

    def inputs(self, rgb: augment.Pixels, seed: int) -> dict[str, Floats]:
        """What the network reads of a picture."""
        engine = replace(self.engine, threads=1)
        planes = color_planes(rgb, self.settings.color_space, engine)
        shapes = map_shapes(self.settings.gradients_per_map, *rgb.shape[:2])
        found = {name: np.empty(shapes[name], np.float32) for name in ("edges", "gradients")}
        cues = find_cues(planes, self.settings, seed, signals.LABEL_STEP, engine)
        engine.run(
            *signals.edges(cues, 0, found["edges"], engine),
            *signals.gradients(cues, self.settings, 0, found["gradients"], engine),
        )
        return found

    def _sample(self, number: int) -> dict[str, Floats]:
        rng = np.random.default_rng((self.seed, 0, number))
        if rng.random() < self.drawings:
            rgb, target, inside = drawings.drawing(rng)
        else:
            epoch, place = divmod(number, len(self.examples))
            order = np.random.default_rng((self.seed, 1, epoch)).permutation(len(self.examples))
            photo, lines = self.examples[order[place]]
            rgb, target, inside = augment.view(photo, lines, rng)
        sample = self.inputs(rgb, number)
        for gradient in np.split(sample["gradients"], 3):
            if rng.random() < _WITHOUT_A_GRADIENT:
                gradient[...] = 0
        return sample | {"target": target, "inside": inside}
