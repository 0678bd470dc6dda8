"""Finding a video file's properties and frame times in one pass over its packets."""

from __future__ import annotations

import math
import struct
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from hfcore.errors import Progress
from hfcore.model.imaging import require_pixels
from hfcore.readers.video import gpmf
from hfcore.readers.video.frames import MAX_PIXELS
from hfcore.timing.units import NO_TIMESTAMP, SECOND, Array

# Only these containers are allowed: playlists and the like would make FFmpeg open other files or
# URLs.
_CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,ivf,nut,mxf,gif,h264,hevc,mjpeg,m4v,"
    "yuv4mpegpipe,wav,flac,mp3,aac"
)


def open_container(file: Path | BinaryIO, **more: str) -> Any:
    import av

    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file", **more}
    source = str(file) if isinstance(file, Path) else file
    container = av.open(source, container_options=options, metadata_errors="replace")
    for stream in container.streams.video:
        if stream.codec_context is not None:
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    return container


def _require_frame_size(path: Path) -> None:
    """Refuse huge frames before a usual opening, which decodes some to learn their format.

    That opening cannot be given the limit: PyAV 15 and 16 crash on decoder options for a container
    whose streams appear late.
    """
    import av

    with suppress(av.FFmpegError), open_container(path, codec_whitelist="none") as container:
        for stream in _video_streams(container)[:1]:
            if (decoder := stream.codec_context) is None:
                return
            require_pixels(decoder.width, decoder.height, MAX_PIXELS)
            # Some containers state no size. The decoder learns it even from a frame it refuses.
            with suppress(av.FFmpegError):
                next(container.demux(stream)).decode()
            require_pixels(decoder.width, decoder.height, MAX_PIXELS)


@dataclass
class VideoInfo:
    stream: int = -1
    tick: tuple[int, int] = (1, 1)
    """The stream's time base: seconds per tick, as (numerator, denominator)."""
    size: tuple[int, int] = (0, 0)
    """Width and height in square pixels, before rotation."""
    turn: tuple[bool, bool, bool] = (False, False, False)
    """Whether to transpose, then to flip left and right, then top and bottom."""
    grey: str = ""
    by_count: bool = False
    """Whether frames are identified by counting, because their timestamps are not reliable."""
    rate: float = 0.0
    """The frame rate, which is set only if the file has no usable timestamps."""
    listed: int = 0
    damaged: bool = False
    sound_ns: tuple[int, int] | None = None
    pixel_format: str = ""
    other_streams: int = 0
    """How many video streams there are besides the one that is read."""
    before_keyframe: int = 0
    """How many frames at the start cannot be decoded, because their keyframe was cut off."""
    tilt_degrees: float = 0.0
    """The part of the display rotation that is not a quarter turn, and is not applied."""
    telemetry: list[list[int]] = field(default_factory=list)
    """For each GPMF payload: its offset and size in the file, and its start and length in ns."""
    unread_streams: list[str] = field(default_factory=list)
    """What the streams of data, subtitles and further sound are called."""
    timecode: str = ""


def _display_orientation(frame: Any) -> tuple[bool, bool, bool]:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, False, False
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
    return (False, a < 0, d < 0) if abs(a) >= abs(b) else (True, c < 0, b < 0)


def _tilt_degrees(frame: Any) -> float:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b = (1, 0) if matrix is None else struct.unpack_from("=2i", bytes(matrix))
    return round((math.degrees(math.atan2(-b, a)) + 45) % 90 - 45, 1)


def _video_streams(container: Any) -> list[Any]:
    cover_art = 0x400
    # Older versions of PyAV give flags that do not mix with integers.
    flags = ((s, getattr(s.disposition, "value", s.disposition)) for s in container.streams.video)
    return [stream for stream, flag in flags if not flag & cover_art]


def _place_of(packet: Any) -> list[int]:
    ticks = (packet.pts, packet.duration or 0)
    return [packet.pos, packet.size, *(round(t * packet.time_base * SECOND) for t in ticks)]


def _note_other_streams(info: VideoInfo, container: Any, read: Sequence[Any]) -> None:
    for stream in container.streams:
        if stream.type == "data" and "timecode" in stream.metadata and stream.frames <= 1:
            info.timecode = stream.metadata["timecode"]
        elif stream.type != "video" and not any(stream is other for other in read):
            title = stream.metadata.get("title") or stream.metadata.get("handler_name", "")
            title = "".join(filter(str.isprintable, title)).strip()
            info.unread_streams.append(f"{stream.type} ({title})" if title else stream.type)


