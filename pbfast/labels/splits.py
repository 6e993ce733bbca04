"""Which images are for training, for validation and for testing."""

import re
from pathlib import Path

_SPLIT_OF_WORD = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}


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
