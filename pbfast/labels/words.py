"""What the names of folders and files say about their content."""

import re
import unicodedata
from pathlib import PurePath

SPLITS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}

_LABELS = "masks?|labels?|annotations?|gt|ground[-_ ]?truth|trimaps?"
IMAGE_FOLDER = re.compile(r"images?|imgs?|(jpeg|png)images|leftimg8bit", re.IGNORECASE)
LABEL_FOLDER = re.compile(rf"{_LABELS}|segmentation\w*", re.IGNORECASE)

# Stems of the files that belong to an image x: x_mask_1, or Cellpose's x_cp_masks and x_flows.
MASK = re.compile(rf"(.+?)[-_. ](?:cp_)?({_LABELS}|segm?|segmentation)(?:[-_]\d+)?", re.IGNORECASE)
BY_PRODUCT = re.compile(r"(.+?)_(?:cp_)?(flows|outlines|output|dP)(?:_cp)?")
_IMAGE = re.compile(r"(.+)[-_](?:img|image)", re.IGNORECASE)


def split_in(relative: PurePath) -> str | None:
    """The split in a path such as images/val2017 or obj_train_data."""
    found = re.findall("[a-z]+", str(relative).lower())
    return next((SPLITS[word] for word in found if word in SPLITS), None)


def class_name(given: object) -> str:
    """One spelling for names that look alike, with no characters that control a terminal."""
    text = unicodedata.normalize("NFC", "" if given is None else str(given))
    return " ".join(re.sub(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f]", "", text).split())


def is_role(folder: str) -> bool:
    """Whether a folder's name says what kind of files it holds, and not whose they are."""
    return bool(IMAGE_FOLDER.fullmatch(folder) or LABEL_FOLDER.fullmatch(folder))


def image_names(image: PurePath) -> set[str]:
    """What the labels of x_img.jpg may call it: x_img.jpg, x_img or x."""
    short = _IMAGE.fullmatch(image.stem)
    return {image.name, image.stem, short[1] if short else image.stem}


def label_names(label: PurePath) -> list[str]:
    """What the image of x_mask.png may be called, the likeliest first."""
    mask = MASK.fullmatch(label.stem)
    return [label.stem, mask[1]] if mask else [label.stem]
