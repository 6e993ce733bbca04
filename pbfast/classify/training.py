"""Training a classifier on labelled images."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast import checks, devices, files
from pbfast.classify import augmentation, loop, recipes, summary
from pbfast.classify.classifier import Classifier
from pbfast.classify.data import Data, Subset, cifar
from pbfast.classify.data.sources import read_data
from pbfast.classify.distributed import World
from pbfast.classify.networks import NETWORKS
from pbfast.classify.runs import Run, RunWriter
from pbfast.classify.settings import CUSTOM_MODEL, RunSettings
from pbfast.files import FilePath

RECIPES = "fast", "paper"

_PAPER_EPOCHS = 50
_PAPER_BATCH = 128

# The fast recipe. A small set gets smaller batches and more epochs.
_MAX_BATCH = 256
_MIN_BATCH = 32
_MIN_STEPS_PER_EPOCH = 32
_EPOCHS = {"fastnet": 8, "fastnet-wide": 16}
_OTHER_EPOCHS = 30
_MIN_STEPS = 500
_MAX_EPOCHS = 60
_LABEL_SMOOTHING = 0.2
_LONG_RUN = 16  # epochs
_SHORT_RUN_SHIFT = 1 / 32  # of the side
_LONG_RUN_SHIFT = 3 / 32


@devices.memory_errors()
def train(
    model: str | nn.Module,
    data: FilePath | Data,
    out: FilePath,
    *,
    recipe: str = "fast",
    augment: str | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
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
    rate: float | None = None,
) -> Run:
    """Train a classifier into the run folder `out`, or go on with an interrupted run there.

    Args:
        model: The name of a network, or your own module, which is copied.
        data: A folder of classes, of labelled scenes, or with the official CIFAR-10 files.
        recipe: "fast", or "paper" for that of the CIFAR-10 study.
        augment: "none", "always" or "curriculum"; "always" with fast, "curriculum" with paper.
        epochs, batch_size, lr: By default, the recipe's.
        size: Images are squeezed to this side; by default their own, within 32 to 64.
        classes: Which objects to crop from labelled scenes, as in `split`.
        limit: Use only about so many training images, and test images.
        validation: Hold out this share of the training images, to choose settings by.
        seed: Seeds the weights, the order and the augmentation.
        download: Fetch CIFAR-10 into `data` unless it is there.
        device: By default CUDA if there is a GPU, or else the CPU.
        threads: By default, torch's.
        overwrite: Replace the run that is in `out`.
        progress: Describe the data, and show a progress bar on a terminal.
        rate: Another name for `lr`.
    """
    world, writer = World.join(device), RunWriter(Path(out))
    lr = rate if lr is None else lr
    checks.one_of(recipe, RECIPES, "recipe")
    augment = augment or ("curriculum" if recipe == "paper" else "always")
    checks.one_of(augment, augmentation.MODES, "augment")
    check_arguments(model, epochs, batch_size, lr, seed, threads)
    world.on_rank_zero(writer.check, overwrite)

    if download and not isinstance(data, Data):
        world.on_rank_zero(cifar.download, Path(data))
    data = read_data(data, size=size, classes=classes, thread_count=threads)
    data = data.subsampled(limit, validation)
    batch_size = batch_size or _default_batch_size(recipe, len(data.train))
    settings = settings_for(
        model,
        data,
        recipe=recipe,
        augment=augment,
        epochs=epochs or _default_epochs(recipe, model, batch_size, len(data.train)),
        batch_size=batch_size,
        lr=lr,
        seed=seed,
        mirror=recipe == "fast" and augment != "none",
    )

    with devices.using_threads(threads):
        classifier = initial_classifier(model, settings, data, world.device)
        world.on_rank_zero(writer.begin, settings, overwrite)
        if progress:
            describe(data, world)
        data = data.to(world.device)
        phase = _phase(classifier, data.train, settings)
        rows = loop.Loop(classifier, data, settings, writer.path, world).fit([phase], progress)

        def finish() -> None:
            measures = summary.summarise(classifier, data, rows)
            writer.finish(measures, classifier.state_dict(), summary.samples(classifier, data))

        world.on_rank_zero(finish)
    return Run(writer.path)


def check_arguments(
    model: object,
    epochs: int | None,
    batch_size: int | None,
    lr: float | None,
    seed: int,
    threads: int | None,
) -> None:
    """Before any data is read."""
    if not isinstance(model, nn.Module):
        checks.one_of(model, NETWORKS, "the model")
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


def initial_classifier(
    model: str | nn.Module, settings: RunSettings, data: Data, device: torch.device
) -> Classifier:
    """Seeded, fitted to the data's statistics, and known to give one logit for each class."""
    with loop.seeded(torch.device("cpu"), settings.seed):
        classifier = Classifier(settings, None if isinstance(model, str) else model)
    classifier.to(device).fit_normalisation(data.train.images)
    try:
        shape = classifier.logits(data.train.images[:1]).shape[1:]
    except RuntimeError as error:
        given = f"(N, {settings.channels}, {settings.size}, {settings.size})"
        raise ValueError(f"the network does not turn {given} into logits: {error}") from error
    if shape != (len(data.classes),):
        raise ValueError(f"the network gives {tuple(shape)} logits for {len(data.classes)} classes")
    return classifier.train()


def describe(data: Data, world: World) -> None:
    if world.rank == 0:
        print(files.printable(data.description()), file=sys.stderr)


def _default_batch_size(recipe: str, image_count: int) -> int:
    if recipe == "paper":
        return _PAPER_BATCH
    return min(max(image_count // _MIN_STEPS_PER_EPOCH, _MIN_BATCH), _MAX_BATCH)


def _default_epochs(recipe: str, model: object, batch_size: int, image_count: int) -> int:
    if recipe == "paper":
        return _PAPER_EPOCHS
    usual = _EPOCHS.get(str(model), _OTHER_EPOCHS)
    enough_steps = _MIN_STEPS * batch_size // image_count
    return min(max(usual, enough_steps), _MAX_EPOCHS)


def _phase(classifier: Classifier, train: Subset, settings: RunSettings) -> loop.Phase:
    max_shift = _LONG_RUN_SHIFT if settings.epochs >= _LONG_RUN else _SHORT_RUN_SHIFT
    smoothing = 0 if settings.recipe == "paper" else _LABEL_SMOOTHING

    def loss(indices: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
        probability = augmentation.probability(settings.augment, epoch, settings.epochs)
        where = torch.rand(len(indices), device=indices.device) < probability
        if settings.recipe == "paper":
            images = augmentation.paper(train.images, indices, where, classifier.std)
        else:
            view = augmentation.flip_and_shift(settings.size, indices, where, epoch, max_shift)
            images = view.of(train.images)
        logits, labels = classifier(images), train.labels[indices]
        return functional.cross_entropy(logits, labels, label_smoothing=smoothing), logits

    return loop.Phase(
        "train",
        settings.epochs,
        classifier,
        make_optimiser=partial(recipes.optimiser, classifier, settings),
        loss=loss,
        evaluate=partial(summary.evaluate, classifier),
        find_unused_parameters=settings.model == CUSTOM_MODEL,
    )
