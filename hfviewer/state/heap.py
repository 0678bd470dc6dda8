"""A setting of the C library's allocator."""

from __future__ import annotations

import ctypes
import sys

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Let any thread reuse what another has freed.

    glibc gives each thread a heap of its own, and each would grow to hold a decoder's frames.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
