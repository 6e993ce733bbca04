"""Bringing an image to the range of values that a run was trained on, or refusing it.

An image's peak is its largest absolute value, at the network's size and scaled as stored.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pbfast.classify.data import pictures
from pbfast.classify.data.pictures import Picture
from pbfast.classify.models.classifier import Classifier
from pbfast.image import reading

_MARGIN = 3  # the factor by which a peak may lie outside those of training; 14 bits to 12 is 4
_DEVIATIONS = 30  # above the mean: the highest peak, for a run that did not record its peaks
_SIXTEEN_BITS = 65535


def peak_range(stored: Tensor) -> list[float]:
    """The lowest and the highest peak among stored images."""
    peaks = torch.maximum(stored.amax((1, 2, 3)), stored.amin((1, 2, 3)).abs())
    scale = 255 if stored.dtype == torch.uint8 else 1
    return [float(peaks.min()) / scale, float(peaks.max()) / scale]


def as_input(pixels: Picture, classifier: Classifier, name: str = "the image") -> Picture:
    """The picture as training would have stored it."""
    settings = classifier.settings
    resized = partial(pictures.resized, size=settings.size, keep_shape=settings.keep_shape)
    if settings.eight_bit and pixels.dtype == np.uint8:
        return resized(pixels)
    if settings.eight_bit:
        # One picture is the same in 0-1, 0-255 or 0-65535, but 12 bits in 16 would be near black.
        white = reading.full_scale(pixels, name)
        readings = [resized(pixels / white)]
        if white != _SIXTEEN_BITS:
            return readings[0]
    else:
        readings = _readings(pixels, resized)
    if settings.normalise != "dataset":  # each image has its own mean and deviation
        return readings[0]
    estimate = float((classifier.mean.abs() + _DEVIATIONS * classifier.std).max())
    lowest, highest = classifier.peak_range or (0, estimate)
    for candidate in readings:
        peak = np.abs(candidate).max() / (255 if candidate.dtype == np.uint8 else 1)
        if peak == 0 or lowest / _MARGIN <= peak <= highest * _MARGIN:
            return candidate
    raise ValueError(
        f"{name} has another range of values ({pixels.min():g} to {pixels.max():g}, "
        f"as {pixels.dtype}) than the run's training images; scale it as they were scaled"
    )


def _readings(pixels: Picture, resized: Callable[[Picture], Picture]) -> list[Picture]:
    """As its dtype says; and as the same numbers, had they been floats, or 16-bit integers."""
    numbers = resized(pixels.astype(np.float32))
    other = numbers / _SIXTEEN_BITS if pixels.dtype.kind == "f" else numbers
    return [resized(pixels), other]
