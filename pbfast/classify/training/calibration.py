"""Temperature scaling (Guo et al. 2017): one divisor of the logits, which changes no label."""

from bisect import bisect
from collections.abc import Callable, Iterator
from math import exp, log, sqrt

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn import functional

_MAX_FACTOR = 10  # by which the temperature may differ from 1
_TEMPERATURES = np.geomspace(1 / _MAX_FACTOR, _MAX_FACTOR, 1001).tolist()

MIN_IMAGES = 10  # to hold any out
MAX_IMAGES = 5000  # for second runs; on more they take long, and a network overfits less

# Fewer folds, or fewer epochs for each, give weaker networks, and so too low a confidence.
_FOLDS = 5
_STANDARD_ERROR = 0.025  # of the accuracy, at which no more folds are needed


def from_held_out(logits: Tensor, labels: Tensor, weights: Tensor | None = None) -> float:
    """The temperature at which the mean confidence is the accuracy."""
    counts = torch.ones(len(labels)) if weights is None else weights
    return _for_confidence(logits, _accuracy(logits, labels, counts), counts)


def from_training(logits: Tensor, smoothing: float, batch_accuracy: float) -> float:
    """For a large set, where nothing is held out: the mean of a timid and a bold temperature.

    The bold one trusts the accuracy on the last epoch's augmented batches, in per cent.
    """
    bold = _for_confidence(logits, batch_accuracy / 100, torch.ones(len(logits)))
    return sqrt(without_smoothing(logits, smoothing) * bold)


def _for_confidence(logits: Tensor, wanted: float, counts: Tensor) -> float:
    def doubt(temperature: float) -> float:
        return 1 - float((logits / temperature).softmax(1).amax(1) @ counts / counts.sum())

    return float(_TEMPERATURES[bisect(_TEMPERATURES[:-1], 1 - wanted, key=doubt)])


def cross_validated(labels: Tensor, logits_without: Callable[[Tensor], Tensor]) -> float:
    """`logits_without` trains a network without the marked images, and gives their logits."""
    logits, held_labels = [], []
    for held_out in folds(labels, _FOLDS):
        logits.append(logits_without(held_out))
        held_labels.append(labels[held_out])
        so_far = torch.cat(logits), torch.cat(held_labels)
        count = len(so_far[1])
        accuracy = _accuracy(*so_far, torch.ones(count))
        if sqrt(accuracy * (1 - accuracy) / count) <= _STANDARD_ERROR:
            break
    return from_held_out(*so_far)


def folds(labels: Tensor, count: int) -> Iterator[Tensor]:
    """(N,) bool: each class is dealt out in turn."""
    fold = labels.argsort(stable=True).argsort() % count
    return (fold == i for i in range(count))


def spread(logits: Tensor) -> float:
    return float((logits - logits.mean(1, keepdim=True)).std())


def _accuracy(logits: Tensor, labels: Tensor, counts: Tensor) -> float:
    """By Laplace's rule: n right answers show a confidence of only about 1 - 1/n."""
    return float((counts[logits.argmax(1) == labels].sum() + 1) / (counts.sum() + 2))


def without_smoothing(logits: Tensor, smoothing: float) -> float:
    """From training images, whose labels would only teach certainty.

    With label smoothing, a network learns to give (1 - smoothing) p + smoothing / classes for the
    probability p. This temperature gives p back.
    """
    if smoothing == 0:
        return 1.0
    unsmoothed = (logits.softmax(1) - smoothing / logits.shape[1]).clamp(min=0)
    wanted = (unsmoothed / unsmoothed.sum(1, keepdim=True)).double()

    def loss(log_temperature: float) -> float:
        return float(functional.cross_entropy(logits.double() / exp(log_temperature), wanted))

    return exp(minimize_scalar(loss, bounds=(-log(_MAX_FACTOR), log(_MAX_FACTOR))).x)
