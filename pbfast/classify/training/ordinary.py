"""Training a classifier on labelled images."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from pbfast import checks
from pbfast.backends import devices
from pbfast.classify.data import Data, Subset, cifar
from pbfast.classify.data.sources import read_data
from pbfast.classify.models.classifier import Classifier
from pbfast.classify.models.networks import NETWORKS
from pbfast.classify.runs.run import Run, RunWriter
from pbfast.classify.runs.run_settings import RunSettings
from pbfast.classify.training import augmentation, loop, probe, recipes, shared_steps, summary
from pbfast.classify.training.distributed import World
from pbfast.files import FilePath
from pbfast.training import heap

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
    mirror: bool | None = None,
    tint: bool | None = None,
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
        model: The name of one of our networks or of a pretrained one of timm, or your own module,
            which is copied.
        data: A folder of classes, of labelled scenes, or with the official CIFAR-10 files.
        recipe: "fast", or "paper" for that of the CIFAR-10 study.
        augment: "none", "always" or "curriculum"; "always" with fast, "curriculum" with paper.
        mirror: Whether to mirror images; by default, if held-out images show that it is safe.
        tint: Whether to change the gain of each channel; by default only as the paper recipe does.
        epochs, batch_size, lr: By default, the recipe's.
        size: Images are fitted into a square of this side; by default their own, within 32 to 64,
            or a pretrained network's.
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
    model = shared_steps.checked_model(model)
    pretrained = shared_steps.is_pretrained(model)
    if recipe == "paper":
        if pretrained and isinstance(model, str):
            raise ValueError(f"the paper recipe trains from scratch, and would ruin {model}")
        pretrained = False
    shared_steps.check_arguments(epochs, batch_size, lr, seed, threads)
    world.on_rank_zero(writer.check, overwrite)

    if download and not isinstance(data, Data):
        world.on_rank_zero(cifar.download, Path(data))
    data = read_data(data, size=size, model=model, classes=classes, thread_count=threads)
    data = data.subsampled(limit, validation)
    if pretrained:
        batch_size = batch_size or shared_steps.TUNING_BATCH
        epochs = epochs or shared_steps.tuning_epochs(len(data.train))
    batch_size = batch_size or _default_batch_size(recipe, len(data.train))
    settings = shared_steps.settings_for(
        model,
        data,
        recipe=recipe,
        augment=augment,
        epochs=epochs or _default_epochs(recipe, model, batch_size, len(data.train)),
        batch_size=batch_size,
        lr=lr,
        seed=seed,
        pretrained=pretrained,
    )

    with devices.using_threads(threads), heap.KEEP_FREED_MEMORY:
        settings, decisions = world.on_rank_zero(
            shared_steps.with_augmentation, settings, data.train, mirror, tint
        )
        settings = replace(settings, mirror=recipe == "fast" and settings.mirroring)
        classifier = shared_steps.initial_classifier(model, settings, data, world.device)
        world.on_rank_zero(writer.begin, settings, overwrite)
        if progress:
            shared_steps.describe(data, settings, decisions, world)
        data = data.to(world.device)
        phase = _phase(classifier, data.train, settings)
        rows = loop.Loop(classifier, data, settings, writer.path, world).fit([phase], progress)
        world.on_rank_zero(
            shared_steps.finish, classifier, data, rows, writer, _smoothing(settings)
        )
    return Run(writer.path)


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


def _smoothing(settings: RunSettings) -> float:
    return 0 if settings.recipe == "paper" or settings.pretrained else _LABEL_SMOOTHING


def _phase(classifier: Classifier, train: Subset, settings: RunSettings) -> loop.Phase:
    max_shift = _LONG_RUN_SHIFT if settings.epochs >= _LONG_RUN else _SHORT_RUN_SHIFT
    smoothing, mirror, tint = _smoothing(settings), settings.mirroring, settings.tinting

    def logits_for(indices: Tensor, epoch: int = 0) -> Tensor:
        probability = augmentation.probability(settings.augment, epoch, settings.epochs)
        where = torch.rand(len(indices), device=indices.device) < probability
        if settings.recipe == "paper":
            images = augmentation.paper(train.images, indices, where, classifier.std, mirror, tint)
        else:
            view = augmentation.flip_and_shift(
                settings.size, indices, where, epoch, max_shift, mirror
            )
            images = view.of(train.images)
            if tint:
                images = augmentation.tinted(images).where(where.view(-1, 1, 1, 1), images)
        logits: Tensor = classifier(images)
        return logits

    def loss(indices: Tensor, epoch: int) -> tuple[Tensor, Tensor]:
        logits, labels = logits_for(indices, epoch), train.labels[indices]
        return functional.cross_entropy(logits, labels, label_smoothing=smoothing), logits

    return loop.Phase(
        "train",
        settings.epochs,
        classifier,
        make_optimiser=partial(recipes.optimiser, classifier, settings),
        loss=loss,
        evaluate=partial(summary.evaluate, classifier),
        on_start=partial(probe.fit, classifier, train.labels, logits_for),
        find_unused_parameters=settings.model not in NETWORKS,
    )
