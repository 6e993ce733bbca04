import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from skimage.metrics import variation_of_information
from sklearn.metrics import rand_score

from pbfast.segmentation.merging import hierarchy
from pbfast.segmentation.scores import score_regions, score_superpixels

seeds = st.integers(0, 2**32 - 1)


def covering(labels, truth):
    ours = [labels == value for value in np.unique(labels)]
    theirs = [truth == value for value in np.unique(truth)]
    return sum(t.mean() * max((t & o).sum() / (t | o).sum() for o in ours) for t in theirs)


@given(seeds, st.integers(1, 3))
def test_scores_equal_their_definitions(seed, people):
    labels, *truths = np.random.default_rng(seed).choice([-3, 0, 1, 50], (1 + people, 6, 7))
    found = score_regions([labels], [truths])
    expected = [
        (
            covering(labels, truth),
            rand_score(truth.ravel(), labels.ravel()),
            variation_of_information(truth + 3, labels + 3).sum(),
            sum(np.bincount(truth[labels == one] + 3).max() for one in np.unique(labels)) / 42,
        )
        for truth in truths
    ]
    accuracy = score_superpixels([labels], [np.array(truths)]).accuracy
    values = found.covering.ods, found.rand_index.ods, found.variation.ods, accuracy
    assert values == pytest.approx(np.mean(expected, axis=0))


def test_a_hierarchy_scores_as_its_cuts_do():
    rng = np.random.default_rng(0)
    trees = [hierarchy(boundaries=rng.random((12, 15)) ** 2) for _ in range(2)]
    truths = [trees[0].cut(level=0.5), [trees[1].cut(level=0.3)] * 2]
    found = score_regions(trees, truths, thresholds=9)
    for i, level in enumerate(found.levels):
        cuts = score_regions([tree.cut(level=level) for tree in trees], truths)
        assert found.covering.curve[i] == pytest.approx(cuts.covering.ods)
        assert found.variation.curve[i] == pytest.approx(cuts.variation.ods)
    assert found.covering.ods < found.covering.ois == pytest.approx(1)
    assert found.variation.ods > found.variation.ois == pytest.approx(0)


def test_a_bsds_hierarchy_is_read_with_its_levels(tmp_path):
    ucm2 = np.zeros((9, 13))
    ucm2[:, 4], ucm2[:, 8] = 0.25, 0.65
    savemat(tmp_path / "tree.mat", {"ucm2": ucm2})
    truth = np.indices((4, 6))[1] >= 4
    curve = score_regions([tmp_path / "tree.mat"], [truth], thresholds=9).covering.curve
    assert curve == pytest.approx([2 / 3] * 2 + [1] * 4 + [5 / 9] * 3)


def test_recall_counts_the_borders_within_a_distance():
    columns = np.indices((5, 30))[1]
    truth, labels = columns // 10, (columns >= 12).astype(int) + (columns >= 23)
    found = score_superpixels([labels], [truth])
    assert (found.recall, found.count) == (0.5, 3)
    assert score_superpixels([labels], [truth], distance=3).recall == 1


def test_label_maps_may_be_files_of_colours_or_numbers(tmp_path):
    labels = np.indices((8, 9)).sum(0) // 4
    colors = np.array([[0, 0, 9], [0, 9, 0], [9, 0, 0], [9, 0, 9]], np.uint8)
    PIL.Image.fromarray(colors[labels]).save(tmp_path / "truth.png")
    np.save(tmp_path / "labels.npy", labels)
    assert score_regions([tmp_path / "labels.npy"], [tmp_path / "truth.png"]).covering.ods == 1


def test_ground_truth_may_be_a_bsds_file_of_several_annotators(tmp_path):
    halves = np.indices((4, 6))[1] // 3 + 1
    cells = np.array([{"Segmentation": halves}, {"Segmentation": 0 * halves}])
    savemat(tmp_path / "truth.mat", {"groundTruth": cells})
    assert score_regions([halves], [tmp_path / "truth.mat"]).covering.ods == 0.75
    savemat(tmp_path / "lines.mat", {"groundTruth": [{"Boundaries": halves}]})
    with pytest.raises(ValueError, match=r"lines\.mat: its structure has no Segmentation"):
        score_regions([halves], [tmp_path / "lines.mat"])


def test_a_truth_of_another_size_is_named():
    with pytest.raises(ValueError, match=r"image 0: it has shape \(3, 3\), but .* \(5, 5\)"):
        score_regions([np.eye(3)], [np.eye(5)])


def test_gpb_owt_ucm_gets_its_official_scores(data):
    folder = data / "BSDS500/ucm2"
    if not folder.is_dir():
        pytest.skip("BSDS500/ucm2 is absent")
    trees = sorted(folder.glob("test/*.mat"))
    found = score_regions(trees, [data / "BSDS500/groundTruth/test" / one.name for one in trees])
    measures = found.covering, found.rand_index, found.variation
    official = [
        *np.loadtxt(folder / "test_eval/eval_cover.txt")[:3],
        *np.loadtxt(folder / "test_eval/eval_RI_VOI.txt"),
    ]
    values = [value for one in measures for value in (one.level, one.ods, one.ois)]
    assert values == pytest.approx(official, abs=1e-5)
