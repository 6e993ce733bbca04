import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from strategies import rngs

from pbfast.classify.data import to_float
from pbfast.classify.training import augmentation, backgrounds


def stored(rng, count, size, channels=3):
    return torch.tensor(rng.integers(256, size=(count, size, size, channels), dtype=np.uint8))


@pytest.mark.parametrize("epochs", [10, 50, 100])
def test_the_curriculum_is_the_studys_in_proportion(epochs):
    want = np.repeat([0, 0.2, 0.5, 0.8], np.array([5, 5, 20, 20]) * epochs // 50)
    assert [augmentation.probability("curriculum", e, epochs) for e in range(epochs)] == list(want)


def test_a_sample_gets_one_of_the_four_changes_or_none():
    images, where = stored(np.random.default_rng(0), 400, 8), torch.arange(400) % 2 == 0
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        got, x = (
            augmentation.paper(images, torch.arange(400), where, torch.tensor(0.25), True, True),
            to_float(images),
        )
    gains = got.sum((1, 2, 3), keepdim=True) / x.sum((1, 2, 3), keepdim=True)
    kept, mirrored, turned, scaled = (
        torch.isclose(got, other).flatten(1).all(1)
        for other in (x, x.flip(3), x.flip(2), x * gains)
    )
    assert (kept == ~where).all()
    kinds = mirrored, turned, scaled & where, ~(mirrored | turned | scaled)
    assert all(30 < kind.sum() < 70 for kind in kinds)


@given(rngs, st.integers(4, 20), st.integers(0, 9))
def test_a_view_is_a_window_on_the_mirrored_image_and_flips_alternate(rng, size, epoch):
    images, indices, every = (
        stored(rng, 6, size),
        torch.tensor([5, 0, 3]),
        torch.ones(3, dtype=bool),
    )
    reach = round(size / 4)
    padded = torch.nn.functional.pad(to_float(images[indices]), [reach] * 4, "reflect")
    windows = padded.unfold(2, size, 1).unfold(3, size, 1).movedim(1, 3).flatten(1, 2)
    views = [
        augmentation.flip_and_shift(size, indices, every, e, 1 / 4, True).of(images)
        for e in (epoch, epoch + 1)
    ]
    plain, flipped = (
        torch.stack([(windows == f(v)[:, None]).flatten(2).all(2).any(1) for v in views])
        for f in (torch.clone, lambda v: v.flip(3))
    )
    assert (plain | flipped).all()
    assert (plain[0] != plain[1]).all()


def test_a_loose_mask_keeps_the_object_and_adds_a_soft_rim():
    masks = torch.zeros(200, 1, 32, 32)
    masks[..., 12:20, 12:20] = 1
    loose = backgrounds.with_soft_rim(masks, 0.5)
    assert (loose >= masks).all()
    assert 0 < loose[..., 9, 15].max() < 1
    assert not loose[..., :8, :].any()
    assert 60 < (loose == masks).flatten(1).all(1).sum() < 140


@given(rngs, st.integers(16, 40))
def test_a_swap_keeps_each_object_and_leaves_nothing_of_its_background_or_the_other_object(
    rng, size
):
    masks = torch.zeros(5, size, size, 1, dtype=torch.uint8)
    for mask in masks:
        top, left = rng.integers(size // 3, size=2)
        mask[top : top + size // 2, left : left + size // 2] = 255
    own = torch.arange(5, dtype=torch.uint8).view(5, 1, 1, 1).expand(5, size, size, 3)
    images = torch.where(masks > 0, 100 + own, own)
    got, inside = (255 * backgrounds.swapped(images, masks)).round(), (masks > 0).expand_as(own)
    assert (got == images)[inside].all()
    assert ((got != images) & (got < 5))[~inside].all()
