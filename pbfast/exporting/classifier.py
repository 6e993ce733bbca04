"""A finished run's classifier as an ONNX model, with all that `predict` does to a picture."""

import json

import torch
from torch import Tensor, nn

from pbfast.backends.formulas import luma
from pbfast.classify.classifier import Classifier
from pbfast.exporting import graphs


class _WithPreprocessing(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        settings, (height, width) = self.classifier.settings, image.shape[2:]
        square = _bilinear(settings.size, height) @ image @ _bilinear(settings.size, width).T
        if settings.channels == 1:
            square = luma(square.unbind(1))[:, None]
        logits = self.classifier(square)
        return logits.softmax(1), logits


def exported(classifier: Classifier) -> bytes:
    classes = classifier.settings.classes
    shape = "batch", len(classes)
    outputs = {"probabilities": shape, "logits": shape}
    metadata = {"classes": json.dumps(classes)}
    return graphs.serialised(_WithPreprocessing(classifier), outputs, metadata)


def _bilinear(size: int, length: int) -> Tensor:
    """The (size, length) matrix of Pillow's bilinear resizing, which blurs as it shrinks.

    ONNX's own Resize can do that too, but some runtimes leave the blur out.
    """
    sources = torch.arange(length) + 0.5
    ratio = (sources[-1] + 0.5) / size
    targets = (torch.arange(size)[:, None] + 0.5) * ratio
    weights = (1 - (sources - targets).abs() / ratio.clamp(min=1)).clamp(min=0)
    return weights / weights.sum(1, keepdim=True)
