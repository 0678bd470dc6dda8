"""The fields of a channel's messages or rows, as the window lists and shows them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from hfcore.model.channel import Channel, assemble, is_table
from hfcore.model.field_paths import (
    LONG_ARRAY,
    field_at,
    format_path,
    is_number,
    parse_path,
    plain,
)
from hfcore.model.layout import describe
from hfcore.model.messages import FieldPath, Message, timestamp_of
from hfcore.model.samples import ArraySamples
from hfcore.model.timebase import Timebase
from hfcore.timing.clocks import Correction
from hfcore.timing.units import NO_TIMESTAMP, SECOND

MAX_LISTED_NUMBERS = 256
"""Of one array. `Channel.field` reaches the later ones too."""
MAX_LISTED_RECORDS = 32
"""Of one list of sub-messages."""
MAX_LISTED_FIELDS = 10_000
_MAX_DEPTH = 64


@dataclass(frozen=True)
class Field:
    path: str
    """What `Channel.field` and `value_at` take."""
    numeric: bool
    steps: FieldPath
    """The names and indexes that `path` is made of."""


def has_messages(channel: Channel) -> bool:
    """Whether the channel has fields beyond its columns. It reads nothing."""
    return channel._messages is not None or channel.samples.form == "json"


def decoded_message(channel: Channel, index: int) -> Message | None:
    """Like `Channel.message`, but quick however long the arrays are, for they stay NumPy's."""
    return channel._message_source().get(index)


def value_at(message: Message | None, path: str) -> Any:
    """The value of a field or a column in one message; `None` if the message lacks it."""
    value = field_at(message, parse_path(path))
    return plain(field_at(message, (path,)) if value is None else value)


def path_in(channel: Channel, steps: FieldPath) -> str:
    """What `Channel.field` takes for a field of one of its messages."""
    is_column = not has_messages(channel) and len(steps) == 1 and is_table(channel)
    return str(steps[0]) if is_column else format_path(steps)


def unit_of(channel: Channel, steps: FieldPath) -> str:
    return channel._message_source().unit(steps)


def message_times(channel: Channel, row: int, message: Message | None) -> dict[str, int]:
    """When a sample was `captured` and `received`, or else its one `timestamp`, as recorded.

    If it is placed at another time, that is given as `corrected`.
    """
    one = channel[row : row + 1]
    raw_ns, received = int(one.raw_timestamps_ns[0]), one.receive_time_ns
    if received is None:
        times = {"timestamp": raw_ns}
    else:
        own_ns = timestamp_of(message) if message and has_messages(channel) else None
        if own_ns is None and channel.metadata.get("clock") != "receive":
            own_ns = raw_ns
        times = {"captured": own_ns or NO_TIMESTAMP, "received": int(received[0])}
    if (placed_ns := int(one.timestamps_ns[0])) not in times.values():
        times["corrected"] = placed_ns
    return {name: time_ns for name, time_ns in times.items() if time_ns != NO_TIMESTAMP}


def _leaves(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """The innermost fields and their values. Bytes and images count as one field each."""
    if len(path) >= _MAX_DEPTH:
        yield path, value
    elif isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _leaves(item, (*path, name))
    elif isinstance(value, list | np.ndarray) and len(value) and not _is_blob(value):
        most = MAX_LISTED_NUMBERS if is_number(value[0]) else MAX_LISTED_RECORDS
        for index, item in enumerate(value[:most]):
            yield from _leaves(item, (*path, index))
    elif path:
        yield path, value


def _is_blob(value: Any) -> bool:
    is_long = isinstance(value, np.ndarray) and value.size > LONG_ARRAY
    return is_long and (value.dtype == np.uint8 or value.ndim > 1)


def _merge(tree: dict[Any, Any], path: FieldPath, numeric: bool) -> None:
    """Note a leaf under the key `None`, in a tree that keeps the children of a field together."""
    for step in path:
        tree = tree.setdefault(step, {})
    tree[None] = tree.get(None, False) or numeric


def _listed(tree: dict[Any, Any], path: FieldPath) -> Iterator[Field]:
    if None in tree and (tree[None] or len(tree) == 1):
        yield Field(format_path(path), tree[None], path)
    for step, branch in tree.items():
        if step is not None:
            yield from _listed(branch, (*path, step))


def list_fields(channel: Channel) -> list[Field]:
    """Every innermost field, also those that only some messages have. It reads the source."""
    if is_table(channel) and len(channel.shape) <= 2 and not has_messages(channel):
        return [Field(name, True, (name,)) for name in channel.columns[:MAX_LISTED_FIELDS]]
    seen: set[tuple[FieldPath, bool]] = set()
    tree: dict[Any, Any] = {}
    for message in channel._message_source().survey():
        for path, value in islice(_leaves(message), MAX_LISTED_FIELDS):
            leaf = path, is_number(value)
            if leaf not in seen:
                seen.add(leaf)
                _merge(tree, *leaf)
        if len(seen) >= MAX_LISTED_FIELDS:
            break
    return list(islice(_listed(tree, ()), MAX_LISTED_FIELDS))


def has_waveform(channel: Channel) -> bool:
    """Whether it is the loudness of a sound that can be decoded. It reads nothing."""
    return channel._sound is not None and len(channel) > 0


def waveform(channel: Channel) -> Channel | None:
    """The sound during a loudness channel, or a slice of one, on the same corrected clock.

    A sound of over `sound.MAX_SAMPLES` is low-pass filtered and resampled to a whole fraction of
    its `metadata["recorded_rate"]`. A shorter slice of it has the full rate.
    """
    if channel._sound is None or len(channel) == 0:
        return None
    clock = channel.timebase
    half_ns = round(SECOND / (clock.rate or 1) / 2)
    first_ns, last_ns = (int(clock.take(np.array([at])).uncorrected_ns[0]) for at in (0, -1))
    sound = channel._sound.decode(first_ns - half_ns, last_ns + half_ns)
    # Drift counts from a channel's first timestamp, which is another for the waveform.
    first_corrected_ns = int(clock.correction.apply(np.array([sound.first_ns]), clock.first_ns)[0])
    correction = Correction(first_corrected_ns - sound.first_ns, clock.correction.drift_ppm)
    timebase = Timebase.at_rate(len(sound.values), sound.rate, sound.first_ns)
    samples = ArraySamples(sound.values)
    layout = describe(samples, "signal", columns=sound.columns)
    metadata = {"recorded_rate": sound.recorded_rate}
    return assemble(samples, replace(timebase, correction=correction), layout, metadata)
