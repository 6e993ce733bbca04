"""The summaries of runs as text."""

import re
from typing import Any

from pbfast.classify.runs import Run

_COLUMNS = {  # of the summary: heading and format
    "parameters": ("Parameters", ",d"),
    "train_accuracy": ("Train, %", ".2f"),
    "validation_accuracy": ("Validation, %", ".2f"),
    "validation_swapped_accuracy": ("Validation swapped, %", ".2f"),
    "test_accuracy": ("Test, %", ".2f"),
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
        s = run.settings
        about = name, s.model, s.method or f"{s.recipe}, {s.augment}", str(s.epochs)
        rows.append([*map(escaped, about), *(cell(run.summary, key) for key in keys)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def cell(summary: dict[str, Any], key: str) -> str:
    form = _COLUMNS[key][1] if key in _COLUMNS else ".2f"
    return " ± ".join(format(summary[k], form) for k in (key, f"{key}_std") if k in summary)


def escaped(text: str) -> str:
    """A user's text, as it must stand in Markdown."""
    return re.sub(r"([\\`*_\[\]<>|&$~#!])", r"\\\1", " ".join(text.split()))
