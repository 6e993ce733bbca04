"""Which of a picture's values go to which of the 256 levels.

Most pictures are stretched evenly from their lowest to their highest value. `unusual` finds the
others quickly, on any device, and `choose` gives each of them its tone curve.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbfast import arrays
from pbfast.arrays import Array, constant, namespace, widened
from pbfast.image import blank

_SAMPLE = 8192  # pixels
_RARE = 0.002  # the share of values at each end that do not count for the step between levels
_TAIL = 0.05  # the share of values at each end that may be highlights
_EIGHT_BITS = 300  # steps; 255, with room for the rounding of float16
_FEW_SHADES = 16
_HOT_PIXEL_AREA = 4  # pixels; a larger spot is an object

# A scene that an even stretch would squeeze into fewer levels than this gets a curve.
_SQUEEZED = 64
_SCENE_LEVELS = 176  # the most that the curve gives it; highlights get the rest
_NOISE_LEVELS = 6  # the most that the curve makes of the usual difference between neighbours


class Tones(NamedTuple):
    """`low` and `high` become 0 and 255, unless there is a curve: then they span the scene."""

    low: float
    high: float
    curve: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None  # values, their levels


class _Spread(NamedTuple):
    """What a sample says of each picture's values. All have the shape (..., 1, 1, 1)."""

    first: Array  # without the tails
    last: Array
    step: Array  # between two levels of the picture; infinite if it has only one
    gap: Array  # the greatest difference between two successive values
    level: Array  # one level of a picture of 8 bits: 1/255, 1 or 257, as the values suggest


def unusual(pixels: Array, low: Array, high: Array) -> Array:
    """For each picture of (..., H, W, C), whether it may need other tones than `low` to `high`."""
    span = high - low
    if pixels.itemsize == 1:
        return (span > 0) & _may_be_blank(pixels, span, 1)
    spread = _spread(_sorted_sample(pixels), high, arrays.is_floating(pixels))
    far_values = (span > 3 * (spread.last - spread.first)) | (spread.gap > span / 2)
    far_values &= span > _EIGHT_BITS * spread.step
    is_quantised = spread.step > 0.8 * spread.level
    return (span > 0) & (far_values | (is_quantised & _may_be_blank(pixels, span, spread.level)))


def choose(pixels: NDArray[Any]) -> Tones:
    """The tones of one (H, W, C) picture."""
    low, high, level = float(pixels.min()), float(pixels.max()), 1.0
    if pixels.itemsize > 1:
        sample = _sorted_sample(pixels)
        spread = _spread(sample, np.array(high), arrays.is_floating(pixels))
        first, last, step, _, level = (value.item() for value in spread)
        # 256 levels lose nothing of a picture of 8 bits, whichever dtype holds it.
        if high - low > _EIGHT_BITS * step:
            margin = max(last - first, 256 * step)
            low = _end_without_hot_pixels(pixels, pixels < np.float64(first - margin), np.min)
            high = _end_without_hot_pixels(pixels, pixels > np.float64(last + margin), np.max)
        if high - low > _EIGHT_BITS * step:
            return _with_highlights(pixels, sample.ravel().clip(low, high), low, high, step)
    return _unstretched(pixels, low, high, level) or Tones(low, high)


def _may_be_blank(pixels: Array, span: Array, level: Array) -> Array:
    few_levels = span <= (blank.WIDEST + 0.5) * level
    if not arrays.is_tensor(pixels) and not few_levels.any():  # a GPU would have to wait
        return few_levels
    xp = namespace(pixels)
    y, x = constant(pixels, _sampled(*pixels.shape[-3:-1]))
    jumps = widened(pixels[..., y, x, :]) - widened(pixels[..., (y - 2).clip(0), x, :])
    loudest = xp.max(xp.abs(jumps), axis=(-2, -1), keepdims=True)[..., None]
    return few_levels & (loudest <= (blank.LOUDEST_NOISE + 0.5) * level)


def _unstretched(pixels: NDArray[Any], low: float, high: float, level: float) -> Tones | None:
    """The tones that leave a blank picture as it is; None for any other."""
    if pixels.dtype.kind == "b" or not 0.8 < (high - low) / level <= blank.WIDEST + 0.5:
        return None
    levels = np.empty(pixels.shape, np.uint8)
    for row, out in zip(pixels, levels, strict=True):
        exact = (widened(row).clip(low, high) - low) / level
        out[...] = exact + 0.5
        if np.abs(exact - out).max() > 0.2:  # it is not made of whole levels
            return None
    is_shade = low / level > 1.5 and high / level < 255.5  # labels count from 0 or 1
    if not blank.is_blank(levels, may_be_labels=not is_shade):
        return None
    black = 0 if is_shade else low
    return Tones(black, black + 255 * level)


def _end_without_hot_pixels(pixels: NDArray[Any], far: NDArray[np.bool_], end: Any) -> float:
    """The minimum or maximum, without the spots of `far` samples that are tiny."""
    import cv2

    if not far.any():
        return float(end(pixels))
    _, spots, stats, _ = cv2.connectedComponentsWithStats(np.asarray(far.any(2), np.uint8))
    counts = stats[:, cv2.CC_STAT_AREA] > _HOT_PIXEL_AREA
    counts[0] = True  # all that is not far
    return float(end(pixels[counts[np.asarray(spots, np.int32)][..., None] | ~far]))


