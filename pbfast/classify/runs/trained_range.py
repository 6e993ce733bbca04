"""Bringing an image to the range of values that a run was trained on, or refusing it.

An image's peak is its largest absolute value, at the network's size and scaled as stored.
"""

from functools import partial
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pbfast.classify.data import pictures
from pbfast.classify.data.pictures import Picture
from pbfast.classify.models.classifier import Classifier
from pbfast.image import reading

_MARGIN = 3  # the factor by which a peak may lie outside those of training; 14 bits to 12 is 4
_DEVIATIONS = 30  # above the mean: the highest peak, for a run that did not record its peaks
_HOT_SHARE = 0.001  # of the pixels, at most
_MEDIANS = 200  # images
_SIXTEEN_BITS = 65535


def measured(stored: Tensor) -> dict[str, Any]:
    """For the summary: the lowest and highest peak of an image, and the usual image's median."""
    peaks = torch.maximum(stored.amax((1, 2, 3)), stored.amin((1, 2, 3)).abs())
    medians = stored[:: ceil(len(stored) / _MEDIANS)].flatten(1).median(1).values
    scale = 255 if stored.dtype == torch.uint8 else 1
    return {
        "peak_range": [float(peaks.min()) / scale, float(peaks.max()) / scale],
        "usual_median": float(medians.median()) / scale,
    }


def as_input(pixels: Picture, classifier: Classifier, name: str = "the image") -> Picture:
    """The picture as training would have stored it."""
    settings = classifier.settings
    resized = partial(pictures.resized, size=settings.size, keep_shape=settings.keep_shape)
    if settings.eight_bit and pixels.dtype == np.uint8:
        return resized(pixels)
    if settings.eight_bit:
        # One picture is the same in 0-1, 0-255 or 0-65535, but 12 bits in 16 would be near black.
        whites = [reading.full_scale(pixels, name)]
        if whites != [_SIXTEEN_BITS]:
            return resized(pixels / whites[0])
    elif pixels.dtype.kind in "bf":  # as its dtype says; or else as the same numbers in another
        whites = [1, _SIXTEEN_BITS]
    else:
        whites = [255 if pixels.dtype == np.uint8 else _SIXTEEN_BITS, 1]
    if settings.normalise != "dataset":  # each image has its own mean and deviation
        return resized(pixels / whites[0])
    estimate = float((classifier.mean.abs() + _DEVIATIONS * classifier.std).max())
    lowest, highest = classifier.peak_range or (0, estimate)
    for white in whites:
        values = pixels / white
        if np.abs(square := resized(values)).max() > highest * _MARGIN:
            square = resized(_without_hot_pixels(values, highest * _MARGIN))
        peak = np.abs(square).max()
        # An empty frame has a low peak, but is no darker than the background of the others.
        is_empty = peak == 0 or 0 < classifier.usual_median / _MARGIN <= np.median(square)
        if peak <= highest * _MARGIN and (peak >= lowest / _MARGIN or is_empty):
            return square
    raise ValueError(
        f"{name} has another range of values ({pixels.min():g} to {pixels.max():g}, "
        f"as {pixels.dtype}) than the run's training images; scale it as they were scaled"
    )


def _without_hot_pixels(values: Picture, limit: float) -> Picture:
    """The median takes the place of a few pixels beyond the limit. Many are left as they are."""
    is_hot = (np.abs(values) > limit).any(2, keepdims=True)
    if is_hot.sum() > ceil(_HOT_SHARE * is_hot.size):
        return values
    return np.where(is_hot, np.median(values, (0, 1)), values)
