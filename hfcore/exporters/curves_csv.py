"""The samples of a plot's curves as one CSV table, each at its own timestamp."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hfcore.errors import Progress, no_progress
from hfcore.labelformats.base import spreadsheet_text
from hfcore.storage.files import staged
from hfcore.timing.units import Array

_BLOCK = 20_000


@dataclass(frozen=True, eq=False)
class TimedColumn:
    title: str
    times_ns: Array
    values: Array


def write_curves(
    path: Path, columns: Sequence[TimedColumn], progress: Progress = no_progress
) -> int:
    """Write a line for each timestamp, and return how many.

    Nothing is interpolated: a cell is empty where its curve has no sample at that time.
    """
    times_ns, lines = _lines_of([column.times_ns for column in columns])
    with staged(path, overwrite=True) as out, out.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["timestamp_ns", *(spreadsheet_text(column.title) for column in columns)])
        for start in range(0, len(times_ns), _BLOCK):
            progress(start, len(times_ns))
            block = times_ns[start : start + _BLOCK]
            cells = np.full((len(block), len(columns) + 1), "", object)
            cells[:, 0] = block
            for at, (column, own) in enumerate(zip(columns, lines, strict=True), 1):
                rows = slice(*own.searchsorted([start, start + _BLOCK]))
                cells[own[rows] - start, at] = column.values[rows].astype(str)
            writer.writerows(cells.tolist())
    return len(times_ns)


def _lines_of(timestamps: Sequence[Array]) -> tuple[Array, list[Array]]:
    """Each line's time, and each curve's lines. A time that a curve repeats gets further lines."""
    distinct = np.empty(0, np.int64)
    for own in timestamps:
        merged = np.sort(np.concatenate([distinct, own]), kind="stable")
        distinct = merged[np.diff(merged, prepend=merged[:1] - 1) != 0]
    counts = np.ones(len(distinct), np.int64)
    for own in timestamps:
        uses = np.bincount(distinct.searchsorted(own), minlength=len(distinct))
        np.maximum(counts, uses, out=counts)
    times_ns = distinct.repeat(counts)
    lines = [
        times_ns.searchsorted(own) + np.arange(len(own)) - own.searchsorted(own)
        for own in timestamps
    ]
    return times_ns, lines
