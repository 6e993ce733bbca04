import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it sets glibc's malloc")

MEGABYTES = 64

# In a process of its own, because what malloc does with a block depends on all earlier calls.
PROGRAM = f"""
import resource, torch
from pbfast import heap

def show_resident_megabytes():
    print(int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() >> 20)

with heap.KEEP_FREED_MEMORY:
    block = torch.ones({MEGABYTES} << 20, dtype=torch.uint8)
    show_resident_megabytes()
    del block
    show_resident_megabytes()
show_resident_megabytes()
"""


def test_freed_memory_is_kept_only_during_training():
    in_use, freed, after = map(
        int, subprocess.check_output([sys.executable, "-c", PROGRAM]).split()
    )
    assert freed > in_use - MEGABYTES / 2 > after
