"""What is measured once a classifier is trained."""

import json
import timeit
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import mean, median, stdev
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pbfast.classify.data import Data, pictures, stratified_sample
from pbfast.classify.inspection import attention
from pbfast.classify.models.classifier import Classifier, accuracy
from pbfast.classify.runs import trained_range
from pbfast.classify.runs.run import RunWriter
from pbfast.classify.runs.run_files import Row
from pbfast.classify.training.methods import WITH_PRIMARY, Method
from pbfast.image.value_range import for_display

_MEASURED_TRAINING_IMAGES = 5000  # enough to give their accuracy within about a point
_TIMINGS = 15
_SAMPLE_IMAGES = 3
_MISTAKES = 18
_MAX_THUMBNAIL = 96  # pixels a side


def recalls(classes: Sequence[str], confusion: Sequence[Sequence[int]]) -> dict[str, float]:
    """The accuracy on each class that has images, in per cent."""
    return {
        name: 100 * row[label] / sum(row)
        for label, (name, row) in enumerate(zip(classes, confusion, strict=True))
        if any(row)
    }


def finish(
    method: Method,
    data: Data,
    rows: Sequence[Row],
    writer: RunWriter,
    temperature_for: Callable[[Mapping[str, Tensor]], float],
) -> None:
    """Measures and saves. `temperature_for` gets the logits of each subset."""
    classifier, value_range = method.secondary, trained_range.measured(data.train.images)
    share = _MEASURED_TRAINING_IMAGES / len(data.train)
    if share < 1:
        data = replace(data, train=data.train[stratified_sample(data.train.labels.cpu(), share)])
    logits = {name: classifier.logits(subset.images) for name, subset in data.subsets().items()}
    measures: dict[str, Any] = _bias(method, data, logits) if method.settings.method else {}
    temperature = temperature_for(logits)
    measures |= _summarise(classifier, data, logits, rows)
    measures |= {"temperature": temperature, **value_range}
    probabilities = (logits["test"] / temperature).softmax(1)
    measures["test_confidence"] = 100 * float(probabilities.amax(1).mean())
    samples = _samples(data, probabilities)
    writer.finish(measures, weights=classifier.state_dict(), samples=samples)


def _bias(method: Method, data: Data, all_logits: Mapping[str, Tensor]) -> dict[str, float]:
    """On the held-out images that have a mask."""
    measures: dict[str, float] = {}
    for name, whole in data.held_out().items():
        has_mask = whole.has_background()
        subset, logits = whole[has_mask], all_logits[name][has_mask.cpu()]
        if subset.masks is None or len(subset) == 0:
            continue
        bias = attention.bias(method.secondary, subset.images, subset.masks, subset.labels, logits)
        del bias["accuracy"]
        bias["images_with_mask"] = len(subset)
        if method.settings.method in (*WITH_PRIMARY, "masked"):
            masked = method.primary.logits(subset.images, subset.masks)
            bias["primary_accuracy"] = accuracy(masked, subset.labels)
        measures |= {f"{name}_{key}": value for key, value in bias.items()}
    return measures


def _summarise(
    classifier: Classifier, data: Data, all_logits: Mapping[str, Tensor], rows: Sequence[Row]
) -> dict[str, Any]:
    count = len(data.classes)
    summary: dict[str, Any] = {"parameters": sum(p.numel() for p in classifier.parameters())}
    for name, subset in data.subsets().items():
        logits = all_logits[name]
        cells = count * subset.labels.cpu() + logits.argmax(1)
        confusion = torch.bincount(cells, minlength=count**2).view(count, count).tolist()
        summary[f"{name}_confusion"] = confusion
        summary[f"{name}_accuracy"] = accuracy(logits, subset.labels)
        by_class = recalls(data.classes, confusion)
        summary[f"{name}_balanced_accuracy"] = mean(by_class.values())
        summary[f"{name}_recall"] = by_class
    image, device = data.test.images[:1], classifier.device
    seconds = timeit.repeat(lambda: classifier.logits(image), repeat=_TIMINGS, number=1)
    return summary | {
        "train_seconds": sum(row["seconds"] for row in rows),
        "inference_ms": 1e3 * median(seconds),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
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


def _samples(data: Data, test_probabilities: Tensor) -> dict[str, Tensor]:
    """Thumbnails for the report: some training images, and the most confident test mistakes."""
    train, test = data.train, data.test
    spread = torch.linspace(0, len(train) - 1, _SAMPLE_IMAGES).long()
    confidences, predicted = test_probabilities.max(1)
    labels = test.labels.cpu()
    order = confidences.argsort(descending=True)
    worst = order[(predicted != labels)[order]][:_MISTAKES]
    paths = json.dumps([] if test.paths is None else test.paths[worst.numpy()].tolist())
    return {
        "mistake_paths": torch.tensor(list(paths.encode()), dtype=torch.uint8),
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


def _blocks(classifier: Classifier, image: Tensor) -> list[dict[str, Any]]:
    """The network's two top levels, for its diagram: kind, output shape and parameters."""
    stages: dict[nn.Module, str] = {}
    for name, stage in classifier.network.named_children():
        blocks = list(stage) if type(stage) is nn.Sequential else [stage]
        stages |= dict.fromkeys(blocks, name)
    return [
        {
            "stage": stages[block],
            "layers": [type(m).__name__ for m in block.modules() if not list(m.children())],
            "shape": list(output.shape[1:]),
            "parameters": sum(p.numel() for p in block.parameters()),
        }
        for block, output in classifier.outputs(image, stages).items()
    ]
