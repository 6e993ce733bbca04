"""Temperature scaling (Guo et al. 2017): one divisor of the logits, which changes no label."""

from math import exp, log

from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn import functional

_MAX_FACTOR = 10  # by which the temperature may differ from 1


def from_held_out(logits: Tensor, labels: Tensor) -> float:
    """As in Platt's scaling, n right answers show a confidence of only about 1 - 1/n."""
    count, classes = logits.shape
    doubt = classes / (count + classes)
    return _fitted(logits, (1 - doubt) * functional.one_hot(labels, classes) + doubt / classes)


def without_smoothing(logits: Tensor, smoothing: float) -> float:
    """From training images, whose labels would only teach certainty.

    With label smoothing, a network learns to give (1 - smoothing) p + smoothing / classes for the
    probability p. This temperature gives p back.
    """
    if smoothing == 0:
        return 1.0
    unsmoothed = (logits.softmax(1) - smoothing / logits.shape[1]).clamp(min=0)
    return _fitted(logits, unsmoothed / unsmoothed.sum(1, keepdim=True))


def _fitted(logits: Tensor, probabilities: Tensor) -> float:
    def loss(log_temperature: float) -> float:
        scaled = logits.double() / exp(log_temperature)
        return float(functional.cross_entropy(scaled, probabilities.double()))

    return exp(minimize_scalar(loss, bounds=(-log(_MAX_FACTOR), log(_MAX_FACTOR))).x)
