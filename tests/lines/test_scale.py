from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data
from strategies import rngs

import pbfast
from pbfast import arrays, backends
from pbfast.detector import COMBINERS
from pbfast.image import resizing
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


def edges(picture, **options):
    return pbfast.pblite(picture, **options) > pbfast.Detector(**options).threshold


@pytest.fixture(scope="module")
def portrait(photo_path):
    """(450, 384, 3), about the size that large photos are reduced to."""
    return cv2.resize(pbfast.read_image(photo_path), (384, 450), interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="module")
def scene(portrait):
    """It has two octaves."""
    return cv2.resize(portrait, (801, 903), interpolation=cv2.INTER_CUBIC)


def agreement(first, second, within=1):
    return min(recall(first, second, within), recall(second, first, within))


def plan(height, width):
    """The share of the map that each scale gives."""
    size, shares, rest = scales.photo_size(height, width), np.zeros(8), 1
    for halvings in range(scales.count(size)):
        shares[halvings] = rest * scales.parts(size, halvings, scales.count(size))[0]
        rest -= shares[halvings]
    return shares


@pytest.mark.parametrize(
    ("shape", "count"),
    [((1, 1), 1), ((640, 640), 1), ((128, 50_000), 1), ((720, 1280), 2), ((3000, 4000), 4)],
)
def test_the_size_alone_chooses_the_octaves(shape, count):
    found = scales.octaves(np.zeros((*shape, 3), np.uint8), "auto")
    assert [one.scale for one in found] == [0.5**i for i in reversed(range(count))]
    assert found[-1].pixels.shape[:2] == shape


@pytest.mark.parametrize("ratio", [1, 1.5, 6])
def test_no_size_makes_a_jump(ratio):
    plans = np.array([plan(side, round(ratio * side)) for side in range(300, 6000, 2)])
    np.testing.assert_allclose(plans.sum(1), 1)
    assert np.abs(np.diff(plans, axis=0)).max() < 0.025


def test_who_chooses_the_scale(scene, stored, tmp_path):
    replace(load_weights(None), scale=0.25).save(tmp_path / "own.npz")
    pbfast.fit_vocabulary(scene).save(tmp_path / "words.npz")
    for options, scale in [
        ({}, 0.5),
        ({"scale": 0.3}, 0.3),
        ({"combine": "classic"}, 1),
        ({"combine": "classic", "scale": "auto"}, 0.5),
        ({"combine": "classic", "vocabulary": tmp_path / "words.npz"}, 0.5),
        ({"vocabulary": pbfast.fit_vocabulary(scene, scale=0.3)}, 0.3),
        ({"weights": stored / "weights.npz"}, 1),
        ({"weights": tmp_path / "own.npz"}, 0.25),
        ({"weights": tmp_path / "own.npz", "scale": "auto"}, 0.5),
    ]:
        found = pbfast.stages(scene, **options)
        assert found.scale == scale
        assert found.grey.shape == pytest.approx((903 * scale, 801 * scale), abs=0.5)
        assert found.pb.shape == (903, 801)
        assert found.pb.max() > 0.4


@given(rngs, st.integers(2, 150), st.integers(2, 150))
def test_doubling_some_rows_gives_those_of_the_whole(rng, height, width):
    coarse = rng.random((height // 2, width // 2), np.float32)
    whole = np.pad(zoomed(coarse, 2), [(0, height % 2), (0, width % 2)], "edge")
    top = rng.integers(height)
    rows = slice(top, rng.integers(top, height) + 1)
    np.testing.assert_allclose(
        resizing.doubled(coarse, (height, width), rows), whole[rows], atol=1e-5
    )


def test_whiskers_and_specks_go_and_lines_keep_their_ends_and_corners(engine):
    lines = np.zeros((60, 200), np.float32)
    cv2.rectangle(lines, (10, 10), (40, 30), 0.5)
    cv2.line(lines, (60, 5), (190, 50), 0.25)
    thin = lines.copy()
    thin[31:34, 20] = thin[50, 30:33] = 0.75
    out = engine.own(np.empty_like(thin))
    engine.kernels.long_lines(engine.own(thin), 2, 0, out)
    lines[31, 20] = 0.5  # a line may pass through a whisker's root
    same(arrays.on_host(out), lines)


@pytest.fixture
def early_refiner(monkeypatch):
    monkeypatch.setattr(scales, "REFINED", (400_000, 500_000))


def test_the_refiner_draws_what_the_network_does(scene, monkeypatch):
    want = pbfast.pblite(scene)
    for limits in (400_000, 500_000), (600_000, 900_000):  # alone, and in part
        monkeypatch.setattr(scales, "REFINED", limits)
        got = pbfast.pblite(scene)
        assert (got != want).any()
        assert recall(got > 0.1, want > 0.25, within=1) > 0.9
        assert recall(want > 0.1, got > 0.25, within=1) > 0.9
        assert not pbfast.pblite(np.full_like(scene, 90)).any()


def test_the_refiner_is_stored_and_is_not_passed_on_by_fit(scene, photo, tmp_path, early_refiner):
    load_weights(None).save(tmp_path / "copy.npz")
    same(pbfast.pblite(scene, weights=tmp_path / "copy.npz"), pbfast.pblite(scene, threads=1))
    assert pbfast.fit([photo], [np.eye(150, 128)], steps=1, start="shipped").refiner is None


def test_a_device_and_the_module_draw_as_the_host_does(scene, device, early_refiner):
    batch = torch.tensor(scene[None], device=device).movedim(-1, 1)
    pbfast.pblite(batch, backend="torch")  # brings the weights to the device
    with StaysOnDevice(), torch.device("meta"):
        found = pbfast.pblite(batch, backend="torch")
    _, traced = pbfast.nn.Boundaries().to(device).soft_and_thin(batch / 255)
    want = pbfast.pblite(scene)
    for got in (found[0].cpu().numpy(), traced[0, 0].cpu().numpy()):
        assert recall(got > 0.1, want > 0.2, within=1) > 0.98
        assert recall(want > 0.1, got > 0.2, within=1) > 0.98


@pytest.mark.parametrize("radius", [9, 40, 200])
def test_objects_of_any_size_are_found_beside_a_dark_bar(radius):
    mask = scattered_discs((1800, 2400), 900_000 // radius**2 // 30 + 2, radius)
    picture = painted(mask)
    picture[-100:] = 0
    assert recall(edges(picture)[:-110], rim(mask)[:-110]) > 0.95


def test_large_print_keeps_its_letters():
    page = np.full((2400, 1800), 240, np.uint8)
    for y in range(100, 2300, 70):
        cv2.putText(page, "Sphinx of black quartz, judge my vow " * 2, (60, y), 0, 1.6, 30, 2)
    assert agreement(edges(page), rim(page < 135), within=2) > 0.85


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
