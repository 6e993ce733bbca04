"""Generated pictures with what photos lack: plain shapes, thin strokes, textures of equal mean,
and fields of small objects.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from pbfast.fitting.views import Floats, Pixels, View, widened

Shape = tuple[int, int]
Corners = NDArray[np.int32]

_CROSS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.uint8)
_LUMA = np.array([0.3, 0.6, 0.1], np.float32)


def drawing(shape: Shape, rng: np.random.Generator) -> View:
    draw = [_textures, _shapes, _small_objects][rng.choice(3, p=[0.4, 0.3, 0.3])]
    channels = 1 if rng.random() < 0.5 else 3
    picture, lines = draw(shape, channels, rng)
    if rng.random() < 0.45:
        picture = np.atleast_3d(cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.4, 1.3)))
    if rng.random() < 0.4:
        picture = picture + rng.standard_normal((*shape, 1), np.float32) * rng.uniform(1, 8)
    rgb = np.broadcast_to(picture.clip(0, 255), (*shape, 3)).astype(np.uint8, order="C")
    return View(rgb, widened(lines.astype(np.float32)), np.ones(shape, np.float32))


def _textures(shape: Shape, channels: int, rng: np.random.Generator) -> tuple[Floats, Pixels]:
    """A few large regions. The hardest pairs have one mean, and one texture at two angles."""
    shared_mean = rng.uniform(70, 185, channels) if rng.random() < 0.7 else None
    side = max(shape)
    twin = _texture(side, rng) if rng.random() < 0.5 else None

    def paint(turns: int) -> Floats:
        mean = rng.uniform(0, 255, channels) if shared_mean is None else shared_mean
        pattern = _texture(side, rng) if twin is None else np.rot90(twin, turns)
        return pattern[: shape[0], : shape[1], None] + mean.astype(np.float32)

    picture, lines = paint(0), np.zeros(shape, np.uint8)
    for _ in range(rng.integers(1, 4)):
        mask = _filled(shape, [_outline(_anywhere(shape, rng), _radius(40, 220, rng), rng)])
        _paste(picture, lines, paint(1), mask, on_brighter_side=False)
    return picture, lines


def _shapes(shape: Shape, channels: int, rng: np.random.Generator) -> tuple[Floats, Pixels]:
    """Plain shapes and strokes on a plain ground."""

    def paint() -> Floats:
        return np.full((*shape, channels), rng.uniform(0, 255, channels), np.float32)

    picture, lines = paint(), np.zeros(shape, np.uint8)
    for _ in range(rng.integers(1, 9)):
        outline = _outline(_anywhere(shape, rng), _radius(5, 220, rng), rng)
        if rng.random() < 0.2:
            stroke = cv2.polylines(
                np.zeros_like(lines), [outline], True, 1, int(rng.integers(1, 3))
            )
            picture[stroke > 0] = 255 * (picture.mean() < 128)
            cv2.polylines(lines, [outline], True, 1)
        else:
            _paste(picture, lines, paint(), _filled(shape, [outline]), on_brighter_side=True)
    return picture, lines


def _small_objects(shape: Shape, channels: int, rng: np.random.Generator) -> tuple[Floats, Pixels]:
    """Many alike, such as cells or tablets, on a grid that is more or less regular."""
    radius = _radius(7, 30, rng)
    pitch = radius * rng.uniform(2.4, 6)
    grid = np.mgrid[: shape[1] + pitch : pitch, : shape[0] + pitch : pitch].reshape(2, -1).T
    places = grid - rng.uniform(0, pitch, 2)
    places += rng.uniform(-1, 1, grid.shape) * rng.uniform(0, 0.3) * pitch
    corners, variety = int(rng.choice([64, 4], p=[0.85, 0.15])), rng.uniform(0, 0.2)
    outlines = [
        _outline(place, radius * np.exp(rng.normal(0, variety)), rng, corners, variety)
        for place in places
    ]
    ground = rng.uniform(0, 255, channels)
    contrast = np.sign(rng.uniform(60, 195) - ground) * rng.uniform(40, 160, channels)
    picture, lines = np.full((*shape, channels), ground, np.float32), np.zeros(shape, np.uint8)
    for kind in range(3):
        colour = (ground + contrast * rng.uniform(0.5, 1.2)).clip(0, 255)
        mask = _filled(shape, outlines[kind::3])
        _paste(picture, lines, np.full_like(picture, colour), mask, on_brighter_side=True)
    return picture, lines


def _paste(
    picture: Floats, lines: Pixels, paint: Floats, mask: Pixels, on_brighter_side: bool
) -> None:
    """A step lies between two pixels. As in the baselines, the brighter one is the boundary."""
    difference = paint - picture
    rim = mask > cv2.erode(mask, _CROSS)
    if on_brighter_side:
        brighter = (difference @ _LUMA if picture.shape[2] == 3 else difference[..., 0]) > 0
        rim = np.where(brighter, rim, cv2.dilate(mask, _CROSS) > mask)
    visible = cv2.blur(np.abs(difference), (9, 9)).reshape(picture.shape) > 4
    lines[mask > 0] = 0
    lines[rim & (visible[..., 0] | visible[..., -1] | visible[..., picture.shape[2] // 2])] = 1
    np.copyto(picture, paint, where=mask[..., None] > 0)


def _filled(shape: Shape, outlines: list[Corners]) -> Pixels:
    mask = np.zeros(shape, np.uint8)
    for outline in outlines:
        cv2.fillPoly(mask, [outline], 1)
    return mask


def _anywhere(shape: Shape, rng: np.random.Generator) -> NDArray[np.float64]:
    return rng.uniform(0, shape[::-1])


def _radius(least: float, most: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))


def _outline(
    centre: NDArray[np.float64],
    radius: float,
    rng: np.random.Generator,
    corners: int | None = None,
    elongation: float = 0.25,
) -> Corners:
    """The (x, y) corners of an ellipse, a rectangle or a triangle."""
    corners = corners or int(rng.choice([64, 4, 3], p=[0.4, 0.45, 0.15]))
    angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
    across, down = radius * np.exp(rng.normal(0, elongation, 2))
    turn = np.exp(1j * rng.uniform(0, np.pi) * rng.integers(2))
    points = (across * np.cos(angles) + 1j * down * np.sin(angles)) * turn
    return np.array(np.rint(np.column_stack([points.real, points.imag]) + centre), np.int32)


def _texture(side: int, rng: np.random.Generator) -> Floats:
    """A square of nothing, stripes, checks or grain, with a mean of 0."""
    kind = rng.choice(["plain", "stripes", "checks", "grain"], p=[0.2, 0.4, 0.2, 0.2])
    angle = rng.choice([0, np.pi / 2, np.pi / 4, rng.uniform(0, np.pi)])
    period = float(rng.choice([float(rng.integers(1, 7) * 2), rng.uniform(3, 13)]))
    phase = 0.5 + float(rng.integers(12))
    x = np.arange(side, dtype=np.float32)

    def wave(angle: float) -> Floats:
        distance = x * float(np.cos(angle)) + x[:, None] * float(np.sin(angle))
        return np.sin(2 * np.pi / period * (distance + phase))

    if kind == "plain":
        return np.zeros((side, side), np.float32)
    if kind == "grain":
        noise = rng.standard_normal((side, side), np.float32)
        grain = np.asarray(cv2.GaussianBlur(noise, (0, 0), rng.uniform(0.2, 2)), np.float32)
        pattern = grain / grain.std() / 2
    else:
        pattern = wave(angle) * (wave(angle + np.pi / 2) if kind == "checks" else 1)
    if rng.random() < 0.4:
        pattern = np.sign(pattern.round(3))
    return np.array(pattern * rng.uniform(20, 70), np.float32)
