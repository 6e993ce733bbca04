"""Ground truth that is drawn as lines: one annotator's, or the mean of several."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbfast.image import reading
from pbfast.scoring._matching import thin

_WIDEST_BRUSH = 10  # pixels
_MOST_ANNOTATORS = 32
_USUAL_ANNOTATORS = 5  # assumed for a mean whose values no longer tell, as after JPEG
_BUNDLE_RADIUS = 4  # pixels from the middle of several annotators' lines to the outermost
_RINGING = 0.12  # of the strongest line; fainter pixels may be a JPEG's noise
_RINGING_REACH = 8  # pixels from a line


def drawn(image: reading.Image) -> NDArray[Any]:
    """(H, W): thin bool lines, or float32 shares of annotators if the image is their mean."""
    ink = _ink(image)
    if _annotator_count(ink) is not None or _has_faint_lines(ink):
        _thinned(ink > _RINGING * ink.max())  # refuses a label map
        return ink
    return _thinned(ink > ink.max() / 2)


def separated(drawing: NDArray[Any]) -> list[NDArray[np.bool_]]:
    """A result of `drawn` as a map for each annotator.

    A mean does not say who drew what. Each map takes one thin line from each bundle of lines,
    so a boundary that three people drew, a pixel or two apart, is in three maps.
    """
    if drawing.dtype == bool:
        return [drawing]
    import cv2
    from scipy.ndimage import distance_transform_edt

    count = _annotator_count(drawing) or _USUAL_ANNOTATORS
    left = np.round(drawing * (count / drawing.max())).astype(np.int8)
    square = np.ones((3, 3), np.uint8)
    middles = thin(cv2.morphologyEx((left > 0).view(np.uint8), cv2.MORPH_CLOSE, square))
    maps: list[NDArray[np.bool_]] = []
    # The maps have gaps, so it takes more of them than there were annotators.
    while left.any() and len(maps) < 2 * max(count / drawing.max(), _USUAL_ANNOTATORS):
        distance, (y, x) = distance_transform_edt(left == 0, return_indices=True)
        near = middles & (distance <= _BUNDLE_RADIUS)
        taken = np.zeros_like(near)
        taken[y[near], x[near]] = True
        maps.append(taken)
        left -= taken
    return maps


def _ink(image: reading.Image) -> NDArray[np.float32]:
    """(H, W) in [0, 1]: how far each pixel is from the background, which may be white."""
    pixels = reading.map_pixels(image, "ground-truth")
    high = float(pixels.max())
    is_count = 1 <= high <= _MOST_ANNOTATORS and pixels.min() >= 0
    scale = high if is_count else reading.map_scale(pixels, "ground-truth")
    values = pixels / np.float32(scale)
    background = np.quantile(values[::3, ::3], 0.5, axis=(0, 1), method="lower")
    return np.asarray(np.abs(values - background).max(2), np.float32)


def _annotator_count(ink: NDArray[np.float32]) -> int | None:
    """How many drew the strongest line, if the values are several multiples of one share."""
    values = np.unique(ink[ink > 0])
    if len(values) < 2:
        return None
    count = round(float(values[-1] / values[0]))
    multiples = values * (count / values[-1])
    is_mean = 2 <= count <= _MOST_ANNOTATORS and np.abs(multiples - multiples.round()).max() < 0.15
    return count if is_mean else None


def _has_faint_lines(ink: NDArray[np.float32]) -> bool:
    """Whether there are grey pixels that are no soft edge or ringing of a strong line."""
    import cv2

    strong = ink > ink.max() / 2
    faint = (ink > _RINGING * ink.max()) & ~strong
    if not faint.any():
        return False
    near = cv2.dilate(strong.view(np.uint8), np.ones((2 * _RINGING_REACH + 1,) * 2, np.uint8))
    return bool(np.sum(faint & (near == 0)) > 0.05 * strong.sum())


def _thinned(lines: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Predictions are thinned, so a line drawn with a wide brush could never be matched in full."""
    solid = lines[1:, 1:] & lines[1:, :-1] & lines[:-1, 1:] & lines[:-1, :-1]
    thinned = thin(lines) if solid.sum() > lines.sum() / 10 else lines
    if lines.sum() > _WIDEST_BRUSH * thinned.sum():
        raise ValueError(
            "its ground truth has filled areas: give lines, "
            "or masks and label maps with regions=True (--regions)"
        )
    return thinned
