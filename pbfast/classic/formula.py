"""pb-lite as published: the probability of a boundary from texture, brightness and colour.

A light form of Arbelaez, Maire, Fowlkes and Malik, "Contour Detection and Hierarchical Image
Segmentation", 2011.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from pbfast import arrays, checks
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats
from pbfast.classic import baselines, gradients, textons
from pbfast.classic.baselines import Baselines
from pbfast.classic.settings import Settings
from pbfast.classic.vocabulary import Vocabulary
from pbfast.image import reading

CANNY_WEIGHT = 0.5


@dataclass(frozen=True, eq=False)
class Classic:
    settings: Settings
    vocabulary: Vocabulary | None  # without one, k-means is fitted to each picture
    seed: int
    canny_weight: float
    supplied: dict[str, Floats]  # the user's own "sobel" and "canny" maps

    threshold: ClassVar = 0.27  # the best on BSDS500's val split
    refiner: ClassVar = None
    usual_scale: ClassVar = 1
    is_thin: ClassVar = True  # as the baselines are

    def __call__(self, pixels: Array, engine: Engine) -> Array:
        """The (H, W) map of uint8 (H, W, 3) pixels."""
        settings, vocabulary = self.settings, self.vocabulary
        planes = textons.color_planes(pixels, settings.color_space, engine)

        # 1. The filter bank, as a few separable filters that keep its responses' distances.
        # 2. The texton, brightness and colour maps. k-means is serial, so Sobel and Canny run
        # beside it.
        edges, words = engine.together(
            partial(baselines.both, planes, engine, self.supplied),
            partial(textons.words, planes, settings, vocabulary, self.seed, engine),
        )
        labels = textons.assign(planes, *words, 1, engine)
        del planes  # the largest array

        # 3. The half-disc gradients Tg, Bg and Cg, wherever the baselines are not 0.
        # 4. Their mean, times w * Canny + (1 - w) * Sobel.
        baseline = _weighted(edges, self.canny_weight, engine)
        return gradients.times_mean(baseline, labels, settings.discs(), engine)

    @classmethod
    def of(
        cls,
        given_settings: tuple[Any, ...],
        vocabulary: Vocabulary | None,
        seed: int,
        canny_weight: float | None,
        sobel: reading.Image | None,
        canny: reading.Image | None,
    ) -> "Classic":
        """From a user's options."""
        settings = (vocabulary.settings if vocabulary else Settings()).changed(*given_settings)
        if vocabulary:
            vocabulary.check_fits(settings)
        weight = checks.fraction(
            CANNY_WEIGHT if canny_weight is None else canny_weight, "canny_weight"
        )
        given = {"sobel": sobel, "canny": canny}
        supplied = {
            name: reading.strength(one, name) for name, one in given.items() if one is not None
        }
        return cls(settings, vocabulary, seed, weight, supplied)

    def check_supplied(self, pixels: Array, working: Array) -> None:
        """A user's own map has the size of the picture, or that of its `working` copy."""
        shape = tuple(pixels.shape[-3:-1])
        for name, strength in self.supplied.items():
            if strength.shape not in (shape, working.shape[-3:-1]):
                raise ValueError(
                    f"the {name} map has shape {strength.shape}, but the image has {shape}"
                )


def _weighted(edges: Baselines, canny_weight: float, engine: Engine) -> Array:
    out = arrays.empty(edges.sobel, edges.sobel.shape)

    def band(rows: slice) -> None:
        at = ..., rows, slice(None)
        out[at] = canny_weight * edges.canny[at] + (1 - canny_weight) * edges.sobel[at]

    engine.in_shares(band, out.shape)
    return out
