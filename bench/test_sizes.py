"""Inputs that nothing was tuned to: other sizes, types, contents and parameters."""

from functools import partial

import numpy as np
import pytest

import pbfast

RNG = np.random.default_rng(0)
CLASSIC = partial(pbfast.pblite, combine="classic")
FUNCTIONS = {
    "pblite": pbfast.pblite,
    "scale=1": partial(pbfast.pblite, scale=1),
    "classic": CLASSIC,
    "sobel": pbfast.sobel,
    "canny": pbfast.canny,
}
SIZES = [(32, 32), (64, 64), (640, 480), (1920, 1080), (4000, 3000)]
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


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(("width", "height"), [(481, 321), *SIZES])
def test_sizes(timed, mosaic, width, height, name):
    timed(f"{width}x{height}", name, FUNCTIONS[name], [mosaic(width, height)], seconds=0.15)


@pytest.mark.parametrize("name", ["pblite", "classic"])
@pytest.mark.parametrize("kind", KINDS)
def test_kinds(timed, mosaic, kind, name):
    image = KINDS[kind](mosaic(640, 480))
    timed(f"640x480, {kind}", name, FUNCTIONS[name], [image], seconds=0.15)


@pytest.mark.parametrize("option", OPTIONS)
def test_options(timed, mosaic, option):
    function = partial(CLASSIC, **OPTIONS[option])
    timed(f"640x480, {option}", "classic", function, [mosaic(640, 480)], seconds=0.15)


@pytest.mark.parametrize("name", ["correlate", "kmeans", "half_disc_gradient"])
@pytest.mark.parametrize(("width", "height"), SIZES)
def test_kernels(timed, mosaic, width, height, name):
    """With 16 filters; 16 clusters of colours; the gradient of those."""
    rgb = mosaic(width, height)
    colors = rgb.reshape(-1, 3)
    function, given = {
        "correlate": (partial(pbfast.correlate, filters=pbfast.filter_bank()[::13]), rgb[..., 1]),
        "kmeans": (partial(pbfast.kmeans, k=16), colors),
        "half_disc_gradient": (
            pbfast.half_disc_gradient,
            pbfast.kmeans(colors, 16)[1].reshape(height, width),
        ),
    }[name]
    timed(f"kernels, {width}x{height}", name, function, [given], seconds=0.15)
