"""Which images are for training, for validation and for testing."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from pbfast import files
from pbfast.classify.data import Data, pictures, stratified_sample
from pbfast.classify.data.pictures import Example

_SPLIT_OF_WORD = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
_TRAIN_SHARE = 0.8  # of data that has no test images


def folders(root: Path) -> dict[str, Path]:
    """The subfolders that are named after a split."""
    found: dict[str, Path] = {}
    for folder in sorted(root.iterdir()):
        split = _SPLIT_OF_WORD.get(folder.name.lower())
        if split and folder.is_dir() and found.setdefault(split, folder) != folder:
            raise ValueError(f"both {found[split]} and {folder} could be the {split} images")
    return found


def named_in(relative: Path) -> str | None:
    """The split in a path such as images/val2017 or obj_train_data."""
    words = re.findall("[a-z]+", str(relative).lower())
    return next((_SPLIT_OF_WORD[word] for word in words if word in _SPLIT_OF_WORD), None)


def assemble(classes: list[str], by_split: Mapping[str, Sequence[Sequence[Example]]]) -> Data:
    """From the examples of each file, by split. The objects of one file stay in one split."""
    found = {split: [file for file in group if file] for split, group in by_split.items()}
    train, test, validation = (found.get(split, []) for split in ("train", "test", "validation"))
    if not test:
        test, validation = validation, []
    if not test:
        labels = torch.tensor([file[0].label for file in train])
        is_train = stratified_sample(labels, _TRAIN_SHARE).tolist()
        test = [file for file, kept in zip(train, is_train, strict=True) if not kept]
        train = [file for file, kept in zip(train, is_train, strict=True) if kept]
        if not test:
            raise ValueError("there are no test images, and too few images to hold any out")
        files.log.warning("there are no test images, so %d files are held out", len(test))
    groups = [train, test, validation] if validation else [train, test]
    examples = ([example for file in group for example in file] for group in groups)
    return Data(classes, *pictures.subsets(*examples))
