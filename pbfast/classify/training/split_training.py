"""Training a classifier that looks at the object, not at its background."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from torch import Tensor, nn

from pbfast import checks
from pbfast.backends import devices
from pbfast.classify.data import Data, folders
from pbfast.classify.data.infrared import infrared
from pbfast.classify.data.sources import default_size, read_data
from pbfast.classify.inspection import attention
from pbfast.classify.models import pretrained
from pbfast.classify.models.classifier import Classifier
from pbfast.classify.models.networks import MIN_SIZE
from pbfast.classify.runs.run import Run, RunWriter, seed_folders
from pbfast.classify.runs.run_settings import MAX_SEEDS, NORMALISATIONS, RunSettings
from pbfast.classify.training import backgrounds, loop, methods, shared_steps, summary
from pbfast.classify.training.distributed import World
from pbfast.files import FilePath
from pbfast.training import heap

_BATCH_SIZE = 64
_BATCH_NORM_MOMENTUM = 0.25  # a small set gives the statistics few steps to settle
_EXAMPLES = 12

# The default number of epochs shows the network so many images, within these bounds.
_IMAGES_SEEN = 72_000
_MIN_EPOCHS = 12
_MAX_EPOCHS = 200


@devices.memory_errors()
def split(
    data: FilePath | Data | None,
    out: FilePath,
    *,
    model: str | nn.Module | None = None,
    layer: str | None = None,
    method: str = methods.DEFAULT,
    normalise: str | None = None,
    mirror: bool | None = None,
    tint: bool | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    size: int | None = None,
    classes: Sequence[str] | None = None,
    bias: float | None = None,
    limit: int | None = None,
    validation: float = 0,
    seed: int = 0,
    seeds: int = 1,
    device: object = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
    rate: float | None = None,
) -> Run:
    """Split training into the run folder `out`. An interrupted run there goes on.

    Args:
        data: A folder of classes with masks, or of scenes labelled as COCO, YOLO, Pascal VOC or
            label maps; None for the generated infrared set.
        model: As for `train`. By default, a pretrained DINOv2-small for a folder, and "simple" for
            a generated set.
        layer: The name of the layer whose activations are matched; by default the last with a map.
        method: "swap", "split-swap", the paper's "split" or "split-frozen", or for comparison
            "standard" or "masked".
        normalise: The mean and deviation are those of the "dataset" or, by default for grey of
            more than 8 bits, of each "image". "mask" is the paper's form for infrared: like
            "image", but masked images lose the mean under the mask.
        mirror, tint: Whether to mirror images, and to change the gain of each channel; by default,
            if held-out images show that it is safe.
        epochs: Of all steps together.
        classes: The names of the objects to crop from scenes; for label maps, such as
            ["1=car", "2=person"].
        bias: For the generated set, the share of training images in their class's own scene.
        seeds: How many runs, from `seed` on; the summary gives their mean and deviation.

    The other arguments are those of `train`.
    """
    world, writer = World.join(device), RunWriter(Path(out))
    lr = rate if lr is None else lr
    if model is None:
        model = "simple" if data is None or isinstance(data, Data) else pretrained.DEFAULT
    model = shared_steps.checked_model(model)
    shared_steps.check_arguments(epochs, batch_size, lr, seed, threads)
    checks.one_of(method, methods.METHODS, "method")
    checks.integer(seeds, "seeds", 1, MAX_SEEDS)
    if normalise is not None:
        checks.one_of(normalise, NORMALISATIONS, "normalise")
    if epochs is not None and method in methods.WITH_PRIMARY:
        checks.integer(epochs, "epochs", 3)  # one for each step
    if model == "linear":
        raise ValueError("split training needs a convolutional network")
    generated = data is None
    if (bias is not None and not generated) or (classes and generated):
        raise ValueError("bias is for the generated set, and classes are for your own data")
    world.on_rank_zero(writer.check, overwrite)

    if data is None:
        size = size or default_size(model, MIN_SIZE)
        data = infrared(bias=1 if bias is None else bias, size=size)
    data = read_data(
        data, size=size, model=model, classes=classes, masks=True, thread_count=threads
    )
    data = data.subsampled(limit, validation)
    if data.train.masks is None:
        raise ValueError("split training needs masks for the training images")
    # An image's own statistics would carry its background into the primary's input, so only
    # images whose offset drifts get them.
    default_normalise = "image" if backgrounds.is_raw(data.train.images) else "dataset"
    is_pretrained = shared_steps.is_pretrained(model)
    settings = shared_steps.settings_for(
        model,
        data,
        recipe="fast",
        augment="always",
        epochs=epochs or _default_epochs(method, is_pretrained, len(data.train)),
        batch_size=batch_size or (shared_steps.TUNING_BATCH if is_pretrained else _BATCH_SIZE),
        lr=lr,
        seed=seed,
        normalise=normalise or default_normalise,
        method=method,
        seeds=seeds,
        pretrained=is_pretrained,
    )

    with devices.using_threads(threads), heap.KEEP_FREED_MEMORY:
        settings, decisions = world.on_rank_zero(
            shared_steps.with_augmentation, settings, data.train, mirror, tint
        )
        on_device = data.to(world.device)
        settings = _with_layer(model, layer, settings, on_device, world)
        world.on_rank_zero(writer.begin, settings, overwrite)
        if progress:
            shared_steps.describe(data, settings, decisions, world)
        if generated:  # for `gradcam` and `predict` to be tried on
            examples = data.test[:_EXAMPLES]
            world.on_rank_zero(folders.write, examples, data.classes, writer.path / "examples")
        train = _train_one_seed if seeds == 1 else _train_each_seed
        train(model, settings, on_device, writer, world, progress)
    return Run(writer.path)


def _default_epochs(method: str, is_pretrained: bool, image_count: int) -> int:
    if not is_pretrained:
        return min(max(_IMAGES_SEEN // image_count, _MIN_EPOCHS), _MAX_EPOCHS)
    steps = 3 if method in methods.WITH_PRIMARY else 1
    return steps * shared_steps.tuning_epochs(image_count)


def _with_layer(
    model: str | nn.Module, layer: str | None, settings: RunSettings, data: Data, world: World
) -> RunSettings:
    """It also shows that the network runs, before anything is written."""
    classifier = shared_steps.initial_classifier(model, settings, data, world.device)
    image = data.train.images[:1]
    if layer is None and settings.method in methods.WITH_PRIMARY:
        layer = methods.last_feature_layer(classifier, image)
    if layer is None:
        return settings
    methods.layers_until(classifier, layer, image)
    return replace(settings, layer=layer)


def _train_each_seed(
    model: str | nn.Module,
    settings: RunSettings,
    data: Data,
    writer: RunWriter,
    world: World,
    progress: bool,
) -> None:
    paths = seed_folders(writer.path, settings)
    for seed, path in enumerate(paths, settings.seed):
        seed_settings, seed_writer = replace(settings, seed=seed, seeds=1), RunWriter(path)
        world.on_rank_zero(seed_writer.begin, seed_settings, False)
        if not world.on_rank_zero(seed_writer.is_finished):
            _train_one_seed(model, seed_settings, data, seed_writer, world, progress)

    def finish() -> None:
        writer.finish(summary.over_seeds([Run(path).summary for path in paths]))

    world.on_rank_zero(finish)


def _train_one_seed(
    model: str | nn.Module,
    settings: RunSettings,
    data: Data,
    writer: RunWriter,
    world: World,
    progress: bool,
) -> None:
    secondary = shared_steps.initial_classifier(model, settings, data, world.device)
    if isinstance(model, str):
        for layer in secondary.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = max(layer.momentum or 0, _BATCH_NORM_MOMENTUM)
    primary = copy.deepcopy(secondary) if settings.method in methods.WITH_PRIMARY else secondary
    method = methods.Method(settings, data.train, primary, secondary)
    networks = nn.ModuleDict({"primary": primary, "secondary": secondary})
    rows = loop.Loop(networks, data, settings, writer.path, world).fit(method.phases(), progress)
    bias = partial(_bias_measures, primary, secondary, data)
    world.on_rank_zero(
        shared_steps.finish, secondary, data, rows, writer, method.label_smoothing, bias
    )


def _bias_measures(
    primary: Classifier, secondary: Classifier, data: Data, all_logits: Mapping[str, Tensor]
) -> dict[str, float]:
    """On the held-out images that have a mask."""
    measures: dict[str, float] = {}
    for name, whole in data.held_out().items():
        has_mask = whole.has_background()
        subset, logits = whole[has_mask], all_logits[name][has_mask.cpu()]
        if subset.masks is None or len(subset) == 0:
            continue
        bias = attention.bias(secondary, subset.images, subset.masks, subset.labels, logits)
        del bias["accuracy"]
        measures |= {f"{name}_{key}": value for key, value in bias.items()}
        if primary is not secondary or secondary.settings.method == "masked":
            _, measures[f"{name}_primary_accuracy"] = summary.evaluate(primary, subset, masked=True)
    return measures
