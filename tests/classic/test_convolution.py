import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from strategies import rngs, shapes

import pbfast


def assert_equals_scipy(grey, filters, backend):
    got = pbfast.correlate(grey, filters, backend=backend)
    want = [ndimage.correlate(grey.astype(float), f.astype(float), mode="mirror") for f in filters]
    assert got.dtype == np.float32
    largest = np.abs(grey).max() * np.abs(filters).sum((1, 2)).max()
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-6 * largest)


@given(rngs, shapes, st.tuples(st.integers(1, 8), st.integers(1, 12), st.integers(1, 12)))
def test_any_filters_give_what_scipy_gives(backend, rng, shape, bank_shape):
    assert_equals_scipy(rng.normal(size=shape), rng.normal(size=bank_shape), backend)


def test_the_default_bank_gives_what_scipy_gives(backend, photo):
    assert_equals_scipy(photo[40:70, 40:75, 1], pbfast.filter_bank(), backend)


def test_a_bank_changed_in_place_is_not_served_from_the_cache():
    filters = np.ones((1, 1, 1), np.float32)
    pbfast.correlate(np.ones((2, 2)), filters)
    filters *= 0
    assert not pbfast.correlate(np.ones((2, 2)), filters).any()


@pytest.mark.parametrize(
    ("grey", "filters", "cause"),
    [
        (np.ones((4, 4, 3)), np.ones((3, 3)), "grey must have 2 dimensions"),
        (np.ones((4, 4)), np.ones((0, 3, 3)), "filters is empty"),
        (np.ones((4, 4)), np.full((3, 3), np.nan), "filters contains NaN"),
        (np.full((4, 4), 1e300), np.ones((3, 3)), "range of float32"),
    ],
)
def test_bad_input_is_named(grey, filters, cause):
    with pytest.raises(ValueError, match=cause):
        pbfast.correlate(grey, filters)
