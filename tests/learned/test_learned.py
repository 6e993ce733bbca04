import json

import numpy as np
import pytest

import pbfast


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
    assert pbfast.SHIPPED_WEIGHTS.stat().st_size < 4_000_000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"about": json.dumps({"format": 3})}, "newer pbfast"),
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


def test_a_damaged_file_is_named_wherever_the_damage_lies(tmp_path, stored):
    content = (stored / "vocabulary.npz").read_bytes()
    want = pbfast.pblite(np.eye(8), vocabulary=stored / "vocabulary.npz")
    for place in range(0, len(content), 29):
        path = tmp_path / f"{place}.npz"
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x5A]) + content[place + 1 :])
        try:
            got = pbfast.pblite(np.eye(8), vocabulary=path)
        except ValueError as error:
            assert path.name in str(error)  # noqa: PT017
        else:  # a byte that means nothing, such as a date
            np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("combine", ["learned", "classic"])
def test_soft_edges_are_wide_and_have_the_threshold_at_one_half(photo_path, combine):
    thin = pbfast.pblite(photo_path, combine=combine)
    soft = pbfast.pblite(photo_path, combine=combine, thin=False)
    lines = thin > {"learned": 0.14, "classic": 0.27}[combine]
    assert (soft.shape, soft.dtype) == (thin.shape, np.float32)
    assert 0 <= soft.min() <= soft.max() <= 1
    assert np.mean(soft[lines] > 0.5) > 0.95
    assert np.sum(soft > 0.5) > 2 * lines.sum()
