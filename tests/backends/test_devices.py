from contextlib import contextmanager

import pytest
import torch

from pbfast.backends import devices


def test_products_keep_their_digits_and_the_programs_flags_are_not_touched():
    matrix = torch.rand(64, 64)
    want = matrix @ matrix
    torch.set_float32_matmul_precision("medium")
    try:
        with devices.full_precision():
            got = matrix @ matrix
            assert torch.get_float32_matmul_precision() == "medium"
            assert torch.backends.cudnn.allow_tf32
    finally:
        torch.set_float32_matmul_precision("highest")
    torch.testing.assert_close(got, want)


def test_the_chosen_gpu_is_asked_for_bfloat16(monkeypatch):
    current = [0]

    @contextmanager
    def chosen(device):
        current.append(device.index)
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "device", chosen)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: current[-1] == 1)
    assert [devices.has_bfloat16(torch.device("cuda", i)) for i in range(2)] == [False, True]


def test_seeding_repeats_itself_and_leaves_every_generator_as_it_was(device):
    def states():
        gpus = torch.cuda.get_rng_state_all() if device == "cuda" else []
        return [torch.get_rng_state(), *gpus]

    def drawn(seed):
        with devices.seeded(torch.device(device), seed):
            return torch.rand(4, device=device).tolist()

    before = states()
    assert drawn(1) == drawn(1) != drawn(2)
    assert all(map(torch.equal, states(), before))


def test_a_full_memory_is_a_memory_error(device):
    wanted = r"^torch could not allocate [\d.]+ \w+$"
    with pytest.raises(MemoryError, match=wanted), devices.memory_errors():
        torch.empty(1 << 50, device=device)
    with pytest.raises(RuntimeError, match="size"), devices.memory_errors():
        torch.ones(2) @ torch.ones(3)
