from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, recall_score

import pbfast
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
