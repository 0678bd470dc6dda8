"""Windows over a frame: a lazy sequence of views."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from hfcore.errors import HyperframeError, one_of
from hfcore.model.channel import Channel
from hfcore.model.frame_data import Frame, FrameData, cut, extent, main_channel, owner_of, sensors
from hfcore.timing.matching import match
from hfcore.timing.units import SECOND, Array, Duration, counted, duration_ns, times_ns

_SHARES = {"left": 0, "centre": 1, "center": 1, "right": 2}
_MOST_WINDOWS = 10**8


@dataclass(frozen=True, eq=False, repr=False)
class Windows(Sequence[Frame]):
    frame: Frame
    times_ns: Array
    """The time that each window is aligned to."""
    starts_ns: Array
    stops_ns: Array
    of: str | None = None
    samples: int = 0
    first_rows: Array | None = None

    def __len__(self) -> int:
        return len(self.starts_ns)

    def __repr__(self) -> str:
        return f"<{len(self)} windows>"

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> Windows[Frame]: ...
    def __getitem__(self, index: int | slice) -> Frame | Windows[Frame]:
        if isinstance(index, slice):
            return self.subset(index)
        low, high = int(self.starts_ns[index]), int(self.stops_ns[index])
        channels = {}
        for name, channel in self.frame.channels.items():
            # Slice by row, because slicing by time gives the wrong count where timestamps repeat.
            if self.first_rows is not None and self.of in (name, owner_of(self.frame, name)):
                first = int(self.first_rows[index])
                channels[name] = channel._take(slice(first, first + self.samples))
            else:
                channels[name] = cut(channel, low, high)
        return self.frame._derive(channels, bounds=(low, high))

    def subset(self, which: slice | Array) -> Windows[Frame]:
        rows = None if self.first_rows is None else self.first_rows[which]
        times, starts, stops = self.times_ns[which], self.starts_ns[which], self.stops_ns[which]
        return replace(self, times_ns=times, starts_ns=starts, stops_ns=stops, first_rows=rows)


def make_windows(
    frame: Frame,
    length: Any,
    stride: Duration | None,
    channels: Sequence[str] | None,
    align: str,
    samples: int | None,
    of: str | None,
    times: Any,
) -> Windows[Frame]:
    one_of("alignment", align, list(_SHARES))
    names = [channels] if isinstance(channels, str) else channels
    chosen = frame._derive({name: frame._channel(name) for name in names or frame.channels})
    if isinstance(length, Channel | list | tuple | range) or getattr(length, "ndim", 0) > 0:
        if any(other is not None for other in (stride, samples, times)):
            raise HyperframeError("Windows between times take no stride, samples or other times.")
        return _between(chosen, _times(length, frame))
    if (length is None) == (samples is None):
        raise HyperframeError('Give a window either a length ("2s") or a number of samples.')
    if times is not None and stride is not None:
        raise HyperframeError("Give windows either a stride or times, not both.")
    anchors = None if times is None else _times(times, frame)
    if samples is not None:
        of = of or main_channel(chosen.channels) or ""
        return _by_samples(chosen, frame, of, samples, stride, _SHARES[align], anchors)
    size = _positive(duration_ns(length or 0), "length")
    start, stop = chosen.start_ns, _end_ns(chosen)
    if anchors is None:
        anchors = _every(start, stop + 1, size if stride is None else duration_ns(stride))
    starts = anchors - size * _SHARES[align] // 2
    whole = (starts >= start) & (starts + size <= stop)
    return Windows(chosen, anchors, starts, starts + size).subset(whole)


def _times(times: Any, frame: FrameData) -> Array:
    if isinstance(times, Channel):
        return times.timestamps_ns
    return times_ns(times, frame._zero_ns)


def _between(frame: Frame, edges_ns: Array) -> Windows[Frame]:
    """Every one is given, even outside the recording, so that window n starts at time n."""
    if len(edges_ns) < 2 or (np.diff(edges_ns) < 0).any():
        raise HyperframeError("Windows between times need at least two times, in ascending order.")
    return Windows(frame, edges_ns[:-1], edges_ns[:-1], edges_ns[1:])


def why_empty(windows: Windows[Frame]) -> str | None:
    """A warning, if there is no window or all of them miss the recording."""
    frame = windows.frame
    if ((windows.stops_ns > frame.start_ns) & (windows.starts_ns < frame.stop_ns)).any():
        return None
    if windows.of:
        has = counted(len(frame.channels.get(windows.of, ())), "sample")
        return f"No window fits: samples={windows.samples}, and {windows.of} has {has}."
    return (
        f"No window fits in the recording, which lasts {frame.duration:g} s from "
        f"{frame.start_ns / SECOND:g} s. Lengths and times are in seconds; to count samples, pass "
        "samples=."
    )


def _by_samples(
    chosen: Frame,
    frame: Frame,
    of: str,
    samples: int,
    stride: Duration | None,
    share: int,
    anchors: Array | None,
) -> Windows[Frame]:
    channel = frame._channel(of)
    _positive(samples, "number of samples")
    timestamps, lead = channel.timestamps_ns, (0, samples // 2, samples - 1)[share]
    if anchors is None and stride is not None and not isinstance(stride, int | np.integer):
        anchors = _every(*extent({of: channel}), duration_ns(stride))
    if anchors is None:
        rows = _every(lead, len(timestamps), samples if stride is None else int(stride))  # type: ignore[arg-type]
    else:
        order = np.argsort(anchors, kind="stable")
        found = match(timestamps, anchors[order], "nearest")
        rows = np.empty_like(order)
        rows[order] = np.where(
            found.valid(channel.timebase.cadence.period_ns) | found.valid(None), found.index, -1
        )
    rows = rows[(rows >= lead) & (rows - lead + samples <= len(timestamps))]
    first = rows - lead
    end = int(timestamps[-1]) + max(channel.timebase.cadence.period_ns, 1) if len(timestamps) else 0
    stops = np.where(
        first + samples < len(timestamps), timestamps.take(first + samples, mode="clip"), end
    )
    return Windows(chosen, timestamps[rows], timestamps[first], stops, of, samples, first)


def _positive(value: int, what: str) -> int:
    if not isinstance(value, int | np.integer) or value <= 0:
        raise HyperframeError(f"A window's {what} must be whole and above zero.")
    return value


def _every(start: int, stop: int, step: int) -> Array:
    count = -((start - stop) // _positive(step, "stride"))
    if count > _MOST_WINDOWS:
        raise HyperframeError(
            f"That would be {count:,} windows. Choose a longer stride, and check that the "
            "channels are on one clock."
        )
    return start + np.arange(max(count, 0)) * step


def _end_ns(frame: FrameData) -> int:
    """Where the recording ends: a regular sensor's last sample lasts for one period."""
    ends = [
        channel.timebase.ends[1] + channel.timebase.cadence.period_ns + 1
        for channel in sensors(frame.channels).values()
        if channel.timebase.cadence.regular and len(channel)
    ]
    return max([frame.stop_ns, *ends])
