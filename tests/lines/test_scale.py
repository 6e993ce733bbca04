from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data

import pbfast
from pbfast import backends
from pbfast.detector import COMBINERS
from pbfast.image import resizing
from pbfast.image.value_range import eight_bit
from pbfast.learned.weights import load_weights
from pbfast.lines import scales, thinning, tracing
from tests.backends.test_tensors import StaysOnDevice

same = np.testing.assert_array_equal
EIGHT_WAYS = np.ones((3, 3))
HOST = backends.choose()


def zoomed(picture, factor):
    return cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)


def painted(mask, noise=4):
    values = 60 + 120 * mask + noise * np.random.default_rng(0).standard_normal(mask.shape, "f4")
    return values.clip(0, 255).astype(np.uint8)


def scattered_discs(shape, count, radius):
    rng, mask = np.random.default_rng(0), np.zeros(shape, np.uint8)
    for centre in rng.integers(shape[::-1], size=(count, 2)):
        cv2.circle(mask, centre.tolist(), round(radius * rng.uniform(0.7, 1.3)), 1, -1)
    return mask > 0


def disc(side, radius):
    y, x = np.ogrid[:side, :side]
    return np.hypot(y - side / 2 - 3, x - side / 2 + 2) < radius


def rim(mask):
    return mask & ~ndimage.binary_erosion(mask, border_value=1)


def recall(found, wanted, within=2):
    return cv2.dilate(np.uint8(found), np.ones((2 * within + 1,) * 2))[wanted].mean()


def chosen(picture):
    return scales.for_picture(eight_bit(np.atleast_3d(picture)))


def edges(picture, **options):
    return pbfast.pblite(picture, **options) > pbfast.Detector(**options).threshold


@pytest.fixture(scope="module")
def portrait(photo_path):
    """(450, 384, 3), about the size that large photos are reduced to."""
    return cv2.resize(pbfast.read_image(photo_path), (384, 450), interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="module")
def scene_and_field(portrait):
    field = painted(scattered_discs((700, 640), 200, 9))
    return np.array([cv2.resize(portrait, (640, 700)), np.dstack([field] * 3)])


def test_a_small_picture_keeps_its_size_without_being_looked_at(monkeypatch):
    monkeypatch.delattr(scales, "_octaves")
    for shape in (1, 1), (321, 481), (640, 640), (100, 4000), (128, 50_000):
        assert scales.for_picture(np.broadcast_to(np.uint8(0), (*shape, 3))) == 1


@pytest.mark.parametrize("name", ["astronaut", "coffee", "chelsea", "retina", "camera"])
@pytest.mark.parametrize("factor", [2, 3])
def test_a_large_photo_is_reduced_to_the_size_of_a_small_one(name, factor):
    large = zoomed(getattr(data, name)(), factor)
    assert large.shape[0] * large.shape[1] * chosen(large) ** 2 == pytest.approx(180_000, 0.01)


def test_a_panorama_keeps_enough_rows(portrait):
    assert chosen(cv2.resize(portrait, (6000, 600))) == 0.5


@pytest.mark.parametrize(("count", "radius"), [(1200, 8), (60, 10), (300, 20), (80, 40)])
def test_the_objects_of_a_field_stay_large_enough(count, radius):
    scale = chosen(painted(scattered_discs((1500, 2000), count, radius)))
    assert scale == 1 or radius * scale >= 10


def test_a_field_is_known_in_uneven_light_and_in_real_pictures():
    light = np.linspace(0.4, 1, 1600, dtype="f4")
    assert chosen(painted(scattered_discs((1200, 1600), 600, 10)) * light) == 1
    assert chosen(np.tile(data.coins(), (5, 4))) == 1
    assert chosen(zoomed(np.tile(data.coins(), (4, 3)), 2)) == 0.5
    assert chosen(data.hubble_deep_field()) == 1


def test_stripes_that_reducing_would_erase_keep_their_size():
    y, x = np.ogrid[:1500, :1500]
    assert chosen(painted(np.where(disc(1500, 400), y, x) % 10 < 5)) == 1


def test_noise_and_grain_behind_an_object_make_no_field():
    mask = disc(1400, 300)
    grain = np.tile(data.gravel(), (3, 3))[:1400, :1400]
    for picture in painted(mask, 80), painted(0 * mask, 30), np.where(mask, 40, grain), 0 * grain:
        assert chosen(picture) == 0.303


