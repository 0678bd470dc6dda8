"""GPX: the points of a GPS track, with the numbers that each carries."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.channel import Channel
from hfcore.model.finding import Finding, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.readers.base import Options, Reader, frame_of, head_of
from hfcore.readers.devices.parts import no_samples, require_size
from hfcore.readers.infer_time import NO_TIME_COLUMN, rate_for
from hfcore.readers.left_out import fields_left_out
from hfcore.text.encoding import parse_file
from hfcore.timing.units import NO_TIMESTAMP, counted, date_ns

SUFFIXES = (".gpx",)
_MAX_BYTES = 2**28
_MAX_COLUMNS = 64
_MAX_TRACKS = 500
_SNIFFED_BYTES = 1024
# Each kind of point, and the paths of a run of them and of its points. A waypoint stands alone.
_KINDS = (
    ("track point", "{*}trk/{*}trkseg", "{*}trkpt"),
    ("route point", "{*}rte", "{*}rtept"),
    ("waypoint", "{*}wpt", "."),
)
_POSITION = {"lat": "latitude", "lon": "longitude", "ele": "altitude"}
_TEXT_FIELDS = ("name", "cmt", "desc", "src", "sym", "type")
_UNITS = {
    "lat": "deg", "lon": "deg", "ele": "m", "geoidheight": "m", "course": "deg", "magvar": "deg",
    "speed": "m/s", "hr": "bpm", "cad": "rpm", "atemp": "°C", "wtemp": "°C", "power": "W",
}  # fmt: skip


class _Point(NamedTuple):
    time_ns: int
    fields: dict[str, str]


def _point(element: Any) -> _Point:
    """Extensions, such as a heart rate, are fields too, by their names without a namespace."""
    fields = {axis: element.get(axis, "") for axis in ("lat", "lon")}
    for child in element.iter():
        if text := (child.text or "").strip():
            fields.setdefault(child.tag.rpartition("}")[2], text)
    try:
        return _Point(date_ns(fields.pop("time", "")), fields)
    except HyperframeError:
        return _Point(NO_TIMESTAMP, fields)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _channel(name: str, points: Sequence[_Point], **timing: Any) -> tuple[Channel, list[Finding]]:
    counts = Counter(key for point in points for key in point.fields)
    candidates = [key for key in dict.fromkeys([*_POSITION, *counts]) if key not in _TEXT_FIELDS]
    columns = {}
    findings = []
    for key in candidates[:_MAX_COLUMNS]:
        values = np.array([_number(point.fields.get(key, "nan")) for point in points])
        numbers = int(np.isfinite(values).sum())
        if numbers or key in ("lat", "lon"):
            columns[key] = values
            if bad := counts[key] - numbers:
                message = f"{name} has NaN for {counted(bad, 'value')} of {key} that are no number."
                findings.append(unreadable(name, message, count=bad))
    channel = Channel(
        np.column_stack(list(columns.values())),
        columns=[_POSITION.get(key, key) for key in columns],
        units=[_UNITS.get(key, "") for key in columns],
        groups={"gps": [column for key, column in _POSITION.items() if key in columns]},
        kind="signal",
        **timing,
    )
    return channel, findings + fields_left_out(name, [key for key in counts if key not in columns])


def _joined(segments: list[list[_Point]]) -> list[list[_Point]]:
    """Put segments end to end in time. One that overlaps the others starts a further track."""
    tracks: list[list[_Point]] = []
    for segment in sorted(segments, key=lambda points: points[0].time_ns):
        earlier = next((t for t in tracks if t[-1].time_ns <= segment[0].time_ns), None)
        if earlier is None:
            tracks.append(list(segment))
        else:
            earlier += segment
        if len(tracks) > _MAX_TRACKS:
            raise HyperframeError(
                f"it has over {_MAX_TRACKS} tracks that overlap in time. Split it into several.",
                code="too_large",
            )
    return tracks


def _segments(root: Any, name: str) -> tuple[list[list[_Point]], list[Finding]]:
    """The runs of points of the first kind that the file has, and a finding about the others."""
    segments: list[list[_Point]] = []
    others = []
    for noun, holder, tag in _KINDS:
        runs = [run for element in root.findall(holder) if (run := element.findall(tag))]
        if runs and segments:
            others.append(counted(sum(map(len, runs)), noun))
        elif runs:
            segments = [list(map(_point, run)) for run in runs]
    if not segments:
        raise no_samples("track, route or waypoint")
    message = f"{name} is read without {' and '.join(others)}."
    return segments, [unreadable(name, message, "note", code="left_out")] if others else []


def _read(path: Path, options: Options) -> Hyperframe:
    from defusedxml.ElementTree import fromstring

    require_size(path, _MAX_BYTES)
    root = parse_file(path, lambda data: fromstring(data.lstrip()), options.encoding)
    if (tag := root.tag.rpartition("}")[2]) != "gpx":
        raise HyperframeError(
            f"it is XML with the root <{tag}>, and not GPX. Export the track as GPX.",
            code="other_format",
        )
    name = path.stem
    segments, findings = _segments(root, name)
    points = [point for segment in segments for point in segment]
    times = {point.time_ns for point in points} - {NO_TIMESTAMP}
    channels = {}
    if len(times) < min(len(points), 2) or options.time_column == NO_TIME_COLUMN:
        rate, about_rate = rate_for(name, name, None, options)
        channels[name], found = _channel(name, points, sample_rate=rate)
        return frame_of(channels, {"format": "GPX"}, findings + about_rate + found)
    timed = [[point for point in run if point.time_ns != NO_TIMESTAMP] for run in segments]
    if lost := len(points) - sum(map(len, timed)):
        message = f"{name} has {counted(lost, 'point')} without a time, left out."
        findings.append(unreadable(name, message, code="untimed_points", count=lost))
    for number, track in enumerate(_joined([run for run in timed if run]), 1):
        own = name if number == 1 else f"{name}_{number}"
        timestamps = np.array([point.time_ns for point in track])
        channels[own], found = _channel(own, track, timestamps=timestamps, timestamp_unit="ns")
        findings += found
    return frame_of(channels, {"format": "GPX"}, findings)


def _detect(path: Path) -> bool:
    head = head_of(path, _SNIFFED_BYTES)
    by_content = head.startswith(b"<") and b"<gpx" in head
    return by_content or (bool(head) and path.suffix.lower() in SUFFIXES)


READER = Reader("a GPX file", _detect, _read)
