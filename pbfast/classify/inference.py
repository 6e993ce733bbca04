"""Classifying a user's own images with a finished run."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from pbfast import decoding, files, images
from pbfast.classify.classifier import Classifier
from pbfast.classify.data import pictures
from pbfast.classify.runs import Run, open_run
from pbfast.classify.settings import Settings
from pbfast.files import FilePath
from pbfast.threads import chunks

Images = images.Image | Sequence[images.Image]

_AT_ONCE = 256


class Prediction(NamedTuple):
    path: Path | None  # None for an array
    label: str
    confidence: float


def predict(
    run: Run | FilePath, inputs: Images, *, network: nn.Module | None = None, device: object = None
) -> list[Prediction]:
    """The class of an image, of each in a list, or of each under a folder.

    `network` is needed where the run trained your own module.
    """
    results = list(predictions(open_run(run).classifier(network, device), listed(inputs)))
    for result in results:
        if isinstance(result, Exception):
            raise result
    return [result for result in results if isinstance(result, Prediction)]


def predictions(
    classifier: Classifier, given: Iterable[images.Image]
) -> Iterator[Prediction | Exception]:
    """An image that cannot be read gives its error, and the others go on."""
    s = classifier.settings
    for chunk in chunks(given, _AT_ONCE):
        paths, fitted = [], []
        for image in chunk:
            path = image if isinstance(image, Path) else None
            try:
                name = str(path or "the image")
                fitted.append(as_input(images.pixels(image, name=name), s, name))
                paths.append(path)
            except (OSError, ValueError) as error:
                yield error
        if fitted:
            confidences, labels = (
                classifier.logits(pictures.stacked(fitted, s.channels)).softmax(1).max(1)
            )
            yield from map(Prediction, paths, (s.classes[i] for i in labels), confidences.tolist())


def as_input(
    pixels: pictures.Picture, settings: Settings, name: str = "the image"
) -> pictures.Picture:
    """A run on 8-bit images takes one picture alike in 0-1, 0-255 or 0-65535, in any dtype."""
    if settings.eight_bit and pixels.dtype != np.uint8:
        pixels = pixels / images.full_scale(pixels, name)
    return pictures.fitted(pixels, settings.size)


def listed(inputs: Any) -> list[Any]:
    """Each image, with folders opened and paths as they were given."""
    found: list[Any] = []
    for one in (
        inputs if isinstance(inputs, list | tuple) or getattr(inputs, "ndim", 0) == 4 else [inputs]
    ):
        if not isinstance(one, str | os.PathLike):
            found.append(one)
        elif not Path(one).is_dir():
            found.append(Path(one))
        elif inside := files.under(Path(one), decoding.suffixes()):
            found += inside
        else:
            raise ValueError(f"no images in {one}")
    return found
