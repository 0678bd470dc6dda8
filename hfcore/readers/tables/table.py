"""A table's columns, whichever kind of file they came from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from hfcore.errors import Advice
from hfcore.timing.units import Array


@dataclass(eq=False)
class Column:
    name: str
    unit: str = ""
    numbers: Array | None = None
    text: Any = None
    """An Arrow array: the cells of a text column, or the exact digits of a time column."""
    dates_ns: Array | None = None
    named: bool = True
    digits: Any = None
    """An Arrow array with the cells whose `numbers` may be rounded integers."""


@dataclass
class Table:
    columns: list[Column]
    rows: int
    facts: dict[str, Any] = field(default_factory=dict)
    preview: str = ""
    remarks: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a finding's kind and a phrase that follows the table's name in a sentence."""
    notes: list[Advice] = field(default_factory=list)
    """Phrases like those, about what was only assumed."""


def distinct(names: list[str]) -> list[str]:
    """Make names unique. Unnamed columns get their index, and repeated names get " 2", " 3", ..."""
    out: dict[str, None] = {}
    given = set(names)
    for at, name in enumerate(names):
        unique, count = name or str(at), 1
        while unique in out or (unique != name and unique in given):
            count += 1
            unique = f"{name or at} {count}"
        out[unique] = None
    return list(out)