def test_who_chooses_the_scale(scene_and_field, stored, tmp_path):
    replace(load_weights(None), scale=0.25).save(tmp_path / "own.npz")
    for options, scale in [
        ({}, 0.634),
        ({"scale": 0.3}, 0.3),
        ({"combine": "classic"}, 1),
        ({"combine": "classic", "scale": "auto"}, 0.634),
        ({"weights": stored / "weights.npz"}, 1),
        ({"weights": tmp_path / "own.npz"}, 0.25),
        ({"weights": tmp_path / "own.npz", "scale": "auto"}, 0.634),
    ]:
        found = pbfast.stages(scene_and_field[0], **options)
        assert found.scale == scale
        assert found.grey.shape == (round(700 * scale), round(640 * scale))
        assert found.pb.shape == (700, 640)


def test_a_device_chooses_and_draws_as_the_host_does(scene_and_field, device, monkeypatch):
    monkeypatch.setattr("pbfast.backends.torch._CPU_PIXELS", 1 << 20)  # both pictures in a piece
    scene_and_field = np.array([scene_and_field[0], scene_and_field[0, ::-1]])
    batch = torch.tensor(scene_and_field, device=device).movedim(-1, 1)
    pbfast.pblite(batch[..., :9, :9], backend="torch")  # brings the weights to the device
    with StaysOnDevice(), torch.device("meta"):
        found = pbfast.stages(batch, backend="torch")
    assert found.scale == (0.634, 0.634)
    for got, picture in zip(found.pb.cpu().numpy(), scene_and_field, strict=True):
        want = pbfast.pblite(picture)
        assert recall(got > 0.1, want > 0.2, within=1) > 0.98
        assert recall(want > 0.1, got > 0.2, within=1) > 0.98


@pytest.mark.parametrize("zoom", [0.4, 3.3])
def test_tensors_get_the_lines_of_arrays_in_any_batch(photo, device, zoom):
    pictures = np.array([photo, photo[::-1]])
    soft = np.array([pbfast.pblite(picture, thin=False) for picture in pictures])
    levels = np.array([zoomed(picture, zoom) for picture in pictures])
    engine = backends.choose("torch", device=device)
    maps = tracing.thin_at_full_size(engine.own(soft), False, engine.own(levels), engine)
    for got, one, picture in zip(maps.cpu().numpy(), soft, levels, strict=True):
        want = tracing.thin_at_full_size(one, False, picture, HOST)
        assert np.sum(np.abs(got - want) > 0.02) < 0.03 * np.count_nonzero(want)


def test_a_large_photo_has_the_boundaries_of_a_small_one(portrait):
    threshold = load_weights(None).threshold
    small = pbfast.pblite(portrait)
    large = pbfast.pblite(zoomed(portrait, 5)).reshape(450, 5, 384, 5).max((1, 3))
    assert recall(large > threshold, small > 2 * threshold) > 0.95
    assert recall(small > threshold, large > 2 * threshold) > 0.95


@pytest.mark.parametrize("combine", COMBINERS)
@pytest.mark.parametrize("scale", [0.8, 0.5, 0.31, 1 / 8])
def test_a_reduced_outline_is_thin_closed_and_on_the_edge(combine, scale):
    side = round(120 / scale) + 1
    mask = disc(side, side / 3)
    found = edges(painted(mask), combine=combine, scale=scale)
    assert recall(rim(mask), found, within=1) > 0.99
    assert found.sum() < 1.2 * rim(mask).sum()
    assert ndimage.binary_fill_holes(found)[mask].mean() > 0.97


@pytest.mark.parametrize("combine", COMBINERS)
@pytest.mark.parametrize("column", [400, 403, 407])
def test_a_straight_edge_is_hit_exactly_from_border_to_border(combine, column):
    mask = np.broadcast_to(np.arange(803) >= column, (701, 803))
    for bright in mask, ~mask, mask.T:
        same(edges(painted(bright), combine=combine, scale=1 / 8), rim(bright))


@given(seed=st.integers(0, 999), zoom=st.floats(1.05, 9))
def test_what_is_connected_stays_connected_at_any_threshold(seed, zoom):
    rng = np.random.default_rng(seed)
    mask = ndimage.binary_fill_holes(ndimage.binary_dilation(rng.random((9, 9)) < 0.2))
    shape = cv2.GaussianBlur(np.kron(np.pad(mask, 1), np.ones((8, 8), "f4")), (0, 0), 2)
    soft = np.float32(4 * shape * (1 - shape) * rng.uniform(0.7, 1, shape.shape))
    thin = thinning.suppress(soft, HOST)
    noise = rng.integers(256, size=(round(88 * zoom), round(88 * zoom), 3), dtype=np.uint8)
    lines = tracing.thin_at_full_size(soft, False, noise, HOST)
    assert lines.max() <= thin.max()
    for level in np.quantile(thin[thin > 0], [0, 0.3]):
        before, after = (ndimage.label(pb > level, EIGHT_WAYS)[1] for pb in (thin, lines))
        assert 1 <= after <= before


