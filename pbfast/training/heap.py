"""Keeping freed memory for the next step of training.

glibc hands each large block back to the system when it is freed. A training step frees and
allocates the same large tensors every time, and would pay a page fault for each 4 kB of them.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from pbfast.threads import SharedSetting

# The parameters of mallopt(3).
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_MMAP_MAX = -4

_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
# Where glibc's own adjustment arrives in a program that frees large blocks.
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20}


@contextmanager
def _keeping_freed_memory() -> Iterator[None]:
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for parameter, value in _KEEPING.items():
        libc.mallopt(parameter, value)
    try:
        yield
    finally:
        for parameter, value in _USUAL.items():
            libc.mallopt(parameter, value)
        libc.malloc_trim(0)


KEEP_FREED_MEMORY = SharedSetting(_keeping_freed_memory)
