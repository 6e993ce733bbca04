from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, recall_score

import pbfast
from pbfast.classify.runs import tables
from pbfast.figures import heat, learning


@pytest.fixture(scope="module")
def data():
    """Its test images are mostly of one class."""
    whole = pbfast.infrared(60, 45)
    kept = (whole.test.labels == 0).index_fill(0, whole.test.labels.new_tensor(range(9)), True)
    return replace(whole, test=whole.test[kept])


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    return pbfast.split(
        data, tmp_path_factory.mktemp("run"), method="split-swap", epochs=4, validation=0.2
    )


def test_recall_and_balanced_accuracy_are_scikit_learns(run, data, tmp_path):
    predicted = run.classifier().logits(data.test.images).argmax(1)
    recalls = 100 * recall_score(data.test.labels, predicted, average=None)
    balanced = 100 * balanced_accuracy_score(data.test.labels, predicted)
    assert run.summary["test_recall"] == pytest.approx(
        dict(zip(data.classes, recalls, strict=True))
    )
    assert run.summary["test_balanced_accuracy"] == pytest.approx(balanced)
    assert balanced != pytest.approx(run.summary["test_accuracy"])


def test_the_kept_mistakes_are_the_most_confident(run, data):
    confidences, predicted = run.classifier().logits(data.test.images).softmax(1).max(1)
    wrong = sorted(confidences[predicted != data.test.labels].tolist(), reverse=True)
    assert wrong
    assert run.samples["mistake_confidences"].tolist() == pytest.approx(wrong[:18])


@given(st.integers(1, 500), st.floats(0, 1))
def test_an_interval_is_scipys(count, share):
    right = round(share * count)
    want = binomtest(right, count).proportion_ci(method="wilson")
    got = tables.interval([100 * right / count], [count]).strip("()").split(" to ")
    assert list(map(float, got)) == pytest.approx([100 * want.low, 100 * want.high], abs=0.06)


def test_the_interval_of_a_balanced_accuracy_mostly_holds_the_true_one():
    rng, counts, truth = np.random.default_rng(0), np.array([200, 30, 12]), [0.9, 0.7, 0.5]
    trials = 100 * rng.binomial(counts, truth, (500, 3)) / counts
    bounds = np.float32([tables.interval(x, counts).strip("()").split(" to ") for x in trials])
    assert np.mean((bounds[:, 0] < 70) & (bounds[:, 1] > 70)) == pytest.approx(0.95, abs=0.025)


def test_every_accuracy_has_an_interval(run):
    headings, _, cells = (line.split("|") for line in tables.table({"a": run}).splitlines())
    with_interval = [
        h.split(",")[0].strip() for h, c in zip(headings, cells, strict=True) if " to " in c
    ]
    assert len(with_interval) == 7
    assert {"Train", "Validation", "Test", "Balanced", "Swapped backgrounds"} < set(with_interval)


def test_the_report_names_the_files_of_mistakes_as_text(own_shapes, tmp_path):
    wrong = own_shapes / "test/images/bar/$a$|<b>.png"
    (own_shapes / "test/images/disc/2.png").rename(wrong)
    run = pbfast.train("simple", own_shapes, tmp_path / "run", epochs=15, second_runs=False)
    page = pbfast.report(run, tmp_path / "report").read_text()
    (row,) = (line for line in page.splitlines() if "/test/images/" in line)
    assert row.startswith(f"| {tables.escaped(str(wrong))} | bar  | disc ")


def test_curves_show_validation_and_name_each_phase(run):
    figure = learning.curves({"a": run.metrics}, "accuracy")
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert labels == ["a: primary, on masked images", "a: match and tune"]
    (panel,) = (axes for axes in figure.axes if axes.get_title() == "Validation images")
    assert panel.lines[-1].get_ydata()[-1] == run.summary["validation_accuracy"]


def test_an_edited_report_stays_and_figures_come_as_asked(run, tmp_path):
    page = pbfast.report(run, tmp_path, format="svg")
    assert b"<svg" in (tmp_path / f"{run.path.name}-mistakes.svg").read_bytes()
    page.write_text(edited := "My notes\n" + page.read_text())
    assert pbfast.report(run, tmp_path, format="pdf").name == "report.2.md"
    assert page.read_text() == edited
    assert (tmp_path / "augmentation.pdf").read_bytes().startswith(b"%PDF")


def test_a_caption_is_whole_and_covers_no_picture():
    caption = "American Staffordshire Terrier, a puppy of it 87%"
    photo = heat.photo(np.zeros((20, 20, 3), np.uint8), "a.jpg")
    row = [photo, heat.overlay(photo, np.eye(20, dtype=np.float32), caption, None, masked=False)]
    figure = heat.side_by_side(["run"], [row, row])
    figure.draw_without_rendering()
    label = figure.axes[1].xaxis.label
    assert label.get_text().split() == caption.split()
    assert not any(label.get_window_extent().overlaps(axes.bbox) for axes in figure.axes)
