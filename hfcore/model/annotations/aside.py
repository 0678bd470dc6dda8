"""Edits whose samples are gone from the source. They are kept, and not shown."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hfcore.model.annotations.ranges import Range
from hfcore.model.annotations.tracks import Track


@dataclass(frozen=True, eq=False)
class Aside:
    """The keyframes and ranges that one change of a source took from one channel.

    Their positions are those from before that change.
    """

    channel: str
    tracks: tuple[Track, ...]
    ranges: tuple[Range, ...]
    identities: dict[str, Any]
    """The stored form of their samples' identities, by which they come back if the samples do."""
    channel_gone: bool = False
    ends: tuple[Range, ...] = ()
    """Ranges that are shown over their remaining samples, with only the anchors that they lost."""

    @property
    def hides_edits(self) -> bool:
        return bool(self.tracks or self.ranges)

    def on_channels(self, new: Callable[[str], str]) -> Aside:
        return replace(
            self,
            channel=new(self.channel),
            tracks=tuple(track.on_channels(new) for track in self.tracks),
            ranges=tuple(item.on_channels(new) for item in self.ranges),
            ends=tuple(item.on_channels(new) for item in self.ends),
        )

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "tracks": [track.to_json() for track in self.tracks],
            "ranges": [item.to_json() for item in self.ranges],
            "ends": [item.to_json() for item in self.ends],
        }

    @staticmethod
    def from_json(data: dict[str, Any]) -> Aside:
        return Aside(
            str(data["channel"]),
            tuple(map(Track.from_json, data["tracks"])),
            tuple(map(Range.from_json, data["ranges"])),
            dict(data["identities"]),
            bool(data["channel_gone"]),
            tuple(map(Range.from_json, data["ends"])),
        )
