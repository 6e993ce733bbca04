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
    return [looked_at(classifier, images.pixels(x), None, layer, target)[0] for x in listed(inputs)]


def looked_at(
    classifier: Classifier,
    pixels: pictures.Picture,
    mask: pictures.Picture | None,
    layer: str | None,
    target: int | str | None,
) -> tuple[Floats, Prediction]:
    """One image's map at its own size, and its prediction. With a mask, for the masked image."""
    s = classifier.settings
    number = (
        s.classes.index(checks.one_of(target, s.classes, "target"))
        if isinstance(target, str)
        else target
    )
    stored = pictures.stacked([as_input(pixels, s)], s.channels)
    masks = None if mask is None else pictures.stacked([pictures.fitted_mask(mask, s.size)], 1)
    (heat,) = attention.of_stored(classifier, stored, masks, layer, number).numpy()
    confidence, label = classifier.logits(stored, masks)[0].softmax(0).max(0)
    full = PIL.Image.fromarray(heat).resize(
        (pixels.shape[1], pixels.shape[0]), PIL.Image.Resampling.BILINEAR
    )
    return np.array(full), Prediction(None, s.classes[label], float(confidence))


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
