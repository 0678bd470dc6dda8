"""Building the channels of one recording or episode from a tree of arrays."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, SampleError
from hfcore.model.channel import Channel, assemble, in_order
from hfcore.model.file_array import FileArray
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.model.timebase import Timebase
from hfcore.readers import infer_time
from hfcore.readers.arrays import infer_layout
from hfcore.readers.arrays.as_tables import data_frames, with_own_time
from hfcore.readers.arrays.cf_values import decoded
from hfcore.readers.arrays.episodes import Episode, masks_of
from hfcore.readers.arrays.times import (
    Clock,
    Series,
    clock_for,
    facts_in,
    find_clocks,
    timestamps_of,
)
from hfcore.readers.arrays.tree import Entry, SkippedError, Tree, joined, plain
from hfcore.readers.base import Options, frame_of, skipped
from hfcore.readers.clock_choice import with_shared_resets
from hfcore.readers.steps import disagreement
from hfcore.readers.tables.records import table_of
from hfcore.readers.tables.table import Table
from hfcore.timing.units import NO_TIMESTAMP, counted

MAX_ROWS = 2 * 10**9
_MAX_METADATA_VALUES = 64
"""An array with at most this many values is metadata, unless it has a row for each step."""
_MAX_NAMED = 50
"""How many skipped arrays get a finding each. The rest are counted."""
_TASK = re.compile(r"(?i)task|task_description|(language_)?instruction|lang|language(_raw)?|prompt")


class _ChannelBuilder:
    def __init__(self, tree: Tree, episode: Episode | None, options: Options) -> None:
        self.tree, self.episode, self.options = tree, episode, options
        self.group = episode.group if episode else ""
        self.skipped: dict[str, str] = {}
        self.findings: list[Finding] = []
        self.channels: dict[str, Channel] = {}
        has_own_group = episode is not None and episode.rows is None
        self.attributes = tree.attributes("")
        self.exported = self.attributes.pop("hfviewer_manifest", None) is not None
        if above := (self.group.rpartition("/")[0] if has_own_group else self.group):
            self.attributes |= tree.attributes(above)
        self.own_attributes = tree.attributes(self.group) if has_own_group else {}
        self.settings = self.own_attributes if has_own_group else self.attributes
        self.timebases: dict[Clock, Timebase] = {}
        self.rates: set[float] = set()

    def keep_as_metadata(self, name: str, entry: Entry) -> None:
        try:
            self.settings[name] = plain(entry.data[:] if entry.data.shape else entry.data[()])
        except SampleError:
            self.skipped[name] = "it is damaged"

    def collect_series(self) -> list[Series]:
        all_series = []
        episode = self.episode
        for entry in map(decoded, self.tree.walk(self.group, self.skipped)):
            name = entry.key.removeprefix(joined(self.group, "")) or self.tree.path.stem
            shape = entry.data.shape
            if self.exported and name.rpartition("/")[0] == "hfviewer":
                continue  # These arrays say where an export's rows came from. They are not sensors.
            if "/_i_table/" in name:
                continue  # PyTables' search index.
            if loss := self.tree.losses.get(entry.key):
                self.findings.append(unreadable(None, f"{name} {loss}.", code="absent_values"))
            if not shape:
                self.keep_as_metadata(name, entry)
            elif shape[0] > MAX_ROWS:
                self.skipped[name] = f"it has over {MAX_ROWS:,} rows"
            elif episode is None or episode.rows is None:
                if all(shape):
                    all_series.append(Series(name, entry, range(shape[0])))
            elif episode.total <= shape[0] <= episode.total + 1 or (
                self.group and shape[0] >= episode.rows.stop
            ):
                all_series.append(Series(name, entry, episode.rows))
            elif "episode_ends" in name:
                continue
            elif math.prod(shape) <= _MAX_METADATA_VALUES:
                self.keep_as_metadata(name, entry)
            else:
                self.skipped[name] = f"it has {shape[0]:,} rows, and the episodes {episode.total:,}"
        return _with_time_axis_first(all_series)

    def stated_rate_of(self, series: Series | None) -> float | None:
        """The sample rate in the array's attributes, or else in its nearest parent group's."""
        found = infer_time.stated_rate(facts_in(series.entry.attributes)) if series else None
        key = series.entry.key if series else ""
        while not found and len(key := key.rpartition("/")[0]) > len(self.group):
            prefix = key.removeprefix(joined(self.group, "")) + "/"
            beside = {n: v for n, v in self.settings.items() if n.startswith(prefix)}
            found = infer_time.stated_rate(facts_in(self.tree.attributes(key) | beside))
        for facts in (self.own_attributes, self.attributes):
            general = {n: v for n, v in facts.items() if "/" not in n or n.startswith("meta")}
            found = found or infer_time.stated_rate(facts_in(general))
        return found

    def timebase_from_clock(self, clock: Clock) -> Timebase:
        if clock in self.timebases:
            return self.timebases[clock]
        name = clock.series.name
        options = self.options
        stated = self.stated_rate_of(clock.series)
        times, unit, why = timestamps_of(clock, str(self.tree.path), stated, options)
        rate = stated or options.rate
        coarse = infer_time.too_coarse(clock.values, times)
        first = int(times[times != NO_TIMESTAMP][0])
        if coarse and (rate or coarse.cause != "whole_seconds"):
            cause = coarse.phrase
            rate = options.rate or stated
            timebase = Timebase.at_rate(len(times), rate or 1, 0 if self.episode else first)
            outcome = f"rows run at {rate:g} Hz" if rate else "rows run at one step a second"
            note = assumed(
                None,
                f"The time {name!r} {cause}, so {outcome}. Override with --rate.",
                options=["rate"],
            )
            self.findings.append(
                note if rate else infer_time.coarse_finding(None, name, cause, outcome)
            )
            self.rates |= {rate or 0}
        elif self.episode and rate and options.time_column is None:
            timebase = Timebase.at_rate(len(times), rate)
            self.findings += disagreement(name, times, rate, from_zero=False)
            self.rates.add(rate)
        else:
            timebase = Timebase.from_source(times, None)
            subject = name.rpartition("/")[0] or self.tree.path.name
            if options.time_column is None or why:
                self.findings.append(infer_time.time_finding(None, subject, name, unit, why))
            if coarse:
                outcome = "many rows share a timestamp"
                self.findings.append(infer_time.coarse_finding(None, name, coarse.phrase, outcome))
            self.rates.add(0)
        return self.timebases.setdefault(clock, timebase)

    def timebase_from_rate(self, series: Series, first_ns: int) -> Timebase:
        stated = self.stated_rate_of(series)
        rate, found = infer_time.rate_for(None, self.tree.path.name, stated, self.options)
        self.findings += [finding for finding in found if finding not in self.findings]
        self.rates.add(rate if stated or self.options.rate else 0)
        return Timebase.at_rate(len(series.rows), rate, first_ns)

    def add(self, series: Series, timebase: Timebase) -> None:
        try:
            samples = infer_layout.samples_of(series.entry.data, series.rows)
        except SkippedError as cause:
            self.skipped[series.name] = str(cause)
            return
        attributes = series.entry.attributes
        layout = infer_layout.layout_of(samples, series.name, attributes)
        metadata: dict[str, Any] = {"attributes": attributes} if attributes else {}
        if layout.kind == "image" and isinstance(scale := attributes.get("depth_scale"), float):
            metadata["depth_scale"] = scale
        self.channels[series.name] = assemble(
            in_order(samples, timebase), timebase, layout, metadata
        )

    def add_table(self, name: str, table: Table, series: Series | None = None) -> None:
        from hfcore.readers.tables.channels import channels_of
        from hfcore.readers.tables.times import options_for

        table.facts = {"rate": self.stated_rate_of(series)}
        options = options_for(table, self.options)
        channels, findings = channels_of(table, name, self.tree.path, options)
        self.channels |= channels
        self.findings += findings

    def build_channels(self, all_series: list[Series]) -> None:
        tables = data_frames(all_series, self.skipped)
        asked = self.options.time_column
        for name, table in tables.items():
            self.add_table(name, table)
        for series in all_series:
            if series.entry.data.dtype.names and len(series.entry.data.shape) == 1:
                tables[series.name] = table_of(series.values())
                self.add_table(series.name, tables[series.name], series)
        all_series = [
            s for s in all_series if tables.keys().isdisjoint((s.name, s.name.rpartition("/")[0]))
        ]
        in_tables = any(c.name == asked for table in tables.values() for c in table.columns)
        clocks = find_clocks(all_series, str(self.tree.path), None if in_tables else asked)
        rest = [s for s in all_series if all(s not in (c.series, c.fraction) for c in clocks)]
        if not rest and not tables:
            rest, clocks = all_series, []
        clocks = [] if asked == infer_time.NO_TIME_COLUMN else clocks
        weights = Counter[int]()
        for series in rest:
            weights[len(series.rows)] += len(series.rows)
        steps = self.own_attributes.get("num_samples") or max(
            weights, key=weights.__getitem__, default=0
        )
        timed = {series: clock_for(series, clocks) for series in rest}
        for series in [s for s in rest if not timed[s] and not self.episode and not asked]:
            if own := with_own_time(series):
                self.add_table(series.name, own, series)
                del timed[series]
        starts = [self.timebase_from_clock(clock).first_ns for clock in timed.values() if clock]
        starts += [channel.timebase.first_ns for channel in self.channels.values()]
        untimed = []
        for series, clock in timed.items():
            count, shape = len(series.rows), series.entry.data.shape
            one_row_per_step = count in (steps, steps + 1) or (count == steps - 1 and count > 1)
            if clock:
                self.add(series, self.timebase_from_clock(clock))
            elif (math.prod(shape) <= _MAX_METADATA_VALUES and not one_row_per_step) or (
                count == 1 and steps > 1 and math.prod(shape) <= _MAX_METADATA_VALUES**2
            ):
                self.keep_as_metadata(series.name, series.entry)
            elif starts and not (self.stated_rate_of(series) or self.options.rate):
                untimed.append(series.name)
            else:
                self.add(series, self.timebase_from_rate(series, min(starts, default=0)))
        if untimed:
            message = (
                f"Left out {counted(len(untimed), 'array')} with no timestamps of the same length: "
                f"{', '.join(untimed[:5])}. Give a rate with --rate to see them."
            )
            self.findings.append(assumed(None, message, "warning", options=["rate"]))

    def metadata(self) -> dict[str, Any]:
        metadata: dict[str, Any] = {"format": self.tree.format, "attributes": self.attributes}
        if self.episode:
            metadata["episode_attributes"] = self.own_attributes
            if masks := masks_of(self.tree, self.episode):
                metadata["masks"] = masks
        if len(self.rates) == 1 and 0 not in self.rates:
            metadata["fps"] = float(min(self.rates))
        facts = [*facts_in(self.own_attributes), *facts_in(self.attributes)]
        facts += [
            (n.rpartition("/")[2], c[0]) for n, c in self.channels.items() if c.kind == "text"
        ]
        for name, value in facts:
            value = value[0] if isinstance(value, list) and value else value
            if _TASK.fullmatch(name) and isinstance(value, str) and value:
                return metadata | {"task": value}
        return metadata


def _with_time_axis_first(all_series: list[Series]) -> list[Series]:
    """Transpose arrays that have time on their last axis, as MATLAB and some loggers write.

    They are recognised by comparing their shape with the length of the timestamp arrays.
    """
    shapes = [
        s.entry.data.shape for s in all_series if infer_time.is_time_name(s.name.rpartition("/")[2])
    ]
    lengths = {max(shape) for shape in shapes if math.prod(shape) == max(shape) > 1}
    for series in all_series:
        shape = series.entry.data.shape
        time_is_last = len(shape) == 2 and shape[1] in lengths and shape[0] not in lengths
        if time_is_last and shape[0] <= _MAX_METADATA_VALUES and len(series.rows) == shape[0]:
            data = series.entry.data
            data = data.transposed() if isinstance(data, FileArray) else np.asarray(data[:]).T
            series.entry = replace(series.entry, data=data)
            series.rows = range(shape[1])
    return all_series


def read_tree(tree: Tree, episode: Episode | None, options: Options) -> Hyperframe:
    builder = _ChannelBuilder(tree, episode, options)
    builder.build_channels(builder.collect_series())
    left_out = [skipped(name or tree.path.name, cause) for name, cause in builder.skipped.items()]
    if not builder.channels:
        remedy = (
            left_out[0].message
            if left_out
            else "Each sensor needs an array with a row for each sample."
        )
        raise HyperframeError(
            f"it has no array of samples that can be read. {remedy}", path=tree.path
        )
    if len(left_out) > _MAX_NAMED:
        rest = counted(len(left_out) - _MAX_NAMED, "more array")
        left_out[_MAX_NAMED:] = [unreadable(None, f"Skipped {rest}.", code="skipped")]
    return frame_of(
        with_shared_resets(builder.channels), builder.metadata(), [*builder.findings, *left_out]
    )
