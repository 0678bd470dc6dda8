"""The data of a frame. Alignment, windows and summaries use it, and `Hyperframe` extends it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from hfcore.errors import one_of
from hfcore.model.annotations.edits import Edits
from hfcore.model.annotations.ranges import Range, Span
from hfcore.model.annotations.registry import annotation_kinds, track_kinds
from hfcore.model.annotations.tracks import Track
from hfcore.model.channel import Channel, is_ranges, is_table
from hfcore.model.columns import is_command
from hfcore.model.finding import Finding
from hfcore.model.poses import has_poses, has_transforms
from hfcore.model.resolved_ranges import ResolvedRanges
from hfcore.timing.units import SECOND, Time, time_ns

T = TypeVar("T")


class Memo:
    """A cache that a frame's views and edited versions share. It is pickled empty."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[tuple[object, ...], Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()

    def get(self, key: Hashable, depends_on: tuple[object, ...], make: Callable[[], T]) -> T:
        """The result cached under `key`. It is recomputed if any object in `depends_on` is new."""
        known = self._known.get(key)
        if known is None or any(a is not b for a, b in zip(known[0], depends_on, strict=True)):
            known = self._known[key] = depends_on, make()
        result: T = known[1]
        return result


class Origin(NamedTuple):
    """The file or folder that a channel comes from, and the channel's name there."""

    path: Path
    name: str


@dataclass(frozen=True, eq=False)
class Context:
    """A frame's state beyond its channels. Views inherit it."""

    findings: tuple[Finding, ...] = ()
    """The findings that the readers reported."""
    paths: tuple[Path, ...] = ()
    origins: Mapping[str, Origin] = field(default_factory=dict)
    episode: str | None = None
    dataset_labels: tuple[Track | Range, ...] = ()
    """The labels that a reader found with the recording, numbered from 1. They join the edits."""
    edits: Edits = field(default_factory=Edits)
    ranges: ResolvedRanges = field(default_factory=ResolvedRanges)
    labels_channel: str | None = None
    """The channel that shows the labelled spans, if the edits made one."""
    zero_ns: int | None = None
    """In a view, the start of the whole recording."""
    bounds: tuple[int, int] | None = None
    """A window's own start and stop."""
    aligned: bool = False
    evenly_sampled: bool = False
    """Whether a frame table's `sample` chose the steps, so that their spacing varies by one."""
    table_index: Mapping[str, Any] = field(default_factory=dict)
    """The key and the steps of a frame table's episode, as they are stored."""
    recipe: tuple[Callable[..., Any], tuple[Any, ...]] | None = None
    """How another process can make this frame again from its files."""
    made_with: tuple[tuple[str, Channel], ...] = ()
    """The channels that `recipe` produces. If the frame's channels differ, the recipe is stale."""
    pose_channels: Mapping[str, Channel] | None = None
    """In a view, the uncut channels that hold poses and transforms, so that lookups still work."""
    memo: Memo = field(default_factory=Memo)

    @property
    def spans(self) -> tuple[Span, ...]:
        return self.ranges.spans


class FrameData:
    channels: dict[str, Channel]
    metadata: dict[str, Any]
    context: Context
    """Shared with the rest of hfcore and hfviewer, and not public."""

    @property
    def start_ns(self) -> int:
        """The first timestamp of any sensor."""
        return (self.context.bounds or extent(self.channels))[0]

    @property
    def stop_ns(self) -> int:
        """Just past the last timestamp of any sensor."""
        return (self.context.bounds or extent(self.channels))[1]

    @property
    def duration(self) -> float:
        """Seconds from the first timestamp to the last; for a window, its length."""
        return max(self.stop_ns - self.start_ns - (not self.context.bounds), 0) / SECOND

    @property
    def _zero_ns(self) -> int:
        return self.start_ns if self.context.zero_ns is None else self.context.zero_ns

    def _channel(self, name: str) -> Channel:
        if not isinstance(name, str) or name not in self.channels:
            one_of("channel", name, list(self.channels))
        return self.channels[name]

    def _rebuilt(
        self, channels: dict[str, Channel], metadata: Mapping[str, Any], context: Context
    ) -> Self:
        """A frame of the same class, with other contents."""
        frame = object.__new__(type(self))
        frame.__dict__.update(self.__dict__)
        frame.channels = channels
        frame.metadata = dict(metadata)
        frame.context = context
        return frame

    def _derive(self, channels: dict[str, Channel], **context: Any) -> Self:
        """A view of the same recording with other channels."""
        context = {"zero_ns": self._zero_ns, "bounds": None, "recipe": None} | context
        if self.context.pose_channels is None and "pose_channels" not in context:
            context["pose_channels"] = {
                n: c for n, c in self.channels.items() if has_poses(c) or has_transforms(c)
            }
        return self._rebuilt(
            channels, self.metadata, replace(self.context, made_with=(), **context)
        )


Frame = TypeVar("Frame", bound=FrameData)
"""For functions that return the class of frame that they were given."""


def resolve_time(frame: FrameData, time: Time) -> int:
    """Convert any form of time to nanoseconds. `"+1.5s"` counts from the recording's start."""
    return time_ns(time, frame._zero_ns)


def is_rejected(frame: FrameData) -> bool:
    return bool(frame.context.edits.settings.get("rejected"))


def sensors(channels: Mapping[str, Channel]) -> dict[str, Channel]:
    """The channels that were recorded, without annotations and derived signals."""
    annotations = annotation_kinds()
    return {n: c for n, c in channels.items() if c.kind not in annotations and not c.layout.derived}


def owner_of(frame: FrameData, name: str) -> str | None:
    """For a channel of tracks, the channel that they are drawn on. The two share their rows."""
    channel = frame.channels[name]
    type = track_kinds().get(channel.kind)
    if type is None:
        return None
    owner = str(channel.metadata.get(type.owner_role) or name.removesuffix(f"/{type.kind}"))
    found = owner != name and owner in frame.channels and len(frame.channels[owner]) == len(channel)
    return owner if found else None


def extent(channels: Mapping[str, Channel]) -> tuple[int, int]:
    ends = [ch.timebase.ends for ch in (sensors(channels) or channels).values() if len(ch)]
    return (min(e[0] for e in ends), max(e[1] for e in ends) + 1) if ends else (0, 0)


def main_channel(channels: Mapping[str, Channel]) -> str | None:
    """The default channel: the best camera or, without one, the most informative other sensor."""

    def rank(name: str) -> tuple[int, bool, bool, int]:
        channel = channels[name]
        if channel.kind == "image":
            order = 0 if channel.dtype == np.uint8 and "depth" not in name.lower() else 1
        elif is_table(channel):
            order = 3 if channel.timebase.cadence.regular else 4
        else:
            order = 2 if channel.kind == "points" else 5
        # Among signals, prefer a measurement to a command, and then the one with more samples.
        signal = (is_command(name), -len(channel)) if order in (3, 4) else (False, 0)
        return order + 6 * (len(channel) < 2), len(channel.shape) != 4 and order < 2, *signal

    return min((name for name, ch in sensors(channels).items() if len(ch)), key=rank, default=None)


def cut(channel: Channel, low: int | None, high: int | None) -> Channel:
    times = channel.timestamps_ns
    first = 0 if low is None else int(times.searchsorted(low))
    last = len(times) if high is None else int(times.searchsorted(high))
    if low is not None and is_ranges(channel):
        # A label that began earlier still covers part of the range.
        return channel._take(np.flatnonzero(channel.to_numpy()["stop_ns"][:last] > low))
    return channel._take(slice(first, last))
