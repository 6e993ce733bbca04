"""The kernels in numba, for installs without the C++ ones."""

import numpy as np
from numpy.typing import NDArray

from pbfast.backends.numba import convolve, edges, half_disc, kmeans
from pbfast.backends.portable import PortableKernels, count_type
from pbfast.backends.protocol import (
    DiscOutlines,
    Floats,
    Indices,
    Labels,
    SeparableBank,
    SpectralBank,
)


class Kernels(PortableKernels):
    color_planes = staticmethod(edges.color_planes)
    _thin = staticmethod(edges.thin)
    hysteresis = staticmethod(edges.hysteresis)
    peaks = staticmethod(edges.peaks)
    convolve_cells = staticmethod(convolve.convolve_cells)
    nearest = staticmethod(kmeans.nearest)
    seed_centres = staticmethod(kmeans.seed_centres)
    minibatches = staticmethod(kmeans.minibatches)

    def correlate(self, plane: Floats, bank: SeparableBank, rows: Indices, out: Floats) -> None:
        convolve.correlate(plane, *bank, rows, out)

    def correlate_blocks(self, plane: Floats, bank: SpectralBank, top: int, out: Floats) -> None:
        convolve.correlate_blocks(plane, *bank, top, out)

    def _chi_squared(
        self, labels: Labels, discs: DiscOutlines, top: int, wanted: NDArray[np.bool], pooled: bool
    ) -> Floats:
        (radii, orientations, _), count = discs.counts.shape, count_type(discs)
        shape = len(labels), 1 if pooled else radii, orientations, np.count_nonzero(wanted)
        chi = np.zeros(shape, np.float32)
        outlines = discs.offsets, discs.counts.ravel(), discs.areas, discs.radii.max()
        half_disc.chi_squared(count)(labels, *outlines, top, wanted, np.empty(0, count), chi)
        return chi if pooled else np.minimum(chi, 1, out=chi)
