"""Inputs that nothing was tuned to: other sizes, types, contents and parameters."""

from functools import partial

import numpy as np
import pytest
import targets

import pbfast

RNG = np.random.default_rng(0)
CLASSIC = partial(pbfast.pblite, combine="classic")
FUNCTIONS = {
    "pblite": pbfast.pblite,
    "classic": CLASSIC,
    "sobel": pbfast.sobel,
    "canny": pbfast.canny,
}
SIZES = [(32, 32), (64, 64), (640, 480), (1920, 1080), (4000, 3000), (12_000, 8400)]
KINDS = {
    "grey": lambda x: x[..., 1].copy(),
    "16-bit": lambda x: x * np.uint16(257),
    "float32": lambda x: x / np.float32(255),
    "float64": lambda x: x / 255,
    "noise": lambda x: RNG.integers(256, size=x.shape, dtype=np.uint8),
    "flat": np.zeros_like,
}
OPTIONS = {
    "20 random filters": {"bank": RNG.normal(size=(20, 15, 15))},
    "256 textons": {"clusters": (256, 16, 16)},
    "radius 40": {"radii": (5, 10, 40)},
}


def field(inputs, names=FUNCTIONS, **options):
    return {name: (partial(FUNCTIONS[name], **options), inputs) for name in names}


def test_sizes(race, note, photos, mosaic):
    jobs = {f"{w}x{h}": field([mosaic(w, h)]) for w, h in SIZES}
    times = race({"481x321": field(photos)} | jobs, 0.9)
    for name in ("pblite", "classic"):
        usual, small = times["481x321"][name], times["64x64"][name]
        worst = max(times[f"{w}x{h}"][name] / (w * h) for w, h in SIZES[2:]) * 481 * 321 / usual
        met = small <= targets.SMALL_SHARE * usual or small < targets.SMALL_SECONDS
        note(f"{name}, 64x64: {small / usual:.2f} of 481x321: {targets.verdict(met)}")
        met = worst <= targets.TIME_PER_PIXEL
        note(f"{name}, time a pixel from VGA up: at most {worst:.2f}x: {targets.verdict(met)}")


def test_kinds_and_options(race, mosaic):
    vga = mosaic(640, 480)
    jobs = {f"640x480, {name}": field([change(vga)]) for name, change in KINDS.items()}
    jobs |= {f"640x480, {name}": field([vga], ["classic"], **o) for name, o in OPTIONS.items()}
    words = pbfast.fit_vocabulary(vga)
    race(jobs | {"640x480, vocabulary": field([vga], ["pblite", "classic"], vocabulary=words)}, 0.6)


@pytest.mark.parametrize(("width", "height"), SIZES[:5])
def test_kernels(race, mosaic, width, height):
    """With 16 filters; 16 clusters of colours; the gradient of those."""
    rgb, bank = mosaic(width, height), pbfast.filter_bank()[::13]
    colors = rgb.reshape(-1, 3)
    contenders = {
        "correlate": (partial(pbfast.correlate, filters=bank), [rgb[..., 1]]),
        "kmeans": (partial(pbfast.kmeans, k=16), [colors]),
        "half_disc_gradient": (
            pbfast.half_disc_gradient,
            [pbfast.kmeans(colors, 16)[1].reshape(height, width)],
        ),
    }
    race({f"kernels, {width}x{height}": contenders}, 0.6)
