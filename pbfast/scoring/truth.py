"""Ground truth, in the forms in which it is published, as a boundary map for each annotator."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from pbfast.files import FilePath
from pbfast.image import reading
from pbfast.image.formats import matrices
from pbfast.scoring import labels, lines

# One annotator's map, their mean, a .mat file, a stack of maps, or a list of any of these.
Truth = reading.Image | Sequence[reading.Image]


def paired(
    given: Iterable[reading.Image], truths: Iterable[Truth]
) -> list[tuple[reading.Image, Truth]]:
    if isinstance(given, str | os.PathLike) or isinstance(truths, str | os.PathLike):
        raise ValueError("give lists, with an entry for each image, not a single path")
    given, truths = list(given), list(truths)
    if not given or len(given) != len(truths):
        raise ValueError(f"there are {len(given)} images, and ground truth for {len(truths)}")
    return list(zip(given, truths, strict=True))


@contextmanager
def named(image: reading.Image, index: int) -> Iterator[None]:
    """Say which image an error is about."""
    try:
        yield
    except ValueError as error:
        name = image if isinstance(image, str | os.PathLike) else f"image {index}"
        raise ValueError(f"{name}: {error}") from error


def boundaries(truth: Truth, regions: bool = False) -> list[NDArray[np.bool_]]:
    """Each annotator's bool (H, W) map. With `regions`, images are label maps."""
    return [one for drawing in _drawings(truth, regions) for one in lines.separated(drawing)]


def annotators(truth: Truth, shape: tuple[int, ...], regions: bool) -> list[NDArray[np.bool_]]:
    """`boundaries`, checked against the shape of the image."""
    return _checked(boundaries(truth, regions), shape)


def annotators_mean(truth: Truth, shape: tuple[int, ...], regions: bool) -> NDArray[np.float32]:
    """(H, W): the share of the annotators who drew each pixel."""
    drawings = _checked(list(_drawings(truth, regions)), shape)
    return np.asarray(np.mean(drawings, axis=0, dtype=np.float32))


def _checked(maps: list[NDArray[Any]], shape: tuple[int, ...]) -> list[NDArray[Any]]:
    if not maps:
        raise ValueError("it has no ground truth")
    for one in maps:
        if one.shape != shape:
            raise ValueError(f"it has shape {shape}, but its ground truth has {one.shape}")
    return maps


def _drawings(truth: Any, regions: bool) -> Iterator[NDArray[Any]]:
    """(H, W) maps: bool for one annotator, and floating-point for a mean of several."""
    if isinstance(truth, str | os.PathLike) and Path(truth).suffix.lower() == ".mat":
        yield from _of_mat_file(truth, regions)
    elif isinstance(truth, str | os.PathLike) and Path(truth).suffix.lower() == ".npy":
        yield from _drawings(matrices.read(truth), regions)
    elif _is_one_map(truth):
        yield labels.borders(truth) if regions else lines.drawn(truth)
    else:
        for part in truth:
            yield from _drawings(part, regions)


def _is_one_map(truth: Any) -> bool:
    if isinstance(truth, str | os.PathLike | PIL.Image.Image):
        return True
    if isinstance(truth, list | tuple):
        return len(truth) > 0 and isinstance(truth[0], list | tuple) and np.ndim(truth[0]) == 1
    return np.ndim(truth) != 3 or np.shape(truth)[2] <= 4


def _of_mat_file(path: FilePath, regions: bool) -> Iterator[NDArray[Any]]:
    variables = matrices.variables(path)
    if "groundTruth" in variables:
        return _of_matlab_value(variables["groundTruth"], regions)
    nested = [value for value in variables.values() if value.dtype.kind in "OV"]
    if len(nested) == 1:
        return _of_matlab_value(nested[0], regions)
    return _of_matlab_value(matrices.only_matrix(variables, path), regions)


def _of_matlab_value(value: Any, regions: bool) -> Iterator[NDArray[Any]]:
    """A matrix, a stack or cell array of them, or structures as in BSDS and SBD."""
    value = matrices.full(value)
    fields = value.dtype.names or ()
    if "Boundaries" in fields:
        for stored in value["Boundaries"].ravel():
            if stored.dtype.kind == "O":  # SBD has a map for each class of object
                stored = sum(map(matrices.full, stored.ravel())) > 0
            yield lines.drawn(matrices.full(stored))
    elif "Segmentation" in fields:
        yield from map(labels.borders, value["Segmentation"].ravel())
    elif fields:
        raise ValueError("the structure of its ground truth has no Boundaries or Segmentation")
    elif value.dtype.kind == "O":
        for cell in value.ravel():
            yield from _of_matlab_value(cell, regions)
    else:
        for matrix in np.moveaxis(np.atleast_3d(value), 2, 0):
            yield from _drawings(matrix, regions)
