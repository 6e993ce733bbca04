"""A run folder.

settings.json has the format's version and the `Settings`. metrics.csv has a row for each epoch.
weights.safetensors holds the `Classifier`. summary.json is written last, and marks a finished
run. checkpoint.pt is there only until then. With several seeds, each has a run in `seed-<n>`.
"""

import csv
import io
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import safetensors.torch
import torch
from torch import nn

from pbfast import devices, files
from pbfast.classify.classifier import Classifier
from pbfast.classify.settings import Settings
from pbfast.files import FilePath

FORMAT = 1
_SETTINGS, _METRICS, _WEIGHTS = "settings.json", "metrics.csv", "weights.safetensors"
_SUMMARY, _CHECKPOINT = "summary.json", "checkpoint.pt"
_FILES = _SUMMARY, _CHECKPOINT, _WEIGHTS, _METRICS, _SETTINGS

Row = dict[str, Any]


@dataclass(frozen=True)
class Run:
    """A finished run. With several seeds, the metrics and the classifier are the first one's."""

    path: Path

    @cached_property
    def settings(self) -> Settings:
        return _read_settings(self.path)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return _read_json(self.path / _SUMMARY)

    @property
    def seeds(self) -> list["Run"]:
        return [Run(path) for path in seed_folders(self.path, self.settings)] or [self]

    @cached_property
    def metrics(self) -> list[Row]:
        with (self.seeds[0].path / _METRICS).open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        return [{k: v if k == "phase" else float(v) for k, v in row.items()} for row in rows]

    def classifier(self, network: nn.Module | None = None, device: object = None) -> Classifier:
        """Ready to predict. `network` is needed where the run trained a user's own module."""
        with torch.random.fork_rng(devices=[]):
            classifier = Classifier(self.settings, network)
        path = self.seeds[0].path / _WEIGHTS
        try:
            classifier.load_state_dict(safetensors.torch.load_file(path))
        except (RuntimeError, safetensors.SafetensorError) as error:
            raise ValueError(
                f"{path} does not hold this network: {' '.join(str(error).split())}"
            ) from error
        return classifier.placed(devices.checked(device)).eval()


def open_run(run: Run | FilePath) -> Run:
    """A folder that `train` or `split` has finished."""
    if isinstance(run, Run):
        return run
    _read_settings(path := Path(run))
    if not (path / _SUMMARY).exists():
        raise ValueError(f"{path} is not finished: run its command again to go on")
    return Run(path)


def named_runs(runs: Any) -> dict[str, Run]:
    """By their folders' names, with as much of the path as tells them apart."""
    opened = [open_run(run) for run in (runs if isinstance(runs, list | tuple) else [runs])]
    if not opened:
        raise ValueError("give at least one run")
    paths = [run.path.resolve() for run in opened]
    common = os.path.commonpath([path.parent for path in paths])
    unique = len({path.name for path in paths}) == len(set(paths))
    names = (path.name if unique else path.relative_to(common).as_posix() for path in paths)
    return dict(zip(map(files.printable, names), opened, strict=True))


def seed_folders(path: Path, settings: Settings) -> list[Path]:
    numbers = range(settings.seed, settings.seed + settings.seeds) if settings.seeds > 1 else ()
    return [path / f"seed-{number}" for number in numbers]


@dataclass(frozen=True)
class Writer:
    path: Path

    @property
    def finished(self) -> bool:
        return (self.path / _SUMMARY).exists()

    def check(self, overwrite: bool) -> None:
        """What can be refused before the data is read."""
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file; a run needs a folder")
        if any((self.path / name).exists() for name in _FILES):
            _read_settings(self.path)
        if self.finished and not overwrite:
            raise ValueError(
                f"{self.path} is a finished run; name another folder, or add --overwrite"
            )

    def begin(self, settings: Settings, overwrite: bool) -> None:
        if (self.path / _SETTINGS).exists():
            earlier = asdict(_read_settings(self.path))
            changed = [name for name, value in asdict(settings).items() if value != earlier[name]]
            if overwrite or (changed and self._has_nothing_to_lose()):
                self._clear()
            elif changed:
                raise ValueError(
                    f"{self.path} is an unfinished run with another {' and '.join(changed)}; "
                    "repeat its command, name another folder, or add --overwrite"
                )
        self._write(_SETTINGS, _json({"format": FORMAT, **asdict(settings)}))
        files.remove_unfinished(self.path, _FILES)

    def checkpoint(self) -> dict[str, Any] | None:
        if not (path := self.path / _CHECKPOINT).exists():
            return None
        try:
            return dict(torch.load(path, "cpu", weights_only=True))
        except (EOFError, RuntimeError, UnpicklingError) as error:
            raise ValueError(f"{path} is damaged; start again with --overwrite") from error

    def save_checkpoint(self, state: Mapping[str, Any]) -> None:
        content = io.BytesIO()  # torch would turn a full disk into a RuntimeError
        torch.save(state, content)
        self._write(_CHECKPOINT, content.getbuffer())

    def save_metrics(self, rows: Sequence[Row]) -> None:
        table = csv.DictWriter(text := io.StringIO(), rows[0])
        table.writeheader()
        table.writerows(rows)
        self._write(_METRICS, text.getvalue().encode())

    def finish(self, summary: Mapping[str, Any], classifier: Classifier | None) -> None:
        if classifier is not None:
            state = classifier.state_dict().items()
            dense = {k: v.cpu().clone(memory_format=torch.contiguous_format) for k, v in state}
            self._write(_WEIGHTS, safetensors.torch.save(dense, {"pbfast_format": str(FORMAT)}))
        self._write(_SUMMARY, _json({"format": FORMAT, **summary}))
        (self.path / _CHECKPOINT).unlink(missing_ok=True)

    def _seeds(self) -> list["Writer"]:
        folders = seed_folders(self.path, _read_settings(self.path))
        return [Writer(folder) for folder in folders if (folder / _SETTINGS).exists()]

    def _has_nothing_to_lose(self) -> bool:
        kept = any((self.path / name).exists() for name in (_CHECKPOINT, _SUMMARY))
        return not kept and all(seed._has_nothing_to_lose() for seed in self._seeds())

    def _clear(self) -> None:
        (self.path / _SUMMARY).unlink(missing_ok=True)
        for seed in self._seeds():
            seed._clear()
        for name in _FILES:
            (self.path / name).unlink(missing_ok=True)

    def _write(self, name: str, content: bytes | memoryview) -> None:
        with files.written_whole(self.path / name) as file:
            file.write(content)


def _json(content: Mapping[str, Any]) -> bytes:
    """An entry to a line."""
    lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in content.items())
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = dict(json.loads(path.read_bytes()))
        version = content.pop("format")
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is not from pbfast") from error
    if version != FORMAT:
        raise ValueError(f"{path} has format {version}, which needs a newer pbfast")
    return content


def _read_settings(folder: Path) -> Settings:
    if not (folder / _SETTINGS).exists():
        raise ValueError(f"{folder} is not a run of pbfast: it has no {_SETTINGS}")
    try:
        return Settings(**_read_json(folder / _SETTINGS))
    except TypeError as error:
        raise ValueError(f"{folder / _SETTINGS} is damaged: {error}") from error
