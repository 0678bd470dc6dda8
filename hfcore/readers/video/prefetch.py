"""Decoding earlier frames before they are asked for, so that going backwards does not stall."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal
from weakref import WeakSet

from hfcore.errors import HyperframeError
from hfcore.model.samples import IndexedSamples, Samples
from hfcore.readers.video.frame_copies import FrameCopier, FrameCopy
from hfcore.readers.video.frames import FrameSamples, VideoFrames, frame_bytes

Direction = Literal["forwards", "backwards", "unknown"]

PREFETCHED_BYTES = 512 * 2**20
"""For all videos together. It is 171 frames of 1080p: three passes for a GOP of 250."""
_MOST_FRAMES = 200
"""Small frames decode quickly, so a longer lead would gain nothing."""
_READY_FRAMES = 45
"""A second and a half of stepping, which is enough while the direction is unknown."""
_SHORT_GOP = 8
"""So few frames are decoded on demand without a stall."""
_SLICE_SECONDS = 0.03

_IN_USE: WeakSet[ReversePrefetcher] = WeakSet()
_IN_USE_LOCK = threading.Lock()


@dataclass(eq=False)
class _Pass:
    """One run of a decoder from a keyframe, of which only the last frames are kept."""

    decoded: Iterator[tuple[int, Any]]
    missing: set[int]
    stop: int
    at: int


class ReversePrefetcher:
    """Holds the frames just before a position in one video, where that video's `read` finds them.

    A decoder only runs forwards and a whole GOP does not fit in memory, so each GOP is decoded in
    several passes, for ever earlier frames. A pass runs up to its first frame while the previous
    one's are shown, and then fills the room that those leave. It has no thread: it works only
    inside `follow`, and its memory is freed with it.
    """

    def __init__(self, video: VideoFrames) -> None:
        self.video = video
        self._lock = threading.Lock()
        self._frames: dict[int, Any] = {}
        """By index. A frame that could not be decoded is `None`."""
        self._pass: _Pass | None = None
        self._copier = FrameCopier()
        self._frame_bytes = 0

    def follow(self, position: int, direction: Direction) -> bool:
        """Move to the frame just read, and decode for a moment. Returns whether work is left."""
        cached = self.video.cached_frames()
        if position in cached:
            self._frame_bytes = frame_bytes(cached[position])
        if not self._frame_bytes:
            return False
        with self._lock:
            capacity = self._capacity()
            # The frames shown last stay, for someone who went too far and turns round.
            trail = capacity // 8
            lead = capacity - trail
            near = range(position - 2 * lead, position + trail + 1)
            self._frames = {n: frame for n, frame in self._frames.items() if n in near}
            if direction == "forwards":
                self._pass = None
                return False
            self.video.read_first_from(self.take)
            try:
                enough = lead if direction == "backwards" else min(lead, _READY_FRAMES)
                return self._decode_before(position, lead, enough, cached)
            except HyperframeError:
                # Reading that frame will report the error.
                self._pass = None
                return False

    def take(self, index: int) -> Any:
        """A prefetched frame, or `None`. One that the running pass is to give is decoded now.

        The frame is valid until the next call.
        """
        if index not in self._frames:
            with self._lock:
                while self._pass and index in self._pass.missing:
                    self._decode_one(self._pass)
        found = self._frames.get(index)
        return found.frame() if isinstance(found, FrameCopy) else found

    def _capacity(self) -> int:
        with _IN_USE_LOCK:
            _IN_USE.add(self)
            share = PREFETCHED_BYTES // len(_IN_USE)
        return min(share // self._frame_bytes, _MOST_FRAMES)

    def _decode_before(self, position: int, lead: int, enough: int, cached: dict[int, Any]) -> bool:
        """Keep up to `lead` frames. With `enough` ready, a pass waits before its first frame."""
        key_before = self.video.key_before
        key = key_before(position)
        if lead < 2 or (key and position - key_before(key - 1) <= 2 * _SHORT_GOP):
            return False
        deadline = time.monotonic() + _SLICE_SECONDS
        while time.monotonic() < deadline:
            needed = position - 1
            while needed in self._frames or needed in cached:
                if needed in cached and needed >= position - lead:
                    self._frames.setdefault(needed, cached[needed])
                needed -= 1
            if needed < 0 or needed < position - lead - 1:
                return False
            if self._pass is None or needed not in self._pass.missing:
                self._frames = {n: frame for n, frame in self._frames.items() if n > needed}
                # The last quarter of the lead is shown while a pass decodes its last frames.
                self._pass = self._start_pass(needed + 1, lead * 3 // 4)
            is_full = sum(n < position for n in self._frames) >= lead
            if self._pass.at + 1 in self._pass.missing and (is_full or position - needed > enough):
                return False
            self._decode_one(self._pass)
        return True

    def _start_pass(self, stop: int, length: int) -> _Pass:
        key = self.video.key_before(stop - 1)
        start = max(key, stop - length)
        return _Pass(self.video.decode_from(key, start), set(range(start, stop)), stop, key - 1)

    def _decode_one(self, running: _Pass) -> None:
        import av

        try:
            number, frame = next(running.decoded)
        except (StopIteration, av.FFmpegError, OSError, ValueError):
            number, frame = running.stop + self.video.reordering, None
        if number >= running.stop + self.video.reordering:
            self._frames.update(dict.fromkeys(running.missing))
            running.missing.clear()
        else:
            running.at = max(running.at, number)
            if number in running.missing:
                self._frames[number] = self._copier.copy(frame)
                running.missing.remove(number)
        if not running.missing:
            self._pass = None


def video_frame_of(samples: Samples, row: int) -> tuple[VideoFrames, int] | None:
    """The video that a sample comes from, and its index there."""
    while isinstance(samples, IndexedSamples) and row >= 0:
        row = int(samples.rows[row])
        samples = samples.parent
    return (samples.frames, row) if isinstance(samples, FrameSamples) and row >= 0 else None
