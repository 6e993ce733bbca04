"""The scales at which a picture is seen, and the blend of their maps.

The detector was made for photos of about 480x320 pixels. "auto" shows it a larger picture at each
octave from that size up: the coarse ones find objects, and the fine ones detail and exact lines.
An octave's weight fades with its size, so no size makes a jump, and the content plays no part.
"""

from math import ceil, log
from numbers import Real
from typing import Final, NamedTuple

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array
from pbfast.backends import Engine
from pbfast.image import resizing

AUTO: Final = "auto"
MAX_SCALE = 4

Scale = float | str  # a number, or AUTO

# In pixels. Between the two ends of each pair, a weight goes from 0 to 1.
LARGE_ENOUGH = 320 * 320, 150_000  # a reduced copy; so a picture of 640x640 has one octave
REFINED = 3_200_000, 4_000_000  # the refiner's part, in place of the weights' own network
LONGEST = 2  # a panorama counts as no longer than this many times its short side

LEAST_SHARE = 1 / 3  # so that fine detail does not fade away among many octaves
NEAR = 3  # pixels; a coarse ridge is dimmed this far from a fine one, which is in the right place
FAINT = 0.1  # a fine ridge of this height halves it


class Octave(NamedTuple):
    pixels: Array
    scale: float
    share: float = 1  # of its map, beside the blend of the coarser ones
    refined: float = 0  # how far a refiner may do its work


def checked_scale(scale: object) -> Scale:
    if isinstance(scale, str) and scale == AUTO:
        return AUTO
    if isinstance(scale, Real) and 0 < float(scale) <= MAX_SCALE:
        return float(scale)
    raise ValueError(
        f'scale must be "auto", or a number above 0 and at most {MAX_SCALE}, not {scale!r}'
    )


def photo_size(height: int, width: int) -> int:
    """The number of pixels that a picture counts as."""
    return min(height * width, LONGEST * min(height, width) ** 2)


def weight(size: Array, halvings: int) -> Array:
    """Of an octave of a picture of this `photo_size`, which may be a traced tensor."""
    return _faded(size / 4**halvings, *LARGE_ENOUGH) if halvings else 1.0


def count(size: int) -> int:
    """How many octaves have a weight."""
    return max(ceil(log(size / LARGE_ENOUGH[0], 4)), 1)


def zoom(height: int, width: int) -> float:
    """About how many pixels of a picture make one of its coarsest octave, without jumps."""
    size = photo_size(height, width)
    return float(4 ** sum(weight(size, halvings) for halvings in range(1, count(size))))


def cleaning(shape: resizing.Shape, scale: Scale) -> float:
    """For `thinning.suppress`. Whiskers grow on the flanks of the coarse octaves' wide ridges."""
    return float(weight(photo_size(*shape), 1)) if scale == AUTO else 0


def parts(size: Array, halvings: int, octaves: int) -> tuple[Array, Array]:
    """An octave's `share` and `refined`, among so many."""
    coarser = sum(weight(size, i) for i in range(halvings + 1, octaves))
    total = weight(size, halvings) + coarser
    share = 1 - coarser / (total + 1.0 * (total == 0))  # a traced graph has octaves without weight
    share += (share < LEAST_SHARE) * (LEAST_SHARE - share)
    return share, _faded(size / 4**halvings, *REFINED)


def octaves(pixels: Array, scale: Scale) -> list[Octave]:
    """The copies of uint8 (H, W, 3) pixels that a scale stands for, the coarsest first."""
    if scale != AUTO:
        return [Octave(resizing.scaled(pixels, float(scale)), float(scale))]
    size, found = photo_size(*pixels.shape[-3:-1]), []
    for halvings in range(count(size)):
        pixels = resizing.halved(pixels) if halvings else pixels
        share, refined = map(float, parts(size, halvings, count(size)))
        found.append(Octave(pixels, 0.5**halvings, share, refined))
    return found[::-1]


def blend(coarse: Array, fine: Array, share: float, engine: Engine) -> Array:
    """A map that has this share of the `fine` one, and the rest from one of half its size."""
    out, (height, width) = arrays.empty(fine, fine.shape), fine.shape[-2:]

    def band(rows: slice) -> None:
        top = max(rows.start - NEAR, 0)
        highest = nearby_maxima(fine[..., top : rows.stop + NEAR, :])
        highest = highest[..., rows.start - top : rows.stop - top, :]
        doubled = resizing.doubled(coarse, (height, width), rows)
        out[..., rows, :] = mixed(doubled, fine[..., rows, :], highest, share)

    engine.in_bands(band, fine.shape, tile=64)
    return out


def mixed(doubled: Array, fine: Array, highest: Array, share: Array) -> Array:
    """Coarse ridges are wide and may be off the edge, so they count only on the fine ones' crests.

    Where the fine map is flat, as on a blurred edge, they count in full.
    """
    on_crest = (fine + FAINT) / (highest + FAINT)
    return share * fine + (1 - share) * doubled.clip(min=0) * on_crest


def nearby_maxima(plane: Array) -> Array:
    side = 2 * NEAR + 1
    if arrays.is_tensor(plane):
        from torch.nn.functional import max_pool2d

        return max_pool2d(plane if plane.ndim > 2 else plane[None], side, 1, NEAR).view(plane.shape)
    import cv2

    return cv2.dilate(plane, np.ones((side, side), np.uint8))


def _faded(size: Array, none: float, full: float) -> Array:
    return (arrays.namespace(size).log(size / none) / log(full / none)).clip(0, 1)
