"""One topic's messages, decoded on demand."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from hfcore.errors import SampleError
from hfcore.model.messages import Message, short_type
from hfcore.readers.logs.codec_choice import codec_for
from hfcore.readers.logs.log import Log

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


class Messages:
    def __init__(self, log: Log, name: str) -> None:
        self.log, self.name = log, name
        self.topic, self.where = log.streams[name].topic, log.streams[name].where
        self.kind = short_type(self.topic.type)
        self.codec = codec_for(self.topic)

    def __len__(self) -> int:
        return len(self.where)

    def __getitem__(self, index: int) -> Message:
        return self.codec.decode(self.log.message(self.where[index]))

    def decodable(self, indexes: Iterable[int]) -> Iterator[tuple[int, Message]]:
        for index in dict.fromkeys(indexes):
            if 0 <= index < len(self):
                try:
                    yield index, self[index]
                except SampleError:
                    continue

    def reader(self, convert: Callable[[Message], T]) -> Callable[[int], T]:
        def read(index: int) -> T:
            try:
                return convert(self[index])
            except MISFITS as error:
                raise SampleError(f"Message {index} of {self.name} is damaged.") from error

        return read
