"""Each kernel of each back end against the numpy back end, on identical inputs."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from strategies import blobs, rngs, shapes

from pbfast import arrays, backends
from pbfast.backends.protocol import SpectralBank
from pbfast.classic import convolution, gradients

SPECIFICATION = backends.choose("numpy")
FROM_THE_IMAGE = {"label_responses": (0, 2), "nearest": (0, 1)}  # else the first


def call(engine, name, arguments, out):
    """The kernel's output, or the rows of it that the kernel says it has filled."""
    data = FROM_THE_IMAGE.get(name, [0])
    given = [engine.own(a) if i in data and a is not None else a for i, a in enumerate(arguments)]
    result = engine.own(out.copy())
    with engine.active():
        filled = getattr(engine.kernels, name)(*given, result)
    return arrays.on_host(result)[:filled]


def both(engine, name, *arguments, out):
    return call(engine, name, arguments, out), call(SPECIFICATION, name, arguments, out)


def random_bank(rng, filters):
    terms, height, width = rng.integers(1, 15), *(2 * rng.integers(6, size=2) + 1)
    return convolution.separable(
        rng.normal(size=(4, height)) / height,
        rng.normal(size=(terms, width)) / width,
        rng.integers(4, size=terms),
        rng.normal(size=(filters, terms)),
    )


def band(rng, shape, dtype):
    top = int(rng.integers(shape[0]))
    return top, np.zeros((rng.integers(1, shape[0] - top + 1), shape[1]), dtype)


@given(rngs, shapes, st.booleans())
def test_color_planes(engine, rng, shape, lab):
    rgb = rng.integers(256, size=(*shape, 3), dtype=np.uint8)[..., ::-1]
    tones = rng.random((2, 256), np.float32) ** 4
    got, want = both(engine, "color_planes", rgb, tones, lab, out=np.zeros((4, *shape), "f"))
    np.testing.assert_allclose(got, want, atol=2e-5)


@given(rngs, shapes, st.integers(1, 14))
def test_correlate_on_any_rows(engine, rng, shape, filters):
    rows = rng.integers(shape[0], size=9)
    arguments = rng.random(shape, np.float32), random_bank(rng, filters), rows
    got, want = both(engine, "correlate", *arguments, out=np.zeros((filters, 9, shape[1]), "f"))
    np.testing.assert_allclose(got, want, atol=1e-5)


@given(rngs, shapes, st.integers(1, 9), st.integers(1, 6), st.integers(0, 5))
def test_correlate_blocks(engine, rng, shape, filters, frequencies, reach):
    n = 2 * frequencies
    sizes = (
        (n, n),
        (frequencies, 2 * filters, 4 * reach + 2),
        (2 * rng.integers(frequencies) + 2, n),
    )
    bank = SpectralBank(*(rng.standard_normal(size, np.float32) / n for size in sizes))
    top, rows = band(rng, shape, np.float32)
    arguments = rng.random(shape, np.float32), bank, top
    got, want = both(engine, "correlate_blocks", *arguments, out=np.array([rows] * filters))
    np.testing.assert_allclose(got, want, atol=1e-5)


@given(rngs, st.integers(1, 400), st.integers(1, 20), st.integers(1, 300), st.sampled_from("CF"))
def test_nearest_takes_the_first_of_equal_centres(engine, rng, n, dimensions, k, layout):
    points = rng.normal(size=(n, dimensions)).astype("f", order=layout)
    centres = rng.standard_normal((k, dimensions), np.float32)[np.minimum(range(k + 5), k - 1)]
    got, want = both(engine, "nearest", points, centres, out=np.zeros(n, np.uint16))
    assert got.max() < k
    assert (got != want).sum() <= 1


