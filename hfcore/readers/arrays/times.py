"""Finding the timestamp arrays, and choosing the one that belongs to each other array."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, UndecidedError
from hfcore.model.columns import words
from hfcore.model.file_array import in_memory
from hfcore.readers import infer_time
from hfcore.readers.arrays.tree import Entry
from hfcore.readers.base import Options
from hfcore.readers.infer_unit import Rates, choose_unit
from hfcore.text import cells
from hfcore.timing.units import LIMIT_NS, NO_TIMESTAMP, SECOND, UNIT_NS, Array, timestamps_ns


@dataclass(eq=False)
class Series:
    """An array's rows in one recording or episode."""

    name: str
    entry: Entry
    rows: range

    def values(self) -> Array:
        return in_memory(self.entry.data[self.rows.start : self.rows.stop])


@dataclass(eq=False)
class Clock:
    series: Series
    values: Array
    dated: bool
    """Whether `values` are already in nanoseconds."""
    fraction: Series | None = None


def as_clock(series: Series, date_order: str | None = None) -> Clock | None:
    data = series.entry.data
    flat = data.shape[1:] in ((), (1,))
    if not flat or data.dtype.kind not in "iufMmSUOT":
        return None
    values = series.values().reshape(-1)
    if values.dtype.kind in "iuf":
        return Clock(series, values, False) if np.isfinite(values).any() else None
    if values.dtype.kind in "Mm":
        return Clock(series, timestamps_ns(values), True)
    texts = cells.texts_of(values)
    if not cells.is_date(texts[0].strip()):
        return None
    import pyarrow as pa

    return Clock(series, cells.dates_ns(pa.array(texts), date_order)[0], True)


def find_clocks(
    all_series: Sequence[Series], where: str, asked: str | None, date_order: str | None
) -> list[Clock]:
    if asked is not None and asked != infer_time.NO_TIME_COLUMN:
        wanted = asked.strip("/")
        named = [
            s for s in all_series if wanted in (s.name, s.entry.key, s.name.rpartition("/")[2])
        ]
        if clocks := [clock for series in named if (clock := as_clock(series, date_order))]:
            return clocks
        names = [s.name for s in all_series if s.entry.data.shape[1:] in ((), (1,))]
        raise UndecidedError(
            f"it has no array of times named {asked!r}. Pass --time-column with one of: "
            f"{', '.join([*names[:20], infer_time.NO_TIME_COLUMN])}.",
            "time_column",
            names,
            "\n".join(
                f"{s.name}: {(len(s.rows), *s.entry.data.shape[1:])}" for s in all_series[:20]
            ),
            path=where,
        )
    clocks = []
    for series in all_series:
        parts = series.name.split("/")
        # Timestamp arrays may also be named after their sensor, in a group called "timestamps".
        named_as_time = (
            any(map(infer_time.is_time_name, parts[-2:])) or series.entry.data.dtype.kind == "M"
        )
        if named_as_time and (clock := as_clock(series, date_order)):
            changes = np.count_nonzero(clock.values[1:] != clock.values[:-1])
            own_name = infer_time.is_time_name(parts[-1]) or changes
            if (
                own_name
                and infer_time.advances(clock.values)
                >= 0.5 * changes - np.isnan(clock.values).sum()
            ):
                clocks.append(clock)
    return _merge_split_seconds(clocks, all_series)


def _merge_split_seconds(clocks: list[Clock], all_series: Sequence[Series]) -> list[Clock]:
    """Merge an array of whole seconds and its array of nanoseconds into one clock."""
    for whole in [c for c in clocks if not c.dated and c.values.dtype.kind in "iu"]:
        stem = re.sub(r"sec(ond)?s?$", "", whole.series.name)
        names = [stem + ending for ending in ("nanos", "nsec", "nsecs", "nanosec", "nanoseconds")]
        for series in [s for s in all_series if s.name in names and stem != whole.series.name]:
            part = as_clock(series)
            if part and len(part.values) == len(whole.values) and part.values.max() < SECOND:
                whole.values = timestamps_ns(whole.values) + timestamps_ns(part.values, "ns")
                whole.dated, whole.fraction = True, series
                clocks = [clock for clock in clocks if clock.series is not series]
                break
    return clocks


def clock_for(series: Series, clocks: Sequence[Clock]) -> Clock | None:
    """The timestamp array that belongs to `series`, among those of the same length.

    The nearest in the tree is preferred, then the most similar name, then the finest resolution.
    """
    folder = series.name.split("/")[:-1]
    own = set(words(series.name))

    def closeness(clock: Clock) -> tuple[int, int, int]:
        name = clock.series.name
        shared = sum(takewhile(bool, map(str.__eq__, folder, name.split("/")[:-1])))
        theirs = {word for word in words(name) if not infer_time.is_time_name(word)}
        return shared, len(theirs & own) - len(theirs - own), infer_time.advances(clock.values)

    fitting = [clock for clock in clocks if len(clock.values) == len(series.rows)]
    return max(fitting, key=closeness) if len(fitting) > 1 else next(iter(fitting), None)


def timestamps_of(
    clock: Clock, where: str, stated: float | None, options: Options, rates: Rates
) -> tuple[Array, str, str]:
    """The timestamps in nanoseconds, their stored unit, and the reason if the unit was guessed."""
    if clock.dated:
        return clock.values, "", ""
    name = clock.series.name
    attributes = {k.lower(): v for k, v in clock.series.entry.attributes.items()}
    unit, _, origin = str(attributes.get("units", attributes.get("unit", ""))).partition(" since ")
    preview = "\n".join([name, *map(str, clock.values[:10].tolist())])
    unit, why = choose_unit(
        where, name.rpartition("/")[2], unit, clock.values, stated, options, preview, rates
    )
    known = clock.values[np.isfinite(clock.values) & (clock.values != NO_TIMESTAMP)]
    if len(known) and max(-float(known.min()), float(known.max())) * UNIT_NS[unit] > LIMIT_NS:
        raise HyperframeError(
            f"{name!r} holds a value that is no time in {infer_time.UNIT_NAMES[unit]}. Check "
            "--timestamp-unit, or choose another array with --time-column.",
            path=where,
            options=["timestamp_unit", "time_column"],
        )
    timestamps = timestamps_ns(clock.values, unit)
    if cells.is_date(origin.strip()):
        import pyarrow as pa

        zero = int(cells.dates_ns(pa.array([origin.strip()]))[0][0])
        timestamps = np.where(
            timestamps == NO_TIMESTAMP,
            NO_TIMESTAMP,
            timestamps + (0 if zero == NO_TIMESTAMP else zero),
        )
    return timestamps, unit, why


def facts_in(attributes: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The (name, value) pairs of the attributes, followed by those of nested dicts."""
    yield from ((name.rpartition("/")[2], value) for name, value in attributes.items())
    for value in attributes.values():
        if isinstance(value, dict):
            yield from facts_in(value)
