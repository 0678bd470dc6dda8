"""A table's columns, whichever kind of file they came from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hfcore.errors import Advice
from hfcore.timing.units import NO_TIMESTAMP, Array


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

    def filled(self) -> Array:
        """Which rows have a value."""
        import pyarrow.compute as pc

        if self.numbers is not None:
            return np.asarray(~np.isnan(self.numbers))
        if self.dates_ns is not None:
            return np.asarray(self.dates_ns != NO_TIMESTAMP)
        return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(self.text), "").fill_null(False))

    def take(self, rows: Array) -> Column:
        parts = {name: getattr(self, name) for name in ("numbers", "text", "dates_ns", "digits")}
        return replace(
            self, **{n: part.take(rows) for n, part in parts.items() if part is not None}
        )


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
    garbled_columns: int = 0
    """How many columns of numbers have other text in some cell."""
    title: str = ""
    """Its sheet, section or type of row, if its file has several."""
    has_siblings: bool = False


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
