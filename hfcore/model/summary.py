"""A frame's channels at a glance, as data, text and HTML."""

from __future__ import annotations

from html import escape
from typing import Any

from hfcore.model.channel import Channel, outline
from hfcore.model.frame_data import FrameData
from hfcore.timing.units import SECOND, counted, size_text


class Summary(dict[str, dict[str, Any]]):
    """JSON-typed facts by channel name."""

    def __init__(self, frame: FrameData) -> None:
        super().__init__({name: _facts(channel) for name, channel in frame.channels.items()})
        self._title = f"Hyperframe: {counted(len(self), 'channel')}, {frame.duration:.3f} s"
        self._rows: list[tuple[str, ...]] = [
            ("channel", "kind", "samples", "what", "from", "to", "size")
        ]
        for name, channel in frame.channels.items():
            ends = channel.timebase.ends if len(channel) else ()
            times = [f"+{(end - frame.start_ns) / SECOND:.3f} s" for end in ends] or ["", ""]
            size = "" if self[name]["bytes"] is None else size_text(self[name]["bytes"])
            what = (name, channel.kind, f"{len(channel):,}", outline(channel))
            self._rows.append((*what, *times, size))

    def __repr__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self._rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in self._rows]
        return "\n  ".join([self._title, *lines])

    def _repr_html_(self) -> str:
        tags = ["th", *["td"] * len(self)]
        rows = "".join(
            "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for tag, row in zip(tags, self._rows, strict=True)
        )
        return f"<table><caption>{escape(self._title)}</caption>{rows}</table>"


def _facts(channel: Channel) -> dict[str, Any]:
    first, last = channel.timebase.ends if len(channel) else (None, None)
    return {
        "kind": channel.kind,
        "samples": len(channel),
        "shape": list(channel.shape[1:]),
        "dtype": "record" if channel.dtype.names else channel.dtype.name,
        "columns": channel.columns,
        "units": channel.units,
        "groups": channel.groups,
        "rate_hz": channel.sample_rate,
        "first_ns": first,
        "last_ns": last,
        "duration_s": ((last or 0) - (first or 0)) / SECOND,
        "clock": channel.metadata.get("clock", "capture"),
        "bytes": channel.samples.size_in_bytes(),
    }
