import numpy as np
import PIL.Image
import pytest
import scipy.io
from scipy import ndimage

import pbfast


def line(column, strength=1.0):
    image = np.zeros((200, 200))
    image[:, column] = strength
    return image


@pytest.mark.parametrize(("name", "thresholds"), [("five", 5), ("gpb-owt-ucm", 99)])
def test_scores_are_the_official_ones(data, name, thresholds):
    folder = data / "bsds-reference" / name
    maps = sorted(folder.glob("maps/*.png"))
    truths = [next(data.glob(f"BSDS500/groundTruth/*/{path.stem}.mat")) for path in maps]
    got = pbfast.score(maps, truths, thresholds=thresholds)
    official = np.loadtxt(folder / "eval_bdry.txt")
    np.testing.assert_allclose([got.ods, got.ois, got.ap], official[[3, 6, 7]], atol=0.001)
    np.testing.assert_allclose(
        got.curve.f, np.loadtxt(folder / "eval_bdry_thr.txt")[:, 3], atol=0.002
    )
    each = np.loadtxt(folder / "eval_bdry_img.txt")[:, 4]
    np.testing.assert_allclose([point.f for point in got.images], each, atol=0.005)


def test_a_match_may_be_off_by_the_tolerance_and_no_more():
    assert [pbfast.score([line(50 + off)], [[line(50)]]).ods for off in (2, 3)] == [1, 0]


def test_ois_lets_each_image_choose_its_threshold():
    maps = [line(50, 0.9) + line(90, 0.6), line(50, 0.4) + line(90, 0.2)]
    got = pbfast.score(maps, [line(50)] * 2)
    assert (got.ods, got.ois) == pytest.approx((0.8, 1))


def test_empty_and_short_curves_have_a_score():
    empty = pbfast.score([line(0, 0)], [line(50)])
    assert (empty.ods, empty.ois, empty.ap) == (0, 0, 0)
    short = pbfast.score([line(50, 0.5)], [line([20, 50, 80, 110])])
    assert (short.ods, short.ap) == pytest.approx((0.4, 0.13))


def test_every_form_of_ground_truth_scores_alike(tmp_path):
    first, second = line(50).astype(np.uint8), line(90).astype(np.uint8)
    cells = np.array([[{"Boundaries": first}, {"Boundaries": second}]], object)
    scipy.io.savemat(tmp_path / "truth.mat", {"groundTruth": cells})
    PIL.Image.fromarray(first * 255).convert("RGB").save(tmp_path / "first.png")
    PIL.Image.fromarray(second).save(tmp_path / "second.png")
    forms = [
        [first, second],
        np.array([first, second], bool),
        tmp_path / "truth.mat",
        [tmp_path / "first.png", str(tmp_path / "second.png")],
    ]
    assert [pbfast.score([line(50)], [form]).ods for form in forms] == pytest.approx([2 / 3] * 4)
    assert pbfast.score([line(50)], [line([49, 50, 51])]).ods > 0.99
    assert pbfast.score([line(50)], [line(range(50), 7)], regions=True).ods == 1


def test_every_scale_of_a_map_scores_alike():
    pb = line(50) + line(90, 0.2)
    forms = [pb, pb * 1.0000001, pb * 255, np.uint8(pb * 255), (pb * 65535).astype(">u2")]
    curves = [pbfast.score([form], [line(50)]).curve.precision for form in forms]
    assert np.ptp(curves, 0).max() == 0


def test_suppression_separates_thick_ridges():
    truth = line([50, 58])
    thick = ndimage.gaussian_filter(truth, 3.2) * 6
    raw, thin = (
        pbfast.score([thick], [truth], thresholds=1, suppress=s).ods for s in (False, True)
    )
    assert (raw, thin) == (0, 1)


@pytest.mark.parametrize(
    ("maps", "truths", "cause"),
    [
        ([1 - line(5)], [line(5)], "image 0: the map is mostly white"),
        ([line(5)], [line(range(60))], "regions=True"),
        ([line(5), line(5)[1:]], [line(5)] * 2, "image 1: it has shape"),
        ([line(5)], [line(5)] * 2, "1 images, and ground truth for 2"),
        ([line(5)], [[]], "no ground truth"),
        ([line(5, np.nan)], [line(5)], "NaN"),
        ([line(5, 1.7)], [line(5)], "must lie in 0-1"),
        ("maps", "truth", "give lists"),
    ],
)
def test_bad_input_is_named(maps, truths, cause):
    with pytest.raises(ValueError, match=cause):
        pbfast.score(maps, truths)
