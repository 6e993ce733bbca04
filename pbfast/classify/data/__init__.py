"""Labelled images, held whole as tensors, and where they come from."""

from dataclasses import dataclass, replace
from hashlib import sha256

import torch
from torch import Tensor

from pbfast import checks


@dataclass(frozen=True, eq=False)
class Part:
    """The training or the test images."""

    images: Tensor  # (N, size, size, 1 or 3): uint8, or float32 with 16 bits scaled to [0, 1]
    labels: Tensor  # (N,) int64
    masks: Tensor | None = None  # (N, size, size, 1) uint8: 255 on the object

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Tensor | slice) -> "Part":
        masks = None if self.masks is None else self.masks[chosen]
        return Part(self.images[chosen], self.labels[chosen], masks)

    def to(self, device: torch.device) -> "Part":
        return Part(*(x.to(device) for x in vars(self).values() if x is not None))

    def divided(self, share: float) -> tuple["Part", "Part"]:
        """This share of each class, at least one image, and the rest. It is always the same."""
        order = torch.randperm(len(self), generator=torch.Generator().manual_seed(0))
        chosen = torch.zeros(len(self), dtype=torch.bool)
        for label in set(self.labels.tolist()):
            members = order[self.labels[order] == label]
            chosen[members[: max(round(share * len(members)), 1)]] = True
        return self[chosen], self[~chosen]


@dataclass(frozen=True, eq=False)
class Data:
    classes: list[str]
    train: Part
    test: Part
    validation: Part | None = None

    def reduced(self, limit: int | None, validation: float) -> "Data":
        """With about `limit` images in each part at most, and a share of training held out."""
        data = self
        if limit is not None:
            most = checks.integer(limit, "limit", 2)
            train, test = (p.divided(most / len(p))[0] for p in (self.train, self.test))
            data = replace(data, train=train, test=test)
        if checks.fraction(validation, "validation"):
            held, train = data.train.divided(validation)
            data = replace(data, train=train, validation=held)
        if len(set(data.train.labels.tolist())) < 2:
            raise ValueError("training needs images of at least two classes")
        return data

    def digest(self) -> str:
        total = sha256()
        for part in (self.train, self.test):
            for tensor in vars(part).values():
                total.update(b"" if tensor is None else tensor.contiguous().numpy())
        return total.hexdigest()


def floats(stored: Tensor) -> Tensor:
    """Stored images or masks as float32 (N, C, H, W)."""
    images = stored.permute(0, 3, 1, 2)
    return images / 255 if stored.dtype == torch.uint8 else images
