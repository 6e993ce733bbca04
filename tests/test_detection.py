"""What `pblite` makes of the pictures that users bring."""

from functools import partial

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import example, given
from scipy import ndimage
from strategies import rngs, shapes

import pbfast
from pbfast.detector import COMBINERS

same = np.testing.assert_array_equal


@pytest.fixture(params=COMBINERS)
def detect(request):
    return partial(pbfast.pblite, combine=request.param)


def disc(size=120, radius=35.5):
    y, x = np.mgrid[:size, :size] - size // 2
    return x * x + y * y <= radius**2


def square(size=120):
    return np.pad(np.ones((size // 2, size // 2), bool), size // 4)


def assert_outlines(pb, shape, tolerance=2):
    """Strong values lie along the shape's edge, and all along it."""
    strong = pb > pb.max() / 3
    edge = shape ^ ndimage.binary_erosion(shape, border_value=1)
    assert pb.max() > 0.1
    assert ndimage.distance_transform_edt(~edge)[strong].max() <= tolerance
    assert (ndimage.distance_transform_edt(~strong)[edge] <= tolerance).mean() > 0.95


@given(rngs, shapes)
@example(np.random.default_rng(0), (1, 1))
@example(np.random.default_rng(0), (225, 400))
@example(np.random.default_rng(0), (3, 2000))
def test_any_size_gives_a_map_of_that_size(detect, rng, shape):
    pb = detect(rng.random((*shape, 3)))
    assert (pb.shape, pb.dtype) == (shape, np.float32)
    assert 0 <= pb.min() <= pb.max() <= 1


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 3)])
def test_every_back_end_takes_tiny_images(detect, backend, shape):
    assert detect(np.random.default_rng(0).random(shape), backend=backend).shape == shape