def test_coins_stay_closed_at_an_eighth():
    def closed(lines, factor):
        holes = ndimage.label(ndimage.binary_fill_holes(lines) & ~lines)[0]
        return np.sum(np.bincount(holes.ravel())[1:] > 500 * factor**2)

    coins = data.coins()[:155]
    assert closed(edges(zoomed(coins, 8), scale=1 / 8), 8) >= closed(edges(coins), 1) >= 10


@pytest.mark.parametrize("combine", COMBINERS)
@pytest.mark.parametrize("scale", [1.3, 2, 4])
def test_an_enlarged_outline_is_thin_closed_and_on_the_edge(combine, scale):
    mask = disc(64, 20)
    found = edges(painted(mask, 0), combine=combine, scale=scale)
    assert recall(rim(mask), found, within=1) == 1
    assert found.sum() < 1.5 * rim(mask).sum()  # its steps may have corners
    assert not ndimage.binary_erosion(found, np.ones((2, 2))).any()
    assert ndimage.binary_fill_holes(found)[ndimage.binary_erosion(mask)].all()


def test_enlarging_shows_finer_detail():
    mask = np.pad(np.tile(np.pad(np.ones((3, 3), bool), 1), (6, 6)), 10)
    plain, enlarged = (edges(painted(mask, 0), combine="classic", scale=s) for s in (1, 4))
    assert recall(enlarged, rim(mask), within=1) > 0.95
    assert recall(plain, rim(mask), within=1) < 0.6


def test_a_scale_beyond_the_pixel_limit_is_refused(monkeypatch):
    monkeypatch.setattr("pbfast.checks.MAX_PIXELS", 10_000)
    with pytest.raises(ValueError, match="at scale 4, the image is 240 x 200"):
        pbfast.pblite(np.zeros((50, 60)), scale=4)


@pytest.mark.parametrize("scale", ["half", "", -1, 4.01, np.nan, np.ones(2), [1]])
def test_a_wrong_scale_is_named(scale):
    with pytest.raises(ValueError, match='scale must be "auto", or a number'):
        pbfast.pblite(np.eye(9), scale=scale)


@given(
    shape=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    scale=st.floats(1e-3, 4),
    combine=st.sampled_from(COMBINERS),
    thin=st.booleans(),
)
def test_any_size_and_scale_give_a_map(shape, scale, combine, thin):
    picture = np.random.default_rng(0).random(shape) + 3 * np.tri(*shape)
    pb = pbfast.pblite(picture, scale=scale, combine=combine, thin=thin)
    assert (pb.shape, pb.dtype) == (shape, np.float32)
    assert 0 <= pb.min() <= pb.max() <= 1 + 1e-6


@pytest.mark.parametrize("scale", [0.6, 0.37, 0.251, 0.11])
def test_reducing_keeps_the_geometry_and_makes_no_moire(portrait, scale):
    picture = portrait[:445, :381]
    got = resizing.scaled(picture, scale)
    want = cv2.resize(picture, got.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert np.abs(got.astype(int) - want).mean() < 3
    checks = np.uint8(255 * (np.indices((445, 381, 3))[:2].sum(0) % 2))
    assert cv2.blur(resizing.scaled(checks, scale), (5, 5)).std() < 3


@pytest.mark.parametrize("scale", [1 / 8, 0.4, 2])
def test_supplied_baselines_follow_the_scale_and_keep_their_strength(scale):
    side = round(100 / scale)
    mask = disc(side, side / 3)
    picture, line = painted(mask), np.float32(0.8 * rim(mask))
    found = pbfast.stages(picture, combine="classic", scale=scale, sobel=line, canny=line)
    assert set(np.unique(found.sobel)) == {0, np.float32(0.8)}
    assert np.count_nonzero(found.sobel) < 1.5 * rim(mask).sum() * scale
    assert recall(found.pb > 0.28, rim(mask)) > 0.99
    working = {"sobel": found.sobel, "canny": found.canny}
    same(pbfast.pblite(picture, combine="classic", scale=scale, **working), found.pb)
    with pytest.raises(ValueError, match=rf"but the image has \({side}, {side}\)"):
        pbfast.pblite(picture, combine="classic", scale=scale, sobel=line[1:])
