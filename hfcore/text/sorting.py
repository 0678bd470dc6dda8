"""The order of file names."""

from __future__ import annotations

import re
from collections.abc import Iterable

_DIGITS_AS_ZERO = str.maketrans("123456789", "0" * 9)


def natural(name: object) -> list[tuple[int, str]]:
    """A sort key that puts `frame-99` before `frame-100`."""
    parts = re.split(r"([0-9]{1,30})", str(name).casefold())
    return [(int(part), "") if at % 2 else (0, part) for at, part in enumerate(parts)]


def naturally_sorted(names: Iterable[str]) -> list[str]:
    """Sort by `natural`. Names that differ only in digits at the same places need no key."""
    ordered = sorted(names)
    # No name holds a NUL.
    patterns = "\0".join(ordered).translate(_DIGITS_AS_ZERO).split("\0")
    return ordered if len(set(patterns)) == 1 else sorted(ordered, key=natural)
