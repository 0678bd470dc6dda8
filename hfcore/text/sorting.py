"""The order of file names."""

from __future__ import annotations

import re


def natural(name: object) -> list[tuple[int, str]]:
    """A sort key that puts `frame-99` before `frame-100`."""
    parts = re.split(r"([0-9]{1,30})", str(name).casefold())
    return [(int(part), "") if at % 2 else (0, part) for at, part in enumerate(parts)]
