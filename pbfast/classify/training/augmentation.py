"""Augmentation of whole batches, on the device that holds the data.

Flips and shifts only choose the rows and columns that are read, so they cost one gather, which
serves an image and its mask alike.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from pbfast.backends import devices
from pbfast.classify.data import to_float
from pbfast.classify.models.classifier import Classifier
from pbfast.classify.runs.run_settings import RunSettings

MODES = "none", "always", "curriculum"
_CURRICULUM = (5, 0), (10, 0.2), (30, 0.5), (50, 0.8)  # until this epoch of 50, this probability
_LONG_RUN = 16  # epochs, from which on larger shifts pay
_NOISE = 0.2  # in standard deviations of the data
_INTENSITY = 0.4  # the largest change of brightness, as a share
_TINT = 0.25  # the same, for one channel


class View(NamedTuple):
    """For each image of a batch, the rows and the columns to read."""

    indices: Tensor  # (N,)
    rows: Tensor  # (N, size)
    columns: Tensor

    @classmethod
    def plain(cls, indices: Tensor, size: int) -> "View":
        lines = torch.arange(size, device=indices.device).expand(len(indices), -1)
        return cls(indices, lines, lines)

    def mirrored(self, where: Tensor) -> "View":
        return self._replace(columns=self.columns.where(~where[:, None], self.columns.flip(1)))

    def upside_down(self, where: Tensor) -> "View":
        return self._replace(rows=self.rows.where(~where[:, None], self.rows.flip(1)))

    def shifted(self, where: Tensor, most: int) -> "View":
        """The border is mirrored."""
        last = self.rows.shape[1] - 1
        moves = torch.randint(-most, most + 1, (2, len(where), 1), device=where.device)
        lines = torch.stack([self.rows, self.columns]) + moves * where[:, None]
        rows, columns = last - (last - lines.abs()).abs()
        return View(self.indices, rows, columns)

    def of(self, stored: Tensor) -> Tensor:
        """Float (N, C, size, size) from stored images or masks."""
        return to_float(
            stored[self.indices[:, None, None], self.rows[..., None], self.columns[:, None]]
        )


def probability(mode: str, epoch: int, epochs: int) -> float:
    """That a sample is augmented."""
    if mode != "curriculum":
        return float(mode == "always")
    return next(share for end, share in _CURRICULUM if 50 * epoch < end * epochs)


def noisy(images: Tensor, where: Tensor, std: Tensor) -> Tensor:
    return images + torch.randn_like(images) * (_NOISE * std * where.view(-1, 1, 1, 1))


def relit(images: Tensor, where: Tensor) -> Tensor:
    gains = 1 + _INTENSITY * (2 * torch.rand(len(where), device=where.device) - 1) * where
    return images * gains.view(-1, 1, 1, 1)


def tinted(images: Tensor) -> Tensor:
    """Each channel gets a gain of its own."""
    return images * (1 + _TINT * (2 * torch.rand_like(images[:, :, :1, :1]) - 1))


def ordinary(stored: Tensor, indices: Tensor, epoch: int, classifier: Classifier) -> Tensor:
    """A batch of `train`, in either recipe."""
    settings = classifier.settings
    share = probability(settings.augment, epoch, settings.epochs)
    where = torch.rand(len(indices), device=indices.device) < share
    if settings.recipe == "paper":
        return paper(stored, indices, where, classifier.std, settings.mirroring, settings.tinting)
    max_shift = 3 / 32 if settings.epochs >= _LONG_RUN else 1 / 32
    view = flip_and_shift(settings.size, indices, where, epoch, max_shift, settings.mirroring)
    images = view.of(stored)
    return tinted(images).where(where.view(-1, 1, 1, 1), images) if settings.tinting else images


def paper(
    stored: Tensor, indices: Tensor, where: Tensor, std: Tensor, mirror: bool, tint: bool
) -> Tensor:
    """Each augmented sample gets one of the study's four changes, unless that one is off."""
    kind = torch.randint(4, where.shape, device=where.device).where(where, -1)
    view = View.plain(indices, stored.shape[1])
    if mirror:
        view = view.mirrored(kind == 0).upside_down(kind == 1)
    return relit(noisy(view.of(stored), kind == 2, std), (kind == 3) & tint)


def flip_and_shift(
    size: int, indices: Tensor, where: Tensor, epoch: int, max_shift: float, mirror: bool
) -> View:
    """A shift of up to `max_shift` of the size, and a flip that alternates from epoch to epoch."""
    hashed = (indices * 2654435761) >> 15  # Knuth's hash decides which images are flipped first
    flipped = (hashed + epoch) % 2 == 1
    view = View.plain(indices, size).mirrored(where & flipped & mirror)
    return view.shifted(where, round(max_shift * size))


def examples(stored: Tensor, settings: RunSettings) -> dict[str, Tensor]:
    """Each kind of change that a run made, applied to each of the stored images."""
    count, size = stored.shape[:2]
    view, every = View.plain(torch.arange(count), size), torch.ones(count, dtype=torch.bool)
    images, is_paper = to_float(stored), settings.recipe == "paper"
    changed = {"Original": images}
    with devices.seeded(stored.device, 0):
        if settings.mirroring:
            changed["Horizontal flip"] = images.flip(3)
        if settings.mirroring and is_paper:
            changed["Vertical flip"] = images.flip(2)
        if is_paper:
            changed["Gaussian noise"] = noisy(images, every, images.std())
        else:
            changed["Shift"] = view.shifted(every, size // 8).of(stored)
        if settings.tinting and (is_paper or settings.channels == 1):
            changed["Intensity"] = relit(images, every)
        elif settings.tinting:
            changed["Tint"] = tinted(images)
    return changed
