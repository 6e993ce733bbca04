import pytest
import torch
from torch.nn import functional

import pbfast
from pbfast.classify.models.fastnet import Whitening
from pbfast.classify.models.networks import NETWORKS

# The study's counts. The others are sums over the layers: kernels, batch norms and the head.
PARAMETERS = {
    "fastnet": 288 + 9 * (24 * 32 + 32 * 48 + 48 * 96 + 96**2 + 96 * 160 + 160**2) + 2 * 592 + 1600,
    "fastnet-wide": (
        288 + 9 * (24 * 64 + 64**2 + 64 * 192 + 192**2 + 192 * 256 + 256**2) + 2 * 1024 + 2560
    ),
    "simple": 9 * (3 * 24 + 24 * 48 + 48 * 64 + 2 * 64**2) + 2 * 264 + 650,
    "vgg11": 9_220_480 + 513 * 4096 + 4097 * 4096 + 4097 * 10,  # torchvision's features, our head
    "mobilenet": 3_504_872 - 1281 * 990,  # torchvision's, with 10 classes for 1,000
    "linear": 37_779_466,
    "vgg19": 38_947_914,
    "vgg19-bn": 38_958_922,
    "resnet34": 21_289_802,
    "resnext50": 23_000_394,
    "resnet50": 23_528_522,
    "densenet121": 6_964_106,
}


@pytest.mark.parametrize("name", NETWORKS)
def test_each_network_is_features_and_head_of_the_studys_size(name):
    with torch.device("meta"):
        for size in (32, 45):
            network = pbfast.network(name, 10, size)
            assert network.head(network.features(torch.empty(2, 3, size, size))).shape == (2, 10)
        count = sum(p.numel() for p in pbfast.network(name).parameters())
    assert count == PARAMETERS[name]


def test_the_linear_network_has_no_activation():
    network, x = pbfast.network("linear").requires_grad_(False), torch.randn(1, 3, 32, 32)
    torch.testing.assert_close(network(x) + network(-x), 2 * network(0 * x))


def test_whitened_patches_are_uncorrelated():
    images = functional.avg_pool2d(torch.randn(40, 3, 33, 33).cumsum(1), 2, 1) * 9
    (layer := Whitening()).fit(images)
    responses = layer(images)[:, :12].movedim(1, 0).flatten(1)
    torch.testing.assert_close(responses.cov(), torch.eye(12), atol=0.02, rtol=0)


@pytest.mark.parametrize("name", ["vgg11", "vgg19"])
def test_a_plain_vgg_starts_by_passing_on_its_first_layers_responses(name):
    features, images = pbfast.network(name).features, torch.randn(2, 3, 32, 32)
    strongest = features[0](images).relu().amax((2, 3))
    torch.testing.assert_close(features(images).flatten(1), strongest.repeat(1, 8))
