"""Minibatch k-means (Sculley 2010) from greedy k-means++ seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pbfast import arrays, backends, checks
from pbfast.arrays import Array, namespace, to_device_of
from pbfast.backends import Engine
from pbfast.backends.protocol import MAX_LABELS, Floats, Indices

_MIN_BATCH = 512
_BATCH_PER_CENTRE = 16
_STEPS = 10
_MEMORY = 0.5  # early batches were assigned to poor centres, so their weight fades
_CANDIDATES = 3
_FAR = 1e9  # from every pixel's values
_VALUES_A_PIXEL = 16  # for cutting a pass over the points into bands


class Fit(NamedTuple):
    centres: Array
    is_plain: NDArray[np.bool_]  # for each set of points, whether its sample ran out of new ones


def kmeans(
    points: ArrayLike,
    k: int,
    *,
    seed: int = 0,
    backend: str | None = None,
    threads: int | None = None,
) -> tuple[Array, Array]:
    """Cluster (N, D) points, or N numbers: float32 (k, D) centres and int32 (N,) labels.

    With fewer than k distinct points, the spare centres repeat the last and label nothing.
    """
    engine = backends.choose(backend, threads, data=points)
    given = engine.own_if_exact(checks.real_array(points, "points", [1, 2]))
    given = given.reshape(len(given), -1)
    k = checks.integer(k, "k", 1, MAX_LABELS)
    seed = checks.integer(seed, "seed", 0)

    def cluster(engine: Engine) -> tuple[Array, Array]:
        centres = fit_centres(x, k, np.random.default_rng(seed), engine, effort=3)
        labels = arrays.empty(x, (len(x),), "uint16")
        engine.in_bands(lambda i: engine.kernels.nearest(x[i], centres, labels[i]), (len(x), 1))
        return centres, labels

    with engine.active():
        x, origin, scale = _conditioned(given, engine)
        x = engine.own(x)
        centres, labels = engine.with_room(cluster, len(x) * k)
    centres = arrays.dense(to_device_of(given, filled(centres, k)) * scale + origin, "float32")
    return to_device_of(points, centres), to_device_of(points, arrays.dense(labels, "int32"))


def fit_centres(
    points: Array, k: int, rng: np.random.Generator, engine: Engine, effort: int = 1
) -> Array:
    """Up to k centres for (N, D) points; fewer only if there are fewer distinct points."""
    draws, sample = _for_seeds(len(points), k, rng, effort)
    centres = arrays.empty(points, (k, points.shape[1]))
    while (found := engine.kernels.seed_centres(points, sample, draws, centres)) < k:
        # The sample ran out of distinct points, so rare ones can have centres of their own.
        missed = _off_centre(points, centres[:found], sample, engine)
        if not len(missed):
            return centres[:found]
        more = missed[to_device_of(points, _draw(len(missed), _batch_size(k, effort), rng))]
        sample = np.union1d(sample, arrays.on_host(more))
    batches = _for_batches(len(points), k, sample, rng, effort)
    engine.kernels.minibatches(points, batches.ravel(), batches.shape[1], _MEMORY, centres)
    return centres


def fit_side_by_side(
    tasks: Sequence[tuple[Array, int, np.random.Generator]], engine: Engine
) -> list[Fit]:
    """`fit_centres` for several tensors of (sets, N, D) points at once, in the steps of one.

    A GPU's time goes into the number of steps. Padding gives all tasks one shape, and changes no
    result. Rare points are not sought, so the centres of a plain set may miss them.
    """
    example = tasks[0][0]
    xp, sets = namespace(example), len(example)
    most = max(k for _, k, _ in tasks)
    dimensions = max(points.shape[2] for points, _, _ in tasks)
    size = min(_batch_size(most), max(points.shape[1] for points, _, _ in tasks))

    draws = np.zeros((most, len(tasks), sets, _CANDIDATES), np.float32)
    samples = example.new_zeros(len(tasks), sets, size, dimensions)
    batches = example.new_zeros(len(tasks), sets, _STEPS, size, dimensions)
    for i, (points, k, rng) in enumerate(tasks):
        _, n, own = points.shape
        own_draws, sample = _for_seeds(n, k, rng)
        order = _for_batches(n, k, sample, rng)
        draws[:k, i] = own_draws[:, None]
        # Copies of the first seed are never drawn, and far points go to a far centre.
        padded = np.pad(sample, (0, size - len(sample)), constant_values=sample[0])
        samples[i, ..., :own] = points[:, to_device_of(points, padded)]
        batches[i, :, :, : len(sample), :own] = points[:, to_device_of(points, order)]
        batches[i, :, :, len(sample) :] = _FAR

    centres = xp.concat([samples[..., :1, :]] * (most + 1), axis=-2)
    shares, seeds = draws.reshape(most, -1, _CANDIDATES), centres[..., :most, :]
    found = engine.kernels.seed_centres(samples, np.arange(size), shares, seeds)
    for i, (_, k, _) in enumerate(tasks):
        centres[i, :, k:] = _FAR
    in_order = np.arange(_STEPS * size)
    engine.kernels.minibatches(batches.flatten(2, 3), in_order, size, _MEMORY, centres)
    return [
        Fit(centres[i, :, :k, : points.shape[2]], found[i] < k)
        for i, (points, k, _) in enumerate(tasks)
    ]


def _batch_size(k: int, effort: int = 1) -> int:
    return effort * max(_MIN_BATCH, _BATCH_PER_CENTRE * k)


def _for_seeds(n: int, k: int, rng: np.random.Generator, effort: int = 1) -> tuple[Floats, Indices]:
    """A uniform number for each candidate for each seed, and the sample to draw them from."""
    return rng.random((k, _CANDIDATES * effort), np.float32), _draw(n, _batch_size(k, effort), rng)


def _for_batches(
    n: int, k: int, sample: Indices, rng: np.random.Generator, effort: int = 1
) -> Indices:
    """(steps, batch): the points of each batch."""
    steps, batch = _STEPS * effort, _batch_size(k, effort)
    if n <= batch:
        return np.tile(sample, (steps, 1))
    return rng.integers(n, size=(steps, batch), dtype=np.intp)


def filled(centres: Array, k: int) -> Array:
    """k centres, the spare ones repeating the last."""
    return centres[to_device_of(centres, np.arange(k).clip(max=len(centres) - 1))]


def _conditioned(points: Array, engine: Engine) -> tuple[Array, Array, float]:
    """As float32, less an origin and over a scale.

    Squared distances must fit float32, and an offset must not use up its digits.
    """
    ends: list[float] = []
    work = len(points), -(-points.shape[1] // _VALUES_A_PIXEL)
    engine.in_bands(lambda part: ends.extend(checks.extent(points[part], "points")), work)
    span = max(ends) - min(ends)
    usable = arrays.is_tensor(points) or (points.flags.aligned and points.dtype.isnative)
    if usable and arrays.dtype_name(points) == "float32" and 1e-9 < span < 1e9:
        return points, 0.0, 1.0
    origin, scale = arrays.widened(points[0]), float(2.0 ** np.frexp(span)[1])
    x = arrays.empty(points, tuple(points.shape))

    def convert(part: slice) -> None:
        moved = points[part] - origin
        moved /= scale
        x[part] = moved

    engine.in_bands(convert, work)
    return x, origin, scale


def _draw(population: int, size: int, rng: np.random.Generator) -> Indices:
    """`size` random indices, or all of them where there are no more than that."""
    if population <= size:
        return rng.permutation(population)
    return rng.integers(population, size=size, dtype=np.intp)


def _off_centre(points: Array, centres: Array, sample: Indices, engine: Engine) -> Array:
    """The points, apart from the sample, that differ from every centre."""
    xp, off = namespace(points), arrays.empty(points, (len(points),), "bool")

    def compare(part: slice) -> None:
        labels = arrays.empty(points, (part.stop - part.start,), "uint16")
        engine.kernels.nearest(points[part], centres, labels)
        off[part] = (xp.take(centres.T, labels, axis=1) != points[part].T).any(0)

    engine.in_bands(compare, (len(points), 1))
    off[to_device_of(points, sample)] = False
    return xp.nonzero(off)[0]
