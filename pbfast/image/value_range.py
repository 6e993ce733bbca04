"""From values of any type and range to 8-bit RGB, along one rising curve for each picture.

The curve is a straight line from the lowest value to the highest, with two limits. Values that
few pixels have may not take the shades that the scene needs, and noise is not raised into edges.
Both set in gradually, so similar pictures get similar curves.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbfast import arrays, checks
from pbfast.arrays import Array, constant, namespace, widened

_SIDE = 64  # of the thumbnail that is measured
_INTERVALS = 256  # of the curve; each holds as many pixels as any other
_BAND_PIXELS = 1 << 18  # mapped at a time, which bounds the copy in float64

_BENDING = 5, 9  # the curve bends as the whole range grows to so many times the scene's
_WIDEST_INTERVAL = 0.1  # on a bent curve, as a share of the scene's range
_NOISE_SHADES = 4  # what noise may become where no edge stands out from it


class _Edges(NamedTuple):
    """One quantile of the edges' heights. They are real if they exceed what chance gives.

    Where even the common edges are real, the scene is everywhere, and more may count as extremes.
    """

    rank: float  # the share of places that have lower ones
    from_noise: float  # how high one unit of noise makes them
    from_rounding: float  # the same for one step of rounding
    extremes: int  # how many of the curve's widest intervals do not count for the scene's range


_BETWEEN_PIXELS = _Edges(0.9, 8, 3, 5), _Edges(1, 19, 11, 5)
_BETWEEN_BLOCKS = _Edges(0.5, 1.3, 1.5, 32), _Edges(0.95, 2.1, 2, 5), _Edges(1, 3.3, 4, 5)


class Curve(NamedTuple):
    """Straight between its points, and level beyond them. Both are (pictures, points)."""

    values: Array
    shades: Array


class ValueRange(NamedTuple):
    """The curve that a video's frames share or, without a dtype, the one that the user demands."""

    values: list[float]
    shades: list[float]
    dtype: str | None = None

    @classmethod
    def between(cls, low: float, high: float, dtype: str | None = None) -> "ValueRange":
        return cls([low, high], [0, 255], dtype)

    @classmethod
    def of_stored(cls, first: Any, second: Any, dtype: str | None) -> "ValueRange":
        """Older files hold only the two ends."""
        if not isinstance(first, list):
            return cls.between(first, second, dtype)
        values, shades = np.array([first, second], float).tolist()
        return cls(values, shades, dtype)

    @classmethod
    def of(cls, pixels: Array) -> "ValueRange":
        values, shades = _own_curve(pixels[None])
        return cls(values[0].tolist(), shades[0].tolist(), _units(pixels))


def eight_bit(pixels: Array, known: ValueRange | None = None) -> NDArray[np.uint8]:
    """uint8 (..., H, W, 3) from (..., H, W, 1 or 3).

    The result is contiguous. It may share memory with `pixels`, so do not write into it.
    """
    batch = pixels if pixels.ndim == 4 else pixels[None]
    curve = _own_curve(batch)
    if known and known.dtype in (None, _units(pixels)):
        points = constant(curve.values, np.array([[known.values], [known.shades]], float))
        shared = Curve(*namespace(pixels).tile(points, (1, len(batch), 1)))
        curve = _shared_where_it_fits(shared, curve, pixels.itemsize) if known.dtype else shared
    return _three_channels(_mapped(batch, curve).reshape(pixels.shape))