@given(rngs, shapes, st.integers(1, 300), st.sampled_from([1, 2, 4]))
def test_label_responses(engine, rng, shape, k, step):
    centres = rng.normal(size=(k, 5)).astype("f") / 10
    top, out = band(rng, [-(-n // step) for n in shape], np.uint16)
    plane, bank = rng.random(shape, np.float32), random_bank(rng, 5)
    got, want = both(engine, "label_responses", plane, bank, centres, step, top, out=out)
    assert (got != want).mean() <= 0.002


@given(rngs, st.integers(1, 400), st.integers(1, 20), st.integers(1, 12), st.sampled_from("CF"))
def test_seeds_and_minibatches(engine, rng, n, dimensions, k, layout):
    # Whole numbers keep the sums exact, so that rounding cannot change a choice of seed.
    points = rng.integers(20, size=(n, dimensions)).astype("f", order=layout)
    sample, draws = rng.integers(n, size=150), rng.random((k, 3), np.float32)
    got, want = both(
        engine, "seed_centres", points, sample, draws, out=np.zeros((k, dimensions), "f")
    )
    np.testing.assert_array_equal(got, want)

    points += rng.random(points.shape)
    start = rng.uniform(0, 20, (k, dimensions)).astype("f")
    got, want = both(engine, "minibatches", points, rng.integers(n, size=500), 170, 0.5, out=start)
    np.testing.assert_allclose(got, want, atol=1e-3)


@given(rngs, shapes, st.integers(1, 3))
def test_ridges(engine, rng, shape, channels):
    bank = convolution.separable(
        [[1, 2, 1], [-1, 0, 1]], [[-1, 0, 1], [1, 2, 1]], [0, 1], np.eye(2)
    )
    planes = (rng.integers(16, size=(channels, *shape)) / 64).astype("f")
    top, out = band(rng, shape, np.float32)
    got, want = both(engine, "ridges", planes, bank, 0.1, top, out=out)
    np.testing.assert_allclose(got, want, atol=1e-6)


@given(rngs, shapes, st.floats(0.1, 0.7), st.integers(1, 40))
def test_hysteresis(engine, rng, shape, density, levels):
    ridges = (rng.random(shape) * (rng.random(shape) < density)).astype("f")
    got, want = both(engine, "hysteresis", ridges, 2**-4, 2**-7, levels, out=ridges)
    np.testing.assert_allclose(got, want, atol=1e-7)


def test_hysteresis_follows_a_long_winding_chain(engine):
    ridges = np.zeros((41, 300), "f")
    ridges[::2], ridges[1::4, -1], ridges[3::4, 0] = 0.3, 0.3, 0.3
    ridges[-1, 150] = 1
    out = call(engine, "hysteresis", (ridges, 0.9, 0.2, 1), ridges)
    np.testing.assert_array_equal(out, ridges > 0)


@given(
    rngs,
    shapes,
    st.lists(st.integers(1, 28), min_size=1, max_size=3),
    st.integers(1, 9),
    st.sampled_from([1, 5, 40, 90]),
)
def test_half_discs(engine, rng, shape, radii, orientations, count):
    labels = np.array([blobs(rng, shape, k, 3) * 700 for k in (count, 16, 3)], np.uint16)
    top, out = band(rng, shape, np.float32)
    out += rng.random(out.shape) * (rng.random(out.shape) < 0.3)
    discs = gradients.outlines(tuple(radii), orientations)
    got, want = both(engine, "half_disc_product", labels, discs, top, out=out)
    np.testing.assert_allclose(got, want, atol=5e-5)

    top, rows = band(rng, shape, np.float32)
    out = np.tile(rows[:3], (len(radii), orientations, 1, 1))
    got, want = both(engine, "half_disc_gradient", labels[0], discs, top, out=out)
    np.testing.assert_allclose(got, want, atol=5e-5)

    top, rows = band(rng, [-(-n // 2) for n in shape], np.float32)
    out = np.tile(rows, (3, len(radii) * orientations, 1, 1))
    got, want = both(engine, "half_disc_grid", labels, discs, top, out=out)
    np.testing.assert_allclose(got, want, atol=5e-5)


@given(rngs, shapes)
def test_peaks(engine, rng, shape):
    values = (rng.integers(10, size=shape) / 8).astype("f")
    top, out = band(rng, shape, np.float32)
    got, want = both(engine, "peaks", values, 0.3, 0.1, top, out=out)
    np.testing.assert_array_equal(got, want)


@given(rngs, st.tuples(st.integers(1, 150), st.integers(1, 270)), st.integers(0, 4))
def test_long_lines(engine, rng, shape, reach):
    thin = (rng.random(shape) * (rng.random(shape) < 0.4)).astype("f")
    top, out = band(rng, shape, np.float32)
    got, want = both(engine, "long_lines", thin, reach, top, out=out)
    np.testing.assert_array_equal(got, want)
