"""Keeping freed memory for the next step of training.

glibc hands each large block back to the system when it is freed. A training step frees and
allocates the same large tensors every time, and would pay a page fault for each 4 kB of them.
"""

import ctypes
import platform

# The parameters of mallopt(3).
_TRIM_THRESHOLD = -1
_MMAP_MAX = -4


def keep_freed_memory() -> None:
    """Only for a process that is ours: glibc cannot tell its settings, so they stay for good."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, -1)
