"""The summaries of runs as text."""

import re
from typing import Any

import numpy as np

from pbfast.classify.runs.run import Run
from pbfast.classify.training.summary import recalls

_COLUMNS = {  # of the summary: heading and format
    "parameters": ("Parameters", ",d"),
    "train_accuracy": ("Train, %", ".2f"),
    "validation_accuracy": ("Validation, %", ".2f"),
    "validation_swapped_accuracy": ("Validation swapped, %", ".2f"),
    "test_accuracy": ("Test, %", ".2f"),
    "test_balanced_accuracy": ("Balanced, %", ".2f"),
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
        rows.append([*map(escaped, about), *(cell(run.summary, key) for key in keys)])
    return _markdown(rows)


def by_class(runs: dict[str, Run]) -> str:
    """In Markdown: each run's accuracy on the test images of each class, and their mean."""
    columns = [recall_by_class(run) for run in runs.values()]
    rows = [["Class", *map(escaped, runs)]]
    for name in sorted({name for column in columns for name in column}):
        cells = (f"{column[name]:.1f}" if name in column else "" for column in columns)
        rows.append([escaped(name), *cells])
    rows.append(["**Balanced**", *(f"{np.mean([*column.values()]):.1f}" for column in columns)])
    return _markdown(rows)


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
        f"balanced test accuracy {np.mean([*recall.values()]):.2f}%; "
        f"the weakest class is {weakest}, with {recall[weakest]:.2f}%"
    )


def cell(summary: dict[str, Any], key: str) -> str:
    spec = _COLUMNS[key][1] if key in _COLUMNS else ".2f"
    return " ± ".join(format(summary[k], spec) for k in (key, f"{key}_std") if k in summary)


def _markdown(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def escaped(text: str) -> str:
    """A user's text, as it must stand in Markdown."""
    return re.sub(r"([\\`*_\[\]<>|&$~#!])", r"\\\1", " ".join(text.split()))