def _with_highlights(
    pixels: NDArray[Any], sample: NDArray[np.float64], low: float, high: float, step: float
) -> Tones:
    """Even over the scene, and compressed over what is far brighter or darker."""
    first, last = _scene(sample)
    even = 255 / (high - low)  # levels for a unit
    squeezed = even * (last - first) / _SQUEEZED
    gain = min(_SCENE_LEVELS / max(last - first, step), _NOISE_LEVELS / _noise(pixels, step))
    if squeezed >= 1 or gain <= even:
        return Tones(low, high)

    sides = [(low, first), (high, last)]
    lengths = np.log1p([abs(end - edge) * gain / _SCENE_LEVELS for end, edge in sides])
    rooms = (255 - gain * (last - first)) * lengths / lengths.sum()
    (dark, darker), (bright, brighter) = (
        _tail(pixels, edge, end, gain, room) for (end, edge), room in zip(sides, rooms, strict=True)
    )
    values = np.r_[dark[::-1], bright]
    levels = np.r_[-darker[::-1], gain * (last - first) + brighter]
    levels = 255 * (levels - levels[0]) / np.ptp(levels)
    # The curve sets in gradually, so that similar pictures get similar maps.
    levels += squeezed * (even * (values - low) - levels)
    return Tones(first, last, (values, levels))


def _scene(sample: NDArray[np.float64]) -> tuple[float, float]:
    """The range of most of a sorted sample: without far tails, or a part beyond a wide gap."""
    cut = np.diff(sample).argmax() + 1
    larger = max(sample[:cut], sample[cut:], key=len)
    if 0 < 4 * np.ptp(larger) < sample[cut] - sample[cut - 1]:
        sample = larger
    first, last = np.quantile(sample, [_TAIL, 1 - _TAIL])
    if first == last:  # a flat background
        first, last = np.quantile(sample, [_RARE, 1 - _RARE])
    near = sample[(sample >= 2 * first - last) & (sample <= 2 * last - first)]
    return float(near[0]), float(near[-1])


def _tail(
    pixels: NDArray[Any], edge: float, end: float, gain: float, room: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Values from the scene's `edge` out to `end`, and their distances from it in levels.

    A hot object needs its levels where its values are, not in the gap below them.
    """
    direction = np.sign(end - edge)
    scale = _SCENE_LEVELS / gain  # about the scene's own range
    threshold = np.float64(edge + direction * scale)
    beyond = pixels[pixels > threshold if end > edge else pixels < threshold]
    gap = np.abs(widened(beyond) - edge).min() if beyond.size else 0
    gap = min(gap, abs(end - edge))
    length = abs(end - edge) - gap
    inside = min(length * gain, (0.7 if gap else 1) * room)
    jump = min(gap * gain, room - inside)
    # Half logarithmic, for a glow; half linear, for the parts of an object.
    logarithmic = np.linspace(0, 1, 33)
    distances = scale * np.expm1(logarithmic * np.log1p(length / scale))
    shares = (logarithmic + distances / (length or 1)) / 2
    return edge + direction * np.r_[0, gap + distances], np.r_[0, jump + inside * shares]


def _noise(pixels: NDArray[Any], step: float) -> float:
    """The usual difference between neighbours, or as good as 0 in a clean picture."""
    y, x = _sampled(*pixels.shape[:2])
    differences = np.abs(widened(pixels[y, x]) - pixels[y, x - 1])
    return float(np.median(differences)) or step / 255


def _spread(sample: Array, high: Array, is_floating: bool) -> _Spread:
    xp, count = namespace(sample), sample.shape[-1]
    rare, tail = int(_RARE * count), int(_TAIL * count)
    steps = sample[..., 1:] - sample[..., :-1]
    common = steps[..., rare:-rare]
    step = xp.min(xp.where(common > 0, common, xp.inf), axis=-1, keepdims=True)
    spaced = sample[..., :: count // 64]

    def on_grid(unit: Array) -> Array:
        multiples = spaced / unit
        return xp.all(xp.abs(multiples - xp.round(multiples)) < 0.002, axis=-1, keepdims=True)

    level = xp.where(on_grid(257) & (step >= 257) & (high >= 257), 257, xp.ones_like(step))
    if is_floating:
        level = xp.where(high <= 1, 1 / 255, level)
    # The step between the few shades of a drawing says nothing of its depth.
    is_drawing = xp.sum(common > 0, axis=-1, keepdims=True) < _FEW_SHADES
    drawing_step = xp.where(on_grid(level), level, step / 256)
    return _Spread(
        first=sample[..., tail : tail + 1],
        last=sample[..., -1 - tail : -tail],
        step=xp.where(is_drawing & xp.isfinite(step), drawing_step, step),
        gap=xp.max(steps, axis=-1, keepdims=True),
        level=level,
    )


def _sorted_sample(pixels: Array) -> Array:
    """(..., 1, 1, n) from (..., H, W, C)."""
    *batch, height, width, _ = pixels.shape
    y, x = constant(pixels, _sampled(height, width))
    values = pixels[..., y, x, :].reshape(*batch, 1, 1, -1)
    return widened(namespace(pixels).sort(values, stable=False))


@lru_cache(16)
def _sampled(height: int, width: int) -> NDArray[np.intp]:
    places = np.sort(np.random.default_rng(0).integers(height * width, size=_SAMPLE))
    return np.array(np.divmod(places, width), np.intp)
