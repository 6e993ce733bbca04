"""Step 3: chi-squared between the label histograms of the two halves of a disc."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache, partial
from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pbfast import arrays, backends, checks
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.backends.protocol import MAX_LABELS, DiscOutlines

MAX_RADIUS = 1000
MAX_ORIENTATIONS = 360
# The time that a pixel takes grows with the orientations times the sum of the radii.
MAX_ORIENTATIONS_TIMES_RADII = 8000

_GRID_WORK = 8  # a point of the grid costs as much as so many pixels of other steps
_GRID_TILE = 16  # rows


def half_discs(radius: int, orientations: int = 8) -> NDArray[np.bool_]:
    """The two halves of a disc: bool (orientations, 2, 2 * radius + 1, 2 * radius + 1).

    The diameter of orientation k lies at k * 180 / orientations degrees, from the x axis toward
    the y axis (down). The first half holds the angles from there to just under 180 degrees more.
    The halves partition the disc, less its centre.
    """
    (radius,), orientations = checked_discs([radius], orientations)
    wedges = _wedges(radius, orientations)
    first = np.array(
        [
            (wedges >= 0) & ((wedges - k) % (2 * orientations) < orientations)
            for k in range(orientations)
        ]
    )
    return np.stack([first, first[:, ::-1, ::-1]], 1)


def half_disc_gradient(
    labels: ArrayLike,
    radii: Iterable[int] = (5, 10, 15),
    orientations: int = 8,
    *,
    backend: str | None = None,
    threads: int | None = None,
) -> Array:
    """The gradient of an (H, W) map of integer labels: float32 (radii, orientations, H, W).

    Each value is the sum of (g - h)^2 / (g + h) / 2, in [0, 1], where g and h are the label
    histograms of the two `half_discs`, each summing to 1. Borders are mirrored.
    """
    engine = backends.choose(backend, threads, data=labels)
    discs = outlines(*checked_discs(radii, orientations))
    with engine.active():
        given = engine.own_if_exact(checks.real_array(labels, "labels", [2]))
        numbered = engine.own(_numbered(given))
        chi = engine.with_room(partial(everywhere, numbered, discs), prod(numbered.shape))
        return arrays.to_device_of(labels, chi)


def everywhere(labels: Array, discs: DiscOutlines, engine: Engine) -> Array:
    """(radii, orientations, H, W) for one (H, W) map."""
    out = arrays.empty(labels, (*labels.shape[:-2], *discs.counts.shape[:2], *labels.shape[-2:]))

    def band(rows: slice) -> None:
        engine.kernels.half_disc_gradient(labels, discs, rows.start, out[..., rows, :])

    engine.in_bands(band, labels.shape)
    return out


def on_grid(maps: Array, discs: DiscOutlines, engine: Engine) -> Array:
    """(3 * radii * orientations, H / 2, W / 2): Tg, Bg and Cg at every second label of the maps."""
    *batch, count, height, width = maps[..., ::2, ::2].shape
    radii, orientations, _ = discs.counts.shape
    out = arrays.empty(maps, (*batch, count, radii * orientations, height, width))

    def band(rows: slice) -> None:
        engine.kernels.half_disc_grid(maps, discs, rows.start, out[..., rows, :])

    engine.in_bands(band, (*batch, height, _GRID_WORK * width), tile=_GRID_TILE)
    return out.reshape(*batch, -1, height, width)


def times_mean(factors: Array, maps: Array, discs: DiscOutlines, engine: Engine) -> Array:
    """Multiplies (H, W) factors, in place, by the mean of the maps' `strongest` gradients.

    The gradients are computed only where the factors are not 0.
    """

    def band(rows: slice) -> None:
        engine.kernels.half_disc_product(maps, discs, rows.start, factors[..., rows, :])

    engine.in_bands(band, factors.shape)
    return factors


def strongest(maps: Array, discs: DiscOutlines, engine: Engine) -> Array:
    """(3, H, W): each map's gradient, as its mean over radii at the strongest orientation."""
    xp, out = arrays.namespace(maps), arrays.empty(maps, maps.shape)

    def band(rows: slice) -> None:
        *batch, count, height, width = out[..., rows, :].shape
        chi = arrays.empty(maps, (*batch, *discs.counts.shape[:2], height, width))
        for i in range(count):
            engine.kernels.half_disc_gradient(maps[..., i, :, :], discs, rows.start, chi)
            out[..., i, rows, :] = xp.max(xp.mean(chi, axis=-4), axis=-3)

    engine.in_bands(band, maps.shape)
    return out


