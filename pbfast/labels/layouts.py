"""A folder's layout says what kind of labels it holds."""

from collections.abc import Sequence
from pathlib import Path

from pbfast.image import formats
from pbfast.labels import coco, label_maps, splits, voc, yolo
from pbfast.labels.scenes import Scene


def read(root: Path, classes: Sequence[str]) -> tuple[list[Scene], Sequence[str]] | None:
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
