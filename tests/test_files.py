import os

import pytest

from pbfast import files


@pytest.fixture
def folder(tmp_path):
    for name in ("in/a.png", "in/real/b.PNG", "in/.hidden/c.png", "elsewhere/d.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path / "in"


def names(folder):
    return [path.relative_to(folder).as_posix() for path in files.under(folder, {".png"})]


def test_linked_folders_are_followed_and_each_is_listed_once(folder, caplog):
    (folder / "more").symlink_to("../elsewhere")
    (folder / "alias").symlink_to("real")
    assert names(folder) == ["a.png", "more/d.png", "real/b.PNG"]
    assert "alias: it is the same folder as" in caplog.text


@pytest.mark.parametrize("target", [".", "..", "../.."])
def test_a_link_to_a_folder_above_is_named_and_not_followed(folder, caplog, target):
    (folder / "real/up").symlink_to(target)
    assert names(folder) == ["a.png", "real/b.PNG"]
    assert caplog.messages == [f"{folder}/real/up is a link to a folder that holds it"]


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("x.png", os.mkfifo, "pipe"),
        ("x.png", lambda path: path.symlink_to("x.png"), "loops"),
        ("drive", lambda path: path.symlink_to("absent"), "broken link"),
    ],
)
def test_what_cannot_be_opened_is_one_named_failure(folder, name, make, cause):
    make(folder / name)
    found = files.listing(folder, {".png"})
    assert (len(found.files), len(found.failures)) == (2, 1)
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        files.under(folder, {".png"})


def test_other_files_are_counted_by_suffix(folder, caplog):
    for name in ("a.CR2", "real/b.cr2", "LICENSE", ".DS_Store"):
        (folder / name).touch()
    names(folder)
    assert caplog.messages == [f"passed over other files in {folder}: 2 .cr2, 1 without a suffix"]
