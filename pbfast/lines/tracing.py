"""From a map at a reduced scale to thin lines on the edges of the full-size picture.

Each ridge pixel becomes a vertex, linked to its neighbours. The vertex moves along its normal to a
step in the picture's colours, and the links are drawn as straight lines. So what was connected
stays connected, and the work follows the length of the lines, not the area of the picture.
"""

from math import ceil, prod

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array, namespace, to_device_of
from pbfast.backends import Engine
from pbfast.image import resizing
from pbfast.lines import thinning
from pbfast.lines.graph import Graph, draw, linked, parts, sum_of_neighbours
from pbfast.lines.hessian import Hessian

# Lengths are in pixels of the reduced map.
_FARTHEST_CREST = 0.7  # from its ridge pixel
_REACH = 1.25  # how far a vertex may move
_SIDE = 0.25  # the width of the two strips whose colours make a step
_SPREADS = 1.2, 0.7, 0.5  # a move this far from the expected place costs as much as the best step

_JITTER = 1  # pixels of the picture; smoothing may take a vertex this far from its step
_FAINT_STEP = 12  # levels, summed over the channels; a smaller step holds a vertex only weakly


def thin_at_full_size(strength: Array, is_thin: bool, pixels: Array, engine: Engine) -> Array:
    """A thin map of the size of uint8 (H, W, 3) `pixels`, from a map at the working scale."""
    height, width = pixels.shape[-3:-1]
    if prod(strength.shape[-2:]) > height * width:
        thin = strength if is_thin else thinning.suppress(strength, engine)
        return thinning.redrawn(thin, (height, width), engine)
    if is_thin:  # but Sobel's and Canny's lines may run side by side
        thin = thinning.redrawn(strength, strength.shape[-2:], engine)
    else:
        thin = thinning.suppress(strength, engine)
    xp = namespace(thin)
    out = xp.zeros(pixels.shape[:-1], dtype=xp.float32, device=thin.device)
    graph = linked(thin)
    if len(graph.strengths):
        crests, normals = _crests(graph, thinning.widened(strength, engine), (height, width))
        zoom = max(height, width) / max(thin.shape[-2:])
        draw(graph, _on_edges(graph, crests, normals, pixels, zoom, engine), out, engine)
    return out


def _crests(graph: Graph, soft: Array, shape: resizing.Shape) -> tuple[Array, Array]:
    """(2, vertices): each ridge's crest, in a picture of this shape, and its unit normal."""
    xp, (height, width) = namespace(soft), soft.shape[-2:]
    values = soft.reshape(-1)

    def at(down: int, across: int) -> Array:
        rows = (graph.rows + down).clip(0, height - 1)
        columns = (graph.columns + across).clip(0, width - 1)
        return values[(graph.pictures * height + rows) * width + columns]

    # The normal is the direction of the greatest bend, and the crest is the top of that parabola.
    hessian = Hessian.of(at)
    normals, bend = hessian.direction, hessian.mean_bend + hessian.anisotropy
    slope = ((at(1, 0) - at(-1, 0)) * normals[0] + (at(0, 1) - at(0, -1)) * normals[1]) / 2
    shifts = (slope / bend.clip(min=1e-6)).clip(-_FARTHEST_CREST, _FARTHEST_CREST) * normals

    crests = []
    for axis, cells in enumerate([graph.rows, graph.columns]):
        count, side = soft.shape[axis - 2], shape[axis]
        places = (arrays.dense(cells, "float32") + shifts[axis] + 0.5) * (side / count) - 0.5
        # A line that reaches the map's border goes on to the picture's, and stays on it.
        places[cells == 0] = 0
        places[cells == count - 1] = side - 1
        normals[axis] *= (cells > 0) & (cells < count - 1)
        crests.append(places)
    return xp.stack(crests), normals


def _on_edges(
    graph: Graph, crests: Array, normals: Array, pixels: Array, zoom: float, engine: Engine
) -> Array:
    """(2, vertices): the pixel of each. Neighbours hold each other, so that lines do not zigzag."""
    xp, (height, width) = namespace(pixels), pixels.shape[-3:-1]
    reach, side = ceil(_REACH * zoom), ceil(_SIDE * zoom)
    samples = to_device_of(crests, np.arange(1 - reach - side, reach + side + 1, dtype=np.float32))
    offsets = samples[side - 1 : -side] + 0.5  # of the steps, which lie between samples

    def pixels_at(distances: Array, part: slice) -> list[Array]:
        return [
            arrays.dense((start[part] + 0.5 + distances * normal[part]).clip(0, size - 1), "int64")
            for start, normal, size in zip(crests, normals, (height, width), strict=True)
        ]

    def steps_of(part: slice) -> tuple[Array, Array]:
        rows, columns = pixels_at(samples[:, None], part)
        places = (graph.pictures[part] * height + rows) * width + columns
        colors = xp.take(pixels.reshape(-1, 3), places.reshape(-1), axis=0)
        return _steps(colors.reshape(*places.shape, 3), side)

    found = engine.map(steps_of, parts(len(graph.rows), engine))
    steps, rises = (xp.concat(list(some), axis=1) for some in zip(*found, strict=True))

    moves = xp.zeros_like(crests[0])
    for spread in _SPREADS:
        expected = _smoothed(moves, crests, normals, graph)
        best = xp.argmax(steps - ((offsets[:, None] - expected) / (spread * zoom)) ** 2, axis=0)
        moves = offsets[best]
    # As in the baselines, the boundary is the brighter of a step's two pixels.
    is_rising = rises[best, xp.arange(len(best), device=best.device)]
    moves = xp.where(is_rising, moves + 0.5, moves - 0.5)
    moves += (_smoothed(moves, crests, normals, graph) - moves).clip(-_JITTER, _JITTER)
    return xp.stack(pixels_at(moves, slice(None)))


def _smoothed(moves: Array, crests: Array, normals: Array, graph: Graph) -> Array:
    """The moves that bring each vertex level with the mean of itself and its neighbours."""
    pulls: Array = 0
    for place, normal in zip(crests + moves * normals, normals, strict=True):
        pulls += (sum_of_neighbours(place, graph.links) - graph.degrees * place) * normal
    return moves + pulls / (1 + graph.degrees)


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
