"""Reading a folder of any layout as a classifier's data."""

from collections.abc import Sequence
from pathlib import Path

from pbfast import checks, threads
from pbfast.classify.data import Data, cifar, crops, folders
from pbfast.classify.models import pretrained
from pbfast.classify.models.networks import MAX_SIZE, MIN_SIZE, NETWORKS
from pbfast.files import FilePath
from pbfast.labels import layouts
from pbfast.labels.left_out import LeftOut
from pbfast.labels.scenes import Scene

_MAX_DEFAULT_SIZE = 64  # from scratch


def read_data(
    folder: FilePath | Data,
    *,
    size: int | None = None,
    model: object = None,
    classes: Sequence[str] | None = None,
    masks: bool = False,
    thread_count: int | None = None,
) -> Data:
    """Class folders, the official CIFAR-10 files, or objects cropped from labelled scenes.

    The default size depends on the `model`, if that is the name of a pretrained network.
    """
    if isinstance(folder, Data):
        if classes or size not in (None, folder.train.images.shape[1]):
            raise ValueError("size and classes cannot be changed in data that is already read")
        return folder
    root, thread_count = Path(folder), threads.count(thread_count)
    if size is not None:
        checks.integer(size, "size", MIN_SIZE, MAX_SIZE)
    if not root.is_dir():
        raise ValueError(
            f"{root} is not a folder; unpack your data there, or get CIFAR-10 with --download"
        )

    def size_for(side: float) -> int:
        return size or default_size(model, side)

    if not masks and not classes and (batches := cifar.folder(root)):
        return cifar.read(batches, size_for(cifar.SIDE))
    scenes, left_out = layouts.read(root, classes or [], masks)
    scenes = _in_splits(scenes, left_out)
    if not scenes[0].name:
        wanted = [text.split("=", 1)[-1].strip() for text in classes or []]  # 1=car is a car
        return crops.cropped(scenes, wanted, size_for(crops.DEFAULT_SIZE), thread_count, left_out)
    if classes:
        raise ValueError("classes are for labelled scenes; elsewhere the folders decide")
    return folders.read(scenes, size_for, masks, thread_count, left_out)


def default_size(model: object, image_side: float) -> int:
    if isinstance(model, str) and model not in NETWORKS:
        return pretrained.default_size(model, image_side)
    return min(max(int(image_side), MIN_SIZE), _MAX_DEFAULT_SIZE)


def _in_splits(scenes: list[Scene], left_out: LeftOut) -> list[Scene]:
    """Each with a split. Those that have none are for training, unless others are."""
    present = {scene.split for scene in scenes}
    if "train" in present:
        left_out.add("images that are in no split", (x.image for x in scenes if not x.split))
        return [scene for scene in scenes if scene.split]
    if len(present) == 1:  # one set, whatever its name
        return [scene._replace(split="train") for scene in scenes]
    if None not in present:
        raise ValueError(
            f"there are {' and '.join(sorted(map(str, present)))} images, but no training images"
        )
    return [scene._replace(split=scene.split or "train") for scene in scenes]