def for_display(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Like `eight_bit`, but a picture of 8 bits keeps its own brightness."""
    return _three_channels(pixels) if pixels.dtype == np.uint8 else eight_bit(pixels)


def _own_curve(batch: Array) -> Curve:
    """For each picture of (N, H, W, C)."""
    xp = namespace(batch)
    low, high = (widened(end(batch, axis=(1, 2, 3)))[:, None] for end in (xp.min, xp.max))
    if arrays.is_floating(batch):
        checks.extent(xp.stack([low, high]), "the image")
        # A picture that is flat but for rounding must not be stretched into edges.
        high = xp.where(high - low <= 4 * xp.finfo(batch.dtype).eps * xp.abs(high), low, high)
    thumbnails = _thumbnails(batch)
    sample = xp.sort(thumbnails[0].reshape(len(batch), -1), stable=False)
    sample = xp.concat([low, xp.minimum(sample[:, 1:], high), high], axis=1)
    values = sample[:, :: (sample.shape[1] - 1) // _INTERVALS]

    whole, widths = xp.where(high > low, high - low, 1), values[:, 1:] - values[:, :-1]
    scene = _scene_range(sample, widths, whole, *thumbnails)
    straight = (values - low) / whole
    bent = _bent(widths / scene)
    shares = straight + _ramp(whole / scene, *_BENDING) * (bent - straight)
    used = (whole / scene).clip(max=1)
    return Curve(values, 255 * (used * shares + (1 - used) / 2))


def _scene_range(
    sample: Array, widths: Array, whole: Array, thumbnail: Array, neighbours: Array
) -> Array:
    """The narrowest range of values that holds real edges. For mere noise, it exceeds the whole."""
    xp = namespace(sample)
    noise, step, rounding = _grain(sample, xp.abs(thumbnail - neighbours), whole)

    blocks = xp.mean(thumbnail.reshape(-1, 3, _SIDE // 4, 4, _SIDE), axis=3)
    blocks = sum(blocks[..., i::4] for i in range(4)) / 4
    found = _heights(thumbnail, _BETWEEN_PIXELS) + _heights(blocks, _BETWEEN_BLOCKS)
    views, heights = _BETWEEN_PIXELS + _BETWEEN_BLOCKS, xp.stack(found, axis=1)
    _, from_noise, from_rounding, _ = constant(noise, np.array(views, np.float32).T)
    chance = from_noise * noise + from_rounding * rounding
    is_real = _ramp(heights / (chance + step / 256), 1, 2)

    # The range without the extremes, whose intervals count as ordinary ones.
    ranked = xp.sort(widths)
    widest = xp.stack([ranked[:, -1 - view.extremes] for view in views], axis=1)
    bulk = xp.sum(xp.minimum(widths[:, None], xp.maximum(widest, rounding)[..., None]), axis=2)
    full = xp.minimum(xp.maximum(heights / 2, xp.maximum(bulk, step)), whole)
    quiet = xp.minimum(noise * (255 / _NOISE_SHADES), whole)
    # An exactly flat ground has no noise to show, so the grain of a few strokes is not raised.
    is_level = widened(thumbnail[:, 0] == neighbours[:, 0]).reshape(len(sample), -1)
    quiet += _ramp(xp.mean(is_level, axis=1, keepdims=True), 0.5, 0.75) * (whole - quiet)
    quiet = xp.maximum(xp.maximum(quiet, rounding * 255), full)
    return xp.min(full * (quiet / full) ** (1 - is_real), axis=1, keepdims=True)


def _grain(sample: Array, differences: Array, whole: Array) -> tuple[Array, Array, Array]:
    """The noise, the least step between two values, and how much of that is due to rounding."""
    xp, steps = namespace(sample), sample[:, 1:] - sample[:, :-1]
    least = xp.min(xp.where(steps > 0, steps, whole), axis=1, keepdims=True)
    differences = xp.sort(xp.max(differences, axis=1).reshape(len(sample), -1), stable=False)
    loudest = 2 * differences[:, 3 * _SIDE**2 // 4, None] + least  # more is an edge
    noise = xp.mean(xp.minimum(differences, loudest), axis=1, keepdims=True)
    # Nothing is rounded to fewer than 8 bits, and the few values of a clean mask are exact.
    top = xp.maximum(-sample[:, :1], sample[:, -1:])
    coarsest = xp.where(top <= 1, 1 / 255, xp.where(top <= 255, xp.ones_like(top), 257))
    coarsest = xp.where(sample[:, :1] < 0, 2 * coarsest, coarsest)
    count = widened(xp.sum(steps > 0, axis=1, keepdims=True))
    is_rounded = xp.maximum(_ramp(count, 2, 4), _ramp(noise / least, 0.1, 0.3))
    return noise, least, xp.minimum(least, coarsest) * is_rounded


def _heights(planes: Array, views: Iterable[_Edges]) -> list[Array]:
    """Quantiles of the second differences in (N, C, h, w), to which even shading adds nothing."""
    xp, twice = namespace(planes), 2 * planes[..., 1:-1, 1:-1]
    down = xp.abs(planes[..., :-2, 1:-1] + planes[..., 2:, 1:-1] - twice)
    across = xp.abs(planes[..., 1:-1, :-2] + planes[..., 1:-1, 2:] - twice)
    heights = xp.sort(xp.max(down + across, axis=1).reshape(len(planes), -1), stable=False)
    return [heights[:, int(view.rank * (heights.shape[1] - 1))] for view in views]


def _bent(widths: Array) -> Array:
    """Points from 0 to 1, between which wide intervals are cut. The scene has a width of 1."""
    xp, kept = namespace(widths), widths.clip(max=_WIDEST_INTERVAL)
    cut = widths.clip(max=1) - kept
    spare = (1 - xp.sum(kept, axis=1, keepdims=True)).clip(min=0)
    kept += cut * spare / xp.sum(cut, axis=1, keepdims=True).clip(min=1e-9)
    points = xp.cumulative_sum(kept, axis=1, include_initial=True)
    return points / points[:, -1:].clip(min=1e-9)


def _shared_where_it_fits(shared: Curve, own: Curve, itemsize: int) -> Curve:
    """A frame turns to its own curve as far as the shared one would clip it or flatten it."""
    xp = namespace(own.values)
    inside = xp.minimum(xp.maximum(own.values, shared.values[:, :1]), shared.values[:, -1:])
    clipped = xp.mean(xp.abs(own.shades - _along(own, inside)), axis=1, keepdims=True)
    turn = _ramp(clipped, 2, 8)
    if itemsize > 1:  # it may be in other units; in 8 bits, it is a dark frame
        ends = _along(shared, own.values[:, ::_INTERVALS])
        turn = xp.maximum(turn, 1 - _ramp(ends[:, 1:] - ends[:, :1], 2, 8))
    values = xp.sort(xp.concat([shared.values, own.values], axis=1))
    return Curve(values, (1 - turn) * _along(shared, values) + turn * _along(own, values))


def _mapped(batch: Array, curve: Curve) -> Array:
    """The shades of (N, H, W, C) values."""
    xp = namespace(batch)
    if xp is np and batch.itemsize <= 2:
        bits = batch.view(f"u{batch.itemsize}")
        every = np.arange(256**batch.itemsize, dtype=bits.dtype).view(batch.dtype)
        table = _rounded(_along(curve, np.nan_to_num(every)[None]))[0]
        if batch.itemsize == 2:
            return _in_bands(table.take, bits)
        if (table == np.arange(256)).all():
            return bits
        import cv2

        return cv2.LUT(np.ascontiguousarray(bits[0]), table)

    (low, high), (black, white) = ((part[:, :1], part[:, -1:]) for part in curve)
    gain = (white - black) / xp.where(high > low, high - low, 1)
    # A straight line needs no search, and most curves are one.
    is_straight = bool(xp.all(xp.abs((curve.values - low) * gain + black - curve.shades) < 1e-4))

    def shades(band: Array) -> Array:
        values = widened(band).reshape(len(band), -1)
        found = (values - low) * gain + black if is_straight else _along(curve, values)
        return _rounded(found).reshape(band.shape)

    return _in_bands(shades, batch)


def _along(curve: Curve, values: Array) -> Array:
    """The shades of (N, n) values."""
    xp = namespace(values)
    if xp is np:
        return np.array([np.interp(*one) for one in zip(values, *curve, strict=True)])
    after = xp.searchsorted(curve.values.contiguous(), values.contiguous())
    after = after.clip(1, curve.values.shape[1] - 1)
    (low, high), shades = ((part.gather(1, after - 1), part.gather(1, after)) for part in curve)
    return xp.lerp(*shades, ((values - low) / (high - low)).nan_to_num().clip(0, 1))


def _rounded(shades: Array) -> Array:
    xp = namespace(shades)
    # No stretched 8-bit picture lands on this point, so its float32 copy rounds the same way.
    return xp.astype((shades + (0.5 + 2**-10)).clip(0, 255), xp.uint8)


def _in_bands(function: Callable[[Array], Array], batch: Array) -> Array:
    out = arrays.empty(batch, batch.shape, "uint8")
    rows = max(1, _BAND_PIXELS // batch.shape[2])
    for top in range(0, batch.shape[1], rows):
        out[:, top : top + rows] = function(batch[:, top : top + rows])
    return out


def _thumbnails(batch: Array) -> tuple[Array, Array]:
    """(N, 3, side, side) pixels from all over each picture, and those two columns from them."""
    rows, columns = (constant(batch, some) for some in _places(*batch.shape[1:3]))
    xp, count = namespace(batch), len(batch)
    both = xp.moveaxis(xp.take(batch[:, rows], columns, axis=2), 3, 1)
    both = widened(arrays.dense(both, arrays.dtype_name(both)))
    both = xp.broadcast_to(both, (count, 3, _SIDE, 2 * _SIDE))
    return both[..., :_SIDE], both[..., _SIDE:]


@lru_cache(16)
def _places(height: int, width: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Rows and columns at uneven distances, so that no pattern falls between them."""
    shares = (np.arange(_SIDE) + np.random.default_rng(0).random((2, _SIDE))) / _SIDE
    rows, columns = (shares * [[height], [width]]).astype(np.intp)
    return rows, np.r_[columns, arrays.reflected(columns + 2, width)]


def _ramp(values: Array, start: float, end: float) -> Array:
    return ((values - start) / (end - start)).clip(0, 1)


def _units(pixels: Array) -> str:
    """The dtype, under the name that it has in a tensor."""
    return arrays.dtype_name(pixels).replace("uint16", "int32")


def _three_channels(shades: Array) -> NDArray[np.uint8]:
    if shades.shape[-1] == 1:
        shades = namespace(shades).concat([shades] * 3, axis=-1)
    dense: NDArray[np.uint8] = arrays.dense(shades, "uint8")
    return dense
