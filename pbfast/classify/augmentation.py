"""Augmentation of whole batches, on the device that holds the data.

Flips and shifts only choose the rows and columns that are read, so they cost one gather, which
serves an image and its mask alike.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from pbfast.classify.data import floats

MODES = "none", "always", "curriculum"
_CURRICULUM = (5, 0), (10, 0.2), (30, 0.5), (50, 0.8)  # until this epoch of 50, this probability
_NOISE, _INTENSITY = 0.2, 0.4  # in standard deviations of the data, and as a share


class View(NamedTuple):
    """For each image of a batch, the rows and the columns to read."""

    chosen: Tensor  # (N,)
    rows: Tensor  # (N, size)
    columns: Tensor

    @classmethod
    def plain(cls, chosen: Tensor, size: int) -> "View":
        lines = torch.arange(size, device=chosen.device).expand(len(chosen), -1)
        return cls(chosen, lines, lines)

    def mirrored(self, where: Tensor) -> "View":
        return self._replace(columns=self.columns.where(~where[:, None], self.columns.flip(1)))

    def upside_down(self, where: Tensor) -> "View":
        return self._replace(rows=self.rows.where(~where[:, None], self.rows.flip(1)))

    def shifted(self, where: Tensor, most: int) -> "View":
        """The border is mirrored."""
        last = self.rows.shape[1] - 1
        moves = (
            torch.randint(-most, most + 1, (2, len(where), 1), device=where.device) * where[:, None]
        )
        lines = (torch.stack([self.rows, self.columns]) + moves).abs()
        return View(self.chosen, *(last - (last - lines).abs()))

    def of(self, stored: Tensor) -> Tensor:
        """Float (N, C, size, size) from stored images or masks."""
        return floats(
            stored[self.chosen[:, None, None], self.rows[..., None], self.columns[:, None]]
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


def tinted(images: Tensor, most: float) -> Tensor:
    """Each channel gets a gain of its own."""
    return images * (1 + most * (2 * torch.rand_like(images[:, :, :1, :1]) - 1))


def paper(stored: Tensor, chosen: Tensor, where: Tensor, std: Tensor) -> Tensor:
    """Each augmented sample gets one of the study's four changes."""
    kind = torch.randint(4, where.shape, device=where.device).where(where, -1)
    view = View.plain(chosen, stored.shape[1]).mirrored(kind == 0).upside_down(kind == 1)
    return relit(noisy(view.of(stored), kind == 2, std), kind == 3)


def fast(size: int, chosen: Tensor, where: Tensor, epoch: int, reach: float) -> View:
    """A shift of up to `reach` of the size, and a flip that alternates from epoch to epoch."""
    flipped = ((chosen * 2654435761 >> 15) + epoch) % 2 == 1
    return View.plain(chosen, size).mirrored(where & flipped).shifted(where, round(reach * size))


def examples(stored: Tensor) -> dict[str, Tensor]:
    """Each change, applied to each of the stored images."""
    count, size = stored.shape[:2]
    view, every = View.plain(torch.arange(count), size), torch.ones(count, dtype=torch.bool)
    changes: dict[str, Callable[[], Tensor]] = {
        "Original": lambda: view.of(stored),
        "Horizontal flip": lambda: view.mirrored(every).of(stored),
        "Vertical flip": lambda: view.upside_down(every).of(stored),
        "Gaussian noise": lambda: noisy(floats(stored), every, floats(stored).std()),
        "Intensity": lambda: relit(floats(stored), every),
        "Tint": lambda: tinted(floats(stored), 0.25),
        "Shift": lambda: view.shifted(every, size // 8).of(stored),
    }
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return {name: change() for name, change in changes.items()}
