"""Turning a table into one signal channel, plus one channel for each text column."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model import imaging
from hfcore.model.channel import Channel, assemble, in_order
from hfcore.model.columns import infer_groups
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.layout import describe
from hfcore.model.samples import ArraySamples, ComputedSamples, Samples, as_array
from hfcore.model.sources import contained, image_files
from hfcore.model.timebase import Timebase
from hfcore.readers.base import Options, absent_files
from hfcore.readers.tables.exact_rows import exact_rows
from hfcore.readers.tables.scales import scaled
from hfcore.readers.tables.table import Column, Table
from hfcore.readers.tables.times import Timing, timing_of
from hfcore.timing.units import NO_TIMESTAMP, Array, counted

_TRAJECTORY = ["tx", "ty", "tz", "qx", "qy", "qz", "qw"]
_POSE_MATRIX = ["r11", "r12", "r13", "tx", "r21", "r22", "r23", "ty", "r31", "r32", "r33", "tz"]


def _are_pose_matrices(rows: Array) -> bool:
    """Whether each row is a 3×4 matrix of a rotation and a position, as KITTI odometry writes."""
    rotations = rows.reshape(-1, 3, 4)[:, :, :3]
    return bool(np.allclose(rotations @ rotations.transpose(0, 2, 1), np.eye(3), atol=0.01))


def _is_row_index(table: Table) -> bool:
    """Whether the first column is the unnamed row index that pandas and R write."""
    first, *rest = table.columns
    counts = first.numbers is not None and bool((np.diff(first.numbers) > 0).all())
    return counts and not first.named and all(column.named for column in rest)


def _timebase(timing: Timing, kept: Array, rows: Array) -> Timebase:
    """The timebase of the rows in the mask `rows`, which is a subset of the mask `kept`."""
    if timing.timestamps_ns is not None:
        whole = Timebase.from_source(timing.timestamps_ns[kept], None)
        resets = tuple(fault for fault in whole.faults if fault.kind == "clock_reset")
        if rows[kept].all():
            return whole
        # A sparse column cannot see a reset by itself, so it takes its times from the whole table.
        joined_ns = whole.uncorrected_ns[np.argsort(as_array(whole.positions))]
        return Timebase.from_joined(joined_ns[rows[kept]], resets, timing.timestamps_ns[rows], None)
    whole = Timebase.at_rate(int(kept.sum()), timing.rate or 1, timing.first_ns)
    return whole if rows[kept].all() else Timebase.ordered(whole.ns[rows[kept]])


def _signal(columns: list[Column], name: str, kept: Array, timebase: Timebase) -> Channel:
    arrays: list[Any] = [column.numbers for column in columns]
    dtype = np.float32 if all(array.dtype == np.float32 for array in arrays) else np.float64
    values = np.empty((len(timebase), len(columns)), dtype)
    for at, array in enumerate(arrays):
        values[:, at] = array[kept]
    names, units = [c.name for c in columns], [c.unit for c in columns]
    if not any(column.named for column in columns):
        # Trajectory tools write a position and a quaternion, with no header.
        has_quaternion = len(columns) == 7 and np.allclose(
            np.linalg.norm(values[:100, 3:], axis=1), 1, atol=0.01
        )
        if has_quaternion:
            names = _TRAJECTORY
        elif len(columns) == len(_POSE_MATRIX) and _are_pose_matrices(values[:100]):
            names = _POSE_MATRIX
        elif len(columns) == 3:
            names = list("xyz")
    samples = ArraySamples(values)
    groups = infer_groups(names, units, name.rpartition("/")[2])
    layout = describe(samples, "signal", None, names, units, groups)
    exact = exact_rows(columns, samples, layout, kept)
    messages = None if exact is None else in_order(exact, timebase)
    return assemble(in_order(samples, timebase), timebase, layout, messages=messages)


def _texts(
    column: Column, name: str, rows: Array, timebase: Timebase, path: Path, options: Options
) -> tuple[Channel, list[Finding]]:
    texts = column.text.take(np.flatnonzero(rows))
    first = texts[0].as_py().strip()
    if first.lower().endswith(imaging.SUFFIXES):
        places = [path.parent / inner for inner in ("", path.stem, "data", "images")]
        found = [
            p for p in places if (f := contained(p, first, options.follow_links)) and f.is_file()
        ]
        if found:
            paths = [
                contained(found[0], t.strip(), options.follow_links) for t in texts.to_pylist()
            ]
            files = image_files(paths)
            channel = assemble(in_order(files, timebase), timebase, describe(files, "image"))
            return channel, absent_files(name, channel, paths)
    samples: Samples = ComputedSamples(
        len(texts), lambda i: texts[i].as_py().strip(), "text", (), object
    )
    return assemble(in_order(samples, timebase), timebase, describe(samples, "text")), []


def channels_of(
    table: Table, name: str, path: Path, options: Options
) -> tuple[dict[str, Channel], list[Finding]]:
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
    filled = {column: column.filled() for column in table.columns}
    kept = np.logical_or.reduce(list(filled.values()))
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
    numeric = [c for c in rest if c.numbers is not None and (c.named or filled[c].any())]
    textual = [
        c for c in rest if c.numbers is None and c.text is not None and (filled[c] & kept).any()
    ]
    numeric, about_scales = scaled(table, numeric)
    findings += [assumed(name, f"{name} {note}.", options=note.options) for note in table.notes]
    findings += [assumed(name, f"{name} {note}.", code="stated_scale") for note in about_scales]
    channels = {}
    if not numeric and not textual:
        # A table with only timestamps, such as a trigger's, becomes a running count of its rows.
        numeric = [Column("count", numbers=np.cumsum(kept) - 1.0)]
    if numeric:
        channels[name] = _signal(numeric, name, kept, _timebase(timing, kept, kept))
    for column in textual:
        channel_name = f"{name}/{column.name}" if channels else name
        rows = filled[column] & kept
        channels[channel_name], found = _texts(
            column, channel_name, rows, _timebase(timing, kept, rows), path, options
        )
        findings += found
    return channels, findings + timing.findings
