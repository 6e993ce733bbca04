"""Ground truth, in the forms in which it is published, as a map for each annotator."""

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
from pbfast.labels import cleaning
from pbfast.labels.left_out import LeftOut
from pbfast.labels.scenes import Scene
from pbfast.scoring import lines
from pbfast.scoring._matching import thin

# One annotator's map, their mean, a .mat file, a stack of maps, a list of any of these, or a scene.
Truth = reading.Image | Sequence[reading.Image] | Scene

_LINES, _REGIONS = "Boundaries", "Segmentation"  # fields of BSDS's structures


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


def annotators_mean(truth: Truth, shape: tuple[int, ...], regions: bool) -> NDArray[np.float32]:
    """(H, W): the share of the annotators who drew each pixel."""
    drawings = checked(list(_drawings(truth, regions)), shape)
    return np.asarray(np.mean(drawings, axis=0, dtype=np.float32))


def label_maps(truth: Truth, shape: tuple[int, ...]) -> list[NDArray[np.int32]]:
    """Each annotator's regions, numbered from 0 and checked against the shape of the image."""
    found = _maps(truth, [_REGIONS])
    return checked([cleaning.numbered(cleaning.cleaned(one)) for one, _ in found], shape)


def has_suffix(given: object, suffix: str) -> bool:
    return isinstance(given, str | os.PathLike) and Path(given).suffix.lower() == suffix


def checked(maps: list[NDArray[Any]], shape: tuple[int, ...]) -> list[NDArray[Any]]:
    if not maps:
        raise ValueError("it has no ground truth")
    for one in maps:
        if one.shape != shape:
            raise ValueError(f"it has shape {shape}, but its ground truth has {one.shape}")
    return maps


def _drawings(truth: Truth, regions: bool) -> Iterator[NDArray[Any]]:
    """(H, W) maps: bool for one annotator, and floating-point for a mean of several."""
    for one, field in _maps(truth, [_LINES, _REGIONS]):
        if field == _REGIONS or (regions and not field):
            down, across = cleaning.differences(cleaning.cleaned(one))
            yield thin(np.pad(down, [(0, 1), (0, 0)]) | np.pad(across, [(0, 0), (0, 1)]))
        else:
            yield lines.drawn(one)


def _maps(truth: Any, fields: list[str]) -> Iterator[tuple[Any, str | None]]:
    """Each single map. A MATLAB structure gives the first of `fields` that it has, and its name."""
    if isinstance(truth, Scene):
        yield cleaning.without_rim(truth.label_map(LeftOut())), _REGIONS
    elif has_suffix(truth, ".mat"):
        value = _of_mat_file(truth)
        with named(truth, 0):
            yield from _of_matlab_value(value, fields)
    elif has_suffix(truth, ".npy"):
        yield from _maps(matrices.read(truth), fields)
    elif _is_one_map(truth):
        yield truth, None
    else:
        for part in truth:
            yield from _maps(part, fields)


def _is_one_map(truth: Any) -> bool:
    if isinstance(truth, str | os.PathLike | PIL.Image.Image):
        return True
    if isinstance(truth, list | tuple):
        return len(truth) > 0 and isinstance(truth[0], list | tuple) and np.ndim(truth[0]) == 1
    return np.ndim(truth) != 3 or np.shape(truth)[2] <= 4


def _of_mat_file(path: FilePath) -> Any:
    variables = matrices.variables(path)
    if "groundTruth" in variables:
        return variables["groundTruth"]
    nested = [value for value in variables.values() if value.dtype.kind in "OV"]
    return nested[0] if len(nested) == 1 else matrices.only_matrix(variables, path)


def _of_matlab_value(value: Any, fields: list[str]) -> Iterator[tuple[Any, str | None]]:
    """A matrix, a stack or cell array of them, or structures as in BSDS and SBD."""
    value = matrices.full(value)
    if value.dtype.names:
        field = next((name for name in fields if name in value.dtype.names), None)
        if field is None:
            raise ValueError(f"its structure has no {' or '.join(fields)}")
        for stored in value[field].ravel():
            if stored.dtype.kind == "O":  # SBD has a map for each class of object
                stored = sum(map(matrices.full, stored.ravel())) > 0
            yield matrices.full(stored), field
    elif value.dtype.kind == "O":
        for cell in value.ravel():
            yield from _of_matlab_value(cell, fields)
    else:
        yield from ((matrix, None) for matrix in np.moveaxis(np.atleast_3d(value), 2, 0))
