"""A GoPro video's gyroscope, accelerometer and GPS, as signals on the video's clock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hfcore.diagnosis import MalformedError
from hfcore.errors import some_of
from hfcore.model.channel import Channel
from hfcore.model.columns import tidy_unit
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.readers.video.gpmf import Stream, streams_in
from hfcore.timing.units import SECOND, Array, counted

_SENSORS = {"GYRO": "gyro", "ACCL": "accel", "GPS9": "gps", "GPS5": "gps"}
"""Of two keys for one sensor, the first is read."""
_IMU_UNITS = {"GYRO": "rad/s", "ACCL": "m/s²"}
_GPS_UNITS = {
    "latitude": "deg", "longitude": "deg", "altitude": "m", "speed_2d": "m/s", "speed_3d": "m/s",
    "dop": "", "fix": "",
}  # fmt: skip
_LEAST_FIX = 2
_AXES_BY_CAMERA = {"fusion": "yXZ", "hero6": "YxZ"}
_HERO5_AXES = "ZXY"
"""Cameras up to the HERO6 do not state their axes. GoPro's specification lists them."""
_FRAME_KEY = "SHUT"
"""The exposure times, of which the first belongs to a payload's first frame."""
_MOST_CLOCK_ERROR_S = 1.0
"""A stream's own timestamps are within a payload of the video's, unless it is a time lapse."""
_MOST_JITTER_S = 0.15
_MOST_DELAY_S = 3600
_GAP_PERIODS = 1.5


class _Batch(NamedTuple):
    """One sensor's samples in one payload. Times are seconds on the video's clock."""

    values: Array
    payload_start: float
    payload_length: float
    own_start: float
    """The time of the first sample by the stream's own timestamp, or NaN."""
    delay: float


@dataclass
class _Sensor:
    first: Stream
    batches: list[_Batch] = field(default_factory=list)


def _imu_values(stream: Stream) -> Array:
    """In x, y, z order. Each letter of `axes` names a stored column; a small one is negated."""
    camera = stream.device.lower()
    usual = next((axes for name, axes in _AXES_BY_CAMERA.items() if name in camera), _HERO5_AXES)
    axes = stream.text("ORIN") or usual
    values = stream.values()
    if values.shape[1] != 3 or sorted(axes.lower()) != list("xyz"):
        raise MalformedError("a stream does not have three axes")
    signed = values * [-1 if letter.islower() else 1 for letter in axes]
    return np.asarray(signed[:, [axes.lower().index(axis) for axis in "xyz"]])


def _gps_values(stream: Stream) -> Array:
    """GPS9 has the date, the time, the dilution of precision and the fix in each sample."""
    values = stream.values()
    if values.shape[1] != int(stream.key[-1]):
        raise MalformedError("a GPS stream has the wrong number of columns")
    quality = values[:, 7:]
    if stream.key == "GPS5":
        quality = np.tile([stream.number("GPSP") / 100, stream.number("GPSF")], (len(values), 1))
    has_no_fix = quality[:, 1:] < _LEAST_FIX
    return np.hstack([np.where(has_no_fix, np.nan, values[:, :5]), quality])


def _zero_s(streams: Sequence[Stream], payload_start: float) -> float:
    """The streams' own timestamp of the video's time zero; NaN if they have no timestamps."""
    timed = [stream for stream in streams if "STMP" in stream.entries]
    by_frame = [stream for stream in timed if stream.key == _FRAME_KEY]
    first_us = min((stream.number("STMP") for stream in by_frame or timed), default=np.nan)
    return first_us / 1e6 - payload_start


def _starts(batches: Sequence[_Batch], counts: Array) -> Array:
    """When each batch starts: by its own timestamp, else at the steady rate that fits them all."""
    own = np.array([batch.own_start for batch in batches])
    stated = np.array([batch.payload_start for batch in batches])
    if (np.abs(own - stated) < _MOST_CLOCK_ERROR_S).all():
        return own
    if len(batches) < 3:
        return stated
    before = counts.cumsum() - counts
    fitted: Array = np.polyval(np.polyfit(before, stated, 1), before)
    return fitted if np.abs(fitted - stated).max() < _MOST_JITTER_S else stated


