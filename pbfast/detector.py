"""pb-lite: the probability of a boundary from texture, brightness and colour gradients.

A light form of Arbelaez, Maire, Fowlkes and Malik, "Contour Detection and Hierarchical Image
Segmentation", 2011. `find_boundaries` is the method; the rest brings users' images to it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, groupby
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from pbfast import arrays
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.backends.protocol import SeparableBank
from pbfast.classic import baselines, formula, gradients, textons
from pbfast.classic.stages import Stages, Steps
from pbfast.classic.vocabulary import Vocabulary
from pbfast.detector_options import Options, pblite_options
from pbfast.files import FilePath
from pbfast.image import reading
from pbfast.image.forms import Form, keeping_tensors, on_levels
from pbfast.image.stretching import level_planes
from pbfast.learned import probabilities
from pbfast.learned.weights import Weights
from pbfast.lines import scaling, thinning

_T = TypeVar("_T")


def find_boundaries(levels: Array, options: Options, engine: Engine) -> Steps:
    """The method, on uint8 (H, W, 3). The map that it ends with is yet to be thinned."""
    settings, weights, vocabulary = options.settings, options.weights, options.vocabulary
    planes = level_planes(levels, settings.color_space, engine)

    # 1. The filter bank, as a few separable filters that keep the distances between its responses.
    bank = vocabulary.bank if vocabulary else settings.projection()

    # 2. The texton, brightness and colour maps; and the Sobel and Canny baselines.
    edges, centres = _baselines_and_centres(planes, bank, options, engine)
    labels = textons.assign(planes, bank, centres, options.label_step, engine)

    if weights:
        # 3. The half-disc gradients Tg, Bg and Cg, on a grid.
        chi_squared = gradients.on_grid(labels, settings.discs(options.label_step), engine)
        # 4. A network weighs them.
        signals = probabilities.Signals(levels, planes, edges, chi_squared)
        strength = probabilities.probabilities(signals, weights, engine)
    else:
        assert edges is not None
        del planes  # the largest array
        # 3 and 4. The weighted baselines, times the mean gradient wherever they are not 0.
        baseline = formula.weighted(edges, options.canny_weight, engine)
        strength = gradients.times_mean(baseline, labels, settings.discs(), engine)
    return Steps(levels, bank, centres, labels, edges, strength)


def _baselines_and_centres(
    planes: Array, bank: SeparableBank, options: Options, engine: Engine
) -> tuple[baselines.Baselines | None, textons.Centres]:
    """k-means is serial, so the baselines run beside it, if step 4 needs them."""

    def find_baselines() -> baselines.Baselines:
        return baselines.both(planes, options.sobel, options.canny, engine)

    def fit_centres() -> textons.Centres:
        if options.vocabulary:
            return options.vocabulary.centres
        return textons.fit(planes, bank, options.settings.clusters, options.seed, engine)

    if options.weights and not options.weights.reads_baselines:
        return None, fit_centres()
    return engine.together(find_baselines, fit_centres)


@keeping_tensors
def pblite(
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
) -> Array:
    """The boundaries of an image: float32 (H, W) in [0, 1], thin.

    Args:
        image: A grey, RGB or RGBA array of any real dtype and range, a PIL image, or a path.
            A tensor of (H, W), (C, H, W) or (N, C, H, W) gives one of (H, W) or (N, H, W).
        combine: Step 4. "learned" is a network; "classic" is the published formula,
            mean(Tg, Bg, Cg) * (w * Canny + (1 - w) * Sobel).
        scale: Detect at this multiple of the image's size, up to 4; the map keeps the image's
            size. "auto" reduces a large picture, unless it is a field of small objects. The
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
        backend: "native", "numba", "torch" or "numpy"; by default the fastest for the device.
        device: Such as "cuda"; by default, where the image is.
        threads: By default, one for each core. The result does not depend on it.

    With "learned", the five arguments from `bank` on are those that the weights were fitted with.
    """
    options = pblite_options(**locals())

    def detect(levels: Array, scale: float, engine: Engine) -> Array:
        strength = _at_scale(levels, scale, options, engine).strength
        return _finished(strength, levels, options, engine)

    return Form.of(image).joined(*_on_levels(detect, image, options))


def stages(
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
) -> Stages:
    """Run pb-lite and keep the result of every step. The arguments are those of `pblite`."""
    options = pblite_options(**locals())

    def detect(levels: Array, scale: float, engine: Engine) -> tuple[Steps, Array, list[float]]:
        steps = _at_scale(levels, scale, options, engine)
        steps = replace(steps, levels=arrays.copy(steps.levels))  # the user's pixels may change
        pb = _finished(steps.strength, levels, options, engine)
        return steps, pb, [scale] * prod(levels.shape[:-3])

    results, no_data = _on_levels(detect, image, options)
    pieces, pb, scales = zip(*results, strict=True)
    form = Form.of(image)
    used = tuple(chain.from_iterable(scales)) if form.batch else scales[0][0]
    return Stages(
        form.joined(pb, no_data), used, pieces, form, options.settings, options.engine_choice
    )


class Unthinned(NamedTuple):
    strength: Array  # (h, w), at the working scale, with ridges a few pixels wide
    levels: Array  # the picture as uint8 (H, W, 3), at its own size
    threshold: float  # the recommended one for `strength`
    no_data: Array | None = None  # bool (H, W), if some pixels have no data


def unthinned(image: reading.Image, **arguments: Any) -> Unthinned:
    """What regions are grown from, as NumPy arrays. The arguments are those of `pblite`."""
    options = pblite_options(image, **arguments)
    if Form.of(image).batch:
        raise ValueError("give one image, not a batch")

    def detect(levels: Array, scale: float, engine: Engine) -> Unthinned:
        strength = _at_scale(levels, scale, options, engine).strength
        if not options.weights:
            strength = thinning.widened(strength, engine)
        return Unthinned(arrays.on_host(strength), arrays.on_host(levels), options.threshold)

    (found,), no_data = _on_levels(detect, image, options)
    if no_data is None:
        return found
    no_data = arrays.on_host(no_data)
    rows, columns = (
        ((np.arange(cells) + 0.5) * (pixels / cells)).astype(int)
        for cells, pixels in zip(found.strength.shape, no_data.shape, strict=True)
    )
    found.strength[no_data[np.ix_(rows, columns)]] = 0
    return found._replace(no_data=no_data)


def _on_levels(
    step: Callable[[Array, float, Engine], _T], image: reading.Image, options: Options
) -> tuple[list[_T], Array | None]:
    """The step's results for an image, or for pieces of a batch that each have one scale."""

    def at_chosen_scales(levels: Array, engine: Engine) -> list[_T]:
        if levels.ndim == 3:
            return [step(levels, scaling.for_picture(levels, options.scale), engine)]
        results, first = [], 0
        for scale, alike in groupby(scaling.for_picture(one, options.scale) for one in levels):
            count = len(list(alike))
            results.append(step(levels[first : first + count], scale, engine))
            first += count
        return results

    known = options.vocabulary.levels if options.vocabulary else None
    engine = options.engine_choice.engine()
    pieces, no_data = on_levels(at_chosen_scales, image, options.bgr, engine, known)
    return list(chain.from_iterable(pieces)), no_data


def _at_scale(levels: Array, scale: float, options: Options, engine: Engine) -> Steps:
    working = scaling.scaled(levels, scale, engine)
    sobel = baselines.supplied(options.sobel, "sobel", levels, working, engine)
    canny = baselines.supplied(options.canny, "canny", levels, working, engine)
    return find_boundaries(working, replace(options, sobel=sobel, canny=canny), engine)


def _finished(strength: Array, levels: Array, options: Options, engine: Engine) -> Array:
    """Thin or soft, at the picture's own size."""
    shape, is_thin = levels.shape[-3:-1], not options.weights
    if not options.thin:
        wide = thinning.widened(strength, engine) if is_thin else strength
        return scaling.resized(thinning.brightened(wide, options.threshold), shape, engine)
    if strength.shape[-2:] != shape:
        return scaling.thin_at_full_size(strength, is_thin, levels, engine)
    return strength if is_thin else thinning.suppress(strength, engine)
