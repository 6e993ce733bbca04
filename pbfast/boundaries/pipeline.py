"""pb-lite: the probability of a boundary from texture, brightness and colour gradients.

A light form of Arbelaez, Maire, Fowlkes and Malik, "Contour Detection and Hierarchical Image
Segmentation", 2011.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

from pbfast import arrays, backends, images
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats
from pbfast.boundaries import classic, learned, scaling
from pbfast.boundaries.batches import Form, on_planes
from pbfast.boundaries.cues import Cues, find_cues
from pbfast.boundaries.options import Options, pblite_options
from pbfast.boundaries.signals import LABEL_STEP
from pbfast.boundaries.signatures import keeping_tensors, with_arguments_of
from pbfast.boundaries.stages import Stages
from pbfast.boundaries.suppression import suppress

_T = TypeVar("_T")


def _cues(planes: Floats, o: Options, engine: Engine) -> Cues:
    """1 and 2. The filter bank; the texton, brightness and colour maps; Sobel and Canny."""
    planes, step = scaling.scaled(planes, o.scale, engine), LABEL_STEP if o.network else 1
    return find_cues(planes, o.settings, o.seed, step, engine, o.vocabulary, o.sobel, o.canny)


def _boundaries(cues: Cues, shape: tuple[int, ...], o: Options, engine: Engine) -> Floats:
    """3 and 4. The half-disc gradients of the maps, where they are needed, with the baselines.

    To save memory, this writes over Sobel's map, each part after its last use.
    """
    pb = cues.sobel
    if o.network:
        learned.soft_map(cues, o.network, pb, engine)
    else:
        classic.product(cues, o.settings.discs(), o.canny_weight, pb, engine)
    if pb.shape[-2:] != shape:
        return suppress(scaling.restored(pb, not o.network, shape, engine), engine, o.scale)
    return suppress(pb, engine) if o.network else pb


@keeping_tensors
@with_arguments_of(pblite_options)
def pblite(image: images.Image, **arguments: Any) -> Floats:
    """The boundaries of an image: float32 (H, W) in [0, 1], thin.

    Args:
        image: A grey, RGB or RGBA array of any real dtype and range, a PIL image, or a path.
            A tensor of (H, W), (C, H, W) or (N, C, H, W) gives one of (H, W) or (N, H, W).
        combine: Step 4. "learned" is a small network; "classic" is the published formula,
            mean(Tg, Bg, Cg) * (w * Canny + (1 - w) * Sobel).
        scale: Detect at this share of the image's size, for the coarse structure of a large
            photo. The map keeps the image's size.
        weights: For "learned": a result of `fit`, or its file. By default, the shipped ones.
        vocabulary: A result of `fit_vocabulary`, or its file, in place of k-means on this image.
        bank: (n, h, w) filters for the textons; `filter_bank()` by default.
        clusters: The numbers of texton, brightness and colour labels; (64, 16, 16) by default.
        radii: Of the half discs, in pixels; (5, 10, 15) by default.
        orientations: Of the half discs, over 180 degrees; 8 by default.
        color_space: For the colour map and the baselines: "lab" by default, "rgb" as published.
        canny_weight: For "classic": w, 0.5 by default.
        sobel, canny: For "classic": (H, W) maps, or paths, in place of the built-in baselines.
        seed: Seeds k-means.
        bgr: The array is in OpenCV's channel order.
        backend: "native", "numba", "torch" or "numpy"; by default the fastest for the device.
        device: Such as "cuda"; by default, where the image is.
        threads: By default, one for each core. The result does not depend on it.

    With "learned", the five arguments from `bank` on are those that the weights were fitted with.
    """
    options = pblite_options(image, **arguments)

    def detect(planes: Floats, engine: Engine) -> Floats:
        return _boundaries(_cues(planes, options, engine), planes.shape[-2:], options, engine)

    return cast(Floats, Form.of(image).joined(_each(detect, image, options)))


@with_arguments_of(pblite_options)
def stages(image: images.Image, **arguments: Any) -> Stages:
    """Run pb-lite and keep the result of every step. The arguments are those of `pblite`."""
    options = pblite_options(image, **arguments)

    def detect(planes: Floats, engine: Engine) -> tuple[Cues, Floats]:
        cues = _cues(planes, options, engine)
        spare = replace(cues, sobel=arrays.namespace(planes).asarray(cues.sobel, copy=True))
        return cues, _boundaries(spare, planes.shape[-2:], options, engine)

    pieces, maps = zip(*_each(detect, image, options), strict=True)
    form, engine = Form.of(image), partial(backends.choose, *options.where)
    return Stages(form.joined(maps), pieces, form, options.settings.discs(), engine)


def _each(step: Callable[[Floats, Engine], _T], image: images.Image, o: Options) -> list[_T]:
    levels = o.vocabulary.levels if o.vocabulary else None
    return on_planes(step, image, o.bgr, o.settings.color_space, backends.choose(*o.where), levels)
