"""Grad-CAM and background bias of a finished run, on a user's own images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pbfast.backends import devices
from pbfast.classify.data import pictures
from pbfast.classify.data.pictures import Picture
from pbfast.classify.inspection import attention
from pbfast.classify.models.classifier import Classifier
from pbfast.classify.runs import trained_range
from pbfast.classify.runs.prediction import Images, list_images, read_input
from pbfast.classify.runs.run import Run, open_run
from pbfast.classify.runs.run_settings import RunSettings
from pbfast.files import FilePath
from pbfast.image import reading
from pbfast.labels import masks as mask_files
from pbfast.labels.left_out import read_all
from pbfast.threads import chunks

_CHUNK_IMAGES = 32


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
    the last block whose map is at least 3x3. A module may give its logits in a tuple or a dict. One
    logit stands for the classes 0 and 1.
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
    settings = classifier.settings
    loaded = (read_input(image, classifier) for image in list_images(inputs))
    found: list[NDArray[np.float32]] = []
    for chunk in chunks(loaded, _CHUNK_IMAGES):
        resized, shapes = zip(*chunk, strict=True)
        stored = pictures.stacked(resized, settings.channels)
        heat = attention.of_stored(classifier, stored, None, layer, target)
        found += (enlarged(*pair, settings) for pair in zip(heat, shapes, strict=True))
    return found


@devices.memory_errors()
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
    classifier = open_run(run).classifier(network, device)
    settings, size = classifier.settings, classifier.settings.size
    finder = mask_files.MaskFinder.in_folder(Path(masks))
    paths = list_images(inputs)

    def read(path: Path) -> tuple[Picture, Picture]:
        pixels = reading.pixels(path)
        mask = pictures.resized_mask(finder.required(path, pixels), size, settings.keep_shape)
        return trained_range.as_input(pixels, classifier, str(path)), mask

    resized, resized_masks = zip(*read_all(read, paths, 1), strict=True)
    folder_names = [path.absolute().parent.name for path in paths]
    labels = None
    if set(folder_names) <= set(settings.classes):
        labels = torch.tensor([settings.classes.index(name) for name in folder_names])
    stored = pictures.stacked(resized, settings.channels)
    stored_masks, logits = pictures.stacked(resized_masks, 1), classifier.logits(stored)
    return attention.bias(classifier, stored, stored_masks, labels, logits, layer)


def enlarged(heat: Tensor, shape: tuple[int, ...], settings: RunSettings) -> NDArray[np.float32]:
    if settings.keep_shape:
        heat = heat[pictures.place(shape, settings.size)]
        heat = heat / heat.max().clamp(min=torch.finfo().tiny)
    image = PIL.Image.fromarray(heat.numpy())
    return np.array(image.resize((shape[1], shape[0]), PIL.Image.Resampling.BILINEAR))
