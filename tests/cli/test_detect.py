import json
import os
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
import tifffile
from outputs import assert_shows, files

import pbfast


def test_a_folder_keeps_its_layout_and_ignores_what_is_no_image(run, save, tmp_path, photo):
    save("in/a.JPG", "in/sub/b ü.v2.png")
    save("in/really_png.jpg", format="PNG")
    for junk in ("Thumbs.db", "._a.jpg", "notes.txt", "paper.pdf"):
        (tmp_path / "in" / junk).write_text("junk")
    failed, printed = run("detect in -o out")
    assert not failed
    assert printed.splitlines() == [
        "3 of 3 done: out",
        "pbfast: passed over other files in in: 1 .db, 1 .txt, 1 .pdf",
    ]
    assert files(tmp_path / "out") == {"a.png", "sub/b ü.v2.png", "really_png.png"}
    assert_shows(tmp_path / "out/really_png.png", pbfast.pblite(photo))


def test_options_and_baselines_reach_pblite(run, save, tmp_path, photo):
    save("a.png", "maps/a.tif")
    failed, _ = run(
        "detect a.png -o out --combine classic --radii 2,6 --clusters 9,4,5 --orientations 4 "
        "--seed 3 --color-space rgb --canny-weight 0.3 --sobel maps --backend numpy --threads 1"
    )
    assert not failed
    want = pbfast.pblite(
        photo, combine="classic", radii=(2, 6), clusters=(9, 4, 5), orientations=4, seed=3,
        color_space="rgb", canny_weight=0.3, sobel=photo, backend="numpy",
    )  # fmt: skip
    assert_shows(tmp_path / "out/a.png", want, 0.27)


def test_equal_names_do_not_collide(run, save, tmp_path):
    save("x/a.jpg", "x/a.png", "x/b.jpg", "y/b.jpg", "y/c.jpg")
    run("detect x y x/b.jpg -o out")
    assert files(tmp_path / "out") == {"a.jpg.png", "a.png.png", "x/b.png", "y/b.png", "c.png"}


@pytest.mark.parametrize(
    ("out", "results"), [("in", {"a.png.png", "b.png"}), ("in/o", {"o/a.png", "o/b.png"})]
)
def test_results_among_the_inputs_overwrite_none_and_are_not_read_back(
    run, save, tmp_path, out, results
):
    save("in/a.png", "in/b.jpg")
    original = (tmp_path / "in/a.png").read_bytes()
    for _ in range(2):
        assert run(f"detect in -o {out}")[1].startswith("2 of 2 done")
    assert files(tmp_path / "in") == {"a.png", "b.jpg"} | results
    assert (tmp_path / "in/a.png").read_bytes() == original


def test_someone_elses_file_in_the_output_folder_stays(run, save, tmp_path, photo):
    save("a.jpg", "out/a.png")
    assert run("detect a.jpg -o out") == (False, "1 of 1 done: out/a.jpg.png\n")
    np.testing.assert_array_equal(pbfast.read_image(tmp_path / "out/a.png"), photo)


def test_each_page_gets_a_map(run, save, tmp_path):
    save("book.tif", save_all=True, append_images=[PIL.Image.new("L", (5, 6))])
    run("detect book.tif -o out")
    assert files(tmp_path / "out") == {"book-1.png", "book-2.png"}
    assert_shows(tmp_path / "out/book-2.png", np.zeros((6, 5)))


def test_bad_files_are_named_and_the_rest_are_done(run, save, tmp_path):
    save("in/a.jpg", "in/z.jpg")
    (tmp_path / "in/cut.jpg").write_bytes((tmp_path / "in/a.jpg").read_bytes()[:2000])
    (tmp_path / "in/empty.png").touch()
    failed, printed = run("detect in -o out")
    assert failed
    assert all(part in printed for part in ("cut.jpg", "empty.png", "2 of 4 done"))
    assert files(tmp_path / "out") == {"a.png", "z.png"}


def test_links_are_followed_and_each_pipe_or_loop_is_one_failure(run, save, tmp_path):
    save("in/a.jpg", "elsewhere/b.jpg")
    for name, target in {"more": "../elsewhere", "up": ".", "self.jpg": "self.jpg"}.items():
        (tmp_path / "in" / name).symlink_to(target)
    os.mkfifo("in/pipe.png")
    os.mkfifo("named.png")
    failed, printed = run("detect in named.png -o out")
    assert failed
    assert "2 of 6 done" in printed
    assert [printed.count(n) for n in ("in/up", "self.jpg", "pipe.png", "named.png")] == [1] * 4
    assert files(tmp_path / "out") == {"a.png", "more/b.png"}


def test_torch_running_out_of_memory_gets_one_line(run, save, monkeypatch):
    import torch

    save("a.png")
    monkeypatch.setattr(
        pbfast.Detector, "__call__", lambda *_, **__: torch.empty(1 << 60, dtype=torch.uint8)
    )
    failed, printed = run("detect a.png -o out")
    assert failed
    assert printed.startswith("pbfast: not enough memory")
    assert "\n" not in printed


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("absent.jpg", "absent.jpg does not exist"),
        ("a.png b.png --radii 0", "radius"),
        ("a.png --radii x", "--radii"),
        ("a.png --scale big", "--scale"),
        ("a.png --scale 5", "scale"),
        ("a.png --threads 0", "threads"),
        ("a.png b.png --radii 2", "--combine classic"),
        ("a.png b.png --sobel a.png", "--combine classic"),
        ("a.png --format jpg", "--format"),
        ("a.png --threshold 2", "--threshold"),
        ("a.png --overlay --invert", "--overlay"),
        ("a.png b.png --device cuda:99", "not available"),
        ("a.png b.png --backend gpu", "backend must be"),
        ("a.png --weights b.png", "b.png does not hold weights"),
    ],
)
def test_a_mistake_gets_one_line(run, save, line, cause):
    save("a.png", "b.png")
    failed, printed = run(f"detect {line} -o out")
    assert failed
    assert cause in printed
    assert len(printed.splitlines()) == 1


