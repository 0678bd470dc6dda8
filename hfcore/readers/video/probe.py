"""What a video file holds, and when each frame is shown, from one pass over its packets."""

from __future__ import annotations

import struct
from array import array
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import Progress
from hfcore.timing.units import NO_TIMESTAMP, SECOND, Array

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
class VideoInfo:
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


def _image_stream(container: Any) -> Any:
    cover_art = 0x400
    # Older versions of PyAV give flags that do not mix with integers.
    flags = ((s, getattr(s.disposition, "value", s.disposition)) for s in container.streams.video)
    return next((stream for stream, flag in flags if not flag & cover_art), None)


def probe_video(path: Path, progress: Progress) -> tuple[VideoInfo, Array, Array]:
    """Read every packet's times. Returns the frames' in order, and the keyframes'.

    A keyframe's row holds the time to start decoding from, its decoding time, and its number.
    """
    import av

    facts, packets, first = VideoInfo(), array("q"), None
    sound: list[int] = []
    total = path.stat().st_size
    with open_container(path) as container:
        video, audio = _image_stream(container), next(iter(container.streams.audio), None)
        streams = [stream for stream in (video, audio) if stream is not None]
        try:
            for count, packet in enumerate(container.demux(streams) if streams else ()):
                if count % 256 == 0:
                    progress(min(max(packet.pos or 0, 0), total), total)
                if packet.size and packet.stream is audio and packet.pts is not None:
                    sound = [sound[0] if sound else packet.pts, packet.pts + (packet.duration or 0)]
                elif packet.size and packet.stream is video:
                    facts.damaged |= packet.is_corrupt
                    times = [NO_TIMESTAMP if t is None else t for t in (packet.pts, packet.dts)]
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
        stated = (container.duration or 0) / 1e6 if "matroska" in container.format.name else 0
        # AVI stores no presentation times, and those that FFmpeg makes up follow decoding order.
        made_up = container.format.name == "avi" and bool(video.codec_context.has_b_frames)
    table = np.frombuffer(packets, np.int64).reshape(-1, 4)
    facts.listed -= int(table[:, 3].sum())
    # Matroska lists no frames, but it states how long the whole should be.
    end = max(
        table[:, 0].max() * facts.tick[0] / facts.tick[1], (facts.sound_ns or (0, 0))[1] / SECOND
    )
    step = float(np.diff(np.sort(table[:, 0])).max(initial=0)) * facts.tick[0] / facts.tick[1]
    facts.damaged |= bool(stated > end + 1 + 2 * step)
    return facts, *_timed(facts, table, rate, made_up)


def _timed(facts: VideoInfo, table: Array, rate: float, made_up: bool) -> tuple[Array, Array]:
    start = int(table[:, 2].argmax())
    facts.listed -= start
    table = table[start:].copy()
    table[0, 2] = 1
    pts, dts, key, hidden = table.T
    shown, keys = hidden == 0, np.flatnonzero(key)
    known = bool((pts != NO_TIMESTAMP).all())
    if known and not made_up and len(np.unique(pts)) == len(pts):
        times = np.sort(pts[shown & (pts >= pts[0])])
        keys = keys[np.argsort(pts[keys], kind="stable")]
        return times, np.stack([pts[keys], dts[keys], np.searchsorted(times, pts[keys])], 1)
    facts.by_count = True
    if (dts != NO_TIMESTAMP).all() and (np.diff(dts) > 0).all():
        times = np.sort(pts if known and not made_up else dts)
        # Frames just after a keyframe may need the one before it, and none may be miscounted.
        earlier = np.concatenate([keys[:1], keys[:-1]]) if made_up else keys
        return times, np.stack([dts[earlier], dts[keys], keys], 1)
    facts.rate = 0.0 if known else rate
    return np.sort(pts) if known else np.arange(len(pts)), np.array(
        [[NO_TIMESTAMP, NO_TIMESTAMP, 0]]
    )