FORMS = {
    "strided": lambda x: x.repeat(2, 1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "big-endian": lambda x: (x * np.uint16(257)).astype(">u2"),
    "uint16": lambda x: x * np.uint16(257),
    "uint16, low byte": lambda x: x.astype(np.uint16),
    "int8": lambda x: (x.astype(int) - 128).astype(np.int8),
    "int64": lambda x: x.astype(np.int64),
    "float 0-1": lambda x: x / 255,
    "float32 0-1": lambda x: x / np.float32(255),
    "float 0-255": lambda x: x.astype(np.float32),
    "float16 0-255": lambda x: x.astype(np.float16),
    "float -1 to 1": lambda x: x / 127.5 - 1,
    "rgba": lambda x: np.dstack([x, np.full(x.shape[:2], 255, np.uint8)]),
    "list": lambda x: x.tolist(),
    "pil": PIL.Image.fromarray,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("contrast", [1, 0.4])
def test_every_form_of_a_picture_gives_the_same_map(detect, photo, form, contrast):
    photo = (photo * contrast).astype(np.uint8)
    image = FORMS[form](photo.copy())
    if isinstance(image, np.ndarray):
        image.flags.writeable = False
    same(detect(image), detect(photo))


def test_grey_paths_bgr_and_masks_give_the_same_map(detect, photo, photo_path):
    grey = photo[..., 0]
    same(detect(grey), detect(grey[..., None]))
    same(detect(grey), detect(np.dstack([grey] * 3)))
    same(detect(cv2.cvtColor(photo, cv2.COLOR_RGB2BGR), bgr=True), detect(photo))
    same(detect(str(photo_path)), detect(np.array(PIL.Image.open(photo_path))))
    same(detect(disc()), detect(disc() * np.uint8(255)))


@pytest.mark.parametrize("spoilers", [[65535], [0, 16383, 16383]])
def test_hot_and_dead_pixels_do_not_hide_a_thermal_scene(detect, spoilers):
    frame = (7000 + 300 * disc() + np.random.default_rng(0).normal(0, 4, (120, 120))).astype(
        np.uint16
    )
    frame[5, 5 : 5 + len(spoilers)] = spoilers
    pb = detect(frame)
    pb[:14, :16] = 0
    assert_outlines(pb, disc())


@pytest.mark.parametrize("value", [0, 0.5, 255, (200, 30, 90)])
def test_a_flat_image_gives_zeros(detect, backend, value):
    assert not detect(np.full((40, 50, 3), value), backend=backend).any()


def test_rounding_in_a_flat_image_is_no_edge(detect):
    assert not detect(np.where(disc(), 0.3, 0.1 + 0.2)).any()


@pytest.mark.parametrize("shape", [disc(), square()], ids=["disc", "square"])
@pytest.mark.parametrize("colors", [(0, 255), (255, 0), ((200, 30, 30), (20, 60, 220))])
def test_a_plain_shape_gets_a_closed_outline_and_no_frame(detect, shape, colors):
    pb, learned = detect(np.take(colors, shape, 0)), detect.keywords["combine"] == "learned"
    assert_outlines(pb, shape)
    line = pb > pb.max() / 3
    assert ndimage.label(~line)[1] == 2
    assert pb[~ndimage.binary_dilation(shape, iterations=5)].max() < (0.03 if learned else 0.02)
    # The four sides are alike: as far from the true edge, and about as strong.
    sides = [(np.rot90(pb, k)[60, :60], np.rot90(shape, k)[60, :60]) for k in range(4)]
    offsets = [values.argmax() - inside.argmax() for values, inside in sides]
    if (shape != square()).any():
        assert np.ptp(offsets) <= 1
    elif learned and np.ndim(colors) == 2:  # about equally bright: either of the step's two pixels
        assert set(offsets) <= {-1, 0}
    else:
        assert np.ptp(offsets) == 0
    assert min(values.max() for values, _ in sides) > 0.75 * max(
        values.max() for values, _ in sides
    )


def test_a_tiny_object_in_a_large_plain_image_is_found(detect):
    image = np.full((1000, 1000, 3), 255, np.uint8)
    image[100:400, 100:400], image[700:708, 700:708] = 0, (255, 220, 0)
    assert detect(image)[690:720, 690:720].max() > 0.2


def test_two_colours_of_equal_brightness_have_a_boundary(detect):
    assert_outlines(detect(np.where(disc()[..., None], (200, 80, 100), (43, 160, 100))), disc())


def textures():
    y, x = np.mgrid[:160, :160]
    grain = np.random.default_rng(0).normal(size=(160, 160))
    return {
        "stripes": (x // 2 % 2 * 120 - 60, y // 2 % 2 * 120 - 60),
        "wide stripes": (x // 4 % 2 * 120 - 60, y // 4 % 2 * 120 - 60),
        "checks on plain": ((x // 2 + y // 2) % 2 * 120 - 60, 0 * x),
        "grain": (grain * 40, grain * 5),
    }


@pytest.mark.parametrize("pair", textures())
def test_the_default_parts_two_textures_of_equal_mean(pair):
    left = np.indices((160, 160))[1] < 80
    tolerance = 4 if pair == "wide stripes" else 3  # the last stripe could belong to either side
    assert_outlines(pbfast.pblite(128 + np.where(left, *textures()[pair])), left, tolerance)


@pytest.mark.parametrize("pair", textures())
def test_the_default_outlines_a_disc_of_another_texture(pair):
    shape = disc(160, 45.5)
    assert_outlines(pbfast.pblite(128 + np.where(shape, *textures()[pair])), shape, tolerance=4)


def test_scale_keeps_the_map_thin_and_at_the_images_size(detect):
    shape = disc(601, 200.5)
    pb = detect(shape + np.random.default_rng(0).normal(0, 0.3, shape.shape), scale=0.25)
    assert pb.shape == shape.shape
    assert_outlines(pb, shape, tolerance=4)
    assert np.sum(pb > pb.max() / 3) < 1.1 * 2 * np.pi * 200


def test_transparent_pixels_hide_their_colour_but_not_the_logo(detect, photo):
    for ink in (0, 255):
        color = np.where(disc()[..., None], np.uint8(ink), photo[:120, :120])
        assert_outlines(detect(np.dstack([color, disc() * np.uint8(255)])), disc())


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.array([[0, np.nan]]), "NaN"),
        (np.array([[0, -np.inf]]), "infinity"),
        (np.zeros((0, 5)), "empty"),
        (np.zeros((8, 8, 5)), "5 channels"),
        (np.zeros((2, 8, 8, 3)), "dimensions"),
        (np.zeros((8, 8), complex), "real numbers"),
        (np.broadcast_to(0.0, (20_000, 20_000)), "20,000 x 20,000; the limit is 268,435,456"),
        (None, "real numbers"),
    ],
)
def test_what_is_no_image_is_named(detect, image, cause):
    with pytest.raises(ValueError, match=cause):
        detect(image)
