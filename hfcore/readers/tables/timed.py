"""A table's rows with their times: all that is slow to work out about its channels."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.columns import infer_groups
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.message_sources import LARGEST_EXACT
from hfcore.readers.base import Options
from hfcore.readers.spool import Spool
from hfcore.readers.tables.exact_rows import may_be_rounded
from hfcore.readers.tables.scales import scaled
from hfcore.readers.tables.table import Column, Table
from hfcore.readers.tables.times import timing_of
from hfcore.timing.units import NO_TIMESTAMP, Array, counted

_VALUES_AT_ONCE = 2**17
_FEWEST_ROWS_AT_ONCE = 256
_TRAJECTORY = ["tx", "ty", "tz", "qx", "qy", "qz", "qw"]
_POSE_MATRIX = ["r11", "r12", "r13", "tx", "r21", "r22", "r23", "ty", "r31", "r32", "r33", "tz"]


@dataclass(eq=False)
class TimedTable:
    """The rows that have a time and a value, in the file's order."""

    name: str
    rows: int
    timestamps_ns: Array | None
    """If there are none, the rows come at `rate` from `first_ns` on."""
    rate: float | None
    first_ns: int
    findings: list[Finding]
    texts: list[Column]
    values: Array | None = None
    columns: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    groups: dict[str, Any] = field(default_factory=dict)
    wide: list[Column] = field(default_factory=list)
    """The columns whose 64-bit integers `values` may have rounded."""


@dataclass(eq=False)
class TimedFile:
    tables: list[TimedTable]
    findings: list[Finding]
    """About the tables that were left out."""
    facts: dict[str, Any]
    has_time_column: bool
    """Whether a table has the time column that was asked for."""


def _are_pose_matrices(rows: Array) -> bool:
    """Whether each row is a 3×4 matrix of a rotation and a position, as KITTI odometry writes."""
    rotations = rows.reshape(-1, 3, 4)[:, :, :3]
    return bool(np.allclose(rotations @ rotations.transpose(0, 2, 1), np.eye(3), atol=0.01))


def _is_row_index(table: Table) -> bool:
    """Whether the first column is the unnamed row index that pandas and R write."""
    first, *rest = table.columns
    counts = first.numbers is not None and bool((np.diff(first.numbers) > 0).all())
    return counts and not first.named and all(column.named for column in rest)


def _filled_rows(table: Table) -> Array:
    filled = np.zeros(table.rows, bool)
    for column in table.columns:
        filled |= column.filled()
        if filled.all():
            break
    return filled


def _names(columns: list[Column], values: Array) -> list[str]:
    if not any(column.named for column in columns):
        # Trajectory tools write a position and a quaternion, with no header.
        if len(columns) == len(_TRAJECTORY) and np.allclose(
            np.linalg.norm(values[:100, 3:], axis=1), 1, atol=0.01
        ):
            return _TRAJECTORY
        if len(columns) == len(_POSE_MATRIX) and _are_pose_matrices(values[:100]):
            return _POSE_MATRIX
        if len(columns) == 3:
            return list("xyz")
    return [column.name for column in columns]


def _add_signal(table: TimedTable, columns: list[Column], kept: Array) -> None:
    arrays: list[Any] = [column.numbers for column in columns]
    dtype = np.float32 if all(array.dtype == np.float32 for array in arrays) else np.float64
    spool = Spool((len(columns),), dtype)
    largest = 0.0
    step = max(_VALUES_AT_ONCE // len(columns), _FEWEST_ROWS_AT_ONCE)
    for rows in (slice(start, start + step) for start in range(0, len(kept), step)):
        block = np.array([array[rows] for array in arrays], dtype).T
        spool.append(block if kept[rows].all() else block[kept[rows]])
        largest = max(largest, np.fmax.reduce(np.abs(block), axis=None, initial=0))
    table.values = spool.array()
    table.columns = _names(columns, table.values)
    table.units = [column.unit for column in columns]
    table.groups = dict(infer_groups(table.columns, table.units, table.name.rpartition("/")[2]))
    if largest >= LARGEST_EXACT:
        table.wide = [
            replace(column, name=name, text=None).take(np.flatnonzero(kept))
            for name, column, array in zip(table.columns, columns, arrays, strict=True)
            if may_be_rounded(array)
        ]


def timed_table(table: Table, name: str, path: Path, options: Options) -> TimedTable:
    if not table.rows or not table.columns:
        raise HyperframeError(
            "it has no rows of numbers or dates. Check that the recording was saved.", path=path
        )
    timing = timing_of(table, name, str(path), options)
    findings = [
        Finding(
            k, "warning", name, None, None, f"{name} {text}.", options=getattr(text, "options", ())
        )
        for k, text in table.remarks
    ]
    kept = _filled_rows(table)
    if timing.timestamps_ns is not None:
        stamped = timing.timestamps_ns != NO_TIMESTAMP
        if not stamped.any():
            raise HyperframeError(
                "none of its timestamps is valid. Check --timestamp-unit.",
                path=path,
                options=["timestamp_unit"],
            )
        if lost := int((kept & ~stamped).sum()):
            findings.append(
                unreadable(name, f"{name} has {counted(lost, 'row')} without a time, left out.")
            )
        kept &= stamped
    rest = [column for column in table.columns if column not in timing.used]
    if len(rest) > 1 and _is_row_index(table):
        rest = [column for column in rest if column is not table.columns[0]]
    numeric = [c for c in rest if c.numbers is not None and (c.named or c.filled().any())]
    textual = [
        c for c in rest if c.numbers is None and c.text is not None and (c.filled() & kept).any()
    ]
    numeric, about_scales = scaled(table, numeric)
    findings += [assumed(name, f"{name} {note}.", options=note.options) for note in table.notes]
    findings += [assumed(name, f"{name} {note}.", code="stated_scale") for note in about_scales]
    if not numeric and not textual:
        # A table with only timestamps, such as a trigger's, becomes a running count of its rows.
        numeric = [Column("count", numbers=np.cumsum(kept) - 1.0)]
    rows = None if kept.all() else np.flatnonzero(kept)
    timestamps_ns = timing.timestamps_ns
    timed = TimedTable(
        name,
        int(np.count_nonzero(kept)),
        timestamps_ns if rows is None or timestamps_ns is None else timestamps_ns[rows],
        timing.rate,
        timing.first_ns,
        findings + timing.findings,
        [column if rows is None else column.take(rows) for column in textual],
    )
    if numeric:
        _add_signal(timed, numeric, kept)
    return timed
