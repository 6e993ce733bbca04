"""What `train` and `split` both do: set a run up, train each seed, measure it and save it."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from pbfast import checks, files
from pbfast.backends import devices
from pbfast.classify.data import Data, Subset
from pbfast.classify.models import pretrained
from pbfast.classify.models.classifier import Classifier
from pbfast.classify.runs.run import Run, RunWriter, seed_folders
from pbfast.classify.runs.run_settings import RunSettings
from pbfast.classify.training import calibration, loop, methods, summary
from pbfast.classify.training.choices import Choices
from pbfast.classify.training.distributed import World

_BATCH_NORM_MOMENTUM = 0.25  # in `split`, whose small sets give the statistics few steps to settle


@dataclass
class Training:
    choices: Choices
    writer: RunWriter
    world: World
    progress: bool
    _temperature: float | None = None  # of the second runs, which serve every seed

    def run(self, data: Data) -> Run:
        world, writer = self.world, self.writer
        settings, reasons = world.on_rank_zero(self.choices.settings, data)
        data = data.to(world.device)
        # Building the network also shows that it runs, before anything is written.
        classifier = self._initial_classifier(settings, data.train)
        if self.choices.layer is not None or settings.method in methods.WITH_PRIMARY:
            layer = methods.matched_layer(classifier, self.choices.layer, data.train.images[:1])
            classifier.settings = settings = replace(settings, layer=layer)
        world.on_rank_zero(writer.claim)
        world.on_rank_zero(writer.check)  # another run may have finished there since
        world.on_rank_zero(writer.begin, settings)
        if self.progress and world.rank == 0:
            start = "from scratch"
            if settings.pretrained:
                start = "pretrained: a probe, then gentle tuning"
            lines = data.description(), f"Network: {settings.model}, {start}", reasons
            print(files.printable("\n".join(lines)), file=sys.stderr)
        if settings.seeds == 1:
            self._train(classifier, data, writer)
        else:
            self._train_each_seed(settings, data)
        return Run(writer.path)

    def _train_each_seed(self, settings: RunSettings, data: Data) -> None:
        world, paths = self.world, seed_folders(self.writer.path, settings)
        for seed, path in enumerate(paths, settings.seed):
            own, writer = replace(settings, seed=seed, seeds=1), RunWriter(path)
            world.on_rank_zero(writer.begin, own)
            if not world.on_rank_zero(writer.is_finished):
                self._train(self._initial_classifier(own, data.train), data, writer)
        world.on_rank_zero(
            lambda: self.writer.finish(summary.over_seeds([Run(path).summary for path in paths]))
        )

    def _train(self, classifier: Classifier, data: Data, writer: RunWriter) -> None:
        method, settings = methods.Method(classifier, data.train), classifier.settings
        training = loop.Loop(method.networks, data, settings, writer.path, self.world)
        rows = training.fit(method.phases(), self.progress)
        count, smoothing = len(data.train), settings.label_smoothing
        is_small = calibration.MIN_IMAGES * self.world.size <= count <= calibration.MAX_IMAGES
        has_evidence = (
            data.validation is not None or training.probe_temperature or self._temperature
        )
        if self.choices.second_runs and is_small and not has_evidence:
            logits_without = partial(self._second_run, settings, data)
            self._temperature = calibration.cross_validated(data.train.labels.cpu(), logits_without)

        def temperature_for(logits: Mapping[str, Tensor]) -> float:
            if data.validation is not None:
                return calibration.from_held_out(logits["validation"], data.validation.labels.cpu())
            if training.probe_temperature:
                return training.probe_temperature * calibration.spread(logits["train"])
            if count > calibration.MAX_IMAGES:
                batch_accuracy = rows[-1]["train_accuracy"]
                return calibration.from_training(logits["train"], smoothing, batch_accuracy)
            return self._temperature or calibration.without_smoothing(logits["train"], smoothing)

        self.world.on_rank_zero(summary.finish, method, data, rows, writer, temperature_for)

    def _second_run(self, settings: RunSettings, data: Data, held_out: Tensor) -> Tensor:
        """The logits of these training images, from a network that is trained without them."""
        data = Data(data.classes, data.train[~held_out], data.train[held_out])
        classifier = self._initial_classifier(settings, data.train)
        method = methods.Method(classifier, data.train)
        training = loop.Loop(method.networks, data, settings, None, self.world)
        training.fit(method.phases(), self.progress)
        return self.world.on_rank_zero(classifier.logits, data.test.images)

    def _initial_classifier(self, settings: RunSettings, train: Subset) -> Classifier:
        """Seeded, fitted to the data's statistics, and known to give one logit for each class."""
        custom = None if isinstance(self.choices.model, str) else self.choices.model
        with loop.seeded(torch.device("cpu"), settings.seed):
            classifier = Classifier(settings, custom, fetch_weights=True)
        if settings.is_from_timm and settings.method not in methods.WITH_PRIMARY:
            for parameter in pretrained.early_parameters(classifier.network):
                parameter.requires_grad_(False)
        for layer in classifier.modules():
            if settings.method and custom is None and isinstance(layer, nn.BatchNorm2d):
                layer.momentum = max(layer.momentum or 0, _BATCH_NORM_MOMENTUM)
        classifier.on(self.world.device).fit_normalisation(train.images)
        try:
            shape = tuple(classifier.logits(train.images[:1]).shape[1:])
        except (AssertionError, RuntimeError) as error:
            given = f"(N, {settings.channels}, {settings.size}, {settings.size})"
            raise ValueError(f"the network does not turn {given} into logits: {error}") from error
        if shape != (len(settings.classes),):
            raise ValueError(
                f"the network gives {shape} logits for {len(settings.classes)} classes"
            )
        return classifier.train()


@contextmanager
def started(
    choices: Choices,
    out: files.FilePath,
    device: object,
    threads: int | None,
    overwrite: bool,
    progress: bool,
) -> Iterator[Training]:
    """It refuses what it can before the data is read."""
    if threads is not None:
        checks.integer(threads, "threads", 1)
    with World.joined(device) as world, devices.using_threads(threads), devices.memory_errors():
        writer = RunWriter(Path(out), overwrite)
        try:
            world.on_rank_zero(writer.check)
            yield Training(choices, writer, world, progress)
        finally:
            writer.lock.release(force=True)
