"""Polylines as cubic Bézier curves, smooth except at their corners.

Schneider's method (Graphics Gems, 1990): fit a curve, and split it where it strays. All lines are
fitted at once, and a point is the complex number x + iy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.complex128]
Indices = NDArray[np.intp]

DEVIATION = 0.48  # pixels; with the rounding in a file, it stays below half a pixel
FLANK = 3  # points to either side, over which a direction is measured
_LEAST_TURN = np.radians(45)  # of a corner
_SHARPNESS = 0.7  # a corner's share of the turn over twice the flank; a circle has 0.5
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Course:
    """Lines, one after another, with points about a pixel apart."""

    places: Places
    first: Indices  # for each point, the ends of its line
    last: Indices
    closed: NDArray[np.bool_]

    @classmethod
    def of(cls, places: Places, counts: Indices) -> "Course":
        last = np.repeat(counts.cumsum() - 1, counts)
        first = last + 1 - np.repeat(counts, counts)
        return cls(places, first, last, places[first] == places[last])

    def along(self, at: Indices, steps: Any) -> Indices:
        """The points so many steps on: round a closed line, or up to an open one's end."""
        first, last, to = self.first[at], self.last[at], at + steps
        wrapped = first + (to - first) % (last - first)
        return np.asarray(np.where(self.closed[at], wrapped, to.clip(first, last)))

    def turns(self, at: Indices, reach: int) -> NDArray[np.float64]:
        before, after = (self.places[self.along(at, n)] - self.places[at] for n in (-reach, reach))
        return np.where(before * after == 0, 0, abs(np.angle(-after * before.conj())))

    def corners(self) -> Indices:
        turns = self.turns(np.arange(len(self.places)), FLANK)
        (at,) = np.nonzero(turns > _LEAST_TURN)
        steps = np.arange(1, FLANK + 1)[:, None]
        is_peak = turns[at] > turns[self.along(at, -steps)].max(0)
        is_peak &= turns[at] >= turns[self.along(at, steps)].max(0)
        return at.compress(is_peak & (turns[at] > _SHARPNESS * self.turns(at, 2 * FLANK)))


def curves(lines: Sequence[Places]) -> list[Places]:
    """For each line, (n, 4): the start, the two controls and the end of each of its curves.

    A straight piece has its controls on its ends.
    """
    if not lines:
        return []
    course = _evenly(lines)
    places, every = course.places, np.arange(len(course.places))
    is_end = (every == course.first) | (every == course.last)
    tangents = _unit(places[course.along(every, FLANK)] - places[course.along(every, -FLANK)])
    corners = course.corners()
    tangents[corners] = tangents[is_end & ~course.closed] = 0  # these may have any direction
    travelled = np.r_[0, (abs(np.diff(places)) + _TINY).cumsum()]

    knots = np.union1d(every[is_end], corners)
    within = course.last[knots[:-1]] != knots[:-1]
    starts, ends = knots[:-1][within], knots[1:][within]
    found, is_start = np.empty((len(places), 4), complex), np.zeros(len(places), bool)
    while len(starts):
        fitted, errors, splits = _fitted(places, travelled, tangents, starts, ends)
        good = errors <= DEVIATION
        found[starts[good]], is_start[starts[good]] = fitted[good], True
        starts, ends = np.r_[starts[~good], splits[~good]], np.r_[splits[~good], ends[~good]]
    return np.split(found[is_start], np.flatnonzero((every == course.first)[is_start])[1:])


def _evenly(lines: Sequence[Places]) -> Course:
    """With more points in each long step, where a curve could otherwise stray unseen."""
    places, lasts = np.concatenate(lines), np.cumsum([len(line) for line in lines]) - 1
    steps = np.diff(places, append=0)
    steps[lasts] = 0
    parts = np.maximum(np.rint(abs(steps)), 1).astype(np.intp)
    ends = parts.cumsum()
    within = np.arange(ends[-1]) - np.repeat(ends - parts, parts)
    places = np.repeat(places, parts) + within * np.repeat(steps / parts, parts)
    return Course.of(places, np.diff(ends[lasts], prepend=0))


def _fitted(
    places: Places, travelled: NDArray[Any], tangents: Places, starts: Indices, ends: Indices
) -> tuple[Places, NDArray[Any], Indices]:
    """For each span: its curve, how far that strays, and where to split it."""
    counts = ends - starts + 1
    offsets = counts.cumsum() - counts
    span = np.repeat(np.arange(len(starts)), counts)
    at = np.arange(len(span)) + (starts - offsets)[span]
    start, end, length = places[starts], places[ends], travelled[ends] - travelled[starts]
    points, chord = places[at] - start[span], (end - start)[span]
    t = (travelled[at] - travelled[starts][span]) / length[span]
    leaving, arriving = tangents[starts], -tangents[ends]
    is_straight = np.maximum.reduceat(abs(points - t * chord), offsets) <= DEVIATION
    is_straight &= (leaving == 0) & (arriving == 0)

    for _ in range(2):
        # Least squares for the two handles. A slight pull towards the chord settles short spans.
        u = 1 - t
        near, far = 3 * t * u * u, 3 * t * t * u
        rest = points - (far + t * t * t) * chord
        nn, nf, ff = (np.add.reduceat(x, offsets) for x in (near * near, near * far, far * far))
        nn, ff, pull = nn + 0.01, ff + 0.01, 0.01 * (end - start) / 3
        p = np.add.reduceat(near * rest, offsets) + pull
        q = np.add.reduceat(far * rest, offsets) - pull
        out = np.where(leaving == 0, _unit(ff * p - nf * q), leaving)
        back = np.where(arriving == 0, _unit(nn * q - nf * p), arriving)
        nf *= (out * back.conj()).real
        on_out, on_back = (p * out.conj()).real, (q * back.conj()).real
        sizes = np.array([ff * on_out - nf * on_back, nn * on_back - nf * on_out])
        sizes /= nn * ff - nf * nf
        out, back = sizes.clip(length / 20, length * np.minimum(counts / 10, 0.8)) * (out, back)

        # Each point's parameter moves to the nearest place on the curve.
        a = 3 * out[span]
        c = a - 3 * back[span] - 2 * chord
        b = chord - a - c
        speed = a + t * (2 * b + 3 * t * c)
        step = ((points - t * (a + t * (b + t * c))) * speed.conj()).real / (abs(speed) ** 2 + 0.1)
        t = (t + step.clip(-0.1, 0.1)).clip(0, 1)

    misses = abs(points - t * (a + t * (b + t * c)))
    # The curve may also swerve between two points.
    steps, t = np.diff(points, append=0), t + np.diff(t, append=0) / 2
    between = t * (a + t * (b + t * c)) - points
    between -= steps * ((between * steps.conj()).real / (abs(steps) ** 2 + _TINY)).clip(0, 1)
    between[offsets + counts - 1] = 0
    errors = np.maximum.reduceat(np.maximum(misses, abs(between)), offsets)
    # Splitting at the centre of the misses, not at their peak, leaves no slivers.
    weights: NDArray[Any] = misses**2 + _TINY
    centres = np.add.reduceat(weights * at, offsets) / np.add.reduceat(weights, offsets)
    splits = np.rint(centres).astype(np.intp).clip(starts + 1, ends - 1)
    out[is_straight] = back[is_straight] = errors[is_straight | (counts == 2)] = 0
    return np.stack([start, start + out, end + back, end], axis=1), errors, splits


def _unit(vectors: Places) -> Places:
    return vectors / (abs(vectors) + _TINY)
