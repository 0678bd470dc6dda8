"""Arrays that are about the recording's other arrays, and are not sensors."""

from __future__ import annotations

import re

from hfcore.model.columns import words
from hfcore.model.finding import Finding, unreadable
from hfcore.readers.arrays.settings import group_of
from hfcore.readers.arrays.times import Clock, Series, as_clock
from hfcore.readers.infer_time import advances
from hfcore.timing.units import counted

_TIMESTAMP_GROUP = re.compile(r"(?i)(^|/)time_?stamps?/")
NWB_FILE_DATES = "file_create_date"
"""When the file was written, which is no sample's time."""
_NWB_INDEXES = ("ElementIdentifiers", "VectorIndex", "DynamicTableRegion")


def bookkeeping_in(all_series: list[Series], is_nwb: bool) -> list[Series]:
    """Whatever lies in a group of timestamps, and NWB's indexes and descriptions of equipment."""

    def is_bookkeeping(series: Series) -> bool:
        if _TIMESTAMP_GROUP.search(series.name):
            return True
        is_index = series.entry.attributes.get("neurodata_type") in _NWB_INDEXES
        is_factors = series.name.endswith("/channel_conversion")
        return is_nwb and (is_index or is_factors or series.name.startswith("general/"))

    found = list(filter(is_bookkeeping, all_series))
    return found if len(found) < len(all_series) else []


def spare_clocks(bookkeeping: list[Series]) -> list[Clock]:
    """The arrays in groups of timestamps that run forwards, as timestamps do."""
    clocks = [as_clock(series) for series in bookkeeping if _TIMESTAMP_GROUP.search(series.name)]
    return [clock for clock in clocks if clock and 2 * advances(clock.values) > len(clock.values)]


def spare_clock_for(series: Series, spare: list[Clock]) -> Clock | None:
    """Of those with its length, the one with the most similar name, and then the earliest."""
    own = set(words(series.name))
    fitting = [clock for clock in spare if len(clock.values) == len(series.rows)]
    return max(
        fitting,
        key=lambda c: (len(own & {*words(c.series.name)}), -float(c.values[0])),
        default=None,
    )


def bookkeeping_finding(left_out: list[Series]) -> Finding:
    count = counted(len(left_out), "array")
    message = f"Left out {count} of bookkeeping, such as {left_out[0].name}."
    return unreadable(None, message, "note", code="bookkeeping", count=len(left_out))


def unused_times_finding(unused: list[Clock], accounted_for: list[str]) -> list[Finding]:
    """A note for groups that hold nothing but times, such as trials, spikes or an outside video."""
    shown = set(map(group_of, accounted_for))
    groups = [
        group_of(clock.series.name)
        for clock in unused
        if len(clock.values) > 1 and not _TIMESTAMP_GROUP.search(clock.series.name)
    ]
    names = [group for group in dict.fromkeys(groups) if group and group not in shown]
    if not names:
        return []
    message = (
        f"Left out {counted(len(names), 'group')} with times but no samples: "
        f"{', '.join(names[:5])}."
    )
    return [unreadable(None, message, "note", code="bookkeeping", count=len(names))]
