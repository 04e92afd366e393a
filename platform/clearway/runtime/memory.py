"""Tells glibc's allocator when to keep freed memory, and tells when memory has run out."""

import ctypes
import os
import re
import sys
from functools import cache
from typing import Any

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3
KERNEL_CACHES = ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY")  # torch's and oneDNN's.
KERNELS_KEPT = 64  # Enough for one pass of a network.
# On a CPU and on Apple's GPU, torch and OpenCV have no exception of their own for this.
NO_MEMORY = re.compile(
    r"out of memory|not enough memory|insufficient memory|can't allocate memory|bad_alloc"
    r"|_ALLOC_FAILED|could not (create|execute) a primitive$",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(NO_MEMORY.search(str(error)))


def _glibc(function: str) -> Any:
    return getattr(ctypes.CDLL(None), function, None) if sys.platform == "linux" else None


def release_freed_memory() -> None:
    """For the gaps between a large photo's tiles, which leave the heap full of holes."""
    if trim := _glibc("malloc_trim"):
        trim(0)


@cache
def keep_picture_buffers() -> None:
    """For the caller's own process, where `reuse_freed_memory` and its gigabyte are too much.

    glibc keeps freed memory up to twice the largest block that it has seen, to 32 MB. Without
    one, every picture's buffers are mapped afresh, which takes a quarter of the time.
    """
    import numpy as np  # The command line imports this module, and starts without NumPy.

    np.empty(31 * 2**20, np.uint8)


def reuse_freed_memory() -> None:
    """For repeated work, where mapping the buffers afresh costs a sixth of the time or more."""
    if option := _glibc("mallopt"):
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
