"""A video file as an image channel, a loudness signal and any telemetry."""

from __future__ import annotations

from pathlib import Path

from hfcore.errors import refusal, some_of
from hfcore.model.channel import Channel
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.readers.base import Options, Reader, frame_of, head_of
from hfcore.readers.time_lists import TimeList
from hfcore.readers.video.listed_times import listed_times
from hfcore.readers.video.movie import Movie
from hfcore.readers.video.probe import VideoInfo
from hfcore.readers.video.sound import loudness
from hfcore.readers.video.telemetry import telemetry
from hfcore.timing.units import counted

SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv",
    ".flv", ".ogv", ".3gp", ".mxf", ".h264", ".h265", ".hevc", ".mjpeg", ".gif", ".ivf",
    ".wav", ".flac", ".mp3", ".m4a",
)  # fmt: skip
_PHOTO_BRANDS = (b"heic", b"heix", b"mif1", b"avif", b"crx ")
"""HEIF, AVIF and Canon's raw photos begin as an MP4 file does."""


def _detect(path: Path) -> bool:
    head = head_of(path, 377)
    is_mp4 = head[4:8] in (b"ftyp", b"moov", b"mdat") and head[8:12] not in _PHOTO_BRANDS
    boxed = is_mp4 or head[8:12] in (b"AVI ", b"WAVE")
    transport = head[::188] == b"GGG" and b"\0" in head
    named = bool(head) and path.suffix.lower() in SUFFIXES
    return named or boxed or transport or head.startswith(b"\x1a\x45\xdf\xa3")


def _left_out(name: str, info: VideoInfo) -> list[Finding]:
    findings = []
    if count := info.before_keyframe:
        message = f"{name} lacks its first {counted(count, 'frame')}, whose keyframe was cut off."
        findings.append(unreadable(name, message, "note", code="no_keyframe", count=count))
    if info.other_streams:
        others = counted(info.other_streams, "other video stream")
        message = f"{name} is read without its {others}. Copy each to a file of its own."
        findings.append(unreadable(name, message, code="streams_left_out"))
    if info.tilt_degrees:
        message = f"{name} is not turned by the last {info.tilt_degrees:g}° of its stated rotation."
        findings.append(assumed(name, message, "warning", code="rotation"))
    return findings


def _unread_streams(path: Path, info: VideoInfo) -> list[Finding]:
    if not (count := len(info.unread_streams)):
        return []
    listed = some_of(info.unread_streams)
    message = f"{path.name} is read without {counted(count, 'stream')}: {listed}."
    return [unreadable(None, message, "note", code="data_left_out", count=count)]


def read_video(path: Path, options: Options, listed: TimeList | None = None) -> Hyperframe:
    """`listed` gives the frames' times, in place of the video's own and of a list beside it."""
    movie = Movie(path, options.progress)
    name = path.stem
    info = movie.info
    channels = {}
    findings: list[Finding] = []
    metadata = {"format": "video"}
    shift_ns = 0
    if len(movie):
        samples = movie.samples()
        labels = ["height", "width", "channel"][: len(samples.shape)]
        times = None if info.rate else movie.times_ns
        rate = options.rate or info.rate or None
        if listed is None:
            listed, findings = listed_times(path, len(movie), options)
        if listed:
            times = listed.times_ns[: len(movie)]
            shift_ns = int(times[0]) - int(movie.times_ns[0])
            rate = None
            metadata["times_from"] = listed.path.name
            findings.append(listed.finding(name, len(movie)))
        channels[name] = Channel(samples, times, labels, rate, "ns", kind="image")
        if times is None and not options.rate:
            message = f"{name} has no times, so it runs at {rate:g} Hz. Set another with --rate."
            findings.append(assumed(name, message, "warning", options=["rate"]))
        if info.damaged or (not info.by_count and len(movie) < info.listed - 1):
            of = f" of the {info.listed:,} that it lists" if len(movie) < info.listed else ""
            message = (
                f"{path.name} is cut short or damaged: it has {counted(len(movie), 'frame')}{of}."
            )
            findings.append(unreadable(name, message))
        findings += _left_out(name, info)
    if info.sound_ns and (sound := loudness(path, *info.sound_ns, shift_ns)) is not None:
        channels[f"{name}/loudness"] = sound
        if not len(movie) and path.suffix.lower() not in SUFFIXES[-4:]:
            findings.append(unreadable(None, f"{path.name} has no image that can be decoded."))
    if info.telemetry:
        sensors, about_sensors = telemetry(path, info.telemetry, shift_ns)
        channels |= sensors
        findings += about_sensors
    findings += _unread_streams(path, info)
    if info.timecode:
        metadata["timecode"] = info.timecode
    if not channels:
        raise refusal(
            path,
            "it holds no image or sound that can be decoded. If another player shows it, "
            "convert it to H.264.",
        )
    return frame_of(channels, metadata, findings)


READER = Reader("a video", _detect, read_video)