@pytest.mark.parametrize(
    ("option", "want"),
    [
        ("--format png16", lambda pb: pb * 65535),
        ("--invert --format png16", lambda pb: 65535 - pb * 65535),
        ("--weights shipped --scale 1 --format png16", lambda pb: pb * 65535),
        ("--threshold 0.2", lambda pb: 255 * (pb > 0.2)),
        ("--threshold 0.2 --invert", lambda pb: 255 * (pb <= 0.2)),
    ],
)
def test_other_forms_of_output(run, save, photo, option, want):
    save("a.png")
    run(f"detect a.png -o out {option}")
    np.testing.assert_allclose(
        pbfast.read_image("out/a.png"), want(pbfast.pblite(photo)), atol=0.51
    )


def test_inverting_gives_the_negative(run, save):
    save("a.png")
    run("detect a.png -o plain")
    run("detect a.png -o out --invert")
    assert (pbfast.read_image("out/a.png") == 255 - pbfast.read_image("plain/a.png")).all()


def test_soft_edges_are_saved_as_they_are(run, save, photo):
    save("a.png")
    run("detect a.png -o out --soft --scale 1.5")
    want = 255 * pbfast.pblite(photo, thin=False, scale=1.5)
    np.testing.assert_allclose(pbfast.read_image("out/a.png"), want, atol=0.51)


def test_no_data_stays_blank(run, photo):
    heights = photo.mean(2, dtype="f4")
    heights[40:90, 30:80] = -9999
    tifffile.imwrite("a.tif", heights, extratags=[(42113, "s", 0, "-9999", True)])
    run("detect a.tif -o out --format npy")
    pb = np.load("out/a.npy")
    assert pb.any()
    assert not pb[40:90, 30:80].any()


def test_npy_files_are_exact_and_can_be_scored(run, save, tmp_path, photo):
    save("a.png")
    run("detect a.png -o out --format npy")
    pb = pbfast.pblite(photo)
    np.testing.assert_array_equal(np.load("out/a.npy", mmap_mode="r"), pb)
    (tmp_path / "truth").mkdir()
    PIL.Image.fromarray(pb > 0.3).save("truth/a.png")
    assert json.loads(run("score out truth --json")[1])["ods"] > 0.95


def test_an_overlay_changes_the_photo_on_the_lines_only(run, save, photo):
    save("a.png")
    run("detect a.png -o out --overlay --threshold 0.2")
    lines = pbfast.pblite(photo)[..., None] > 0.2
    np.testing.assert_array_equal(
        pbfast.read_image("out/a.png"), np.where(lines, (255, 0, 80), photo)
    )


def test_files_of_mixed_kinds_go_to_torch_in_batches(run, save, photo, device, monkeypatch):
    save("in/a.png", "in/b.png", "in/c.png")
    PIL.Image.fromarray(photo[..., 0]).save("in/grey.png")
    PIL.Image.fromarray(np.full((150, 128), np.nan, "f")).save("in/nan.tif")
    PIL.Image.fromarray(photo[:99]).save("in/short.png")
    shapes, call = set(), pbfast.Detector.__call__

    def watched(detector, batch):
        shapes.add(np.shape(batch))
        return call(detector, batch)

    monkeypatch.setattr(pbfast.Detector, "__call__", watched)
    _, printed = run(f"detect in -o out --format npy --backend torch --device {device}")
    assert "nan.tif: the image contains NaN" in printed
    assert shapes == {(1, 1), (150, 128), (99, 128, 3), (3, 3, 150, 128)}
    for name in ("b", "grey", "short"):
        gaps = np.load(f"out/{name}.npy") - pbfast.pblite(f"in/{name}.png", backend="torch")
        assert np.mean(np.abs(gaps) > 0.03) < 0.003


def test_every_kind_of_file_gets_its_maps(run, data, tmp_path):
    (tmp_path / "in").symlink_to(data / "formats")
    assert run("detect in -o out --combine classic")[1].startswith("129 of 129 done: out\n")
    assert len(list(tmp_path.glob("out/pillow/iss634.gif-*.png"))) == 42


def test_the_version_names_the_back_end():
    printed = subprocess.check_output([sys.executable, "-m", "pbfast", "--version"], text=True)
    assert "(native, " in printed


@pytest.mark.parametrize("mark", [7, np.nan])
def test_a_value_range_and_nodata_reach_both_commands(run, photo, mark):
    image = photo[..., 1] + np.float32(10)
    image[:, :24] = mark
    tifffile.imwrite("a.tif", image)
    for command in ("detect", "segment"):
        options = f"--value-range -10,400.5 --nodata {mark} --format npy"
        assert not run(f"{command} a.tif -o {command} {options}")[0]
    given = {"value_range": (-10, 400.5), "nodata": mark}
    np.testing.assert_array_equal(np.load("detect/a.npy"), pbfast.pblite(image, **given))
    labels = pbfast.regions(image, **given)
    assert labels.mask.sum() == labels.mask[:, :24].size
    np.testing.assert_array_equal(np.load("segment/a.npy"), labels.filled())
