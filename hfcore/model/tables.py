"""Building pandas tables. pandas is optional, so it is imported on first use."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from hfcore.errors import HyperframeError
from hfcore.timing.units import Array


def pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise HyperframeError("This needs pandas. Install hfviewer's `pandas` extra.") from None
    return pandas


def indexed_by_time(columns: Mapping[str, Any], timestamps_ns: Array) -> Any:
    return pandas().DataFrame(columns, index=pandas().Index(timestamps_ns, name="time_ns"))


def side_by_side(by_channel: Mapping[str, Any]) -> Any:
    """Join the channels' tables on time, with each channel's name in front of its columns."""
    tables = [table.add_prefix(f"{name}.") for name, table in by_channel.items()]
    if not tables:
        return pandas().DataFrame()
    if all(table.index.equals(tables[0].index) for table in tables):
        return pandas().concat(tables, axis=1)
    # Number the samples that share a timestamp, so that the join keeps them as separate rows.
    tables = [t.set_index(t.groupby(level=0).cumcount().rename("n"), append=True) for t in tables]
    return pandas().concat(tables, axis=1).sort_index().droplevel("n")
