"""A folder's layout says what kind of data it is."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from pbfast import checks, threads
from pbfast.classify.data import Data, cifar, coco, folders, label_maps, scenes, splits, voc, yolo
from pbfast.classify.models import pretrained
from pbfast.classify.models.networks import MAX_SIZE, MIN_SIZE, NETWORKS
from pbfast.files import FilePath
from pbfast.image import formats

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

    if found := _labelled_scenes(root, classes or []):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=DeprecationWarning, module="pycocotools")
            return scenes.cropped(*found, size_for(scenes.DEFAULT_SIZE), thread_count)
    if classes:
        raise ValueError("classes are for labelled scenes; elsewhere the folders decide")
    if not masks and (batches := cifar.folder(root)):
        return cifar.read(batches, size_for(cifar.SIDE))
    return folders.read(root, size_for, masks, thread_count)


def default_size(model: object, image_side: float) -> int:
    if isinstance(model, str) and model not in NETWORKS:
        return pretrained.default_size(model, image_side)
    return min(max(int(image_side), MIN_SIZE), _MAX_DEFAULT_SIZE)


def _labelled_scenes(
    root: Path, classes: Sequence[str]
) -> tuple[list[scenes.Scene], Sequence[str]] | None:
    """The scenes and the names of the wanted classes, if the folder holds such data."""
    if files := coco.instance_files(root):
        return [scene for file in files for scene in coco.read(root, file, classes)], classes
    train = splits.folders(root).get("train", root)
    if _has(train, "labels/**/*.txt") or _has(root, "obj.names") or _has_sidecars(train, ".txt"):
        return yolo.read(root), classes
    if _has(train, "[Aa]nnotations/**/*.xml") or _has_sidecars(train, ".xml"):
        return voc.read(root), classes
    if (train / "labels").is_dir() and (train / "images").is_dir():
        names = label_maps.class_names(classes)
        return label_maps.read(root, names), list(names.values())
    return None


def _has(folder: Path, pattern: str) -> bool:
    """A note or a list of classes among label maps is not a YOLO file."""
    return any(path.stem.lower() not in ("classes", "readme") for path in folder.glob(pattern))


def _has_sidecars(folder: Path, suffix: str) -> bool:
    """Whether images lie in this very folder, or in its images/, beside their labels."""
    image_suffixes = formats.suffixes()
    paths = [*folder.glob("*"), *folder.glob("images/*")]
    images = (path for path in paths if path.suffix.lower() in image_suffixes)
    return any(path.with_suffix(suffix).exists() for path in images)
