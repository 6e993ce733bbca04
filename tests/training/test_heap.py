import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it sets glibc's malloc")

# In a process of its own, because what malloc does with a block depends on all earlier calls.
PROGRAM = """
import resource, sys, torch, pbfast
from pbfast import cli

def megabytes_given_back():
    resident = lambda: int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
    block = torch.ones(256 << 20, dtype=torch.uint8)
    before = resident()
    del block
    return (before - resident()) >> 20

data, out = sys.argv[1:]
pbfast.train("simple", data, out, epochs=1)
print(megabytes_given_back())
cli.app(["train", "simple", "--data", data, "-o", out, "--epochs=1", "--overwrite"],
        standalone_mode=False)
print(megabytes_given_back())
"""


def test_only_the_command_keeps_freed_memory(shapes_folder, tmp_path):
    lines = subprocess.check_output([sys.executable, "-c", PROGRAM, shapes_folder, tmp_path])
    after_the_function, *_, after_the_command = lines.splitlines()
    assert int(after_the_function) > 200 > 50 > int(after_the_command)
