"""What only a process of its own shows: start-up, peak memory, and whole commands."""

import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import PIL.Image
import pytest
import targets

import pbfast

# The kernel's own mark, because `ru_maxrss` starts at the size of the parent.
PEAK = "print(next(l for l in open('/proc/self/status') if 'VmHWM' in l).split()[1])"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def peak_bytes(code):
    return 1024 * int(python(f"{code}\n{PEAK}").split()[-1])


def command(*arguments):
    subprocess.run([sys.executable, "-m", "pbfast", *arguments], check=True, capture_output=True)


@pytest.mark.parametrize("backend", ["native", "numba"])
def test_first_call(note, photos, tmp_path, backend):
    np.save(path := tmp_path / "photo.npy", photos[0])
    call = f"import pbfast, numpy; pbfast.pblite(numpy.load('{path}'), backend='{backend}')"
    code = f"import time; t = time.perf_counter(); {call}; print(time.perf_counter() - t)"
    seconds = np.median([float(python(code)) for _ in range(5)])
    met = targets.verdict(seconds < targets.FIRST_CALL_SECONDS[backend])
    note(f"Import and first call, {backend}: {seconds:.2f} s: {met}")


@on_linux
@pytest.mark.parametrize("combine", ["learned", "classic"])
@pytest.mark.parametrize(("width", "height"), [(4000, 3000), (12_000, 8400), (50_000, 128)])
def test_peak_memory(note, mosaic, tmp_path, combine, width, height):
    PIL.Image.fromarray(mosaic(width, height)).save(path := tmp_path / "large.jpg")
    peak = peak_bytes(f"import pbfast; pbfast.pblite('{path}', combine='{combine}', scale=1)")
    allowed = targets.BASE_BYTES + targets.BYTES_PER_PIXEL * width * height
    met = targets.verdict(peak <= allowed)
    note(f"Peak, {combine}, {width}x{height}: {peak / 1e6:,.0f} of {allowed / 1e6:,.0f} MB: {met}")


@on_linux
def test_memory_over_many_files(note, photos, tmp_path):
    PIL.Image.fromarray(photos[0][:120, :160]).save(tmp_path / "one.jpg")
    for count in (500, 5000):
        (folder := tmp_path / str(count)).mkdir()
        for i in range(count):
            os.link(tmp_path / "one.jpg", folder / f"{i}.jpg")
        arguments = ["detect", str(folder), "-o", str(folder)]
        peak = peak_bytes(f"from pbfast.cli import app; app({arguments}, standalone_mode=False)")
        note(f"Peak, pbfast detect on {count:,} files: {peak / 1e6:.0f} MB")


@pytest.mark.parametrize(
    "contender", ["pbfast detect", "a loop over arrays", "a loop with OpenCV", "once all are done"]
)
def test_detect(timed, data, tmp_path, contender):
    folder, out = data / "BSDS500/images", tmp_path / "out"
    if not folder.is_dir():
        pytest.skip("no BSDS500")

    def detect(afresh):
        if afresh:
            shutil.rmtree(out, ignore_errors=True)
        command("detect", folder, "-o", out)

    def loop(images):
        for image in images:
            pbfast.pblite(image)

    def loop_over_files(paths):
        for path in paths:
            pb = pbfast.pblite(cv2.imread(path), bgr=True)
            cv2.imwrite(tmp_path / f"{path.stem}.png", cv2.convertScaleAbs(pb, alpha=255))

    if contender == "a loop with OpenCV":
        timed("500 BSDS images", contender, loop_over_files, [sorted(folder.glob("*/*.jpg"))])
    elif contender == "a loop over arrays":
        arrays = [pbfast.read_image(path) for path in folder.glob("*/*.jpg")]
        timed("500 BSDS images", contender, loop, [arrays])
    else:
        detect(afresh=True)
        timed("500 BSDS images", contender, detect, [contender == "pbfast detect"])


def test_score(timed, data):
    maps, truth = data / "bsds-reference/gpb-owt-ucm/maps", data / "BSDS500/groundTruth/test"
    if not maps.is_dir():
        pytest.skip("no BSDS500 reference maps")
    timed("pbfast score, 200 gPb maps", "command", lambda _: command("score", maps, truth), [None])


def test_explain(timed, tmp_path):
    timed(
        "pbfast explain, demo photo",
        "command",
        lambda out: command("explain", "-o", out),
        [tmp_path],
    )
