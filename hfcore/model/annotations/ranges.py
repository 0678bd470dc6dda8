"""Ranges of time that stay attached to their samples when a clock or a rate changes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.model.timebase import Timebase
from hfcore.timing.units import Array

LABEL, EXCLUSION, REVIEWED = "label", "exclusion", "reviewed"


class RangeClass(NamedTuple):
    """What a label says. The same text on two tiers is two classes."""

    tier: str
    label: str

    @property
    def name(self) -> str:
        return f"{self.tier}/{self.label}" if self.tier else self.label

    def is_named(self, names: Collection[str]) -> bool:
        """A label's text alone names it on every tier."""
        return self.label in names or self.name in names


class Timed(Protocol):
    """The part of a channel's interface that ranges need."""

    timebase: Timebase

    def __len__(self) -> int: ...


@dataclass(frozen=True)
class Anchor:
    channel: str
    position: int
    """The source position of the first sample at or after the time, or else of the last sample."""
    offset_ns: int
    time_ns: int
    """A fallback, used only if that sample no longer exists."""

    @staticmethod
    def at(time_ns: int, name: str, channel: Timed | None) -> Anchor:
        if channel is None or len(channel) == 0:
            return Anchor("", -1, 0, time_ns)
        times = channel.timebase.ns
        row = min(int(np.searchsorted(times, time_ns)), len(times) - 1)
        position = int(channel.timebase.positions[row])
        return Anchor(name, position, time_ns - int(times[row]), time_ns)

    def resolve(self, channels: Mapping[str, Timed]) -> int:
        channel = channels.get(self.channel)
        row = _row_of(channel.timebase, self.position) if channel else -1
        if channel is None or row < 0:
            return self.time_ns
        times = channel.timebase.ns
        time = int(times[row]) + self.offset_ns
        # At a higher rate the offset could reach past the sample before; it must not.
        return max(time, min(int(times[row - 1]) + 1, int(times[row]))) if row else time


def _row_of(timebase: Timebase, position: int) -> int:
    positions = timebase.positions
    if isinstance(positions, range):  # The usual case, and ten times as fast without NumPy.
        return positions.index(position) if position in positions else -1
    return int(timebase.rows_of(np.array([position]))[0])


@dataclass(frozen=True)
class Span:
    """A range resolved to its current times. An instant has `stop_ns == start_ns + 1`."""

    id: int
    kind: str
    label: str
    start_ns: int
    stop_ns: int
    channel: str | None = None
    tier: str = ""
    """Empty for a label without a tier, and for the other kinds."""


@dataclass(frozen=True)
class Range:
    """A label, an exclusion or a reviewed range. A missing end means the recording's end."""

    id: int
    kind: str
    label: str
    start: Anchor | None
    stop: Anchor | None
    channel: str | None = None
    tier: str = ""
    automatic: bool = False
    """Whether idle trimming made this exclusion. One that the user has changed is the user's."""

    @property
    def instant(self) -> bool:
        return self.kind == LABEL and self.start is not None and self.stop is None

    @property
    def anchors(self) -> list[Anchor]:
        return [anchor for anchor in (self.start, self.stop) if anchor and anchor.channel]

    def on_channels(self, new: Callable[[str], str]) -> Range:
        start, stop = (
            replace(a, channel=new(a.channel)) if a and a.channel else a
            for a in (self.start, self.stop)
        )
        return replace(self, start=start, stop=stop, channel=self.channel and new(self.channel))

    def open_like(self, other: Range) -> Range:
        """This range, left open at each end where `other` is open."""
        return replace(self, start=other.start and self.start, stop=other.stop and self.stop)

    @staticmethod
    def over(span: Span, name: str, channel: Timed | None) -> Range:
        start = Anchor.at(span.start_ns, name, channel)
        instant = span.kind == LABEL and span.stop_ns == span.start_ns + 1
        stop = None if instant else Anchor.at(span.stop_ns, name, channel)
        return Range(span.id, span.kind, span.label, start, stop, span.channel, span.tier)

    def resolve(self, channels: Mapping[str, Timed], whole: tuple[int, int]) -> Span:
        start = self.start.resolve(channels) if self.start else whole[0]
        if self.stop:
            stop = self.stop.resolve(channels)
        elif self.instant:
            stop = start
        else:
            stop = whole[1]
        start = start if self.start else min(start, stop - 1)
        stop = max(stop, start + 1)
        return Span(self.id, self.kind, self.label, start, stop, self.channel, self.tier)

    def to_json(self) -> dict[str, Any]:
        data = vars(self) | {
            "start": self.start and vars(self.start),
            "stop": self.stop and vars(self.stop),
        }
        if not self.tier:
            del data["tier"]
        if not self.automatic:
            del data["automatic"]
        return data

    @staticmethod
    def from_json(data: dict[str, Any]) -> Range:
        if data["kind"] not in (LABEL, EXCLUSION, REVIEWED):
            raise MalformedError("a range is of an unknown kind")
        start, stop = (
            a
            and Anchor(
                str(a["channel"]), *(int(a[n]) for n in ("position", "offset_ns", "time_ns"))
            )
            for a in (data["start"], data["stop"])
        )
        label, tier = str(data["label"]), str(data.get("tier", ""))
        item = Range(int(data["id"]), data["kind"], label, start, stop, data["channel"], tier)
        return replace(item, automatic=True) if data.get("automatic") is True else item


def bounds(spans: Sequence[Span], kind: str, channel: str | None) -> list[tuple[int, int]]:
    """The (start, stop) of the spans of one kind that apply to `channel`."""
    return [
        (s.start_ns, s.stop_ns) for s in spans if s.kind == kind and s.channel in (None, channel)
    ]


def label_dtype(label_length: int, channel_length: int, tier_length: int) -> np.dtype[Any]:
    """The field `tier` is there only if some label has one."""
    texts = [("label", f"U{max(label_length, 1)}"), ("channel", f"U{max(channel_length, 1)}")]
    if tier_length:
        texts.append(("tier", f"U{tier_length}"))
    return np.dtype([("start_ns", "i8"), ("stop_ns", "i8"), *texts])


def label_records(spans: Sequence[Span]) -> Array:
    labels = sorted((s for s in spans if s.kind == LABEL), key=lambda s: (s.start_ns, s.id))
    rows: list[Any] = [(s.start_ns, s.stop_ns, s.label, s.channel or "", s.tier) for s in labels]
    dtype = label_dtype(*(max((len(row[at]) for row in rows), default=0) for at in (2, 3, 4)))
    return np.array([row[: len(dtype.names or ())] for row in rows], dtype)
