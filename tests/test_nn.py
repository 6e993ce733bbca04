import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.export import Dim

import pbfast
from pbfast import backends
from pbfast.classic.settings import Settings
from pbfast.convnet.module import NetworkModule
from pbfast.learned import backbone, designs
from pbfast.learned.weights import View, Weights, load_weights
from pbfast.nn import Boundaries
from pbfast.nn.operations import Scaling, with_margins


@pytest.fixture(scope="module")
def module():
    return Boundaries()


def as_batch(*pictures, device="cpu"):
    return torch.tensor(np.array(pictures), device=device).movedim(-1, 1) / 255


def assert_like_pblite(module, picture, device="cpu", share=0.01, **options):
    maps = copy.deepcopy(module).to(device).soft_and_thin(as_batch(picture, device=device))
    for got, thin in zip(maps, (False, True), strict=True):
        want = pbfast.pblite(picture, thin=thin, backend="torch", **options)
        assert got.shape == (1, 1, *want.shape)
        assert want.max() > 0.02
        assert np.mean(np.abs(got[0, 0].numpy(force=True) - want) > 0.05 * want.max()) < share


@pytest.mark.parametrize("change", [lambda x: x, lambda x: x[:131, :97] // 2 + 40])
def test_the_maps_are_those_of_pblite(module, photo, device, change):
    assert_like_pblite(module, change(photo), device, scale=1)


@pytest.mark.parametrize("format_1", [False, True])
def test_the_network_reads_the_cues_that_pblite_gives_it(photo, stored, format_1):
    """The maps would hardly show it: the default's changes little without Tg, Bg and Cg."""
    weights = stored / "weights.npz" if format_1 else None
    detector = pbfast.Detector(weights=weights, vocabulary=load_weights(None).vocabulary)
    module, read = Boundaries(detector=detector), {}
    module.network.register_forward_pre_hook(lambda _, given: read.update(given[0]))
    pixels = np.uint8(np.clip(photo * 1.5 - 40, 0, 255))  # it fills its range, so is not stretched
    module(as_batch(pixels))
    sources = detector.method.inputs(pixels, backends.choose("numpy"))
    for name in sources.keys() - {"pixels"} | {"gradients"}:
        got, want = read[name][0].movedim(0, 2).numpy(), sources[name](slice(None), slice(None))
        errors = np.abs(got - want).sum((0, 1)) / np.abs(want).sum((0, 1))
        assert errors.max() < 0.02, name


def test_weights_keep_their_own_scale(photo):
    weights = replace(load_weights(None), scale=0.75)
    want = pbfast.pblite(photo, weights=weights, thin=False, backend="torch")
    assert np.abs(Boundaries(weights)(as_batch(photo))[0, 0].numpy() - want).mean() < 0.01


def test_weights_of_format_1_borrow_a_vocabulary(photo, stored):
    weights, borrowed = stored / "weights.npz", load_weights(None).vocabulary
    module = Boundaries(weights)
    assert_like_pblite(module, photo, share=0.02, scale=1, weights=weights, vocabulary=borrowed)
    image = as_batch(np.pad(photo, [(0, 9), (0, 9), (0, 0)])).requires_grad_()
    module(image).sum().backward()
    assert image.grad.isfinite().all()
    assert image.grad.any()


def test_weights_that_cannot_borrow_name_the_way_out(photo, stored):
    weights = replace(load_weights(stored / "weights.npz"), settings=Settings(clusters=(8, 4, 4)))
    with pytest.raises(ValueError, match="fit_vocabulary"):
        Boundaries(weights)
    own = pbfast.fit_vocabulary(photo, clusters=(8, 4, 4), scale=1)
    module = Boundaries(weights, vocabulary=own)
    assert_like_pblite(module, photo, share=0.02, scale=1, weights=weights, vocabulary=own)


def test_a_backbone_and_its_views_match_pblite_and_pass_gradients(photo, monkeypatch):
    import timm

    small = {"embed_dim": 8, "depth": 4, "num_heads": 1, "dynamic_img_size": True}
    model = timm.create_model("vit_small_patch14_reg4_dinov2", **small)
    monkeypatch.setattr(backbone, "_pretrained", lambda name: copy.deepcopy(model))
    network = NetworkModule(designs.on_backbone(4 * 8))
    network.randomise(0)
    views = View(), View(0.7, flipped=True)
    weights = Weights(network.network(), Settings(), backbone="a small one", views=views)
    module, image = Boundaries(weights), as_batch(photo).requires_grad_()
    soft = module(image)
    want = pbfast.pblite(photo, weights=weights, thin=False, backend="torch")
    assert np.abs(soft[0, 0].numpy(force=True) - want).mean() < 0.1 * want.std()
    for output in (soft, module.backbone(image)[:, 0]):
        assert torch.autograd.grad(output.sum(), image)[0].any()


def test_pictures_of_a_batch_do_not_mix(module, photo):
    batch = as_batch(photo, photo[::-1] // 2, np.full_like(photo, 80))
    maps = module(batch)
    torch.testing.assert_close(maps[1:2], module(batch[1:2]), atol=0.01, rtol=0)
    assert not maps[2].any()


def test_faint_noise_is_not_stretched_into_edges(module):
    assert module(0.6 + torch.rand(1, 3, 64, 64) / 255).mean() < 0.1


@pytest.mark.parametrize("shape", [(1, 3, 1, 1), (2, 1, 2, 35), (1, 3, 33, 7)])
def test_any_size_has_a_map_and_gradients(module, shape):
    image = torch.rand(shape, requires_grad=True)
    soft = module(image)
    assert soft.shape == (shape[0], 1, *shape[2:])
    soft.sum().backward()
    assert image.grad.isfinite().all()
    assert image.grad.any()
    assert not any(parameter.requires_grad for parameter in module.parameters())


def test_the_gradient_is_the_slope_of_the_map(module, photo):
    image = as_batch(photo).requires_grad_()
    module(image).sum().backward()
    # The range is a constant, so the pixels at its ends stay.
    change = (image.grad.sign() * ((image > 0.1) & (image < 0.9))) / 20_000
    rise = (module(image + change) - module(image - change)).sum() / 2
    assert rise > 1
    assert rise.item() == pytest.approx((image.grad * change).sum().item(), rel=0.2)


def disc(centre, inside, outside):
    y, x = torch.meshgrid(torch.arange(64.0), torch.arange(64.0), indexing="ij")
    share = torch.sigmoid(2 * (16 - torch.hypot(y - centre[0], x - centre[1])))
    return torch.lerp(*(torch.tensor(rgb)[None, :, None, None] for rgb in (outside, inside)), share)


def test_an_edge_loss_pulls_a_shape_onto_an_outline_of_other_colours(module):
    goal = module(disc([34, 29], inside=[0.1, 0.2, 0.5], outside=[0.9, 0.9, 0.6]))
    centre = torch.tensor([30.5, 32.5], requires_grad=True)
    optimiser = torch.optim.Adam([centre], lr=0.3, betas=(0.5, 0.9))
    for _ in range(30):
        optimiser.zero_grad()
        image = disc(centre, inside=[0.9, 0.5, 0.3], outside=[0.1, 0.3, 0.2])
        (module(image) - goal).square().mean().backward()
        optimiser.step()
    np.testing.assert_allclose(centre.detach(), [34, 29], atol=0.6)


def square(left):
    image = torch.full((1, 3, 64, 64), 0.25)
    image[..., 16:48, left : left + 20] = 0.75
    return image


@pytest.mark.parametrize("start", [square(8), torch.full((1, 3, 64, 64), 0.5)])
def test_descending_on_the_pixels_moves_the_edges(module, start):
    goal, image = module(square(36)), start.clone().requires_grad_()
    optimiser = torch.optim.Adam([image], lr=0.02)
    for _ in range(50):
        optimiser.zero_grad()
        (module(image) - goal).square().mean().backward()
        optimiser.step()
    # `pblite` judges: the lines have left the old square's sides, and stand at the new one's.
    edges = pbfast.pblite(image.detach(), thin=False)[0, 20:44]
    old, new = (edges[:, [left, left + 19]].mean() for left in (8, 36))
    assert new > 0.5
    assert old < 0.25


def test_autocast_and_other_dtypes_give_much_the_same_map(module, photo, device):
    module, image = copy.deepcopy(module).to(device), as_batch(photo[:64, 30:94], device=device)
    want = module(image.requires_grad_())
    with torch.autocast(device, torch.bfloat16):
        mixed = module(image)
    mixed.sum().backward()
    assert image.grad.any()
    for got in (mixed, module(image.half()), module.double()(image.double())):
        assert got.dtype == torch.float32
        assert (got - want).abs().mean() < 0.01


def test_it_compiles_into_one_graph(module, photo, device):
    module, image = copy.deepcopy(module).to(device), as_batch(photo, device=device)
    backend = "eager" if device == "cpu" else "inductor"
    compiled = torch.compile(module, fullgraph=True, backend=backend)
    with torch.autocast(device, torch.bfloat16):
        got = compiled(image.requires_grad_())
    assert (got - module(image)).abs().mean() < 0.01
    got.sum().backward()
    assert image.grad.any()


def test_one_exported_program_serves_every_size(module, photo):
    axes = {0: Dim("n"), 2: Dim("h", min=33), 3: Dim("w", min=33)}
    program = torch.export.export(module, (torch.rand(2, 3, 70, 93),), dynamic_shapes=(axes,))
    exported = program.module()
    for height, width in ((150, 128), (64, 33), (97, 126)):
        image = as_batch(photo[:height, :width])
        torch.testing.assert_close(exported(image), module(image), atol=1e-3, rtol=0)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 20), st.integers(0, 20))
def test_margins_are_mirrored_as_often_as_it_takes(height, width, rows, columns):
    plane = torch.rand(height, width)
    want = np.pad(plane, [(rows, rows), (columns, columns)], "reflect")
    np.testing.assert_array_equal(with_margins(plane, rows, columns), want)


@given(st.integers(1, 99), st.sampled_from([0.25, 0.5, 0.75, 1.5, 2]))
def test_scaled_sides_are_rounded_as_pblite_rounds_them(side, factor):
    assert Scaling(factor).scaled(torch.zeros(1, 1, side, 4)).shape[2] == max(
        round(side * factor), 1
    )


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (torch.zeros(3, 8, 8), r"\(N, 3 or 1, H, W\)"),
        (torch.zeros(1, 8, 8, 3), r"\(N, 3 or 1, H, W\)"),
        (torch.zeros(1, 3, 8, 8, dtype=torch.uint8), "floats from 0 to 1"),
    ],
)
def test_a_tensor_that_is_no_image_is_named(module, image, cause):
    with pytest.raises(ValueError, match=cause):
        module(image)


@pytest.mark.parametrize("option", [{"bgr": True}, {"nodata": 0}, {"combine": "classic"}])
def test_what_the_module_cannot_do_of_a_detector_is_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        Boundaries(detector=pbfast.Detector(**option))
