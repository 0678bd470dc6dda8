"""Frames by number from a decoder that only runs forwards."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.readers.caches import Recent
from hfcore.timing.units import Array

OPEN_DECODERS = 8
CACHED_BYTES = 160 * 2**20


@dataclass
class _Cursor:
    """A running decoder, and the last frame that it gave."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    frames: Iterator[tuple[int, Any]] | None = None
    at: int = -1
    converter: Any = None


# Both are shared by all videos, as a dataset may have thousands.
_CURSORS: Recent[_Cursor] = Recent(OPEN_DECODERS)
_DECODED: Recent[Any] = Recent(CACHED_BYTES, least=2)


class Frames(ABC):
    """The frames passed on the way to one are kept, which makes stepping backwards cheap."""

    reordering = 0
    """How many later frames may come out before the one that is wanted."""

    def __init__(self, key: Hashable) -> None:
        self._key = key

    @abstractmethod
    def key_before(self, index: int) -> int:
        """Where decoding must start to reach this frame."""

    @abstractmethod
    def decode_from(self, key: int) -> Iterator[tuple[int, Any]]:
        """PyAV frames with their numbers."""

    def size(self, frame: Any) -> tuple[int, int]:
        return frame.width, frame.height

    def read(self, index: int) -> Array:
        import av
        from av.video.reformatter import VideoReformatter

        cursor = _CURSORS.made(self._key, _Cursor)
        with cursor.lock:
            try:
                frame = _DECODED.get((self._key, index)) or self._reach(cursor, index)
                cursor.converter = cursor.converter or VideoReformatter()
                name, (width, height) = frame.format.name, self.size(frame)
                grey = "gray" if name == "gray" else "gray16le"
                form = grey if name.startswith("gray") else "rgb24"
                converted = cursor.converter.reformat(frame, width, height, form)
                picture = converted.to_ndarray()
            except (av.FFmpegError, OSError, ValueError) as error:
                cursor.frames = None
                raise SampleError(f"Frame {index} cannot be decoded ({error}).") from error
        # A frame that needed no conversion is still the cached one.
        return np.array(picture) if converted is frame else np.ascontiguousarray(picture)

    def _reach(self, cursor: _Cursor, index: int) -> Any:
        key = self.key_before(index)
        if cursor.frames is None or not key - 1 <= cursor.at < index:
            cursor.frames, cursor.at = self.decode_from(key), key - 1
        for number, frame in cursor.frames:
            cursor.at = max(cursor.at, number)
            _DECODED.put((self._key, number), frame, sum(p.buffer_size for p in frame.planes))
            if number == index:
                return frame
            if number > index + self.reordering:
                break
        else:
            cursor.frames = None
        raise SampleError(f"Frame {index} is damaged.")
