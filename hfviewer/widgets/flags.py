"""Replace the command-line flags in the engine's messages with the names of the window's fields."""

from __future__ import annotations

from hfcore.errors import Advice, HyperframeError
from hfcore.model.finding import Finding

READER_FIELDS = {
    "rate": "Rate",
    "time_column": "Time column",
    "timestamp_unit": "Unit of time",
    "encoding": "Text encoding",
    "date_order": "Order in dates",
    "decimal_mark": "Decimal mark",
    "bin_width": "Values of a .bin point",
    "msg_folder": "Folder of .msg files",
}
_FIELDS = READER_FIELDS | {
    "annotations": "Add boxes, cuboids and labels as topics",
    "channel": "Channels",
    "format": "Format",
    "gaps": "A gap",
    "missing": "Incomplete frames",
    "size": "Image size",
    "skip_damaged_edits": "Open without them",
    "table": "Table",
    "target": "Target",
    "task": "Task",
    "tolerance": "Tolerance",
    "unaccepted": "Also detections that nobody has accepted",
    "unreviewed": "Also frames that nobody has looked at",
    "window": "Window",
}


def without_flags(source: object) -> str:
    """The text of an error, finding or advice, with a field's name for each of its options."""
    text = source.message if isinstance(source, Finding) else str(source)
    options = source.options if isinstance(source, Advice | Finding | HyperframeError) else ()
    for option in _FIELDS.keys() & set(options):
        flag, field = f" --{option.replace('_', '-')}", f" “{_FIELDS[option]}”"
        text = text.replace(f"Pass{flag}", f"Use{field}").replace(f"pass{flag}", f"use{field}")
        text = text.replace(flag, field)
    return text
