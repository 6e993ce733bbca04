"""Matching the files of a folder to those of its ground truth, by name.

An image's ground truth is NAME.mat, NAME.npy, NAME.png (or any other image format), or a folder
NAME with one map for each annotator. Subfolders are searched.
"""

from collections.abc import Collection
from pathlib import Path

from pbfast import files
from pbfast.image import reading


def pairs(
    folder: Path, truth: Path, only: Collection[str] | None = None, spare_labels: bool = False
) -> dict[Path, list[Path]]:
    """Each file of `folder` with its ground truth.

    `only` names the images to take. Ground truth without an image is an error, unless
    `spare_labels` allows it.
    """
    given = files.ByStem(folder, reading.map_suffixes())
    truths: dict[str, list[Path]] = {}
    for file in files.under(truth, reading.map_suffixes()):
        in_own_folder = file.parent != truth and file.parent.name in given.files
        name = file.parent.name if in_own_folder else file.stem
        if name in truths and not in_own_folder:
            raise ValueError(f"{truths[name][0]} and {file} are both the ground truth of {name}")
        truths.setdefault(name, []).append(file)
    spare = truths.keys() - given.files.keys()
    if only is None and spare and spare_labels:
        files.log.warning("passed over %d labels in %s that have no image", len(spare), truth)
        spare = set()
    names = sorted(given.files.keys() | spare if only is None else set(only))
    if not names:
        raise ValueError(f"no images in {folder}")
    for name in names:
        if name not in truths:
            raise ValueError(f"{truth} has no ground truth for {given.files.get(name, [name])[0]}")
        if name not in given.files:
            raise ValueError(f"{folder} has no image for {truths[name][0]}")
    return {given.one(name, truths[name][0]): truths[name] for name in names}
