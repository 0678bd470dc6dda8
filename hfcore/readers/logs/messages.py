"""One topic's messages, decoded on demand."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from hfcore.errors import HyperframeError, SampleError, TooLargeError
from hfcore.model.messages import Message, TimeField, short_type
from hfcore.readers.logs.codec_choice import codec_for
from hfcore.readers.logs.codecs import Codec
from hfcore.readers.logs.log import Log
from hfcore.timing.units import Array

T = TypeVar("T")
MISFITS = (
    KeyError,
    IndexError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    struct.error,
)
"""The exceptions raised when a message lacks the fields or sizes that its type declares."""
_MOST_TOO_LARGE = 2
"""Finding that a message is too large can take a while, so a search ends after this many."""


@dataclass(frozen=True, eq=False)
class Part:
    """The messages of a topic that share one definition of its type."""

    codec: Codec
    rows: Array | slice
    where: Array


class _Undecodable(Codec):
    def __init__(self, cause: str) -> None:
        self._cause = cause

    def _decode(self, data: Any) -> Message:
        raise SampleError(f"The message cannot be decoded: {self._cause}.")


class Messages:
    def __init__(self, log: Log, name: str) -> None:
        """If no message can be decoded, raises a `HyperframeError` that gives only the cause."""
        stream = log.streams[name]
        self.log, self.name = log, name
        self.topic, self.where = stream.topic, stream.where
        self.kind = short_type(self.topic.type)
        self.time_field: TimeField | None = None
        """The number that is the capture time, in a topic that has no ROS timestamp."""
        self.parts: list[Part] = []
        self.undecodable: list[tuple[int, str]] = []
        """For each definition that cannot be read, its number of messages and the cause."""
        self._part_of = np.zeros(len(self.where) if stream.variants else 0, np.int32)
        for number, (_, where) in enumerate(stream.variants, 1):
            self._part_of[self.where.searchsorted(where)] = number
        for number, topic in enumerate([stream.topic, *(topic for topic, _ in stream.variants)]):
            rows = np.flatnonzero(self._part_of == number) if stream.variants else slice(None)
            try:
                codec = codec_for(log.defined(topic))
            except HyperframeError as error:
                self.undecodable.append((len(self.where[rows]), str(error)))
                if len(self.undecodable) > len(stream.variants):
                    raise
                codec = _Undecodable(str(error))
            self.parts.append(Part(codec, rows, self.where[rows]))

    def __len__(self) -> int:
        return len(self.where)

    def __getitem__(self, index: int) -> Message:
        return self.codec_at(index).decode(self.log.message(self.where[index]))

    def codec_at(self, index: int) -> Codec:
        return self.parts[self._part_of[index] if len(self.parts) > 1 else 0].codec

    def parts_at(self, rows: Array) -> list[Part]:
        """The parts of a topic that would have only these rows."""
        if len(self.parts) == 1:
            return [Part(self.parts[0].codec, slice(None), self.where[rows])]
        places = [np.flatnonzero(self._part_of[rows] == n) for n in range(len(self.parts))]
        pairs = zip(self.parts, places, strict=True)
        return [Part(part.codec, at, self.where[rows[at]]) for part, at in pairs]

    def spread(self, count: int) -> list[int]:
        """The indexes of `count` messages from the first to the last, and each part's first."""
        firsts = [int(part.rows[0]) for part in self.parts if not isinstance(part.rows, slice)]
        return [*np.linspace(0, len(self) - 1, count).astype(int).tolist(), *firsts]

    def decodable(self, indexes: Iterable[int]) -> Iterator[tuple[int, Message]]:
        too_large = 0
        for index in dict.fromkeys(indexes):
            if 0 <= index < len(self) and too_large < _MOST_TOO_LARGE:
                try:
                    yield index, self[index]
                except SampleError as error:
                    too_large += isinstance(error, TooLargeError)

    def reader(self, convert: Callable[[Message], T]) -> Callable[[int], T]:
        def read(index: int) -> T:
            try:
                return convert(self[index])
            except MISFITS as error:
                raise SampleError(f"Message {index} of {self.name} is damaged.") from error

        return read
