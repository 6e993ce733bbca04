"""Labelled images, held whole as tensors, and where they come from."""

from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pbfast import checks

_DESCRIBED_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Subset:
    """The training, the validation or the test images."""

    images: Tensor  # (N, size, size, 1 or 3): uint8, or float32 with 16 bits scaled to [0, 1]
    labels: Tensor  # (N,) int64
    masks: Tensor | None = None  # (N, size, size, 1) uint8: 255 on the object
    paths: NDArray[np.object_] | None = None  # (N,): each image's file, as a string

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, indices: Tensor | slice) -> "Subset":
        masks = None if self.masks is None else self.masks[indices]
        rows = indices.cpu().numpy() if isinstance(indices, Tensor) else indices
        paths = None if self.paths is None else self.paths[rows]
        return Subset(self.images[indices], self.labels[indices], masks, paths)

    def to(self, device: torch.device) -> "Subset":
        masks = None if self.masks is None else self.masks.to(device)
        return Subset(self.images.to(device), self.labels.to(device), masks, self.paths)

    def has_background(self) -> Tensor:
        """(N,) bool. An image that came without a mask is all object."""
        if self.masks is None:
            return torch.zeros_like(self.labels, dtype=torch.bool)
        return self.masks.amin((1, 2, 3)) < 255

    def stratified_split(self, share: float) -> tuple["Subset", "Subset"]:
        """The images of `stratified_sample`, and the rest."""
        sample = stratified_sample(self.labels, share)
        return self[sample], self[~sample]


@dataclass(frozen=True, eq=False)
class Data:
    classes: list[str]
    train: Subset
    test: Subset
    validation: Subset | None = None

    def held_out(self) -> dict[str, Subset]:
        if self.validation is None:
            return {"test": self.test}
        return {"test": self.test, "validation": self.validation}

    def subsets(self) -> dict[str, Subset]:
        return {"train": self.train, **self.held_out()}

    def to(self, device: torch.device) -> "Data":
        validation = None if self.validation is None else self.validation.to(device)
        return Data(self.classes, self.train.to(device), self.test.to(device), validation)

    def subsampled(self, limit: int | None, validation: float) -> "Data":
        """With about `limit` images in each subset at most, and a share of training held out."""
        data = self
        if limit is not None:
            most = checks.integer(limit, "limit", 2)
            subsets = self.train, *self.held_out().values()
            data = Data(self.classes, *(s.stratified_split(most / len(s))[0] for s in subsets))
        if checks.fraction(validation, "validation"):
            held_out, train = data.train.stratified_split(validation)
            data = replace(data, train=train, validation=held_out)
        if len(set(data.train.labels.tolist())) < 2:
            raise ValueError("training needs images of at least two classes")
        return data

    def digest(self) -> str:
        total = sha256()
        for subset in (self.train, self.test):
            for tensor in (subset.images, subset.labels, subset.masks):
                if tensor is not None:
                    total.update(tensor.contiguous().numpy().data)
        return total.hexdigest()

    def description(self) -> str:
        """The images' number and size, and each class with its number of training images."""
        _, size, _, channels = self.train.images.shape
        subsets = {"training": self.train, **self.held_out()}
        numbers = ", ".join(f"{len(subset):,} {name}" for name, subset in subsets.items())
        counts = self.train.labels.bincount(minlength=len(self.classes)).tolist()
        classes = [f"{name} ({n:,})" for name, n in zip(self.classes, counts, strict=True)]
        if len(classes) > _DESCRIBED_CLASSES:
            classes[_DESCRIBED_CLASSES:] = ["..."]
        return (
            f"Images: {numbers}; {size}x{size}, {'grey' if channels == 1 else 'colour'}\n"
            f"{len(self.classes):,} classes: {', '.join(classes)}"
        )


def stratified_sample(labels: Tensor, share: float) -> Tensor:
    """(N,) bool: this share of each class, and at least one of it. It is always the same."""
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    sample = torch.zeros(len(labels), dtype=torch.bool)
    for label in set(labels.tolist()):
        members = order[labels[order] == label]
        sample[members[: max(round(share * len(members)), 1)]] = True
    return sample


def to_float(stored: Tensor) -> Tensor:
    """Stored images or masks as float32 (N, C, H, W)."""
    images = stored.permute(0, 3, 1, 2)
    return images / 255 if stored.dtype == torch.uint8 else images
