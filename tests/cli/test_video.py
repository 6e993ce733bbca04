import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import PIL.Image
import pytest
from outputs import files, identities

import pbfast
from pbfast.batch import videos

PATTERN = "-f lavfi -i testsrc=s=96x64:r=25:d=2"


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
    """Makes and edits videos, as people's programs do."""
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")

    def ffmpeg(arguments):
        return subprocess.check_output(["ffmpeg", "-v", "error", *arguments.split()])

    return ffmpeg


@pytest.mark.parametrize(
    ("edit", "frames", "seconds"),
    [
        ("-ss 1 -i plain.mp4 -c copy a.mp4", 25, 1),
        ("-i plain.mp4 -vf select='lt(n,10)+gt(n,39)' -vsync vfr -c:v mpeg4 a.mkv", 20, 2),
    ],
)
def test_an_edited_video_keeps_its_frames_and_its_length(run, ffmpeg, edit, frames, seconds):
    ffmpeg(f"{PATTERN} -c:v mpeg4 -g 50 plain.mp4")
    ffmpeg(edit)
    assert not run(f"detect {edit.split()[-1]} -o out")[0]
    video = cv2.VideoCapture("out/a.mp4")
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == frames
    assert frames / video.get(cv2.CAP_PROP_FPS) == pytest.approx(seconds, abs=0.1)


def shown_by_ffmpeg(ffmpeg, name, shape):
    raw = ffmpeg(f"-i {name} -f rawvideo -pix_fmt rgb24 -")
    return np.frombuffer(raw, np.uint8).reshape(-1, *shape).astype(int)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".flv", ".wmv"])
