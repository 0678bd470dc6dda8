"""Stream a log's chosen messages, in the file's order and with their corrected times."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, SampleError
from hfcore.exporters.logs.outputs import Entry, LogOutput
from hfcore.exporters.logs.ros_messages import typestore
from hfcore.exporters.logs.selection import LogCopy, TopicCopy, is_by_capture
from hfcore.exporters.logs.timestamps import Retimer
from hfcore.readers.logs.codecs import Codec
from hfcore.readers.logs.compression import ZSTD_MAGIC, unzipped
from hfcore.readers.logs.index import OFFSET_BITS, RECEIVE_SHIFT, Connection, Topic
from hfcore.timing.units import Array, counted

_BATCH_MESSAGES = 2**16
_DAMAGED = "{} that the log has lost to damage"
_BEFORE_ZERO = "{} that the correction puts before time zero, which a log cannot hold"
_UNCORRECTABLE = "{} in which the time cannot be corrected"


def _key(topic: Topic) -> tuple[str, str, str]:
    return topic.name, topic.type, topic.encoding


def _with_definition(connection: Connection) -> Connection:
    """Bags from before ROS 2 Iron have no definitions, and nothing decodes an MCAP without."""
    topic, store = connection.topic, typestore(False)
    if topic.schema or topic.encoding != "cdr" or topic.type not in store.types:
        return connection
    text = store.generate_msgdef(topic.type, ros_version=2)[0]
    return replace(
        connection, topic=replace(topic, schema=text.encode(), schema_encoding="ros2msg")
    )


def _with_modern_header(connection: Connection) -> Connection:
    """Bags from before 2011 define `Header` in a package where today's tools do not look."""
    schema = connection.topic.schema.replace(b"\nMSG: roslib/Header\n", b"\nMSG: std_msgs/Header\n")
    return replace(connection, topic=replace(connection.topic, schema=schema))


def _shifts_to_note(copy: LogCopy) -> dict[tuple[str, str, str], int]:
    """A topic without capture times is placed by the others' lag, which any edit may change.

    So the shift that it has now is noted with it.
    """
    topics, log = copy.topics, copy.log
    is_edited = len(topics) < len(log.streams) or any(
        t.shift_ns is not None or t.transforms or not t.kept.all() for t in topics
    )
    if not (is_edited and copy.is_first):
        return {}
    return {
        _key(t.stream.topic): log.receive_shifts_ns[t.messages.name] for t in topics if t.messages
    }


class _Corrector:
    """Corrects the timestamps inside one topic's messages."""

    def __init__(self, topic: TopicCopy) -> None:
        assert topic.messages is not None and topic.channel is not None
        self._topic, self._messages = topic, topic.messages
        encoding = topic.stream.topic.encoding
        self._retimers: dict[Codec, Retimer] = {
            part.codec: Retimer(part.codec, encoding, topic.messages.time_field)
            for part in topic.messages.parts
        }
        self._raw_ns = topic.in_file_order(topic.channel.raw_timestamps_ns)
        self._placed_ns = topic.in_file_order(topic.channel.timebase.uncorrected_ns)

    def __call__(self, row: int, data: bytes) -> Any:
        topic, retimer = self._topic, self._retimers[self._messages.codec_at(row)]
        if topic.transforms:
            times_ns = self._raw_ns.item(row), self._placed_ns.item(row)
            return retimer.changed(data, partial(topic.transforms.corrected, *times_ns))
        assert topic.shift_ns is not None
        shift_ns = topic.shift_ns.item(row)
        return retimer.shifted(data, shift_ns) if shift_ns else data


