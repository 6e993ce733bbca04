"""Reading a folder of any layout as a classifier's data."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from pbfast import checks, threads
from pbfast.classify.data import Data, cifar, crops, folders
from pbfast.classify.models import pretrained
from pbfast.classify.models.networks import MAX_SIZE, MIN_SIZE, NETWORKS
from pbfast.files import FilePath
from pbfast.labels import layouts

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

    if found := layouts.read(root, classes or []):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=DeprecationWarning, module="pycocotools")
            return crops.cropped(*found, size_for(crops.DEFAULT_SIZE), thread_count)
    if classes:
        raise ValueError("classes are for labelled scenes; elsewhere the folders decide")
    if not masks and (batches := cifar.folder(root)):
        return cifar.read(batches, size_for(cifar.SIDE))
    return folders.read(root, size_for, masks, thread_count)


def default_size(model: object, image_side: float) -> int:
    if isinstance(model, str) and model not in NETWORKS:
        return pretrained.default_size(model, image_side)
    return min(max(int(image_side), MIN_SIZE), _MAX_DEFAULT_SIZE)
