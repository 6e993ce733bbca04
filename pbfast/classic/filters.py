"""Step 1: the filter bank.

Every filter has an L1 norm of 1, and all but the Gaussians have a mean of 0.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pbfast import checks

SIZE = 49
_ROOT2 = 2**0.5
DOG_SCALES = 1, _ROOT2, 2, 2 * _ROOT2
GABOR_SCALES = 1.5, 2, 3, 4, 6
LM_SCALES = {"small": (1, _ROOT2, 2, 2 * _ROOT2), "large": (_ROOT2, 2, 2 * _ROOT2, 4)}


def filter_bank() -> NDArray[np.float32]:
    """The (200, 49, 49) default bank: 64 DoG, 48 LM small, 48 LM large and 40 Gabor filters."""
    return np.concatenate([dog_bank(), lm_bank("small"), lm_bank("large"), gabor_bank()])


def dog_bank(
    scales: Sequence[float] = DOG_SCALES, orientations: int = 16, size: int = SIZE
) -> NDArray[np.float32]:
    """Derivatives of Gaussians, (scales * orientations, size, size), turned through 360 degrees.

    Each is the Sobel operator convolved with a Gaussian. That is steerable, so a mix of the
    horizontal and vertical forms rotates it without interpolation.
    """
    t = _taps(size)
    angles = _angles(orientations, 2 * np.pi)
    filters = []
    for sigma in checks.positive_numbers(scales, "scales"):
        before, at, after = (_gaussian(t + shift, sigma) for shift in (1, 0, -1))
        along_x = np.outer(before + 2 * at + after, after - before)
        filters += [np.cos(angle) * along_x + np.sin(angle) * along_x.T for angle in angles]
    return _band_pass(filters)


def lm_bank(variant: str = "small", size: int = SIZE) -> NDArray[np.float32]:
    """The "small" or "large" Leung-Malik bank, (48, size, size).

    In order: first and second derivatives of elongated Gaussians at 3 scales and 6 orientations,
    8 Laplacians of Gaussians, 4 Gaussians.
    """
    scales = LM_SCALES[checks.one_of(variant, LM_SCALES, "variant")]
    frames = _frames(size, 6)
    x, y = frames[0]
    oriented = [
        _gaussian(across, sigma, order) * _gaussian(along, 3 * sigma)
        for sigma in scales[:3]
        for order in (1, 2)
        for across, along in frames
    ]
    laplacians = [
        _gaussian(x, sigma, 2) * _gaussian(y, sigma) + _gaussian(x, sigma) * _gaussian(y, sigma, 2)
        for sigma in (*scales, *(3 * sigma for sigma in scales))
    ]
    blurs = [_gaussian(x, sigma) * _gaussian(y, sigma) for sigma in scales]
    return np.concatenate([_band_pass(oriented + laplacians), _unit_l1(blurs)])


def gabor_bank(
    scales: Sequence[float] = GABOR_SCALES,
    orientations: int = 8,
    size: int = SIZE,
    wavelength: float = 2.2,
) -> NDArray[np.float32]:
    """Even Gabor filters, (scales * orientations, size, size); `wavelength` is in sigmas."""
    checks.positive_numbers([wavelength], "wavelength")
    frames = _frames(size, orientations)
    return _band_pass(
        _gaussian(u, sigma) * _gaussian(v, sigma) * np.cos(2 * np.pi * u / (wavelength * sigma))
        for sigma in checks.positive_numbers(scales, "scales")
        for u, v in frames
    )


def _taps(size: int) -> NDArray[np.float64]:
    if checks.integer(size, "size", 3) % 2 == 0:
        raise ValueError(f"size must be odd, not {size}")
    return np.arange(size, dtype=np.float64) - size // 2


def _angles(orientations: int, span: float) -> NDArray[np.float64]:
    return np.linspace(0, span, checks.integer(orientations, "orientations", 1), endpoint=False)


def _frames(size: int, orientations: int) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """The coordinates of each tap, in axes turned to each orientation."""
    x, y = np.meshgrid(_taps(size), _taps(size))
    return [
        (x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle))
        for angle in _angles(orientations, np.pi)
    ]


def _gaussian(t: NDArray[np.float64], sigma: float, order: int = 0) -> NDArray[np.float64]:
    """A Gaussian or its first or second derivative, up to a constant."""
    bell: NDArray[np.float64] = np.exp(-t * t / (2 * sigma**2))
    return bell * (1.0, t, t * t - sigma**2)[order]


def _band_pass(filters: Iterable[NDArray[np.float64]]) -> NDArray[np.float32]:
    return _unit_l1([f - f.mean() for f in filters])


def _unit_l1(filters: ArrayLike) -> NDArray[np.float32]:
    bank = np.asarray(filters, np.float64)
    return np.asarray(bank / np.abs(bank).sum((1, 2), keepdims=True), np.float32)
