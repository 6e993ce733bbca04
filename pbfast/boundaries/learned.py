"""Step 4, learned: the strength of a boundary at each pixel, from a small network."""

from collections.abc import Callable, Iterator
from functools import partial
from math import prod

from pbfast import arrays
from pbfast.arrays import Array, namespace
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats
from pbfast.boundaries import signals, strips
from pbfast.boundaries.cues import Cues
from pbfast.boundaries.layers import LAYERS, Layer
from pbfast.boundaries.weights import Weights
from pbfast.threads import Task, split

# A strip has at least so many pixels, rows, and bands of the engine. Its size affects rounding, so
# it must not follow the number of threads.
_STRIP_PIXELS, _STRIP_ROWS, _STRIP_BANDS = 400_000, 64, 1
_TASK_WORK = 4_000_000  # multiply-adds that are worth waking a thread for
# The network can be a pixel off. Raising Canny's ridges lets suppression settle on the true edge.
_SNAP = 0.5

Source = Callable[[int, Floats, Engine], list[Task]]  # tasks that fill an input's rows from a top


def soft_map(cues: Cues, weights: Weights, out: Floats, engine: Engine) -> None:
    """`out` may be Sobel's map, which is read ahead of the writing."""
    sources: dict[str, Source] = {
        "gradients": partial(signals.gradients, cues, weights.settings),
        "edges": partial(signals.edges, cues),
    }
    flat = _is_flat(cues)
    for top, blocks in () if flat.all() else logits(sources, weights, out, engine):
        rows = slice(2 * top, 2 * (top + blocks.shape[-2]))
        canny, part = cues.canny[..., rows, :], out[..., rows, :]
        engine.run(*(partial(_unfold, blocks, i, canny, part) for i in range(4)))
    if flat.any():
        out[flat] = 0  # whatever the weights make of a flat image's borders


def logits(
    sources: dict[str, Source], weights: Weights, like: Floats, engine: Engine
) -> Iterator[tuple[int, Floats]]:
    """The first row and the (4, rows, W / 2) values of each strip, for an image shaped `like`."""
    *batch, height, width = like.shape
    count, pixels = prod(batch), max(_STRIP_PIXELS, _STRIP_BANDS * engine.band_pixels)
    rows = max(pixels // (count * width), _STRIP_ROWS) // 16 * 8
    plan = strips.plan(weights.settings.gradients_per_map, height, width, rows)
    # One block for all maps, which the allocator can reuse whole.
    workspace = arrays.empty(like, (count * max(strip.size for strip in plan),))
    carried: dict[str, Floats] = {}

    def fresh_rows(name: str) -> Floats:
        w = strip.windows[name]
        place = workspace[count * w.offset : count * (w.offset + prod(w.shape))]
        maps[name] = place.reshape(*batch, *w.shape)
        if w.fresh > w.start:
            maps[name][..., : w.fresh - w.start, :] = carried.pop(name)
        return maps[name][..., w.fresh - w.start :, :]

    def hand_on(name: str) -> None:
        w = strip.windows[name]
        if w.kept < w.stop:
            carried[name] = namespace(like).asarray(
                maps[name][..., w.kept - w.start :, :], copy=True
            )

    for strip in plan:
        maps: dict[str, Floats] = {}
        tasks = []
        for name, source in sources.items():
            if (out := fresh_rows(name)).shape[-2]:
                tasks += source(strip.windows[name].fresh, out, engine)
        engine.run(*tasks)
        for name in sources:
            hand_on(name)
        for layer in LAYERS:
            _apply(layer, weights, maps, strip, fresh_rows(layer.name), engine)
            hand_on(layer.name)
        yield strip.windows[layer.name].start, maps[layer.name]


def _apply(
    layer: Layer,
    weights: Weights,
    maps: dict[str, Floats],
    strip: strips.Strip,
    out: Floats,
    engine: Engine,
) -> None:
    def read(name: str) -> Floats:
        rows, start = strip.reads[layer.name][name], strip.windows[name].start
        return maps[name][..., rows.start - start : rows.stop - start, :]

    def band(rows: slice) -> None:
        engine.kernels.layer(
            source,
            kernel,
            bias,
            layer.dilation,
            added,
            layer.relu,
            top + rows.start,
            out[..., rows, :],
        )

    kernel, bias = weights.layers[layer.name]
    source, added = read(layer.source), read(layer.add) if layer.add else None
    first = strip.reads[layer.name][layer.source].start // (2 if layer.size == 2 else 1)
    top = strip.windows[layer.name].fresh - first
    # No pixel's value depends on its band, so the bands may follow the number of threads.
    tasks = min(engine.threads, 1 + kernel.size * prod(out.shape[-2:]) // _TASK_WORK)
    engine.run(*(partial(band, rows) for rows in split(out.shape[-2], tasks)))


def _unfold(blocks: Floats, i: int, canny: Floats, out: Floats) -> None:
    """Channel i holds one pixel of each 2x2 block."""
    at = ..., slice(i // 2, None, 2), slice(i % 2, None, 2)
    height, width = out[at].shape[-2:]
    # The logistic function, in a form that cannot overflow.
    chance = 0.5 + 0.5 * namespace(out).tanh(0.5 * blocks[..., i, :height, :width])
    out[at] = chance * (1 + _SNAP * canny[at])


def _is_flat(cues: Cues) -> Array:
    xp, image = namespace(cues.canny), (-2, -1)
    flat = xp.max(cues.canny, axis=image) == 0
    if flat.any():
        flat &= xp.all(xp.min(cues.color, axis=image) == xp.max(cues.color, axis=image), axis=-1)
    return flat