class Copier:
    def __init__(self, copy: LogCopy) -> None:
        self.copy = copy
        self.lost: Counter[tuple[str, str]] = Counter()
        """By topic and reason, the chosen messages that could not be written."""
        chosen = {_key(topic.stream.topic) for topic in copy.topics}
        self._shifts_ns = _shifts_to_note(copy)
        self._connections = [
            {n: self._for_output(c) for n, c in found.items() if _key(c.topic) in chosen}
            for found in copy.log.connections()
        ]
        for topic in copy.topics:
            self._drop_negative_times(topic)

    def _for_output(self, connection: Connection) -> Connection:
        with suppress(HyperframeError):  # A topic without usable definitions is copied as it is.
            connection = replace(connection, topic=self.copy.log.defined(connection.topic))
        if shift_ns := self._shifts_ns.get(_key(connection.topic)):
            details = dict(connection.details) | {RECEIVE_SHIFT: str(shift_ns)}
            connection = replace(connection, details=tuple(details.items()))
        return _with_modern_header(connection)

    @property
    def connections(self) -> list[Connection]:
        return [known for found in self._connections for known in found.values()]

    def _drop_negative_times(self, topic: TopicCopy) -> None:
        negative = topic.log_ns < 0
        if topic.shift_ns is not None and topic.channel is not None:
            raw_ns = topic.in_file_order(topic.channel.raw_timestamps_ns)
            negative |= (raw_ns >= 0) & (raw_ns + topic.shift_ns < 0)
        self.lost[topic.name, _BEFORE_ZERO] = int(np.count_nonzero(negative & topic.kept))
        topic.kept &= ~negative

    def _batches(self) -> Iterator[tuple[Array, list[tuple[int, int, int]]]]:
        """Ascending positions, each with its topic's number, its row there and its log time."""
        topics = self.copy.topics
        steps = max(sum(len(topic.kept) for topic in topics) // _BATCH_MESSAGES, 1)
        edges = np.unique(np.linspace(0, self.copy.log.block_count, steps + 1).astype(np.int64))
        cuts = np.array([topic.stream.where.searchsorted(edges << OFFSET_BITS) for topic in topics])
        for starts, stops in pairwise(cuts.T.tolist()):
            parts = []
            for number, (topic, start, stop) in enumerate(zip(topics, starts, stops, strict=True)):
                rows = start + np.flatnonzero(topic.kept[start:stop])
                owner = np.full(len(rows), number)
                parts.append(np.stack([topic.stream.where[rows], owner, rows, topic.log_ns[rows]]))
            table = np.concatenate(parts, axis=1)
            table = table[:, np.argsort(table[0], kind="stable")]
            yield table[0], list(zip(*table[1:].tolist(), strict=True))

    def entries(self, output: LogOutput, add_definitions: bool) -> Iterator[Entry]:
        """Declare the connections at once, and return the messages."""
        topics = {_key(topic.stream.topic): topic for topic in self.copy.topics}

        def number_of(known: Connection) -> int:
            topic = topics[_key(known.topic)]
            if add_definitions and topic.channel is not None:
                known = _with_definition(known)
            if topic.new_name:
                known = replace(known, topic=replace(known.topic, name=topic.new_name))
            return output.number_of(known)

        numbers = [{key: number_of(known) for key, known in f.items()} for f in self._connections]
        return self._entries(numbers) if self.copy.topics else iter(())

    def _entries(self, numbers: list[dict[int, int]]) -> Iterator[Entry]:
        topics = self.copy.topics
        correctors: list[Callable[[int, bytes], Any] | None] = [
            _Corrector(topic) if topic.transforms or topic.shift_ns is not None else None
            for topic in topics
        ]
        is_cdr = [topic.stream.topic.encoding == "cdr" for topic in topics]
        was_moved = [topic.log_ns is not topic.stream.receive_ns for topic in topics]
        for where, facts in self._batches():
            for file, rows, records in self.copy.log.records(where):
                in_output = numbers[file]
                for (owner, row, log_ns), record in zip(facts[rows], records, strict=True):
                    if record is None or record[0] not in in_output:
                        self.lost[topics[owner].name, _DAMAGED] += 1
                        continue
                    connection, data, publish_ns, sequence = record
                    try:
                        # A ROS 2 bag may compress each message.
                        if is_cdr[owner] and data.startswith(ZSTD_MAGIC):
                            data = unzipped(data)
                        if correct := correctors[owner]:
                            data = correct(row, data)
                    except SampleError:
                        self.lost[topics[owner].name, _UNCORRECTABLE] += 1
                        continue
                    # Recorders that know no publish time repeat the log time.
                    if publish_ns is None or (
                        was_moved[owner] and publish_ns == topics[owner].stream.receive_ns[row]
                    ):
                        publish_ns = log_ns
                    yield log_ns, in_output[connection], data, publish_ns, sequence

    def notes(self) -> list[str]:
        channels = ((t.name, t.channel) for t in self.copy.topics if t.channel is not None)
        moved = [n for n, c in channels if c.timebase.correction and not is_by_capture(c)]
        notes = [f"The correction of {', '.join(moved)} went into the log time."] if moved else []
        if renamed := [topic.new_name for topic in self.copy.topics if topic.new_name]:
            notes.append(f"Topics that an earlier log has too were named {', '.join(renamed)}.")
        return notes + [
            f"Left out of {name}: {reason.format(counted(count, 'message'))}."
            for (name, reason), count in self.lost.items()
            if count
        ]
