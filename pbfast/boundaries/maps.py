"""Step 2: the texton, brightness and colour maps of (4, H, W) planes, the first of them grey."""

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array, beside, constant, namespace
from pbfast.backends import Engine
from pbfast.backends.protocol import Indices, SeparableBank
from pbfast.boundaries.clustering import Fit, filled, fit_centres

TEXTONS = 0
BRIGHTNESS = 1
COLOR = 2
MAPS = TEXTONS, BRIGHTNESS, COLOR
_CHANNELS = {BRIGHTNESS: slice(0, 1), COLOR: slice(1, 4)}

# Textons are fitted on whole rows, which cost far less to filter than scattered pixels.
_SAMPLE_ROWS = 32
_SAMPLE_PIXELS = 8192

Centres = list[Array]  # (labels, dimensions) for each map


def fit(
    planes: Array, bank: SeparableBank, clusters: tuple[int, ...], seed: int, engine: Engine
) -> Centres:
    """k-means on the filters' responses, on the grey values and on the colours."""

    def fit_map(planes: Array, which: int) -> Array:
        rng, k = np.random.default_rng((seed, which)), clusters[which]
        if which == TEXTONS:
            centres, is_plain = _fit_textons(planes[..., 0, :, :], bank, k, rng, engine)
        else:
            points = _points(planes[..., _CHANNELS[which], :, :])
            centres, is_plain = fit_centres(points, k, rng, engine)
        if planes.ndim == 4 and is_plain.any():
            # A plain image needs a search of its own for rare values, which a flat one lacks.
            is_varied = (planes != planes[..., :1, :1]).reshape(len(planes), -1).any(1)
            for i in np.flatnonzero(is_plain & arrays.on_host(is_varied * 1)):
                centres[i] = filled(fit_map(planes[i], which), k)
        return centres

    return engine.map(lambda which: fit_map(planes, which), MAPS)


def assign(
    planes: Array, bank: SeparableBank, centres: Centres, step: int, engine: Engine
) -> Array:
    """The three maps at every `step`-th row and column: (3, H / step, W / step) labels."""
    grey, sampled = planes[..., 0, :, :], planes[..., ::step, ::step]
    *batch, _, height, width = sampled.shape
    centres = [constant(planes, some) for some in centres]
    labels = arrays.empty(planes, (*batch, 3, height, width), "uint16")

    def band(rows: slice) -> None:
        textons = labels[..., TEXTONS, rows, :]
        engine.kernels.label_responses(grey, bank, centres[TEXTONS], step, rows.start, textons)
        for which, channels in _CHANNELS.items():
            points = _points(sampled[..., channels, rows, :])
            nearest = labels[..., which, rows, :].reshape(*batch, -1)
            engine.kernels.nearest(points, centres[which], nearest)

    engine.in_shares(band, (*batch, height, planes.shape[-1]))
    return labels


def _fit_textons(
    grey: Array, bank: SeparableBank, k: int, rng: np.random.Generator, engine: Engine
) -> Fit:
    *batch, height, width = grey.shape

    def fit_on(rows: Indices) -> Fit:
        responses = arrays.empty(grey, (*batch, len(bank.mix), len(rows), width))
        engine.kernels.correlate(grey, bank, rows, responses)
        return fit_centres(_points(responses), k, rng, engine)

    count = max(_SAMPLE_ROWS, _SAMPLE_PIXELS // width)
    rows = np.arange(height)[_spread(height, count, rng)]
    found = fit_on(rows)
    if batch or not found.is_plain or len(rows) == height:
        return found
    # Those rows are plain, but a small object may lie between them.
    (changes,) = namespace(grey).nonzero((grey[1:] != grey[:-1]).any(1))
    more = changes[beside(grey, _spread(len(changes), count, rng))]
    return fit_on(np.union1d(rows, arrays.on_host(more))) if len(more) else found


def _points(planes: Array) -> Array:
    return planes.reshape(*planes.shape[:-2], -1).mT


def _spread(population: int, count: int, rng: np.random.Generator) -> Indices:
    """One index at random from each of `count` equal stretches."""
    if population <= count:
        return np.arange(population)
    return ((np.arange(count) + rng.random(count)) * (population / count)).astype(np.intp)
