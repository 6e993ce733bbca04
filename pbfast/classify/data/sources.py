"""A folder's layout says what kind of data it is."""

from collections.abc import Sequence
from pathlib import Path

from pbfast import checks, threads
from pbfast.classify.data import Data, cifar, folders, objects, pictures
from pbfast.classify.networks import LEAST_SIZE
from pbfast.files import FilePath


def read_data(
    folder: FilePath | Data,
    *,
    size: int | None = None,
    classes: Sequence[str] | None = None,
    masks: bool = False,
    thread_count: int | None = None,
) -> Data:
    """Class folders, the official CIFAR-10 files, COCO, or images with label maps."""
    if isinstance(folder, Data):
        if classes or size not in (None, folder.train.images.shape[1]):
            raise ValueError("size and classes cannot be changed in data that is already read")
        return folder
    root, count = Path(folder), threads.count(thread_count)
    if size is not None:
        checks.integer(size, "size", LEAST_SIZE, pictures.MAX_SIZE)
    if not root.is_dir():
        raise ValueError(
            f"{root} is not a folder; unpack your data there, or get CIFAR-10 with --download"
        )
    if objects.coco_files(root):
        return objects.from_coco(root, classes, size, count)
    if (root / "train/labels").is_dir() and (root / "train/images").is_dir():
        return objects.from_label_maps(root, classes, size, count)
    if classes:
        raise ValueError("classes are for COCO and for label maps; elsewhere the folders decide")
    if not masks and (place := cifar.folder(root)):
        return cifar.read(place, size)
    return folders.read(root, size, masks, count)
