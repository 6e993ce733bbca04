import csv
import shutil
import subprocess
import sys

import pytest
from outputs import files

import pbfast


def test_train_predict_and_report_keep_users_text_as_text(run, own_shapes, tmp_path):
    for part in ("train", "test"):
        (own_shapes / part / "images/bar").rename(own_shapes / part / "images/=$\\x$")
    failed, printed = run("train simple --data shapes -o runs/$\\y$|<b> --epochs 15 --size 32")
    assert (failed, printed[:27]) == (False, "test 100.00%, train 100.00%")
    shutil.copy(own_shapes / "test/images/disc/0.png", "@a,b.png")
    (tmp_path / "cut.png").touch()
    failed, printed = run("predict runs/$\\y$|<b> @a,b.png cut.png shapes/test/images")
    *table, complaint = printed.splitlines()
    rows = list(csv.reader(table))
    assert failed
    assert "cut.png" in complaint
    assert rows[0] == ["path", "label", "confidence"]
    assert rows[1][:2] == ["./@a,b.png", "disc"]
    assert [row[1] for row in rows[2:]] == ["'=$\\x$"] * 4 + ["disc"] * 4

    (tmp_path / "out").mkdir()
    (tmp_path / "out/loss.png").write_text("mine")
    for _ in range(2):
        assert not run("report runs/$\\y$|<b> -o out")[0]
    figures = "loss", "loss.2", "accuracy", "$-y$|<b>-confusion", "augmentation", "simple-network"
    assert files(tmp_path / "out") == {"report.md", *(f"{name}.png" for name in figures)}
    assert r"| \$\\y\$\|\<b\> | simple" in (tmp_path / "out/report.md").read_text()


def test_split_without_data_leaves_examples_for_gradcam(run, tmp_path):
    assert not run("split -o ir --epochs 3 --limit 30 --method masked")[0]
    assert not run("train simple --data ir/examples -o plain --epochs 1 --lr 0.01")[0]
    failed, printed = run(
        "gradcam ir plain --images ir/examples/images -o cams --masks ir/examples/masks"
    )
    assert not failed
    assert len(files(tmp_path / "cams")) == 13
    assert "ir: gradcam in mask" in printed
    assert "swapped accuracy" in printed
    assert "Swapped backgrounds" in run("report ir plain -o report")[1]
    assert pbfast.read_image("ir/examples/images/apc/0.png").dtype == "uint16"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train alexnet --data . -o run", "'fastnet'"),
        ("train fastnet --data absent -o run", "--download"),
        ("train fastnet --data . -o run", "<class>/*"),
        ("train fastnet --data . -o run --device cuda:99", "not available"),
        ("predict . a.png", "not a run of pbfast"),
        ("gradcam run a.png -o out", "--images"),
        ("gradcam run --images a.png --mask m -o out", "no such option: --mask"),
    ],
)
def test_a_mistake_gets_one_line(run, line, cause):
    failed, printed = run(line)
    assert failed
    assert cause in printed
    assert "\n" not in printed


def test_without_torch_the_extra_is_named():
    code = "import sys; sys.modules['torch'] = None; from pbfast.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "split", "-o", "run"], capture_output=True, text=True
    )
    assert done.stderr.count("\n") == 1
    assert "pip install 'pbfast[torch]'" in done.stderr
