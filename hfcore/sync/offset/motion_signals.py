"""The motion signals that a channel provides, and which pairs of them can be compared."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hfcore.errors import HyperframeError, one_of
from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import TURNS, family_of, is_quaternion, split_unit, tidy_unit, words
from hfcore.motion.increments import Motion, MotionSource, local_mean, rows_between
from hfcore.motion.optical_flow import OpticalFlow
from hfcore.timing.units import SECOND, Array

FEWEST_SAMPLES = 12
_STILL_RAD_S = 0.002
_FASTEST_RAD_S = 35
_NON_GYRO_GROUPS = ("angles", "gps", "mag", "angular_accel", "accel", "position", "velocity")

Columns = str | int | Sequence[str | int] | None


@dataclass(frozen=True)
class Pairing:
    """Signals of two channels that should agree. If a side has several, the best fit is used."""

    ours: list[MotionSource]
    theirs: list[MotionSource]
    events: bool = False
    """True if the signals share only the times of sudden events."""
    least_fit: float = 0.25


class MotionSignals:
    """The motion signals of one channel. Creating them reads no samples."""

    def __init__(
        self, name: str, channel: Channel, advance: Callable[[], None] = lambda: None
    ) -> None:
        self.name = name
        self.channel = channel
        self._advance = advance
        usable = len(channel) >= FEWEST_SAMPLES and channel.timebase.cadence.period_ns > 0
        self._is_camera = usable and channel.kind == "image"
        self._is_table = usable and is_table(channel) and len(channel.shape) <= 2
        self._groups = channel.layout.groups if self._is_table else {}

    @cached_property
    def _times(self) -> Array:
        times: Array = (self.channel.timestamps_ns - self.channel.timestamps_ns[0]) / SECOND
        return times

    @cached_property
    def _flow(self) -> OpticalFlow:
        return OpticalFlow(self.channel, self._advance)

    def _source(
        self,
        columns: Sequence[int],
        make: Callable[[Array, Array, float], Motion],
        floor: float = 0,
    ) -> MotionSource:
        period = self.channel.timebase.cadence.period_ns / SECOND

        def read(start: float, stop: float) -> Motion:
            rows = rows_between(self._times, start, stop)
            table = self.channel.samples.take(rows).array().reshape(rows.stop - rows.start, -1)
            values = table[:, list(columns)].astype(float)
            values[~(np.abs(values) < 1e100)] = np.nan
            return make(self._times[rows], values, period)

        first, last = self.channel.timebase.ends
        return MotionSource((last - first) / SECOND, period, read, floor)

    def _image_source(
        self, read: Callable[[float, float], Motion], floor: float
    ) -> list[MotionSource]:
        return [
            MotionSource(float(self._flow.times[-1]), self._flow.period, read, floor, images=True)
        ]

    def _vector(self, family: str) -> tuple[int, ...]:
        """The columns of the group `family`, or the only vector of a channel named after it."""
        if family in self._groups:
            return self._groups[family]
        return self._unnamed if family_of(self.name.rsplit("/", 1)[-1]) == family else ()

    @cached_property
    def _unnamed(self) -> tuple[int, ...]:
        three = self._is_table and self.channel.shape[1:] == (3,)
        axes = three and (self._groups or all(map(str.isdigit, self.channel.columns)))
        return (0, 1, 2) if axes and not set(self._groups) & set(_NON_GYRO_GROUPS) else ()

    @property
    def has_gyro(self) -> bool:
        return bool(self._vector("gyro"))

    @property
    def is_imu(self) -> bool:
        return self.has_gyro and "position" not in self._groups

    def turning(self, for_camera: bool = False) -> list[list[MotionSource]]:
        """The channel's rotation signals, the most direct first.

        `for_camera` adds translation, which also moves a camera's image.
        """
        if self._is_camera:
            return [self._image_source(self._flow.turning, _STILL_RAD_S / 2)]
        measured = [self._gyro(for_camera)] if self.has_gyro else []
        ways = [measured, self._attitude(for_camera)]
        # In a channel with a pose, the angular rate is usually derived from it by a filter that
        # lags.
        return [way for way in (ways if self.is_imu else ways[::-1]) if way]

    def _gyro(self, for_camera: bool) -> MotionSource:
        gyro, accel = self._vector("gyro"), self._groups.get("accel", ())
        if not (for_camera and accel):
            return self._source(gyro, Motion.of_rates, _STILL_RAD_S)
        in_degrees = "deg" in tidy_unit(self.channel.units[gyro[0]])
        scale = np.repeat([np.pi / 180 if in_degrees else 1, 1], 3)
        return self._source(
            (*gyro, *accel), lambda t, v, p: _inertial(t, v * scale, p), _STILL_RAD_S
        )

    def _attitude(self, for_camera: bool) -> list[MotionSource]:
        found = [c for name, c in self._groups.items() if is_quaternion(name) and len(c) == 4]
        if found:
            columns = (*found[0], *(self._groups.get("position", ()) if for_camera else ()))
            # Read in the other component order, or as the inverse, a quaternion gives its rotation
            # in the world frame instead of the body frame. So both conventions are tried.
            return [
                self._source(columns, _pose_reader(order, inverse), _STILL_RAD_S)
                for order, inverse in _QUATERNION_CONVENTIONS[: 3 if len(columns) > 4 else 2]
            ]
        angles = self._groups.get("angles", ())[:3]
        if not angles:
            return []
        names = [" ".join(words(self.channel.columns[column])) for column in angles]
        unit = tidy_unit(self.channel.units[angles[0]])
        return [self._source(angles, lambda t, v, p: _euler(t, v, p, names, unit), _STILL_RAD_S)]

    def speed(self) -> list[MotionSource]:
        if velocity := self._vector("velocity"):
            return [self._source(velocity, lambda t, v, p: Motion.of_rates(t, _norms(v), p), 0.005)]
        if position := self._vector("position"):
            return [self._source(position, _travelled, 0.005)]
        return []

    def accel(self) -> list[MotionSource]:
        columns = self._vector("accel")
        return [self._source(columns, Motion.of_rates)] if columns else []

    def change(self) -> list[MotionSource]:
        return self._image_source(self._flow.change, 1e-4) if self._is_camera else []

    def loudness(self) -> list[MotionSource]:
        names = words(" ".join([self.name.rsplit("/", 1)[-1], *self.channel.columns[:1]]))
        heard = self._is_table and len(self.channel.columns) == 1 and "loudness" in names
        return [self._source([0], _amplitude)] if heard else []

    def jolts(self) -> list[MotionSource]:
        """A signal that is quiet except at impacts."""
        if columns := self._vector("accel"):
            return [self._source(columns, _jerk)]
        return self.loudness() or self.change()

    def anonymous(self) -> list[MotionSource]:
        """The signal of three unnamed columns, which may be a gyro's."""
        unknown = self._unnamed and not any(map(self._vector, ("gyro", *_NON_GYRO_GROUPS)))
        return [self._source(self._unnamed, Motion.of_rates)] if unknown else []

    def only_column(self) -> list[MotionSource]:
        single = self._is_table and len(self.channel.columns) == 1
        return [self._source([0], Motion.of_rates)] if single else []

    def chosen(self, columns: Columns) -> list[MotionSource]:
        """The signal of the named columns or groups. A whole quaternion gives its angular rate."""
        if not is_table(self.channel) or len(self.channel.shape) > 2:
            raise HyperframeError(f"{self.name} has no columns to choose from. Leave them out.")
        picked: list[int] = []
        for item in _as_list(columns):
            picked += self._columns_named(item)
        if not picked:
            raise HyperframeError(f"No column of {self.name} is chosen. Name at least one.")
        if not self._is_table:
            return []
        if any(is_quaternion(name) and list(c) == picked for name, c in self._groups.items()):
            return [
                self._source(picked, _pose_reader(*convention))
                for convention in _QUATERNION_CONVENTIONS[:2]
            ]
        return [self._source(list(dict.fromkeys(picked)), Motion.of_rates)]

    def _columns_named(self, item: str | int) -> Sequence[int]:
        names, groups = self.channel.columns, self.channel.layout.groups
        if not isinstance(item, str):
            if not 0 <= item < len(names):
                raise HyperframeError(f"{self.name} has no column {item}: it has {len(names)}.")
            return [item]
        for spelled in (names, [split_unit(name)[0] for name in names]):
            if item in spelled:
                return [spelled.index(item)]
        one_of(f"column or group of {self.name} named", item, [*groups, *names])
        return groups[item]

    def shows_motion(self) -> bool:
        return bool(self.turning() or self.speed() or self.jolts() or self.anonymous())


