"""Classifying a user's own images with a finished run."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from pbfast import files
from pbfast.classify.data import pictures
from pbfast.classify.data.pictures import Picture
from pbfast.classify.models.classifier import Classifier
from pbfast.classify.runs import trained_range
from pbfast.classify.runs.run import Run, open_run
from pbfast.files import FilePath
from pbfast.image import formats, reading
from pbfast.threads import chunks

Images = reading.Image | Sequence[reading.Image]

_CHUNK_IMAGES = 256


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
    classifier = open_run(run).shared_classifier(network, device)
    found = []
    for result in predictions(classifier, list_images(inputs)):
        if isinstance(result, Exception):
            raise result
        found.append(result)
    return found


def predictions(
    classifier: Classifier, inputs: Iterable[reading.Image]
) -> Iterator[Prediction | Exception]:
    """An image that cannot be read gives its error, and the others go on."""
    settings = classifier.settings
    for chunk in chunks(inputs, _CHUNK_IMAGES):
        paths, resized = [], []
        for image in chunk:
            try:
                resized.append(read_input(image, classifier)[0])
            except (OSError, ValueError) as error:
                yield error
            else:
                paths.append(image if isinstance(image, Path) else None)
        if not resized:
            continue
        logits = classifier.logits(pictures.stacked(resized, settings.channels))
        confidences, labels = logits.softmax(1).max(1)
        for path, label, confidence in zip(paths, labels, confidences, strict=True):
            yield Prediction(path, settings.classes[label], float(confidence))


def read_input(image: reading.Image, classifier: Classifier) -> tuple[Picture, tuple[int, ...]]:
    """The image at the network's size and in its range of values, and its original shape."""
    name = "the image"
    if isinstance(image, Path):
        name = str(image)
        if failure := files.unreadable(image):
            raise ValueError(failure)
    pixels = reading.pixels(image, name=name)
    return trained_range.as_input(pixels, classifier, name), pixels.shape


def list_images(inputs: Any, on_failure: Callable[[str], object] | None = None) -> list[Any]:
    """Each image, with folders opened and paths as they were given.

    What cannot be read in a folder is a ValueError, unless `on_failure` takes its message.
    """
    if not isinstance(inputs, list | tuple) and getattr(inputs, "ndim", 0) != 4:
        inputs = [inputs]
    found: list[Any] = []
    for one in inputs:
        if not isinstance(one, str | os.PathLike):
            found.append(one)
        elif Path(one).is_dir():
            found += _images_under(Path(one), on_failure)
        else:
            found.append(Path(one))
    return found


def _images_under(folder: Path, on_failure: Callable[[str], object] | None) -> list[Path]:
    if on_failure is None:
        paths = files.under(folder, formats.suffixes())
    else:
        listing = files.listing(folder, formats.suffixes())
        paths = listing.files
        for failure in listing.failures + listing.loops:
            on_failure(failure)
    if not paths:
        raise ValueError(f"no images in {folder}")
    return paths