def _times_ns(batches: Sequence[_Batch]) -> Array:
    """A batch's samples are spread evenly up to the next one, unless a gap lies between."""
    counts = np.array([len(batch.values) for batch in batches])
    starts = _starts(batches, counts)
    periods = np.diff(starts) / counts[:-1]
    usual = np.median(periods) if len(periods) else batches[0].payload_length / counts[0]
    periods = np.append(np.where(periods < _GAP_PERIODS * usual, periods, usual), usual)
    seconds = [
        start - batch.delay + period * np.arange(len(batch.values))
        for start, period, batch in zip(starts, periods, batches, strict=True)
    ]
    return np.asarray(np.rint(np.concatenate(seconds) * SECOND), np.int64)


def _channel(sensor: _Sensor, shift_ns: int) -> Channel:
    key, group = sensor.first.key, _SENSORS[sensor.first.key]
    units = _GPS_UNITS
    if key in _IMU_UNITS:
        unit = tidy_unit(sensor.first.text("SIUN") or sensor.first.text("UNIT")) or _IMU_UNITS[key]
        units = dict.fromkeys("xyz", unit)
    return Channel(
        np.concatenate([batch.values for batch in sensor.batches]),
        _times_ns(sensor.batches) + shift_ns,
        timestamp_unit="ns",
        columns=list(units),
        units=list(units.values()),
        groups={group: [0, 1, 2]},
        kind="signal",
    )


class _Collector:
    def __init__(self) -> None:
        self.sensors: dict[str, _Sensor] = {}
        self.left_out: dict[str, None] = {}
        self._zero_s = np.nan

    def add(self, payload: bytes, start: float, length: float) -> None:
        streams = list(streams_in(payload))
        if np.isnan(self._zero_s):
            self._zero_s = _zero_s(streams, start)
        for stream in streams:
            known = self.sensors.get(stream.key)
            if stream.key not in _SENSORS or (known and known.first.device_id != stream.device_id):
                self.left_out[stream.key if not known else f"{stream.device}'s {stream.key}"] = None
            elif stream.entries[stream.key].data:
                values = _imu_values(stream) if stream.key in _IMU_UNITS else _gps_values(stream)
                own_start = stream.number("STMP") / 1e6 - self._zero_s
                delay = stream.number("TIMO", 0)
                if not abs(delay) < _MOST_DELAY_S:
                    raise MalformedError("a stream's time offset is not possible")
                sensor = self.sensors.setdefault(stream.key, _Sensor(stream))
                sensor.batches.append(_Batch(values, start, length, own_start, delay))


def telemetry(
    path: Path, payloads: Sequence[Sequence[int]], shift_ns: int
) -> tuple[dict[str, Channel], list[Finding]]:
    """Each payload is given by its offset and size in the file, and its start and length in ns."""
    collector = _Collector()
    damaged = 0
    with path.open("rb") as file:
        for offset, size, start_ns, length_ns in payloads:
            file.seek(offset)
            try:
                collector.add(file.read(size), start_ns / SECOND, length_ns / SECOND)
            except MalformedError:
                damaged += 1
    channels: dict[str, Channel] = {}
    findings = []
    for key, sensor in _SENSORS.items():
        name = f"{path.stem}/{sensor}"
        if key in collector.sensors and name not in channels:
            channels[name] = _channel(collector.sensors[key], shift_ns)
            if sensor == "gps" and np.isnan(channels[name].to_numpy()[:, 0]).any():
                message = f"{name} has NaN for its position and speed where it has no fix."
                findings.append(assumed(name, message, code="absent_values"))
    if damaged:
        message = f"{path.name} has {counted(damaged, 'damaged payload')} of telemetry, left out."
        findings.append(unreadable(None, message, code="damaged", count=damaged))
    if others := list(collector.left_out):
        streams = counted(len(others), "stream")
        message = f"{path.name} is read without {streams} of its telemetry: {some_of(others)}."
        findings.append(unreadable(None, message, "note", code="data_left_out", count=len(others)))
    return channels, findings
