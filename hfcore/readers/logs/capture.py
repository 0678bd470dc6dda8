"""The pass over a log that reads each message's capture timestamp."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from hfcore.errors import Progress, SampleError
from hfcore.readers import caches
from hfcore.readers.logs.index import LARGE_BYTES, OFFSET_BITS
from hfcore.readers.logs.log import CACHED_BYTES, Log
from hfcore.readers.logs.messages import Messages, Part
from hfcore.timing.units import NO_TIMESTAMP, SECOND, Array

_HEAD_BYTES = 16
_BATCH_MESSAGES = 2**17
_BATCH_BYTES = 2**25


def cache_of(key: str) -> Path:
    return caches.place_for(f"{key}.capture")


def _timestamps_at_offset(heads: Array, lengths: Array, at: int, cdr: bool) -> tuple[Array, Array]:
    """Read timestamps at a fixed offset in the messages' first bytes.

    Also returns a mask of the messages for which that does not work.
    """
    parts = np.ascontiguousarray(heads[:, at : at + 8]).view("<u4")
    needs_decoding = lengths < at + 8
    if cdr:
        needs_decoding |= (heads[:, 0] != 0) | (heads[:, 1] > 1)
        parts = np.where(heads[:, 1:2] == 0, parts.byteswap(), parts)
    seconds = parts[:, 0].astype(np.int32 if cdr else np.uint32).astype(np.int64)
    return seconds * SECOND + parts[:, 1], needs_decoding


def _read_batch(log: Log, parts: Sequence[Part], cdr: Array, rows: Sequence[slice]) -> list[Array]:
    """The timestamps of some rows of every part, read together to decompress each chunk once."""
    where = np.concatenate([part.where[some] for part, some in zip(parts, rows, strict=True)])
    owner = np.repeat(np.arange(len(parts)), [some.stop - some.start for some in rows])
    order = np.argsort(where, kind="stable")
    places = [part.codec.timestamp_at for part in parts]
    offsets = np.array([-1 if at is None else at for at in places])
    timestamps = np.full(len(where), NO_TIMESTAMP)
    slow = offsets[owner] < 0
    quick = order[~slow[order]]
    heads, lengths = log.heads(where[quick], _HEAD_BYTES)
    for at, is_cdr in set(zip(offsets.tolist(), cdr.tolist(), strict=True)):
        alike = ((offsets == at) & (cdr == is_cdr))[owner[quick]]
        if alike.any():
            found, needs_decoding = _timestamps_at_offset(heads[alike], lengths[alike], at, is_cdr)
            timestamps[quick[alike]] = np.where(needs_decoding, NO_TIMESTAMP, found)
            slow[quick[alike]] = needs_decoding
    rest = order[slow[order]]
    for row, data in zip(rest.tolist(), log.each(where[rest]), strict=True):
        try:
            timestamps[row] = (
                NO_TIMESTAMP if data is None else parts[owner[row]].codec.timestamp_ns(data)
            )
        except SampleError:
            continue
    return np.split(timestamps, np.searchsorted(owner, np.arange(1, len(parts))))


def _read(log: Log, topics: Mapping[str, Messages], progress: Progress) -> dict[str, Array]:
    timestamps = {name: np.empty(len(messages), np.int64) for name, messages in topics.items()}
    total = sum(map(len, timestamps.values()))
    progress(0, total)
    if not total:
        return timestamps
    names = [name for name, messages in topics.items() for _ in messages.parts]
    parts = [part for messages in topics.values() for part in messages.parts]
    cdr = np.array([topics[name].topic.encoding == "cdr" for name in names])
    steps = max(total // _BATCH_MESSAGES, log.size // _BATCH_BYTES, 1)
    edges = np.unique(np.linspace(0, log.block_count, steps + 1).astype(np.int64)) << OFFSET_BITS
    cuts = [np.searchsorted(part.where, edges).tolist() for part in parts]
    for step in range(len(edges) - 1):
        rows = [slice(*own[step : step + 2]) for own in cuts]
        found = _read_batch(log, parts, cdr, rows)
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
