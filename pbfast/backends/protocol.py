"""What a back end provides: a few serial kernels that fill arrays which the caller owns.

Borders are mirrored about the end pixels. Where a kernel takes `top`, it reads the whole image
and `out` is the band of the whole result that starts at that row.

An `Array` comes from the image: float32 values, or uint16 labels. On the torch back end it is a
tensor, and may have a leading axis for a batch. Parameters (banks, discs, weights, random draws)
are NumPy arrays on every back end.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pbfast.arrays import Array

Floats = NDArray[np.float32]
Labels = NDArray[np.uint16]
Indices = NDArray[np.intp]

MAX_LABELS = 1 << 16


class SeparableBank(NamedTuple):
    """Filter i is the sum over terms t of mix[i, t] * outer(columns[sources[t]], rows[t])."""

    columns: Floats  # (shared column filters, height)
    rows: Floats  # (terms, width)
    sources: Indices  # (terms,), fastest when sorted
    mix: Floats  # (filters, terms)


def separable(
    columns: ArrayLike, rows: ArrayLike, sources: ArrayLike, mix: ArrayLike
) -> SeparableBank:
    floats = partial(np.ascontiguousarray, dtype=np.float32)
    return SeparableBank(floats(columns), floats(rows), np.array(sources, np.intp), floats(mix))


class SpectralBank(NamedTuple):
    """Filters for blocks of N rows: a Fourier transform down the columns, and taps along the rows.

    A frequency has two parts, real and imaginary. A block gives N - height + 1 rows of responses.
    """

    forward: Floats  # (frequencies * parts, N)
    taps: Floats  # (frequencies, filters * parts, parts * width)
    inverse: Floats  # (N - height + 1, frequencies * parts)


class DiscOutlines(NamedTuple):
    """The wedges between neighbouring orientations, as corners in an image of column prefix sums.

    Prefix sum (dy, dx) counts the pixels of column dx above dy. The wedges are those right of the
    centre, from the top down, so that wedge orientations // 2 starts at orientation 0. For each
    radius and wedge, `offsets` lists three sets of corners: those that extend its lower ray from
    the radius before, those to add, and those to subtract. A wedge is its own ray, less that of
    the wedge above, with the other two sets applied.
    """

    offsets: Indices  # (corners, 2)
    counts: Indices  # (radii, orientations, 3): the size of each set
    radii: Indices
    areas: Floats  # (radii,): pixels in the disc
    wedge_area: int  # pixels in the largest wedge
    wedges: NDArray[np.int16]  # each pixel's wedge in the largest disc, from orientation 0; or -1


# An input of a network gives (rows, columns, channels) of float32, or uint8 RGB for the pixels.
Source = Callable[[slice, slice], Array]  # for these rows and columns of its cells
NetworkInput = Callable[[slice], Array]  # for these rows of one tile


class PreparedNetwork(Protocol):
    @property
    def tile_shape(self) -> tuple[int | None, int | None]:
        """The most rows and columns that it takes at once; None for any number."""

    def __call__(self, inputs: Sequence[NetworkInput], out: Array, threads: int) -> None:
        """Fill (H, W) with the logistic function of the logits."""


class Backend(Protocol):
    def color_planes(self, rgb: Array, tones: Floats, lab: bool, out: Array, /) -> None:
        """Fill (4, H, W) with the luma of tones[0][rgb], then the three channels of tones[1][rgb].

        With `lab`, those three are linear sRGB, and become CIELAB as (L, 2a, 2b) / 100.
        """

    def correlate(self, plane: Array, bank: SeparableBank, rows: Indices, out: Array, /) -> None:
        """Fill (filters, rows, W) with the responses along the given rows."""

    def correlate_blocks(self, plane: Array, bank: SpectralBank, top: int, out: Array, /) -> None:
        """Fill (filters, rows, W) with the responses."""

    def label_responses(
        self,
        plane: Array,
        bank: SeparableBank,
        centres: Array,
        step: int,
        top: int,
        out: Array,
        /,
    ) -> None:
        """Label every `step`-th (1, 2 or 4) row and column by its responses' nearest centre."""

    def nearest(self, points: Array, centres: Array, out: Array, /) -> None:
        """Label each of the (N, D) points with the nearest of the (k, D) centres."""

    def seed_centres(
        self, points: Array, sample: Indices, draws: Floats, centres: Array, /
    ) -> Array:
        """Greedy k-means++ over points[sample], from its first point.

        Row c of `draws` holds a uniform number for each candidate for centre c. Returns how many
        centres are filled: fewer than k if the sample runs out of distinct points. For a batch,
        that is a NumPy array with a number for each set, and `draws` may be (k, sets, candidates).
        """

    def minibatches(
        self, points: Array, order: Indices, batch: int, memory: float, centres: Array, /
    ) -> None:
        """Move each centre to the running mean of its points, batch by batch of points[order].

        After each batch, the weight of all points seen so far is multiplied by `memory`.
        """

    def ridges(
        self, planes: Array, bank: SeparableBank, floor: float, top: int, out: Array, /
    ) -> None:
        """The gradient magnitude over (C, H, W), at most 1, where it peaks and reaches `floor`.

        The bank's two filters are the derivatives along x and y, and the peak is sought along
        the stronger one. A step between two pixels ties them; the one uphill is kept.
        """

    def hysteresis(
        self, ridges: Array, high: float, low: float, thresholds: int, out: Array, /
    ) -> None:
        """The share of i = 1..thresholds at which a pixel is kept. `out` may be `ridges`.

        It is kept if it is 8-connected, through pixels of at least i * low, to one of i * high.
        """

    def half_disc_gradient(
        self, labels: Array, discs: DiscOutlines, top: int, out: Array, /
    ) -> None:
        """Fill (radii, orientations, rows, W) with chi-squared between the halves of each disc."""

    def half_disc_grid(self, labels: Array, discs: DiscOutlines, top: int, out: Array, /) -> None:
        """The gradients of (3, H, W) maps at every second row and column.

        `out` is (3, radii * orientations, rows, W / 2).
        """

    def half_disc_product(
        self, labels: Array, discs: DiscOutlines, top: int, out: Array, /
    ) -> None:
        """Multiply `out` by the mean gradient of the (3, H, W) maps.

        A map's gradient is the maximum over orientations of chi-squared's mean over radii.
        """

    def peaks(self, values: Array, floor: float, slack: float, top: int, out: Array, /) -> None:
        """The values, at most 1, that reach `floor` and peak along x or y; 0 elsewhere.

        To leave out bumps on a ridge's flank, a peak's bend must exceed a quarter of the bend
        along the other axis, and the slope there less `slack`. Of two equal values the first is
        kept, and none peaks at a border.
        """

    def long_lines(self, thin: Array, reach: int, top: int, out: Array, /) -> None:
        """A thin map without its whiskers and specks, at every threshold: a path opening.

        Lines that run down the picture, within 45 degrees, lose `reach` pixels at each end, and
        what is left of them grows back as far. So do those that run across it. Zeros lie beyond
        the border.
        """
