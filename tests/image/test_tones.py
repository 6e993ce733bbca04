"""The 256 levels that a picture is stretched onto."""

import cv2
import numpy as np
import pytest
import tifffile
import torch
from hypothesis import given
from hypothesis import strategies as st
from strategies import rngs

import pbfast
from pbfast.image import reading
from pbfast.image.stretching import eight_bit

same = np.testing.assert_array_equal
Y, X = np.mgrid[:150, :128]
DISC = np.hypot(Y - 80, X - 75) < 30
FORMS = [lambda x: x, lambda x: x / np.float32(255), lambda x: x * np.uint16(257), np.int32]


def levels(image):
    return eight_bit(reading.pixels(image)).astype(int)


def outlined(pb, shape):
    """The share of the shape's rim that has a boundary nearby."""
    shape = shape.astype(np.uint8)
    rim = shape > cv2.erode(shape, np.ones((3, 3)))
    return cv2.dilate((pb > 0.14).view(np.uint8), np.ones((5, 5)))[rim].mean()


@given(rngs, st.sampled_from(FORMS), st.integers(2, 16))
def test_a_photo_of_8_bits_is_stretched_evenly_however_dim(photo, rng, form, divisor):
    dim = photo // divisor + np.uint8(rng.integers(100))
    want = (dim - dim.min()) / np.ptp(dim) * 255
    assert np.abs(levels(form(dim)) - want).max() < 0.51


def test_a_photo_that_fills_the_levels_is_not_copied(photo):
    assert np.shares_memory(eight_bit(photo), photo)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("tint", [1, (1, 0.9, 0.8)])
@pytest.mark.parametrize("noise", [0, 2])
def test_a_blank_wall_is_not_stretched(form, tint, noise):
    grain = np.random.default_rng(0).normal(0, noise, (*X.shape, 1))
    wall = ((120 + X[..., None] / 20) * tint + grain).round().astype(np.uint8)
    assert (levels(form(wall)) == wall).all()


@pytest.mark.parametrize("quality", [75, 95])
@pytest.mark.parametrize(("mean", "deviation"), [(0, 1), (0, 2), (2, 2), (4, 3)])
def test_the_noise_of_a_black_jpeg_has_no_boundaries(quality, mean, deviation):
    noise = np.random.default_rng(0).normal(mean, deviation, (200, 240, 3)).clip(0).round()
    _, jpeg = cv2.imencode(".jpg", noise.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, quality])
    assert np.ptp(levels(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))) < 20


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
@pytest.mark.parametrize(
    "mask",
    [DISC, X == Y, (X >= 32) & (Y < 64), (X // 16 + Y // 16) % 2, DISC * 2 + (X < 20), DISC + 1],
    ids=["disc", "line", "on JPEG's grid", "checks", "labels", "labels from 1"],
)
def test_masks_and_label_maps_are_stretched(mask, dtype):
    assert np.ptp(levels(mask.astype(dtype))) == 255


@given(st.floats(50, 9000), st.integers(3, 60), st.sampled_from([1, -1]))
def test_a_highlight_leaves_the_scene_a_third_of_the_levels(photo, height, side, sign):
    scene = photo.mean(2) / 255
    scene[5 : 5 + side, 5 : 5 + side] = sign * height
    got = levels(scene)[..., 0]
    assert np.ptp(got[70:]) > 85
    assert np.corrcoef(got[70:].ravel(), scene[70:].ravel())[0, 1] > 0.99
    assert (np.diff(got.ravel()[scene.argsort(None)]) >= 0).all()


@pytest.mark.parametrize("side", [1, 9])
@pytest.mark.parametrize("shades", [np.uint16([1000, 1300, 65535]), np.float32([0.2, 0.7, 50])])
def test_a_highlight_does_not_erase_a_drawing(shades, side):
    drawing = shades[DISC * 1]
    drawing[9 : 9 + side, 9 : 9 + side] = shades[2]
    assert np.ptp(levels(drawing)[30:]) > 150


def test_a_hot_object_keeps_its_parts_and_the_noise_stays_low():
    frame = np.random.default_rng(0).normal(1000, 5, (600, 600)).astype(np.uint16)
    frame[500:520, 500:510], frame[500:520, 510:520] = 20_000, 50_000
    got = levels(frame)[..., 0]
    assert got[510, 515] - got[510, 505] > 60
    assert got[510, 505] - got[:400].max() > 20
    assert got[:400].std() < 8


def test_isolated_pixels_do_not_change_the_others(photo):
    frame = photo[..., 1] + np.uint16(7000)
    spoilt = frame.copy()
    spoilt[3::17, 3::19], spoilt[9, 9:11] = 65535, 0
    same(levels(spoilt)[spoilt == frame], levels(frame)[spoilt == frame])


def test_each_picture_of_a_batch_gets_its_own_tones(photo, device):
    scenes = np.array([photo / 255] * 4, np.float32)
    scenes[1, 20:30, 20:30] = 900
    scenes[2] = (120 + X[..., None] // 20) / 255
    scenes[3, :, :20] = -9999
    batch = torch.tensor(scenes, device=device)
    same(eight_bit(batch).cpu(), [eight_bit(scene) for scene in scenes])
    same(batch.cpu(), scenes)
    missing = reading.pixels_and_no_data(batch)[1].cpu()
    same(missing, scenes[..., 0] == -9999)


def heights(mark, gap):
    ground = 200 + 20 * DISC + np.random.default_rng(0).normal(0, 0.5, DISC.shape)
    return np.where(gap, mark, ground).astype(np.float32)


@pytest.mark.parametrize("gap", [X < 24, X + Y < 70], ids=["side", "corner"])
@pytest.mark.parametrize(
    ("mark", "way"),
    [
        *((mark, "tag") for mark in (-9999, np.nan, 210, np.finfo("f4").min)),
        *((mark, "mask") for mark in (np.nan, 0)),
        *((mark, "unmarked") for mark in (-9999, 0, 65535, np.finfo("f4").min)),
    ],
)
def test_no_data_neither_sets_the_range_nor_gets_an_outline(tmp_path, gap, mark, way):
    image = heights(mark, gap)
    if way == "mask":
        image = np.ma.MaskedArray(image, gap)
    elif way == "tag":
        tifffile.imwrite(tmp_path / "a.tif", image, extratags=[(42113, "s", 0, str(mark), True)])
        image = tmp_path / "a.tif"
    pb = pbfast.pblite(image)
    assert outlined(pb, DISC) > 0.9
    assert not pb[gap].any()
    assert outlined(pb, gap) < 0.05


def test_a_gap_across_tiles_is_filled_with_the_pictures_own_values():
    ramp = np.tile(np.arange(2200.0), (40, 1))
    gap = (ramp > 1000) & (ramp < 1060)
    assert np.abs(reading.pixels(np.ma.MaskedArray(ramp * ~gap, gap))[..., 0] - ramp).max() <= 60


def test_the_background_of_an_object_is_no_border():
    assert reading.pixels_and_no_data(heights(0, ~DISC))[1] is None


def test_a_true_colour_with_one_marked_channel_is_kept():
    picture = np.where(DISC[..., None], (200, 0, 0), (90, 90, 90)).astype(np.uint8)
    same(reading.pixels(np.ma.masked_equal(picture, 0)), picture)


def test_nothing_but_no_data_gives_zeros():
    assert not pbfast.pblite(np.ma.masked_all((40, 50))).any()
