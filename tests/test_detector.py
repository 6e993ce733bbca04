import inspect
import pickle
import sys
import tracemalloc

import numpy as np
import PIL.Image
import pytest

import pbfast


def classic_formula(s, w=0.5):
    gradients = [s.texton_gradient, s.brightness_gradient, s.color_gradient]
    return np.mean([g.mean(0).max(0) for g in gradients], 0) * (w * s.canny + (1 - w) * s.sobel)


def test_classic_is_the_published_formula_at_every_pixel(backend, photo):
    s = pbfast.stages(photo, combine="classic", backend=backend)
    assert [len(np.unique(labels)) for labels in (s.textons, s.brightness, s.color)] == [64, 16, 16]
    assert s.texton_gradient.shape == (3, 8, 150, 128)
    np.testing.assert_allclose(s.pb, classic_formula(s), atol=2e-5)
    np.testing.assert_allclose(s.strongest_gradients[2], s.color_gradient.mean(0).max(0), atol=1e-6)
    np.testing.assert_array_equal(s.pb, pbfast.pblite(photo, combine="classic", backend=backend))
    np.testing.assert_array_equal(s.sobel, pbfast.sobel(photo, backend=backend))
    np.testing.assert_array_equal(s.canny, pbfast.canny(photo, backend=backend))


@pytest.mark.parametrize("combine", ["classic", "learned"])
def test_back_ends_agree_end_to_end(backend, photo, combine):
    """8 bits may move a ridge by a pixel, so the network is compared before thinning."""
    options = {"combine": combine, "thin": combine == "classic"}
    got, want = (pbfast.pblite(photo, backend=name, **options) for name in (backend, None))
    assert np.corrcoef(got.ravel(), want.ravel())[0, 1] > (0.995 if options["thin"] else 0.999)


@pytest.mark.parametrize("combine", ["classic", "learned"])
@pytest.mark.parametrize("wide", [False, True])
def test_memory_stays_within_32_bytes_a_pixel(photo_path, combine, wide):
    def peak(rows):
        image = np.tile(pbfast.read_image(photo_path), (rows, 1, 1))
        if wide:
            image = image.reshape(-1, 128, 3).swapaxes(0, 1).copy()
        tracemalloc.start()
        pbfast.pblite(image, combine=combine, scale=1, threads=2)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    small, large = peak(4), peak(10)
    assert large - small <= 32 * 6 * 600 * 512
    assert small <= 100e6 + 32 * 4 * 600 * 512


def test_counts_radii_and_weight_are_the_users(photo):
    options = {"clusters": (300, 4, 5), "radii": (3, 40), "orientations": 5, "canny_weight": 0.2}
    s = pbfast.stages(photo, combine="classic", **options)
    assert [labels.max() + 1 for labels in (s.textons, s.brightness, s.color)] == [300, 4, 5]
    np.testing.assert_array_equal(s.color_gradient, pbfast.half_disc_gradient(s.color, (3, 40), 5))
    np.testing.assert_allclose(s.pb, classic_formula(s, 0.2), atol=2e-5)


@pytest.mark.parametrize(
    ("option", "changed"),
    [
        ({"bank": pbfast.gabor_bank()}, {"textons"}),
        ({"bank": np.zeros((3, 3))}, {"textons"}),
        ({"seed": 1}, {"textons", "brightness", "color"}),
        ({"color_space": "rgb"}, {"color", "sobel", "canny"}),
    ],
)
def test_an_option_changes_its_own_stages(photo, option, changed):
    plain, other = (pbfast.stages(photo, combine="classic", **given) for given in ({}, option))
    names = ["textons", "brightness", "color", "sobel", "canny"]
    assert {n for n in names if (getattr(plain, n) != getattr(other, n)).any()} == changed


