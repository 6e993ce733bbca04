"""The plan by which the network streams down an image, in memory that does not grow with height.

Each map holds a window of its rows. A strip computes the rows that are new, and hands on those
that later strips still read, so nothing is computed twice and there are no seams.
"""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from pbfast.boundaries.layers import LAYERS, map_shapes

_LAST_USE = {name: layer.name for layer in LAYERS for name in (layer.source, layer.add) if name}


class Window(NamedTuple):
    """One map in one strip. Rows are counted in the whole map."""

    start: int
    fresh: int  # the rows before this come from the last strip
    stop: int
    kept: int  # the rows from this go to the next strip
    shape: tuple[int, int, int]
    offset: int  # in the workspace


class Strip(NamedTuple):
    windows: dict[str, Window]
    reads: dict[str, dict[str, slice]]  # for each layer, the rows that it reads of each map
    size: int  # of the workspace


@lru_cache(16)
def plan(gradients: int, height: int, width: int, rows: int) -> list[Strip]:
    """Strips that each give so many rows of the last layer."""
    shapes, last = map_shapes(gradients, height, width), LAYERS[-1].name
    done, needs = dict.fromkeys(shapes, 0), []
    for first in range(0, shapes[last][1], rows):
        spans, reads = _needs(shapes, done, slice(first, min(first + rows, shapes[last][1])))
        needs.append((spans, reads, done))
        done = {name: span.stop for name, span in spans.items()}
    later = [{name: span.start for name, span in spans.items()} for spans, _, _ in needs[1:]]
    strips = []
    for (spans, reads, fresh), kept in zip(needs, [*later, done], strict=True):
        held = {n: (c, spans[n].stop - spans[n].start, w) for n, (c, _, w) in shapes.items()}
        places = _layout(held)
        windows = {
            n: Window(spans[n].start, fresh[n], spans[n].stop, kept[n], held[n], places[n].start)
            for n in shapes
        }
        strips.append(Strip(windows, reads, max(place.stop for place in places.values())))
    return strips


def _needs(
    shapes: dict[str, tuple[int, int, int]], done: dict[str, int], wanted: slice
) -> tuple[dict[str, slice], dict[str, dict[str, slice]]]:
    """From the last layer back: the rows that each map must hold, and those each layer reads."""
    spans, reads = {LAYERS[-1].name: wanted}, {}
    for layer in reversed(LAYERS):
        margin, (_, height, _) = layer.dilation * (layer.size == 3), shapes[layer.name]
        # An even start keeps an addend of half the size in step.
        start = max(done[layer.name] - margin, 0) // 2 * 2
        stop = min(spans[layer.name].stop + margin, height)
        stride = 2 if layer.size == 2 else 1
        ends = (min(stride * row, shapes[layer.source][1]) for row in (start, stop))
        read = {layer.source: slice(*ends)}
        if layer.add:
            step = 1 if shapes[layer.add] == shapes[layer.name] else 2
            read[layer.add] = slice(start // step, -(-stop // step))
        reads[layer.name] = read
        for name, rows in read.items():
            other = spans.get(name, rows)
            spans[name] = slice(min(rows.start, other.start), max(rows.stop, other.stop))
    return spans, reads


def _layout(shapes: dict[str, tuple[int, int, int]]) -> dict[str, slice]:
    """To stay in cache, each map takes the first gap among those that a later layer needs."""
    places: dict[str, slice] = {}
    needed: dict[str, slice] = {}
    for name, shape in shapes.items():
        start, size = 0, prod(shape)
        for taken in sorted(needed.values(), key=lambda place: place.start):
            if start + size > taken.start:
                start = taken.stop
        places[name] = needed[name] = slice(start, start + size)
        needed = {other: place for other, place in needed.items() if _LAST_USE.get(other) != name}
    return places
