"""Tells glibc's allocator when to keep freed memory and when to give it back."""

import ctypes

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3


def release_freed_memory() -> None:
    """Kernels cached for each picture size pin glibc's heap, which would creep up by gigabytes."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def reuse_freed_memory() -> None:
    """For work of one size, where mapping the buffers afresh costs a sixth of the time."""
    if option := getattr(ctypes.CDLL(None), "mallopt", None):
        option(M_MMAP_THRESHOLD, 2**25)
        option(M_TRIM_THRESHOLD, 2**30)
        option(M_TOP_PAD, 2**26)
