"""The parameters of steps 1 to 3."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from pbfast import checks
from pbfast.backends.protocol import MAX_LABELS, DiscOutlines, Floats, SeparableBank
from pbfast.classic import convolution, gradients
from pbfast.classic.filters import filter_bank

COLOR_SPACES = ("lab", "rgb")


@dataclass(frozen=True, eq=False)
class Settings:
    bank: Floats | None = None  # None for `filter_bank()`
    clusters: tuple[int, ...] = (64, 16, 16)
    radii: tuple[int, ...] = (5, 10, 15)
    orientations: int = 8
    color_space: str = "lab"

    def changed(
        self,
        bank: ArrayLike | None = None,
        clusters: Sequence[int] | None = None,
        radii: Iterable[int] | None = None,
        orientations: int | None = None,
        color_space: str | None = None,
    ) -> "Settings":
        """With a user's values, checked, in place of these. None keeps a value."""
        clusters = self.clusters if clusters is None else clusters
        if np.shape(clusters) != (3,):
            raise ValueError(f"clusters must be (textons, brightness, colour), not {clusters!r}")
        return Settings(
            self.bank if bank is None else _own_bank(bank),
            tuple(checks.integer(k, "each of clusters", 1, MAX_LABELS) for k in clusters),
            *gradients.checked_discs(
                self.radii if radii is None else radii,
                self.orientations if orientations is None else orientations,
            ),
            checks.one_of(
                self.color_space if color_space is None else color_space,
                COLOR_SPACES,
                "color_space",
            ),
        )

    @property
    def gradient_channels(self) -> int:
        """Of Tg, Bg and Cg together."""
        return 3 * len(self.radii) * self.orientations

    def differences(self, other: "Settings") -> list[str]:
        names = [field.name for field in fields(self)]
        return [
            name for name in names if not np.array_equal(getattr(self, name), getattr(other, name))
        ]

    def discs(self, step: int = 1) -> DiscOutlines:
        """For label maps of every `step`-th row and column."""
        return gradients.outlines(tuple(-(-r // step) for r in self.radii), self.orientations)

    def projection(self) -> SeparableBank:
        return _default_projection() if self.bank is None else convolution.projection(self.bank)


def _own_bank(bank: ArrayLike) -> Floats | None:
    checked = convolution.checked_bank(bank, "bank")
    return None if np.array_equal(checked, _default_bank()) else checked


_default_bank = cache(filter_bank)


@cache
def _default_projection() -> SeparableBank:
    return convolution.projection(_default_bank())
