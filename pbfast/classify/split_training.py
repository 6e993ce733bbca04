"""Training a classifier that looks at the object, not at its background."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from pbfast import checks, devices
from pbfast.classify import attention, backgrounds, loop, methods, summary, training
from pbfast.classify.data import Data, folders
from pbfast.classify.data.infrared import infrared
from pbfast.classify.data.sources import read_data
from pbfast.classify.networks import LEAST_SIZE
from pbfast.classify.runs import Run, Writer, seed_folders
from pbfast.classify.settings import Settings
from pbfast.classify.team import Team
from pbfast.files import FilePath

NORMALISATIONS = "dataset", "image", "mask"
_BATCH, _NORM_MOMENTUM = 64, 0.25
_IMAGES_SEEN, _EPOCHS = 72_000, (12, 200)  # by default, and the bounds of what that makes
_LEAST_EPOCHS, _EXAMPLES = 3, 12


def split(
    data: FilePath | Data | None,
    out: FilePath,
    *,
    model: str | nn.Module = "simple",
    layer: str = "features",
    method: str = methods.DEFAULT,
    normalise: str | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    rate: float | None = None,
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
) -> Run:
    """Split training into the run folder `out`. An interrupted run there goes on.

    Args:
        data: A folder with {train,test}/{images,masks}/<class>/*, with COCO, or with label maps;
            None for the generated infrared set.
        model: The name of a convolutional network, or your own module, which is copied.
        layer: The name of the layer whose activations are matched.
        method: "split-swap", the paper's "split" or "split-frozen", or for comparison "standard",
            "swap" or "masked".
        normalise: The mean and deviation are those of the "dataset" or, by default for grey of
            more than 8 bits, of each "image". "mask" is the paper's form for infrared: like
            "image", but masked images lose the mean under the mask.
        epochs: Of all steps together.
        classes: For COCO, their names; for label maps, such as ["1=car", "2=person"].
        bias: For the generated set, the share of training images in their class's own scene.
        seeds: How many runs, from `seed` on; the summary gives their mean and deviation.

    The other arguments are those of `train`.
    """
    team, writer = Team.join(device), Writer(Path(out))
    training.check_arguments(model, epochs, batch_size, rate, seed, threads)
    checks.one_of(method, methods.METHODS, "method")
    checks.one_of(normalise or NORMALISATIONS[0], NORMALISATIONS, "normalise")
    checks.integer(epochs or _LEAST_EPOCHS, "epochs", _LEAST_EPOCHS if "split" in method else 1)
    checks.integer(seeds, "seeds", 1)
    if model == "linear":
        raise ValueError("split training needs a convolutional network")
    if (bias is not None and data is not None) or (classes and data is None):
        raise ValueError("bias is for the generated set, and classes are for your own data")
    team.leader(lambda: writer.check(overwrite))
    generated = data is None
    if data is None:
        data = infrared(bias=1 if bias is None else bias, size=size or LEAST_SIZE)
    data = read_data(data, size=size, classes=classes, masks=True, thread_count=threads)
    data = data.reduced(limit, validation)
    if data.train.masks is None:
        raise ValueError("split training needs a mask for each training image")
    # An image's own statistics carry its background into the primary's input.
    normalise = normalise or ("image" if backgrounds.is_raw(data.train.images) else "dataset")
    settings = training.settings_for(
        model, data, recipe="fast", augment="always", batch_size=batch_size or _BATCH, rate=rate,
        epochs=epochs or min(max(_IMAGES_SEEN // len(data.train), _EPOCHS[0]), _EPOCHS[1]),
        seed=seed, normalise=normalise, method=method, layer=layer, seeds=seeds,
    )  # fmt: skip
    with devices.using_threads(threads):
        placed = training.on_device(data, team)
        methods.layers_until(
            training.started(model, settings, data, team), layer, placed.train.images[:1]
        )
        team.leader(lambda: writer.begin(settings, overwrite))
        if generated:  # for `gradcam` and `predict` to be tried on
            team.leader(
                lambda: folders.write(data.test[:_EXAMPLES], data.classes, writer.path / "examples")
            )
        if seeds == 1:
            _one_seed(model, settings, placed, writer, team, progress)
            return Run(writer.path)
        for number, path in enumerate(seed_folders(writer.path, settings), seed):
            own, inner = replace(settings, seed=number, seeds=1), Writer(path)
            team.leader(partial(inner.begin, own, False))
            if not team.leader(partial(getattr, inner, "finished")):
                _one_seed(model, own, placed, inner, team, progress)
    run = Run(writer.path)
    team.leader(lambda: writer.finish(summary.over_seeds([r.summary for r in run.seeds]), None))
    return run


def _one_seed(
    model: str | nn.Module,
    settings: Settings,
    data: Data,
    writer: Writer,
    team: Team,
    progress: bool,
) -> None:
    secondary = training.started(model, settings, data, team)
    for norm in secondary.modules() if isinstance(model, str) else ():
        if isinstance(norm, nn.BatchNorm2d):  # a small set gives its statistics few steps to settle
            norm.momentum = max(norm.momentum or 0, _NORM_MOMENTUM)
    primary = copy.deepcopy(secondary) if "split" in str(settings.method) else secondary
    phases = methods.Method(settings, data, primary, secondary).phases()
    state = nn.ModuleDict({"primary": primary, "secondary": secondary})
    rows = loop.Loop(state, data.train.labels, settings, writer, team).fit(phases, progress)

    def measures() -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, part in (("test", data.test), ("validation", data.validation)):
            if part is not None and part.masks is not None:
                bias = attention.bias(secondary, part.images, part.masks, part.labels)
                found |= {
                    f"{name}_{key}": value for key, value in bias.items() if key != "accuracy"
                }
                if primary is not secondary or settings.method == "masked":
                    found[f"{name}_primary_accuracy"] = summary.evaluated(primary, part, True)[1]
        return found

    team.leader(
        lambda: writer.finish(measures() | summary.summarise(secondary, data, rows), secondary)
    )
