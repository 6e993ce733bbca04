"""Pictures of the filter banks and of the half discs."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import ListedColormap

from pbfast.backends.protocol import Floats
from pbfast.classic import filters
from pbfast.classic.gradients import half_discs
from pbfast.figures.sheet import Grid, Sheet

_SIGMA = "\N{GREEK SMALL LETTER SIGMA}"
_TIMES = "\N{MULTIPLICATION SIGN}"


def dog_bank() -> Sheet:
    rows = [f"{_SIGMA} = {scale:.3g}" for scale in filters.DOG_SCALES]
    return _bank("Derivatives of Gaussians", filters.dog_bank(), _angles(16, 360), rows, 0.42)


def lm_bank(variant: str) -> Sheet:
    scales = filters.LM_SCALES[variant]
    columns = [f"{order}\n{angle}" for order in ("1st", "2nd") for angle in _angles(6, 180)]
    rows = [*(f"{_SIGMA} = {scale:.3g}" for scale in scales[:3]), "8 LoG,\n4 Gaussians"]
    title = f"Leung-Malik, {variant}: first and second derivatives, and isotropic filters"
    return _bank(title, filters.lm_bank(variant), columns, rows, 0.54)


def gabor_bank() -> Sheet:
    rows = [f"{_SIGMA} = {scale:g}" for scale in filters.GABOR_SCALES]
    return _bank("Gabor filters", filters.gabor_bank(), _angles(8, 180), rows, 0.6)


def half_disc_masks(radii: Sequence[int], orientations: int) -> Sheet:
    rows, reach = [f"r = {radius}" for radius in radii], max(radii)
    columns = _angles(orientations, 180)
    grid = Grid("Half discs", columns, rows, 0.6, 0.6, side=0.5, bars=True)
    colors = ListedColormap(["#2166ac", "white", "#ef8a62"])
    for row, radius in enumerate(radii):
        for column, (first, second) in enumerate(half_discs(radius, orientations)):
            halves = np.pad(second.astype(np.int8) - first, reach - radius + 1)
            shown = grid.tile(row, column, halves, cmap=colors, clim=(-1.5, 1.5))
    names = {-1: "half g", 0: "neither", 1: "half h"}
    grid.bar(
        shown, 0, orientations - 1, "", ticks=list(names), format=lambda value, _: names[value]
    )
    return grid.figure


def _bank(title: str, bank: Floats, columns: list[str], rows: list[str], size: float) -> Sheet:
    """Each filter has its own scale of values. Margins that are empty in all are cut off."""
    grid = Grid(title, columns, rows, size, size, gap=0.03, side=0.75, bars=True)
    scaled = bank / np.abs(bank).max((1, 2), keepdims=True)
    margin = int(np.nonzero(np.abs(scaled) > 0.01)[1].min())
    window = slice(margin, bank.shape[1] - margin)
    for i, taps in enumerate(scaled[:, window, window]):
        shown = grid.tile(*divmod(i, len(columns)), taps, cmap="RdBu_r", clim=(-1, 1))
    side = bank.shape[1] - 2 * margin
    label = f"weight, relative to the largest; central {side} {_TIMES} {side} taps"
    grid.bar(shown, 0, len(columns) - 1, label, ticks=[-1, 0, 1])
    return grid.figure


def _angles(count: int, span: float) -> list[str]:
    return [f"{round(span * i / count, 1):g}°" for i in range(count)]
