"""Ground truth and maps in the forms in which they are published."""

import time
from io import BytesIO

import cv2
import numpy as np
import PIL.Image
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array

import pbfast
from pbfast.scoring.pairing import pairs
from pbfast.scoring.truth import annotators_mean, boundaries

Y, X = np.mgrid[:300, :300]
RADIUS = np.hypot(Y - 150, X - 160)
DISC = RADIUS < 80
(RIM,) = boundaries(DISC, regions=True)
THICK = np.uint8(np.abs(RADIUS - 80) < 1.5)


def ods(truth, pb=RIM, **options):
    return pbfast.score([pb], [truth], thresholds=3, **options).ods


def as_jpeg(picture):
    PIL.Image.fromarray(np.uint8(picture)).save(file := BytesIO(), "JPEG")
    return np.array(PIL.Image.open(file))


def people():
    """Five drew the disc, each a little differently, and one of them a line as well."""
    drawn = [boundaries(radius > RADIUS, regions=True)[0] for radius in (78, 80, 80, 81, 82)]
    drawn[0] |= Y == 20
    return drawn


MEANS = {
    "floats": lambda mean: mean,
    "8 bits": lambda mean: np.uint8(mean * 255),
    "counts": lambda mean: (mean * 5).round(),
    "on white": lambda mean: 255 - np.uint8(mean * 255),
    "JPEG": lambda mean: as_jpeg(mean * 255),
}


@pytest.mark.parametrize("form", MEANS)
def test_the_annotators_mean_scores_as_they_do(form):
    mean = MEANS[form](np.mean(people(), 0))
    for pb in (RIM, RIM | (Y == 20), Y == 20):
        assert ods(mean, pb) == pytest.approx(ods(people(), pb), abs=0.05)


def test_the_mean_of_real_annotators_scores_as_they_do(data):
    paths = sorted(data.glob("BSDS500/images/val/*.jpg"))[:6]
    maps = [pbfast.canny(path) for path in paths]
    truths = [data / f"BSDS500/groundTruth/val/{path.stem}.mat" for path in paths]
    means = [np.uint8(np.mean(boundaries(truth), 0) * 255) for truth in truths]
    exact, from_means = (pbfast.score(maps, t, thresholds=7).ods for t in (truths, means))
    assert from_means == pytest.approx(exact, abs=0.01)


def test_a_mean_gives_its_own_values_for_fitting():
    want = np.mean(people(), 0)
    for truth in (people(), np.uint8(want * 255), 1 - want):
        np.testing.assert_allclose(annotators_mean(truth, want.shape, False), want, atol=0.004)


@pytest.mark.parametrize(
    "drawing",
    [
        ~RIM,
        255 - 255 * THICK,
        np.where(RIM[..., None], (255, 0, 0), 255),
        as_jpeg(RIM * 255),
        as_jpeg(255 - 255 * THICK),
        cv2.GaussianBlur(255 * THICK, (0, 0), 1),
    ],
    ids=["black", "thick black", "red", "JPEG", "black JPEG", "soft"],
)
def test_lines_may_be_drawn_in_any_way(drawing):
    assert ods(drawing) > 0.97


def cells(*values):
    array = np.empty((1, len(values)), object)
    for i, value in enumerate(values):
        array[0, i] = value
    return array


@pytest.mark.parametrize(
    "variables",
    [
        {"groundTruth": cells({"Boundaries": THICK}, {"Boundaries": RIM})},
        {"groundTruth": {"Boundaries": RIM}},
        {"groundTruth": cells({"Segmentation": np.uint16(DISC + 1)})},
        {"groundTruth": cells(RIM, THICK)},
        {"groundTruth": THICK},
        {"edge": RIM * 1.0, "version": 2, "name": "disc"},
        {"edges": np.dstack([RIM] * 5)},
        {"edge": csc_array(RIM * 1.0)},
        {"GTcls": {"Boundaries": cells(csc_array(RIM & (X < 99)), csc_array(RIM & (X >= 99)))}},
    ],
)
def test_a_mat_file_may_hold_its_lines_in_any_way(tmp_path, variables):
    savemat(tmp_path / "truth.mat", variables)
    assert ods(tmp_path / "truth.mat") > 0.97


def test_a_mat_file_of_two_matrices_is_named(tmp_path):
    savemat(tmp_path / "truth.mat", {"first": RIM, "second": RIM})
    with pytest.raises(ValueError, match=r"truth\.mat must hold one matrix, but has first, second"):
        ods(tmp_path / "truth.mat")


def test_a_map_may_be_a_mat_file(tmp_path):
    doubled = np.zeros((601, 601))
    doubled[2::2, 2::2] = RIM
    for variables in ({"E": RIM * 0.9}, {"ucm2": doubled}):
        savemat(tmp_path / "map.mat", variables)
        assert ods(RIM, tmp_path / "map.mat") == 1


def test_a_void_rim_is_one_boundary(tmp_path):
    labels = np.where(np.abs(RADIUS - 80) < 2.5, 255, DISC * 15).astype(np.uint8)
    palette = np.zeros((256, 3), np.uint8)
    palette[15], palette[255] = (192, 128, 128), (224, 224, 192)
    indexed = PIL.Image.fromarray(labels)
    indexed.putpalette(palette.tobytes())
    indexed.save(tmp_path / "voc.png")
    for truth in (labels, palette[labels], indexed, tmp_path / "voc.png"):
        assert ods(truth, regions=True) > 0.97


def test_255_may_also_be_a_class():
    labels = np.where(DISC, 255, 128 * (X < 40))
    np.testing.assert_array_equal(
        boundaries(labels, regions=True), boundaries(labels // 100, regions=True)
    )


@pytest.mark.parametrize(
    "shades", [(0, 0, 255), (128, 0, 255), ((200, 0, 0), (0, 0, 0), (0, 200, 0))]
)
def test_a_mask_may_be_a_jpeg(shades):
    mask = np.take(shades, np.where(DISC, 2, X > 43), axis=0)
    (want,) = boundaries(mask, regions=True)
    assert ods(as_jpeg(mask), want, regions=True) > 0.95


def test_16_bits_may_hold_0_to_255_unless_other_maps_go_higher():
    pb = np.uint16(RIM * 200)
    assert ods(RIM, pb) == 1
    assert [p.f for p in pbfast.score([pb, pb * 300], [RIM, RIM]).images] == [0, 1]


def test_the_tolerance_can_be_set():
    assert [ods(Y == 100, Y == 104, tolerance=t) for t in (0.0075, 0.011)] == [0, 1]
    with pytest.raises(ValueError, match="tolerance"):
        ods(RIM, tolerance=2)


def test_a_map_that_would_take_minutes_is_refused_at_once():
    pb = np.random.default_rng(0).random((2000, 2000), np.float32) / 2
    start = time.process_time()
    with pytest.raises(ValueError, match="fewer thresholds"):
        pbfast.score([pb], [np.indices(pb.shape)[0] % 20 == 0])
    assert time.process_time() - start < 5


def test_spare_labels_are_counted_or_refused(tmp_path, caplog):
    for name in ("images/a.png", "truth/a.npy", "truth/b.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    folders = tmp_path / "images", tmp_path / "truth"
    assert pairs(*folders, spare_labels=True) == {folders[0] / "a.png": [folders[1] / "a.npy"]}
    assert "labels that have no image (1)" in caplog.text
    with pytest.raises(ValueError, match="no image for"):
        pairs(*folders)
