"""Building the aligned frame from a coverage."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from hfcore.model.aligned_rows import AlignedRows
from hfcore.model.block_samples import distinct_rows, read_ahead
from hfcore.model.channel import Channel, assemble, is_ranges, is_table
from hfcore.model.columns import geometry, is_command
from hfcore.model.coverage import ChannelMatch, Coverage
from hfcore.model.frame_data import Frame, owner_of
from hfcore.model.message_sources import MessageSource
from hfcore.model.samples import (
    ArraySamples,
    ComputedSamples,
    IndexedSamples,
    Samples,
    as_array,
    as_slice,
    blank,
)
from hfcore.model.timebase import Timebase
from hfcore.timing.interpolation import Geometry, blend
from hfcore.timing.intervals import OverlapIndex, first_containing
from hfcore.timing.matching import BLENDING, in_blocks
from hfcore.timing.units import Array


def aligned(
    frame: Frame, coverage: Coverage, rows: Array | None = None, unused: Array | None = None
) -> Frame:
    """Resample every channel of `coverage` to its target times, or to those selected by `rows`.

    No sample is read for the frames in the mask `unused`, which the caller will drop.
    """
    excluded = coverage.excluded
    if unused is not None:
        coverage = replace(coverage, excluded=excluded | unused)
    timebase = Timebase.ordered(coverage.times_ns)
    channels = {}
    tables = [name for name, channel in frame.channels.items() if _is_decoded_on_demand(channel)]
    read_ahead(
        (frame.channels[name].samples, _source_rows(frame.channels[name], name, coverage))
        for name in tables
    )
    for name, channel in frame.channels.items():
        if name == coverage.target:
            count = len(channel)
            matched = AlignedRows(~excluded, range(count), np.broadcast_to(np.int8(0), count))
            channels[name] = channel._with(
                samples=_samples_at(channel, matched) if excluded.any() else channel.samples,
                messages=_messages_at(channel, matched),
                timebase=timebase,
                matched=matched,
                excluded=None,
            )
        elif name in coverage.rules:
            channels[name] = aligned_channel(name, channel, coverage, timebase)
    for name, channel in frame.channels.items():
        owner = owner_of(frame, name)
        if owner in channels and (seen := channels[owner or ""]._matched):
            samples = channel.samples.take(seen.source_index)
            channels[name] = channel._with(samples=samples, timebase=timebase, matched=seen)
        elif is_ranges(channel) and name != coverage.target:
            channels[name] = _labels_per_frame(channel, timebase)
    if rows is not None:
        channels = {name: channel._take(rows) for name, channel in channels.items()}
    return frame._derive(channels, aligned=True)


def aligned_channel(name: str, channel: Channel, coverage: Coverage, timebase: Timebase) -> Channel:
    found = coverage.found[name]
    valid = coverage.valid[name]
    layout = channel.layout
    matched = AlignedRows(valid, found.source_index, found.match.error_ns)
    if found.match.method in BLENDING:
        samples: Samples = ArraySamples(_blended(name, channel, coverage, found))
    elif found.match.method == "collect":
        samples = _collected(channel, found, valid)
        if channel.kind != "points":
            labels = (layout.axis_labels[0], "collected", *layout.axis_labels[1:])
            kind = "text" if channel.kind == "text" else "signal"
            layout = replace(layout, kind=kind, axis_labels=labels[: 1 + len(samples.shape)])
    else:
        samples = _samples_at(channel, matched)
    messages = None if found.match.method == "collect" else _messages_at(channel, matched)
    out = assemble(samples, timebase, layout, channel.metadata, messages)
    out._matched = matched
    return out


def _messages_at(channel: Channel, rows: AlignedRows) -> MessageSource | None:
    return None if channel._messages is None else channel._messages.take(rows.source_index)


def _samples_at(channel: Channel, rows: AlignedRows) -> Samples:
    samples = channel.samples
    if not is_table(channel):
        return samples.take(rows.source_index)
    if len(channel) == 0 or samples.large:
        return IndexedSamples(samples, rows.source_index)
    if not samples.in_memory:
        return ArraySamples(samples.gather(rows.source_index))
    table, index = samples.array(), as_array(rows.index)
    out = np.empty((len(index), *table.shape[1:]), table.dtype)
    filler = blank((), table.dtype)

    def work(block: slice) -> None:
        if table.flags.c_contiguous:
            table.take(index[block], axis=0, out=out[block], mode="clip")
        else:
            out[block] = table[index[block]]
        if not rows.valid[block].all():
            out[block][np.flatnonzero(~rows.valid[block])] = filler

    in_blocks(len(index), work)
    return ArraySamples(out)


def geometry_of(channel: Channel, values: Array) -> Geometry:
    if values.ndim > 2:
        return Geometry()
    table = values.reshape(len(values), len(channel.columns))
    return geometry(channel.layout.groups, channel.layout.units, table)


def _is_decoded_on_demand(channel: Channel) -> bool:
    return is_table(channel) and not channel.samples.in_memory and len(channel) > 0


def _blended_rows(channel: Channel, found: ChannelMatch, valid: Array) -> range | Array:
    """Which of the usable samples the valid frames are interpolated or averaged from."""
    count = len(channel if found.usable is None else found.usable)
    # How angles wrap is judged from all of their values.
    if channel.samples.in_memory or "angles" in channel.layout.groups or 4 * len(valid) > count:
        return range(count)
    left = found.match.left(valid)
    if found.match.stop is not None:
        return range(left[0], found.match.stop[valid][-1]) if len(left) else range(0)
    around = np.arange(-1, 3) if found.match.method == "spline" else np.arange(2)
    return distinct_rows(np.minimum(left[:, None] + around, count - 1).ravel())


def _in_channel(found: ChannelMatch, usable_rows: range | Array) -> range | Array:
    return usable_rows if found.usable is None else found.usable[as_array(usable_rows)]


def _source_rows(channel: Channel, name: str, coverage: Coverage) -> range | Array:
    """The rows of a table that its alignment reads."""
    if name == coverage.target:
        return np.flatnonzero(~coverage.excluded)
    if name not in coverage.rules:
        return range(0)
    found, valid = coverage.found[name], coverage.valid[name]
    if found.match.method in BLENDING:
        return _in_channel(found, _blended_rows(channel, found, valid))
    return range(0) if found.match.method == "collect" else found.source_index[valid]


def _blended(name: str, channel: Channel, coverage: Coverage, found: ChannelMatch) -> Array:
    match = found.match
    used = _blended_rows(channel, found, coverage.valid[name])
    rows = _in_channel(found, used)
    values = channel.samples.gather(rows)
    timestamps = channel.timestamps_ns[as_slice(rows) if isinstance(rows, range) else rows]
    if len(used) < len(channel if found.usable is None else found.usable):
        used = as_array(used)
        if match.stop is None:
            match = replace(match, index=used.searchsorted(match.index).clip(max=len(used) - 1))
        else:
            start, stop = used.searchsorted(match.left()), used.searchsorted(match.stop)
            match = replace(match, start=start, stop=stop)
    shape = geometry_of(channel, values)
    values = np.ascontiguousarray(values)
    out = blend(timestamps, values, coverage.times_ns, match, shape, coverage.settings.max_gap_ns)
    chosen = coverage.settings.method or name in coverage.settings.methods
    if not chosen and values.ndim == 2 and len(values):
        # By default, gripper and command columns are held even in a channel that is interpolated.
        held = [at for at, column in enumerate(channel.columns) if is_command(column)]
        for column in held:
            out[:, column] = values[match.left(), column]
    out[np.flatnonzero(~coverage.valid[name])] = np.nan
    return out


def _collected(channel: Channel, found: ChannelMatch, valid: Array) -> Samples:
    source = channel.samples if found.usable is None else channel.samples.take(found.usable)
    start = found.match.left()
    stop = np.where(valid, found.match.stop, start)  # type: ignore[arg-type]
    shape: tuple[Any, ...] = (None, *source.shape)
    if source.form in ("text", "json"):
        return ComputedSamples(
            len(valid),
            lambda i: list(map(source.get, range(start[i], stop[i]))),
            "json",
            (),
            object,
        )
    if channel.kind == "points" or None in source.shape:

        def joined(row: int) -> Array:
            parts = [p for p in map(source.get, range(start[row], stop[row])) if p is not None]
            none = np.empty((0, *[size or 0 for size in source.shape[1:]]), source.dtype)
            return np.concatenate(parts) if parts else none

        return ComputedSamples(
            len(valid), joined, "ragged", (None, *source.shape[1:]), source.dtype
        )
    return ComputedSamples(
        len(valid),
        lambda i: source.take(slice(start[i], stop[i])).array(),
        "ragged",
        shape,
        source.dtype,
    )


def _labels_per_frame(labels: Channel, timebase: Timebase) -> Channel:
    """For each frame, the records of the labelled ranges that contain it."""
    records, times = labels.to_numpy(), timebase.ns
    overlaps = OverlapIndex(records["start_ns"], records["stop_ns"])
    # A frame's source index is that of the last range that contains it.
    from_last = first_containing(times, records[["start_ns", "stop_ns"]][::-1].tolist())
    index = np.where(from_last >= 0, len(records) - 1 - from_last, -1)

    def read(row: int) -> Any:
        return records[overlaps.overlapping(times[row], times[row] + 1)]

    samples = ComputedSamples(len(times), read, "ragged", (None,), records.dtype)
    out = assemble(samples, timebase, replace(labels.layout, axis_labels=("time", "label")))
    out._matched = AlignedRows(index >= 0, index, np.zeros(len(times), np.int64))
    return out
