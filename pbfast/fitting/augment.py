"""Random views of a photo and its boundaries: other scales, angles, colours and cameras."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pbfast.backends.protocol import Floats

Pixels = NDArray[np.uint8]

SIDE = 320
_SCALES = (0.65, 1.5)
_GREY = 0.25  # the share of views without colour
_SPREAD = 1.0  # pixels; annotators who draw the same boundary differ by about this much


class Sample(NamedTuple):
    rgb: Pixels  # (SIDE, SIDE, 3)
    target: Floats  # the share of annotators with a boundary near each pixel
    inside: Floats  # 1 where the photo is, 0 where it is mirrored


def view(rgb: Pixels, lines: Floats, rng: np.random.Generator) -> Sample:
    """`lines` is the mean of the annotators' boundary maps."""
    scale = np.exp(rng.uniform(*np.log(_SCALES)))
    # Most photos are upright, and the network may use that, but it must not depend on it.
    angle = rng.choice(
        [rng.normal(0, 0.1), rng.uniform(0, 2 * np.pi), rng.integers(4) * np.pi / 2],
        p=[0.5, 0.3, 0.2],
    )
    cos, sin = np.cos(angle), np.sin(angle)
    stretch = np.exp(rng.normal(0, 0.08))
    linear = (
        scale * np.array([[cos, -sin], [sin, cos]]) * [rng.choice([-1, 1]) * stretch, 1 / stretch]
    )
    size = np.array(lines.shape[::-1])
    slack = np.abs(size - SIDE / scale) / 2
    centre = size / 2 + rng.uniform(-1, 1, 2) * slack
    matrix = np.column_stack([linear, SIDE / 2 - linear @ centre])

    def warp(image: NDArray[Any], flags: int, border: int) -> NDArray[Any]:
        return cv2.warpAffine(image, matrix, (SIDE, SIDE), flags=flags, borderMode=border)

    mirrored = cv2.BORDER_REFLECT_101
    # Blurring before the warp keeps one-pixel lines from aliasing.
    target = warp(spread(lines, _SPREAD / scale), cv2.INTER_LINEAR, mirrored)
    inside = warp(np.ones_like(lines), cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    return Sample(recapture(warp(rgb, cv2.INTER_CUBIC, mirrored), rng), target, inside)


def spread(lines: Floats, sigma: float = _SPREAD) -> Floats:
    """Widen one-pixel lines into Gaussian ridges of the same height."""
    blurred = np.asarray(cv2.GaussianBlur(lines, (0, 0), sigma), np.float32)
    return (blurred * np.float32(sigma * (2 * np.pi) ** 0.5)).clip(max=1)


def recapture(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """The scene as another camera might have saved it."""
    saturation = 0 if rng.random() < _GREY else np.exp(rng.normal(0, 0.25))
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([[0.299, 0.587, 0.114]])
    if saturation:
        mix *= np.exp(rng.normal(0, 0.06, (3, 1)))
        if rng.random() < 0.15:
            mix = rng.permutation(mix)
    curve = 255 * (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.2))
    rgb = np.asarray(cv2.LUT(cv2.transform(rgb, mix), np.rint(curve).astype(np.uint8)))
    if rng.random() < 0.12:
        noise = rng.standard_normal(rgb.shape, np.float32) * rng.uniform(2, 12)
        rgb = (rgb + (noise if saturation else noise[..., :1]) + 0.5).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.12:
        _, saved = cv2.imencode(
            ".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 70))]
        )
        rgb = np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR))[..., ::-1]
    return rgb
