"""The folders of BSDS500, and the val images that the shipped weights were not trained on."""

from pathlib import Path

HELD_OUT = "held-out"


def pairs(root: Path, split: str) -> list[tuple[Path, Path]]:
    """Each photo of "train", "val", "test" or "held-out", with its ground truth."""
    if split == HELD_OUT:
        return [pair for i, pair in enumerate(pairs(root, "val")) if i % 5 < 2]
    photos = sorted((root / "images" / split).glob("*.jpg"))
    return [(photo, root / "groundTruth" / split / f"{photo.stem}.mat") for photo in photos]
