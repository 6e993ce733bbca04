"""The torch paths on the stand-in for a GPU. test_stand_in.py runs these in their own process."""

import operator
from functools import cache, partial

import numpy as np
import pytest
import stand_in
import torch

import pbfast
from pbfast import arrays, cli
from pbfast.backends import devices, portable
from pbfast.backends import torch as torch_backend
from pbfast.fitting import own_images
from pbfast.learned import backbone

stand_in.install()
DEVICE = stand_in.NAME
FEW = {"clusters": (8, 4, 4), "radii": (2, 5), "orientations": 4}
CLASSIC = {"combine": "classic", **FEW}


@pytest.fixture
def face(photo):
    return photo[20:84, 35:90].copy()


@pytest.fixture
def batch(face):
    return torch.tensor(np.array([face, face[::-1] // 2, np.full_like(face, 9)])).movedim(-1, 1)


def assert_as_on_the_cpu(function, tensor):
    got, want = function(tensor.to(DEVICE)), function(tensor)
    assert got.device.type == DEVICE
    assert want.any()
    torch.testing.assert_close(got.cpu(), want, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "mistake",
    [
        operator.add,
        operator.matmul,
        lambda there, here: torch.cat([there, here]),
        lambda there, here: here[there.long()],
        lambda there, here: there.gather(0, here.long()),
        lambda there, here: here[0].add_(there[0]),
        lambda there, here: there.normal_(generator=torch.Generator()),
        lambda there, here: there.numpy(),
        lambda there, here: np.asarray(there),
    ],
)
def test_it_refuses_what_cuda_refuses(mistake):
    mistake(torch.ones(3), torch.ones(3))
    with pytest.raises((RuntimeError, TypeError), match=DEVICE):
        mistake(torch.ones(3, device=DEVICE), torch.ones(3))


def test_it_allows_what_cuda_allows():
    there = torch.tensor([1.0, 2, 3], device=DEVICE)
    there[:1].copy_(torch.zeros(1))
    assert (there[torch.tensor([2, 0])] * torch.tensor(2)).tolist() == [6, 0]
    assert there.unsqueeze_(0).shape == there.numpy(force=True).shape == (1, 3)


def test_a_table_that_is_left_on_the_host_is_noticed(batch, monkeypatch):
    monkeypatch.setattr(portable, "constant", lambda _, values: torch.tensor(np.array(values)))
    assert pbfast.sobel(batch, backend="torch").any()
    with pytest.raises(RuntimeError, match="one device"):
        pbfast.sobel(batch.to(DEVICE))


@pytest.mark.parametrize("method", [{}, CLASSIC], ids=["learned", "classic"])
@pytest.mark.parametrize("options", [{}, {"scale": 0.6}, {"scale": 1.5, "thin": False}], ids=str)
def test_pblite_on_a_batch(batch, method, options):
    assert_as_on_the_cpu(partial(pbfast.pblite, backend="torch", **method, **options), batch)


@pytest.mark.parametrize("form", [lambda x: x / 255, lambda x: x[0].int() * 200, lambda x: x > 99])
def test_pblite_on_other_kinds_of_picture(batch, form):
    assert_as_on_the_cpu(partial(pbfast.pblite, backend="torch"), form(batch[0]))


def test_an_array_goes_to_the_device_and_a_tensor_leaves_it(face, batch):
    want = pbfast.pblite(face, backend="torch")
    np.testing.assert_allclose(pbfast.pblite(face, device=DEVICE), want, atol=1e-3)
    assert_as_on_the_cpu(partial(pbfast.pblite, backend="numpy"), batch[0])


def test_a_large_picture_is_seen_in_octaves(photo_path, monkeypatch):
    # Other bands would round differently, and could turn a tie between two pixels.
    monkeypatch.setattr(torch_backend, "_CPU_PIXELS", torch_backend._OTHER_PIXELS)
    large = torch.tensor(pbfast.read_image(photo_path).repeat(2, 0).repeat(2, 1)).movedim(-1, 0)
    found = pbfast.stages(large.to(DEVICE))
    assert found.scale < 1
    torch.testing.assert_close(found.pb.cpu(), pbfast.pblite(large, backend="torch"))


@pytest.mark.parametrize("method", [{}, CLASSIC], ids=["learned", "classic"])
def test_a_picture_in_bands(batch, method, monkeypatch):
    for name in ("_CPU_PIXELS", "_OTHER_PIXELS"):
        monkeypatch.setattr(torch_backend, name, 2000)
    assert_as_on_the_cpu(partial(pbfast.pblite, backend="torch", **method), batch[:1])


def test_weights_of_format_1(batch, stored):
    files = {"weights": stored / "weights.npz", "vocabulary": stored / "vocabulary.npz"}
    assert_as_on_the_cpu(partial(pbfast.pblite, backend="torch", **files), batch[0])


@pytest.mark.usefixtures("online")
def test_accurate(batch, monkeypatch):
    monkeypatch.setattr(backbone, "_fastest", cache(backbone._fastest.__wrapped__))
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: False)
    detect = partial(pbfast.pblite, weights="accurate", backend="torch")
    assert_as_on_the_cpu(detect, batch[:1, :, :32, :32])


def test_stages(batch):
    def steps(images):
        found = pbfast.stages(images, backend="torch", **CLASSIC)
        names = "grey", "textons", "texton_gradient", "color_gradient", "sobel", "canny", "pb"
        return torch.cat([getattr(found, name).flatten() for name in names])

    assert_as_on_the_cpu(steps, batch[:2])


def test_regions(face, batch):
    want = pbfast.regions(face, backend="torch")
    assert want.any()
    for got in (pbfast.regions(face, device=DEVICE), pbfast.regions(batch[0].to(DEVICE))):
        np.testing.assert_array_equal(arrays.on_host(got), want)


def test_the_command_sends_files_in_batches(shapes_folder, tmp_path):
    folder = shapes_folder / "test/images/disc"
    cli.app(["detect", str(folder), "-o", str(tmp_path), "--device", DEVICE], standalone_mode=False)
    assert [pbfast.read_image(path).any() for path in tmp_path.glob("*.png")] == [True] * 4


def test_a_vocabulary(batch):
    got, want = (
        pbfast.fit_vocabulary(images, clusters=FEW["clusters"], backend="torch").centres
        for images in (batch.to(DEVICE), batch)
    )
    for centres, wanted in zip(got, want, strict=True):
        np.testing.assert_allclose(centres, wanted, atol=1e-4)


@pytest.mark.parametrize(
    "kernel",
    [
        pbfast.sobel,
        pbfast.canny,
        lambda x, **on: pbfast.correlate(x[0] / 255, pbfast.filter_bank()[::50], **on),
        lambda x, **on: pbfast.kmeans(x.flatten(1).T / 255, 4, **on)[1],
        lambda x, **on: pbfast.half_disc_gradient(x[0] // 64, radii=(3,), **on),
    ],
)
def test_kernels(batch, kernel):
    assert_as_on_the_cpu(partial(kernel, backend="torch"), batch[0])


@pytest.mark.parametrize("format_1", [False, True])
def test_the_module_and_its_gradient(batch, stored, format_1):
    module = pbfast.nn.Boundaries(stored / "weights.npz" if format_1 else None)

    def maps_and_gradient(images):
        images = (images / 255).requires_grad_()
        soft, thin = module.to(images.device).soft_and_thin(images)
        soft.sum().backward()
        return torch.cat([soft, thin, images.grad], 1).detach()

    assert_as_on_the_cpu(maps_and_gradient, batch[:1])


def test_steps_of_fit(face, stored, monkeypatch):
    monkeypatch.setattr(own_images, "_CALIBRATION_VIEWS", 1)
    tiny, truth = stored.with_name("0.4.0") / "weights.npz", pbfast.pblite(face) > 0.2
    losses = {DEVICE: [], "cpu": []}
    for device, seen in losses.items():
        pbfast.fit([face], [truth], steps=2, start=tiny, device=device, progress=seen.append)
    assert losses[DEVICE] == pytest.approx(losses["cpu"], rel=0.02)


@pytest.mark.parametrize(
    ("start", "options"),
    [
        (pbfast.train, {"model": "fastnet"}),
        (pbfast.train, {"model": "simple", "recipe": "paper", "augment": "curriculum"}),
        (pbfast.split, {"model": "simple"}),
        (pbfast.split, {"model": "simple", "method": "split-swap", "epochs": 4}),
    ],
)
def test_classifiers(shapes_folder, tmp_path, start, options):
    run = start(data=shapes_folder, out=tmp_path / "run", device=DEVICE, **{"epochs": 2} | options)
    assert run.summary["device"] == DEVICE
    paths = sorted(shapes_folder.glob("test/images/*/0.png"))
    for use in (lambda *a, **k: [p.confidence for p in pbfast.predict(*a, **k)], pbfast.gradcam):
        got, want = (use(run, paths, device=device) for device in (DEVICE, "cpu"))
        np.testing.assert_allclose(got, want, atol=0.1)
