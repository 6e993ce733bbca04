"""The same command finishes an interrupted job, and keeps nothing that is out of date."""

import errno
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from outputs import assert_shows, contents, files, identities, wait_for

import pbfast
from pbfast import files as whole_files

COMMAND = [sys.executable, "-m", "pbfast", "detect", "in", "-o", "out"]


def heed_ctrl_c():
    """A shell's background job, as in `make test &`, starts with the signal ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_is_finished_without_redoing_files(run, save, tmp_path, stop):
    save(*(f"in/{i}.jpg" for i in range(80)))
    with subprocess.Popen(
        [*COMMAND, "--threads", "1"], stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as first:
        wait_for(lambda: len(list(tmp_path.glob("out/[!.]*"))) >= 3)
        first.send_signal(stop)
        assert "Traceback" not in first.communicate()[1]
    before = identities(tmp_path / "out")
    assert first.returncode
    assert run("detect in -o out")[1] == f"80 of 80 done ({len(before)} by an earlier run): out\n"
    assert before.items() <= identities(tmp_path / "out").items()
    run("detect in -o again")
    assert contents(tmp_path / "out") == contents(tmp_path / "again")


def test_what_a_killed_writer_left_is_removed_and_another_runs_file_is_not(run, save, tmp_path):
    save("in/a.jpg")
    writers = [whole_files.unfinished(tmp_path / "out" / name) for name in ("a.png", "other.png")]
    ours, theirs = (writer.__enter__() for writer in writers)
    ours.touch(), theirs.touch()
    run("detect in -o out")
    assert files(tmp_path / "out") == {"a.png", theirs.name}


@pytest.mark.parametrize("form", ["png", "npy"])
def test_a_failed_write_leaves_nothing(run, save, tmp_path, form):
    save("in/a.jpg")
    done = subprocess.run(
        [*COMMAND, "--format", form],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, files(tmp_path / "out")) == (1, set())
    assert f"out/a.{form}" in done.stderr


def test_a_full_disk_stops_the_run_with_one_line(run, save, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    save("in/a.jpg", "in/b.jpg", "in/c.jpg")
    monkeypatch.setattr(Path, "replace", full)
    failed, printed = run("detect in -o out")
    assert failed
    assert "No space left" in printed
    assert "\n" not in printed


@pytest.mark.parametrize("form", ["png", "npy"])
def test_only_the_same_input_and_settings_count_as_done(run, save, photo, tmp_path, form):
    def redone(options=""):
        return "earlier" not in run(f"detect a.bmp -o out --format {form} {options}")[1]

    save("a.bmp")
    assert [redone(), redone("--threads 1"), redone("--seed 1"), redone("--invert")] == [1, 0, 1, 1]
    assert redone()
    before = Path("a.bmp").stat()
    PIL.Image.fromarray(photo[::-1]).save("a.bmp")
    os.utime("a.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert redone()

    for seed in (0, 1):
        pbfast.fit_vocabulary(photo, seed=seed).save("words")
        assert redone("--vocabulary words")
    for channel in (0, 1):
        PIL.Image.fromarray(photo[..., channel]).save("map.png")
        assert redone("--combine classic --sobel map.png")


def test_a_cut_result_is_made_again(run, save, tmp_path, photo):
    save("a.png")
    run("detect a.png -o out")
    os.truncate("out/a.png", 500)
    run("detect a.png -o out")
    assert_shows("out/a.png", pbfast.pblite(photo))


def test_results_of_an_older_input_do_not_stay(run, save, tmp_path):
    blank = PIL.Image.fromarray(np.zeros((5, 6), np.uint8))
    save("in/book.tif", save_all=True, append_images=[blank] * 2)
    save("in/a.jpg", "in/broken.jpg", "out/book-9.png")
    run("detect in -o out")
    save("in/book.tif", save_all=True, append_images=[blank])
    save("in/a.png")
    os.truncate("in/broken.jpg", 900)
    run("detect in -o out")
    want = {"a.png", "a.png.png", "book-1.png", "book-2.png", "book-9.png"}
    assert files(tmp_path / "out") == want
