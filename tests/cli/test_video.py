import os
import resource
import subprocess
import sys

import cv2
import numpy as np
import pytest
from outputs import files, identities

import pbfast


@pytest.fixture
def film(tmp_path, photo):
    """A square moves along the bottom of a still scene; the codec is lossless."""

    def film(name, count=5):
        video = cv2.VideoWriter(tmp_path / name, cv2.VideoWriter.fourcc(*"FFV1"), 12.5, (128, 150))
        for i in range(count):
            frame = photo[..., ::-1].copy()
            frame[135:, 3 * i : 3 * i + 15] = 0, 255, 0
            video.write(frame)
        video.release()

    return film


def test_a_video_gives_a_video_of_its_boundaries(run, film, photo):
    film("clip_ü.mkv")
    assert run("detect clip_ü.mkv -o out") == (False, "1 of 1 done: out/clip_ü.mp4\n")
    video = cv2.VideoCapture("out/clip_ü.mp4")
    frames = [video.read()[1] for _ in range(6)]
    assert (video.get(cv2.CAP_PROP_FPS), frames[5]) == (12.5, None)
    assert np.corrcoef(frames[4][:99, :, 1].ravel(), pbfast.pblite(photo)[:99].ravel())[0, 1] > 0.9
    assert "earlier" in run("detect clip_ü.mkv -o out")[1]


def test_frames_do_not_flicker_and_only_missing_ones_are_made(run, film, tmp_path):
    film("clip.avi")
    run("detect clip.avi -o out --frames --combine classic")
    maps = [pbfast.read_image(f"out/clip-00000{i}.png") for i in range(1, 6)]
    assert all((pb[:99] == maps[0][:99]).all() and (pb != maps[0]).any() for pb in maps[1:])
    (tmp_path / "out/clip-000003.png").unlink()
    before = identities(tmp_path / "out")
    run("detect clip.avi -o out --frames --combine classic")
    assert before.items() < identities(tmp_path / "out").items()
    np.testing.assert_array_equal(pbfast.read_image("out/clip-000003.png"), maps[2])


def test_a_result_never_replaces_its_video(run, film, tmp_path):
    film("clip.mp4")
    original = (tmp_path / "clip.mp4").read_bytes()
    run("detect clip.mp4 -o . --overlay")
    assert files(tmp_path) == {"clip.mp4", "clip.mp4.mp4"}
    assert (tmp_path / "clip.mp4").read_bytes() == original


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_cut_video_is_named(run, film, tmp_path, share):
    film("clip.avi", 20)
    os.truncate("clip.avi", int(share * (tmp_path / "clip.avi").stat().st_size))
    failed, printed = run("detect clip.avi -o out")
    assert failed
    assert "clip.avi" in printed
    assert not files(tmp_path / "out")


def test_a_video_that_cannot_be_written_whole_is_not_kept(film, tmp_path):
    film("clip.avi")
    done = subprocess.run(
        [sys.executable, "-m", "pbfast", "detect", "clip.avi", "-o", "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        cwd=tmp_path,
        capture_output=True,
    )
    assert (done.returncode, files(tmp_path / "out")) == (1, set())
