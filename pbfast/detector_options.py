"""The arguments of `pblite` and `stages`, checked. No argument is silently ignored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from pbfast import backends, checks
from pbfast.classic import formula
from pbfast.classic.settings import Settings
from pbfast.classic.vocabulary import Vocabulary, load_vocabulary
from pbfast.files import FilePath
from pbfast.image import reading
from pbfast.image.forms import Form
from pbfast.learned.weights import Weights, load_weights
from pbfast.lines import scaling

COMBINERS = ("learned", "classic")


@dataclass(frozen=True, eq=False)
class Options:
    weights: Weights | None  # None for the classic formula
    vocabulary: Vocabulary | None  # the user's, or else the weights' own
    settings: Settings
    scale: scaling.Scale
    thin: bool
    canny_weight: float
    sobel: reading.Image | None
    canny: reading.Image | None
    seed: int
    bgr: bool
    engine_choice: backends.Choice

    @property
    def label_step(self) -> int:
        """Step 4 needs labels at every so many rows and columns."""
        return self.weights.label_step if self.weights else 1

    @property
    def threshold(self) -> float:
        """The recommended one for binary edges."""
        return self.weights.threshold if self.weights else formula.THRESHOLD


def pblite_options(
    image: reading.Image,
    *,
    combine: str = "learned",
    scale: float | str | None = None,
    thin: bool = True,
    weights: Weights | FilePath | None = None,
    vocabulary: Vocabulary | FilePath | None = None,
    bank: ArrayLike | None = None,
    clusters: Sequence[int] | None = None,
    radii: Iterable[int] | None = None,
    orientations: int | None = None,
    color_space: str | None = None,
    canny_weight: float | None = None,
    sobel: reading.Image | None = None,
    canny: reading.Image | None = None,
    seed: int = 0,
    bgr: bool = False,
    backend: str | None = None,
    device: object = None,
    threads: int | None = None,
) -> Options:
    form = Form.of(image)
    learned = _weights(combine, weights, canny_weight=canny_weight, sobel=sobel, canny=canny)
    if vocabulary is not None:
        vocabulary = load_vocabulary(vocabulary)
    given = bank, clusters, radii, orientations, color_space
    if learned:
        settings = learned.checked_settings(*given)
    else:
        settings = (vocabulary.settings if vocabulary else Settings()).changed(*given)
    if vocabulary:
        vocabulary.check_fits(settings)
    elif learned:
        vocabulary = learned.vocabulary
    if form.batch and not (sobel is None and canny is None):
        raise ValueError("sobel and canny maps belong to one image, not to a batch")
    if canny_weight is None:
        canny_weight = formula.CANNY_WEIGHT
    return Options(
        learned,
        vocabulary,
        settings,
        _scale(scale, vocabulary, learned),
        bool(thin),
        checks.fraction(canny_weight, "canny_weight"),
        sobel,
        canny,
        checks.integer(seed, "seed", 0),
        bgr,
        backends.Choice(backend, threads, device, form.example),
    )


def _scale(given: object, vocabulary: Vocabulary | None, weights: Weights | None) -> scaling.Scale:
    """A number that the user gives comes first, and then that of the frames of a video."""
    if given is None:
        given = weights.scale if weights else 1
    elif (scale := scaling.checked_scale(given)) != scaling.AUTO:
        return scale
    if vocabulary and vocabulary.scale is not None:
        return vocabulary.scale
    return scaling.checked_scale(given)


def _weights(
    combine: str, weights: Weights | FilePath | None, **classic_only: object
) -> Weights | None:
    if checks.one_of(combine, COMBINERS, "combine") == "classic":
        if weights is not None:
            raise ValueError('weights are for combine="learned"')
        return None
    for name, value in classic_only.items():
        if value is not None:
            raise ValueError(f'{name} is for combine="classic" (--combine classic)')
    return load_weights(weights)
