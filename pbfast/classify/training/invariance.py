"""Finding out whether mirroring or tinting changes the class, as it does for arrows or colours.

A quick model, kernel ridge regression on random filters, predicts each training image while that
image is held out. It does so for the images as they are, and again for changed ones. A change that
keeps the class costs it nothing.
"""

from typing import NamedTuple

import torch
from scipy.special import bdtrc
from torch import Tensor
from torch.nn import functional

from pbfast.backends import devices
from pbfast.classify.data import Subset, stratified_sample, to_float
from pbfast.classify.training import augmentation

_MAX_IMAGES = 2000
_CHUNK_IMAGES = 64
_SIDE = 32
_FILTERS = 48
_FILTER_SIDE = 5
_GRID = 3  # cells a side, over which the filters' responses are averaged
_RIDGE = 0.03

# A loss of accuracy counts if it is this large, and unlikely to be chance.
_MIN_LOSS = 0.05
_MIN_CLASS_LOSS = 0.2
_SIGNIFICANCE = 0.01


class Decision(NamedTuple):
    use: bool
    reason: str

    def __str__(self) -> str:
        return f"{'on' if self.use else 'off'}, as {self.reason}"


class Judge:
    """With masks, it sees only the objects, since a background may give the class away."""

    def __init__(self, train: Subset, normalise_each: bool) -> None:
        sample = train[stratified_sample(train.labels, _MAX_IMAGES / len(train))]
        self._labels = sample.labels
        self._images = _small(sample.images)
        self._masks = None if sample.masks is None else _small(sample.masks)
        self._normalise_each = normalise_each
        self._plain_is_right = self._is_right(self._images)

    def mirroring(self) -> Decision:
        every_other = (torch.arange(len(self._labels)) % 2 == 1).view(-1, 1, 1, 1)
        return self._decision(self._is_right(self._images, every_other))

    def tinting(self) -> Decision:
        with devices.seeded(self._images.device, 0):
            tinted = augmentation.tinted(self._images)
        return self._decision(self._is_right(tinted))

    def _decision(self, after: Tensor) -> Decision:
        before, labels = self._plain_is_right, self._labels
        classes = set(labels.tolist())
        balanced = float(torch.stack([before[labels == c].float().mean() for c in classes]).mean())
        right = round(balanced * len(labels))
        if bdtrc(right - 1, len(labels), 1 / len(classes)) > _SIGNIFICANCE:
            return Decision(False, "a quick test cannot tell whether it keeps the class")
        figures = f"{before.float().mean():.0%} right without, {after.float().mean():.0%} with"
        harms = _is_worse(before, after, _MIN_LOSS, _SIGNIFICANCE) or any(
            _is_worse(before[of], after[of], _MIN_CLASS_LOSS, _SIGNIFICANCE / len(classes))
            for of in (labels == c for c in classes)
        )
        verdict = "it confuses classes" if harms else "it keeps the class"
        return Decision(not harms, f"{verdict} in a quick test on held-out images ({figures})")

    def _is_right(self, images: Tensor, mirrored: Tensor | None = None) -> Tensor:
        """(N,) bool, for each image while it is held out."""
        if self._normalise_each:
            std, mean = torch.std_mean(images, (1, 2, 3), keepdim=True)
        else:
            std, mean = torch.std_mean(images)
        inputs = (images - mean) / std.clamp(min=1e-6)
        if self._masks is not None:
            inputs = inputs * self._masks
        if mirrored is not None:
            inputs = inputs.flip(3).where(mirrored, inputs)
        return _leave_one_out(_features(inputs), self._labels) == self._labels


def _small(stored: Tensor) -> Tensor:
    chunks = (to_float(chunk) for chunk in torch.split(stored, _CHUNK_IMAGES))
    return torch.cat([functional.adaptive_avg_pool2d(chunk, _SIDE) for chunk in chunks])


def _features(inputs: Tensor) -> Tensor:
    """Each filter's response of each sign: its mean in a grid of cells, and its maximum."""
    shape = _FILTERS, inputs.shape[1], _FILTER_SIDE, _FILTER_SIDE
    filters = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    filters[::2] -= filters[::2].mean((2, 3), keepdim=True)  # these see only edges
    filters = torch.cat([filters, -filters])
    rows = []
    for chunk in torch.split(inputs, _CHUNK_IMAGES):
        chunk = chunk.contiguous(memory_format=torch.channels_last)
        responses = functional.conv2d(chunk, filters).relu_()
        means = functional.adaptive_avg_pool2d(responses, _GRID).flatten(1)
        rows.append(torch.cat([means, _GRID * responses.amax((2, 3))], 1))
    return torch.cat(rows).sqrt()


def _leave_one_out(features: Tensor, labels: Tensor) -> Tensor:
    """The label that each image gets from all the others, which ridge regression gives at once."""
    distances = torch.cdist(features, features).square()
    kernel = torch.exp(-distances / distances.mean().clamp(min=1e-12))
    inverse = torch.linalg.inv(kernel + _RIDGE * torch.eye(len(labels)))
    targets = functional.one_hot(labels).float()
    scores: Tensor = targets - inverse @ targets / inverse.diagonal()[:, None]
    return (scores / targets.sum(0).clamp(min=1).sqrt()).argmax(1)  # rare classes get a chance


def _is_worse(before: Tensor, after: Tensor, min_loss: float, significance: float) -> bool:
    """McNemar's exact test, on the images that only one of the two gets right."""
    lost, gained = int((before & ~after).sum()), int((after & ~before).sum())
    if lost - gained < min_loss * len(before):
        return False
    return bool(bdtrc(lost - 1, lost + gained, 0.5) < significance)
