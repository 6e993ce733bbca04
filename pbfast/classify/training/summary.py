"""What is measured once a classifier is trained."""

import time
from collections.abc import Mapping, Sequence
from statistics import mean, median, stdev
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast.classify.data import Data, Subset, pictures, to_float
from pbfast.classify.models.activations import capture_outputs, eval_mode
from pbfast.classify.models.classifier import Classifier
from pbfast.classify.runs.run_files import Row
from pbfast.image.stretching import for_display

_TIMINGS = 15
_SAMPLE_IMAGES = 3
_MISTAKES = 18
_MAX_THUMBNAIL = 96  # pixels a side


def accuracy(logits: Tensor, labels: Tensor) -> float:
    return 100 * int((logits.argmax(1) == labels.cpu()).sum()) / len(labels)


def recalls(classes: Sequence[str], confusion: Sequence[Sequence[int]]) -> dict[str, float]:
    """The accuracy on each class that has images, in per cent."""
    return {
        name: 100 * row[label] / sum(row)
        for label, (name, row) in enumerate(zip(classes, confusion, strict=True))
        if any(row)
    }


def evaluate(classifier: Classifier, subset: Subset, masked: bool = False) -> tuple[float, float]:
    """Loss and accuracy."""
    logits = classifier.logits(subset.images, subset.masks if masked else None)
    loss = functional.cross_entropy(logits, subset.labels.cpu())
    return float(loss), accuracy(logits, subset.labels)


def summarise(
    classifier: Classifier, data: Data, all_logits: Mapping[str, Tensor], rows: Sequence[Row]
) -> dict[str, Any]:
    count = len(data.classes)
    summary: dict[str, Any] = {"parameters": sum(p.numel() for p in classifier.parameters())}
    confusions = {}
    for name, subset in data.subsets().items():
        logits = all_logits[name]
        cells = count * subset.labels.cpu() + logits.argmax(1)
        confusion = torch.bincount(cells, minlength=count**2).view(count, count).tolist()
        confusions[f"{name}_confusion"] = confusion
        summary[f"{name}_accuracy"] = accuracy(logits, subset.labels)
        by_class = recalls(data.classes, confusion)
        summary[f"{name}_balanced_accuracy"] = mean(by_class.values())
        summary[f"{name}_recall"] = by_class
    image, device = data.test.images[:1], classifier.device
    return summary | {
        "train_seconds": sum(row["seconds"] for row in rows),
        "inference_ms": 1e3 * median(_seconds(classifier, image) for _ in range(_TIMINGS)),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "temperature": classifier.temperature,
        **confusions,
        "blocks": _blocks(classifier, image),
    }


def over_seeds(summaries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Each measure's mean, with its standard deviation as `<name>_std`; the rest is the first's."""
    combined: dict[str, Any] = {}
    for name, first in summaries[0].items():
        values = [summary[name] for summary in summaries if name in summary]
        if len(values) < len(summaries) or name.endswith("_sha256"):
            continue
        if isinstance(first, float):
            combined[name] = mean(values)
            combined[f"{name}_std"] = stdev(values)
        elif name.endswith("_recall"):
            combined[name] = {key: mean(value[key] for value in values) for key in first}
        else:
            combined[name] = first
    return combined


def samples(data: Data, test_logits: Tensor) -> dict[str, Tensor]:
    """Thumbnails for the report: some training images, and the most confident test mistakes."""
    train, test = data.train, data.test
    spread = torch.linspace(0, len(train) - 1, _SAMPLE_IMAGES).long()
    confidences, predicted = test_logits.softmax(1).max(1)
    labels = test.labels.cpu()
    order = confidences.argsort(descending=True)
    worst = order[(predicted != labels)[order]][:_MISTAKES]
    return {
        "train_images": _thumbnails(train.images[spread]),
        "mistake_images": _thumbnails(test.images[worst]),
        "mistake_labels": labels[worst],
        "mistake_predictions": predicted[worst],
        "mistake_confidences": confidences[worst],
    }


def _thumbnails(stored: Tensor) -> Tensor:
    side = min(stored.shape[1], _MAX_THUMBNAIL)
    shown = [for_display(pictures.resized(image, side)) for image in stored.cpu().numpy()]
    return torch.tensor(np.array(shown, np.uint8).reshape(-1, side, side, 3))


def _seconds(classifier: Classifier, images: Tensor) -> float:
    start = time.perf_counter()
    classifier.logits(images)
    return time.perf_counter() - start


def _blocks(classifier: Classifier, image: Tensor) -> list[dict[str, Any]]:
    """The network's two top levels, for its diagram: kind, output shape and parameters."""
    stages: dict[nn.Module, str] = {}
    for name, stage in classifier.network.named_children():
        blocks = list(stage) if type(stage) is nn.Sequential else [stage]
        stages |= dict.fromkeys(blocks, name)
    with eval_mode(classifier), torch.no_grad(), capture_outputs(*stages) as outputs:
        classifier.network(classifier.normalised(to_float(image).to(classifier.device)))
    return [
        {
            "stage": stages[block],
            "layers": [type(m).__name__ for m in block.modules() if not list(m.children())],
            "shape": list(output.shape[1:]),
            "parameters": sum(p.numel() for p in block.parameters()),
        }
        for block, output in outputs.items()
    ]
