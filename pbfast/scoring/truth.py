"""Ground truth: one boundary map for each annotator of an image."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from pbfast import images
from pbfast.files import FilePath
from pbfast.scoring._matching import thin

# One annotator's map, a BSDS .mat file of several, a stack of maps, or a list of any of these.
Truth = images.Image | Sequence[images.Image]

_WIDEST_BRUSH = 10  # pixels


def paired(
    given: Iterable[images.Image], truths: Iterable[Truth]
) -> list[tuple[images.Image, Truth]]:
    if isinstance(given, str | os.PathLike) or isinstance(truths, str | os.PathLike):
        raise ValueError("give lists, with an entry for each image, not a single path")
    given, truths = list(given), list(truths)
    if not given or len(given) != len(truths):
        raise ValueError(f"there are {len(given)} images, and ground truth for {len(truths)}")
    return list(zip(given, truths, strict=True))


@contextmanager
def named(image: images.Image, index: int) -> Iterator[None]:
    """Say which image an error is about."""
    try:
        yield
    except ValueError as error:
        name = image if isinstance(image, str | os.PathLike) else f"image {index}"
        raise ValueError(f"{name}: {error}") from error


def annotators(truth: Truth, shape: tuple[int, ...], regions: bool) -> list[NDArray[np.bool_]]:
    """`boundaries`, checked against the shape of the image."""
    found = boundaries(truth, regions)
    if not found:
        raise ValueError("it has no ground truth")
    for lines in found:
        if lines.shape != shape:
            raise ValueError(f"it has shape {shape}, but its ground truth has {lines.shape}")
    return found


def boundaries(truth: Truth, regions: bool = False) -> list[NDArray[np.bool_]]:
    """Each annotator's bool (H, W) map. With `regions`, images are label maps."""
    if isinstance(truth, str | os.PathLike):
        if Path(truth).suffix.lower() == ".mat":
            return _read_mat(truth)
    elif not isinstance(truth, PIL.Image.Image) and not _is_one_map(truth):
        parts: Any = truth
        return [found for part in parts for found in boundaries(part, regions)]
    one: Any = truth
    return [_borders(images.pixels(one, name="the label map")) if regions else _lines(one)]


def _is_one_map(truth: Any) -> bool:
    if isinstance(truth, list | tuple):
        return len(truth) > 0 and isinstance(truth[0], list | tuple) and np.ndim(truth[0]) == 1
    return np.ndim(truth) != 3 or np.shape(truth)[2] <= 4


def _lines(image: images.Image) -> NDArray[np.bool_]:
    strength = images.strength(image, "ground-truth")
    lines = strength > strength.max() / 2
    # Predictions are thinned, so a line drawn with a wide brush could never be matched in full.
    solid = lines[1:, 1:] & lines[1:, :-1] & lines[:-1, 1:] & lines[:-1, :-1]
    thinned = thin(lines) if solid.sum() > lines.sum() / 10 else lines
    if lines.mean() > 0.5 or lines.sum() > _WIDEST_BRUSH * thinned.sum():
        raise ValueError(
            "its ground truth has filled white areas: give white lines on black, "
            "or masks and label maps with regions=True (--regions)"
        )
    return thinned


def _borders(labels: NDArray[Any]) -> NDArray[np.bool_]:
    borders = np.zeros(labels.shape[:2], bool)
    borders[:-1] = (labels[1:] != labels[:-1]).any(2)
    borders[:, :-1] |= (labels[:, 1:] != labels[:, :-1]).any(2)
    return thin(borders)


def _read_mat(path: FilePath) -> list[NDArray[np.bool_]]:
    from scipy.io import loadmat

    with Path(path).open("rb") as file:
        try:
            return [cell["Boundaries"][0, 0] != 0 for cell in loadmat(file)["groundTruth"].ravel()]
        except Exception as error:  # SciPy raises a dozen types for damaged files
            raise ValueError(
                f"{path} is not a BSDS file with groundTruth.Boundaries: {error}"
            ) from error
