"""Findings that name the parts of a source that are not read."""

from __future__ import annotations

from collections.abc import Sequence

from hfcore.errors import some_of
from hfcore.model.finding import Finding, assumed
from hfcore.timing.units import counted


def fields_left_out(channel: str, fields: Sequence[str]) -> list[Finding]:
    if not fields:
        return []
    message = f"{channel} is read without {counted(len(fields), 'field')}: {some_of(fields)}."
    return [assumed(channel, message, code="fields_left_out")]
