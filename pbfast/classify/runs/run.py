"""Opening a finished run, and writing a new one. With several seeds, each has its own folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import Tensor, nn

from pbfast import files
from pbfast.backends import devices
from pbfast.classify.models.classifier import Classifier
from pbfast.classify.runs import run_files
from pbfast.classify.runs.run_files import Row
from pbfast.classify.runs.run_settings import RunSettings
from pbfast.files import FilePath


@dataclass(frozen=True)
class Run:
    """A finished run. With several seeds, the metrics and the classifier are the first one's."""

    path: Path
    _loaded: dict[torch.device, Classifier] = field(default_factory=dict, repr=False, compare=False)

    @cached_property
    def settings(self) -> RunSettings:
        return run_files.read_settings(self.path)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return run_files.read_summary(self.path, self.settings)

    @cached_property
    def seeds(self) -> list["Run"]:
        return [Run(path) for path in seed_folders(self.path, self.settings)] or [self]

    @cached_property
    def metrics(self) -> list[Row]:
        return run_files.read_metrics(self.seeds[0].path, self.settings.epochs)

    @cached_property
    def samples(self) -> dict[str, Tensor] | None:
        """Thumbnails for the report, unless the run is older or they were deleted."""
        first = self.seeds[0]
        path, checksum = first.path / run_files.SAMPLES, first.summary.get("samples_sha256")
        return run_files.read_tensors(path, checksum) if checksum and path.exists() else None

    @devices.memory_errors()
    def classifier(self, network: nn.Module | None = None, device: object = None) -> Classifier:
        """Ready to predict. `network` is needed where the run trained a user's own module."""
        first = self.seeds[0]
        path = first.path / run_files.WEIGHTS
        weights = run_files.read_tensors(path, first.summary.get("weights_sha256"))
        with torch.random.fork_rng(devices=[]):
            classifier = Classifier(self.settings, network)
        try:
            classifier.load_state_dict(weights)
        except RuntimeError as error:
            cause = " ".join(str(error).split())
            raise ValueError(f"{path} does not hold this network: {cause}") from error
        classifier.peak_range = first.summary.get("peak_range")
        classifier.usual_median = first.summary.get("usual_median", 0.0)
        classifier.temperature = first.summary.get("temperature", 1.0)
        return classifier.on(devices.checked(device)).eval()

    def shared_classifier(self, network: nn.Module | None, device: object) -> Classifier:
        """For pbfast's own use, which leaves it as it is. Loading takes longer than predicting."""
        if network is not None:
            return self.classifier(network, device)
        place = devices.checked(device)
        if place not in self._loaded:
            self._loaded[place] = self.classifier(None, place)
        return self._loaded[place]


def open_run(run: Run | FilePath) -> Run:
    """A folder that `train` or `split` has finished."""
    if isinstance(run, Run):
        return run
    path = Path(run)
    settings = run_files.read_settings(path)
    if not (path / run_files.SUMMARY).exists():
        raise ValueError(f"{path} is not finished: run its command again to go on")
    run_files.read_summary(path, settings)
    return Run(path)


def named_runs(runs: Run | FilePath | Sequence[Run | FilePath]) -> dict[str, Run]:
    """By their folders' names, with as much of the path as tells them apart."""
    if isinstance(runs, Run | str | os.PathLike):
        runs = [runs]
    by_path = {run.path.resolve(): run for run in map(open_run, runs)}
    if not by_path:
        raise ValueError("give at least one run")
    names = [path.name for path in by_path]
    if len(set(names)) < len(names):
        common = os.path.commonpath([path.parent for path in by_path])
        names = [path.relative_to(common).as_posix() for path in by_path]
    return dict(zip(map(files.printable, names), by_path.values(), strict=True))


def seed_folders(path: Path, settings: RunSettings) -> list[Path]:
    if settings.seeds == 1:
        return []
    return [path / f"seed-{settings.seed + i}" for i in range(settings.seeds)]


@dataclass(frozen=True)
class RunWriter:
    path: Path
    overwrite: bool = False

    @cached_property
    def lock(self) -> FileLock:
        """The system frees it when its process ends, however that happens."""
        return FileLock(self.path / run_files.LOCK, blocking=False)

    def is_finished(self) -> bool:
        return (self.path / run_files.SUMMARY).exists()

    def check(self) -> None:
        """Raises what can be refused before the data is read."""
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file; a run needs a folder")
        if (self.path / run_files.LOCK).exists():
            self.claim()
        if any((self.path / name).exists() for name in run_files.ALL):
            run_files.read_settings(self.path)  # or else those files are the user's
        if self.is_finished() and not self.overwrite:
            raise ValueError(
                f"{self.path} is a finished run; name another folder, or add --overwrite"
            )

    def claim(self) -> None:
        """Keeps other runs out until `lock` is released."""
        try:
            self.lock.acquire()
        except Timeout:
            raise ValueError(f"another run is using {self.path}; name another folder") from None

    def begin(self, settings: RunSettings) -> None:
        if (self.path / run_files.SETTINGS).exists():
            earlier = run_files.read_settings(self.path)
            # Where `keep_shape` matters, the data differs.
            same = vars(earlier) | {"keep_shape": settings.keep_shape}
            changed = [name for name, value in vars(settings).items() if value != same[name]]
            seeds = [
                f for f in seed_folders(self.path, earlier) if (f / run_files.SETTINGS).exists()
            ]
            paths = [folder / name for name in run_files.ALL for folder in (self.path, *seeds)]
            progress = (run_files.CHECKPOINT, run_files.SUMMARY)
            if (
                changed
                and not self.overwrite
                and any(p.name in progress and p.exists() for p in paths)
            ):
                raise ValueError(
                    f"{self.path} is an unfinished run with another {' and '.join(changed)}; "
                    "repeat its command, name another folder, or add --overwrite"
                )
            if changed or self.overwrite:
                for path in paths:
                    path.unlink(missing_ok=True)
        run_files.write_json(self.path / run_files.SETTINGS, settings.to_json())
        files.remove_unfinished(self.path, run_files.ALL)

    def finish(self, summary: Mapping[str, Any], **tensors: Mapping[str, Tensor]) -> None:
        """A run of one seed has the `weights` and the `samples` as tensors."""
        checksums = {
            f"{name}_sha256": run_files.write_tensors(self.path / f"{name}.safetensors", content)
            for name, content in tensors.items()
        }
        run_files.write_json(self.path / run_files.SUMMARY, {**summary, **checksums})
        (self.path / run_files.CHECKPOINT).unlink(missing_ok=True)
