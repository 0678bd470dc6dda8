"""The pass over a log that reads each message's capture timestamp."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hfcore.errors import Progress, SampleError
from hfcore.readers import caches
from hfcore.readers.logs.codecs import Codec
from hfcore.readers.logs.index import OFFSET_BITS
from hfcore.readers.logs.log import CACHED_BYTES, Log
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


def _read_batch(
    log: Log, codecs: Mapping[str, Codec], rows: Mapping[str, slice]
) -> dict[str, Array]:
    """The timestamps of some rows of every topic, read together to decompress each chunk once."""
    names = list(codecs)
    where = np.concatenate([log.streams[name].where[rows[name]] for name in names])
    owner = np.repeat(np.arange(len(names)), [rows[n].stop - rows[n].start for n in names])
    order = np.argsort(where, kind="stable")
    offsets = np.array([-1 if c.timestamp_at is None else c.timestamp_at for c in codecs.values()])
    cdr = np.array([log.streams[name].topic.encoding == "cdr" for name in names])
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
                NO_TIMESTAMP if data is None else codecs[names[owner[row]]].timestamp_ns(data)
            )
        except SampleError:
            continue
    edges = np.searchsorted(owner, np.arange(1, len(names)))
    return dict(zip(names, np.split(timestamps, edges), strict=True))


def _read(log: Log, codecs: Mapping[str, Codec], progress: Progress) -> dict[str, Array]:
    timestamps = {name: np.empty(len(log.streams[name].where), np.int64) for name in codecs}
    total = sum(map(len, timestamps.values()))
    blocks = log.block_count
    steps = max(total // _BATCH_MESSAGES, log.size // _BATCH_BYTES, 1)
    edges = np.unique(np.linspace(0, blocks, steps + 1).astype(np.int64)) << OFFSET_BITS
    cuts = {name: np.searchsorted(log.streams[name].where, edges).tolist() for name in codecs}
    progress(0, total)
    if not total:
        return timestamps
    for step in range(len(edges) - 1):
        rows = {name: slice(*cuts[name][step : step + 2]) for name in codecs}
        for name, found in _read_batch(log, codecs, rows).items():
            timestamps[name][rows[name]] = found
        progress(sum(row.stop for row in rows.values()), total)
    return timestamps


def capture_times(
    log: Log, codecs: Mapping[str, Codec], progress: Progress
) -> tuple[dict[str, Array], dict[str, int]]:
    """Each topic's timestamps, and how many of its messages were too damaged to have one."""
    name = cache_of(log.key).name
    cached = caches.recall(name)
    if cached and list(cached[0]) == list(codecs):
        return dict(zip(codecs, cached[1], strict=True)), cached[0]
    timestamps = _read(log, codecs, progress)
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
            zip(codecs, caches.remember(name, lost, list(timestamps.values())), strict=True)
        )
    return timestamps, lost
