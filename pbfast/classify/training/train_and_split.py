"""`train`, and `split` for a classifier that looks at the object, not at its background."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torch import nn

from pbfast import checks
from pbfast.classify.data import Data, cifar, folders
from pbfast.classify.data.infrared import infrared
from pbfast.classify.data.sources import default_size, read_data
from pbfast.classify.models import pretrained
from pbfast.classify.models.networks import MIN_SIZE
from pbfast.classify.runs.run import Run
from pbfast.classify.training import methods, procedure
from pbfast.classify.training.choices import Choices
from pbfast.files import FilePath

_EXAMPLES = 12


def train(
    model: str | nn.Module | None,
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
    second_runs: bool = True,
    seed: int = 0,
    download: bool = False,
    device: object = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Run:
    """Train a classifier into the run folder `out`, or go on with an interrupted run there.

    Args:
        model: The name of one of our networks or of a pretrained one of timm, or your own module,
            which is copied. None is a pretrained DINOv2-small, which suits photos.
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
        second_runs: Calibrate confidences by training again without some images, where the set
            is small, the network is not pretrained, and there are no validation images.
        seed: Seeds the weights, the order and the augmentation.
        download: Fetch CIFAR-10 into `data` unless it is there.
        device: By default CUDA if there is a GPU, or else the CPU.
        threads: By default, torch's.
        overwrite: Replace the run that is in `out`.
        progress: Describe the data, and show a progress bar on a terminal.
    """
    model = pretrained.checked(pretrained.DEFAULT if model is None else model)
    augment = augment or ("curriculum" if recipe == "paper" else "always")
    choices = Choices(
        model, epochs, batch_size, lr, seed, mirror, tint, second_runs, recipe, augment
    )
    with procedure.started(choices, out, device, threads, overwrite, progress) as training:
        if download and not isinstance(data, Data):
            training.world.on_rank_zero(cifar.download, Path(data))
        data = read_data(data, size=size, model=model, classes=classes, thread_count=threads)
        return training.run(data.subsampled(limit, validation))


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
    second_runs: bool = True,
    seed: int = 0,
    seeds: int = 1,
    device: object = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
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
    checks.one_of(method, methods.METHODS, "method")
    if model == "linear":
        raise ValueError("split training needs a convolutional network")
    generated = data is None
    if (bias is not None and not generated) or (classes and generated):
        raise ValueError("bias is for the generated set, and classes are for your own data")
    if model is None:
        model = "simple" if generated or isinstance(data, Data) else pretrained.DEFAULT
    model = pretrained.checked(model)
    choices = Choices(model, epochs, batch_size, lr, seed, mirror, tint, second_runs)
    choices = replace(choices, method=method, normalise=normalise, layer=layer, seeds=seeds)
    with procedure.started(choices, out, device, threads, overwrite, progress) as training:
        if data is None:
            size = size or default_size(model, MIN_SIZE)
            data = infrared(bias=1 if bias is None else bias, size=size)
        data = read_data(
            data, size=size, model=model, classes=classes, masks=True, thread_count=threads
        ).subsampled(limit, validation)
        if data.train.masks is None:
            raise ValueError("split training needs masks for the training images")
        run = training.run(data)
        if generated:  # for `gradcam` and `predict` to be tried on
            examples = data.test[:_EXAMPLES]
            training.world.on_rank_zero(
                folders.write, examples, data.classes, run.path / "examples"
            )
        return run
