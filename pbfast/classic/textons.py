"""Step 2: the texton, brightness and colour maps of (4, H, W) planes, the first of them grey."""

from typing import Protocol

import numpy as np

from pbfast import arrays, checks
from pbfast.arrays import Array, constant, namespace, to_device_of
from pbfast.backends import Engine
from pbfast.backends.protocol import Indices, SeparableBank
from pbfast.classic.clustering import filled, fit_centres, fit_side_by_side
from pbfast.classic.settings import COLOR_SPACES, Settings

TEXTONS = 0
BRIGHTNESS = 1
COLOR = 2
MAPS = TEXTONS, BRIGHTNESS, COLOR
_CHANNELS = {BRIGHTNESS: slice(0, 1), COLOR: slice(1, 4)}

# Textons are fitted on whole rows, which cost far less to filter than scattered pixels.
_SAMPLE_ROWS = 32
_SAMPLE_PIXELS = 8192
_MOST_PIXELS = 1 << 18  # so a very wide picture gives fewer rows

_ENCODED = np.arange(256) / 255
_LINEAR = np.where(_ENCODED > 0.04045, ((_ENCODED + 0.055) / 1.055) ** 2.4, _ENCODED / 12.92)
# In both spaces, black and white are 1 apart.
TONES = {
    "lab": np.array([_ENCODED, _LINEAR], np.float32),
    "rgb": np.array([_ENCODED, _ENCODED / 3**0.5], np.float32),
}

Centres = list[Array]  # (labels, dimensions) for each map


class Words(Protocol):
    """A vocabulary, as far as labelling needs it."""

    @property
    def bank(self) -> SeparableBank: ...
    @property
    def centres(self) -> Centres: ...


def color_planes(pixels: Array, color_space: str, engine: Engine) -> Array:
    """(..., 4, H, W) from uint8 (..., H, W, 3), as it is: grey in [0, 1], then three colours."""
    *batch, height, width, _ = pixels.shape
    table = TONES[checks.one_of(color_space, COLOR_SPACES, "color_space")]
    planes = arrays.empty(pixels, (*batch, 4, height, width))

    def band(rows: slice) -> None:
        lab = color_space == "lab"
        engine.kernels.color_planes(pixels[..., rows, :, :], table, lab, planes[..., rows, :])

    engine.in_shares(band, pixels.shape[:-1])
    return planes


def words(
    planes: Array, settings: Settings, vocabulary: Words | None, seed: int, engine: Engine
) -> tuple[SeparableBank, Centres]:
    """The filters and the centres of a vocabulary, or else those of k-means on this picture."""
    if vocabulary:
        return vocabulary.bank, vocabulary.centres
    bank = settings.projection()
    return bank, fit(planes, bank, settings.clusters, seed, engine)


def fit(
    planes: Array, bank: SeparableBank, clusters: tuple[int, ...], seed: int, engine: Engine
) -> Centres:
    """k-means on the filters' responses, on the grey values and on the colours."""
    if arrays.is_tensor(planes):
        return _fit_tensors(planes, bank, clusters, seed, engine)
    return engine.map(lambda which: _fit_map(planes, which, bank, clusters, seed, engine), MAPS)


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


def _fit_map(
    planes: Array,
    which: int,
    bank: SeparableBank,
    clusters: tuple[int, ...],
    seed: int,
    engine: Engine,
) -> Array:
    rng, k = np.random.default_rng((seed, which)), clusters[which]
    if which == TEXTONS:
        return _fit_textons(planes[0], bank, k, rng, engine)
    return fit_centres(_points(planes[_CHANNELS[which]]), k, rng, engine)


def _fit_tensors(
    planes: Array, bank: SeparableBank, clusters: tuple[int, ...], seed: int, engine: Engine
) -> Centres:
    """All maps of all images at once."""
    images = planes.reshape(-1, *planes.shape[-3:])
    rngs = [np.random.default_rng((seed, which)) for which in MAPS]
    rows = _sampled_rows(planes.shape, np.arange(planes.shape[-2]), rngs[TEXTONS])
    points = [_responses(images[:, 0], bank, rows, engine)]
    points += [_points(images[:, channels]) for channels in _CHANNELS.values()]
    fits = fit_side_by_side(list(zip(points, clusters, rngs, strict=True)), engine)
    if any(is_plain.any() for _, is_plain in fits):
        # A plain image needs a search of its own for rare values, which a flat one lacks.
        is_varied = arrays.on_host((images != images[..., :1, :1]).flatten(1).any(1) * 1)
        for which, (centres, is_plain) in enumerate(fits):
            for i in np.flatnonzero(is_plain & is_varied):
                own = _fit_map(images[i], which, bank, clusters, seed, engine)
                centres[i] = filled(own, clusters[which])
    return [centres if planes.ndim == 4 else centres[0] for centres, _ in fits]


def _fit_textons(
    grey: Array, bank: SeparableBank, k: int, rng: np.random.Generator, engine: Engine
) -> Array:
    rows = _sampled_rows(grey.shape, np.arange(len(grey)), rng)
    centres = fit_centres(_responses(grey, bank, rows, engine), k, rng, engine)
    if len(centres) == k or len(rows) == len(grey):
        return centres
    # Those rows are plain, but a small object may lie between them.
    (changes,) = namespace(grey).nonzero((grey[1:] != grey[:-1]).any(1))
    if not len(changes):
        return centres
    rows = np.union1d(rows, _sampled_rows(grey.shape, changes, rng))
    return fit_centres(_responses(grey, bank, rows, engine), k, rng, engine)


def _sampled_rows(shape: tuple[int, ...], rows: Array, rng: np.random.Generator) -> Indices:
    """Enough of these rows of an image of (..., H, W)."""
    count = max(_SAMPLE_ROWS, _SAMPLE_PIXELS // shape[-1])
    count = min(count, max(_MOST_PIXELS // shape[-1], 1))
    return arrays.on_host(rows[to_device_of(rows, _spread(len(rows), count, rng))])


def _responses(grey: Array, bank: SeparableBank, rows: Indices, engine: Engine) -> Array:
    """As (..., points, filters)."""
    *batch, _, width = grey.shape
    responses = arrays.empty(grey, (*batch, len(bank.mix), len(rows), width))
    engine.kernels.correlate(grey, bank, rows, responses)
    return _points(responses)


def _points(planes: Array) -> Array:
    return planes.reshape(*planes.shape[:-2], -1).mT


def _spread(population: int, count: int, rng: np.random.Generator) -> Indices:
    """One index at random from each of `count` equal stretches."""
    if population <= count:
        return np.arange(population)
    return ((np.arange(count) + rng.random(count)) * (population / count)).astype(np.intp)
