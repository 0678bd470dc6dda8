"""Keeping the C library's heap small."""

from __future__ import annotations

import ctypes
import sys

_M_ARENA_MAX = -8


def _call_glibc(name: str, *arguments: int) -> None:
    """Other C libraries lack these functions, and then nothing is done."""
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)


def share_one_heap() -> None:
    """Let any thread reuse what another has freed.

    glibc gives each thread a heap of its own, and each would grow to hold a decoder's frames.
    """
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    """glibc keeps freed memory for reuse until it is asked to give it back."""
    _call_glibc("malloc_trim", 0)
