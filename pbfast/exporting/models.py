"""The detector, and a finished run's classifier with all that `predict` does to a picture."""

import json
from functools import partial
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from pbfast.backends.formulas import luma
from pbfast.classify.models.classifier import Classifier
from pbfast.detector import Detector
from pbfast.exporting import graphs
from pbfast.nn import Boundaries


def of_detector(detector: Detector) -> bytes:
    """Every octave needs the network, so each step is traced once and then copied."""
    module, shape = Boundaries(detector=detector), ("batch", 1, "height", "width")
    parts, placeholders = {}, None
    if steps := module.steps():
        for (name, step), channels in zip(steps._asdict().items(), (3, 4, 1), strict=True):
            if step:
                parts[name] = graphs.traced(module, step, {"map": shape}, channels)
        placeholders = steps._replace(**{name: partial(graphs.placeholder, name) for name in parts})
    maps = partial(module.maps, steps=placeholders)
    model = graphs.traced(module, maps, {"soft": shape, "thin": shape})
    graphs.insert(model, parts)
    return graphs.serialised(model, {"threshold": f"{detector.threshold:g}"})


def of_classifier(classifier: Classifier) -> bytes:
    classes = classifier.settings.classes
    shape = "batch", len(classes)
    outputs = {"probabilities": shape, "logits": shape}
    metadata = {"classes": json.dumps(classes)}
    model = graphs.traced(classifier, partial(_classified, classifier), outputs)
    return graphs.serialised(model, metadata)


def _classified(classifier: Classifier, image: Tensor) -> tuple[Tensor, Tensor]:
    size = classifier.settings.size
    if classifier.settings.keep_shape:
        square = _fitted_and_padded(image, size)
    else:
        square = functional.interpolate(image, (size, size), mode="bilinear", antialias=True)
    if classifier.settings.channels == 1:
        square = luma(square.unbind(1))[:, None]
    logits = classifier(square)
    return logits.softmax(1), logits


def _fitted_and_padded(image: Tensor, size: int) -> Tensor:
    """As `pictures.resized`, in steps that can be traced for any height and width."""
    longer = torch.sym_max(*image.shape[2:])
    fitted = [(side * size + longer // 2) // longer for side in image.shape[2:]]
    height, width = (cast(int, torch.sym_max(side, 1)) for side in fitted)
    scaled = functional.interpolate(image, (height, width), mode="bilinear", antialias=True)
    sides = scaled[:, :, :1], scaled[:, :, -1:], scaled[..., :1], scaled[..., -1:]
    fill = sum(side.mean((2, 3), keepdim=True) for side in sides) / 4
    top, left = (size - height) // 2, (size - width) // 2
    padding = left, size - width - left, top, size - height - top
    return (functional.pad(scaled - fill, padding) + fill).reshape(-1, 3, size, size)
