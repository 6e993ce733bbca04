"""The default PNG is for the eye, and still scores as the map does."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from outputs import as_shown

import pbfast
from pbfast.batch import display
from pbfast.image import reading


@given(st.floats(0.01, 0.99))
def test_the_threshold_is_mid_grey_and_the_order_is_kept(threshold):
    pb = np.sort(np.append(np.linspace(0, 1, 50), threshold)).astype(np.float32)
    grey = display.visible(pb[None], threshold)[0].astype(int)
    assert (grey[0], grey[pb == np.float32(threshold)][0], grey[-1]) == (0, 129, 255)
    assert np.diff(grey).min() >= 0


@pytest.mark.parametrize(
    ("shape", "width"), [((321, 481), 1), ((1080, 1920), 3), ((3000, 4000), 9)]
)
def test_lines_widen_with_the_picture(shape, width):
    pb = np.zeros(shape, np.float32)
    pb[100] = 0.2
    column = display.visible(pb, 0.2)[:, 50]
    assert column.nonzero()[0].tolist() == list(range(100 - width // 2, 101 + width // 2))
    assert set(column) <= {0, 128, 129}


def test_dense_lines_do_not_merge():
    pb = np.zeros((1600, 1600), np.float32)
    pb[::4] = 0.9
    np.testing.assert_array_equal(display.visible(pb, 0.2) > 0, pb > 0)


def test_a_large_picture_is_widened_only_for_the_eye(run, save, photo, monkeypatch):
    monkeypatch.setattr(display, "_SIDE_A_RADIUS", 100)
    save("a.png")
    pb = pbfast.pblite(photo)

    def changed(options, blank=0):
        run(f"detect a.png -o out {options}")
        return np.atleast_3d(pbfast.read_image("out/a.png") != blank).any(2).sum()

    assert changed("") > 1.5 * np.sum(pb > 0)
    assert changed("--overlay --threshold 0.3", photo) > 2 * np.sum(pb > 0.3)
    assert changed("--format png16") == np.sum(pb > 0)
    assert changed("--threshold 0.3") == np.sum(pb > 0.3)


def test_the_thin_map_is_read_back_from_wide_lines(run, save, photo, monkeypatch):
    monkeypatch.setattr(display, "_SIDE_A_RADIUS", 100)
    save("a.png")
    run("detect a.png -o out")
    path = Path("out/a.png").rename("renamed.png")
    thin = 255 * reading.strength(path, "boundary")
    np.testing.assert_allclose(thin, as_shown(pbfast.pblite(photo)), atol=2)
