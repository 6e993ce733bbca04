"""The arguments of `pblite` and `stages`, checked. No argument is silently ignored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from pbfast import checks, images
from pbfast.boundaries import vocabulary as vocabularies
from pbfast.boundaries import weights as networks
from pbfast.boundaries.batches import Form
from pbfast.boundaries.settings import Settings
from pbfast.boundaries.vocabulary import Vocabulary
from pbfast.boundaries.weights import Weights
from pbfast.files import FilePath

COMBINERS = ("learned", "classic")


@dataclass(frozen=True, eq=False)
class Options:
    network: Weights | None  # None for the classic formula
    vocabulary: Vocabulary | None
    settings: Settings
    scale: float
    canny_weight: float
    sobel: images.Image | None
    canny: images.Image | None
    seed: int
    bgr: bool
    where: tuple[str | None, int | None, object, object]  # the arguments of `backends.choose`


def pblite_options(
    image: images.Image,
    *,
    combine: str = "learned",
    scale: float = 1,
    weights: Weights | FilePath | None = None,
    vocabulary: Vocabulary | FilePath | None = None,
    bank: ArrayLike | None = None,
    clusters: Sequence[int] | None = None,
    radii: Iterable[int] | None = None,
    orientations: int | None = None,
    color_space: str | None = None,
    canny_weight: float | None = None,
    sobel: images.Image | None = None,
    canny: images.Image | None = None,
    seed: int = 0,
    bgr: bool = False,
    backend: str | None = None,
    device: object = None,
    threads: int | None = None,
) -> Options:
    network = _network(combine, weights, canny_weight=canny_weight, sobel=sobel, canny=canny)
    words = None if vocabulary is None else vocabularies.load(vocabulary)
    given = bank, clusters, radii, orientations, color_space
    if network:
        settings = network.agreeing(*given)
    else:
        settings = (words.settings if words else Settings()).changed(*given)
    if words and (names := set(settings.differences(words.settings)) - {"radii", "orientations"}):
        raise ValueError(f"the vocabulary was fitted with another {' and '.join(sorted(names))}")
    if Form.of(image).batch and not (sobel is None and canny is None):
        raise ValueError("sobel and canny maps belong to one image, not to a batch")
    return Options(
        network,
        words,
        settings,
        checks.fraction(scale, "scale", zero=False),
        0.5 if canny_weight is None else checks.fraction(canny_weight, "canny_weight"),
        sobel,
        canny,
        checks.integer(seed, "seed", 0),
        bgr,
        (backend, threads, device, Form.of(image).example),
    )


def _network(
    combine: str, weights: Weights | FilePath | None, **classic_only: object
) -> Weights | None:
    if checks.one_of(combine, COMBINERS, "combine") == "classic":
        if weights is not None:
            raise ValueError('weights are for combine="learned"')
        return None
    for name, value in classic_only.items():
        if value is not None:
            raise ValueError(f'{name} is for combine="classic" (--combine classic)')
    return networks.load(weights)
