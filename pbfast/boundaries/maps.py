"""Step 2: the texton, brightness and colour maps of (4, H, W) planes, the first of them grey."""

from functools import partial

import numpy as np

from pbfast import arrays
from pbfast.arrays import Array, beside, namespace
from pbfast.backends import Engine
from pbfast.backends.protocol import Floats, Indices, Labels, SeparableBank
from pbfast.boundaries.clustering import filled, fit_centres
from pbfast.threads import Task

TEXTONS, BRIGHTNESS, COLOR = MAPS = range(3)
_CHANNELS = {BRIGHTNESS: slice(0, 1), COLOR: slice(1, 4)}

# Textons are fitted on whole rows, which cost far less to filter than scattered pixels.
_SAMPLE_ROWS, _SAMPLE_PIXELS = 32, 8192

Centres = dict[int, Floats]  # for each map


def fit(
    planes: Floats, bank: SeparableBank, clusters: tuple[int, ...], seed: int, engine: Engine
) -> tuple[Centres, list[Task]]:
    """The centres, and the tasks that find them."""
    centres: Centres = {}

    def found(planes: Floats, i: int) -> Array:
        rng, k = np.random.default_rng((seed, i)), clusters[i]
        if i == TEXTONS:
            means = _fit_textons(planes[..., 0, :, :], bank, k, rng, engine)
        else:
            means = fit_centres(_points(planes[..., _CHANNELS[i], :, :]), k, rng, engine)
        if planes.ndim == 3 or means.shape[-2] == k:
            return means
        # An image of the batch is plain, and needs a search of its own.
        return namespace(planes).stack([filled(found(one, i), k) for one in planes])

    def fit_one(i: int) -> None:
        centres[i] = found(planes, i)

    return centres, [partial(fit_one, i) for i in MAPS]


def assign(
    planes: Floats, bank: SeparableBank, centres: Centres, step: int, engine: Engine
) -> tuple[Labels, list[Task]]:
    """The three maps at every `step`-th row and column, and the tasks that fill them."""
    grey, sampled, kernels = planes[..., 0, :, :], planes[..., ::step, ::step], engine.kernels
    *batch, _, height, width = sampled.shape
    labels: Labels = arrays.empty(planes, (*batch, 3, height, width), "uint16")

    def band(rows: slice) -> None:
        textons = labels[..., TEXTONS, rows, :]
        kernels.label_responses(grey, bank, centres[TEXTONS], step, rows.start, textons)
        for i, channels in _CHANNELS.items():
            points = _points(sampled[..., channels, rows, :])
            kernels.nearest(points, centres[i], labels[..., i, rows, :].reshape(*batch, -1))

    return labels, engine.bands(band, (*batch, height, planes.shape[-1]))


def _fit_textons(
    grey: Floats, bank: SeparableBank, k: int, rng: np.random.Generator, engine: Engine
) -> Floats:
    *batch, height, width = grey.shape

    def fit_on(rows: Indices) -> Floats:
        responses = arrays.empty(grey, (*batch, len(bank.mix), len(rows), width))
        engine.kernels.correlate(grey, bank, rows, responses)
        return fit_centres(_points(responses), k, rng, engine)

    count = max(_SAMPLE_ROWS, _SAMPLE_PIXELS // width)
    rows = np.arange(height)[_spread(height, count, rng)]
    centres = fit_on(rows)
    if batch or len(centres) == k or len(rows) == height:
        return centres
    # Those rows are plain, but a small object may lie between them.
    (changes,) = namespace(grey).nonzero((grey[1:] != grey[:-1]).any(1))
    more = changes[beside(grey, _spread(len(changes), count, rng))]
    return fit_on(np.union1d(rows, arrays.on_host(more))) if len(more) else centres


def _points(planes: Floats) -> Floats:
    return planes.reshape(*planes.shape[:-2], -1).mT


def _spread(population: int, count: int, rng: np.random.Generator) -> Indices:
    """One index at random from each of `count` equal stretches."""
    if population <= count:
        return np.arange(population)
    return ((np.arange(count) + rng.random(count)) * (population / count)).astype(np.intp)
