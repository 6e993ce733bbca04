"""Only an untouched result of the same input is replaced, and a rerun adds no copies."""

import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from outputs import assert_shows, files, identities

import pbfast


def put(name, shade):
    """A small picture that differs with the shade."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    picture = np.uint8(255 * np.tri(24, 32, shade))
    PIL.Image.fromarray(picture).save(name)
    return picture


@pytest.mark.parametrize("form", ["png", "npy"])
def test_an_edited_result_is_kept_and_a_new_one_made_beside_it(run, tmp_path, form):
    put("a.bmp", 0)
    run(f"detect a.bmp -o out --format {form}")
    result = tmp_path / f"out/a.{form}"
    edited = bytearray(result.read_bytes())
    edited[len(edited) // 4] ^= 1
    result.write_bytes(edited)
    for seed in (0, 1):
        run(f"detect a.bmp -o out --format {form} --seed {seed}")
        assert files(tmp_path / "out") == {f"a.{form}", f"a.bmp.{form}"}
    assert result.read_bytes() == edited


@pytest.mark.parametrize(
    ("inputs", "results"),
    [
        (["1/a.bmp", "2/a.bmp", "3/a.bmp"], ["a.png", "a.bmp.png", "a.bmp.2.png"]),
        (["a.bmp", "a.tif"], ["a.png", "a.tif.png"]),
    ],
)
def test_each_input_keeps_its_own_result_through_changes(run, tmp_path, inputs, results):
    pictures = {}
    for shade, name in enumerate([*inputs, *reversed(inputs)]):
        pictures[name] = put(name, 2 * shade)
        assert not run(f"detect {name} -o out")[0]
    assert files(tmp_path / "out") == set(results)
    for name, result in zip(inputs, results, strict=True):
        assert_shows(f"out/{result}", pbfast.pblite(pictures[name]))


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [("p", "q", "q/in -o q/out"), ("p/in", "in", "in -o p/out"), ("p/out", "out", "p/in -o out")],
)
def test_nothing_is_made_again_after_a_move(run, old, new, line):
    put("p/in/a.bmp", 0)
    run("detect p/in -o p/out")
    before = identities(Path("p/out"))
    Path(old).rename(new)
    assert "earlier" in run(f"detect {line}")[1]
    assert identities(Path(line.split()[-1])) == before


def test_a_changed_input_is_known_in_a_moved_project(run):
    put("p/in/a.bmp", 0)
    run("detect p/in -o p/out")
    Path("p").rename("q")
    picture = put("q/in/a.bmp", 5)
    run("detect q/in -o q/out")
    assert_shows("q/out/a.png", pbfast.pblite(picture))


def test_an_edited_page_and_a_copy_outlive_their_input(run, tmp_path):
    pages = [PIL.Image.new("L", (6, 5))] * 4
    pages[0].save("book.tif", save_all=True, append_images=pages[1:])
    run("detect book.tif -o out")
    shutil.copy("out/book-1.png", "out/book-7.png")
    with Path("out/book-4.png").open("ab") as file:
        file.write(b"a note")
    pages[0].save("book.tif", save_all=True, append_images=pages[3:])
    run("detect book.tif -o out")
    assert files(tmp_path / "out") == {f"book-{page}.png" for page in (1, 2, 4, 7)}


@pytest.mark.parametrize("suffix", ["jpg", "pdf", "svg"])
def test_a_plot_replaces_only_a_plot(run, tmp_path, suffix):
    for folder in ("maps", "truth"):
        Path(folder).mkdir()
        PIL.Image.fromarray(np.eye(30, dtype=bool)).save(f"{folder}/a.png")
    Path("out").mkdir()
    Path(f"out/mine.{suffix}").write_text("mine")
    for _ in range(2):
        assert f"mine.2.{suffix}" in run(f"score maps truth --plot out/mine.{suffix}")[1]
    assert files(tmp_path / "out") == {f"mine.{suffix}", f"mine.2.{suffix}"}
    assert Path(f"out/mine.{suffix}").read_text() == "mine"
