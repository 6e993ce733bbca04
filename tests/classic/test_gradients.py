import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import blobs, rngs, shapes

import pbfast


def brute_force(labels, radius, orientations, pixels):
    """(orientations, pixels), by counting the labels under each mask."""
    halves = pbfast.half_discs(radius, orientations)
    distinct, numbers = np.unique(labels, return_inverse=True)
    padded = np.pad(numbers, radius, "reflect")
    values = []
    for y, x in pixels:
        window = padded[y : y + 2 * radius + 1, x : x + 2 * radius + 1]
        g, h = np.array(
            [
                [np.bincount(window[m], minlength=len(distinct)) / m.sum() for m in pair]
                for pair in halves
            ]
        ).swapaxes(0, 1)
        values.append(((g - h) ** 2 / np.maximum(g + h, 1e-30)).sum(1) / 2)
    return np.transpose(values)


def assert_equals_brute_force(labels, radii, orientations, backend):
    got = pbfast.half_disc_gradient(labels, radii, orientations, backend=backend)
    assert (got.shape, got.dtype) == ((len(radii), orientations, *labels.shape), np.float32)
    inner = np.random.default_rng(0).integers(labels.shape, size=(25, 2))
    pixels = np.array([(0, 0), np.subtract(labels.shape, 1), *inner])
    for radius, planes in zip(radii, got, strict=True):
        want = brute_force(labels, radius, orientations, pixels)
        np.testing.assert_allclose(planes[:, *pixels.T], want, atol=5e-5)


@given(st.integers(1, 30), st.integers(1, 20))
def test_the_halves_partition_the_disc_along_its_diameter(radius, orientations):
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    disc = (x * x + y * y <= radius**2) & ((x != 0) | (y != 0))
    for k, (first, second) in enumerate(pbfast.half_discs(radius, orientations)):
        np.testing.assert_array_equal(first * 1 + second, disc)
        side = y * np.cos(np.pi * k / orientations) - x * np.sin(np.pi * k / orientations)
        assert side[first].min() > -1e-9
        assert side[second].max() < 1e-9


@given(
    rngs,
    shapes,
    st.lists(st.integers(1, 30), min_size=1, max_size=3),
    st.integers(1, 12),
    st.sampled_from([1, 2, 16, 65, 300]),
    st.sampled_from([1, 4, 25]),
)
def test_gradient_equals_brute_force(backend, rng, shape, radii, orientations, count, size):
    assert_equals_brute_force(blobs(rng, shape, count, size), radii, orientations, backend)


@pytest.mark.parametrize(
    ("radius", "orientations"),
    [(24, 8), (25, 8), (26, 8), (9, 1), (144, 1), (145, 1), (300, 3), (40, 180)],
)
def test_counts_do_not_overflow_their_lanes(backend, radius, orientations):
    labels = np.zeros((2 * min(radius, 150) + 2, 5), int)
    labels[len(labels) // 2 :], labels[0, 0] = 1, 2
    assert_equals_brute_force(labels, [radius], orientations, backend)


@pytest.mark.parametrize("names", [[-7, 2**40], [0, 65535], [False, True], [3.0, 1e9]])
def test_the_labels_values_do_not_matter(backend, names):
    labels = blobs(np.random.default_rng(0), (30, 40), 2, 5)
    renamed, plain = (
        pbfast.half_disc_gradient(x, backend=backend) for x in (np.take(names, labels), labels)
    )
    np.testing.assert_allclose(renamed, plain, atol=1e-6)


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        (np.eye(4), {"radii": [0]}, "radius"),
        (np.eye(4), {"radii": [2.5]}, "radius"),
        (np.eye(4), {"radii": [10**6]}, "radius"),
        (np.eye(4), {"radii": []}, "radii"),
        (np.eye(4), {"orientations": 0}, "orientations"),
        (np.eye(4) / 2, {}, "whole numbers"),
        (np.arange(70_000).reshape(7, -1), {}, "limit is 65536"),
    ],
)
def test_bad_input_is_named(labels, options, cause):
    with pytest.raises(ValueError, match=cause):
        pbfast.half_disc_gradient(labels, **options)
