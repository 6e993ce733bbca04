"""From a map at a reduced scale to thin lines on the edges of the full-size picture.

Each ridge pixel becomes a vertex, linked to its neighbours. The vertex moves along its normal to a
step in the picture's colours, and the links are drawn as straight lines. So what was connected
stays connected, and the work follows the length of the lines, not the area of the picture.
"""

from math import ceil, prod
from typing import NamedTuple

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array, beside, namespace
from pbfast.backends import Engine
from pbfast.boundaries import suppression
from pbfast.boundaries.scaling import resizing

# Lengths are in pixels of the reduced map.
_REACH = 1.25  # how far a vertex may move
_SIDE = 0.25  # the width of the two strips whose colours make a step
_SPREADS = 1.2, 0.7, 0.5  # a move this far from the expected place costs as much as the best step
_FAINT_STEP = 12  # levels, summed over the channels; a smaller step holds a vertex only weakly


class _Graph(NamedTuple):
    pictures: Array  # for each vertex, its picture's index in the batch
    rows: Array
    columns: Array
    strengths: Array
    links: list[tuple[Array, Array]]  # for each of four directions, the vertices at both ends


def thin_at_full_size(strength: Array, is_thin: bool, levels: Array, engine: Engine) -> Array:
    """A thin map of the size of uint8 (H, W, 3) `levels`, from a map at the working scale."""
    height, width = levels.shape[-3:-1]
    if prod(strength.shape[-2:]) > height * width:
        thin = strength if is_thin else suppression.suppress(strength, engine)
        return resizing.redrawn(thin, (height, width), engine)
    if is_thin:  # but Sobel's and Canny's lines may run side by side
        thin = resizing.redrawn(strength, strength.shape[-2:], engine)
    else:
        thin = suppression.suppress(strength, engine)
    xp = namespace(thin)
    out = xp.zeros(levels.shape[:-1], dtype=xp.float32, device=thin.device)
    graph = _linked(thin)
    if len(graph.strengths):
        crests, normals = _crests(graph, suppression.widened(strength, engine), (height, width))
        zoom = max(height, width) / max(thin.shape[-2:])
        _draw(graph, _on_edges(graph, crests, normals, levels, zoom, engine), out, engine)
    return out


