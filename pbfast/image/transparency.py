"""Laying a transparent picture on a background against which all of it shows."""

from pbfast import arrays
from pbfast.arrays import Array

_GREYS = (0.5, 0.25, 0.75)  # the backgrounds to try after white and black
_ALIKE = 0.12  # a colour this near the background, as a share of white, has no outline
_WORTH_CHANGING = 0.02  # the share of the outline that another background must save


def flatten(array: Array) -> Array:
    """(H, W, channels) from (H, W, channels + alpha)."""
    xp, color, alpha = arrays.namespace(array), array[..., :-1], array[..., -1:]
    opaque = float(alpha.max())
    if opaque <= 0 or alpha.min() == opaque:  # an alpha of 0 everywhere is only padding
        return color
    cover = xp.astype(alpha, xp.float32) / opaque
    shown = color * cover
    white = max(opaque, float(shown.max()))
    is_dark = bool(shown.mean() < cover.mean() * white / 2)
    rim = xp.astype(color[_rim(cover[..., 0] > 0.5)], xp.float32) / white
    shown += _background(rim, is_dark) * white * (1 - cover)
    if not arrays.is_floating(array):
        xp.round(shown, out=shown)
    return xp.astype(shown, array.dtype, copy=False)


def _rim(solid: Array) -> Array:
    """The solid pixels that are next to a clear one."""
    beside_clear = arrays.namespace(solid).zeros_like(solid)
    beside_clear[1:] |= ~solid[:-1]
    beside_clear[:-1] |= ~solid[1:]
    beside_clear[:, 1:] |= ~solid[:, :-1]
    beside_clear[:, :-1] |= ~solid[:, 1:]
    return solid & beside_clear


def _background(rim: Array, is_dark: bool) -> float:
    """White for a dark picture and black for a light one, unless the (n, C) rim merges with it."""
    xp = arrays.namespace(rim)

    def merging(shade: float) -> int:
        return int(xp.all(xp.abs(rim - shade) < _ALIKE, axis=1).sum())

    usual = 1.0 if is_dark else 0.0
    best = min((usual, 1 - usual, *_GREYS), key=merging)
    return best if merging(usual) - merging(best) > _WORTH_CHANGING * len(rim) else usual
