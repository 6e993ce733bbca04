"""The detector: it prepares a picture, runs a method on it, and thins the map.

The methods are `classic.formula.Classic` and `learned.probabilities.Learned`.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from pbfast import arrays, backends, checks
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats
from pbfast.classic.formula import Classic
from pbfast.classic.stages import Stages
from pbfast.classic.vocabulary import Vocabulary, load_vocabulary
from pbfast.files import FilePath
from pbfast.image import pieces, reading, resizing
from pbfast.image.formats.bands import Bands, checked_bands
from pbfast.image.reading import Image, Picture
from pbfast.image.value_range import ValueRange
from pbfast.learned import refining
from pbfast.learned.probabilities import Learned
from pbfast.learned.weights import Weights, load_weights
from pbfast.lines import scales, thinning, tracing

COMBINERS = ("learned", "classic")

_T = TypeVar("_T")


class Detection(NamedTuple):
    """What a method found in a picture, or in a piece of a batch."""

    picture: Picture
    coarsest: scales.Octave
    strength: Array  # (h, w) at the finest scale, not yet thinned
    is_thin: bool  # its lines are a pixel wide already


@dataclass(frozen=True, eq=False, kw_only=True)
class Detector:
    """The options of `pblite`, checked and loaded once. Call it with an image.

    Args:
        combine: Step 4. "learned" is a network; "classic" is the published formula,
            mean(Tg, Bg, Cg) * (w * Canny + (1 - w) * Sobel).
        scale: Detect at this multiple of the image's size, up to 4; the map keeps the image's
            size. "auto" blends the octaves from a photo's size to the full one. The
            default is the vocabulary's scale, or else the weights' own ("auto" for the shipped
            ones), or 1 with "classic".
        thin: False gives wide, bright, soft edges, in which the best threshold lies at 0.5.
        weights: For "learned": "accurate", a result of `fit`, or its file. By default, the
            shipped ones.
        vocabulary: A result of `fit_vocabulary`, or its file, in place of k-means on this image
            or of the weights' own.
        bank: (n, h, w) filters for the textons; `filter_bank()` by default.
        clusters: The numbers of texton, brightness and colour labels; (64, 16, 16) by default.
        radii: Of the half discs, in pixels; (5, 10, 15) by default.
        orientations: Of the half discs, over 180 degrees; 8 by default.
        color_space: For the colour map and the baselines: "lab" by default, "rgb" as published.
        canny_weight: For "classic": w, 0.5 by default.
        sobel, canny: For "classic": (H, W) maps, or paths, in place of the built-in baselines.
        seed: Seeds k-means, where no vocabulary takes its place.
        bgr: The array is in OpenCV's channel order.
        bands: The band to take as grey, or those for red, green and blue, counted from 1 as in
            GDAL. The image may then have any number.
        value_range: The values of black and white, in place of the range found in the image.
        nodata: The value of pixels that hold no measurement, which may be NaN. They get no outline.
        backend: "native", "numba", "torch" or "numpy"; by default the fastest for the device.
        device: Such as "cuda"; by default, where the image is.
        threads: By default, one for each core. The result does not depend on it.

    With "learned", the five arguments from `bank` on are those that the weights were fitted with.
    """

    combine: str = "learned"
    scale: float | str | None = None
    thin: bool = True
    weights: Weights | FilePath | None = None
    vocabulary: Vocabulary | FilePath | None = None
    bank: ArrayLike | None = None
    clusters: Sequence[int] | None = None
    radii: Iterable[int] | None = None
    orientations: int | None = None
    color_space: str | None = None
    canny_weight: float | None = None
    sobel: Image | None = None
    canny: Image | None = None
    seed: int = 0
    bgr: bool = False
    bands: Bands | None = None
    value_range: tuple[float, float] | None = None
    nodata: float | None = None
    backend: str | None = None
    device: object = None
    threads: int | None = None

    method: Classic | Learned = field(init=False, repr=False)
    working_scale: scales.Scale = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.radii, Iterable):  # it may be read only once
            object.__setattr__(self, "radii", tuple(self.radii))
        if self.bands is not None:
            object.__setattr__(self, "bands", checked_bands(self.bands))
            if self.bgr:
                raise ValueError("bands gives the order of the channels: leave out bgr")
        if self.value_range is not None:
            object.__setattr__(
                self, "value_range", checks.interval(self.value_range, "value_range")
            )
        if self.nodata is not None:
            object.__setattr__(self, "nodata", checks.number(self.nodata, "nodata"))
        object.__setattr__(self, "method", self._resolved_method())
        object.__setattr__(self, "working_scale", self._resolved_scale())

    @overload
    def __call__(self, image: pieces.Tensor) -> pieces.Tensor: ...
    @overload
    def __call__(self, image: Image) -> Floats: ...
    def __call__(self, image: Any) -> Array:
        """The boundaries of an image, as from `pblite`."""
        engine = self.engine(image)
        if arrays.is_tensor(image) or engine.takes_tensors:
            return pieces.joined(self.each(image, self.finished), image)
        return self.finished(self.detect(image, engine), engine)

    def picture(self, image: Image, engine: Engine) -> Picture:
        """The image as 8-bit RGB, with its no-data."""
        known = self.method.vocabulary.value_range if self.method.vocabulary else None
        if self.value_range:
            known = ValueRange.between(*self.value_range)
        image = reading.with_bands(image, self.bands)
        return reading.picture(image, self.bgr, engine, known, self.nodata)

    def detect(self, image: Image, engine: Engine) -> Detection:
        """Prepare the picture, and run the method."""
        picture = self.picture(image, engine)
        octaves = scales.octaves(picture.pixels, self.working_scale)
        if isinstance(self.method, Classic):
            self.method.check_supplied(picture.pixels, octaves[0].pixels)
        strength = self.method(octaves[0].pixels, engine)
        if len(octaves) == 1:
            return Detection(picture, octaves[0], strength, self.method.is_thin)
        strength = self._wide(strength, engine)
        for octave in octaves[1:]:
            strength = self._with_finer(strength, octave, engine)
        return Detection(picture, octaves[0], strength, is_thin=False)

    def finished(self, found: Detection, engine: Engine) -> Array:
        """Thin the map, or else brighten it, at the picture's own size."""
        (pixels, no_data), _, strength, is_thin = found
        shape = pixels.shape[-3:-1]
        if not self.thin:
            wide = thinning.widened(strength, engine) if is_thin else strength
            pb = resizing.resized(thinning.brightened(wide, self.threshold), shape)
        elif strength.shape[-2:] != shape:
            pb = tracing.thin_at_full_size(strength, is_thin, pixels, engine)
        elif is_thin:
            pb = strength
        else:
            pb = thinning.suppress(strength, engine, scales.cleaning(shape, self.working_scale))
        if no_data is not None:
            pb[no_data] = 0
        return pb

    def stages(self, image: Image) -> Stages:
        """The result of every step, as from `stages`."""

        def kept(found: Detection, engine: Engine) -> tuple[Array, Array, float]:
            pixels, scale, *_ = found.coarsest
            # The user's pixels may change before a step is read.
            return self.finished(found, engine), arrays.copy(pixels), scale

        maps, working, (scale, *_) = zip(*self.each(image, kept), strict=True)
        pb = pieces.joined(maps, image)
        used = (scale,) * len(pb) if pieces.is_batch(image) else scale
        return Stages(pb, used, working, self.method, (self.backend, self.threads, self.device))

    @property
    def threshold(self) -> float:
        """The best one for binary edges, from the thin map."""
        return self.method.threshold

    def engine(self, image: object = None) -> Engine:
        return backends.choose(self.backend, self.threads, self.device, image)

    def each(self, image: Image, finish: Callable[[Detection, Engine], _T]) -> list[_T]:
        """What `finish` makes of the detection in an image, or in each piece of a batch."""

        def whole(piece: Image, engine: Engine) -> _T:
            return finish(self.detect(piece, engine), engine)

        return pieces.each(whole, image, self.engine(image))

    def given_options(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        values = ((one, getattr(self, one.name)) for one in fields(self) if one.init)
        return {
            one.name: value
            for one, value in values
            if value is not one.default and not (np.isscalar(value) and value == one.default)
        }

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the weights for itself."""
        return partial(Detector, **self.given_options()), ()

    def _with_finer(self, coarse: Array, octave: scales.Octave, engine: Engine) -> Array:
        """The map of this octave and all coarser ones. A refiner does the large octaves' work."""
        refiner = self.method.refiner if octave.refined else None
        if refiner and octave.refined == 1:
            return refining.refined(coarse, octave.pixels, refiner, engine)
        fine = self._wide(self.method(octave.pixels, engine), engine)
        both = scales.blend(coarse, fine, octave.share, engine)
        if refiner:
            both += octave.refined * (
                refining.refined(coarse, octave.pixels, refiner, engine) - both
            )
        return both

    def _wide(self, strength: Array, engine: Engine) -> Array:
        """The thin lines of two octaves would not meet."""
        return thinning.widened(strength, engine) if self.method.is_thin else strength

    def _resolved_method(self) -> Classic | Learned:
        vocabulary = None if self.vocabulary is None else load_vocabulary(self.vocabulary)
        settings = self.bank, self.clusters, self.radii, self.orientations, self.color_space
        seed = checks.integer(self.seed, "seed", 0)
        if checks.one_of(self.combine, COMBINERS, "combine") == "classic":
            if self.weights is not None:
                raise ValueError('weights are for combine="learned"')
            return Classic.of(settings, vocabulary, seed, self.canny_weight, self.sobel, self.canny)
        for name in ("canny_weight", "sobel", "canny"):
            if getattr(self, name) is not None:
                raise ValueError(f'{name} is for combine="classic" (--combine classic)')
        weights = load_weights(self.weights)
        weights.check_settings(*settings)
        if vocabulary:
            vocabulary.check_fits(weights.settings)
        return Learned(weights, vocabulary or weights.vocabulary, seed)

    def _resolved_scale(self) -> scales.Scale:
        """A number that the user gives comes first, and then that of the frames of a video."""
        given = self.method.usual_scale if self.scale is None else scales.checked_scale(self.scale)
        stored = self.method.vocabulary and self.method.vocabulary.scale
        return stored if stored and self.scale in (None, scales.AUTO) else given


_OPTIONS = inspect.signature(Detector).parameters


def detector_for(
    caller: str, options: Mapping[str, Any], given: Detector | None = None
) -> Detector:
    """The detector of a public function that takes these options, or a detector in their place."""
    if unknown := options.keys() - _OPTIONS.keys():
        raise TypeError(f"{caller}() got an unexpected keyword argument {min(unknown)!r}")
    if given is None:
        return Detector(**options)
    if not isinstance(given, Detector):
        raise TypeError(f"{caller}() takes a pbfast.Detector as its detector, not {given!r}")
    return replace(given, **options) if options else given


def _showing_options(function: _T) -> _T:
    """For `help` and for editors, which then list the detector's options."""
    shown: Any = function
    signature = inspect.signature(shown)
    parameters = [signature.parameters["image"], *_OPTIONS.values()]
    shown.__signature__ = signature.replace(parameters=parameters)
    shown.__doc__ = (shown.__doc__ or "") + (Detector.__doc__ or "").partition("\n")[2]
    return function


@pieces.keeping_tensors_with(Detector)
@_showing_options
def pblite(image: Image, **options: Any) -> Array:
    """The boundaries of an image: float32 (H, W) in [0, 1], thin.

    The image is a grey, RGB or RGBA array of any real dtype and range, a PIL image, or a path.
    A tensor of (H, W), (C, H, W) or (N, C, H, W) gives one of (H, W) or (N, H, W).
    """
    return detector_for("pblite", options)(image)


@_showing_options
def stages(image: Image, **options: Any) -> Stages:
    """Run pb-lite as `pblite` does, and keep the result of every step.\n"""
    return detector_for("stages", options).stages(image)
