import json
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pbfast
from pbfast.boundaries import learned


def test_the_default_is_learned_and_thin(photo_path):
    pb = pbfast.pblite(photo_path)
    np.testing.assert_array_equal(pb, pbfast.pblite(photo_path, combine="learned"))
    on = pb > 0.1
    assert np.sum(on[1:, 1:] & on[1:, :-1] & on[:-1, 1:] & on[:-1, :-1]) < on.sum() / 200


def test_learned_beats_classic_which_beats_canny(data):
    photos = sorted(data.glob("BSDS500/images/val/*.jpg"))[::5]
    truths = [data / f"BSDS500/groundTruth/val/{photo.stem}.mat" for photo in photos]
    detectors = [pbfast.canny, lambda photo: pbfast.pblite(photo, combine="classic"), pbfast.pblite]
    scores = [pbfast.score(map(detect, photos), truths, thresholds=20).ods for detect in detectors]
    assert np.diff(scores).min() > 0.02


@given(st.integers(1, 600), st.integers(1, 90), st.sampled_from([16, 48, 128]))
def test_strips_leave_no_seams(photo_path, height, width, rows):
    image = pbfast.read_image(photo_path)[:height, 200 : 200 + width]
    with patch.multiple(learned, _STRIP_PIXELS=0, _STRIP_ROWS=rows, _STRIP_BANDS=0):
        streamed = pbfast.pblite(image)
    np.testing.assert_allclose(streamed, pbfast.pblite(image), atol=2e-5)


@pytest.mark.parametrize(
    "option",
    [
        {"radii": (3, 6, 9)},
        {"orientations": 4},
        {"bank": pbfast.gabor_bank()},
        {"clusters": (32, 16, 16)},
        {"color_space": "rgb"},
    ],
)
def test_settings_that_the_weights_never_saw_are_refused(option):
    with pytest.raises(ValueError, match=rf'{next(iter(option))}.*combine="classic".*fit'):
        pbfast.pblite(np.eye(8), **option)


@pytest.mark.parametrize(
    "option", [{"canny_weight": 0.3}, {"sobel": np.eye(8)}, {"canny": np.eye(8)}]
)
def test_options_of_the_classic_formula_are_not_ignored(option):
    with pytest.raises(ValueError, match='combine="classic"'):
        pbfast.pblite(np.eye(8), **option)


def test_the_weights_own_settings_may_be_spelled_out(photo):
    spelled = pbfast.pblite(photo, bank=pbfast.filter_bank(), radii=[5, 10, 15], orientations=8)
    np.testing.assert_array_equal(spelled, pbfast.pblite(photo))


def test_the_shipped_weights_are_small():
    assert pbfast.SHIPPED_WEIGHTS.stat().st_size < 1_000_000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"about": json.dumps({"format": 2})}, "newer pbfast"),
        ({"a2.bias": np.full(16, np.nan)}, "NaN"),
        ({"a2.bias": np.zeros(3)}, "does not hold weights"),
        ({"a2.bias": np.array([print], object)}, "does not hold weights"),
    ],
)
def test_unusable_weights_are_named(tmp_path, change, cause):
    with np.load(pbfast.SHIPPED_WEIGHTS) as shipped:
        np.savez(tmp_path / "bad.npz", **dict(shipped) | change)
    with pytest.raises(ValueError, match=cause):
        pbfast.pblite(np.eye(8), weights=tmp_path / "bad.npz")
