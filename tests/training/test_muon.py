import pytest
import torch

from pbfast.backends import devices
from pbfast.training.muon import Muon


def matrix(kernel):
    return kernel.movedim(1, -1).flatten(1).clone()


@pytest.mark.parametrize("shape", [(6, 4, 3, 3), (40, 2, 2, 2), (5, 7)])
@pytest.mark.parametrize("match_adamw", [False, True])
@pytest.mark.parametrize("bfloat16", [False, True])
def test_the_steps_are_those_of_torchs_muon(monkeypatch, shape, match_adamw, bfloat16):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: bfloat16)
    kernel = torch.randn(shape)
    start, reference = matrix(kernel), matrix(kernel)
    adjustment = "match_rms_adamw" if match_adamw else None
    ours = Muon([kernel], 0.1, 0.05, match_adamw=match_adamw)
    theirs = torch.optim.Muon([reference], 0.1, 0.05, adjust_lr_fn=adjustment)
    for _ in range(3):
        kernel.grad = torch.randn(shape)
        reference.grad = matrix(kernel.grad)
        ours.step()
        theirs.step()
    error = (matrix(kernel) - reference).norm() / (reference - start).norm()
    assert error < (1e-5 if bfloat16 else 0.06)


def test_a_cpu_without_bfloat16_multiplies_float32(monkeypatch):
    dtypes, addmm = set(), torch.addmm

    def watched(first, *others, **options):
        dtypes.add(first.dtype)
        return addmm(first, *others, **options)

    monkeypatch.setattr(torch, "addmm", watched)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    kernel = torch.zeros(4, 3, 3, 3)
    kernel.grad = torch.randn_like(kernel)
    Muon([kernel], 0.1, 0).step()
    assert dtypes == {torch.float32}


def test_taps_without_a_gradient_change_nothing_for_the_others(monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: False)
    kernel = torch.zeros(6, 4, 3, 3)
    kernel.grad = torch.zeros_like(kernel)
    kernel.grad[:, :, 1:, 1:] = torch.randn(6, 4, 2, 2)
    reference = matrix(kernel)  # a matrix has no taps to leave out
    reference.grad = matrix(kernel.grad)
    Muon([kernel, reference], 0.1, 0).step()
    assert reference.any()
    torch.testing.assert_close(matrix(kernel), reference)


def test_each_block_of_a_wide_layer_is_nearly_orthogonal():
    weights = torch.zeros(512, 600)
    weights.grad = torch.randn_like(weights)
    Muon([weights], 1, 0).step()
    for block in weights.split(256):
        assert (torch.linalg.svdvals(block) - 1).abs().max() < 0.4