def pairings(
    ours: MotionSignals, theirs: MotionSignals, columns: Columns, their_columns: Columns
) -> list[Pairing]:
    """The pairs of signals to compare, the most informative first."""
    if columns is not None or their_columns is not None:
        found = _chosen(ours, theirs, columns, their_columns)
    else:
        turns = ours.turning(theirs._is_camera), theirs.turning(ours._is_camera)
        found = [Pairing(a, b) for a in turns[0] for b in turns[1]]
        # Unnamed columns may correlate with rotation without being in phase, so require a close
        # fit.
        ways = [
            signals.anonymous() or next(iter(signals.turning()), []) for signals in (ours, theirs)
        ]
        if ours.anonymous() or theirs.anonymous():
            found.append(Pairing(ways[0], ways[1], least_fit=0.8))
        for signal_of in (
            MotionSignals.accel,
            MotionSignals.speed,
            MotionSignals.change,
            MotionSignals.loudness,
        ):
            found.append(Pairing(signal_of(ours), signal_of(theirs), least_fit=0.5))
        if not (ours.accel() and theirs.accel()):
            found.append(Pairing(ours.jolts(), theirs.jolts(), events=True))
        found.append(Pairing(ours.only_column(), theirs.only_column(), least_fit=0.5))
    return [pairing for pairing in found if pairing.ours and pairing.theirs]


