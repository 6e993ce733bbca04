import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

import pbfast
from pbfast.segmentation.outlines import outlines

SHAPE = 110, 130


def distances(centre):
    return np.hypot(*(np.indices(SHAPE) - np.reshape(centre, (2, 1, 1))))


def error(line, centre, radius):
    return np.abs(np.hypot(*(line - centre).T) - radius).mean()


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("radius", [12, 23.4, 41.7])
def test_a_discs_outline_is_one_closed_line_within_a_fraction_of_a_pixel(radius, smooth):
    centre = np.random.default_rng(int(radius)).uniform(52, 57, 2)
    cover = np.clip(radius + 0.5 - distances(centre), 0, 1)[..., None]
    cover = cover if smooth else cover.round()
    (line,) = outlines(cover * (200, 40, 40) + (1 - cover) * (30, 90, 200))
    assert np.array_equal(line[0], line[-1])
    assert error(line, centre, radius) < 0.15


def test_an_outline_found_at_a_small_scale_is_as_exact():
    rows, columns = np.indices((600, 700))
    (line,) = outlines(np.hypot(rows - 290.4, columns - 333.7) < 200, scale=0.17)
    assert np.array_equal(line[0], line[-1])
    assert error(line, (290.4, 333.7), 200) < 0.15


def test_without_a_picture_lines_follow_the_crest_of_the_map():
    centre = 50.3, 61.8
    found = outlines(boundaries=0.8 * np.exp(-((distances(centre) - 30) ** 2) / 4))
    assert len(found) == 1
    assert error(found[0], centre, 30) < 0.1
    assert found.strengths[0] == pytest.approx(0.8, abs=0.03)


def test_a_line_runs_straight_through_a_junction_and_over_a_gap():
    lines = np.zeros(SHAPE)
    lines[50, 10:120] = 0.9
    lines[50, 30] = 0
    lines[51:100, 60] = 0.5
    bar, stem = outlines(boundaries=lines)
    assert sorted(bar[[0, -1], 1]) == pytest.approx([10, 119], abs=1.1)
    assert bar[:, 0] == pytest.approx(50, abs=1)
    assert KDTree(bar).query(stem[[0, -1]])[0].min() == 0


def test_the_threshold_keeps_weak_stretches_only_of_strong_lines():
    lines = np.zeros(SHAPE)
    lines[20, 10:120] = np.linspace(0.3, 0.6, 110)
    lines[60, 10:120] = 0.4
    found = outlines(boundaries=lines, threshold=0.5)
    assert len(found) == 1
    assert np.ptp(found[0][:, 1]) > 105
    assert outlines(boundaries=lines).strengths == pytest.approx([0.45, 0.4], abs=0.01)


def test_a_photos_outlines_are_its_boundaries(photo):
    found, pb = outlines(photo, threshold=0.2), pbfast.pblite(photo)
    points = np.concatenate(found)
    assert np.mean(KDTree(points).query(np.argwhere(pb > 0.3))[0] < 2) > 0.9
    assert np.mean(KDTree(np.argwhere(pb > 0.1)).query(points)[0] < 2) > 0.98
    assert np.all(np.diff(found.strengths) <= 0)
    assert np.array_equal(found[:2].strengths, found.strengths[:2])


@given(st.integers(0, 2**32 - 1), st.integers(1, 30), st.integers(1, 30))
def test_lines_through_noise_are_finite_and_inside_the_picture(seed, height, width):
    rng = np.random.default_rng(seed)
    found = outlines(rng.random((height, width)), boundaries=rng.random((height, width)) / 2)
    assert len(found) == len(found.strengths)
    for line in found:
        assert np.all((line >= -0.5) & (line <= (height - 0.5, width - 0.5)))


def test_a_flat_picture_has_no_outlines():
    assert list(outlines(np.ones((30, 40, 3)))) == []


@pytest.mark.parametrize("width", [1.5, 3, 4, 6, 9, 16, 30])
@pytest.mark.parametrize("kind", ["map", "faint map", "noisy map", "drawing", "chalk"])
def test_a_stroke_of_any_width_gives_one_line_along_its_middle(kind, width):
    def found(distance):
        ink = np.clip(width / 2 + 0.5 - distance, 0, 1)
        noise = np.random.default_rng(0).uniform(0.85, 1, ink.shape)
        maps = {"map": ink.round(), "faint map": 0.4 * ink, "noisy map": ink * noise}
        if kind in maps:
            return outlines(boundaries=maps[kind])
        return outlines(1 - ink * noise if kind == "drawing" else ink, value_range=(0, 1))

    y, x = np.indices((200, 260))
    (ring,) = found(abs(np.hypot(y - 100, x - 120) - 60))
    assert np.array_equal(ring[0], ring[-1])
    assert error(ring, (100, 120), 60) < 0.5
    across, along = 0.8 * (y - 100) - 0.6 * (x - 130), 0.6 * (y - 100) + 0.8 * (x - 130)
    (bar,) = found(np.hypot(across, (abs(along) - 80).clip(0)))
    assert np.abs((bar - (100, 130)) @ (0.8, -0.6)).mean() < 0.6
    assert np.hypot(*(bar[0] - bar[-1])) == pytest.approx(160, abs=3 + width / 4)


def test_a_drawings_filled_shape_keeps_its_outline_and_strokes_can_keep_theirs():
    y, x = np.indices((200, 300))
    ring = abs(np.hypot(y - 100, x - 90) - 60) < 5
    assert len(outlines(~ring, centerlines=False)) == 2
    points = np.concatenate(outlines(~(ring | (np.hypot(y - 100, x - 175) < 30))))
    assert error(points[points[:, 1] > 165], (100, 175), 30) < 0.5
    assert error(points[points[:, 1] < 130], (100, 90), 60) < 0.5


def test_a_long_thing_on_a_plain_ground_is_no_stroke(photo):
    picture = np.full((200, 400, 3), 255, np.uint8)
    picture[80:130, 20:380] = np.tile(photo // 2, (1, 8, 1))[:50, :360]
    assert np.array_equal(outlines(picture)[0], outlines(picture, centerlines=False)[0])
