"""Random access to video frames, on top of a decoder that only runs forwards."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakMethod

import numpy as np

from hfcore.errors import SampleError
from hfcore.model.samples import Samples
from hfcore.readers.caches import LruCache
from hfcore.timing.units import Array

MAX_PIXELS = 2**26
"""Twice 8K. A decoder holds several frames at once."""
OPEN_DECODERS = 8
CACHED_BYTES = 160 * 2**20
_IDLE_SECONDS = 10


@dataclass(eq=False)
class _Cursor:
    """A running decoder, and the frames that it decoded most recently."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    frames: Iterator[tuple[int, Any]] | None = None
    at: int = -1
    converter: Any = None
    kept: dict[int, Any] = field(default_factory=dict)
    frame_bytes: int = 1
    used: float = 0.0
    prefetched: WeakMethod[Callable[[int], Any]] | None = None

    def trim(self, room: int) -> None:
        while len(self.kept) > room // self.frame_bytes:
            del self.kept[next(iter(self.kept))]

    def take_prefetched(self, index: int) -> Any:
        take = self.prefetched() if self.prefetched else None
        frame = take(index) if take else None
        if frame and index < self.at:
            # The reader is going backwards, away from this decoder and its frames.
            self.frames = None
            self.kept = {}
        return frame


# All videos share a few open decoders, because a dataset may have thousands of videos.
_CURSORS: LruCache[_Cursor] = LruCache(OPEN_DECODERS)


def frame_bytes(frame: Any) -> int:
    return sum(plane.buffer_size for plane in frame.planes)


def _divide_cache(cursor: _Cursor) -> int:
    """Divide the cache among the videos in use, so that no camera evicts another's frames.

    Returns each one's share in bytes.
    """
    others = [other for other in _CURSORS.values() if other is not cursor]
    busy = [other for other in others if cursor.used - other.used < _IDLE_SECONDS]
    room = CACHED_BYTES // (len(busy) + 1)
    for other in others:
        if other.lock.acquire(blocking=False):
            other.trim(room if other in busy else 0)
            other.lock.release()
    return room


class VideoFrames(ABC):
    """Reads frames by index. Frames decoded on the way are cached, so stepping back is cheap."""

    reordering = 0
    """How many later frames may come out before the one that is wanted."""

    def __init__(self, key: Hashable) -> None:
        self._key = key

    @abstractmethod
    def key_before(self, index: int) -> int:
        """The index of the keyframe at which decoding must start to reach this frame."""

    @abstractmethod
    def decode_from(self, key: int, first_wanted: int = 0) -> Iterator[tuple[int, Any]]:
        """Yield (index, PyAV frame) pairs, starting at the keyframe `key`.

        Frames before `first_wanted` may be left out.
        """

    def cached_frames(self) -> dict[int, Any]:
        return _CURSORS.made(self._key, _Cursor).kept.copy()

    def read_first_from(self, take: Callable[[int], Any]) -> None:
        """Ask this method for a frame before decoding it, for as long as its object lives."""
        _CURSORS.made(self._key, _Cursor).prefetched = WeakMethod(take)

    def size(self, frame: Any) -> tuple[int, int]:
        return frame.width, frame.height

    def to_image(self, frame: Any, converter: Any) -> Array:
        name = frame.format.name
        grey = "gray" if name == "gray" else "gray16le"
        form = grey if name.startswith("gray") else "rgb24"
        colours = {}
        if form == "rgb24" and not frame.format.is_rgb:
            # PyAV 15 and 16 use a frame's matrix and range only if those of the output differ.
            # RGB output has neither, so any rare pair will do.
            colours = {
                "src_color_range": frame.color_range,
                "dst_colorspace": "FCC",
                "dst_color_range": "JPEG",
            }
        converted = converter.reformat(frame, *self.size(frame), form, **colours)
        image = converted.to_ndarray()
        # A frame that needed no conversion shares its memory with the cache, so it is copied.
        return np.array(image) if converted is frame else np.ascontiguousarray(image)

    def read(self, index: int) -> Array:
        import av
        from av.video.reformatter import VideoReformatter

        cursor = _CURSORS.made(self._key, _Cursor)
        with cursor.lock:
            cursor.used = time.monotonic()
            try:
                frame = cursor.kept.get(index) or cursor.take_prefetched(index)
                frame = frame or self._decode_up_to(cursor, index)
                cursor.converter = cursor.converter or VideoReformatter()
                return self.to_image(frame, cursor.converter)
            except (av.FFmpegError, OSError, ValueError) as error:
                cursor.frames = None
                raise SampleError(f"Frame {index} cannot be decoded ({error}).") from error

    def _decode_up_to(self, cursor: _Cursor, index: int) -> Any:
        key = self.key_before(index)
        room = _divide_cache(cursor)
        first_kept = index - room // cursor.frame_bytes
        if cursor.frames is None or not key - 1 <= cursor.at < index:
            cursor.frames, cursor.at = self.decode_from(key, first_kept), key - 1
        for number, frame in cursor.frames:
            cursor.at = max(cursor.at, number)
            cursor.frame_bytes = frame_bytes(frame)
            cursor.kept.pop(number, None)
            cursor.kept[number] = frame
            cursor.trim(max(room, cursor.frame_bytes))
            if number == index:
                return frame
            if number > index + self.reordering:
                break
        else:
            cursor.frames = None
        raise SampleError(f"Frame {index} is damaged.")


class FrameSamples(Samples):
    """Samples that are the frames of a video."""

    form = "encoded"
    frames: VideoFrames

    def read(self, index: int) -> Array:
        return self.frames.read(index)
