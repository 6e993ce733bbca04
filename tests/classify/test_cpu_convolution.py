import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import pbfast
from pbfast.classify.models import cpu_convolution


def quickened(network):
    twin = copy.deepcopy(network)
    cpu_convolution.use_in(twin)
    return twin


def results(layer, maps):
    maps = maps.clone().requires_grad_()
    out = layer(maps)
    return out, *torch.autograd.grad(out.square().sum(), [maps, *layer.parameters()])


@given(
    kernel=st.sampled_from([1, 3, 7]),
    stride=st.integers(1, 2),
    groups=st.sampled_from([1, 2, 4]),
    bias=st.booleans(),
    sides=st.tuples(st.integers(1, 9), st.integers(1, 3)),
    layout=st.sampled_from([torch.channels_last, torch.contiguous_format]),
)
def test_values_and_gradients_are_those_of_torch(kernel, stride, groups, bias, sides, layout):
    torch.manual_seed(0)
    plain = nn.Conv2d(4, 8, kernel, stride, kernel // 2, groups=groups, bias=bias)
    maps = torch.randn(3, 4, *sides).contiguous(memory_format=layout)
    ours, expected = results(quickened(plain), maps), results(plain, maps)
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("side", "taps"), [(1, 1), (2, 4), (4, 9)])
def test_taps_on_padding_cost_nothing(side, taps):
    layer = quickened(nn.Conv2d(4, 8, 3, padding=1))
    with FlopCounterMode(display=False) as counter:
        layer(torch.zeros(1, 4, side, side))
    assert counter.get_total_flops() == 2 * 4 * 8 * side**2 * taps


@pytest.mark.parametrize("name", ["resnet34", "mobilenet"])
def test_a_network_keeps_its_weights_and_its_logits(name):
    plain, images = pbfast.network(name).eval(), torch.randn(2, 3, 32, 32)
    quick = quickened(plain)
    assert list(quick.state_dict()) == list(plain.state_dict())
    torch.testing.assert_close(quick(images), plain(images), atol=1e-4, rtol=1e-3)