def _as_list(columns: Columns) -> Sequence[str | int]:
    if isinstance(columns, str | int):
        return [columns]
    return columns or []


def _chosen(
    ours: MotionSignals, theirs: MotionSignals, columns: Columns, their_columns: Columns
) -> list[Pairing]:
    def options(signals: MotionSignals, own: Columns, other: Columns) -> list[list[MotionSource]]:
        if own is not None:
            return [signals.chosen(own)]
        known = {*signals.channel.columns, *signals.channel.groups}
        if all(item in known for item in _as_list(other)):
            return [signals.chosen(other)]
        return [*signals.turning(), signals.anonymous(), signals.only_column(), signals.change()]

    first, second = options(ours, columns, their_columns), options(theirs, their_columns, columns)
    found = [Pairing(a, b) for a in first for b in second]
    if ours.loudness() or theirs.loudness():
        found.insert(0, Pairing(ours.jolts(), theirs.jolts(), events=True))
    return found


_QUATERNION_CONVENTIONS = (((0, 1, 2, 3), False), ((1, 2, 3, 0), False), ((0, 1, 2, 3), True))


def _pose_reader(order: Sequence[int], inverse: bool) -> Callable[[Array, Array, float], Motion]:
    def read(times: Array, values: Array, period: float) -> Motion:
        quaternions = values[:, list(order)] * ((-1, -1, -1, 1) if inverse else 1)
        return _pose(times, quaternions, values[:, 4:], period)

    return read


