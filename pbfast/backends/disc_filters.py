"""Half-disc gradients as convolutions of one-hot labels, for the torch back end and `pbfast.nn`."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pbfast.backends.protocol import DiscOutlines, Floats, Indices


def cells(discs: DiscOutlines) -> tuple[Indices, Floats]:
    """The largest disc cut into rings and wedges, and how those cells add up to the halves.

    The first is a square of each pixel's cell; the pixels outside share the last cell. The second
    is (radii, orientations + 1, cells): g - h at every orientation, and then g + h.
    """
    orientations, rings = discs.counts.shape[1], np.unique(discs.radii)
    wedges = 2 * orientations
    y, x = np.indices(discs.wedges.shape) - rings[-1]
    ring = np.searchsorted(rings**2, y**2 + x**2)
    cell = np.where(discs.wedges >= 0, ring * wedges + discs.wedges, len(rings) * wedges)
    turned = (np.arange(wedges) - np.arange(orientations)[:, None]) % wedges
    signs = np.vstack([np.where(turned < orientations, 1, -1), np.ones(wedges)])
    halves = np.pad(np.kron(rings <= discs.radii[:, None], signs), [(0, 0), (0, 1)])
    return cell, halves.reshape(len(discs.radii), len(signs), -1).astype(np.float32)


def filters(discs: DiscOutlines) -> Floats:
    """(radii, orientations + 1, side, side): each pixel's part in g - h, and then in g + h."""
    cell, halves = cells(discs)
    return np.ascontiguousarray(halves[..., cell])


def chi_squared(labels: Tensor, counted: Tensor, discs: Tensor) -> Tensor:
    """What the `counted` labels add to the gradient, at every second row and column.

    `labels` is (N, H, W), with a margin of the largest radius, and `discs` is from `filters`.
    The result is (N, radii * orientations, rows, columns).
    """
    radii, _, side, _ = discs.shape
    one_hot = (labels[:, None] == counted[:, None, None]).to(discs.dtype)
    sums = functional.conv2d(
        one_hot.flatten(0, 1)[:, None], discs.reshape(-1, 1, side, side), stride=2
    )
    rows, columns = sums.shape[2:]
    sums = sums.reshape(-1, counted.shape[0], radii, discs.shape[1], rows * columns)
    differences, totals = sums[:, :, :, :-1], sums[:, :, :, -1:]
    areas = discs[:, -1:].sum((2, 3))[..., None]
    # The sum of (g - h)^2 / (g + h) is a squared norm, which takes the fewest passes.
    norms = torch.linalg.vector_norm(differences * totals.clamp(min=1).rsqrt(), dim=1)
    chi: Tensor = norms * norms / areas
    return chi.reshape(labels.shape[0], -1, rows, columns)
