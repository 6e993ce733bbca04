"""Every way of running a network, against the NumPy back end, and that against torch's layers."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import random_inputs, random_network
from strategies import rngs

from pbfast import arrays, backends
from pbfast.backends.inference import streaming
from pbfast.convnet.architecture import Architecture, Input, Layer

SPECIFICATION = backends.choose("numpy")
sizes = st.tuples(st.integers(1, 70), st.integers(1, 150))


def probabilities(engine, network, inputs):
    sources = {
        one.name: lambda rows, columns, cells=cells: engine.own(cells[rows, columns])
        for one, cells in zip(network.architecture.inputs, inputs, strict=True)
    }
    out = engine.own(np.full(inputs[0].shape[:2], np.nan, np.float32))
    with engine.active():
        engine.run_network(network, sources, out)
    return arrays.on_host(out)


@settings(max_examples=12)
@given(rngs, sizes)
def test_floats_agree(engine, rng, shape):
    network = random_network(rng, in_bytes=False)
    inputs = random_inputs(network, shape, rng)
    got, want = (probabilities(one, network, inputs) for one in (engine, SPECIFICATION))
    np.testing.assert_allclose(got, want, atol=2e-6)


@settings(max_examples=12)
@given(rngs, sizes)
def test_bytes_differ_from_floats_by_rounding(native, rng, shape):
    network = random_network(rng, in_bytes=True)
    inputs = random_inputs(network, shape, rng)
    errors = probabilities(backends.choose(), network, inputs)
    errors -= probabilities(SPECIFICATION, network, inputs)
    assert np.abs(errors).max() < 0.03
    assert np.abs(errors).mean() < 0.006
    assert (np.abs(errors).max() > 1e-5) == bool(native.weight_limit)


@settings(max_examples=8)
@given(rngs, st.integers(65, 300), st.integers(1, 40), st.booleans(), st.integers(1, 5))
@pytest.mark.parametrize("name", ["native", "numba"])
def test_strips_and_threads_change_nothing(name, rng, height, width, in_bytes, threads):
    engine, network = backends.choose(name, 1), random_network(rng, in_bytes)
    inputs = random_inputs(network, (height, width), rng)
    whole = probabilities(engine, network, inputs)
    with (
        patch.object(streaming, "_STRIP_PIXELS", 1),
        patch("pbfast.backends.inference.native._PIXELS_A_THREAD", 1),
    ):
        streamed = probabilities(replace(engine, threads=threads), network, inputs)
    np.testing.assert_array_equal(streamed, whole)


@settings(max_examples=6)
@given(rngs, st.integers(200, 330), st.integers(200, 330))
def test_tiles_leave_no_seams(rng, height, width):
    engine, network = backends.choose(), random_network(rng, in_bytes=False)
    inputs = random_inputs(network, (height, width), rng)
    whole = probabilities(engine, network, inputs)
    with patch.object(streaming.StreamedNetwork, "tile_shape", (190, 190)):
        np.testing.assert_array_equal(probabilities(engine, network, inputs), whole)


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (Layer("logits", "nothing", 4, stride=2), "unknown map"),
        (Layer("logits", "pixels", 4, size=11, stride=2), "does not fit"),
        (Layer("logits", "pixels", 4, stride=2, add="pixels"), "does not fit"),
        (Layer("logits", "pixels", 4), "four logits at half"),
    ],
)
def test_a_table_that_cannot_run_is_named(layer, cause):
    with pytest.raises(ValueError, match=cause):
        Architecture((Input("pixels", 4, 1),), (layer,))
