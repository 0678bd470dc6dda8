"""A frame table from a pandas `DataFrame`, and back."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.model.samples import as_array
from hfcore.model.tables import pandas
from hfcore.training.table_cells import levels_of
from hfcore.training.table_episode import step_count
from hfcore.training.table_index import LEVELS, EpisodeIndex


def columns_and_levels(table: Any) -> tuple[Any, Any, Any]:
    """A DataFrame's columns, its episodes, and its steps or `None`."""
    if not hasattr(table, "columns") or not hasattr(table, "index"):
        raise HyperframeError(f"from_pandas takes a DataFrame, not a {type(table).__name__}.")
    if table.index.nlevels == 2 and "episode" not in (*table.columns, *table.index.names):
        return table, *levels_of(table.index)
    if "episode" in table.index.names:
        table = table.reset_index()
    if "episode" not in table.columns or table["episode"].isna().any():
        raise HyperframeError('Every row needs an "episode", as a column or in the index.')
    steps = table.get("step")
    if steps is not None and (steps.isna().any() or _has_dates(steps)):
        # These are no step numbers, so they only put each episode's rows in order.
        table, steps = _in_order_of_steps(table), None
    columns = {name: table[name] for name in table.columns if name not in LEVELS}
    return columns, table["episode"], steps


def _has_dates(steps: Any) -> bool:
    return len(steps) > 0 and hasattr(steps.iloc[0], "isoformat")


def _in_order_of_steps(table: Any) -> Any:
    episodes = table.groupby("episode", sort=False)
    return pandas().concat([rows.sort_values("step", kind="stable") for _, rows in episodes])


def _cells(channel: Channel | None, steps: int) -> list[Any]:
    if channel is None:
        return [None] * steps
    if channel.samples.form != "file":
        return list(channel)
    return [path and Path(os.fsdecode(path)) for path in map(channel.samples.stored, range(steps))]


def _multi_index(indexes: Sequence[EpisodeIndex]) -> Any:
    pd = pandas()
    counts = [len(index.steps) for index in indexes]
    keys = pd.Index([index.key for index in indexes], tupleize_cols=False).repeat(counts)
    parts = [pd.Index(as_array(index.steps)) for index in indexes if len(index.steps)]
    steps = parts[0].append(parts[1:]) if parts else pd.Index([], np.int64)
    if indexes and indexes[0].time_zone and steps.dtype.kind == "M":
        steps = steps.tz_localize("UTC").tz_convert(indexes[0].time_zone)
    return pd.MultiIndex.from_arrays([keys, steps], names=indexes[0].levels if indexes else LEVELS)


def as_pandas(
    frames: Sequence[Hyperframe], indexes: Sequence[EpisodeIndex], columns: Sequence[str]
) -> Any:
    by_column = {}
    for column in columns:
        parts = (_cells(frame.channels.get(column), step_count(frame)) for frame in frames)
        by_column[column] = pandas().Series([cell for part in parts for cell in part])
    index = _multi_index(indexes)
    return pandas().DataFrame(by_column, range(len(index))).set_axis(index)
