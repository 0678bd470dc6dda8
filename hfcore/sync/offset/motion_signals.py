"""The motion signals that a channel provides."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property, partial

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import is_quaternion, tidy_unit, words
from hfcore.motion import from_columns
from hfcore.motion.cache import CachedRows, MotionCache
from hfcore.motion.gps import GpsTrack
from hfcore.motion.increments import Cost, Motion, MotionSource, rows_between
from hfcore.motion.lidar_odometry import LidarOdometry
from hfcore.motion.optical_flow import OpticalFlow
from hfcore.sync.offset.motion_columns import MotionColumns
from hfcore.timing.units import SECOND, Array

FEWEST_SAMPLES = 12
_STILL_RAD_S = 0.002
_STILL_M_S = 0.005
_NO_VALUE = 1e30
"""Some drivers write the largest float where they have no value."""
_IMAGES_PER_WINDOW, _SCANS_PER_WINDOW = 330, 200
_UNEVEN_SCENE = 0.05
"""A spinning lidar sees its left and right half a period apart, and the side with more structure
weighs more. A 60 to 40 split moves the offset by this share of the period.
"""
_ANTENNA_OFFSET_M = 1.0
"""How far a GPS antenna may be from the axle that does not steer.

An antenna ahead of it starts each turn earlier, by that distance over the speed.
"""
_FIXED_FRAME = re.compile(r"(.*[/_])?(odom|map|world|earth|utm|camera_init)")

Columns = str | int | Sequence[str | int] | None
Reader = Callable[[Array, Array, float], Motion]


class Part(Enum):
    """The parts of a channel that may lag each other, and so are timed separately."""

    POSE = "pose"
    """Orientation and position. In a channel without them, everything."""
    RATES = "turn rates"
    """A gyro and the accelerometer beside it."""
    VELOCITY = "velocities"
    ORIENTATION = "orientation"
    """Only where it is set apart from `POSE`, because the channel is not timed by it."""
    MIDDLE_ROW = "middle row"
    """Of a camera with a rolling shutter. Its `POSE` is that of the rows where the corners lie."""


@dataclass(frozen=True, eq=False)
class Signal:
    sources: Callable[[], list[MotionSource]]
    """The ways to read it, of which the one that fits best is used. This may read samples."""
    part: Part = Part.POSE


class MotionSignals:
    """The motion signals of one channel. Listing them reads no samples."""

    def __init__(
        self,
        name: str,
        channel: Channel,
        cache: MotionCache | None = None,
        advance: Callable[[], None] = lambda: None,
    ) -> None:
        self.name = name
        self.channel = channel
        self._cache = cache
        self._advance = advance
        usable = len(channel) >= FEWEST_SAMPLES and channel.timebase.cadence.period_ns > 0
        self.is_camera = usable and channel.kind == "image"
        self.is_lidar = usable and channel.kind == "points" and not self.fixed_frame_id
        self._columns = MotionColumns(name, channel, usable)
        self.cost: Cost | None = None
        if self.is_camera or self.is_lidar:
            self.cost = Cost(_IMAGES_PER_WINDOW if self.is_camera else _SCANS_PER_WINDOW)

    @property
    def fixed_frame_id(self) -> str:
        """The channel's coordinate frame if that is fixed to the world, and so hides its motion."""
        frame_id = str(self.channel.metadata.get("frame_id", ""))
        return frame_id if _FIXED_FRAME.fullmatch(frame_id) else ""

    def _cached(self, what: str) -> CachedRows:
        return self._cache.rows(self.name, self.channel, what) if self._cache else CachedRows(None)

    @cached_property
    def flow(self) -> OpticalFlow:
        return OpticalFlow(self.channel, self._cached, self._advance)

    @cached_property
    def _odometry(self) -> LidarOdometry:
        return LidarOdometry(self.channel, self._cached, self._advance)

    def _times(self, rows: slice) -> Array:
        """In seconds from the channel's start."""
        times: Array = (self.channel.timestamps_ns[rows] - self.channel.timebase.ends[0]) / SECOND
        return times

    @property
    def _duration(self) -> float:
        first_ns, last_ns = self.channel.timebase.ends
        return (last_ns - first_ns) / SECOND

    @property
    def _period(self) -> float:
        return self.channel.timebase.cadence.period_ns / SECOND

    def _values(self, rows: slice, columns: Sequence[int]) -> Array:
        table = self.channel.samples.take(rows).array().reshape(rows.stop - rows.start, -1)
        values: Array = table[:, list(columns)].astype(float)
        values[~(np.abs(values) < _NO_VALUE)] = np.nan
        return values

    def _from_columns(
        self,
        columns: Sequence[int],
        readers: Sequence[Reader],
        part: Part = Part.POSE,
        floor: float = 0,
        radians: float | None = None,
    ) -> Signal:
        def at_ns(seconds: float) -> int:
            inside = min(max(seconds, -1), self._duration + 1)
            return self.channel.timebase.ends[0] + round(inside * SECOND)

        def read(reader: Reader, start: float, stop: float) -> Motion:
            rows = rows_between(self.channel.timestamps_ns, *map(at_ns, (start, stop)))
            return reader(self._times(rows), self._values(rows, columns), self._period)

        def sources() -> list[MotionSource]:
            duration = self._duration
            return [
                MotionSource(duration, self._period, partial(read, reader), floor, radians=radians)
                for reader in readers
            ]

        return Signal(sources, part if self._columns.has_pose else Part.POSE)

    def _from_samples(self, read: Callable[[float, float], Motion], floor: float) -> Signal:
        def sources() -> list[MotionSource]:
            samples = self.flow if self.is_camera else self._odometry
            duration = float(samples.times[-1])
            uneven = _UNEVEN_SCENE * samples.period if self.is_lidar else 0.0
            return [MotionSource(duration, samples.period, read, floor, self.cost, 1, uneven)]

        return Signal(sources)

    @cached_property
    def _gps_track(self) -> GpsTrack:
        degrees = self._values(slice(0, len(self.channel)), self._columns.gps)
        return GpsTrack.of(self._times(slice(None)), degrees, self._period)

    def _from_gps(self, read: Callable[[GpsTrack, float, float], Motion], floor: float) -> Signal:
        def sources() -> list[MotionSource]:
            return [
                MotionSource(self._duration, track.period, partial(read, track), floor)
                for track in self._gps_track.coarser()
            ]

        return Signal(sources)

    @property
    def is_imu(self) -> bool:
        return bool(self._columns.vector("gyro")) and not self._columns.has_position

    @property
    def is_gps_alone(self) -> bool:
        """Whether the channel knows only where it travels, and not which way it faces."""
        faces = (
            self._columns.quaternion
            or self._columns.vector("gyro")
            or len(self._columns.groups.get("angles", ())) > 1
        )
        return bool(self._columns.gps) and not faces

    @property
    def parts_beside_pose(self) -> list[Part]:
        present = {
            Part.RATES: self._columns.vector("gyro") or self.accel(),
            Part.VELOCITY: self._columns.velocity,
        }
        return [part for part, columns in present.items() if columns and self._columns.has_pose]

    def column_names(self, part: Part) -> list[str]:
        columns = self._columns.velocity
        if part is Part.RATES:
            columns = self._columns.vector("gyro") or self._columns.vector("accel")
        return [self.channel.columns[column] for column in columns]

    def turning(self, for_camera: bool = False) -> list[Signal]:
        """The channel's rotation signals, the most direct first.

        `for_camera` adds translation, which also moves a camera's image.
        """
        if self.is_camera:
            return [self._from_samples(lambda *w: self.flow.turning(*w), _STILL_RAD_S / 2)]
        if self.is_lidar:
            return [self._from_samples(lambda *w: self._odometry.turning(*w), _STILL_RAD_S)]
        if self.is_gps_alone:
            course = self._attitude(False) or [self._from_gps(GpsTrack.turning, _STILL_RAD_S)]
            return [Signal(lambda: list(map(self._with_antenna_offset, course[0].sources())))]
        gyro, attitude = self._gyro(for_camera), self._attitude(for_camera)
        return gyro + attitude if self.is_imu else attitude + gyro

    def _with_antenna_offset(self, source: MotionSource) -> MotionSource:
        lead = _ANTENNA_OFFSET_M / self._gps_track.coarser()[-1].speed_in_turns()
        return replace(source, systematic=lead, radians=None)

    def _gyro(self, for_camera: bool) -> list[Signal]:
        gyro, accel = self._columns.vector("gyro"), self._columns.groups.get("accel", ())
        if not gyro:
            return []
        unit = tidy_unit(self.channel.units[gyro[0]])
        radians = {"deg/s": math.pi / 180, "rad/s": 1.0}.get(unit)
        if not (for_camera and accel):
            return [self._from_columns(gyro, [Motion.of_rates], Part.RATES, _STILL_RAD_S, radians)]
        scale = np.repeat([radians or 1, 1], 3)

        def read(times: Array, values: Array, period: float) -> Motion:
            return from_columns.inertial(times, values * scale, period)

        scaled = 1 if radians else None
        return [self._from_columns((*gyro, *accel), [read], Part.RATES, _STILL_RAD_S, scaled)]

    def _attitude(self, for_camera: bool) -> list[Signal]:
        if self._columns.quaternion:
            position = self._columns.groups.get("position", ()) if for_camera else ()
            readers = from_columns.pose_readers(bool(position))
            columns = (*self._columns.quaternion, *position)
        elif columns := self._columns.groups.get("angles", ())[:3]:
            names = [" ".join(words(self.channel.columns[column])) for column in columns]
            unit = tidy_unit(self.channel.units[columns[0]])
            readers = [partial(from_columns.euler, names=names, unit=unit)]
        else:
            return []
        return [self._from_columns(columns, readers, floor=_STILL_RAD_S, radians=1)]

    def speed(self) -> list[Signal]:
        """From the change in position, and from velocity columns."""
        found = []
        if self.is_lidar:
            found.append(self._from_samples(lambda *w: self._odometry.distance(*w), _STILL_M_S))
        elif position := self._columns.vector("position"):
            found.append(self._from_columns(position, [from_columns.travelled], floor=_STILL_M_S))
        elif self._columns.gps:
            found.append(self._from_gps(GpsTrack.distance, _STILL_M_S))
        if self._columns.velocity:
            read = [from_columns.speed_of]
            found.append(
                self._from_columns(self._columns.velocity, read, Part.VELOCITY, _STILL_M_S)
            )
        return found

    def accel(self) -> list[Signal]:
        columns = self._columns.vector("accel")
        return [self._from_columns(columns, [Motion.of_rates], Part.RATES)] if columns else []

    def change_of_speed(self) -> list[Signal]:
        """A GPS receiver's acceleration along its path, which a vehicle's accelerometer feels."""
        return [self._from_gps(GpsTrack.acceleration, _STILL_M_S)] if self.is_gps_alone else []

    def change(self) -> list[Signal]:
        return [self._from_samples(lambda *w: self.flow.change(*w), 1e-4)] if self.is_camera else []

    def loudness(self) -> list[Signal]:
        single = self._columns.is_table and len(self.channel.columns) == 1
        heard = (
            single
            and "loudness" in words(self.name.rsplit("/", 1)[-1]) + self._columns.words[0].split()
        )
        return [self._from_columns([0], [from_columns.amplitude_of])] if heard else []

    def jolts(self) -> list[Signal]:
        """A signal that is quiet except at impacts."""
        if columns := self._columns.vector("accel"):
            return [self._from_columns(columns, [from_columns.jerk], Part.RATES)]
        return self.loudness() or self.change()

    def anonymous(self) -> list[Signal]:
        """The signal of three unnamed columns, which may be a gyro's."""
        columns = self._columns.anonymous
        return [self._from_columns(columns, [Motion.of_rates])] if columns else []

    def only_column(self) -> list[Signal]:
        single = self._columns.is_table and len(self.channel.columns) == 1
        return [self._from_columns([0], [Motion.of_rates])] if single else []

    def chosen(self, columns: Sequence[str | int]) -> list[Signal]:
        """The signal of the named columns or groups. A whole quaternion gives its angular rate."""
        if not is_table(self.channel) or len(self.channel.shape) > 2:
            raise HyperframeError(f"{self.name} has no columns to choose from. Leave them out.")
        picked = [column for item in columns for column in self._columns.chosen(item)]
        if not picked:
            raise HyperframeError(f"No column of {self.name} is chosen. Name at least one.")
        if not self._columns.is_table:
            return []
        if any(
            is_quaternion(name) and list(c) == picked for name, c in self._columns.groups.items()
        ):
            return [self._from_columns(picked, from_columns.pose_readers(False))]
        return [self._from_columns(list(dict.fromkeys(picked)), [Motion.of_rates])]

    def shows_motion(self) -> bool:
        return bool(self.turning() or self.speed() or self.jolts() or self.anonymous())
