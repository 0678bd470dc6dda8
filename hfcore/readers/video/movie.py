"""A video file: when its frames are shown, and each of them upright."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import Progress, no_progress
from hfcore.model.samples import Computed, Samples
from hfcore.readers import caches
from hfcore.readers.video.frames import Frames
from hfcore.timing.units import NO_STAMP, SECOND, Array

_CACHED_BYTES = 20 * 2**20
_SURVEYS: caches.Recent[tuple[Facts, Array, Array]] = caches.Recent(32)
# Playlists and the like would have FFmpeg open other files, or addresses.
_CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,ivf,nut,mxf,gif,h264,hevc,mjpeg,m4v,"
    "yuv4mpegpipe,wav,flac,mp3,aac"
)


def open_container(path: Path) -> Any:
    import av

    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
    return av.open(str(path), container_options=options, metadata_errors="replace")


@dataclass
class Facts:
    stream: int = -1
    tick: tuple[int, int] = (1, 1)
    """Seconds in a unit of the stream's times, as a fraction."""
    size: tuple[int, int] = (0, 0)
    """Width and height in square pixels, before turning."""
    turn: tuple[bool, bool, bool] = (False, False, False)
    """Whether to transpose, then to flip left and right, then top and bottom."""
    grey: str = ""
    by_count: bool = False
    """Whether frames are told apart by their order, as their times do not name them."""
    rate: float = 0.0
    """Set only if the file has no times at all."""
    listed: int = 0
    damaged: bool = False
    sound_ns: tuple[int, int] | None = None


def _turn(frame: Any) -> tuple[bool, bool, bool]:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, False, False
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
    return (False, a < 0, d < 0) if abs(a) >= abs(b) else (True, c < 0, b < 0)


def _picture_stream(container: Any) -> Any:
    cover_art = 0x400
    return next((s for s in container.streams.video if not s.disposition & cover_art), None)


def _survey(path: Path, progress: Progress) -> tuple[Facts, Array, Array]:
    """Read every packet's times. Returns the frames' in order, and the keyframes'.

    A keyframe's row holds its presentation time, decoding time and first frame's number.
    """
    import av

    facts, packets, first = Facts(), array("q"), None
    sound: list[int] = []
    total = path.stat().st_size
    with open_container(path) as container:
        video, audio = _picture_stream(container), next(iter(container.streams.audio), None)
        streams = [stream for stream in (video, audio) if stream is not None]
        try:
            for count, packet in enumerate(container.demux(streams) if streams else ()):
                if count % 256 == 0:
                    progress(min(max(packet.pos or 0, 0), total), total)
                if packet.size and packet.stream is audio and packet.pts is not None:
                    sound = [sound[0] if sound else packet.pts, packet.pts + (packet.duration or 0)]
                elif packet.size and packet.stream is video:
                    facts.damaged |= packet.is_corrupt
                    times = [NO_STAMP if t is None else t for t in (packet.pts, packet.dts)]
                    packets.extend([*times, packet.is_keyframe, packet.is_discard])
                if packet.stream is video and first is None and len(packets) < 4000:
                    with suppress(av.FFmpegError):
                        first = next(iter(packet.decode()), None)
        except av.FFmpegError:
            facts.damaged = True
        if sound and audio is not None and audio.codec_context is not None:
            # What lies before the stream's start only primes the decoder.
            start = max(sound[0], audio.start_time or 0)
            low, high = (round(t * audio.time_base * SECOND) for t in (start, sound[1]))
            facts.sound_ns = (low, high)
        if first is None:
            return facts, np.empty(0, np.int64), np.empty((0, 3), np.int64)
        aspect = float(video.sample_aspect_ratio or 1)
        aspect = aspect if 0.1 <= aspect <= 10 else 1
        facts.size = (max(round(first.width * aspect), 1), first.height)
        facts.stream, facts.listed, facts.turn = video.index, video.frames, _turn(first)
        facts.tick = (video.time_base.numerator, video.time_base.denominator)
        name = first.format.name
        facts.grey = "" if not name.startswith("gray") else "u1" if name == "gray" else "u2"
        rate = float(video.guessed_rate or video.average_rate or 25)
        # AVI stores no presentation times, and those that FFmpeg makes up follow decoding order.
        made_up = container.format.name == "avi" and bool(video.codec_context.has_b_frames)
    table = np.frombuffer(packets, np.int64).reshape(-1, 4)
    facts.listed -= int(table[:, 3].sum())
    return facts, *_timed(facts, table, rate, made_up)


