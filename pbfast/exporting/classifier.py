"""A finished run's classifier as an ONNX model, with all that `predict` does to a picture."""

import json

from torch import Tensor
from torch.nn import functional

from pbfast.backends.formulas import luma
from pbfast.classify.classifier import Classifier
from pbfast.exporting import graphs


def exported(classifier: Classifier) -> bytes:
    classes = classifier.settings.classes
    shape = "batch", len(classes)
    outputs = {"probabilities": shape, "logits": shape}
    metadata = {"classes": json.dumps(classes)}
    return graphs.serialised(classifier, _classified, outputs, metadata)


def _classified(classifier: Classifier, image: Tensor) -> tuple[Tensor, Tensor]:
    size = classifier.settings.size
    square = functional.interpolate(image, (size, size), mode="bilinear", antialias=True)
    if classifier.settings.channels == 1:
        square = luma(square.unbind(1))[:, None]
    logits = classifier(square)
    return logits.softmax(1), logits
