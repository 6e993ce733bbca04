"""Minibatch k-means (Sculley 2010) from greedy k-means++ seeds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pbfast import arrays, backends, checks
from pbfast.arrays import Array, beside, namespace
from pbfast.backends import Engine
from pbfast.backends.protocol import MAX_LABELS, Indices

_MIN_BATCH = 512
_BATCH_PER_CENTRE = 16
_STEPS = 10
_MEMORY = 0.5  # early batches were assigned to poor centres, so their weight fades
_CANDIDATES = 3
_VALUES_A_PIXEL = 16  # for cutting a pass over the points into bands


class Fit(NamedTuple):
    centres: Array
    is_plain: NDArray[np.bool_]  # fewer than k distinct points were seen; for each set of a batch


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
        centres, _ = fit_centres(x, k, np.random.default_rng(seed), engine, effort=3)
        labels = arrays.empty(x, (len(x),), "uint16")
        engine.in_bands(lambda i: engine.kernels.nearest(x[i], centres, labels[i]), (len(x), 1))
        return centres, labels

    with engine.active():
        x, origin, scale = _conditioned(given, engine)
        x = engine.own(x)
        centres, labels = engine.with_room(cluster, len(x) * k)
    centres = arrays.dense(beside(given, filled(centres, k)) * scale + origin, "float32")
    return beside(points, centres), beside(points, arrays.dense(labels, "int32"))


def fit_centres(
    points: Array, k: int, rng: np.random.Generator, engine: Engine, effort: int = 1
) -> Fit:
    """Up to k centres for (N, D) points; fewer only if there are fewer distinct points.

    Each set of a batch gets k, but those of a plain set may miss its rare points.
    """
    *sets, n, dimensions = points.shape
    batch = effort * max(_MIN_BATCH, _BATCH_PER_CENTRE * k)
    draws = rng.random((k, _CANDIDATES * effort), np.float32)
    # Centres that are never seeded, for want of points, repeat the first point.
    first = namespace(points).broadcast_to(points[..., :1, :], (*sets, k, dimensions))
    centres = arrays.dense(arrays.copy(first), "float32")
    sample = _draw(n, batch, rng)
    found = engine.kernels.seed_centres(points, sample, draws, centres)
    while not sets and found < k:
        # The sample ran out of distinct points, so rare ones can have centres of their own.
        missed = _off_centre(points, centres[:found], sample, engine)
        if not len(missed):
            return Fit(centres[:found], np.array(True))
        more = missed[beside(points, _draw(len(missed), batch, rng))]
        sample = np.union1d(sample, arrays.on_host(more))
        found = engine.kernels.seed_centres(points, sample, draws, centres)
    steps = _STEPS * effort
    if n > batch:
        order = rng.integers(n, size=steps * batch, dtype=np.intp)
    else:
        order, batch = np.tile(sample, steps), n
    engine.kernels.minibatches(points, order, batch, _MEMORY, centres)
    return Fit(centres, np.asarray(found < k))


def filled(centres: Array, k: int) -> Array:
    """k centres, the spare ones repeating the last."""
    return centres[beside(centres, np.arange(k).clip(max=len(centres) - 1))]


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
    off[beside(points, sample)] = False
    return xp.nonzero(off)[0]
