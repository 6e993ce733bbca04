"""The lines of a thin map as a graph, whose vertices can be moved before it is drawn again."""

from typing import NamedTuple

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array, namespace, to_device_of
from pbfast.backends import Engine

_Links = list[tuple[Array, Array]]  # for each of four directions, the vertices at both ends


class Graph(NamedTuple):
    pictures: Array  # for each vertex, its picture's index in the batch
    rows: Array
    columns: Array
    strengths: Array
    degrees: Array  # the number of its links
    links: _Links


def linked(thin: Array) -> Graph:
    """Links join 8-neighbours, but a diagonal one is left out where a corner pixel bridges it."""
    xp, (height, width) = namespace(thin), thin.shape[-2:]
    thin = thin.reshape(-1, height, width)
    # A margin lets each neighbour be a fixed offset in the flat array.
    padded = xp.zeros((len(thin), height + 2, width + 2), dtype=xp.float32, device=thin.device)
    padded[:, 1:-1, 1:-1] = thin
    values, below = padded.reshape(-1), width + 2
    (places,) = xp.nonzero(values > 0)
    numbers = arrays.empty(places, values.shape, "int64")
    numbers[places] = xp.arange(len(places), device=thin.device)

    left, right, up, down = (values[places + offset] for offset in (-1, 1, -below, below))
    # A corner is at least as strong as the diagonal link that it stands for.
    bridged = xp.minimum(xp.maximum(left, right), xp.maximum(up, down))
    strengths = xp.maximum(values[places], bridged)
    ways = {
        1: right > 0,
        below: down > 0,
        below - 1: (values[places + below - 1] > 0) & (left + down == 0),
        below + 1: (values[places + below + 1] > 0) & (right + down == 0),
    }
    links = [(numbers[places[has]], numbers[places[has] + way]) for way, has in ways.items()]
    degrees = sum_of_neighbours(xp.ones_like(strengths), links)
    # A lone pixel on a line's side would grow into a whisker.
    strengths[(degrees == 1) & (sum_of_neighbours(degrees, links) > 2)] = 0
    lines = places // below
    rows, columns = lines % (height + 2) - 1, places % below - 1
    return Graph(lines // (height + 2), rows, columns, strengths, degrees, links)


def sum_of_neighbours(values: Array, links: _Links) -> Array:
    """For each vertex, over those that are linked to it."""
    totals = namespace(values).zeros_like(values)
    # A vertex has at most one link in each direction, so no index repeats.
    for starts, ends in links:
        totals[starts] += values[ends]
        totals[ends] += values[starts]
    return totals


def draw(graph: Graph, points: Array, out: Array, engine: Engine) -> None:
    """Each link as an 8-connected line, with the strength of its weaker vertex."""
    xp, (height, width) = namespace(out), out.shape[-2:]
    canvas = out.reshape(-1)
    places = (graph.pictures * height + points[0]) * width + points[1]
    _raise(canvas, places, graph.strengths)
    links = xp.concat([xp.stack(pair) for pair in graph.links], axis=1)
    for part in parts(links.shape[1], engine):
        starts, ends = links[:, part]
        down, across = arrays.dense(points[:, ends] - points[:, starts], "float32")
        lengths = xp.maximum(xp.abs(down), xp.abs(across)).clip(min=1)
        # (pixels, links): a short link repeats its last pixel.
        counts = to_device_of(out, np.arange(1, int(xp.max(lengths)), dtype=np.float32))
        shares = (counts[:, None] / lengths).clip(max=1)
        rows, columns = (arrays.dense(xp.floor(shares * d + 0.5), "int64") for d in (down, across))
        strengths = xp.minimum(graph.strengths[starts], graph.strengths[ends])
        line = places[starts] + rows * width + columns
        _raise(canvas, line, xp.broadcast_to(strengths, line.shape))


def _raise(canvas: Array, places: Array, values: Array) -> None:
    """Where places repeat, the greatest value wins."""
    if arrays.is_tensor(canvas):
        canvas.scatter_reduce_(0, places.reshape(-1), values.reshape(-1), "amax")
    else:
        np.maximum.at(canvas, places.reshape(-1), values.reshape(-1))


def parts(count: int, engine: Engine) -> list[slice]:
    """Of so many vertices or links, small enough for their samples to stay in cache."""
    size = engine.band_pixels // 4
    return [slice(first, first + size) for first in range(0, count, size)]
