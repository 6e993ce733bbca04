"""Step 3: chi-squared between the label histograms of the two halves of a disc."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pbfast import arrays, backends, checks
from pbfast.arrays import Array
from pbfast.backends.protocol import MAX_LABELS, DiscOutlines, Floats, Labels

MAX_RADIUS, MAX_ORIENTATIONS = 1000, 360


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
) -> Floats:
    """The gradient of an (H, W) map of integer labels: float32 (radii, orientations, H, W).

    Each value is the sum of (g - h)^2 / (g + h) / 2, in [0, 1], where g and h are the label
    histograms of the two `half_discs`, each summing to 1. Borders are mirrored.
    """
    engine = backends.choose(backend, threads, data=labels)
    discs = outlines(*checked_discs(radii, orientations))
    with engine.active():
        out = gradient(
            _numbered(engine.own(checks.real_array(labels, "labels", [2]))), discs, engine
        )
    return cast(Floats, arrays.beside(labels, out))


def gradient(labels: Labels, discs: DiscOutlines, engine: backends.Engine) -> Floats:
    shape = (*labels.shape[:-2], *discs.counts.shape[:2], *labels.shape[-2:])
    out: Floats = arrays.empty(labels, shape)

    def band(rows: slice) -> None:
        engine.kernels.half_disc_gradient(labels, discs, rows.start, out[..., rows, :])

    engine.run(*engine.bands(band, labels.shape))
    return out


def strongest(maps: Labels, discs: DiscOutlines, engine: backends.Engine) -> Floats:
    """The reduced gradient of each of the maps, without ever holding a whole one."""
    xp, out = arrays.namespace(maps), arrays.empty(maps, maps.shape)

    def band(rows: slice) -> None:
        *batch, count, height, width = out[..., rows, :].shape
        chi = arrays.empty(maps, (*batch, *discs.counts.shape[:2], height, width))
        for i in range(count):
            engine.kernels.half_disc_gradient(maps[..., i, :, :], discs, rows.start, chi)
            out[..., i, rows, :] = xp.max(xp.mean(chi, axis=-4), axis=-3)

    engine.run(*engine.bands(band, maps.shape))
    return cast(Floats, out)


def checked_discs(radii: Iterable[int], orientations: int) -> tuple[tuple[int, ...], int]:
    radii = tuple(radii) if isinstance(radii, Iterable) else (radii,)
    if not radii:
        raise ValueError("radii must hold at least one radius")
    return (
        tuple(checks.integer(radius, "a radius", 1, MAX_RADIUS) for radius in radii),
        checks.integer(orientations, "orientations", 1, MAX_ORIENTATIONS),
    )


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


def _numbered(labels: Array) -> Labels:
    low, high = checks.extent(labels, "labels")
    if arrays.is_floating(labels) and (labels % 1).any():
        raise ValueError("labels must be whole numbers; `kmeans` turns values into labels")
    if low < 0 or high >= MAX_LABELS:
        distinct, labels = arrays.namespace(labels).unique_inverse(labels)
        if len(distinct) > MAX_LABELS:
            raise ValueError(
                f"labels has {len(distinct)} distinct values; the limit is {MAX_LABELS}"
            )
    return cast(Labels, arrays.dense(labels, "uint16"))
