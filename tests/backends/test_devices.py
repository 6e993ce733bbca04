import subprocess
import sys
from contextlib import contextmanager

import pytest
import torch

from pbfast.backends import devices

# In a process of its own, since torch's flags cannot be put back to their defaults.
PRECISION = """
import torch
from pbfast.devices import FULL_PRECISION

b = torch.backends
leaves = b.cuda.matmul, b.cudnn.conv, b.mkldnn.matmul, b.mkldnn.conv

def behaviour():
    '''Every flag under each value of the root, which shows the flags that inherit it.'''
    root, seen = b.fp32_precision, []
    for b.fp32_precision in ("none", "ieee", "tf32", root):
        seen.append([flag.fp32_precision for flag in (b, b.cudnn, b.cudnn.rnn, *leaves)])
    return seen

changes = [(b, "none"), (b, "tf32"), (b.cudnn, "tf32"), (b.mkldnn.conv, "bf16"), (b, "ieee")]
for flag, value in changes:
    flag.fp32_precision = value
    before = behaviour()
    with FULL_PRECISION:
        assert {leaf.fp32_precision for leaf in leaves} == {"ieee"}
    assert behaviour() == before, (flag, value)
"""


def test_precision_flags_are_left_as_they_were():
    done = subprocess.run([sys.executable, "-c", PRECISION], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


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