def probe_video(path: Path, progress: Progress) -> tuple[VideoInfo, Array, Array]:
    """Read every packet's timestamps. Returns the info, the sorted frame times and the keyframes.

    A keyframe's row holds the time to start decoding from, its decoding time, and its frame index.
    """
    import av

    _require_frame_size(path)
    info = VideoInfo()
    packets = array("q")
    first = None
    audio_pts: list[int] = []
    total = path.stat().st_size
    with open_container(path) as container:
        video, *others = _video_streams(container) or [None]
        audio = next(iter(container.streams.audio), None)
        data = list(container.streams.data) if "mov" in container.format.name else []
        streams = [stream for stream in (video, audio, *data) if stream is not None]
        gpmf_stream = None
        try:
            for count, packet in enumerate(container.demux(streams) if streams else ()):
                if count % 256 == 0:
                    progress(min(max(packet.pos or 0, 0), total), total)
                if packet.size and packet.stream is audio and packet.pts is not None:
                    audio_pts = [
                        audio_pts[0] if audio_pts else packet.pts,
                        packet.pts + (packet.duration or 0),
                    ]
                elif packet.size and packet.stream is video:
                    info.damaged |= packet.is_corrupt
                    times = [NO_TIMESTAMP if t is None else t for t in (packet.pts, packet.dts)]
                    packets.extend([*times, packet.is_keyframe, packet.is_discard])
                elif packet.size and packet.stream.type == "data" and packet.pts is not None:
                    if gpmf_stream is None and bytes(packet).startswith(gpmf.MAGIC):
                        gpmf_stream = packet.stream
                    if packet.stream is gpmf_stream:
                        info.telemetry.append(_place_of(packet))
                if packet.stream is video and first is None and len(packets) < 4000:
                    with suppress(av.FFmpegError):
                        first = next(iter(packet.decode()), None)
        except av.FFmpegError:
            info.damaged = True
        _note_other_streams(info, container, (audio, gpmf_stream))
        if audio_pts and audio is not None and audio.codec_context is not None:
            # Audio before the stream's start time only primes the decoder.
            start = max(audio_pts[0], audio.start_time or 0)
            low, high = (round(t * audio.time_base * SECOND) for t in (start, audio_pts[1]))
            info.sound_ns = (low, high)
        if first is None:
            return info, np.empty(0, np.int64), np.empty((0, 3), np.int64)
        aspect = float(video.sample_aspect_ratio or 1)
        aspect = aspect if 0.1 <= aspect <= 10 else 1
        info.size = (max(round(first.width * aspect), 1), first.height)
        require_pixels(*info.size, MAX_PIXELS)
        info.stream = video.index
        info.other_streams = len(others)
        info.tilt_degrees = _tilt_degrees(first)
        info.listed = video.frames
        info.turn = _display_orientation(first)
        info.tick = (video.time_base.numerator, video.time_base.denominator)
        name = info.pixel_format = first.format.name
        if name.startswith("gray"):
            info.grey = "u1" if name == "gray" else "u2"
        rate = float(video.guessed_rate or video.average_rate or 25)
        stated = (container.duration or 0) / 1e6 if "matroska" in container.format.name else 0
        # AVI stores no presentation times, and those that FFmpeg makes up follow decoding order.
        synthetic_pts = container.format.name == "avi" and bool(video.codec_context.has_b_frames)
    table = np.frombuffer(packets, np.int64).reshape(-1, 4)
    info.listed -= int(table[:, 3].sum())
    # Matroska stores no frame count, so truncation is detected from its declared duration.
    end = max(
        table[:, 0].max() * info.tick[0] / info.tick[1], (info.sound_ns or (0, 0))[1] / SECOND
    )
    step = float(np.diff(np.sort(table[:, 0])).max(initial=0)) * info.tick[0] / info.tick[1]
    info.damaged |= bool(stated > end + 1 + 2 * step)
    return info, *_times_and_keyframes(info, table, rate, synthetic_pts)


def _times_and_keyframes(
    info: VideoInfo, table: Array, rate: float, synthetic_pts: bool
) -> tuple[Array, Array]:
    start = int(table[:, 2].argmax())
    info.listed -= start
    info.before_keyframe = int((table[:start, 3] == 0).sum())
    table = table[start:].copy()
    table[0, 2] = 1
    pts, dts, key, hidden = table.T
    shown = hidden == 0
    keys = np.flatnonzero(key)
    known = bool((pts != NO_TIMESTAMP).all())
    if known and not synthetic_pts and len(np.unique(pts)) == len(pts):
        times = np.sort(pts[shown & (pts >= pts[0])])
        info.before_keyframe += int(shown.sum()) - len(times)
        keys = keys[np.argsort(pts[keys], kind="stable")]
        return times, np.stack([pts[keys], dts[keys], np.searchsorted(times, pts[keys])], 1)
    info.by_count = True
    if (dts != NO_TIMESTAMP).all() and (np.diff(dts) > 0).all():
        times = np.sort(pts if known and not synthetic_pts else dts)
        # Frames just after a keyframe may depend on the previous keyframe. Decoding starts there,
        # so that no frame is dropped and the count stays right.
        earlier = np.concatenate([keys[:1], keys[:-1]]) if synthetic_pts else keys
        return times, np.stack([dts[earlier], dts[keys], keys], 1)
    info.rate = 0.0 if known else rate
    times = np.sort(pts) if known else np.arange(len(pts))
    return times, np.array([[NO_TIMESTAMP, NO_TIMESTAMP, 0]])
