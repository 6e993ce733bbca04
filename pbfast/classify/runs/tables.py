"""The summaries of runs as text."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pbfast.classify.runs.run import Run
from pbfast.classify.training.summary import recalls

_Z = 1.96  # standard deviations, which hold 95%
_COLUMNS = {  # of the summary: heading and format
    "parameters": ("Parameters", ",d"),
    "train_accuracy": ("Train, %", ".2f"),
    "validation_accuracy": ("Validation, %", ".2f"),
    "validation_swapped_accuracy": ("Validation swapped, %", ".2f"),
    "test_accuracy": ("Test, %", ".2f"),
    "test_balanced_accuracy": ("Balanced, %", ".2f"),
    "test_confidence": ("Mean confidence, %", ".1f"),
    "test_swapped_accuracy": ("Swapped backgrounds, %", ".2f"),
    "test_primary_accuracy": ("Primary on masked, %", ".2f"),
    "test_gradcam_in_mask": ("Grad-CAM in mask, %", ".1f"),
    "test_mask_area": ("Mask area, %", ".1f"),
    "train_seconds": ("Training, s", ",.0f"),
    "inference_ms": ("Inference, ms", ".2f"),
}


def table(runs: dict[str, Run]) -> str:
    """In Markdown. Several seeds give mean ± standard deviation."""
    keys = [key for key in _COLUMNS if any(key in run.summary for run in runs.values())]
    rows = [["Run", "Network", "Training", "Epochs", *(_COLUMNS[key][0] for key in keys)]]
    for name, run in runs.items():
        settings = run.settings
        training = settings.method or f"{settings.recipe}, {settings.augment}"
        about = name, settings.model, training, str(settings.epochs)
        rows.append([*map(escaped, about), *(_with_interval(run.summary, key) for key in keys)])
    return markdown(rows)


def by_class(runs: dict[str, Run]) -> str:
    """In Markdown: each run's accuracy on the test images of each class, and their mean."""
    columns, balanced = [], []
    for run in runs.values():
        recall = recall_by_class(run)
        counts = [count for count in map(sum, run.summary["test_confusion"]) if count]
        pairs = zip(recall.items(), counts, strict=True)
        columns.append({name: f"{x:.1f} {interval([x], [n])}" for (name, x), n in pairs})
        balanced.append(f"{np.mean([*recall.values()]):.1f} {interval([*recall.values()], counts)}")
    rows = [["Class", *map(escaped, runs)]]
    for name in sorted({name for column in columns for name in column}):
        rows.append([escaped(name), *(column.get(name, "") for column in columns)])
    return markdown([*rows, ["**Balanced**", *balanced]])


def interval(accuracies: Sequence[float], counts: Sequence[int]) -> str:
    """Wilson's 95% interval, in per cent, for an accuracy on so many images.

    For the mean of several, their intervals' arms add as errors do (Newcombe's method).
    """
    share, widening = np.array(accuracies) / 100, _Z**2 / np.array(counts)
    middle = (share + widening / 2) / (1 + widening)
    reach = np.sqrt(widening * share * (1 - share) + widening**2 / 4) / (1 + widening)
    down, up = np.linalg.norm([middle - reach - share, middle + reach - share], axis=1) / len(share)
    return f"({100 * abs(share.mean() - down):.1f} to {100 * (share.mean() + up):.1f})"


def _with_interval(summary: dict[str, Any], key: str) -> str:
    if key not in summary or not key.endswith("_accuracy"):
        return cell(summary, key)
    subset, *kind, _ = key.split("_")
    counts = [count for count in map(sum, summary[f"{subset}_confusion"]) if count]
    if kind == ["balanced"]:
        accuracies = list(summary[f"{subset}_recall"].values())
    else:
        with_mask = summary.get(f"{subset}_images_with_mask") if kind else None
        accuracies, counts = [summary[key]], [with_mask or sum(counts)]
    return f"{cell(summary, key)} {interval(accuracies, counts)}"


def recall_by_class(run: Run) -> dict[str, float]:
    """On the test images, over all seeds. Runs of release 0.3.0 have only confusion matrices."""
    confusion = np.sum([seed.summary["test_confusion"] for seed in run.seeds], axis=0)
    return recalls(run.settings.classes, confusion.tolist())


def outcome(run: Run) -> str:
    """What a command prints when it has finished a run."""
    figures = [
        f"{key.removesuffix('_accuracy').replace('_', ' ')} {cell(run.summary, key)}%"
        for key in sorted(run.summary)
        if key.endswith("_accuracy") and "balanced" not in key
    ]
    recall = recall_by_class(run)
    weakest = min(recall, key=recall.__getitem__)
    return (
        f"{', '.join(figures)}, in {cell(run.summary, 'train_seconds')} s: {run.path}\n"
        f"test accuracy with its 95% interval {_with_interval(run.summary, 'test_accuracy')}; "
        f"mean confidence {cell(run.summary, 'test_confidence')}%\n"
        f"balanced test accuracy {np.mean([*recall.values()]):.2f}%; "
        f"the weakest class is {weakest}, with {recall[weakest]:.2f}%"
    )


def cell(summary: dict[str, Any], key: str) -> str:
    spec = _COLUMNS[key][1] if key in _COLUMNS else ".2f"
    return " ± ".join(format(summary[k], spec) for k in (key, f"{key}_std") if k in summary)


def markdown(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def escaped(text: str) -> str:
    """A user's text, as it must stand in Markdown."""
    return re.sub(r"([\\`*_\[\]<>|&$~#!])", r"\\\1", " ".join(text.split()))
