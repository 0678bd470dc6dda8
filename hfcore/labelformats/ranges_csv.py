"""Labelled ranges as a table: start, stop and label."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path

from hfcore.errors import HyperframeError
from hfcore.labelformats.base import (
    LabelFormat,
    Labels,
    from_spreadsheet_text,
    is_comment,
    spreadsheet_text,
)
from hfcore.labelformats.range_tables import is_table_file, parse_time, tables
from hfcore.model.annotations.ranges import LABEL, Span
from hfcore.model.columns import words
from hfcore.storage.outputs import MANIFEST
from hfcore.text.encoding import read_text
from hfcore.timing.clocks import Correction
from hfcore.timing.units import UNIT_NS

_ROLES = {
    "start": {"start", "begin", "onset", "from", "time", "timestamp", "t"},
    "stop": {"stop", "end", "offset", "to", "until"},
    "label": {"label", "name", "class", "text", "activity", "event", "annotation", "action"},
    "channel": {"channel"},
    "episode": {"episode"},
    "tier": {"tier"},
    "length": {"duration", "length", "dur"},
}
_UNITS = {
    "millisecond": "ms",
    "msec": "ms",
    "microsecond": "us",
    "nanosecond": "ns",
    "minute": "min",
}
_OUR_HEADER = ["start_ns", "stop_ns", "label", "channel", "episode"]
_HEADER_WITHIN = 20
"""The header must be within this many lines of the top."""


def find(path: Path) -> Path | None:
    return path if is_table_file(path) else None


def column_roles(row: list[str]) -> dict[str, int]:
    roles: dict[str, int] = {}
    clear: dict[str, int] = {}
    for at, cell in enumerate(row):
        title = words(cell)[:2]
        order = ("length", "stop", "start", "channel", "episode", "tier", "label")
        role = next((role for role in order if _ROLES[role] & set(title)), "")
        # "Start" wins over "time", and "label" over "file name" or "event id".
        if title[:1] == [role] and not {"id", "frame"} & set(title):
            clear.setdefault(role, at)
        roles.setdefault(role, at)
    roles |= clear
    return roles if {"start", "label"} <= roles.keys() else {}


def has_header(text: str) -> bool:
    """Whether the text has a header for ranges, which tells it from a MOT or YOLO file."""
    found = tables("\n".join(text.splitlines()[:_HEADER_WITHIN]))
    return any(column_roles(row).keys() & {"stop", "length"} for rows in found for row in rows)


def _table(text: str) -> tuple[list[list[str]], int, dict[str, int]]:
    """The rows, the index of the first data row, and the column index of each role."""
    for rows in tables(text):
        for at, row in enumerate(rows[:_HEADER_WITHIN]):
            if roles := column_roles(row):
                return rows, at + 1, roles
    for rows in tables(text):
        filled = (row for row in rows if "".join(row).strip() and not is_comment(row[0]))
        first = next(filled, [""])[0]
        if re.search(r"\d", first) and all(len(row) == 3 for row in rows if row):
            return rows, 0, {"start": 0, "stop": 1, "label": 2}
    raise HyperframeError(
        "Its format is not one that imports here, and it has no columns named start, stop and "
        "label. If it lists ranges, add such a header.",
        code="other_format",
    )


def _cell(rows: list[list[str]], row: int, column: int) -> list[str]:
    return rows[row][column : column + 1] if row < len(rows) else []


def _unit(word: str) -> str | None:
    return word if word in UNIT_NS else _UNITS.get(word.removesuffix("s"))


def _exported_corrections(manifest: Path) -> dict[str, dict[str, Correction]]:
    try:
        return {
            episode["name"]: {name: Correction(**c) for name, c in episode["corrections"].items()}
            for episode in json.loads(manifest.read_bytes())["episodes"]
        }
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def read(path: Path, encoding: str | None) -> Labels:
    rows, first, roles = _table(read_text(path, encoding).replace("\0", "").replace("\xa0", " "))
    titles = {role: words(rows[first - 1][at]) if first else [] for role, at in roles.items()}
    below_title = {
        role: words(cell) for role, at in roles.items() for cell in _cell(rows, first, at)
    }
    if (
        first
        and len(unit := below_title.get("start", [])) == 1
        and (_unit(unit[0]) or unit == ["frame"])
    ):
        titles = {role: titles[role] + below_title.get(role, []) for role in roles}
        first += 1
    if "frame" in titles["start"]:
        raise HyperframeError("Its ranges are in frames. Give them as times.")
    units = {r: next(filter(None, map(_unit, title)), "s") for r, title in titles.items()}
    labels = Labels("CSV")
    if first and rows[first - 1] in (_OUR_HEADER, [*_OUR_HEADER, "tier"]):
        labels.corrections = _exported_corrections(path.with_name(f"{path.name}.{MANIFEST}"))
    for number, row in enumerate(rows[first:], first + 1):
        cells = {role: row[at].strip() if at < len(row) else "" for role, at in roles.items()}
        if not any(cells.values()) or is_comment(row[0]):
            continue
        try:
            start = parse_time(cells["start"], units["start"], labels)
            stop = parse_time(cells["stop"], units["stop"], labels) if cells.get("stop") else start
            if cells.get("length") and not cells.get("stop"):
                stop += parse_time(cells["length"], units["length"], Labels(""))
        except HyperframeError as error:
            raise HyperframeError(f"Line {number}: {error}") from None
        if stop < start or not cells["label"]:
            labels.skipped["ranges without a label, or that stop before they start"] += 1
            continue
        label, channel, episode, tier = (
            from_spreadsheet_text(cells.get(role, ""))
            for role in ("label", "channel", "episode", "tier")
        )
        labels.episodes.append(episode)
        labels.ranges.append(
            Span(0, LABEL, label, start, max(stop, start + 1), channel or None, tier)
        )
    if not labels.ranges and labels.skipped:
        raise HyperframeError(f"It has only {', '.join(labels.skipped)}. Check its columns.")
    if not labels.ranges:
        raise HyperframeError("It has no labelled ranges. Check that it is the right file.")
    return labels


def write(path: Path, spans: Sequence[tuple[str | None, Span]]) -> None:
    """Write the spans. Each comes with its episode's name, or with `None`."""
    header = [*_OUR_HEADER, "tier"] if any(span.tier for _, span in spans) else _OUR_HEADER
    with path.open("w", encoding="utf-8", newline="") as file:
        out = csv.writer(file)
        out.writerow(header)
        for episode, span in spans:
            texts = map(
                spreadsheet_text, (span.label, span.channel or "", episode or "", span.tier)
            )
            out.writerow([span.start_ns, span.stop_ns, *texts][: len(header)])


FORMAT = LabelFormat("CSV ranges", find, read)
