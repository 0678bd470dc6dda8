"""The pass over a log that reads each message's capture timestamp."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hfcore.errors import Progress, SampleError
from hfcore.model.messages import TimeField
from hfcore.readers import caches
from hfcore.readers.logs.index import LARGE_BYTES, OFFSET_BITS
from hfcore.readers.logs.log import CACHED_BYTES, Log
from hfcore.readers.logs.messages import Messages, Part
from hfcore.timing.units import LIMIT_NS, NO_TIMESTAMP, SECOND, Array

_HEAD_BYTES = 16
_BATCH_MESSAGES = 2**17
_BATCH_BYTES = 2**25


def cache_of(key: str) -> Path:
    return caches.place_for(f"{key}.capture")


class _Source(NamedTuple):
    """Some messages of one definition, and how their timestamps are stored."""

    part: Part
    cdr: bool
    field: TimeField | None

    @property
    def fixed_place(self) -> tuple[int, bool, int] | None:
        """The last arguments of `_timestamps_at_offset`, if the messages need not be decoded."""
        codec, field = self.part.codec, self.field
        at = codec.leading_integer(field.path) if field else codec.timestamp_at
        return None if at is None else (at, self.cdr, field.unit_ns if field else 0)

    def timestamp_ns(self, data: Any) -> int:
        codec = self.part.codec
        return self.field.ns_in(codec.decode(data)) if self.field else codec.timestamp_ns(data)


def _timestamps_at_offset(
    heads: Array, lengths: Array, at: int, cdr: bool, unit_ns: int
) -> tuple[Array, Array]:
    """Read timestamps at a fixed offset in the messages' first bytes.

    They are 64-bit counts of `unit_ns` or, if that is zero, ROS timestamps. Also returns a mask of
    the messages for which that does not work.
    """
    parts = np.ascontiguousarray(heads[:, at : at + 8]).view("<i8" if unit_ns else "<u4")
    needs_decoding = lengths < at + 8
    if cdr:
        needs_decoding |= (heads[:, 0] != 0) | (heads[:, 1] > 1)
        parts = np.where(heads[:, 1:2] == 0, parts.byteswap(), parts)
    if unit_ns:
        needs_decoding |= (parts[:, 0] < 0) | (parts[:, 0] > LIMIT_NS // unit_ns)
        return parts[:, 0] * unit_ns, needs_decoding
    seconds = parts[:, 0].astype(np.int32 if cdr else np.uint32).astype(np.int64)
    return seconds * SECOND + parts[:, 1], needs_decoding


def _read_batch(log: Log, sources: Sequence[_Source], rows: Sequence[slice]) -> list[Array]:
    """The timestamps of some rows of every source, read together to decompress each chunk once."""
    where = np.concatenate([s.part.where[some] for s, some in zip(sources, rows, strict=True)])
    owner = np.repeat(np.arange(len(sources)), [some.stop - some.start for some in rows])
    order = np.argsort(where, kind="stable")
    places = [source.fixed_place for source in sources]
    timestamps = np.full(len(where), NO_TIMESTAMP)
    slow = np.array([place is None for place in places])[owner]
    quick = order[~slow[order]]
    heads, lengths = log.heads(where[quick], _HEAD_BYTES)
    for place in filter(None, set(places)):
        alike = np.array([other == place for other in places])[owner[quick]]
        found, needs_decoding = _timestamps_at_offset(heads[alike], lengths[alike], *place)
        timestamps[quick[alike]] = np.where(needs_decoding, NO_TIMESTAMP, found)
        slow[quick[alike]] = needs_decoding
    rest = order[slow[order]]
    for row, data in zip(rest.tolist(), log.each(where[rest]), strict=True):
        if data is not None:
            with suppress(SampleError):
                timestamps[row] = sources[owner[row]].timestamp_ns(data)
    return np.split(timestamps, np.searchsorted(owner, np.arange(1, len(sources))))


def _read(log: Log, topics: Mapping[str, Messages], progress: Progress) -> dict[str, Array]:
    timestamps = {name: np.empty(len(messages), np.int64) for name, messages in topics.items()}
    total = sum(map(len, timestamps.values()))
    progress(0, total)
    if not total:
        return timestamps
    names = [name for name, messages in topics.items() for _ in messages.parts]
    parts = [part for messages in topics.values() for part in messages.parts]
    sources = [
        _Source(part, topics[name].topic.encoding == "cdr", topics[name].time_field)
        for name, part in zip(names, parts, strict=True)
    ]
    steps = max(total // _BATCH_MESSAGES, log.size // _BATCH_BYTES, 1)
    edges = np.unique(np.linspace(0, log.block_count, steps + 1).astype(np.int64)) << OFFSET_BITS
    cuts = [np.searchsorted(part.where, edges).tolist() for part in parts]
    for step in range(len(edges) - 1):
        rows = [slice(*own[step : step + 2]) for own in cuts]
        found = _read_batch(log, sources, rows)
        for name, part, some, times in zip(names, parts, rows, found, strict=True):
            timestamps[name][some if isinstance(part.rows, slice) else part.rows[some]] = times
        progress(sum(some.stop for some in rows), total)
    return timestamps


def capture_times(
    log: Log, topics: Mapping[str, Messages], progress: Progress
) -> tuple[dict[str, Array], dict[str, int]]:
    """Each topic's timestamps, and how many of its messages were too damaged to have one."""
    name = cache_of(log.key).name
    cached = caches.recall(name)
    if cached and list(cached[0]) == list(topics):
        return dict(zip(topics, cached[1], strict=True)), cached[0]
    # Checksums would mean unpacking all of a large log, where the start of each chunk is enough.
    with log.unverified() if log.size >= LARGE_BYTES else nullcontext():
        timestamps = _read(log, topics, progress)
    lost = {}
    for topic, times in timestamps.items():
        absent = times == NO_TIMESTAMP
        receive = log.streams[topic].receive_ns
        lost[topic] = int(absent.sum())
        if 0 < lost[topic] < len(times):
            # Estimate a damaged message's timestamp from the lag of the last sound one before it.
            sound = np.flatnonzero(~absent)
            nearest = sound[np.maximum(sound.searchsorted(np.flatnonzero(absent)) - 1, 0)]
            times[absent] = receive[absent] - (receive[nearest] - times[nearest])
    if log.size >= CACHED_BYTES:
        timestamps = dict(
            zip(topics, caches.remember(name, lost, list(timestamps.values())), strict=True)
        )
    return timestamps, lost
