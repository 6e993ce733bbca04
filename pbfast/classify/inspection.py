"""Grad-CAM and background bias of a finished run, on a user's own images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import torch
from torch import Tensor, nn

from pbfast import checks, images
from pbfast.backends.protocol import Floats
from pbfast.classify import attention
from pbfast.classify.classifier import Classifier
from pbfast.classify.data import folders, pictures
from pbfast.classify.inference import Images, Prediction, as_input, listed
from pbfast.classify.runs import Run, open_run
from pbfast.files import FilePath
from pbfast.threads import chunks

_AT_ONCE = 32


def gradcam(
    model: Run | FilePath | nn.Module,
    inputs: Images | Tensor,
    *,
    layer: str | None = None,
    target: int | str | None = None,
    network: nn.Module | None = None,
    device: object = None,
) -> Any:
    """Grad-CAM maps in [0, 1], for the predicted class or for `target`.

    A run takes images as `predict` does, and gives a list of (H, W) arrays of their sizes. Any
    module takes its own (N, C, H, W) input, and gives an (N, H, W) tensor. `layer` is by default
    the last block whose map is at least 3x3.
    """
    if isinstance(model, nn.Module):
        if not isinstance(inputs, Tensor) or inputs.ndim != 4 or isinstance(target, str):
            raise ValueError(
                "a module needs an (N, C, H, W) tensor, and a class's number as target"
            )
        if isinstance(model, Classifier):
            return attention.maps(model.network, model.normalised(inputs), layer, target)
        return attention.maps(model, inputs, layer, target)
    with torch.inference_mode(False):
        classifier = open_run(model).classifier(network, device)
    s = classifier.settings
    small = ((as_input(x, s), x.shape) for x in map(images.pixels, listed(inputs)))
    found: list[Floats] = []
    for chunk in chunks(small, _AT_ONCE):
        fitted, shapes = zip(*chunk, strict=True)
        stored = pictures.stacked(fitted, s.channels)
        heat = attention.of_stored(classifier, stored, None, layer, _number(target, s.classes))
        found += map(_enlarged, heat, shapes)
    return found


def looked_at(
    classifier: Classifier,
    pixels: pictures.Picture,
    mask: pictures.Picture | None,
    layer: str | None,
    target: int | str | None,
) -> tuple[Floats, Prediction]:
    """One image's map at its own size, and its prediction. With a mask, for the masked image."""
    s = classifier.settings
    stored = pictures.stacked([as_input(pixels, s)], s.channels)
    masks = None if mask is None else pictures.stacked([pictures.fitted_mask(mask, s.size)], 1)
    (heat,) = attention.of_stored(classifier, stored, masks, layer, _number(target, s.classes))
    confidence, label = classifier.logits(stored, masks)[0].softmax(0).max(0)
    return _enlarged(heat, pixels.shape), Prediction(None, s.classes[label], float(confidence))


def background_bias(
    run: Run | FilePath,
    inputs: FilePath | Sequence[FilePath],
    masks: FilePath,
    *,
    layer: str | None = None,
    network: nn.Module | None = None,
    device: object = None,
) -> dict[str, float]:
    """How much a run relies on backgrounds, in per cent, from image files and a folder of masks.

    It gives the share of Grad-CAM inside the masks beside their area, and the share of predictions
    that survive a swap of backgrounds. For images in class folders, it adds both accuracies.
    """
    classifier, folder = open_run(run).classifier(network, device), folders.MaskFolder(Path(masks))
    s, paths = classifier.settings, listed(inputs)

    def example(path: Path) -> tuple[pictures.Picture, pictures.Picture]:
        pixels = images.pixels(path)
        return as_input(pixels, s), pictures.fitted_mask(folder.of(path, pixels.shape), s.size)

    fitted, outlines = zip(*pictures.each(example, paths, 1), strict=True)
    names = [path.absolute().parent.name for path in paths]
    labels = torch.tensor([*map(s.classes.index, names)]) if set(names) <= set(s.classes) else None
    stored = pictures.stacked(fitted, s.channels), pictures.stacked(outlines, 1)
    return attention.bias(classifier, *stored, labels, layer)


def _number(target: int | str | None, classes: list[str]) -> int | None:
    if isinstance(target, str):
        return classes.index(checks.one_of(target, classes, "target"))
    return target


def _enlarged(heat: Tensor, shape: tuple[int, ...]) -> Floats:
    image = PIL.Image.fromarray(heat.numpy())
    return np.array(image.resize((shape[1], shape[0]), PIL.Image.Resampling.BILINEAR))
