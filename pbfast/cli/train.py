"""The commands that train. Each loads torch only when it is run."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pbfast
from pbfast.cli import options
from pbfast.training import heap

RunFolder = Annotated[Path, Option("--out", "-o", metavar="RUN", help="The run folder.")]
Epochs = Annotated[int | None, Option(help="By default, as suits the recipe and the data.")]
BatchSize = Annotated[int | None, Option(help="Over all processes together.")]
LearningRate = Annotated[float | None, Option(help="The peak learning rate.")]
Size = Annotated[
    int | None,
    Option(help="The images' side; by default theirs, within 32 to 64, or a pretrained network's."),
]
Mirror = Annotated[
    bool | None, Option(help="Mirror images; by default, from scratch and if that keeps the class.")
]
Tint = Annotated[bool | None, Option(help="Tint images; by default, as suits the recipe and data.")]
Classes = Annotated[
    str | None,
    Option(metavar="A,B,...", help="Objects to crop from scenes; for label maps, 1=car,2=bus."),
]
Limit = Annotated[int | None, Option(help="Use only about so many training and test images.")]
Validation = Annotated[float, Option(help="Hold out this share of the training images.")]
SecondRuns = Annotated[
    bool, Option(help="From scratch on a small set: train again, to calibrate the confidences.")
]
Seed = Annotated[int, Option(help="Seeds the weights, the order and the augmentation.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the run that is there.")]


def train(
    data: Annotated[Path, Option(help="Class folders, labelled scenes, or CIFAR-10's files.")],
    model: Annotated[
        str | None,
        Argument(
            help="fastnet, fastnet-wide, linear, vgg11, vgg19, vgg19-bn, resnet34, resnet50, "
            "resnext50, densenet121, mobilenet or simple; or a pretrained network of timm, such "
            "as resnet18.a1_in1k. By default, a pretrained DINOv2-small."
        ),
    ] = None,
    out: RunFolder = Path("run"),
    recipe: Annotated[str, Option(help="fast, or paper for the study's.")] = "fast",
    augment: Annotated[str | None, Option(help="none, always or curriculum.")] = None,
    mirror: Mirror = None,
    tint: Tint = None,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    lr: LearningRate = None,
    size: Size = None,
    classes: Classes = None,
    limit: Limit = None,
    validation: Validation = 0,
    second_runs: SecondRuns = True,
    seed: Seed = 0,
    download: Annotated[bool, Option("--download", help="Fetch CIFAR-10 into --data.")] = False,
    device: options.Device = None,
    threads: options.Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a classifier. Run it again to go on with an interrupted run.

    Example: pbfast train --data objects/ -o runs/mine
    """
    _run(pbfast.train, locals())


def split(
    out: RunFolder = Path("run"),
    data: Annotated[
        Path | None,
        Option(help="Class folders with masks, or labelled scenes; by default generated."),
    ] = None,
    method: Annotated[
        str, Option(help="swap, split-swap, split, split-frozen, standard or masked.")
    ] = "swap",
    model: Annotated[
        str | None,
        Option(help="As for pbfast train; by default DINOv2-small with --data, or else simple."),
    ] = None,
    layer: Annotated[
        str | None, Option(help="The layer to match; by default the last with a map.")
    ] = None,
    normalise: Annotated[
        str | None, Option(help="dataset, image, or mask for the paper's infrared form.")
    ] = None,
    mirror: Mirror = None,
    tint: Tint = None,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    lr: LearningRate = None,
    size: Size = None,
    classes: Classes = None,
    bias: Annotated[
        float | None, Option(help="Generated set: the share of images in their class's own scene.")
    ] = None,
    limit: Limit = None,
    validation: Validation = 0,
    second_runs: SecondRuns = True,
    seed: Seed = 0,
    seeds: Annotated[int, Option(help="How many runs, for mean and deviation.")] = 1,
    device: options.Device = None,
    threads: options.Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a classifier to look at the object, not at its background.

    Example: pbfast split --data objects/ -o runs/split --seeds 3
    """
    _run(pbfast.split, locals())


def _run(function: Callable[..., Any], given: dict[str, Any]) -> None:
    """A command's options are its function's arguments."""
    from pbfast.classify.runs import tables

    heap.keep_freed_memory()
    run = function(**given | {"classes": options.names(given["classes"])})
    if os.environ.get("RANK", "0") == "0":
        print(tables.outcome(run))
