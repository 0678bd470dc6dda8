"""Reading the frames of a video file by index, with its display rotation applied."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import Progress, no_progress
from hfcore.model.samples import ComputedSamples, Samples
from hfcore.readers import caches
from hfcore.readers.video.frames import VideoFrames
from hfcore.readers.video.probe import VideoInfo, open_container, probe_video
from hfcore.timing.units import NO_TIMESTAMP, SECOND, Array

_CACHED_BYTES = 20 * 2**20
_PROBED: caches.LruCache[tuple[VideoInfo, Array, Array]] = caches.LruCache(32)


class Movie(VideoFrames):
    def __init__(self, path: Path, progress: Progress = no_progress) -> None:
        key = caches.identity([path])
        super().__init__(key)

        def probed() -> tuple[VideoInfo, Array, Array]:
            if kept := caches.recall(f"{key}.video"):
                return VideoInfo(**kept[0]), kept[1][0], kept[1][1]
            info, times, keys = probe_video(path, progress)
            if path.stat().st_size >= _CACHED_BYTES:
                caches.remember(f"{key}.video", asdict(info), [times, keys])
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
        width, height = self.info.size
        shape = (width, height) if self.info.turn[0] else (height, width)
        grey = self.info.grey
        return ComputedSamples(
            len(self), self.read, "encoded", shape if grey else (*shape, 3), grey or "u1"
        )

    def size(self, frame: Any) -> tuple[int, int]:
        return self.info.size

    def read(self, index: int) -> Array:
        image = super().read(index)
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

        second = self.info.tick[1] // self.info.tick[0] + 1
        # Some containers seek by presentation time and some by decoding time. Some overshoot the
        # target or cannot seek at all.
        targets = (
            [] if pts == self._keys[0, 0] else [pts, max(min(dts, pts), pts - 10 * second) - second]
        )
        for target in [*targets, None]:
            with open_container(self.path) as container:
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
                except av.FFmpegError:
                    pass
                if found:
                    flush = av.Packet()
                    flush.stream = stream
                    yield flush
                    return

    def decode_from(self, key: int) -> Iterator[tuple[int, Any]]:
        import av

        pts, dts, number = self._key_row(key)
        for packet in self._packets(pts, dts):
            if self.info.by_count and packet.size:
                packet.pts = packet.dts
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
                    at = int(np.searchsorted(self._times, frame.pts))
                    if at < len(self._times) and self._times[at] == frame.pts:
                        yield at, frame
