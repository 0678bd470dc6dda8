"""Findings that name the parts of a source that are not read."""

from __future__ import annotations

from collections.abc import Sequence

from hfcore.model.finding import Finding, assumed
from hfcore.timing.units import counted

_MOST_NAMED = 6


def some_of(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def fields_left_out(channel: str, fields: Sequence[str]) -> list[Finding]:
    if not fields:
        return []
    message = f"{channel} is read without {counted(len(fields), 'field')}: {some_of(fields)}."
    return [assumed(channel, message, code="fields_left_out")]
