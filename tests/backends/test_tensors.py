"""Tensors in, tensors out. Each test runs on the CPU, and on CUDA where there is a GPU."""

from functools import partial
from itertools import permutations

import numpy as np
import pytest
import torch
from scipy.ndimage import maximum_filter
from torch.overrides import TorchFunctionMode

import pbfast
from pbfast.backends import torch as torch_backend
from pbfast.detector import COMBINERS

IN_FLOATS = "numpy"  # the native network runs in 8 bits
FUNCTIONS = {
    "learned": pbfast.pblite,
    "classic": partial(pbfast.pblite, combine="classic"),
    "scaled": partial(pbfast.pblite, scale=0.6),
    "sobel": pbfast.sobel,
    "canny": pbfast.canny,
}


@pytest.fixture
def pictures(photo):
    """A photo, a dim one, a flat one, and a small object that the sampled rows may miss."""
    spot = np.zeros_like(photo)
    spot[70:72, 60:66] = 255, 128, 0
    return np.array([photo, photo[::-1] // 3, np.full_like(photo, 9), spot])[:, 20:, :97]


def channels_first(array, device="cpu"):
    return torch.tensor(array, device=device).movedim(-1, -3)


def assert_alike(got, want):
    """The native network runs in 8 bits, which moves some ridges by a pixel."""
    assert (got.shape, got.dtype) == (want.shape, torch.float32)
    for one, other in permutations([got.cpu().numpy(), np.asarray(want)]):
        assert np.mean(one - maximum_filter(other, 3, axes=(-2, -1)) > 0.03) < 0.0015
    assert got.any() == want.any()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_image_of_a_batch_gets_its_own_map(pictures, device, name):
    maps = FUNCTIONS[name](channels_first(pictures, device) / 255, backend="torch")
    assert (maps.device.type, len(maps)) == (device, len(pictures))
    for got, picture in zip(maps, pictures, strict=True):
        assert_alike(got, FUNCTIONS[name](picture, backend=IN_FLOATS))


def test_tensors_on_the_cpu_take_the_default_back_end(pictures):
    want = np.array([pbfast.pblite(picture) for picture in pictures])
    np.testing.assert_array_equal(pbfast.pblite(channels_first(pictures)), want)
    np.testing.assert_array_equal(pbfast.pblite(channels_first(pictures[:1])), want[:1])


FORMS = {
    "uint8": lambda x: x,
    "(H, W)": lambda x: x[0],
    "uint16": lambda x: (x.int() * 257).to(torch.uint16),
    "int64": lambda x: x.long(),
    "float16": lambda x: x.half(),
    "bfloat16": lambda x: x.bfloat16(),
    "rgba": lambda x: torch.cat([x, x, x, torch.full_like(x, 255)]),
    "bool": lambda x: x > 0,
}


@pytest.mark.parametrize("name", [None, "torch"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_tensor_gives_the_same_map(photo, device, form, name):
    grey = photo[..., :1] if form != "bool" else (photo[..., :1] > 99).astype(np.uint8)
    got = pbfast.pblite(FORMS[form](channels_first(grey, device)), backend=name)
    is_native = name is None and device == "cpu"
    assert_alike(got, pbfast.pblite(grey, backend=None if is_native else IN_FLOATS))


@pytest.mark.parametrize("change", [lambda x: x[::-1], lambda x: x.astype(">u2"), np.float64])
def test_an_array_comes_back_as_an_array(photo, device, change):
    image = change(photo)
    image.flags.writeable = False
    got = pbfast.pblite(image, backend="torch", device=device, bgr=True)
    assert isinstance(got, np.ndarray)
    assert_alike(torch.tensor(got), pbfast.pblite(image, bgr=True, backend=IN_FLOATS))


def test_a_hot_pixel_changes_its_own_picture_little_and_no_other(photo, device):
    frames = np.array([photo[..., :1]] * 2, np.int32) + 7000
    frames[1, 0, 0] = 60_000
    clean, hot = pbfast.sobel(channels_first(frames, device), backend="torch")
    alone = pbfast.sobel(channels_first(frames[:1], device), backend="torch")
    torch.testing.assert_close(clean, alone[0])
    assert (hot - clean)[9:].abs().sum() < 0.2 * clean[9:].sum()


@pytest.mark.parametrize("name", [None, "torch"])
def test_stages_and_kernels_give_tensors(pictures, device, name):
    s = pbfast.stages(channels_first(pictures[:2], device), backend=name)
    assert s.textons.shape == s.pb.shape == s.grey.shape == (2, 130, 97)
    gradient = pbfast.half_disc_gradient(s.color[1], backend=name)
    torch.testing.assert_close(s.color_gradient[1], gradient)
    torch.testing.assert_close(pbfast.correlate(s.grey[0], [[2]], backend=name), 2 * s.grey[:1])
    centres, labels = pbfast.kmeans(s.brightness[0].flatten(), 16, backend=name)
    torch.testing.assert_close(centres[labels, 0], s.brightness[0].flatten().float())


class StaysOnDevice(TorchFunctionMode):
    """Fails on what would copy image data to the host, or mix it with data that is there."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        name = getattr(function, "__name__", "")
        if name in ("numpy", "cpu", "tolist", "__array__"):
            most = 1024 if arguments[0].dtype == torch.int64 else 2
            assert arguments[0].numel() <= most, "only a few indices, or a range, reach the host"
        elif name != "asarray":
            assert not any(isinstance(argument, np.ndarray) for argument in arguments), name
        return function(*arguments, **options or {})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_pixels_never_visit_the_host(pictures, device, name):
    batch = channels_first(pictures, device) / 255
    # A tensor that is made without naming its device lands on "meta", and fails when it is used.
    with StaysOnDevice(), torch.device("meta"):
        maps = FUNCTIONS[name](batch, backend="torch")
    assert maps.device == batch.device
    assert maps.any()


@pytest.mark.parametrize("combine", COMBINERS)
def test_the_programs_precision_changes_nothing_and_is_kept(photo, device, combine):
    detect = partial(pbfast.pblite, channels_first(photo, device), combine=combine, backend="torch")
    want = detect()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device):
            got = detect()
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
    torch.testing.assert_close(got, want)


@pytest.mark.parametrize("function", [pbfast.pblite, pbfast.stages, pbfast.sobel, pbfast.canny])
def test_a_tensor_that_wants_gradients_is_pointed_to_the_module(photo, function):
    image = (channels_first(photo) / 255).requires_grad_()
    with pytest.warns(UserWarning, match=r"pbfast\.nn\.Boundaries") as caught:
        function(image)
    assert caught[0].filename == __file__
    with torch.no_grad():  # no gradient is expected here, and a warning would fail the test
        function(image)


def test_a_large_batch_goes_in_pieces(pictures, monkeypatch):
    whole = pbfast.pblite(channels_first(pictures), backend="torch")
    monkeypatch.setattr(torch_backend, "_CPU_PIXELS", 5000)
    assert_alike(pbfast.pblite(channels_first(pictures), backend="torch"), whole.numpy())


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        (torch.zeros(8, 9, 5), r"\(channels, H, W\).*not 8 channels"),
        (torch.full((2, 1, 4, 4), torch.nan), "NaN"),
        (torch.zeros(0, 3, 4, 4), "empty"),
        (torch.zeros(4, 4, dtype=torch.complex64), "real numbers"),
    ],
)
def test_a_tensor_that_is_no_image_is_named(tensor, cause):
    with pytest.raises(ValueError, match=cause):
        pbfast.pblite(tensor, backend="torch")
