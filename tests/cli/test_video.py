import os
import resource
import shutil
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


@pytest.fixture
def ffmpeg(run):
    """Edits two seconds of a test pattern, as people's programs do."""
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")

    def ffmpeg(arguments):
        subprocess.run(["ffmpeg", "-v", "error", *arguments.split()], check=True)

    ffmpeg("-f lavfi -i testsrc=s=96x64:r=25:d=2 -c:v mpeg4 -g 50 plain.mp4")
    return ffmpeg


@pytest.mark.parametrize(
    ("edit", "frames", "seconds"),
    [
        ("-ss 1 -i plain.mp4 -c copy a.mp4", 25, 1),
        ("-i plain.mp4 -vf select='lt(n,10)+gt(n,39)' -vsync vfr -c:v mpeg4 a.mkv", 20, 2),
    ],
)
def test_an_edited_video_keeps_its_frames_and_its_length(run, ffmpeg, edit, frames, seconds):
    ffmpeg(edit)
    assert not run(f"detect {edit.split()[-1]} -o out")[0]
    video = cv2.VideoCapture("out/a.mp4")
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == frames
    assert frames / video.get(cv2.CAP_PROP_FPS) == pytest.approx(seconds, abs=0.1)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_download_that_broke_off_is_named(run, ffmpeg, tmp_path, name):
    ffmpeg(f"-i plain.mp4 -c copy -movflags faststart {name}")
    os.truncate(name, (tmp_path / name).stat().st_size * 6 // 10)
    failed, printed = run(f"detect {name} -o out")
    assert failed
    assert "cut short" in printed


def test_a_phones_rotation_is_applied(run, film, tmp_path):
    film("clip.mov")
    content, one = bytearray((tmp_path / "clip.mov").read_bytes()), 1 << 16
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = np.array([0, one, 0, -one, 0], ">i4").tobytes()
    (tmp_path / "clip.mov").write_bytes(content)
    run("detect clip.mov -o out --frames")
    assert pbfast.read_image("out/clip-000001.png").shape == (128, 150)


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
