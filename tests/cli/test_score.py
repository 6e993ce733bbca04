import json

import numpy as np
import PIL.Image
import pytest

import pbfast
from pbfast.figures.precision_recall import precision_recall


@pytest.fixture(autouse=True)
def draw(tmp_path):
    def draw(name, column, size=200):
        image = np.zeros((size, size), np.uint8)
        image[:, column] = 255
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(image).save(tmp_path / name)

    for name in ("maps/a.png", "maps/b.png", "truth/a.png", "truth/b/first.png"):
        draw(name, 50)
    draw("truth/b/second.png", 90)
    return draw


def test_json_holds_the_three_scores_and_nothing_else(run):
    failed, printed = run("score maps truth --json")
    assert not failed
    assert json.loads(printed) == pytest.approx({"ods": 0.8, "ois": 0.8, "ap": 0})


def test_a_subset_and_each_image_can_be_asked_for(run):
    assert json.loads(run("score maps truth --json --only a")[1])["ods"] == 1
    assert "b (recall 0.500, precision 1.000)" in run("score maps truth --per-image")[1]


def test_the_tolerance_sets_how_far_a_match_may_be(run, draw):
    draw("maps/a.png", 53)
    lines = "score maps truth --json --only a", "score maps truth --json --only a --tolerance 0.011"
    assert [json.loads(run(line)[1])["ods"] for line in lines] == [0, 1]


def test_detectors_share_a_table_and_a_plot(run, draw, tmp_path):
    draw("_$x^$/a.png", 10)
    draw("_$x^$/b.png", 10)
    _, printed = run("score maps _$x^$ truth --thresholds 5 --plot figures/pr.png")
    assert [row.split()[::4] for row in printed.splitlines()[1:]] == [
        ["0.800", "maps"],
        ["0.000", "_$x^$"],
    ]
    assert pbfast.read_image(tmp_path / "figures/pr.png").std() > 10


def test_a_name_stays_text_in_the_legend():
    score = pbfast.score([np.eye(9)], [np.eye(9)])
    (text,) = precision_recall({"_$x$": score}).axes[0].get_legend().get_texts()
    assert (text.get_text(), text.get_parse_math()) == ("_$x$ (ODS 1.000)", False)


@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [
        ("truth/c.png", 200, "no image for truth/c.png"),
        ("maps/c.png", 200, "no ground truth for maps/c.png"),
        ("maps/a.png", 199, "maps/a.png: it has shape"),
        ("maps/a.tif", 200, "maps/a.png or to maps/a.tif"),
        ("truth/a.tif", 200, "both the labels of maps/a.png"),
    ],
)
def test_files_that_do_not_pair_up_are_named(run, draw, name, size, cause):
    draw(name, 5, size)
    failed, printed = run("score maps truth")
    assert failed
    assert cause in printed


def test_a_damaged_mat_file_is_named(run, tmp_path):
    (tmp_path / "truth/a.png").rename(tmp_path / "truth/a.mat")
    assert "truth/a.mat is damaged" in run("score maps truth")[1]
