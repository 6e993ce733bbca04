import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest
from distributed import LocalCluster
from svgelements import SVG

import pbfast
from pbfast.batch import videos


def svg_paths(name):
    return ElementTree.parse(name).findall(".//{http://www.w3.org/2000/svg}path")


def test_the_default_is_a_picture_of_each_regions_mean_colour(run, save, photo):
    save("a.png")
    assert run("segment a.png -o out") == (False, "1 of 1 done: out/a.png\n")
    labels, picture = pbfast.regions(photo), pbfast.read_image("out/a.png")
    for label in np.unique(labels):
        assert np.abs(picture[labels == label] - photo[labels == label].mean(0)).max() < 0.501


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-n 7", lambda photo: pbfast.regions(photo, 7)),
        ("--level 0.05 --scale 0.5", lambda photo: pbfast.regions(photo, level=0.05, scale=0.5)),
        ("--superpixels 300", lambda photo: pbfast.superpixels(photo, 300)),
    ],
)
def test_labels_are_saved_exactly(run, save, photo, options, expected):
    save("a.png")
    run(f"segment a.png -o out --format npy {options}")
    run(f"segment a.png -o out --format png16 {options}")
    assert np.array_equal(np.load("out/a.npy"), expected(photo))
    assert np.array_equal(pbfast.read_image("out/a.png"), expected(photo))


def test_vector_files_hold_a_polygon_for_each_region(run, save):
    save("a.png")
    run("segment a.png -o out -n 6 --format svg")
    run("segment a.png -o out -n 6 --format geojson --tolerance 0")
    features = json.loads(Path("out/a.geojson").read_text())["features"]
    assert [feature["properties"]["label"] for feature in features] == list(range(6))
    fills = [feature["properties"]["fill"] for feature in features]
    assert [path.get("fill") for path in svg_paths("out/a.svg")] == fills
    steps = np.diff(features[0]["geometry"]["coordinates"][0], axis=0)
    assert not steps.prod(axis=1).any()  # they run along the pixels' sides


def test_an_overlay_changes_only_the_borders(run, save, photo):
    save("a.png")
    run("segment a.png -o out --overlay --level 0.1")
    changed = (pbfast.read_image("out/a.png") != photo).any(-1)
    assert np.array_equal(changed, pbfast.hierarchy(photo).ucm > 0.1)


def test_own_maps_are_matched_by_name_and_a_changed_one_is_used(run, save):
    save("in/a.png")
    Path("maps").mkdir()
    lines = np.zeros((150, 128), np.uint8)
    for count, row in (2, 40), (3, 90):
        lines[row] = 255
        PIL.Image.fromarray(lines).save("maps/a.png")
        run("segment in -o out --boundaries maps --format npy")
        assert np.load("out/a.npy").max() + 1 == count


def test_a_rerun_skips_what_is_done_and_a_bad_file_fails_alone(run, save):
    save("in/a.png", "in/b/c.jpg")
    PIL.Image.new("L", (9, 9)).save("in/flat.png")
    failed, printed = run("segment in -o out -n 3")
    assert failed
    assert "flat.png: n is 3, but the boundaries divide this picture into at most 1" in printed
    assert "2 of 3 done (2 by an earlier run)" in run("segment in -o out -n 3")[1]
    assert "2 of 3 done: out" in run("segment in -o out -n 4")[1]


def test_a_video_gives_a_video(run, photo):
    videos.encode(Path("clip.mp4"), [photo, photo], 25)
    assert not run("segment clip.mp4 -o out --superpixels 30")[0]
    frames = np.array(list(videos.frames(Path("out/clip.mp4"))))
    assert frames.shape == (2, *photo.shape)
    assert 5 < np.abs(frames - photo.astype(int)).mean() < 40


def test_dask_workers_give_the_same_labels(run, save, photo):
    save("in/a.png")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=1, protocol="tcp", **local) as cluster:
        run(f"segment in -o out -n 5 --format npy --scheduler {cluster.scheduler_address}")
    assert np.array_equal(np.load("out/a.npy"), pbfast.regions(photo, 5))


def test_detect_writes_the_outlines_as_svg(run, save, photo):
    save("a.png")
    for option, threshold in ("", None), ("--threshold 0.5", 0.5):
        run(f"detect a.png -o out --format svg {option}")
        strengths = [float(path.get("data-strength")) for path in svg_paths("out/a.svg")]
        assert strengths
        expected = pbfast.outlines(photo, threshold=threshold).strengths
        assert sorted(strengths, reverse=True) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("command", ["detect", "segment"])
@pytest.mark.parametrize(("size", "inches"), [("254mm", 10), ("2in", 2), ("480", 5)])
def test_an_svg_has_the_size_and_line_width_asked_for(run, save, command, size, inches):
    save("a.png")
    run(f"{command} a.png -o out --format svg --size {size} --line-width 0.254mm")
    svg = SVG.parse("out/a.svg")  # at 96 pixels an inch
    assert max(svg.width, svg.height) / 96 == pytest.approx(inches, rel=1e-4)
    widths = [path.stroke_width for path in svg.select(lambda one: hasattr(one, "d"))]
    assert np.array(widths).mean() == pytest.approx(0.96, rel=1e-3)


def test_shortest_leaves_out_the_short_lines(run, save, photo):
    save("a.png")
    run("detect a.png -o out --format svg --shortest 30")
    lengths = np.array([np.hypot(*np.diff(line.T)).sum() for line in pbfast.outlines(photo)])
    assert 0 < len(svg_paths("out/a.svg")) == np.sum(lengths >= 30) < len(lengths)


@pytest.mark.parametrize("width", [1, 2, 5])
def test_a_png_has_the_size_and_line_width_asked_for(run, width):
    PIL.Image.fromarray(np.tile(np.r_[[0] * 49, 99, [255] * 50].astype(np.uint8), (60, 1))).save(
        "a.png"
    )
    run(f"detect a.png -o out --threshold 0.3 --invert --size 50mm --line-width {width / 2}mm")
    with PIL.Image.open("out/a.png") as page:
        assert page.info["dpi"] == pytest.approx((50.8, 50.8))
        assert np.sum(np.asarray(page)[30] == 0) == width


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("segment -n 0", "--regions must be an integer of at least 1"),
        ("segment -n 3 --superpixels 9", "only one of"),
        ("segment --level 7", "--level must be a number from 0 to 1"),
        ("segment --format jpg", "--format must be one of"),
        ("segment --format npy --overlay", "leave out --format"),
        ("segment --tolerance 2", "--tolerance is for"),
        ("segment --boundaries a.png --scale 0.5", "leave out --scale"),
        ("detect --format svg --size A4", "--size must be a length"),
        ("detect --line-width 0mm", "--line-width must be a length"),
        ("detect --size 500", "give --size on paper"),
        ("detect --shortest 2", "--shortest is for"),
        ("segment --format npy --size 2cm", "--size and --line-width are for"),
        ("detect --format svg --soft", "leave out --invert and --soft"),
    ],
)
def test_wrong_options_are_named_before_anything_is_written(run, save, line, message):
    save("a.png")
    failed, printed = run(f"{line} a.png -o out")
    assert failed
    assert message in printed
    assert not Path("out").exists()
