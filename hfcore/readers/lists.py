"""Text files with a timestamp and some fields on each line, as in EuRoC and TUM folders."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model import imaging
from hfcore.model.channel import Channel
from hfcore.model.finding import Finding, unreadable
from hfcore.model.sources import contained, image_files
from hfcore.readers.base import Options, absent_files, members
from hfcore.readers.infer_time import is_time_name
from hfcore.readers.tables.header import is_units, names_and_units
from hfcore.text import cells
from hfcore.text.delimiter import SPACES, delimiter_of, split
from hfcore.text.encoding import read_text
from hfcore.timing.units import Array, counted, decimal_ns

_GROUPED = re.compile(r"\d{1,3}(\D\d{3}){2,}")


@dataclass(frozen=True)
class TimestampedList:
    path: Path
    name: str
    header: list[str]
    """The column names from the last line above the data, without the timestamp's column."""
    timestamps_ns: Array
    rows: list[list[str]]
    findings: list[Finding]

    def numbers(self) -> Array:
        """The rows as floats.

        A cell that is not a number becomes NaN and is reported in `findings`.
        """
        flat = [cell for row in self.rows for cell in row]
        shape = (len(self.rows), -1 if self.rows else len(self.header))
        with suppress(ValueError):
            return np.array([cell or "nan" for cell in flat], float).reshape(shape)
        import pyarrow as pa

        column = pa.array(flat, pa.string())
        tidy, numbers = cells.parse_numbers(column, cells.decimal_mark(flat[:2000]) or ".")
        if count := cells.garbled(column, tidy):
            message = f"{self.name} has {counted(count, 'cell')} with no number, left empty."
            self.findings.append(unreadable(self.name, message))
        return numbers.reshape(shape)

    def images(self, name: str, folder: Path, options: Options) -> tuple[Channel, list[Finding]]:
        paths = [contained(folder, row[0], options.follow_links) for row in self.rows]
        channel = Channel(image_files(paths), self.timestamps_ns, timestamp_unit="ns", kind="image")
        findings = absent_files(name, channel, paths)
        if count := _unlisted_images(paths, self.path.parent):
            images = counted(count, "image")
            message = f"{name} has {images} without a line in {self.path.name}, left out."
            findings.append(unreadable(name, message, "note", count=count))
        if count := sum(map(bool, self.rows[0][1:] if self.rows else ())):
            message = f"{name} has {counted(count, 'column')} after its file names, left out."
            findings.append(unreadable(name, message, "note"))
        return channel, findings


def _unlisted_images(paths: list[Path | None], top: Path) -> int:
    """How many other images lie beside the listed ones. Those in `top` may be another list's."""
    listed = {path for path in paths if path}
    folders = {path.parent for path in listed} - {top, top.resolve()}
    present = {file for folder in folders for file in members(folder)}
    return sum(file.suffix.lower() in imaging.SUFFIXES for file in present - listed)


def _fields(line: str, separator: str) -> list[str]:
    return split(re.sub(r'^("?)[# ]+', r"\1", line), separator)


def _header(lines: list[str], separator: str) -> list[str]:
    """The column names from the lines above the data, with their units if a line gives those."""
    rows = [_fields(line, separator) for line in lines[-2:]]
    if len(rows) == 2 and len(rows[0]) == len(rows[1]) and is_units(rows[1]):
        names, units, _ = names_and_units(rows, len(rows[0]))
        return [f"{name} [{unit}]" for name, unit in zip(names, units, strict=True)]
    return rows[-1] if rows else []


def read_list(path: Path, name: str, unit: str, encoding: str | None) -> TimestampedList:
    """Read the lines that begin with a timestamp. Malformed lines are skipped and counted."""
    text = read_text(path, encoding)
    lines = [line for line in map(str.strip, text.splitlines()) if line.strip(',;\t "')]
    starts = (n for n, line in enumerate(lines) if line.lstrip('"+-')[:1].isdigit())
    first = next(starts, len(lines))
    separator = delimiter_of([line for line in lines[first:] if line[0] != "#"] or lines[-1:])
    header = _header(lines[:first], separator)
    body = [_fields(line, separator) for line in lines[first:] if not line.startswith("#")]
    at = next((n for n, title in enumerate(header) if is_time_name(title)), 0)
    if at and separator != SPACES and len(header) == len(body[0] if body else ()):
        body = [[*row[at : at + 1], *row[:at], *row[at + 1 :]] for row in body]
    else:
        at = 0
    header = header[:at] + header[at + 1 :]
    widths = sorted(map(len, body[:50]))
    width = widths[len(widths) // 2] if widths else 0
    timestamps, rows = [], []
    for fields in body:
        grouped = not fields[0].isdigit() and _GROUPED.fullmatch(fields[0])
        timestamp = re.sub(r"\D", "", fields[0]) if grouped else fields[0].replace(",", ".")
        if len(fields) == width > 1 and timestamp[:1].isdigit():
            try:
                whole = unit == "ns" and timestamp.isdigit() and len(timestamp) < 19
                timestamps.append(int(timestamp) if whole else decimal_ns(timestamp, unit))
            except HyperframeError:
                continue
            rows.append(fields[1:])
    if body and not rows:
        raise HyperframeError(
            f"no line is a timestamp in {unit} followed by values. If the unit is another, "
            "pass --timestamp-unit.",
            path=path,
            options=["timestamp_unit"],
        )
    if rows and not any(row[-1] for row in rows):
        rows, header = [row[:-1] for row in rows], header[: width - 2]
    lost = len(body) - len(rows)
    message = f"{name} has {counted(lost, 'cut or garbled line')} in {path.name}, left out."
    findings = [unreadable(name, message)] if lost else []
    return TimestampedList(path, name, header, np.array(timestamps, np.int64), rows, findings)
