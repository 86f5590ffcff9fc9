"""A setting of the C allocator that training benefits from."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Have glibc reuse a step's buffers, where it would return them and fault them in again every step.

    This cannot be undone, so only experiments do it: they own their process.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # The most that glibc allows.
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
