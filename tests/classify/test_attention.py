import gc
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import pbfast


@pytest.fixture
def network():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 5, 3, padding=1), nn.BatchNorm2d(5), nn.ReLU(inplace=True)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(5, 4))


@pytest.mark.parametrize("context", [nullcontext, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("frozen", [False, True])
def test_under_average_pooling_it_is_the_class_activation_map(network, context, frozen):
    network.requires_grad_(not frozen)
    with context():
        x = torch.randn(2, 3, 9, 7)
        got = pbfast.gradcam(network, x, target=1)
    assert network.training
    assert all(p.grad is None for p in network.parameters())
    with torch.no_grad():
        want = torch.einsum("c,ncyx->nyx", network[5].weight[1], network.eval()[:3](x)).relu()
    torch.testing.assert_close(got, want / want.amax((1, 2), keepdim=True))


class Permuted(nn.Module):
    def forward(self, x):
        return x.permute(0, 2, 3, 1)


class TwoCorners(nn.Module):
    """Class 0 is the mean of channel 0, and class 1 that of channel 1."""

    def __init__(self, head, channels_last=False):
        super().__init__()
        self.head, self.sides = head, (1, 2) if channels_last else (2, 3)
        self.features = Permuted() if channels_last else nn.Identity()
        self.unused = nn.Conv2d(2, 2, 1)

    def forward(self, x):
        logits = self.features(x).mean(self.sides)
        self.unused(x)
        return self.head(logits)


HEADS = {
    "one logit": lambda z: z[:, 1:] - z[:, :1],
    "one logit, flat": lambda z: z[:, 1] - z[:, 0],
    "tuple": lambda z: (z, -z),
    "dict": lambda z: {"loss": z.sum(), "logits": z},
    "attribute": lambda z: SimpleNamespace(logits=z),
}


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("channels_last", [False, True])
def test_any_form_of_output_shows_the_predicted_or_the_asked_class(head, channels_last):
    x = torch.zeros(1, 2, 12, 16)
    x[0, 0, :6, :8], x[0, 1, 6:, 8:] = 1, 0.2
    network = TwoCorners(HEADS[head], channels_last)
    torch.testing.assert_close(pbfast.gradcam(network, x), x[:, 0])
    torch.testing.assert_close(pbfast.gradcam(network, x, target=1), 5 * x[:, 1])


def test_a_transformers_map_is_that_of_its_patches_before_the_last_attention():
    class Tokens(nn.Module):
        def forward(self, x):
            return nn.functional.pad(x.flatten(2).mT, (0, 0, 1, 0))

    class Gathering(nn.Module):
        def forward(self, tokens):
            return torch.cat([tokens.mean(1, keepdim=True), tokens[:, 1:]], 1)

    class Transformer(nn.Sequential):
        num_prefix_tokens = 1

        def forward(self, x):
            return super().forward(x)[:, 0]

    x = torch.zeros(1, 2, 4, 6)
    x[0, 0, :2, :3], x[0, 1, 2:, 3:] = 1, 0.2
    torch.testing.assert_close(pbfast.gradcam(Transformer(Tokens(), Gathering()), x), x[:, 0])


def test_a_map_without_positive_values_is_zeros(network):
    nn.init.constant_(network[5].weight, -1)
    assert (pbfast.gradcam(network, torch.randn(1, 3, 8, 8)) == 0).all()


def test_a_thousand_calls_leave_nothing_behind(network):
    def tensors():
        gc.collect()
        return sum(type(thing) is torch.Tensor for thing in gc.get_objects())

    x, before = torch.randn(1, 3, 8, 8), tensors()
    for _ in range(1000):
        pbfast.gradcam(network, x, layer="1")
    assert tensors() <= before + 1
    assert not any(layer._forward_hooks for layer in network.modules())


def test_a_runs_maps_have_each_images_size_and_lie_on_the_object(trained, shapes_folder):
    path = shapes_folder / "test/images/disc/0.png"
    wide = np.pad(pbfast.read_image(path), [(0, 0), (0, 16), (0, 0)], constant_values=120)
    own, widened = pbfast.gradcam(trained, [path, wide], target="disc")
    assert (own.shape, widened.shape) == ((40, 40), (40, 56))
    mask = pbfast.read_image(shapes_folder / "test/masks/disc/0.png") > 0
    assert own[mask].mean() > 2 * own[~mask].mean()
    assert np.corrcoef(own.ravel(), widened[:, :40].ravel())[0, 1] > 0.8
    bias = pbfast.background_bias(
        trained, shapes_folder / "test/images", shapes_folder / "test/masks"
    )
    assert bias["swapped_accuracy"] == bias["accuracy"] == 100
    assert bias["gradcam_in_mask"] > 1.5 * bias["mask_area"]
