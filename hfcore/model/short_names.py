"""Channels' names without their namespaces, for places with little room."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

LONGEST_FULL_NAME = 32
"""A title or a button shows a name of up to so many letters in full."""
_SHORT_NAME_LETTERS = 12
_SAYS_NOTHING = re.compile(r"data|raw|image(_raw|_rect|_color)?|compressed\w*|points|state|.?|\d+")
"""The last part of a topic's name that needs the part before it."""


def _endings(name: str) -> list[str]:
    """`c`, `b/c` and `a/b/c` for `/a/b/c`."""
    if " " in name or "|" in name:  # It is a phrase, as the names of derived signals are.
        return []
    parts = name.strip("/").split("/")
    return ["/".join(parts[-count:]) for count in range(1, len(parts) + 1)]


def short_names(names: Iterable[str]) -> dict[str, str]:
    """For each long name, the shortest end that says something and that no other name ends in."""
    endings = {name: _endings(name) for name in names}
    uses = Counter(ending for own in endings.values() for ending in own)
    short = {}
    for name, own in endings.items():
        telling = (
            ending
            for ending in own
            if uses[ending] == 1 and not all(map(_SAYS_NOTHING.fullmatch, ending.split("/")))
        )
        short[name] = name if len(name) <= _SHORT_NAME_LETTERS else next(telling, name)
    return short
