"""Training a classifier on labelled images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast import checks, devices
from pbfast.classify import augmentation, loop, recipes, summary
from pbfast.classify.classifier import Classifier
from pbfast.classify.data import Data, cifar
from pbfast.classify.data.sources import read_data
from pbfast.classify.networks import NETWORKS
from pbfast.classify.runs import Run, Writer
from pbfast.classify.settings import OWN_NETWORK, Settings
from pbfast.classify.team import Team
from pbfast.files import FilePath

RECIPES = "fast", "paper"
_PAPER_EPOCHS, _PAPER_BATCH = 50, 128
_FAST_BATCH, _SMALL_BATCH = 256, 32
_EPOCHS, _OTHER_EPOCHS = {"fastnet": 8, "fastnet-wide": 16}, 30
_LEAST_STEPS, _MOST_EPOCHS = 500, 60  # a small set gets more epochs
_SMOOTHING = 0.2
_SHORT_REACH, _LONG_REACH, _LONG = 1 / 32, 3 / 32, 16  # of shifts, and from how many epochs


def train(
    model: str | nn.Module,
    data: FilePath | Data,
    out: FilePath,
    *,
    recipe: str = "fast",
    augment: str | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    rate: float | None = None,
    size: int | None = None,
    classes: Sequence[str] | None = None,
    limit: int | None = None,
    validation: float = 0,
    seed: int = 0,
    download: bool = False,
    device: object = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Run:
    """Train a classifier into the run folder `out`, or go on with an interrupted run there.

    Args:
        model: The name of a network, or your own module, which is copied.
        data: A folder with {train,test}/<class>/*, or with the official CIFAR-10 files.
        recipe: "fast", or "paper" for that of the CIFAR-10 study.
        augment: "none", "always" or "curriculum"; "always" with fast, "curriculum" with paper.
        epochs, batch_size, rate: By default, the recipe's.
        size: Images are squeezed to this side; by default their own, within 32 to 64.
        classes: For objects from COCO or label maps, as in `split`.
        limit: Use only about so many training images, and test images.
        validation: Hold out this share of the training images, to choose settings by.
        seed: Seeds the weights, the order and the augmentation.
        download: Fetch CIFAR-10 into `data` unless it is there.
        device: By default CUDA if there is a GPU, or else the CPU.
        threads: By default, torch's.
        overwrite: Replace the run that is in `out`.
        progress: Show a progress bar on a terminal.
    """
    team, writer = Team.join(device), Writer(Path(out))
    paper = checks.one_of(recipe, RECIPES, "recipe") == "paper"
    augment = checks.one_of(
        augment or ("curriculum" if paper else "always"), augmentation.MODES, "augment"
    )
    check_arguments(model, epochs, batch_size, rate, seed, threads)
    team.leader(lambda: writer.check(overwrite))
    if download and not isinstance(data, Data) and not cifar.folder(root := Path(data)):
        team.leader(lambda: cifar.download(root))
    data = read_data(data, size=size, classes=classes, thread_count=threads)
    data = data.reduced(limit, validation)
    count = len(data.train)
    batch_size = batch_size or (
        _PAPER_BATCH if paper else min(max(count // 32, _SMALL_BATCH), _FAST_BATCH)
    )
    usual = _EPOCHS.get(str(model), _OTHER_EPOCHS)
    usual = min(max(usual, _LEAST_STEPS * batch_size // count), _MOST_EPOCHS)
    epochs = epochs or (_PAPER_EPOCHS if paper else usual)
    settings = settings_for(
        model, data, recipe=recipe, augment=augment, batch_size=batch_size, rate=rate, seed=seed,
        epochs=epochs, mirror=not paper and augment != "none",
    )  # fmt: skip
    team.leader(lambda: writer.begin(settings, overwrite))
    with devices.using_threads(threads):
        classifier, placed = started(model, settings, data, team), on_device(data, team)
        fitting = loop.Loop(classifier, placed.train.labels, settings, writer, team)
        rows = fitting.fit([_phase(classifier, placed, settings)], progress)
        team.leader(lambda: writer.finish(summary.summarise(classifier, placed, rows), classifier))
    return Run(writer.path)


def check_arguments(
    model: object,
    epochs: int | None,
    batch_size: int | None,
    rate: float | None,
    seed: int,
    threads: int | None,
) -> None:
    """Before any data is read."""
    if not isinstance(model, nn.Module):
        checks.one_of(model, NETWORKS, "the model")
    given = (
        ("epochs", epochs, 1),
        ("batch_size", batch_size, 2),
        ("seed", seed, 0),
        ("threads", threads, 1),
    )
    for name, value, least in given:
        checks.integer(least if value is None else value, name, least)
    checks.positive_numbers([1 if rate is None else rate], "rate")


def settings_for(model: str | nn.Module, data: Data, **chosen: Any) -> Settings:
    _, size, _, channels = data.train.images.shape
    name = model if isinstance(model, str) else OWN_NETWORK
    chosen["eight_bit"] = data.train.images.dtype == torch.uint8
    return Settings(
        name, size=size, channels=channels, classes=data.classes, data=data.digest(), **chosen
    )


def started(model: str | nn.Module, settings: Settings, data: Data, team: Team) -> Classifier:
    with loop.seeded(torch.device("cpu"), settings.seed):
        classifier = Classifier(settings, None if isinstance(model, str) else model)
    classifier.placed(team.device).adapt(data.train.images)
    try:
        shape = classifier.logits(data.train.images[:1]).shape[1:]
    except (AttributeError, RuntimeError) as error:
        given = f"(N, {settings.channels}, {settings.size}, {settings.size})"
        raise ValueError(f"the network does not turn {given} into logits: {error}") from error
    if shape != (len(data.classes),):
        raise ValueError(f"the network gives {tuple(shape)} logits for {len(data.classes)} classes")
    return classifier.train()


def on_device(data: Data, team: Team) -> Data:
    return replace(data, train=data.train.to(team.device), test=data.test.to(team.device))


def _phase(classifier: Classifier, data: Data, settings: Settings) -> loop.Phase:
    reach = _LONG_REACH if settings.epochs >= _LONG else _SHORT_REACH

    def loss(chosen: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
        share = augmentation.probability(settings.augment, epoch, settings.epochs)
        where = torch.rand(len(chosen), device=chosen.device) < share
        if settings.recipe == "paper":
            images, smoothing = (
                augmentation.paper(data.train.images, chosen, where, classifier.std),
                0.0,
            )
        else:
            view = augmentation.fast(settings.size, chosen, where, epoch, reach)
            images, smoothing = view.of(data.train.images), _SMOOTHING
        logits, labels = classifier(images), data.train.labels[chosen]
        return functional.cross_entropy(logits, labels, label_smoothing=smoothing), logits

    return loop.Phase(
        "train",
        settings.epochs,
        classifier,
        lambda: recipes.optimiser(classifier, settings),
        loss,
        lambda: summary.evaluated(classifier, data.test),
        some_unused=settings.model == OWN_NETWORK,
    )
