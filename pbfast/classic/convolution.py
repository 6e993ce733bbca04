"""Correlation with many filters: exact, or through a few separable terms that keep distances."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import product
from math import ceil
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pbfast import arrays, backends, checks
from pbfast.arrays import Array
from pbfast.backends.protocol import Floats, SeparableBank, SpectralBank, separable

_T = TypeVar("_T")
_Doubles = NDArray[np.float64]

_GROUP = 36  # filters that one kernel call computes
_ROUNDING = 2.0**-24

# A photo's covariance along one axis: neighbours correlate, and there is a little white noise.
_CORRELATION = 0.95
_NOISE = 0.002
# The shares of the responses' variance that a projection may lose to short taps and to few terms.
_LOST_TO_TAPS = 0.005
_LOST_TO_TERMS = 0.02
_MIN_TERMS = 12


def correlate(
    grey: ArrayLike, filters: ArrayLike, *, backend: str | None = None, threads: int | None = None
) -> Array:
    """Correlate an (H, W) array with (n, h, w) filters, or with one of (h, w): float32 (n, H, W).

    The values are used as they are, without rescaling. The result equals
    `scipy.ndimage.correlate(grey, filter, mode="mirror")` to float32 rounding of the largest
    value nearby.
    """
    engine = backends.choose(backend, threads, data=grey)
    plane, bank = engine.own(checks.floats(grey, "grey", [2])), checked_bank(filters, "filters")
    height, width = plane.shape
    spectral = _spectral(bank, _block_rows(bank.shape, height))
    out = arrays.empty(plane, (len(bank), height, width))

    def band(first: int, top: int) -> None:
        some = spectral._replace(taps=spectral.taps[:, 2 * first : 2 * (first + _GROUP)])
        engine.kernels.correlate_blocks(
            plane, some, top, out[first : first + _GROUP, top : top + rows]
        )

    rows = len(spectral.inverse) * ceil(engine.band_pixels / (len(spectral.inverse) * width))
    places = product(range(0, len(bank), _GROUP), range(0, height, rows))
    with engine.active():
        engine.run(*(partial(band, *place) for place in places))
    return arrays.to_device_of(grey, out)


def checked_bank(filters: ArrayLike, name: str) -> Floats:
    """(n, h, w) with odd sides. An even side gains a zero, which keeps SciPy's centre."""
    bank = arrays.on_host(checks.floats(filters, name, [2, 3]))
    bank = bank.reshape(-1, *bank.shape[-2:])
    extra = [(0, 0)] + [(0, 1 - side % 2) for side in bank.shape[1:]]
    return np.pad(bank, extra) if np.any(extra) else bank


def _cached(derive: Callable[..., _T]) -> Callable[..., _T]:
    """Remember what is derived from the last few banks, by their content."""

    @lru_cache(4)
    def from_bytes(data: bytes, shape: tuple[int, ...], *more: int) -> _T:
        return derive(np.frombuffer(data, np.float32).reshape(shape).astype(np.float64), *more)

    return lambda bank, *more: from_bytes(bank.tobytes(), bank.shape, *more)


def _block_rows(bank_shape: tuple[int, ...], height: int) -> int:
    """The even N at which an image of this height takes the fewest multiply-adds."""
    filters, tall, wide = bank_shape
    n = np.arange(tall + 1, 4 * (tall + wide), 2)
    blocks = -(-height // (n - tall + 1))
    return int(n[np.argmin(n * (blocks * (2 * wide + n / min(filters, _GROUP)) + height))])


@_cached
def _spectral(bank: _Doubles, n: int) -> SpectralBank:
    """The frequencies lie between the usual ones, so that all are complex alike."""
    filters, tall, wide = bank.shape
    waves = np.exp(-1j * np.pi / n * np.outer(np.arange(1, n, 2), np.arange(n)))
    forward = np.stack([waves.real, waves.imag], 1).reshape(n, n)
    columns = bank.swapaxes(0, 1).reshape(tall, -1)
    cosines, sines = (forward[:, :tall] @ columns).reshape(-1, 2, filters, wide).swapaxes(0, 1)
    taps = np.block([cosines, sines, -sines, cosines]).reshape(n // 2, 2 * filters, 2 * wide)
    inverse = forward.T[: n - tall + 1] * (2 / n)
    return SpectralBank(*(np.ascontiguousarray(m, np.float32) for m in (forward, taps, inverse)))


@_cached
def projection(bank: _Doubles) -> SeparableBank:
    """A few cheap filters whose responses keep the distances between the bank's, on photos.

    In coordinates where a photo is white noise, a filter's response variance is its energy, so
    singular vectors give the separable terms that predict the bank best. k-means needs distances
    only, so the terms are mixed by the triangular factor of that prediction.
    """
    bank = bank / (np.abs(bank).max() or 1)
    whiten_y, taps_y = _shortest_window(bank)
    whiten_x, taps_x = _shortest_window(bank.swapaxes(1, 2))
    white = whiten_y @ bank @ whiten_x.T
    columns = np.linalg.eigh((white @ white.swapaxes(1, 2)).sum(0))[1].T
    u, s, rows = np.linalg.svd((columns @ white).swapaxes(0, 1), full_matrices=False)

    variances = np.sort(s**2, axis=None)[::-1]
    needed = np.searchsorted(variances.cumsum(), (1 - _LOST_TO_TERMS) * variances.sum()) + 1
    smallest = variances[: max(needed, _MIN_TERMS)][-1]
    sources, ranks = np.nonzero(s**2 >= max(smallest, _ROUNDING**2 * variances[0]))
    mix = np.linalg.qr((u[sources, :, ranks] * s[sources, ranks, None]).T, "r")
    used, renumbered = np.unique(sources, return_inverse=True)
    return separable(columns[used] @ taps_y, rows[sources, ranks] @ taps_x, renumbered, mix)


def _shortest_window(bank: _Doubles) -> tuple[_Doubles, _Doubles]:
    """Matrices from column filters to white coordinates within a short window, and back to taps."""
    covariance, across = (
        _CORRELATION ** np.abs(np.subtract.outer(range(n), range(n))) + _NOISE * np.eye(n)
        for n in bank.shape[1:]
    )
    energy = (bank @ across @ bank.swapaxes(1, 2)).sum(0)
    total = np.sum(covariance * energy)
    size = len(covariance)
    for margin in range(size // 2, -1, -1):
        window = slice(margin, size - margin)
        to_taps = np.linalg.inv(np.linalg.cholesky(covariance[window, window]))
        whiten = to_taps @ covariance[window]
        if np.sum(whiten @ energy * whiten) >= (1 - _LOST_TO_TAPS) * total:
            break
    return whiten, to_taps