def checked_discs(radii: Iterable[int], orientations: int) -> tuple[tuple[int, ...], int]:
    radii = tuple(radii) if isinstance(radii, Iterable) else (radii,)
    if not radii:
        raise ValueError("radii must hold at least one radius")
    radii = tuple(checks.integer(radius, "a radius", 1, MAX_RADIUS) for radius in radii)
    orientations = checks.integer(orientations, "orientations", 1, MAX_ORIENTATIONS)
    if orientations * sum(radii) > MAX_ORIENTATIONS_TIMES_RADII:
        raise ValueError(
            f"orientations times the sum of the radii is {orientations * sum(radii):,}, and the "
            f"limit is {MAX_ORIENTATIONS_TIMES_RADII:,}; for wide discs, use a smaller scale"
        )
    return radii, orientations


@lru_cache(16)
def outlines(radii: tuple[int, ...], orientations: int) -> DiscOutlines:
    """The corners of every wedge. Those on the ray between two wedges serve both, at all radii."""
    corner_sets, areas, wedge_area = [], [], 0
    rays: list[set[tuple[int, int]]] = [set() for _ in range(orientations + 1)]
    for radius in radii:
        wedges = _wedges(radius, orientations)
        sizes = np.bincount(wedges[wedges >= 0])
        areas.append(sizes.sum())
        wedge_area = max(wedge_area, int(sizes.max()))
        from_top = np.where(wedges >= 0, (wedges + orientations // 2) % (2 * orientations), -1)
        # Wherever the wedge changes down a column, one run ends and another starts.
        padded = np.pad(from_top, ((1, 1), (0, 0)), constant_values=-1)
        y, x = np.nonzero(np.diff(padded, axis=0))
        corners = list(zip((y - radius).tolist(), (x - radius).tolist(), strict=True))
        ended, started = padded[y, x], padded[y + 1, x]
        for k in range(orientations):
            on_ray = (ended >= 0) & (ended <= k) & (started > k) & (started < orientations)
            ends, starts, ray = (
                {corners[i] for i in np.flatnonzero(where)}
                for where in (ended == k, started == k, on_ray)
            )
            extension = ray - rays[k + 1]
            rays[k + 1] |= ray
            rest = Counter([*ends, *rays[k]])
            rest.subtract([*starts, *rays[k + 1]])
            corner_sets += [
                sorted(extension),
                sorted((+rest).elements()),
                sorted((-rest).elements()),
            ]
    return DiscOutlines(
        np.array([corner for corners in corner_sets for corner in corners], np.intp),
        np.array([len(corners) for corners in corner_sets], np.intp).reshape(-1, orientations, 3),
        np.array(radii, np.intp),
        np.array(areas, np.float32),
        wedge_area,
        _wedges(max(radii), orientations).astype(np.int16),
    )


def _wedges(radius: int, orientations: int) -> NDArray[np.intp]:
    """Which of the 2 * orientations wedges each pixel lies in; -1 at the centre and outside."""
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    # The nudge settles pixels exactly on a diameter, whatever arctan2 rounds to.
    wedges = np.floor(np.arctan2(y, x) * (orientations / np.pi) + 1e-9).astype(np.intp)
    squares = x * x + y * y
    return np.where((squares > 0) & (squares <= radius**2), wedges % (2 * orientations), -1)


def _numbered(labels: Array) -> Array:
    low, high = checks.extent(labels, "labels")
    if arrays.is_floating(labels) and (labels % 1).any():
        raise ValueError("labels must be whole numbers; `kmeans` turns values into labels")
    if low < 0 or high >= MAX_LABELS:
        distinct, labels = arrays.namespace(labels).unique_inverse(labels)
        if len(distinct) > MAX_LABELS:
            raise ValueError(
                f"labels has {len(distinct)} distinct values; the limit is {MAX_LABELS}"
            )
    return arrays.dense(labels, "uint16")
