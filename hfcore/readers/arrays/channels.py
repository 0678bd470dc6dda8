"""Building the channels of one recording or episode from a tree of arrays."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hfcore.errors import Advice, HyperframeError, SampleError, reason_of
from hfcore.model.channel import Channel, assemble, in_order
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.model.timebase import Timebase
from hfcore.readers import infer_time
from hfcore.readers.arrays import infer_layout, matlab
from hfcore.readers.arrays.as_tables import data_frames, with_own_time
from hfcore.readers.arrays.bookkeeping import (
    NWB_FILE_DATES,
    bookkeeping_finding,
    bookkeeping_in,
    spare_clock_for,
    spare_clocks,
    unused_times_finding,
)
from hfcore.readers.arrays.cf_values import decoded
from hfcore.readers.arrays.episodes import Episode, masks_of
from hfcore.readers.arrays.settings import Settings, group_of
from hfcore.readers.arrays.time_axis import put_time_axis_first
from hfcore.readers.arrays.times import (
    Clock,
    Series,
    clock_for,
    facts_in,
    find_clocks,
    timestamps_of,
)
from hfcore.readers.arrays.tree import Entry, SkippedError, Tree, joined
from hfcore.readers.base import Options, frame_of, skipped
from hfcore.readers.clock_choice import with_shared_resets
from hfcore.readers.infer_unit import ANY_SENSOR, Rates, rates_of
from hfcore.readers.stated import states_timing
from hfcore.readers.steps import disagreement
from hfcore.readers.tables.records import table_of
from hfcore.readers.tables.table import Table
from hfcore.timing.units import NO_TIMESTAMP, Array, counted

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
        self.settings = Settings(tree, episode)
        self.exported = self.settings.of_file.pop("hfviewer_manifest", None) is not None
        self.timebases: dict[Clock, Timebase] = {}
        self.times: dict[Clock, tuple[Array, str, str]] = {}
        self.likely_rates: dict[Clock, Rates] = {}
        self.rates: set[float] = set()
        self.errors: list[HyperframeError] = []

    def keep_as_metadata(self, name: str, entry: Entry) -> None:
        try:
            self.settings.add(name, entry)
        except SampleError:
            self.skipped[name] = "it is damaged"

    def entries(self) -> Iterator[Entry]:
        """Every array, with the values that its attributes say it stands for."""
        found = {entry.key: entry for entry in self.tree.walk(self.group, self.skipped)}
        for key, entry in found.items():
            # NWB keeps a factor for each column in an array beside the data.
            factors = found.get(key.removesuffix("data") + "channel_conversion")
            try:
                entry = matlab.as_variable(entry) if matlab.CLASS in entry.attributes else entry
                yield decoded(entry, np.asarray(factors.data[:]) if factors else 1)
            except (SkippedError, SampleError) as cause:
                self.skipped[key] = reason_of(cause)

    def collect_series(self) -> list[Series]:
        all_series = []
        episode = self.episode
        for entry in self.entries():
            name = entry.key.removeprefix(joined(self.group, "")) or self.tree.path.stem
            shape = entry.data.shape
            if self.exported and name.rpartition("/")[0] == "hfviewer":
                continue  # These arrays say where an export's rows came from. They are not sensors.
            if "/_i_table/" in name:
                continue  # PyTables' search index.
            if loss := self.tree.losses.get(entry.key):
                self.findings.append(unreadable(None, f"{name} {loss}.", code="absent_values"))
            is_setting = math.prod(shape) == 1 and states_timing(name.rpartition("/")[2])
            if not shape or is_setting or name == NWB_FILE_DATES:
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
        put_time_axis_first(all_series)
        self.settings.assign_to_groups(all_series)
        return all_series

    def stated_start_of(self, series: Series, whole_file: bool) -> int | None:
        """The time of the first row of an array that has a rate. An episode starts at zero."""
        if self.episode or not (self.options.rate or self.settings.rate_of(series)):
            return None
        return self.settings.start_of(series, whole_file, self.options.date_order)

    def timestamps_of(self, clock: Clock, options: Options) -> tuple[Array, str, str]:
        stated = self.settings.rate_of(clock.series)
        rates = self.likely_rates.get(clock, ANY_SENSOR)
        return timestamps_of(clock, str(self.tree.path), stated, options, rates)

    def drop_unclear(self, timed: dict[Series, Clock | None]) -> None:
        """Leave out the arrays whose timestamps cannot be used, unless no others have a time.

        A unit given by the user is for the timestamps whose unit is unclear, if there are any.
        """
        users: dict[Clock, list[Series]] = {}
        for series, clock in timed.items():
            if clock:
                users.setdefault(clock, []).append(series)
        errors: dict[Clock, HyperframeError] = {}
        for clock, own in users.items():
            self.likely_rates[clock] = rates_of(series.name for series in own)
            try:
                self.times[clock] = self.timestamps_of(
                    clock, replace(self.options, timestamp_unit=None)
                )
            except HyperframeError as error:
                errors[clock] = error
        if self.options.timestamp_unit:
            self.times |= {c: self.timestamps_of(c, self.options) for c in errors or users}
            return
        if errors and not self.times and not self.channels:
            raise next(iter(errors.values()))
        for clock, cause in errors.items():
            for series in users[clock]:
                self.skipped[series.name] = Advice(reason_of(cause), *cause.options)
                del timed[series]

    def timebase_from_clock(self, clock: Clock) -> Timebase:
        if clock in self.timebases:
            return self.timebases[clock]
        name = clock.series.name
        options = self.options
        stated = self.settings.rate_of(clock.series)
        times, unit, why = self.times[clock]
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
        stated = self.settings.rate_of(series)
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
        from hfcore.readers.tables.row_types import by_row_type
        from hfcore.readers.tables.times import options_for

        table.facts = {"rate": self.settings.rate_of(series)}
        options = options_for(table, self.options)
        for part in by_row_type(table):
            own_name = f"{name}/{part.title}" if part.title else name
            try:
                channels, findings = channels_of(part, own_name, self.tree.path, options)
            except HyperframeError as error:
                self.errors.append(error)
                self.skipped[own_name] = Advice(reason_of(error), *error.options)
            else:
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
        clocks = find_clocks(
            all_series, str(self.tree.path), None if in_tables else asked, self.options.date_order
        )
        rest = [s for s in all_series if all(s not in (c.series, c.fraction) for c in clocks)]
        if left_out := bookkeeping_in(rest, "nwb_version" in self.settings.of_file):
            rest = [series for series in rest if series not in left_out]
            self.findings.append(bookkeeping_finding(left_out))
        if not rest and not tables:
            rest, clocks = all_series, []
        clocks = [] if asked == infer_time.NO_TIME_COLUMN else clocks
        weights = Counter[int]()
        for series in rest:
            weights[len(series.rows)] += len(series.rows)
        steps = self.settings.of_episode.get("num_samples") or max(
            weights, key=weights.__getitem__, default=0
        )
        # Timestamps elsewhere in the file may count from another origin than the file's start.
        own_starts = {series: self.stated_start_of(series, not clocks) for series in rest}
        # Timestamps that are deep in the bookkeeping serve where no others fit.
        spare = spare_clocks(left_out) if asked is None else []
        timed = {
            series: clock_for(series, clocks) or spare_clock_for(series, spare) for series in rest
        }
        for series, clock in timed.items():
            elsewhere = clock and group_of(clock.series.name) != group_of(series.name)
            if elsewhere and own_starts[series] is not None and not asked:
                timed[series] = None
        for series in [s for s in rest if not timed[s] and not self.episode and not asked]:
            if own := with_own_time(series):
                self.add_table(series.name, own, series)
                del timed[series]
        self.drop_unclear(timed)
        starts = [self.timebase_from_clock(clock).first_ns for clock in timed.values() if clock]
        starts += [channel.timebase.first_ns for channel in self.channels.values()]
        starts += [start for start in own_starts.values() if start is not None]
        untimed = []
        for series, clock in timed.items():
            count, shape = len(series.rows), series.entry.data.shape
            one_row_per_step = count in (steps, steps + 1) or (count == steps - 1 and count > 1)
            if clock:
                self.add(series, self.timebase_from_clock(clock))
            elif self.settings.has_own_rate(series):
                self.add(series, self.timebase_from_rate(series, own_starts[series] or 0))
            elif (math.prod(shape) <= _MAX_METADATA_VALUES and not one_row_per_step) or (
                count == 1 and steps > 1 and math.prod(shape) <= _MAX_METADATA_VALUES**2
            ):
                self.keep_as_metadata(series.name, series.entry)
            elif starts and not (self.settings.rate_of(series) or self.options.rate):
                untimed.append(series.name)
            else:
                start = own_starts[series]
                first_ns = min(starts, default=0) if start is None else start
                self.add(series, self.timebase_from_rate(series, first_ns))
        unused = [clock for clock in clocks if clock not in self.timebases]
        self.findings += unused_times_finding(unused, [*self.channels, *self.skipped, *untimed])
        if untimed:
            message = (
                f"Left out {counted(len(untimed), 'array')} with no timestamps of the same length: "
                f"{', '.join(untimed[:5])}. Give a rate with --rate to see them."
            )
            self.findings.append(assumed(None, message, "warning", options=["rate"]))

    def metadata(self) -> dict[str, Any]:
        metadata: dict[str, Any] = {"format": self.tree.format, "attributes": self.settings.of_file}
        if self.episode:
            metadata["episode_attributes"] = self.settings.of_episode
            if masks := masks_of(self.tree, self.episode):
                metadata["masks"] = masks
        if len(self.rates) == 1 and 0 not in self.rates:
            metadata["fps"] = float(min(self.rates))
        facts = [*facts_in(self.settings.of_episode), *facts_in(self.settings.of_file)]
        facts += [
            (n.rpartition("/")[2], c[0]) for n, c in self.channels.items() if c.kind == "text"
        ]
        for name, value in facts:
            value = value[0] if isinstance(value, list) and value else value
            if _TASK.fullmatch(name) and isinstance(value, str) and value:
                return metadata | {"task": value}
        return metadata


def timestamp_arrays(tree: Tree, options: Options) -> dict[str, Array]:
    """In nanoseconds, every array of timestamps whose unit is clear, in a file without episodes."""
    builder = _ChannelBuilder(tree, None, options)
    all_series = builder.collect_series()
    clocks = find_clocks(all_series, str(tree.path), None, options.date_order)
    taken = {part for clock in clocks for part in (clock.series, clock.fraction)}
    clocks += spare_clocks([s for s in bookkeeping_in(all_series, False) if s not in taken])
    found = {}
    for clock in clocks:
        for unit in (options.timestamp_unit, None):
            with suppress(HyperframeError):
                own = replace(options, timestamp_unit=unit)
                found[clock.series.name] = builder.timestamps_of(clock, own)[0]
    return found


def read_tree(tree: Tree, episode: Episode | None, options: Options) -> Hyperframe:
    builder = _ChannelBuilder(tree, episode, options)
    builder.build_channels(builder.collect_series())
    left_out = [skipped(name or tree.path.name, cause) for name, cause in builder.skipped.items()]
    if not builder.channels and builder.errors:
        raise builder.errors[0]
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
