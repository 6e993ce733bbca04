"""What `train` and `split` both do, before and after the loop."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from pbfast import checks, files
from pbfast.classify.data import Data, Subset, stratified_sample
from pbfast.classify.models import pretrained
from pbfast.classify.models.classifier import Classifier
from pbfast.classify.models.networks import NETWORKS
from pbfast.classify.runs import trained_range
from pbfast.classify.runs.run import RunWriter
from pbfast.classify.runs.run_files import Row
from pbfast.classify.runs.run_settings import CUSTOM_MODEL, RunSettings
from pbfast.classify.training import calibration, loop, summary
from pbfast.classify.training.distributed import World
from pbfast.classify.training.invariance import Decision, Judge
from pbfast.classify.training.methods import WITH_PRIMARY

TUNING_BATCH = 32
_TUNING_IMAGES = 500  # a pretrained network sees about so many, within these bounds
_MAX_TUNING_EPOCHS = 10
_MEASURED_TRAINING_IMAGES = 5000  # enough to give their accuracy within about a point


def checked_model(model: object) -> str | nn.Module:
    return model if isinstance(model, nn.Module) else pretrained.full_name(model)


def is_pretrained(model: str | nn.Module) -> bool:
    return model not in NETWORKS if isinstance(model, str) else pretrained.looks_trained(model)


def tuning_epochs(image_count: int) -> int:
    return min(max(_TUNING_IMAGES // image_count, 1), _MAX_TUNING_EPOCHS)


def check_arguments(
    epochs: int | None,
    batch_size: int | None,
    lr: float | None,
    seed: int,
    threads: int | None,
) -> None:
    """Before any data is read."""
    checks.integer(seed, "seed", 0)
    if epochs is not None:
        checks.integer(epochs, "epochs", 1)
    if batch_size is not None:
        checks.integer(batch_size, "batch_size", 2)
    if lr is not None:
        checks.positive_numbers([lr], "the learning rate")
    if threads is not None:
        checks.integer(threads, "threads", 1)


def settings_for(model: str | nn.Module, data: Data, **options: Any) -> RunSettings:
    _, size, _, channels = data.train.images.shape
    return RunSettings(
        model=model if isinstance(model, str) else CUSTOM_MODEL,
        size=size,
        channels=channels,
        classes=data.classes,
        data=data.digest(),
        eight_bit=data.train.images.dtype == torch.uint8,
        **options,
    )


def with_augmentation(
    settings: RunSettings, train: Subset, mirror: bool | None, tint: bool | None
) -> tuple[RunSettings, str]:
    """Decides on mirroring and tinting where the user has not, and says what and why."""

    @cache
    def judge() -> Judge:
        images = train if settings.method else replace(train, masks=None)
        return Judge(images, normalise_each=settings.normalise != "dataset")

    def decided(asked: bool | None, usual: bool, test: Callable[[Judge], Decision]) -> Decision:
        if settings.augment == "none":
            return Decision(False, "nothing is augmented")
        if asked is not None:
            return Decision(asked, "you chose so")
        if settings.recipe == "paper":
            return Decision(True, "the study's recipe has it")
        if settings.pretrained:
            return Decision(False, "the network is pretrained")
        return test(judge()) if usual else Decision(False, "the recipe has none")

    mirroring = decided(mirror, True, Judge.mirroring)
    tinting = decided(tint, settings.method is not None, Judge.tinting)
    lines = [
        f"{name}: {'on' if use else 'off'}, as {reason}"
        for name, (use, reason) in {"Mirroring": mirroring, "Tinting": tinting}.items()
    ]
    return replace(settings, mirroring=mirroring.use, tinting=tinting.use), "\n".join(lines)


def initial_classifier(
    model: str | nn.Module, settings: RunSettings, data: Data, device: torch.device
) -> Classifier:
    """Seeded, fitted to the data's statistics, and known to give one logit for each class."""
    with loop.seeded(torch.device("cpu"), settings.seed):
        custom = None if isinstance(model, str) else model
        classifier = Classifier(settings, custom, fetch_weights=True)
    if settings.is_from_timm and settings.method not in WITH_PRIMARY:
        for parameter in pretrained.early_parameters(classifier.network):
            parameter.requires_grad_(False)
    classifier.on(device).fit_normalisation(data.train.images)
    try:
        shape = classifier.logits(data.train.images[:1]).shape[1:]
    except (AssertionError, RuntimeError) as error:
        given = f"(N, {settings.channels}, {settings.size}, {settings.size})"
        raise ValueError(f"the network does not turn {given} into logits: {error}") from error
    if shape != (len(data.classes),):
        raise ValueError(f"the network gives {tuple(shape)} logits for {len(data.classes)} classes")
    return classifier.train()


def describe(data: Data, settings: RunSettings, decisions: str, world: World) -> None:
    start = "pretrained: a probe, then gentle tuning" if settings.pretrained else "from scratch"
    if world.rank == 0:
        print(files.printable(data.description()), file=sys.stderr)
        print(f"Network: {settings.model}, {start}\n{decisions}", file=sys.stderr)


def finish(
    classifier: Classifier,
    data: Data,
    rows: Sequence[Row],
    writer: RunWriter,
    label_smoothing: float,
    more_measures: Callable[[Mapping[str, Tensor]], dict[str, float]] = lambda logits: {},
) -> None:
    """Calibrates, measures and saves. `more_measures` gets the logits of each subset."""
    peak_range = trained_range.peak_range(data.train.images)
    if len(data.train) > _MEASURED_TRAINING_IMAGES:
        share = _MEASURED_TRAINING_IMAGES / len(data.train)
        data = replace(data, train=data.train[stratified_sample(data.train.labels.cpu(), share)])
    logits = {name: classifier.logits(subset.images) for name, subset in data.subsets().items()}
    measures: dict[str, Any] = more_measures(logits)
    if data.validation is None:
        temperature = calibration.without_smoothing(logits["train"], label_smoothing)
    else:
        temperature = calibration.from_held_out(logits["validation"], data.validation.labels.cpu())
    classifier.temperature = temperature
    measures |= summary.summarise(classifier, data, logits, rows) | {"peak_range": peak_range}
    samples = summary.samples(data, logits["test"] / temperature)
    writer.finish(measures, classifier.state_dict(), samples)
