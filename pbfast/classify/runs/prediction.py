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
OnFailure = Callable[[Exception], object]  # is told of each file that cannot be read

_CHUNK_IMAGES = 256


def _refuse(error: Exception) -> None:
    raise error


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
    return list(predictions(classifier, list_images(inputs)))


def predictions(
    classifier: Classifier, inputs: Iterable[reading.Image], on_failure: OnFailure = _refuse
) -> Iterator[Prediction]:
    settings = classifier.settings

    def readable() -> Iterator[tuple[Path | None, Picture]]:
        for image in inputs:
            try:
                yield image if isinstance(image, Path) else None, read_input(image, classifier)[0]
            except (OSError, ValueError) as error:
                on_failure(error)

    for chunk in chunks(readable(), _CHUNK_IMAGES):
        paths, resized = zip(*chunk, strict=True)
        logits = classifier.logits(pictures.stacked(resized, settings.channels))
        for path, confidence, label in zip(paths, *logits.softmax(1).max(1), strict=True):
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


def list_images(inputs: Any, on_failure: OnFailure = _refuse) -> list[Any]:
    """Each image, with folders opened and paths as they were given."""
    if not isinstance(inputs, list | tuple) and getattr(inputs, "ndim", 0) != 4:
        inputs = [inputs]
    found: list[Any] = []
    for one in inputs:
        if not isinstance(one, str | os.PathLike):
            found.append(one)
        elif not Path(one).is_dir():
            found.append(Path(one))
        else:
            listing = files.listing(Path(one), formats.suffixes())
            for failure in listing.failures:
                on_failure(ValueError(failure))
            for loop in listing.loops:  # they hide no file
                files.log.warning("%s", loop)
            if not listing.files:
                raise ValueError(f"no images in {one}")
            found += listing.files
    return found