def test_a_download_that_broke_off_is_named_but_a_longer_sound_is_fine(ffmpeg, tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    ffmpeg(f"{PATTERN} -f lavfi -i sine=d=2.5 -g 1 -q:v 1 -movflags faststart {path.name}")
    assert videos.survey(path, 3)[0] == (50, 25, 64, 96)
    os.truncate(path, path.stat().st_size * 92 // 100)
    with pytest.raises(ValueError, match="cut short"):
        videos.survey(path, 3)


@pytest.mark.parametrize("container", ["avi", "matroska", "mpegts"])
def test_a_recording_that_states_no_length_is_whole(ffmpeg, tmp_path, container):
    (path := tmp_path / "a.avi").write_bytes(ffmpeg(f"{PATTERN} -c:v mpeg4 -f {container} -"))
    assert videos.survey(path, 3)[0].frames == 50


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("across", "down"), [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_turned_and_mirrored_videos_are_shown_as_ffmpeg_shows_them(
    ffmpeg, film, tmp_path, transposed, across, down
):
    film("clip.mov", 1)
    path = tmp_path / "clip.mov"
    content = bytearray(path.read_bytes())
    start = content.index(b"tkhd") + 44
    matrix = [0, down, 0, across, 0] if transposed else [across, 0, 0, 0, down]
    content[start : start + 20] = (np.array(matrix) << 16).astype(">i4").tobytes()
    path.write_bytes(content)
    (got,) = videos.frames(path)
    assert got.shape[:2] == videos.header(path)[2:] == ((128, 150) if transposed else (150, 128))
    np.testing.assert_array_equal(got, shown_by_ffmpeg(ffmpeg, "clip.mov", got.shape)[0])


@pytest.mark.parametrize(
    "encoding",
    [
        "-c:v libaom-av1 -usage realtime -cpu-used 8 -pix_fmt yuv420p a.mkv",
        "-c:v libx264 -pix_fmt yuv420p10le -colorspace bt2020nc a.mov",
        "-c:v mjpeg a.avi",
    ],
)
def test_frames_have_the_colours_that_ffmpeg_gives(ffmpeg, tmp_path, encoding):
    ffmpeg(f"-f lavfi -i color=0xE03010:s=96x64:d=0.2 {encoding}")
    name = encoding.split()[-1]
    got = np.array(list(videos.frames(tmp_path / name)))
    assert np.abs(got - shown_by_ffmpeg(ffmpeg, name, (64, 96, 3))).max() <= 3


SCENE = np.array([(220, 30, 30), (40, 160, 60), (90, 90, 90), (255,) * 3, (350,) * 3, (450,) * 3])


def stripes(colors):
    return np.asarray(colors)[None].repeat(16, 0).repeat(16, 1)


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_an_hdr_video_keeps_its_colours_and_its_highlights(ffmpeg, tmp_path, transfer):
    """255 is diffuse white. zimg makes the clip, and swscale shows it."""
    light = stripes((SCENE / 255) ** 2.4).astype("<f4")
    light.transpose(2, 0, 1)[[1, 2, 0]].tofile("raw")
    convert = f"zscale=tin=linear:pin=709:t={transfer}:p=2020:m=2020_ncl:r=tv:npl=203:agamma=0"
    tags = f"-color_trc {transfer} -color_primaries bt2020 -colorspace bt2020nc"
    given = "-f rawvideo -pix_fmt gbrpf32le -s 96x16 -i raw"
    ffmpeg(f"{given} -vf {convert},format=yuv420p10le {tags} -c:v ffv1 a.mkv")
    red, green, *greys = next(videos.frames(tmp_path / "a.mkv"))[8, 8::16].astype(int)
    assert red[1:].max() < 0.28 * red[0]
    assert green[[0, 2]].max() < 0.45 * green[1]
    assert np.ptp(greys, axis=1).max() <= 3
    assert np.diff(greys, axis=0).min() > 15


@pytest.mark.parametrize(
    "encoding",
    [
        "-c:v libvpx-vp9 -pix_fmt yuva420p a.webm",
        "-c:v libvpx -auto-alt-ref 0 -b:v 1M -pix_fmt yuva420p a.webm",
        "-c:v prores_ks -pix_fmt yuva444p10le a.mov",
        "-c:v qtrle a.mov",
        "-c:v png -pix_fmt ya8 a.mov",
    ],
)
def test_a_transparent_video_is_shown_as_a_png_is(ffmpeg, tmp_path, encoding):
    logo = stripes(np.uint8([(0, 0, 0, 0), (30, 30, 30, 255), (200, 200, 200, 0)]))
    PIL.Image.fromarray(logo).save("a.png")
    ffmpeg(f"-loop 1 -i a.png -frames:v 3 {encoding}")
    header, got = videos.survey(tmp_path / encoding.split()[-1], 3)
    assert header.frames == 3
    assert np.abs(np.array(got, int) - pbfast.read_image("a.png")).mean() < 2


@pytest.mark.parametrize(
    "tag", ["matrix_coefficients", "transfer_characteristics", "colour_primaries"]
)
def test_a_video_opens_with_any_colour_tag(ffmpeg, tmp_path, tag):
    PIL.Image.fromarray(picture := stripes(np.uint8([(50,) * 3, (200,) * 3]))).save("a.png")
    ffmpeg("-i a.png -pix_fmt yuv420p plain.mp4")
    for value in {0, 3, 8, 10, 11, 12, 13, 14, 17, 99} - {0 if "matrix" in tag else None}:
        ffmpeg(f"-y -i plain.mp4 -c copy -bsf:v h264_metadata={tag}={value} a.ts")
        assert np.abs(next(videos.frames(tmp_path / "a.ts")) - picture.astype(int)).mean() < 3


def test_ycgco_has_its_colours(ffmpeg, tmp_path):
    PIL.Image.new("RGB", (32, 32), (200, 40, 90)).save("a.png")
    ffmpeg("-i a.png -vf zscale=m=ycgco:r=tv,format=yuv444p -colorspace ycgco -crf 0 a.mkv")
    assert np.abs(next(videos.frames(tmp_path / "a.mkv")).astype(int) - (200, 40, 90)).max() <= 3


def test_an_interlaced_video_has_every_frame_and_no_comb(ffmpeg, tmp_path):
    moving_bar = "nullsrc=s=96x64:r=50:d=0.2,geq=lum=16+200*between(X-8*N\\,0\\,9):cb=128:cr=128"
    ffmpeg(f"-f lavfi -i {moving_bar},interlace -c:v libx264 -crf 5 -flags +ilme+ildct a.ts")
    got = np.array(list(videos.frames(tmp_path / "a.ts")), int)
    bar_columns = np.argmax(got[:, 32, :, 0] > 128, axis=1)
    assert np.diff(bar_columns).tolist() == [16] * 4
    woven = shown_by_ffmpeg(ffmpeg, "a.ts", (64, 96, 3))
    assert np.abs(np.diff(got, axis=1)).mean() < np.abs(np.diff(woven, axis=1)).mean() / 10


def test_wide_pixels_become_square_ones(run, ffmpeg, tmp_path):
    ffmpeg(f"{PATTERN} -frames:v 2 -vf setsar=4/3 a.mp4")
    assert not run("detect a.mp4 -o out")[0]
    assert videos.header(tmp_path / "out/a.mp4")[2:] == (64, 128)


def test_a_size_that_changes_on_the_way_stays_the_first(ffmpeg, tmp_path):
    parts = [ffmpeg(f"{PATTERN} -frames:v 3 -s {s} -f mpegts -") for s in ("96x64", "48x32")]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert {frame.shape for frame in videos.frames(tmp_path / "a.ts")} == {(64, 96, 3)}


def test_a_thermal_video_keeps_its_sixteen_bits(run, ffmpeg, tmp_path):
    counts = (7000 + np.arange(64 * 96).reshape(64, 96, 1) % 200).astype("<u2")
    counts.tofile("raw")
    ffmpeg("-f rawvideo -pix_fmt gray16le -s 96x64 -i raw -c:v ffv1 a.mkv")
    (got,) = videos.frames(tmp_path / "a.mkv")
    np.testing.assert_array_equal(got, counts)
    assert not run("detect a.mkv -o out --overlay")[0]


@pytest.mark.parametrize("rate", [239.877, 30000 / 1001, 1000, 1 / 60])
@pytest.mark.parametrize("color", [0, 255, (255, 0, 80)])
def test_a_result_is_what_browsers_play_at_any_rate(tmp_path, rate, color):
    picture = np.full((33, 47, *np.shape(color)), color, np.uint8)
    videos.encode(path := tmp_path / "a.mp4", [picture] * 3, rate)
    with av.open(path) as container:
        stream = container.streams.video[0]
        assert (stream.name, stream.codec_context.pix_fmt, stream.frames) == ("h264", "yuv420p", 3)
        assert float(stream.average_rate) == pytest.approx(rate)
    got = next(videos.frames(path))
    assert got.shape == (34, 48, 3)
    assert np.abs(got.astype(int) - color).max() <= 3


@pytest.mark.parametrize("matrix", ["smpte170m", "bt709"])
@pytest.mark.parametrize("levels", ["tv", "pc"])
def test_colours_follow_the_matrix_and_range_that_a_clip_states(ffmpeg, tmp_path, matrix, levels):
    PIL.Image.new("RGB", (32, 32), (200, 40, 90)).save(tmp_path / "a.png")
    convert = f"-vf scale=out_color_matrix={matrix}:out_range={levels} -pix_fmt yuv444p"
    ffmpeg(f"-i a.png {convert} -colorspace {matrix} -color_range {levels} -crf 0 a.mkv")
    got = next(videos.frames(tmp_path / "a.mkv"))
    assert np.abs(got.astype(int) - (200, 40, 90)).max() <= 2


@pytest.mark.skipif(sys.platform == "win32", reason="a name cannot hold a colon there")
@pytest.mark.parametrize("name", ["take:1.mp4", "100%d.mp4"])
def test_a_name_is_neither_a_protocol_nor_a_pattern(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    videos.encode(Path(name), [np.zeros((16, 16), np.uint8)] * 3, 25)
    assert list(tmp_path.iterdir()) == [tmp_path / name]
    assert videos.header(Path(name)).frames == 3


@pytest.mark.skipif(sys.platform != "linux", reason="other systems want names to be Unicode")
def test_a_name_and_a_title_may_be_latin_1(ffmpeg, tmp_path):
    name = os.fsdecode(b"caf\xe9")
    ffmpeg(f"{PATTERN} -metadata title={name} {name}.avi")
    videos.encode(tmp_path / f"{name}.mp4", videos.frames(tmp_path / f"{name}.avi"), 25)
    assert videos.header(tmp_path / f"{name}.mp4").frames == 50


def test_a_file_with_only_sound_is_named(run, ffmpeg):
    ffmpeg("-f lavfi -i sine=d=0.1 a.mp4")
    assert "a.mp4: it has no video track" in run("detect a.mp4 -o out")[1]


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
