"""What is stored about a channel and its edited samples, so that they can be recognised later."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.annotations.aside import Aside
from hfcore.model.annotations.derivation import Derivation
from hfcore.model.annotations.edits import Change
from hfcore.model.annotations.ranges import Range
from hfcore.model.annotations.tracks import Track, TrackPatch
from hfcore.model.channel import Channel, is_table
from hfcore.model.frame_data import Origin
from hfcore.timing.units import Array

T = TypeVar("T")
Key = str | int | None
"""A sample's file name, else its timestamp as the source stores it, else `None`."""
THUMBNAIL_SIDE = 4


class SampleIdentity(NamedTuple):
    key: Key
    content: str
    """A hash of the sample. It is empty if the sample could not be read."""
    thumbnail: str = ""
    """For some images, a few grey levels in hex, which survive a new compression."""
    time_ns: int | None = None
    """Its time before any correction, unless a rate gives that. It does not identify the sample."""


@dataclass(frozen=True)
class SampleIdentities:
    """The identities of some samples of a channel."""

    count: int
    """How many samples the channel had."""
    by_position: Mapping[int, SampleIdentity] = field(default_factory=dict)

    def only(self, positions: Iterable[int]) -> SampleIdentities:
        known = self.by_position
        return SampleIdentities(self.count, {p: known[p] for p in sorted(positions) if p in known})

    def to_json(self) -> dict[str, Any]:
        rows = [[position, *identity] for position, identity in self.by_position.items()]
        return {"count": self.count, "samples": rows}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> SampleIdentities:
        known = {int(position): SampleIdentity(*rest) for position, *rest in data["samples"]}
        return SampleIdentities(int(data["count"]), known)


@dataclass(frozen=True)
class ChannelRecord:
    origin: Origin
    kind: str
    state: str
    """The state of the source's files when they were opened. Empty for edits inside the source."""
    timestamps: str
    """A hash of all timestamps as the source stores them."""
    samples: SampleIdentities

    def to_json(self) -> dict[str, Any]:
        """Everything but the origin's path, which each kind of file stores in its own way."""
        own = {"name": self.origin.name, "kind": self.kind, "state": self.state}
        return own | {"timestamps": self.timestamps} | self.samples.to_json()

    @staticmethod
    def from_json(data: Mapping[str, Any], path: Path) -> ChannelRecord:
        kind, state, timestamps = (str(data[key]) for key in ("kind", "state", "timestamps"))
        origin = Origin(path, str(data["name"]))
        return ChannelRecord(origin, kind, state, timestamps, SampleIdentities.from_json(data))


