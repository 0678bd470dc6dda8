"""The engine's remedies name command-line flags. In the window they name the field instead."""

from __future__ import annotations

import re

READER_FIELDS = {"rate": "Rate", "time_column": "Time column", "timestamp_unit": "Unit of time"}
_FIELDS = READER_FIELDS | {
    "channel": "Channels",
    "format": "Format",
    "gaps": "A gap",
    "missing": "Incomplete frames",
    "size": "Picture size",
    "table": "Table",
    "target": "Target",
    "task": "Task",
    "tolerance": "Tolerance",
    "unreviewed": "Also frames that nobody has looked at",
    "window": "Window",
}
_FLAG = re.compile(r"(\b[Pp]ass)? --([a-z-]+)")


def _field(found: re.Match[str]) -> str:
    return found[2].replace("-", "_")


def without_flags(message: object) -> str:
    def named(found: re.Match[str]) -> str:
        verb = {"Pass": "Use", "pass": "use"}.get(found[1], "")
        return f"{verb} “{_FIELDS[_field(found)]}”" if _field(found) in _FIELDS else found[0]

    return _FLAG.sub(named, str(message))


def is_about_timing(message: str) -> bool:
    """Whether its remedy is one of the readers' options."""
    return any(_field(found) in READER_FIELDS for found in _FLAG.finditer(message))
