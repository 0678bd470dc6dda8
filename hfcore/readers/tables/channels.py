"""Turning a table into one signal channel, plus one channel for each text column."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from hfcore.model import imaging
from hfcore.model.channel import Channel, assemble, in_order
from hfcore.model.finding import Finding
from hfcore.model.layout import describe
from hfcore.model.samples import ArraySamples, ComputedSamples, Samples, as_array
from hfcore.model.sources import contained, image_files
from hfcore.model.timebase import Timebase
from hfcore.readers.base import Options, absent_files
from hfcore.readers.tables.exact_rows import ExactRows
from hfcore.readers.tables.table import Column, Table
from hfcore.readers.tables.timed import TimedTable, timed_table
from hfcore.timing.units import Array


def _timebase(table: TimedTable, rows: Array | None = None) -> Timebase:
    """The timebase of all rows, or of those in the mask `rows`."""
    if table.timestamps_ns is None:
        whole = Timebase.at_rate(table.rows, table.rate or 1, table.first_ns)
        return whole if rows is None or rows.all() else Timebase.ordered(whole.ns[rows])
    whole = Timebase.from_source(table.timestamps_ns, None)
    if rows is None or rows.all():
        return whole
    # A sparse column cannot see a reset by itself, so it takes its times from the whole table.
    resets = tuple(fault for fault in whole.faults if fault.kind == "clock_reset")
    joined_ns = whole.uncorrected_ns[np.argsort(as_array(whole.positions))]
    return Timebase.from_joined(joined_ns[rows], resets, table.timestamps_ns[rows], None)


def _signal(table: TimedTable, values: Array) -> Channel:
    samples, timebase = ArraySamples(values), _timebase(table)
    layout = describe(samples, "signal", None, table.columns, table.units, table.groups)
    exact = in_order(ExactRows(samples, layout, table.wide), timebase) if table.wide else None
    return assemble(in_order(samples, timebase), timebase, layout, messages=exact)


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


def channels_from(
    table: TimedTable, path: Path, options: Options
) -> tuple[dict[str, Channel], list[Finding]]:
    channels, findings = {}, list(table.findings)
    if table.values is not None:
        channels[table.name] = _signal(table, table.values)
    for column in table.texts:
        name = f"{table.name}/{column.name}" if channels else table.name
        rows = column.filled()
        channels[name], found = _texts(column, name, rows, _timebase(table, rows), path, options)
        findings += found
    return channels, findings


def channels_of(
    table: Table, name: str, path: Path, options: Options
) -> tuple[dict[str, Channel], list[Finding]]:
    return channels_from(timed_table(table, name, path, options), path, options)
