"""Channels and frames as pandas tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hfcore.errors import HyperframeError
from hfcore.model.channel import Channel, is_table

if TYPE_CHECKING:
    from hfcore.model.frame import Hyperframe


def pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise HyperframeError("This needs pandas. Install hfviewer's `pandas` extra.") from None
    return pandas


def _columns(channel: Channel) -> dict[str, Any]:
    """Numbers and text as they are; pictures and points by index, so that none is read."""
    if is_table(channel) and len(channel.shape) <= 2:
        values = channel.to_numpy().reshape(len(channel), len(channel.columns))
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        return dict(zip(channel.columns, values.T, strict=True))
    if channel.kind in ("image", "points"):
        return {"source_index": channel.source_index}
    if channel.dtype.names and len(channel.shape) == 1:
        records = channel.to_numpy()
        return {name: records[name].tolist() for name in channel.dtype.names}
    return {"value": list(channel)}


def channel_table(channel: Channel) -> Any:
    columns = _columns(channel) | ({"valid": channel.valid} if channel._matched else {})
    index = pandas().Index(channel.timestamps_ns, name="time_ns")
    return pandas().DataFrame(columns, index=index)


def frame_table(frame: Hyperframe) -> Any:
    tables = [channel_table(ch).add_prefix(f"{name}.") for name, ch in frame.channels.items()]
    if not tables:
        return pandas().DataFrame()
    if all(table.index.equals(tables[0].index) for table in tables):
        return pandas().concat(tables, axis=1)
    # Samples that share a stamp stay apart by their count on that stamp.
    tables = [t.set_index(t.groupby(level=0).cumcount().rename("n"), append=True) for t in tables]
    return pandas().concat(tables, axis=1).sort_index().droplevel("n")
