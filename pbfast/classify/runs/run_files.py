"""The files of a run folder, and their formats. Reading a damaged one is a ValueError.

settings.json has the format's version and the `RunSettings`. metrics.csv has a row for each epoch.
weights.safetensors holds the `Classifier`. summary.json has the checksum of the weights; it is
written last, and marks a finished run. checkpoint.pt is there only until then.
"""

import csv
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from pbfast import files
from pbfast.backends import devices
from pbfast.classify.runs.run_settings import RunSettings

FORMAT = 2
SETTINGS = "settings.json"
METRICS = "metrics.csv"
WEIGHTS = "weights.safetensors"
SAMPLES = "samples.safetensors"
SUMMARY = "summary.json"
CHECKPOINT = "checkpoint.pt"
LOCK = ".pbfast.lock"
ALL = SUMMARY, CHECKPOINT, WEIGHTS, SAMPLES, METRICS, SETTINGS  # in the order of removal

Row = dict[str, Any]

_METRICS = "epoch", "phase", "train_loss", "train_accuracy", "test_loss", "test_accuracy"
_MEASURES = "parameters", "train_accuracy", "test_accuracy", "train_seconds", "inference_ms"
_NUMERIC_ENDINGS = "_accuracy", "_std", "_in_mask", "_mask_area", "_median", "_confidence"


def read_settings(folder: Path) -> RunSettings:
    if not (folder / SETTINGS).exists():
        raise ValueError(f"{folder} is not a run of pbfast: it has no {SETTINGS}")
    stored = _read_json(folder / SETTINGS)
    with files.parsing(folder / SETTINGS):
        return RunSettings.from_json(stored)


def read_summary(folder: Path, settings: RunSettings) -> dict[str, Any]:
    summary = _read_json(folder / SUMMARY)
    count = len(settings.classes)
    with files.parsing(folder / SUMMARY):
        for name in (*_MEASURES, *(name for name in summary if name.endswith(_NUMERIC_ENDINGS))):
            if not isinstance(summary[name], int if name == "parameters" else int | float):
                raise TypeError(f"{name} is not a number")
        for name in ("train_confusion", "test_confusion"):
            matrix = np.array(summary[name])
            if matrix.shape != (count, count) or matrix.dtype.kind != "i" or matrix.sum() < 1:
                raise ValueError(f"{name} does not fit the {count} classes of {SETTINGS}")
        for block in summary["blocks"]:
            for name, kind in {"stage": str, "layers": list, "shape": list}.items():
                if not isinstance(block[name], kind) or not isinstance(block["parameters"], int):
                    raise TypeError("blocks does not describe a network")
        if np.array(summary.get("peak_range", [0, 0]), float).shape != (2,):
            raise ValueError("peak_range is not two numbers")
        if not 0 < summary.get("temperature", 1) < np.inf:
            raise ValueError("temperature is not a positive number")
    return summary


def read_metrics(folder: Path, epochs: int) -> list[Row]:
    rows = []
    with (
        (folder / METRICS).open(encoding="utf-8-sig", newline="") as file,
        files.parsing(folder / METRICS),
    ):
        for cells in csv.DictReader(file):
            row = {k: v if k == "phase" else float(v) for k, v in cells.items() if v != ""}
            if missing := [name for name in _METRICS if name not in row]:
                raise KeyError(missing[0])
            rows.append(row)
        if len(rows) != epochs:
            raise ValueError(f"it has {len(rows)} rows for {epochs} epochs")
    return rows


def write_metrics(folder: Path, rows: Sequence[Row]) -> None:
    with files.unfinished(folder / METRICS) as path, path.open("w", newline="") as file:
        table = csv.DictWriter(file, dict.fromkeys(name for row in rows for name in row))
        table.writeheader()
        table.writerows(rows)


def read_tensors(path: Path, checksum: str | None) -> dict[str, Tensor]:
    """Runs of release 0.3.0 have no checksum."""
    content = path.read_bytes()
    with files.parsing(path), devices.memory_errors():
        if checksum is not None and hashlib.sha256(content).hexdigest() != checksum:
            raise ValueError(f"its checksum is not the one in {SUMMARY}")
        return safetensors.torch.load(content)


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> str:
    """Returns the file's SHA-256."""
    dense = {k: v.cpu().clone(memory_format=torch.contiguous_format) for k, v in tensors.items()}
    content = safetensors.torch.save(dense, {"pbfast_format": str(FORMAT)})
    with files.written_whole(path) as file:
        file.write(content)
    return hashlib.sha256(content).hexdigest()


def _read_json(path: Path) -> dict[str, Any]:
    content = path.read_bytes()
    with files.parsing(path, ", or is not from pbfast"):
        entries = dict(json.loads(content))
        version = int(entries.pop("format"))
    if not 1 <= version <= FORMAT:
        raise ValueError(f"{path} has format {version}, which needs a newer pbfast")
    return entries


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """One entry a line, so that a confusion matrix does not take a line for each number."""
    entries = {"format": FORMAT, **content}
    lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in entries.items())
    with files.written_whole(path) as file:
        file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())
