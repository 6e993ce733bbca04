import gzip
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL.PngImagePlugin import PngInfo

from pbfast.batch import encoding, stamps
from pbfast.batch.stamps import Stamp

STAMP = Stamp(stamps.digest("a"), stamps.file_digest(Path(__file__)), stamps.digest("c"))
PIXELS = np.arange(64, dtype=np.uint8).reshape(8, 8)
SVG = b'<svg xmlns="http://www.w3.org/2000/svg"/>'


def write(path, content, stamp=STAMP):
    with stamps.writing(path, stamp) as file:
        file.write(content)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp"])
def test_a_stamped_picture_opens_as_an_unstamped_one_does(tmp_path, suffix):
    PIL.Image.fromarray(PIXELS).save(plain := tmp_path / f"plain{suffix}")
    write(stamped := tmp_path / f"a{suffix}", plain.read_bytes())
    with PIL.Image.open(plain) as want, PIL.Image.open(stamped) as got:
        np.testing.assert_array_equal(got, want)
    assert (stamps.read(stamped), stamps.read(plain)) == (STAMP, None)


@pytest.mark.parametrize(
    ("name", "content", "opens"),
    [
        ("a.svg", SVG, lambda text: ElementTree.fromstring(text).tag.endswith("svg")),
        ("a.svgz", gzip.compress(SVG), lambda data: gzip.decompress(data).startswith(SVG + b"<!")),
        ("a.geojson", b'{"features": [{}]}\n', lambda text: json.loads(text)["features"] == [{}]),
    ],
    ids=["svg", "svgz", "geojson"],
)
def test_stamped_text_still_parses(tmp_path, name, content, opens):
    write(tmp_path / name, content)
    assert opens((tmp_path / name).read_bytes())
    assert stamps.read(tmp_path / name) == STAMP


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.binary(min_size=1), st.sampled_from([".md", ".npy", ".pdf"]), st.data())
def test_any_edit_makes_a_result_the_users(tmp_path_factory, content, suffix, data):
    write(path := tmp_path_factory.mktemp("edit") / f"a{suffix}", content)
    assert stamps.is_replaceable(path)
    whole = path.read_bytes()
    at = data.draw(st.sampled_from([*range(len(content)), len(whole)]))
    path.write_bytes(edited := whole[:at] + b"new" + whole[at + data.draw(st.integers(0, 1)) :])
    with pytest.raises(FileExistsError):
        write(path, content)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [edited]


def test_a_renamed_result_is_the_users_and_a_moved_folder_is_not(tmp_path):
    write(tmp_path / "out/a.md", b"text")
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert stamps.is_replaceable(moved / "a.md")
    assert not stamps.is_replaceable((moved / "a.md").rename(moved / "b.md"))


def test_another_inputs_result_is_in_the_way(tmp_path):
    write(path := tmp_path / "a.md", b"first")
    write(path, b"changed", STAMP._replace(content="other"))
    with pytest.raises(FileExistsError, match="another input"):
        write(path, b"second", STAMP._replace(source="other"))


def test_the_same_free_path_is_used_again(tmp_path):
    (tmp_path / "report.md").write_text("mine")
    write(tmp_path / "report.2.md", b"the result of an input")
    for _ in range(2):
        write(path := stamps.free_path(tmp_path / "report.md"), b"text", Stamp())
        assert path.name == "report.3.md"


def test_an_edited_map_is_the_users_but_no_input(tmp_path):
    with stamps.writing(path := tmp_path / "a.png", STAMP) as file:
        encoding.write_png(PIXELS, file)
    with PIL.Image.open(path) as image:
        pixels, chunks = 255 - np.array(image), PngInfo()
        chunks.add_text("Comment", "mine " * 1000)
        chunks.add_text("Software", image.text["Software"])
    PIL.Image.fromarray(pixels).save(path, pnginfo=chunks)
    assert stamps.is_result(path)
    assert not stamps.is_replaceable(path)
