"""The inner loops of k-means, a point to a lane. `points` may have any strides."""

from typing import Any

import numpy as np
from numba import types

from pbfast.backends.numba.compiler import fills, inner, kernel, reads
from pbfast.backends.numba.convolve import aligned_zeros, pitch_for
from pbfast.backends.numba.vectors import LANES, like, line, load, store, total, where_less
from pbfast.backends.protocol import Floats, Indices, Labels


@inner
def _scoring(centres: Floats) -> tuple[Floats, Floats]:
    """The centres' mean, and for each centre c, measured from there, -2c and then |c|^2."""
    k, dimensions = centres.shape
    origin, weights = (
        np.zeros(dimensions, np.float32),
        np.zeros((k + 3, dimensions + 1), np.float32),
    )
    for d in range(dimensions):
        running = 0.0
        for c in range(k):
            running += centres[c, d]
        origin[d] = running / k
    for c in range(k):
        for d in range(dimensions):
            x = centres[c, d] - origin[d]
            weights[c, d] = -2 * x
            weights[c, dimensions] += x * x
    weights[k:, dimensions] = np.inf  # fills the last tile
    return origin, weights


@inner
def _label(block: Floats, weights: Floats, winners: Floats) -> None:
    """Four centres at a time, for a (dimensions, LANES) block of points."""
    dimensions = weights.shape[1] - 1
    winner = like(load(block, 0), 0)
    best = like(winner, np.inf)
    for tile in range(len(weights) // 4):
        w = weights[4 * tile :]
        a, b = like(best, w[0, dimensions]), like(best, w[1, dimensions])
        c, e = like(best, w[2, dimensions]), like(best, w[3, dimensions])
        for d in range(dimensions):
            x = load(block, d * LANES)
            a, b, c, e = a + x * w[0, d], b + x * w[1, d], c + x * w[2, d], e + x * w[3, d]
        best, winner = _closer(a, 4 * tile, best, winner)
        best, winner = _closer(b, 4 * tile + 1, best, winner)
        best, winner = _closer(c, 4 * tile + 2, best, winner)
        best, winner = _closer(e, 4 * tile + 3, best, winner)
    store(winners, 0, winner)


@inner
def _closer(score: Any, number: int, best: Any, winner: Any) -> tuple[Any, Any]:
    return where_less(score, best, score, best), where_less(score, best, like(best, number), winner)


@kernel(reads(2), reads(2), fills(1, types.uint16))
def nearest(points: Floats, centres: Floats, out: Labels) -> None:
    origin, weights = _scoring(centres)
    block, winners = aligned_zeros(len(origin) * LANES, np.float32), np.empty(LANES, np.float32)
    for first in range(0, len(points), LANES):
        part, labels = points[first : first + LANES], line(out)[first : first + LANES]
        for d in range(len(origin)):
            target, zero = line(block)[d * LANES :], origin[d]
            if points.strides[0] == 4 and len(part) == LANES:
                store(target, 0, load(part[:, d], 0) - zero)
            else:
                for i in range(len(part)):
                    target[i] = part[i, d] - zero
        _label(block, weights, winners)
        for i in range(len(labels)):
            labels[i] = np.int32(winners[i])


@inner
def _passing(values: Floats, remaining: float) -> tuple[int, float]:
    """Where the running sum passes `remaining`, never at a 0, and what remains there."""
    last = 0
    for i, value in enumerate(values):
        if value > 0:
            if remaining < value:
                return i, remaining
            remaining, last = remaining - value, i
    return last, np.inf


@kernel(reads(2), reads(1, types.intp), reads(2), fills(2))
def seed_centres(points: Floats, sample: Indices, draws: Floats, centres: Floats) -> int:
    dimensions, blocks, pitch = points.shape[1], -(-len(sample) // LANES), pitch_for(len(sample))
    x = aligned_zeros(dimensions * pitch, np.float32)
    for i, chosen in enumerate(sample):
        for d in range(dimensions):
            x[d * pitch + i] = points[chosen, d]
    # Squared distances to the nearest seed, with their sums by block and in all, three times over.
    distances, sums = aligned_zeros(3 * pitch, np.float32), np.zeros((3, blocks), np.float32)
    totals, current, trial, best = np.zeros(3), 0, 1, 2
    distances[: len(sample)] = np.inf
    for c in range(len(centres)):
        if c and not totals[current] > 0:
            return c
        for t in range(draws.shape[1] if c else 1):
            candidate = 0
            if c:
                block, rest = _passing(sums[current], draws[c, t] * totals[current])
                within = distances[current * pitch + block * LANES :][:LANES]
                candidate = block * LANES + _passing(within, rest)[0]
            totals[trial] = 0
            for b in range(blocks):
                known = load(distances, current * pitch + b * LANES)
                squares = like(known, 0)
                for d in range(dimensions):
                    gap = load(x, d * pitch + b * LANES) - x[np.uintp(d * pitch + candidate)]
                    squares += gap * gap
                squares = where_less(squares, known, squares, known)
                store(distances, trial * pitch + b * LANES, squares)
                sums[trial, b] = total(squares)
                totals[trial] += sums[trial, b]
            if t == 0 or totals[trial] < totals[best]:
                best, trial = trial, best
                for d in range(dimensions):
                    centres[c, d] = x[d * pitch + candidate]
        current, best = best, current
    return len(centres)


@kernel(reads(2), reads(1, types.intp), types.intp, types.float32, fills(2))
def minibatches(points: Floats, order: Indices, batch: int, memory: float, centres: Floats) -> None:
    k, dimensions = centres.shape
    block, winners = aligned_zeros(dimensions * LANES, np.float32), np.empty(LANES, np.float32)
    counts = np.zeros(k, np.float32)
    for first in range(0, len(order), batch):
        origin, weights = _scoring(centres)
        pull, chosen = np.zeros((k, dimensions), np.float32), order[first : first + batch]
        for at in range(0, len(chosen), LANES):
            part = chosen[at : at + LANES]
            for i, point in enumerate(part):
                for d in range(dimensions):
                    block[d * LANES + i] = points[point, d] - origin[d]
            _label(block, weights, winners)
            for i, point in enumerate(part):
                c = int(winners[i])
                counts[c] += 1
                for d in range(dimensions):
                    pull[c, d] += points[point, d] - centres[c, d]
        for c in range(k):
            for d in range(dimensions):
                centres[c, d] += pull[c, d] / max(counts[c], np.float32(1))
            counts[c] *= memory
