"""Tells glibc's allocator when to keep freed memory and when to give it back."""

import ctypes
import os

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3
KERNEL_CACHES = ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY")  # torch's and oneDNN's.
KERNELS_KEPT = 64  # Enough for one pass of a network.


def release_freed_memory() -> None:
    """For the gaps between a large photo's tiles, which leave the heap full of holes."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def reuse_freed_memory() -> None:
    """For repeated work, where mapping the buffers afresh costs a sixth of the time or more."""
    if option := getattr(ctypes.CDLL(None), "mallopt", None):
        option(M_MMAP_THRESHOLD, 2**25)
        option(M_TRIM_THRESHOLD, 2**30)
        option(M_TOP_PAD, 2**26)


def expect_mixed_sizes() -> None:
    """Kernels cached for each picture size pin the heap, which would creep up by gigabytes.

    The caches read their capacity once, at the process's first convolution.
    """
    for variable in KERNEL_CACHES:
        os.environ.setdefault(variable, str(KERNELS_KEPT))
    reuse_freed_memory()
