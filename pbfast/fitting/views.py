"""Random views of a photo and its boundaries: other scales, angles, colours and cameras."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]

_SCALES = (0.75, 1.4)
_GREY = 0.12  # the share of views without colour
_NOISY, _COMPRESSED = 0.08, 0.08  # the shares with sensor noise, and with JPEG's
_FRAMED = 0.1  # the share with a dark line along some sides, as scans have
_SPREAD = 1.0  # pixels; annotators who draw the same boundary differ by about this much


class Example(NamedTuple):
    rgb: Pixels
    boundaries: Floats  # the annotators' mean
    soft: bool = False  # the boundaries are a detector's soft map, and need no widening
    has_data: Floats | None = None  # 0 where the picture has none


class View(NamedTuple):
    rgb: Pixels
    target: Floats  # the share of annotators with a boundary near each pixel
    inside: Floats  # 1 where the photo is, 0 where it is mirrored or has no data


def view(example: Example, shape: tuple[int, int], rng: np.random.Generator) -> View:
    scale = np.exp(rng.uniform(*np.log(_SCALES)))
    # Most photos are upright, and the network may use that, but it must not depend on it.
    nearly_upright = rng.normal(0, 0.06)
    any_angle = rng.uniform(0, 2 * np.pi)
    quarter_turns = rng.integers(1, 4) * np.pi / 2
    angle = rng.choice([nearly_upright, any_angle, quarter_turns], p=[0.8, 0.08, 0.12])
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = np.exp(rng.normal(0, 0.05))
    flip = rng.choice([-1, 1])
    linear = scale * rotation * [flip * stretch, 1 / stretch]

    photo_size, view_size = np.array(example.boundaries.shape[::-1]), np.array(shape[::-1])
    slack = np.abs(photo_size - view_size / scale) / 2
    centre = photo_size / 2 + rng.uniform(-1, 1, 2) * slack
    matrix = np.column_stack([linear, view_size / 2 - linear @ centre])

    def warp(image: NDArray[Any], flags: int, border: int = cv2.BORDER_REFLECT_101) -> NDArray[Any]:
        return cv2.warpAffine(image, matrix, shape[::-1], flags=flags, borderMode=border)

    # Widening before the warp keeps one-pixel lines from aliasing.
    wide = np.asarray(example.boundaries, np.float32)
    if not example.soft:
        wide = widened(wide, _SPREAD / scale)
    has_data = np.ones_like(wide) if example.has_data is None else example.has_data
    rgb = warp(example.rgb, cv2.INTER_CUBIC)
    if rng.random() < _FRAMED:
        _add_frame(rgb, rng)
    return View(
        recaptured(rgb, rng),
        warp(wide, cv2.INTER_LINEAR),
        warp(has_data, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT),
    )


def _add_frame(rgb: Pixels, rng: np.random.Generator) -> None:
    for turns in np.flatnonzero(rng.random(4) < 0.5):
        side = np.rot90(rgb, int(turns))[: rng.integers(1, 4)]
        side[...] = side * rng.uniform(0, 0.7)


def widened(lines: Floats, sigma: float = _SPREAD) -> Floats:
    """One-pixel lines as Gaussian ridges of the same height."""
    blurred = np.asarray(cv2.GaussianBlur(lines, (0, 0), sigma), np.float32)
    return (blurred * np.float32(sigma * (2 * np.pi) ** 0.5)).clip(max=1)


def recaptured(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """The scene as another camera might have saved it."""
    saturation = 0 if rng.random() < _GREY else np.exp(rng.normal(0, 0.2))
    mix = saturation * np.eye(3) + (1 - saturation) * np.array([[0.299, 0.587, 0.114]])
    if saturation:
        mix *= np.exp(rng.normal(0, 0.05, (3, 1)))
        if rng.random() < 0.04:
            mix = rng.permutation(mix)
    curve = 255 * (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.15))
    rgb = np.asarray(cv2.LUT(cv2.transform(rgb, mix), np.rint(curve).astype(np.uint8)))
    if rng.random() < _NOISY:
        noise = rng.standard_normal(rgb.shape, np.float32) * rng.uniform(2, 12)
        rgb = (rgb + (noise if saturation else noise[..., :1]) + 0.5).clip(0, 255).astype(np.uint8)
    if rng.random() < _COMPRESSED:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 70))]
        _, saved = cv2.imencode(".jpg", rgb[..., ::-1], quality)
        rgb = np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR))[..., ::-1]
    return rgb