def _pose(times: Array, quaternions: Array, positions: Array, period: float) -> Motion:
    """Rotation and translation increments in the body frame, from x, y, z, w quaternions."""
    from scipy.spatial.transform import Rotation

    if len(times) < 2:
        return Motion.of(times, np.zeros((0, 6 if positions.shape[1] else 3)), period, main=3)
    known = np.isfinite(quaternions).all(axis=1) & (_norms(quaternions)[:, 0] > 1e-6)
    attitudes = Rotation.from_quat(np.where(known[:, None], quaternions, (0, 0, 0, 1)))
    body_from_world = attitudes[:-1].inv()
    steps = (body_from_world * attitudes[1:]).as_rotvec()
    # Motion capture sometimes mistakes its markers for each other, and the pose flips.
    flipped = _norms(steps)[:, 0] > _FASTEST_RAD_S * np.maximum(np.diff(times), period)
    steps[flipped | ~known[:-1] | ~known[1:]] = np.nan
    if positions.shape[1]:
        moved = body_from_world.apply(np.diff(positions, axis=0))
        steps = np.hstack([steps, moved - np.cross(steps, moved) / 2])
    return Motion.of(times, steps, period, main=3)


def _euler(times: Array, angles: Array, period: float, names: list[str], unit: str) -> Motion:
    largest = np.nanmax(np.abs(angles), initial=0)
    turn = TURNS.get(unit, TURNS["deg" if largest > TURNS["rad"] + 1e-3 else "rad"])
    angles = angles * (2 * np.pi / turn)
    steps = (np.diff(angles, axis=0) + np.pi) % (2 * np.pi) - np.pi
    at = [next((n for n, name in enumerate(names) if w in name), -1) for w in ("roll", "pitch")]
    if len(names) == 3 and -1 not in at:
        roll, pitch = (angles[:-1, at] + steps[:, at] / 2).T
        rolled, pitched, yawed = steps[:, [*at, 3 - sum(at)]].T
        steps = np.column_stack(
            [
                rolled - yawed * np.sin(pitch),
                pitched * np.cos(roll) + yawed * np.sin(roll) * np.cos(pitch),
                yawed * np.cos(roll) * np.cos(pitch) - pitched * np.sin(roll),
            ]
        )
    return Motion.of(times, steps, period)


def _inertial(times: Array, values: Array, period: float) -> Motion:
    """A gyro's rates, and the high-passed velocity, which also moves a camera's image."""
    gyro, accel = values[:, :3], values[:, 3:]
    known, intervals = np.isfinite(values.sum(axis=1)), np.diff(times)[:, None]
    width = min(1.0 / period, 1000)

    def integral(rates: Array) -> Array:
        quick = np.where(known[:, None], rates - local_mean(rates, known, width), 0)
        return np.vstack([np.zeros(3), np.cumsum((quick[1:] + quick[:-1]) / 2 * intervals, axis=0)])

    # Tilting rotates gravity in the accelerometer's frame, which must not count as translation.
    swing = integral(np.cross(gyro, local_mean(accel, known, width)))
    velocity = integral(accel + swing)
    return Motion.of_rates(times, np.hstack([gyro, velocity]), period, main=3)


def _norms(vectors: Array) -> Array:
    sizes: Array = np.linalg.norm(vectors, axis=1, keepdims=True)
    return sizes


def _travelled(times: Array, positions: Array, period: float) -> Motion:
    return Motion.of(times, _norms(np.diff(positions, axis=0)), period)


def _jerk(times: Array, accel: Array, period: float) -> Motion:
    return Motion.of(times, _norms(np.diff(accel, axis=0)) * np.diff(times)[:, None], period)


def _amplitude(times: Array, loudness: Array, period: float) -> Motion:
    in_decibels = np.nanmin(loudness, initial=0) < -3
    amplitude = 10 ** (np.minimum(loudness, 200) / 20) if in_decibels else np.abs(loudness)
    return Motion.of_rates(times, amplitude, period)
