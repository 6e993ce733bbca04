import platform
import resource
from pathlib import Path

import pytest
import torch

from pbfast import heap

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it sets glibc's malloc")

BYTES = 1 << 26


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def freed_to_the_system():
    block = torch.ones(BYTES, dtype=torch.uint8)
    before = resident_bytes()
    del block
    return before - resident_bytes() > BYTES / 2


def test_freed_memory_is_kept_only_during_training():
    with heap.KEEP_FREED_MEMORY:
        assert not freed_to_the_system()
        held = resident_bytes()
    assert resident_bytes() < held - BYTES / 2
