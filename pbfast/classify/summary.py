"""What is measured once a classifier is trained."""

import time
from collections.abc import Sequence
from statistics import mean, median, stdev
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast.classify.classifier import Classifier, evaluating, watching
from pbfast.classify.data import Data, Part, floats
from pbfast.classify.runs import Row

_TIMINGS = 15


def accuracy(logits: Tensor, labels: Tensor) -> float:
    return 100 * int((logits.argmax(1) == labels.cpu()).sum()) / len(labels)


def evaluated(classifier: Classifier, part: Part, masked: bool = False) -> tuple[float, float]:
    """Loss and accuracy."""
    logits = classifier.logits(part.images, part.masks if masked else None)
    return float(functional.cross_entropy(logits, part.labels.cpu())), accuracy(logits, part.labels)


def summarise(classifier: Classifier, data: Data, rows: Sequence[Row]) -> dict[str, Any]:
    device, n = classifier.mean.device, len(data.classes)
    summary: dict[str, Any] = {"parameters": sum(p.numel() for p in classifier.parameters())}
    confusions = {}
    for name, part in (("train", data.train), ("test", data.test), ("validation", data.validation)):
        if part is not None:
            logits = classifier.logits(part.images)
            summary[f"{name}_accuracy"] = accuracy(logits, part.labels)
            cells = torch.bincount(n * part.labels.cpu() + logits.argmax(1), minlength=n * n)
            confusions[f"{name}_confusion"] = cells.view(n, n).tolist()
    return summary | {
        "train_seconds": sum(row["seconds"] for row in rows),
        "inference_ms": 1e3
        * median(_seconds(classifier, data.test.images[:1]) for _ in range(_TIMINGS)),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        **confusions,
        "blocks": _blocks(classifier, data.test.images[:1]),
    }


def over_seeds(summaries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Each measure's mean, with its standard deviation as `<name>_std`; the rest is the first's."""
    combined = {}
    for name, value in summaries[0].items():
        combined[name] = value
        if isinstance(value, float):
            values = [summary[name] for summary in summaries]
            combined |= {name: mean(values), f"{name}_std": stdev(values)}
    return combined


def _seconds(classifier: Classifier, images: Tensor) -> float:
    start = time.perf_counter()
    classifier.logits(images)
    return time.perf_counter() - start


def _blocks(classifier: Classifier, image: Tensor) -> list[dict[str, Any]]:
    """The network's two top levels, for its diagram: kind, output shape and parameters."""
    parts = {
        block: name
        for name, stage in classifier.network.named_children()
        for block in (stage if type(stage) is nn.Sequential else [stage])
    }
    with evaluating(classifier), torch.no_grad(), watching(*parts) as outputs:
        classifier.network(classifier.normalised(floats(image).to(classifier.mean.device)))
    return [
        {
            "stage": parts[block],
            "layers": [type(m).__name__ for m in block.modules() if not list(m.children())],
            "shape": list(output.shape[1:]),
            "parameters": sum(p.numel() for p in block.parameters()),
        }
        for block, output in outputs.items()
        if isinstance(output, Tensor)
    ]
