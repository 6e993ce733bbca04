from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from strategies import rngs

import pbfast
from pbfast import backends
from pbfast.boundaries import learned, weights
from pbfast.boundaries.layers import map_shapes
from pbfast.fitting import augment, model


@given(rngs, st.integers(1, 70), st.integers(1, 70))
def test_the_kernels_compute_what_torch_trains(backend, rng, height, width):
    shipped = weights.load(None)
    network = model.Network(shipped.settings)
    network.start_from(shipped)
    shapes, engine = map_shapes(24, height, width), backends.choose(backend)
    inputs = {name: rng.random(shapes[name], np.float32) for name in ("edges", "gradients")}
    want = network({name: torch.tensor(x)[None] for name, x in inputs.items()})[0].detach()

    def copy(values, top, out, engine):
        out[...] = engine.own(values)
        return []

    sources = {name: partial(copy, values) for name, values in inputs.items()}
    ((_, blocks),) = learned.logits(sources, shipped, engine.own(inputs["edges"][0]), engine)
    got = torch.pixel_shuffle(torch.as_tensor(blocks), 2)[0, :height, :width]
    np.testing.assert_allclose(got, want, atol=1e-4 * want.abs().max().item())


@given(rngs)
def test_a_view_moves_the_boundaries_with_the_photo(rng):
    rgb, lines = np.zeros((300, 400, 3), np.uint8), np.zeros((300, 400), np.float32)
    rgb[::50], lines[::50] = 255, 1
    view = augment.view(rgb, lines, rng)
    assert view.target.max() > 0.8
    assert view.target[view.rgb.mean(2) > 0.6 * view.rgb.mean(2).max()].min() > 0.6


def test_fitting_learns_which_boundaries_a_user_wants():
    """Light squares are labelled, and dark ones are not."""
    image, labels = np.full((320, 320, 3), 128, np.uint8), np.zeros((320, 320), int)
    for y, x in np.ndindex(4, 4):
        place = np.s_[20 + 80 * y : 60 + 80 * y, 20 + 80 * x : 60 + 80 * x]
        image[place], labels[place] = ((250, 200, 200), 1) if (x + y) % 2 else ((0, 60, 0), 0)
    fitted = pbfast.fit([image], [labels], regions=True, steps=40, start=pbfast.SHIPPED_WEIGHTS)
    before, after = (
        pbfast.score([pbfast.pblite(image, weights=w)], [labels], regions=True).ods
        for w in (None, fitted)
    )
    assert before < 0.9 < after


def test_a_users_bank_is_stored_with_the_weights(tmp_path, photo):
    bank = pbfast.dog_bank([1, 2], 4, 11)
    pbfast.fit([photo], [np.eye(150, 128)], steps=1, bank=bank).save(tmp_path / "w")
    want = pbfast.stages(photo, combine="classic", bank=bank).textons
    np.testing.assert_array_equal(pbfast.stages(photo, weights=tmp_path / "w").textons, want)
    with pytest.raises(ValueError, match="bank"):
        pbfast.pblite(photo, weights=tmp_path / "w", bank=pbfast.filter_bank())


def test_the_seed_decides_the_weights(photo):
    first, again, other = (
        pbfast.fit([photo], [np.eye(150, 128)], steps=2, seed=seed).layers["a2"][0]
        for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()