def _linked(thin: Array) -> _Graph:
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
    linked = {
        1: right > 0,
        below: down > 0,
        below - 1: (values[places + below - 1] > 0) & (left + down == 0),
        below + 1: (values[places + below + 1] > 0) & (right + down == 0),
    }
    links = [(numbers[places[has]], numbers[places[has] + way]) for way, has in linked.items()]
    lines = places // below
    rows, columns = lines % (height + 2) - 1, places % below - 1
    return _Graph(lines // (height + 2), rows, columns, strengths, links)


def _crests(graph: _Graph, soft: Array, shape: resizing.Shape) -> tuple[Array, Array]:
    """(2, vertices): each ridge's crest, in a picture of this shape, and its unit normal."""
    xp, (height, width) = namespace(soft), soft.shape[-2:]
    values = soft.reshape(-1)

    def at(down: int, across: int) -> Array:
        rows = (graph.rows + down).clip(0, height - 1)
        columns = (graph.columns + across).clip(0, width - 1)
        return values[(graph.pictures * height + rows) * width + columns]

    here, left, right, up, down = at(0, 0), at(0, -1), at(0, 1), at(-1, 0), at(1, 0)
    yy, xx = 2 * here - up - down, 2 * here - left - right
    xy = (at(1, -1) + at(-1, 1) - at(1, 1) - at(-1, -1)) / 4
    # The normal is the direction of the greatest bend, and the crest is the top of that parabola.
    angle = xp.atan2(2 * xy, xx - yy) / 2
    normals = xp.stack([xp.sin(angle), xp.cos(angle)])
    bend = (xx + yy + xp.hypot(2 * xy, xx - yy)) / 2
    slope = ((down - up) * normals[0] + (right - left) * normals[1]) / 2
    shifts = (slope / bend.clip(min=1e-6)).clip(-0.7, 0.7) * normals

    crests = []
    for axis, cells in enumerate([graph.rows, graph.columns]):
        count, pixels = soft.shape[axis - 2], shape[axis]
        places = (arrays.dense(cells, "float32") + shifts[axis] + 0.5) * (pixels / count) - 0.5
        # A line that reaches the map's border goes on to the picture's, and stays on it.
        places[cells == 0] = 0
        places[cells == count - 1] = pixels - 1
        normals[axis] *= (cells > 0) & (cells < count - 1)
        crests.append(places)
    return xp.stack(crests), normals


def _on_edges(
    graph: _Graph, crests: Array, normals: Array, levels: Array, zoom: float, engine: Engine
) -> Array:
    """(2, vertices): the pixel of each. Neighbours hold each other, so that lines do not zigzag."""
    xp, (height, width) = namespace(levels), levels.shape[-3:-1]
    reach, side = ceil(_REACH * zoom), ceil(_SIDE * zoom)
    samples = beside(crests, np.arange(1 - reach - side, reach + side + 1, dtype=np.float32))
    offsets = samples[side - 1 : -side] + 0.5  # of the steps, which lie between samples

    def pixels_at(distances: Array, part: slice) -> list[Array]:
        return [
            arrays.dense((start[part] + 0.5 + distances * normal[part]).clip(0, size - 1), "int64")
            for start, normal, size in zip(crests, normals, (height, width), strict=True)
        ]

    def steps_of(part: slice) -> tuple[Array, Array]:
        rows, columns = pixels_at(samples[:, None], part)
        places = (graph.pictures[part] * height + rows) * width + columns
        colors = xp.take(levels.reshape(-1, 3), places.reshape(-1), axis=0)
        return _steps(colors.reshape(*places.shape, 3), side)

    found = engine.map(steps_of, _parts(len(graph.rows), engine))
    steps, rises = (xp.concat(list(parts), axis=1) for parts in zip(*found, strict=True))

    moves = xp.zeros_like(crests[0])
    for spread in _SPREADS:
        expected = sum(_mean_nearby(moves * normal, graph) * normal for normal in normals)
        best = xp.argmax(steps - ((offsets[:, None] - expected) / (spread * zoom)) ** 2, axis=0)
        moves = offsets[best]
    # As in the baselines, the boundary is the brighter of a step's two pixels.
    is_rising = rises[best, xp.arange(len(best), device=best.device)]
    return xp.stack(pixels_at(xp.where(is_rising, moves + 0.5, moves - 0.5), slice(None)))


def _steps(colors: Array, side: int) -> tuple[Array, Array]:
    """Along (samples, vertices, 3) profiles: each step as a share of the best, and if it rises."""
    xp = namespace(colors)
    colors = arrays.dense(colors, "float32")
    jumps = colors[side:] - colors[:-side]
    count = len(jumps) - side + 1
    total: Array = sum(jumps[i : i + count] for i in range(side))
    red, green, blue = (total[..., i] for i in range(3))
    sizes = xp.abs(red) + xp.abs(green) + xp.abs(blue)
    return sizes / (xp.max(sizes, axis=0) + _FAINT_STEP * side), red + 2 * green + blue > 0


def _mean_nearby(values: Array, graph: _Graph) -> Array:
    """Over each vertex and those that are linked to it."""
    xp = namespace(values)
    totals, counts = arrays.copy(values), xp.ones_like(values)
    # A vertex has at most one link in each direction, so no index repeats.
    for starts, ends in graph.links:
        for one, other in (starts, ends), (ends, starts):
            totals[one] += values[other]
            counts[one] += 1
    return totals / counts


def _draw(graph: _Graph, points: Array, out: Array, engine: Engine) -> None:
    """Each link as an 8-connected line, with the strength of its weaker vertex."""
    xp, (height, width) = namespace(out), out.shape[-2:]
    canvas = out.reshape(-1)
    places = (graph.pictures * height + points[0]) * width + points[1]
    _raise(canvas, places, graph.strengths)
    links = xp.concat([xp.stack(pair) for pair in graph.links], axis=1)
    for part in _parts(links.shape[1], engine):
        starts, ends = links[:, part]
        down, across = arrays.dense(points[:, ends] - points[:, starts], "float32")
        lengths = xp.maximum(xp.abs(down), xp.abs(across)).clip(min=1)
        # (pixels, links): a short link repeats its last pixel.
        counts = beside(out, np.arange(1, int(xp.max(lengths)), dtype=np.float32))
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


def _parts(count: int, engine: Engine) -> list[slice]:
    size = engine.band_pixels // 4
    return [slice(first, first + size) for first in range(0, count, size)]
