"""Masks and label maps as they are stored, and without the damage of saving them."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from pbfast.image import formats, reading
from pbfast.image.formats import matrices

VOID = 255
_VOID_COLOR = (224, 224, 192)  # in Pascal VOC's palette
_WIDEST_VOID = 12  # pixels; a wider area is a region of its own
_FEW_CLASSES = 64  # where all other labels are lower, 255 is no class

_SPECKS = 0.15  # the share of border pixels that may be unlike their neighbours in a clean map
_SAME_COLOR = 24  # levels by which JPEG may change a flat colour


def cleaned(image: reading.Image) -> NDArray[Any]:
    """`stored`, without a JPEG's noise, soft edges or a void rim."""
    labels = stored(image)
    if _is_blurred(labels):
        return _restored(labels)
    void = _void_rim(labels)
    return labels if void is None else _from_nearest(labels, void)


def without_rim(numbers: NDArray[np.int32]) -> NDArray[np.int32]:
    """(H, W) whose void is -1. Narrow void goes to the nearest region."""
    rim = _narrow(numbers < 0)
    return _from_nearest(numbers, rim) if rim.any() and not rim.all() else numbers


def stored(image: reading.Image) -> NDArray[Any]:
    """(H, W, C). With a palette the indices are the labels, and no-data is a label too."""
    values = reading.stored_map(image)
    indices = None
    if isinstance(image, str | os.PathLike) and Path(image).suffix.lower() not in matrices.SUFFIXES:
        indices = formats.first_page(image).indices
    elif isinstance(image, PIL.Image.Image):
        indices = formats.from_pil(image).indices
    if isinstance(values, np.ma.MaskedArray):
        values = np.nan_to_num(values.data, nan=-1)
    return np.asarray(reading.pixels(values if indices is None else indices, name="the label map"))


def numbered(values: NDArray[Any]) -> NDArray[np.int32]:
    """The values or colours of (H, W, C), numbered from 0 without gaps."""
    labels = np.zeros(values.shape[:2], np.int64)
    for channel in np.moveaxis(values, -1, 0):
        levels = np.unique(channel)
        labels = labels * len(levels) + levels.searchsorted(channel)
    if values.shape[-1] > 1:
        labels = np.unique(labels).searchsorted(labels)
    return labels.astype(np.int32)


def differences(labels: NDArray[Any]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Where a pixel differs from the one below it, and from the one to its right."""
    down, across = labels[1:] != labels[:-1], labels[:, 1:] != labels[:, :-1]
    return np.asarray(down.any(2)), np.asarray(across.any(2))


def _void_rim(labels: NDArray[Any]) -> NDArray[np.bool_] | None:
    """The narrow band of undecided pixels that Pascal VOC and others leave between regions."""
    is_color = labels.shape[2] == 3 and np.ptp(labels, axis=2).any()
    void = np.asarray((labels == (_VOID_COLOR if is_color else VOID)).all(2))
    others = labels[~void]
    if not void.any() or not others.size or (others == others[0]).all():  # a mask of 0 and 255
        return None
    rim = _narrow(void)
    if is_color or others.max() < _FEW_CLASSES:
        return np.asarray(rim)
    return rim if others.max() < VOID - 1 and rim.sum() > void.sum() / 2 else None


def _narrow(void: NDArray[np.bool_]) -> NDArray[np.bool_]:
    import cv2

    square = np.ones((_WIDEST_VOID + 1,) * 2, np.uint8)
    return np.asarray(void & (cv2.morphologyEx(void.view(np.uint8), cv2.MORPH_OPEN, square) == 0))


def _is_blurred(labels: NDArray[Any]) -> bool:
    """Whether JPEG or soft edges have strewn the borders with values of their own."""
    if labels.dtype != np.uint8 or min(labels.shape[:2]) < 3:
        return False
    down, across = differences(labels)
    unlike = (
        down[1:, 1:-1].astype(np.uint8) + down[:-1, 1:-1] + across[1:-1, 1:] + across[1:-1, :-1]
    )
    are_specks = np.sum(unlike > 2) > _SPECKS * np.count_nonzero(unlike)
    return bool(are_specks and labels.max() > 4 * _SAME_COLOR and len(np.unique(labels)) > 8)


def _restored(picture: NDArray[np.uint8]) -> NDArray[Any]:
    """(H, W, 1) labels: each pixel gets the nearest of the colours that the flat areas have."""
    values = picture.astype(np.int16)
    colors = _flat_colors(picture)
    if len(colors) < 2:
        raise ValueError("JPEG or resizing has blurred its labels beyond repair; give exact ones")
    labels = np.zeros(picture.shape[:2], np.uint8)
    least = np.full(picture.shape[:2], np.inf, np.float32)
    for label, color in enumerate(colors):
        distance = np.square(values - color, dtype=np.float32).sum(2)
        labels[distance < least] = label
        least = np.minimum(least, distance)
    if len(colors) == 2:
        return labels[..., None]
    # On its way from one colour to another, an edge may pass a third.
    return _from_nearest(labels[..., None], _local_range(labels) > 0)


def _flat_colors(picture: NDArray[np.uint8]) -> list[NDArray[np.int16]]:
    """The most common first."""
    flat = picture[_local_range(picture) <= _SAME_COLOR // 4].astype(np.int16)
    colors: list[NDArray[np.int16]] = []
    while len(flat) and len(colors) < _FEW_CLASSES:
        values, counts = np.unique(flat[:: len(flat) // 4096 + 1], axis=0, return_counts=True)
        color = values[counts.argmax()]
        is_alike = np.abs(flat - color).max(1) <= _SAME_COLOR
        if is_alike.sum() < 32:  # a chance of the ringing
            break
        colors.append(color)
        flat = flat[~is_alike]
    return colors


def _local_range(picture: NDArray[np.uint8]) -> NDArray[Any]:
    """(H, W): the greatest difference within each square of 3 x 3 pixels."""
    import cv2

    ranges = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return np.asarray(np.atleast_3d(ranges).max(2))


def _from_nearest(labels: NDArray[Any], unknown: NDArray[np.bool_]) -> NDArray[Any]:
    from scipy.ndimage import distance_transform_edt

    y, x = distance_transform_edt(unknown, return_distances=False, return_indices=True)
    return np.asarray(labels[y, x])
