"""The 256 shades that a picture's values become, and its no-data."""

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
from pbfast.image.value_range import eight_bit

same = np.testing.assert_array_equal
Y, X = np.mgrid[:150, :128]
DISC = np.hypot(Y - 80, X - 75) < 30
FORMS = [lambda x: x, lambda x: x / np.float32(255), lambda x: x * np.uint16(257), np.int32]


def shades(image):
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
    assert np.abs(shades(form(dim)) - want).max() < 0.51


def test_a_photo_that_fills_the_shades_is_not_copied(photo):
    assert np.shares_memory(eight_bit(photo), photo)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("tint", [1, (1, 0.9, 0.8)])
@pytest.mark.parametrize("noise", [0, 2])
def test_a_blank_wall_is_not_stretched(form, tint, noise):
    grain = np.random.default_rng(0).normal(0, noise, (*X.shape, 1))
    wall = ((120 + X[..., None] / 20) * tint + grain).round().astype(np.uint8)
    assert np.ptp(shades(form(wall))) <= np.ptp(wall) + 1


@pytest.mark.parametrize(
    ("mean", "deviation", "quality"),
    [(0, 1, 95), (0, 2, 95), (2, 2, 75), (2, 2, 95), (4, 3, 75), (4, 3, 95), (30, 3, 75)],
)
def test_the_noise_of_a_dark_jpeg_is_not_stretched(quality, mean, deviation):
    noise = np.random.default_rng(0).normal(mean, deviation, (200, 240, 3)).clip(0).round()
    _, jpeg = cv2.imencode(".jpg", noise.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, quality])
    assert np.ptp(shades(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))) < 20


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
@pytest.mark.parametrize(
    "mask",
    [DISC, X == Y, (X >= 32) & (Y < 64), (X // 16 + Y // 16) % 2, DISC * 2 + (X < 20), DISC + 1],
    ids=["disc", "line", "on JPEG's grid", "checks", "labels", "labels from 1"],
)
def test_masks_and_label_maps_are_stretched(mask, dtype):
    assert np.ptp(shades(mask.astype(dtype))) == 255


@given(st.floats(50, 9000), st.integers(3, 60), st.sampled_from([1, -1]))
def test_a_highlight_leaves_the_scene_a_third_of_the_shades(photo, height, side, sign):
    scene = photo.mean(2) / 255
    scene[5 : 5 + side, 5 : 5 + side] = sign * height
    got = shades(scene)[..., 0]
    assert np.ptp(got[70:]) > 85
    assert np.corrcoef(got[70:].ravel(), scene[70:].ravel())[0, 1] > 0.99
    assert (np.diff(got.ravel()[scene.argsort(None)]) >= 0).all()


@pytest.mark.parametrize("side", [10, 25, 40])
def test_a_bright_window_and_the_room_both_keep_their_contrast(photo, side):
    scene = photo.mean(2)
    scene[:side, :side] = 1000 * scene[40 : 40 + side, 40 : 40 + side]
    got = shades(scene)
    assert np.ptp(got[70:]) > 60
    assert np.ptp(got[:side, :side]) > 10


@pytest.mark.parametrize("side", [1, 9])
@pytest.mark.parametrize("values", [np.uint16([1000, 1300, 65535]), np.float32([0.2, 0.7, 50])])
def test_a_highlight_does_not_erase_a_drawing(values, side):
    drawing = values[DISC * 1]
    drawing[9 : 9 + side, 9 : 9 + side] = values[2]
    assert np.ptp(shades(drawing)[30:]) > 120


@pytest.mark.parametrize("width", [2, 4, 8])
def test_grainy_ink_on_flat_paper_stays_dark(width):
    is_ink = abs(np.subtract(*np.indices((200, 260)))) < width
    grain = np.random.default_rng(0).uniform(0, 0.15, is_ink.shape)
    assert shades(np.where(is_ink, grain, 1))[is_ink].max() < 64


def test_a_hot_object_keeps_its_parts_and_the_noise_stays_low():
    frame = np.random.default_rng(0).normal(1000, 5, (600, 600)).astype(np.uint16)
    frame[500:520, 500:510], frame[500:520, 510:520] = 20_000, 50_000
    got = shades(frame)[..., 0]
    assert got[510, 515] - got[510, 505] > 60
    assert got[510, 505] - got[:400].max() > 20
    assert got[:400].std() < 8


def test_hot_and_dead_pixels_leave_the_scene_most_shades(photo):
    frame = photo[..., 1] + np.uint16(7000)
    spoilt = frame.copy()
    spoilt[3::17, 3::19], spoilt[9, 9:11] = 65535, 0
    got, want = (shades(one)[spoilt == frame] for one in (spoilt, frame))
    assert np.ptp(got) > 170
    assert np.corrcoef(got.ravel(), want.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("form", [*FORMS, lambda x: x / 127.5 - 1, lambda x: x.astype(">i2")])
def test_a_stamp_does_not_dim_a_faint_photo_in_any_dtype(photo, form):
    faint = photo // 12 + np.uint8(170)
    faint[:10, :40], faint[3:7, 3:30:3] = 0, 255
    assert np.ptp(shades(faint)[10:]) > 170
    same(shades(form(faint)), shades(faint))


@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
def test_a_collar_of_any_width_keeps_its_outline_and_leaves_the_data_visible(photo, share):
    tile, rows = photo[..., 1] + np.uint16(30_000), int(150 * share)
    tile[:rows] = 0
    got = shades(tile)
    assert np.ptp(got[rows:]) > 170
    assert outlined(pbfast.pblite(tile), rows > Y) > 0.9


def brighter_spot(photo, share):
    return np.where((X < 12) & (Y < 12), 255 * 100**share, photo[..., 1])


def wider_collar(photo, share):
    return np.where(120 * share > Y, -3000.0, photo[..., 1])


def clearer_disc(_, share):
    noise = np.random.default_rng(0).normal(0, 2, X.shape)
    return np.uint8(100 + 20 * share * DISC + noise)


@pytest.mark.parametrize("picture", [brighter_spot, wider_collar, clearer_disc])
def test_a_small_change_of_the_picture_makes_a_small_change_of_its_contrast(photo, picture):
    contrasts = [shades(picture(photo, share))[130:].std() for share in np.linspace(0, 1, 200)]
    assert np.abs(np.diff(np.log(contrasts))).max() < 0.3


@given(rngs, st.sampled_from(["u1", "i1", "u2", "i4", "f2", "f4", "f8"]), st.floats(0.1, 8))
def test_the_curve_never_falls_and_is_the_same_for_a_tensor(rng, dtype, power):
    values = (120 * rng.random((*rng.integers(1, 90, 2), 1)) ** power).astype(dtype)
    got = eight_bit(values)[..., 0].astype(int)
    assert (np.diff(got.ravel()[values.argsort(None)]) >= 0).all()
    tensor = reading.pixels_and_no_data(torch.tensor(values[..., 0]))[0]
    assert np.abs(eight_bit(tensor)[..., 0].numpy() - got).max() <= 1


@pytest.mark.parametrize("form", [np.uint8, np.uint16, np.float32, torch.tensor])
def test_value_range_overrules_the_rule(photo, form):
    detector = pbfast.Detector(value_range=(50, 101))
    got = detector.picture(form(photo), detector.engine()).pixels
    same(got, (photo.clip(50, 101) - 50) * 5)


@pytest.mark.parametrize("wrong", [(3, 3), (5, 1), (0, np.inf), (0, np.nan), 255, (1, 2, 3), "01"])
def test_a_wrong_value_range_is_named(wrong):
    with pytest.raises(ValueError, match="value_range must be two finite numbers"):
        pbfast.Detector(value_range=wrong)


def test_a_black_frame_does_not_dim_the_others_and_stays_dark(photo, tmp_path):
    faint = photo // 12 + np.uint8(170)
    night = np.random.default_rng(0).integers(2, size=photo.shape, dtype=np.uint8)
    pbfast.fit_vocabulary([night, faint, faint, faint]).save(tmp_path / "words")
    detector = pbfast.Detector(vocabulary=tmp_path / "words")
    day, dark = (detector.picture(one, detector.engine()).pixels for one in (faint, night))
    assert np.ptp(day) > 170
    assert dark.max() < 20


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
        *((mark, "nodata") for mark in (np.nan, 0, 65535, -np.inf, -3.4e38)),
        *((mark, "fill value") for mark in (-9999, -32768, 9.96921e36, np.finfo("f4").min)),
    ],
)
def test_no_data_neither_sets_the_range_nor_gets_an_outline(tmp_path, gap, mark, way):
    image = heights(mark, gap)
    if way == "mask":
        image = np.ma.MaskedArray(image, gap)
    elif way == "tag":
        tifffile.imwrite(tmp_path / "a.tif", image, extratags=[(42113, "s", 0, str(mark), True)])
        image = tmp_path / "a.tif"
    pb = pbfast.pblite(image, nodata=mark if way == "nodata" else None)
    assert outlined(pb, DISC) > 0.9
    assert not pb[gap].any()
    assert outlined(pb, gap) < 0.05


def test_a_gap_across_tiles_is_filled_with_the_pictures_own_values():
    ramp = np.tile(np.arange(2200.0), (40, 1))
    gap = (ramp > 1000) & (ramp < 1060)
    assert np.abs(reading.pixels(np.ma.MaskedArray(ramp * ~gap, gap))[..., 0] - ramp).max() <= 60


@pytest.mark.parametrize("value", [0, 4095, 65535, -20_000])
def test_what_is_not_declared_as_no_data_keeps_its_outline(value):
    assert outlined(pbfast.pblite(heights(value, X < 24)), X < 24) > 0.9


def test_a_fill_value_among_the_other_values_or_beside_nodata_is_data(photo):
    signed = (photo.astype(int) * 257 - 32768).astype(np.int16)
    assert signed.min() == -32768
    assert reading.pixels_and_no_data(signed)[1] is None
    assert reading.pixels_and_no_data(heights(-9999, X < 24), nodata=np.nan)[1] is None


def test_an_alpha_of_0_everywhere_hides_nothing(photo):
    same(reading.pixels(np.dstack([photo, np.zeros_like(photo[..., 0])])), photo)


def test_a_true_colour_with_one_marked_channel_is_kept():
    picture = np.where(DISC[..., None], (200, 0, 0), (90, 90, 90)).astype(np.uint8)
    same(reading.pixels(np.ma.masked_equal(picture, 0)), picture)


def test_nothing_but_no_data_gives_zeros():
    assert not pbfast.pblite(np.ma.masked_all((40, 50))).any()