def short_hash(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def spread(items: list[T], most: int) -> list[T]:
    """At most `most` of `items`, evenly spaced, with the first and the last."""
    return [items[at] for at in spread_positions(len(items), most)]


def spread_positions(count: int, most: int) -> list[int]:
    if count <= most:
        return list(range(count))
    return [(count - 1) * step // (most - 1) for step in range(most)]


def edited_positions(change: Change) -> dict[str, set[int]]:
    """The channels that these entries are about, each with the positions that they refer to."""
    found: dict[str, set[int]] = {}
    for (section, key), value in change.items():
        item = value.changed if isinstance(value, TrackPatch) else value
        if isinstance(item, Track):
            found.setdefault(item.channel, set()).update(item.positions)
        elif isinstance(item, Range):
            for anchor in item.anchors:
                # An end between two samples stays there as long as both are found side by side.
                before = anchor.position - (anchor.offset_ns < 0 < anchor.position)
                found.setdefault(anchor.channel, set()).update((before, anchor.position))
        elif isinstance(item, Derivation):
            for channel in item.recorded_inputs:
                found.setdefault(channel, set())
        if name := channel_of(section, key, item):
            found.setdefault(name, set())
    return found


def channel_of(section: str, key: Any, value: Any) -> str | None:
    """The one channel that an entry of the edits applies to, if there is one."""
    if isinstance(value, Track | Range | Aside):
        return value.channel
    if isinstance(value, Derivation):
        return value.recorded_inputs[0] if len(set(value.recorded_inputs)) == 1 else None
    if section == "replaced":
        return value and str(value)
    if section == "metadata":
        key = key[0]
    return str(key) if key and section in ("clocks", "metadata", "doubts") else None


class SourceSamples:
    """A channel's samples by their position in the source, which no load option changes."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self._hashes: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self.channel)

    @cached_property
    def _rows(self) -> range | Array:
        positions = self.channel.timebase.positions
        return range(len(self)) if isinstance(positions, range) else np.argsort(positions)

    @cached_property
    def named(self) -> bool:
        """Whether each sample is a file of its own."""
        samples = self.channel.samples
        return any(samples.file_name(row) for row in spread_positions(len(self), 8))

    @cached_property
    def stored_ns(self) -> Array | None:
        """The timestamps as the source stores them. Of a log's two, the one that is always read."""
        timebase = self.channel.timebase
        times = timebase.receive
        if times is None and timebase.placed is not None:
            times = self.channel.raw_timestamps_ns
        if times is None or self.named:
            return None
        return times if isinstance(self._rows, range) else times[self._rows]

    @cached_property
    def timestamps_hash(self) -> str:
        return "" if self.stored_ns is None else short_hash(self.stored_ns.astype("<i8").tobytes())

    def key(self, position: int) -> Key:
        if self.named:
            return self.channel.samples.file_name(int(self._rows[position]))
        return None if self.stored_ns is None else int(self.stored_ns[position])

    def time_ns(self, position: int) -> int | None:
        placed = self.channel.timebase.placed
        return None if placed is None else int(placed[self._rows[position]])

    def file(self, position: int) -> Path | None:
        return self.channel.samples.file(int(self._rows[position]))

    def with_key(self, key: Key) -> list[int]:
        if isinstance(key, str) and self.named:
            return self._by_name.get(key, [])
        if not isinstance(key, int) or self.stored_ns is None:
            return []
        order, ranked = self._by_timestamp
        found: list[int] = order[
            ranked.searchsorted(key) : ranked.searchsorted(key, "right")
        ].tolist()
        return found

    @cached_property
    def _by_name(self) -> dict[Key, list[int]]:
        found: dict[Key, list[int]] = {}
        for position in range(len(self)):
            found.setdefault(self.key(position), []).append(position)
        return found

    @cached_property
    def _by_timestamp(self) -> tuple[Array, Array]:
        assert self.stored_ns is not None
        order = np.argsort(self.stored_ns, kind="stable")
        return order, self.stored_ns[order]

    def content(self, position: int) -> str:
        if position not in self._hashes:
            self._hashes[position] = self.read_hash(position)
        return self._hashes[position]

    def with_content(self, wanted: set[str]) -> dict[str, list[int]]:
        """The positions that have each of these hashes. This reads the whole channel."""
        found: dict[str, list[int]] = {}
        for position, content in enumerate(self._all_hashes()):
            if content in wanted:
                found.setdefault(content, []).append(position)
        return found

    def _all_hashes(self) -> Iterable[str]:
        if not is_table(self.channel) or self.channel.samples.large or self.named:
            return map(self.content, range(len(self)))
        table = self.channel.to_numpy()
        return (short_hash(_as_bytes(table[row])) for row in self._rows)

    def read_hash(self, position: int) -> str:
        row, samples = int(self._rows[position]), self.channel.samples
        try:
            return short_hash(samples.content(row) or _as_bytes(samples.read(row)))
        except HyperframeError:
            return ""

    def thumbnail(self, position: int) -> str:
        if self.channel.kind != "image":
            return ""
        try:
            image = np.asarray(self.channel.samples.read(int(self._rows[position])))
        except HyperframeError:
            return ""
        if image.dtype != np.uint8 or min(image.shape[:2]) < THUMBNAIL_SIDE:
            return ""
        cells = [
            cell.mean()
            for band in np.array_split(image, THUMBNAIL_SIDE)
            for cell in np.array_split(band, THUMBNAIL_SIDE, axis=1)
        ]
        return bytes(map(round, cells)).hex()


def _as_bytes(sample: Any) -> bytes:
    if not isinstance(sample, np.ndarray | np.generic) or sample.dtype.hasobject:
        return json.dumps(sample, default=str).encode()
    # A column of a text table may be read as integers, or as floats once it has other rows.
    small_numbers = sample.dtype.kind in "biuf" and sample.ndim < 2
    return (sample.astype("<f8") if small_numbers else sample).tobytes()