def test_supplied_baselines_are_used_at_any_scale(photo, tmp_path):
    sobel, canny = np.random.default_rng(0).integers(256, size=(2, 150, 128), dtype=np.uint8)
    PIL.Image.fromarray(canny).convert("RGB").save(tmp_path / "canny.png")
    for given in (sobel, sobel / 255, sobel.astype(np.uint16) * 257):
        s = pbfast.stages(photo, combine="classic", sobel=given, canny=tmp_path / "canny.png")
        np.testing.assert_allclose([s.sobel, s.canny], [sobel / 255, canny / 255], atol=1e-6)
        np.testing.assert_allclose(s.pb, classic_formula(s), atol=2e-5)


def test_stages_can_be_sent_to_another_process(photo):
    s = pbfast.stages(photo)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(s)).color_gradient, s.color_gradient)


def test_pblite_shows_and_documents_its_arguments():
    names = list(inspect.signature(pbfast.pblite).parameters)
    assert names == list(inspect.signature(pbfast.stages).parameters)
    assert names == ["image", *inspect.signature(pbfast.Detector).parameters]
    assert [name for name in names if name not in pbfast.pblite.__doc__] == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"radii": (5, 0)}, "radius"),
        ({"canny_weight": 1.5}, "canny_weight"),
        ({"canny_weight": float("nan")}, "canny_weight"),
        ({"clusters": (64, 16)}, "clusters"),
        ({"clusters": (64, 0, 16)}, "clusters"),
        ({"scale": 0}, "scale"),
        ({"scale": 4.5}, "scale"),
        ({"radii": (1000,), "orientations": 360}, "360,000, and the limit"),
        ({"weights": "mine.npz"}, "weights are for"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"backend": "gpu"}, "backend"),
        ({"device": "gpu"}, "device must be"),
        ({"device": "cuda:99"}, "'cuda:99' is not available"),
        ({"device": "cuda", "backend": "numba"}, "runs on the CPU"),
        ({"combine": "mean"}, "combine"),
        ({"color_space": "hsv"}, "color_space"),
        ({"bank": np.ones(5)}, "bank"),
        ({"sobel": np.ones((9, 9))}, "sobel map has shape"),
        ({"canny": -np.ones((8, 8))}, "canny map must lie in"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        pbfast.pblite(np.eye(8), **{"combine": "classic"} | options)


@pytest.mark.parametrize("options", [{}, {"combine": "classic", "radii": (3, 6)}, {"scale": 0.6}])
def test_a_detector_gives_what_its_options_give_and_can_be_sent(photo, options):
    detector = pickle.loads(pickle.dumps(pbfast.Detector(**options)))
    np.testing.assert_array_equal(detector(photo), pbfast.pblite(photo, **options))
    np.testing.assert_array_equal(
        detector.stages(photo).color, pbfast.stages(photo, **options).color
    )
    for function in (
        pbfast.regions,
        pbfast.superpixels,
        lambda *a, **k: pbfast.outlines(*a, **k)[0],
    ):
        np.testing.assert_array_equal(
            function(photo, detector=detector), function(photo, **options)
        )


@pytest.mark.parametrize(
    "name", ["pblite", "stages", "regions", "superpixels", "hierarchy", "outlines", "explain"]
)
def test_a_misspelt_option_is_blamed_on_the_function_that_was_called(photo, name):
    with pytest.raises(TypeError, match=rf"^{name}\(\) got an unexpected keyword argument 'scael'"):
        getattr(pbfast, name)(photo, scael=2)


def test_the_way_of_an_array_is_short(photo_path):
    photo, files, depths = pbfast.read_image(photo_path)[:321], set(), []
    pbfast.pblite(photo)

    def watch(frame, event, _):
        if event == "call" and frame.f_globals["__name__"].startswith("pbfast."):
            files.add(frame.f_globals["__name__"])
            if frame.f_code.co_qualname == "Learned.__call__":
                depths.append(len(inspect.stack(0)) - 2 - start)

    start = len(inspect.stack(0)) - 1
    sys.setprofile(watch)
    pbfast.pblite(photo, threads=1)
    sys.setprofile(None)
    assert depths == [4]
    assert len(files) <= 18, sorted(files)
