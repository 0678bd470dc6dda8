"""The stamp-and-fields text lists that dataset folders are made of."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.channel import Channel
from hfcore.model.finding import Finding, unreadable
from hfcore.model.sources import contained, picture_files
from hfcore.readers.base import Options, absent_files
from hfcore.storage.files import read_text
from hfcore.timing.units import Array, counted, decimal_ns


@dataclass(frozen=True)
class StampedList:
    path: Path
    header: list[str]
    """The last line above the data, less the stamp's field."""
    stamps_ns: Array
    rows: list[list[str]]
    findings: list[Finding]

    def numbers(self) -> Array:
        cells = [[cell.replace(",", ".") or "nan" for cell in row] for row in self.rows]
        try:
            return np.array(cells, float).reshape(len(cells), -1 if cells else len(self.header))
        except ValueError as error:
            raise HyperframeError(f"{self.path}: {error}. Mend or remove that line.") from error

    def pictures(self, name: str, folder: Path, options: Options) -> tuple[Channel, list[Finding]]:
        paths = [contained(folder, row[0], options.follow_links) for row in self.rows]
        channel = Channel(picture_files(paths), self.stamps_ns, timestamp_unit="ns", kind="image")
        return channel, absent_files(name, channel, paths)


def _fields(line: str, separator: str | None) -> list[str]:
    return [cell.strip().strip('"') for cell in line.lstrip("# ").split(separator)]


def read_list(path: Path, name: str, unit: str) -> StampedList:
    """Lines that begin with a stamp. Those that are cut or garbled are left out and counted."""
    text = read_text(path)
    lines = [line for line in map(str.strip, text.splitlines()) if line.strip(',;\t "')]
    first = next((n for n, line in enumerate(lines) if line.lstrip('"')[0].isdigit()), len(lines))
    model = lines[first] if first < len(lines) else "".join(lines[-1:])
    separator = next((mark for mark in ";\t|," if mark in model), None)
    header = _fields(lines[first - 1], separator)[1:] if first else []
    body = [_fields(line, separator) for line in lines[first:] if not line.startswith("#")]
    widths = sorted(map(len, body[:50]))
    width = widths[len(widths) // 2] if widths else 0
    stamps, rows = [], []
    for fields in body:
        stamp = fields[0].replace(",", ".")
        if len(fields) == width > 1 and stamp[:1].isdigit():
            try:
                whole = unit == "ns" and stamp.isdigit() and len(stamp) < 19
                stamps.append(int(stamp) if whole else decimal_ns(stamp, unit))
            except HyperframeError:
                continue
            rows.append(fields[1:])
    if body and not rows:
        raise HyperframeError(
            f"{path}: no line is a stamp in {unit} followed by values. If the unit is another, "
            "pass --timestamp-unit."
        )
    if rows and not any(row[-1] for row in rows):
        rows, header = [row[:-1] for row in rows], header[: width - 2]
    lost = len(body) - len(rows)
    message = f"{name} has {counted(lost, 'cut or garbled line')} in {path.name}, left out."
    findings = [unreadable(name, message)] if lost else []
    return StampedList(path, header, np.array(stamps, np.int64), rows, findings)
