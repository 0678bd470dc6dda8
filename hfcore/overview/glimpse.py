"""A few rows from all over each signal, read without decoding the rest."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.block_samples import BlockSamples
from hfcore.model.channel import Channel
from hfcore.model.fields import decoded_message, has_messages
from hfcore.model.joined_samples import JoinedSamples
from hfcore.model.messages import short_type, value_at
from hfcore.model.samples import ArraySamples, DeferredSamples, IndexedSamples, Samples
from hfcore.readers.logs.messages import MISFITS
from hfcore.readers.logs.signals import plan_for
from hfcore.timing.units import Array

_PLACES_IN_MEMORY = 256
_PLACES_ON_DISK = np.array([0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15]) / 16 + 1 / 32
"""Shares of a channel's length, in an order whose every beginning is spread over all of it."""
_FEWEST_PLACES = 3
_BUDGET_SECONDS = 0.1
"""A place in a compressed log costs one chunk, which can take from 1 to 100 ms to unpack."""
_HURRIED_SECONDS = 0.02
"""The budget while an image waits to be shown."""
_LIMIT_SECONDS = 0.5
"""If even the fewest places take this long, the names have to decide."""
_SMALL_TABLE = 2**18
"""A table that can only be read whole is read if it has no more values than this."""


@dataclass(frozen=True, eq=False)
class Glimpse:
    """The values at some times, in time order, and those of the sample after each."""

    times_ns: Array
    values: Array
    following: Array


def _sources(samples: Samples) -> list[Samples]:
    if isinstance(samples, IndexedSamples):
        return _sources(samples.parent)
    if isinstance(samples, JoinedSamples):
        return [source for part in samples.parts for source in _sources(part)]
    return [samples]


def _is_in_memory(channel: Channel) -> bool:
    return all(
        isinstance(source, ArraySamples) and type(source.data) is np.ndarray
        for source in _sources(channel.samples)
    )


def _is_read_whole(channel: Channel) -> bool:
    return any(
        isinstance(source, DeferredSamples) and not isinstance(source, BlockSamples)
        for source in _sources(channel.samples)
    )


def _is_topic(channel: Channel) -> bool:
    """One message is quicker to decode than the rows of its whole chunk."""
    return has_messages(channel) and any(
        isinstance(source, DeferredSamples) for source in _sources(channel.samples)
    )


def _is_small(channel: Channel) -> bool:
    # Loudness has few values, but they come from decoding all of a video's sound.
    is_sound = channel.layout.columns == ("loudness",)
    return len(channel) * len(channel.layout.columns) <= _SMALL_TABLE and not is_sound


def _row_of_message(channel: Channel, row: int) -> list[float]:
    message = decoded_message(channel, row) or {}
    plan = plan_for(short_type(str(channel.metadata.get("type"))), [message])
    paths = dict(zip(plan.columns, plan.locate(message), strict=False)) if plan else {}
    return [value_at(message, paths.get(column)) for column in channel.layout.columns]


def _row(channel: Channel, row: int) -> Array:
    """One row as floats. It is NaN if it cannot be read: a panel will say why."""
    out = np.full(len(channel.layout.columns), np.nan)
    with suppress(HyperframeError, OSError, *MISFITS):
        if _is_topic(channel):
            out[:] = _row_of_message(channel, row)
        else:
            out[:] = channel.samples.read(row)
    return out


def _add_pair(pairs: dict[int, Array], channel: Channel, share: float) -> None:
    row = math.floor(share * (len(channel) - 1))
    if row not in pairs:
        pairs[row] = np.array([_row(channel, row), _row(channel, row + 1)])


def _from_memory(channel: Channel) -> Glimpse:
    rows = np.unique(np.linspace(0, len(channel) - 2, _PLACES_IN_MEMORY).astype(int))
    values, following = (
        np.array([channel.samples.read(row) for row in at.tolist()], float).reshape(len(rows), -1)
        for at in (rows, rows + 1)
    )
    return Glimpse(channel.timestamps_ns[rows], values, following)


def glimpses(channels: Mapping[str, Channel], hurried: bool = False) -> dict[str, Glimpse]:
    """Glimpses of tables that have columns and two or more rows. Those too slow to read get none.

    All channels are read at one place before the next, so that a log's chunks are unpacked once.
    """
    found: dict[str, Glimpse] = {}
    pairs: dict[str, dict[int, Array]] = {}
    for name, channel in channels.items():
        if _is_in_memory(channel):
            with suppress(HyperframeError):
                found[name] = _from_memory(channel)
        elif has_messages(channel) or not _is_read_whole(channel) or _is_small(channel):
            pairs[name] = {}
    started = time.monotonic()
    for (visited, share), name in product(enumerate(_PLACES_ON_DISK.tolist()), pairs):
        spent = time.monotonic() - started
        if visited < _FEWEST_PLACES and spent > _LIMIT_SECONDS:
            return found
        if visited >= _FEWEST_PLACES and spent > (_HURRIED_SECONDS if hurried else _BUDGET_SECONDS):
            break
        _add_pair(pairs[name], channels[name], share)
    for name, by_row in pairs.items():
        rows = sorted(by_row)
        both = np.array([by_row[row] for row in rows])
        found[name] = Glimpse(channels[name].timestamps_ns[rows], both[:, 0], both[:, 1])
    return found