def _timed(facts: Facts, table: Array, rate: float, made_up: bool) -> tuple[Array, Array]:
    start = int(table[:, 2].argmax())
    facts.listed -= start
    table = table[start:].copy()
    table[0, 2] = 1
    pts, dts, key, hidden = table.T
    shown, keys = hidden == 0, np.flatnonzero(key)
    known = bool((pts != NO_STAMP).all())
    if known and not made_up and len(np.unique(pts)) == len(pts):
        times = np.sort(pts[shown & (pts >= pts[0])])
        keys = keys[np.argsort(pts[keys], kind="stable")]
        return times, np.stack([pts[keys], dts[keys], np.searchsorted(times, pts[keys])], 1)
    facts.by_count = True
    if (dts != NO_STAMP).all() and (np.diff(dts) > 0).all():
        times = np.sort(pts if known and not made_up else dts)
        return times, np.stack([dts[keys], dts[keys], keys], 1)
    facts.rate = 0.0 if known else rate
    return np.sort(pts) if known else np.arange(len(pts)), np.array([[NO_STAMP, NO_STAMP, 0]])


class Movie(Frames):
    def __init__(self, path: Path, progress: Progress = no_progress) -> None:
        key = caches.identity([path])
        super().__init__(key)

        def surveyed() -> tuple[Facts, Array, Array]:
            if kept := caches.recall(f"{key}.video"):
                return Facts(**kept[0]), kept[1][0], kept[1][1]
            facts, times, keys = _survey(path, progress)
            if path.stat().st_size >= _CACHED_BYTES:
                caches.remember(f"{key}.video", asdict(facts), [times, keys])
            return facts, times, keys

        self.path = path
        self.facts, self._times, self._keys = _SURVEYS.made(key, surveyed)

    def __len__(self) -> int:
        return len(self._times)

    @property
    def times_ns(self) -> Array:
        """Each frame's presentation time, in order."""
        numerator, denominator = self.facts.tick
        whole, rest = np.divmod(self._times * numerator, denominator)
        nanoseconds: Array = whole * SECOND + (rest * SECOND + denominator // 2) // denominator
        return nanoseconds

    def samples(self) -> Samples:
        width, height = self.facts.size
        shape = (width, height) if self.facts.turn[0] else (height, width)
        grey = self.facts.grey
        return Computed(
            len(self), self.read, "encoded", shape if grey else (*shape, 3), grey or "u1"
        )

    def size(self, frame: Any) -> tuple[int, int]:
        return self.facts.size

    def read(self, index: int) -> Array:
        picture = super().read(index)
        transposed, mirrored, inverted = self.facts.turn
        if not any(self.facts.turn):
            return picture
        import cv2

        picture = cv2.transpose(picture) if transposed else picture
        if mirrored or inverted:
            picture = cv2.flip(picture, -1 if mirrored and inverted else int(mirrored))
        return np.asarray(picture)

    def _key_row(self, index: int) -> list[int]:
        at = max(int(np.searchsorted(self._keys[:, 2], index, "right")) - 1, 0)
        row: list[int] = self._keys[at].tolist()
        return row

    def key_before(self, index: int) -> int:
        return self._key_row(index)[2]

    def _packets(self, pts: int, dts: int) -> Iterator[Any]:
        """The stream's packets from one keyframe on."""
        import av

        second = self.facts.tick[1] // self.facts.tick[0] + 1
        # Containers differ in which time they seek by, and some land late or cannot seek.
        targets = [] if pts == self._keys[0, 0] else [pts, max(dts, pts - 10 * second) - second]
        for target in [*targets, None]:
            with open_container(self.path) as container:
                stream, found = container.streams[self.facts.stream], False
                stream.thread_type = "AUTO"
                stream.codec_context.thread_count = 4
                try:
                    if target is not None:
                        container.seek(target, stream=stream)
                    for packet in container.demux(stream):
                        time = packet.dts if self.facts.by_count else packet.pts
                        found = found or pts in (time, NO_STAMP)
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
            try:
                frames = packet.decode()
            except av.FFmpegError:
                continue
            for frame in frames:
                if self.facts.by_count:
                    yield number, frame
                    number += 1
                elif frame.pts is not None and frame.pts >= pts:
                    at = int(np.searchsorted(self._times, frame.pts))
                    if at < len(self._times) and self._times[at] == frame.pts:
                        yield at, frame
