"""Keeps a long job's memory flat."""

import ctypes


def release_freed_memory() -> None:
    """Kernels cached for each picture size pin glibc's heap, which would creep up by gigabytes."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
