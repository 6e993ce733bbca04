"""An APC, a tank and a truck as convex solids with hot parts, drawn by ray casting.

Lengths are in metres: x points forward, y to the left, z up. Heat is relative to the body's 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_Doubles = NDArray[np.float64]


class Solid(NamedTuple):
    planes: _Doubles  # (faces, 4): inside, normal . point <= offset
    heat: float


class Vehicle(NamedTuple):
    solids: list[Solid]
    hot_spots: list[tuple[float, float, float, float]]  # the place and radius of engine and exhaust


def _box(
    x: tuple[float, float],
    half_width: float,
    z: tuple[float, float],
    heat: float = 1,
    slope: float = 0,
) -> Solid:
    """`slope` leans the front backward, in metres for each of height."""
    faces = [
        (1, 0, slope, x[1] + slope * z[0]),
        (-1, 0, 0, -x[0]),
        (0, 0, 1, z[1]),
        (0, 0, -1, -z[0]),
    ]
    return Solid(np.array([*faces, (0, 1, 0, half_width), (0, -1, 0, half_width)], float), heat)


def _axle(x: float, half_width: float, radius: float) -> Solid:
    turns = np.arange(8) * np.pi / 4
    rim = [(np.cos(t), 0, np.sin(t), x * np.cos(t) + radius * (np.sin(t) + 1)) for t in turns]
    return Solid(np.array([*rim, (0, 1, 0, half_width), (0, -1, 0, half_width)]), 1.5)


VEHICLES = {
    "apc": Vehicle(
        [
            _box((-3.4, 3.7), 1.35, (0.7, 2.2), slope=1.1),
            _box((0, 1), 0.45, (2.2, 2.7), 0.8),
            *(_axle(x, 1.45, 0.55) for x in (-2.4, -1, 0.9, 2.3)),
        ],
        [(-2.8, 0, 2, 1), (-3.2, 1.3, 1.6, 0.5)],
    ),
    "tank": Vehicle(
        [
            _box((-3.3, 3.4), 1.7, (0.8, 1.5), slope=1.5),
            _box((-3.1, 2.9), 1.75, (0, 0.8), 1.4, slope=-0.6),
            _box((-1.6, 1.5), 1.15, (1.5, 2.4), 0.85, slope=0.8),
            _box((1, 5), 0.16, (1.8, 2.12), 1.3),
        ],
        [(-2.7, 0, 1.5, 1.1), (-3.3, -1, 1.1, 0.5)],
    ),
    "truck": Vehicle(
        [
            _box((-3.6, 0.8), 1.2, (1.1, 3), 0.75),
            _box((1.1, 2.6), 1.1, (0.9, 2.5), slope=0.2),
            _box((2.5, 3.7), 0.85, (0.8, 1.7)),
            *(_axle(x, 1.25, 0.5) for x in (-2.6, -1.4, 2.7)),
        ],
        [(3.2, 0, 1.4, 0.9), (0.9, 1.1, 1, 0.5)],
    ),
}


def render(
    vehicle: Vehicle, side: int, rng: np.random.Generator
) -> tuple[_Doubles, NDArray[np.bool_]]:
    """The heat at each pixel, and the mask, from a random aspect, elevation and range."""
    aspect = rng.uniform(0, 2 * np.pi)
    elevation = rng.uniform(0.08, 0.45)
    right = np.array([-np.sin(aspect), np.cos(aspect), 0])
    toward = np.cos(elevation) * np.array([np.cos(aspect), np.sin(aspect), np.tan(elevation)])
    span = rng.uniform(9, 13)  # of the picture, in metres
    shift = rng.uniform(-0.08, 0.08, (2, 1))
    y, x = (np.indices((side, side)).reshape(2, -1) / side - 0.5 + shift) * span
    starts = np.outer(right, x) - np.outer(np.cross(toward, right), y) + [[0.3], [0], [1.3]]
    sun = rng.normal(size=3) * 0.15 + [0, 0, 0.2]
    depth, heat = np.full(side**2, -np.inf), np.zeros(side**2)
    for planes, warmth in vehicle.solids:
        # Along each ray, toward the camera: where it leaves or enters each face's half space.
        facing = planes[:, :3] @ toward
        crossings = (planes[:, 3:] - planes[:, :3] @ starts) / facing[:, None]
        front = crossings[facing > 0].min(0)
        seen = (front > crossings[facing < 0].max(0)) & (front > depth)
        shades = (planes[:, :3] @ sun / np.linalg.norm(planes[:, :3], axis=1))[facing > 0]
        depth[seen] = front[seen]
        faces_hit = crossings[facing > 0][:, seen].argmin(0)
        heat[seen] = warmth * rng.uniform(0.85, 1.15) + shades[faces_hit]
    mask = np.isfinite(depth)
    points = starts[:, mask].T + np.outer(depth[mask], toward)
    for *place, radius in vehicle.hot_spots:
        heat[mask] += rng.uniform(0.2, 1.2) * np.exp(-((points - place) ** 2).sum(1) / radius**2)
    return heat.reshape(side, side), mask.reshape(side, side)
