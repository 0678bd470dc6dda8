"""Reading the frames of a video file by index, with its display rotation applied."""

from __future__ import annotations

import threading
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import Progress, SampleError, no_progress
from hfcore.model.samples import Samples
from hfcore.model.source_file import held_if_possible
from hfcore.readers import caches
from hfcore.readers.video.frames import OPEN_DECODERS, FrameSamples, VideoFrames
from hfcore.readers.video.packets import coded_image
from hfcore.readers.video.probe import VideoInfo, open_container, probe_video
from hfcore.timing.units import NO_TIMESTAMP, SECOND, Array

_CACHED_BYTES = 20 * 2**20
_PROBED: caches.LruCache[tuple[VideoInfo, Array, Array]] = caches.LruCache(32)


@dataclass(eq=False)
class _Demuxer:
    """A running demuxer, and the packets that it met before their frames were asked for."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    packets: Iterator[tuple[int, bytes | None]] | None = None
    ahead: dict[int, bytes | None] = field(default_factory=dict)
    asked: int = 0


_DEMUXERS: caches.LruCache[_Demuxer] = caches.LruCache(OPEN_DECODERS)


class MovieSamples(FrameSamples):
    def __init__(self, movie: Movie) -> None:
        self.movie = self.frames = movie
        info = movie.info
        width, height = info.size
        shape = (width, height) if info.turn[0] else (height, width)
        self.shape = shape if info.grey else (*shape, 3)
        self.dtype = np.dtype(info.grey or "u1")

    def __len__(self) -> int:
        return len(self.movie)

    def content(self, index: int) -> bytes | None:
        return self.movie.content(index)


class Movie(VideoFrames):
    def __init__(self, path: Path, progress: Progress = no_progress) -> None:
        self._watched = held_if_possible(path)
        key = caches.identity([path])
        super().__init__(key)

        def probed() -> tuple[VideoInfo, Array, Array]:
            if kept := caches.recall(f"{key}.video3"):
                return VideoInfo(**kept[0]), kept[1][0], kept[1][1]
            info, times, keys = probe_video(path, progress)
            if path.stat().st_size >= _CACHED_BYTES:
                caches.remember(f"{key}.video3", asdict(info), [times, keys])
            return info, times, keys

        self.path = path
        self.info, self._times, self._keys = _PROBED.made(key, probed)

    def __len__(self) -> int:
        return len(self._times)

    @property
    def times_ns(self) -> Array:
        """Each frame's presentation time, in order."""
        numerator, denominator = self.info.tick
        whole, rest = np.divmod(self._times * numerator, denominator)
        nanoseconds: Array = whole * SECOND + (rest * SECOND + denominator // 2) // denominator
        return nanoseconds

    def samples(self) -> Samples:
        return MovieSamples(self)

    def size(self, frame: Any) -> tuple[int, int]:
        return self.info.size

    def read(self, index: int) -> Array:
        try:
            image = super().read(index)
        finally:
            self._watched.check()
        transposed, mirrored, inverted = self.info.turn
        if not any(self.info.turn):
            return image
        import cv2

        image = cv2.transpose(image) if transposed else image
        if mirrored or inverted:
            image = cv2.flip(image, -1 if mirrored and inverted else int(mirrored))
        return np.asarray(image)

    def _key_row(self, index: int) -> list[int]:
        at = max(int(np.searchsorted(self._keys[:, 2], index, "right")) - 1, 0)
        row: list[int] = self._keys[at].tolist()
        return row

    def key_before(self, index: int) -> int:
        return self._key_row(index)[2]

    def _packets(self, pts: int, dts: int) -> Iterator[Any]:
        """The stream's packets from one keyframe on."""
        import av
        from av import FFmpegError  # This may be closed at exit, when `av` is already emptied.

        second = self.info.tick[1] // self.info.tick[0] + 1
        # Some containers seek by presentation time and some by decoding time. Some overshoot the
        # target or cannot seek at all.
        targets = (
            [] if pts == self._keys[0, 0] else [pts, max(min(dts, pts), pts - 10 * second) - second]
        )
        for target in [*targets, None]:
            with open_container(self._watched.path_or_stream()) as container:
                stream, found = container.streams[self.info.stream], False
                stream.thread_type = "AUTO"
                stream.codec_context.thread_count = 4
                try:
                    if target is not None:
                        container.seek(target, stream=stream)
                    for packet in container.demux(stream):
                        time = packet.dts if self.info.by_count else packet.pts
                        found = found or pts in (time, NO_TIMESTAMP)
                        if found and packet.size:
                            yield packet
                        elif packet.is_keyframe and time is not None and time > pts:
                            break
                except FFmpegError:
                    pass
                if found:
                    flush = av.Packet()
                    flush.stream = stream
                    yield flush
                    return

    def packets_of(self, frames: range) -> Iterator[Any]:
        """In decoding order, for frames that start with a keyframe."""
        pts, dts, _ = self._key_row(frames.start)
        return islice((packet for packet in self._packets(pts, dts) if packet.size), len(frames))

    def is_cut_cleanly(self, frames: range) -> bool:
        """Whether these frames decode from their own packets alone."""
        if len(frames) == len(self):
            return True
        if self.info.by_count or self.key_before(frames.start) != frames.start:
            return False
        times = sorted(p.pts for p in self.packets_of(frames) if None not in (p.pts, p.dts))
        return np.array_equal(times, self._times[frames.start : frames.stop])

    def decode_from(self, key: int, first_wanted: int = 0) -> Iterator[tuple[int, Any]]:
        import av

        pts, dts, number = self._key_row(key)
        wanted_pts = int(self._times[max(first_wanted, key)])
        for packet in self._packets(pts, dts):
            context = packet.stream.codec_context
            if self.info.by_count and packet.size:
                packet.pts = packet.dts
            elif context.name == "h264":
                # No frame depends on these. In HEVC, those of a higher temporal layer may.
                unwanted = packet.pts is not None and packet.pts < wanted_pts
                context.skip_frame = "NONREF" if unwanted else "DEFAULT"
            try:
                frames = packet.decode()
            except av.FFmpegError:
                continue
            for frame in frames:
                if self.info.by_count:
                    if number > key or frame.pts is None or frame.pts >= dts:
                        yield number, frame
                        number += 1
                elif frame.pts is not None and frame.pts >= pts:
                    at = self._index_at(frame.pts)
                    if at is not None:
                        yield at, frame

    def _index_at(self, pts: int) -> int | None:
        at = int(self._times.searchsorted(pts))
        return at if at < len(self._times) and self._times[at] == pts else None

    def content(self, index: int) -> bytes | None:
        """The frame's packet, or `None` if only decoding can tell which packet that is.

        A packet may only say "show that frame again", in the same bytes for different images. So
        a checksum of the packets since the keyframe is appended.
        """
        demuxer = _DEMUXERS.made(self._key, _Demuxer)
        with demuxer.lock:
            key = self.key_before(index)
            packets = demuxer.packets
            if packets is None or not key - 1 <= demuxer.asked <= index:
                packets = self._demux_from(key)
                demuxer.ahead = {}
            demuxer.packets = None  # After an error, the next call starts again.
            ahead = {number: data for number, data in demuxer.ahead.items() if number >= index}
            try:
                while index not in ahead:
                    number, data = next(packets)
                    if number >= index:
                        ahead[number] = data
            except (StopIteration, OSError) as error:
                raise SampleError(f"Frame {index} cannot be read.", path=self.path) from error
            finally:
                self._watched.check()
            demuxer.packets = packets
            demuxer.ahead = ahead
            demuxer.asked = index
            return ahead[index]

    def _demux_from(self, key: int) -> Iterator[tuple[int, bytes | None]]:
        """Yield (frame index, content) in decoding order, starting at the keyframe `key`."""
        pts, dts, first = self._key_row(key)
        packets = (packet for packet in self._packets(pts, dts) if packet.size)
        if self.info.by_count and dts != NO_TIMESTAMP:
            packets = (packet for packet in packets if packet.dts >= dts)
        checksum = 0
        for count, packet in enumerate(packets, first):
            context = packet.stream.codec_context
            image = coded_image(
                bytes(packet), context.codec.canonical_name, context.extradata or b""
            )
            checksum = zlib.crc32(image, 0 if packet.is_keyframe else checksum)
            number = count if self.info.by_count else self._index_at(packet.pts)
            if self.info.by_count and context.has_b_frames:
                yield count, None
            elif number is not None:
                yield number, image + checksum.to_bytes(4, "little")
