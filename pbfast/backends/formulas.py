"""Array formulas that the numpy and torch back ends share with `pbfast.nn`.

Each returns its result, and no shape depends on a value, so torch can trace and differentiate
them. `xp` is NumPy or torch, and any leading axes are a batch.
"""

from collections.abc import Sequence
from math import inf
from typing import Any

from pbfast.arrays import Array

LUMA = 0.299, 0.587, 0.114
# From linear sRGB, relative to white: X, Y and Z are green, plus these times the excess over it
# of red and of blue.
TO_XYZ = (0.433953, 0.189828), (0.212671, 0.072169), (0.017758, 0.872766)
TIE = 1.0002  # squared magnitudes this close count as equal

_LAB_KNEE = 216 / 24389


def luma(rgb: Sequence[Array]) -> Array:
    red, green, blue = rgb
    return LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue


def lab(xp: Any, linear_rgb: Sequence[Array]) -> list[Array]:
    """CIELAB, as (L, 2a, 2b) / 100."""
    red, green, blue = linear_rgb
    more_red, more_blue = red - green, blue - green
    xyz = xp.stack([green + r * more_red + b * more_blue for r, b in TO_XYZ])
    root = xyz.clip(min=_LAB_KNEE) ** (1 / 3)
    x, y, z = xp.where(xyz > _LAB_KNEE, root, xyz * (841 / 108) + 4 / 29)
    return [1.16 * y - 0.16, 10 * (x - y), 4 * (y - z)]


def nearest(xp: Any, points: Array, centres: Array) -> Array:
    """For (n, D) points, the (n,) indices of the nearest of (k, D) centres."""
    origin = centres.mean(-2)[..., None, :]
    moved = centres - origin
    sizes = (moved * moved).sum(-1)
    # A spare centre repeats the one before it, and must not win by rounding.
    is_spare = (centres[..., 1:, :] == centres[..., :-1, :]).all(-1)
    sizes = xp.concat([sizes[..., :1], xp.where(is_spare, inf, sizes[..., 1:])], axis=-1)
    scores = (points - origin) @ (-2 * moved.mT)
    scores += sizes[..., None, :]
    return scores.argmin(-1)


def ridges(xp: Any, along_x: Array, along_y: Array, floor: float) -> Array:
    """`Backend.ridges` from the (C, H + 2, W + 2) derivatives, which have a margin of one pixel."""
    square_x, square_y = (along_x * along_x).sum(-3), (along_y * along_y).sum(-3)
    energy = square_x + square_y
    here = energy[..., 1:-1, 1:-1]
    across_x = (square_x >= square_y)[..., 1:-1, 1:-1]
    before = xp.where(across_x, energy[..., 1:-1, :-2], energy[..., :-2, 1:-1])
    after = xp.where(across_x, energy[..., 1:-1, 2:], energy[..., 2:, 1:-1])
    slope_x, slope_y = ((d * abs(d)).sum(-3)[..., 1:-1, 1:-1] for d in (along_x, along_y))
    rising = xp.where(across_x, slope_x, slope_y) > 0
    uphill, downhill = xp.where(rising, after, before), xp.where(rising, before, after)
    kept = (here > uphill * TIE) & (here * TIE >= downhill) & (here >= floor**2)
    return xp.where(kept, xp.sqrt(here.clip(floor**2, 1.0)), 0.0)


def peaks(xp: Any, values: Array, floor: float, slack: float) -> Array:
    """`Backend.peaks` of (H, W) values."""
    tops_x, bend_x, slope_x = _along_rows(xp, values)
    tops_y, bend_y, slope_y = (plane.mT for plane in _along_rows(xp, values.mT))
    crest_x = tops_x & (4 * bend_x > abs(bend_y)) & (bend_x + slack > slope_y)
    crest_y = tops_y & (4 * bend_y > abs(bend_x)) & (bend_y + slack > slope_x)
    return xp.where((crest_x | crest_y) & (values >= floor), values.clip(max=1), 0.0)


def long_lines(xp: Any, thin: Array, reach: int) -> Array:
    """`Backend.long_lines` of an (H, W) map."""
    return xp.maximum(_opened(xp, thin, reach), _opened(xp, thin.mT, reach).mT)


def _opened(xp: Any, thin: Array, reach: int) -> Array:
    """The lines that run down the map."""
    kept = thin
    for step in range(2 * reach):
        wide = _between_zeros(xp, kept)
        best = xp.maximum(xp.maximum(wide[..., :-2], wide[..., 2:]), kept)
        tall = _between_zeros(xp, best.mT).mT
        above, below = tall[..., :-2, :], tall[..., 2:, :]
        if step < reach:
            kept = xp.minimum(kept, xp.minimum(above, below))
        else:
            kept = xp.minimum(thin, xp.maximum(kept, xp.maximum(above, below)))
    return kept


def _between_zeros(xp: Any, values: Array) -> Array:
    zeros = xp.zeros_like(values[..., :1])
    return xp.concat([zeros, values, zeros], axis=-1)


def _along_rows(xp: Any, values: Array) -> tuple[Array, Array, Array]:
    """Whether each value tops its two neighbours, its bend, and its slope; all 0 at the ends."""
    width = values.shape[-1]
    columns = xp.arange(width, device=values.device)
    is_inner = (columns > 0) & (columns < width - 1)
    padded = xp.concat([values[..., :1], values, values[..., -1:]], axis=-1)
    before = xp.where(is_inner, values - padded[..., :-2], 0.0)
    after = xp.where(is_inner, values - padded[..., 2:], 0.0)
    return (before > 0) & (after >= 0), before + after, abs(before - after) / 2
