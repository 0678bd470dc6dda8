"""When a signal moves. Each column is measured against its own range and its own noise."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from hfcore.model.block_samples import read_all_ahead
from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import TURNS, gps_columns, is_command, words
from hfcore.model.frame_data import FrameData, sensors
from hfcore.motion.rest.steps import Limits, moving_steps, spread
from hfcore.timing.units import SECOND, UNIT_NS, Array

DRIFT_SHARE = 0.1
"""Going steadily one way is movement from this share of the threshold on."""
_NOT_MOTION = re.compile(
    r"\b(time|timestamps?|stamp|index|seq|steps?|id|rewards?|discount|dones?"
    r"|terminals?|timeouts?|success|valid|validity|annotation|temp|temperature"
    r"|battery|voltage|cov|covariance|bias|accuracy|rssi|latency)\b"
)
_RATE = re.compile(r"\b(vel|qvel|velocity|velocities|speed|twist)\b")
_RATES_AT_REST = {"gyro": 0.1, "velocity": 0.06}
"""In rad/s and m/s, the bias that a cheap sensor may read at rest. A steady rate above it moves."""
_LEAST_WOBBLE = {"position": 5e-4, "orientation": 1e-3, "angles": 2e-3}
"""In metres and radians, what a tracker's output wanders by at rest."""
_GPS_WOBBLE = (3e-5, 3e-5, 6.0)
"""About 3 m in degrees of latitude and longitude, and twice that in altitude."""
_MOST_COLUMNS = 512
"""A wider sample is a scan or an embedding."""
_FEWEST_SAMPLES = 4
_CURVE_POINTS = 1500
_STALE_NS = SECOND // 10
"""The first readings are often left over from before the recording, and then jump."""
_RANGE_NS, _RANGE_ROWS = 10 * SECOND, 200
"""A range is taken over no more than this, or a long drive would make its first metres idle."""
_NOISE_LAG_NS = SECOND // 15
"""Noise is measured between samples this far apart, because sensors often filter theirs."""
_NOISE_ROWS = 25
_NOISE_BAND = 13
"""In sigmas. Noise spans about 9, and its calmest part underestimates it by a third."""
_ENCODER_COUNTS = 2.5
"""An encoder at rest flickers by a count either way."""
_MINOR_SHARE = 0.01
"""A column with less than this share of the channel's widest range is a joint that is not in
use, unless it moves cleanly: then it has another unit, such as metres beside degrees."""


@dataclass(frozen=True, eq=False)
class Signal:
    """The columns of a channel that may show motion, without NaNs and without wrapping angles."""

    name: str
    channel: Channel
    columns: list[int]
    values: Array
    known: Array
    """Whether each row had a number."""

    @property
    def period_ns(self) -> int:
        return max(self.channel.timebase.cadence.period_ns, 1)

    @property
    def is_command(self) -> bool:
        return is_command(self.name) and "gripper" not in words(self.name)


def read_signals(channels: Mapping[str, Channel]) -> Iterator[Signal]:
    """Channels that say nothing about motion are left out."""
    tables = {name: channel for name, channel in channels.items() if _may_move(name, channel)}
    read_all_ahead(channel.samples for channel in tables.values())
    return filter(None, map(_read_signal, tables, tables.values()))


def _width(channel: Channel) -> int:
    return int(np.prod(channel.shape[1:]))  # type: ignore[arg-type]


def _may_move(name: str, channel: Channel) -> bool:
    return (
        is_table(channel)
        and len(channel) >= _FEWEST_SAMPLES
        and 0 < _width(channel) <= _MOST_COLUMNS
        and not _NOT_MOTION.search(_text(name.rpartition("/")[2]))
    )


def _read_signal(name: str, channel: Channel) -> Signal | None:
    width = _width(channel)
    table = channel.to_numpy().reshape(len(channel), width)
    finite = np.isfinite(table)
    drifting = _estimated_orientation(channel)
    filled = {}
    for column, title in enumerate(_titles(channel, width)):
        rows = np.flatnonzero(finite[:, column])
        if (
            len(rows) >= _FEWEST_SAMPLES
            and column not in drifting
            and not _NOT_MOTION.search(title)
        ):
            values = _unwrapped(table[rows, column].astype(float))
            if not _is_clock(values, channel, (name, column) == ("states", 0)):
                filled[column] = np.interp(np.arange(len(table)), rows, values)
    if not filled:
        return None
    columns = list(filled)
    known = np.asarray(finite[:, columns].any(axis=1))
    return Signal(name, channel, columns, np.column_stack(list(filled.values())), known)


def signal_steps(signal: Signal, threshold: float) -> Array:
    """Whether each step from one sample to the next is part of a movement."""
    values = signal.values.copy()
    stale = min(max(round(_STALE_NS / signal.period_ns), 1), len(values) // 4)
    values[:stale] = values[stale]
    limits = _limits(signal, values, threshold)
    moving = moving_steps(values, limits, signal.period_ns)
    at_rest = np.maximum(_rates_at_rest(signal), limits.wobble)
    under_way = np.asarray((np.abs(values) > at_rest).any(axis=1))
    return np.asarray(moving | under_way[1:] | under_way[:-1])


def scaled_curves(frame: FrameData, most: int) -> list[tuple[Array, Array]]:
    """The (times, values) of the columns that move most, each about as high as 1, for a preview."""
    curves = []
    for signal in read_signals(sensors(frame.channels)):
        channel = signal.channel
        ranges = np.ptp(signal.values, axis=0)
        # A column that only shows noise is drawn low.
        noise = _NOISE_BAND * _noise(signal.values, signal.period_ns)
        heights = np.maximum(np.maximum(ranges, 10 * noise), 5 * _MINOR_SHARE * ranges.max())
        rows = np.unique(np.linspace(0, len(channel) - 1, _CURVE_POINTS).round().astype(int))
        for column in np.flatnonzero(ranges):
            values = signal.values[rows, column]
            curves.append((channel.timestamps_ns[rows], (values - values[0]) / heights[column]))
    return sorted(curves, key=lambda curve: -np.ptp(curve[1]))[:most]


def _estimated_orientation(channel: Channel) -> tuple[int, ...]:
    """An IMU's orientation drifts with its gyro's bias, and says nothing that the gyro does not."""
    groups = channel.layout.groups
    is_imu = {"gyro", "accel"} <= groups.keys() and "position" not in groups
    return groups.get("orientation", ()) if is_imu else ()


def _text(name: str) -> str:
    return " ".join(words(name))


def _titles(channel: Channel, width: int) -> list[str]:
    named = len(channel.columns) == width
    return [_text(title) for title in channel.columns] if named else [""] * width


def _is_clock(values: Array, channel: Channel, is_first_state: bool) -> bool:
    """Whether a column counts the samples or the time. MuJoCo's `states` have the time first."""
    steps = np.diff(values)
    step = float(np.median(steps))
    if steps.min() <= 0:
        return False
    if np.ptp(steps) <= step / 100 and (is_first_state or step == 1):
        return True
    elapsed_ns = np.diff(channel.timestamps_ns)
    return len(steps) == len(elapsed_ns) and any(
        np.allclose(steps * unit_ns, elapsed_ns, rtol=0.01) for unit_ns in UNIT_NS.values()
    )


def _unwrapped(values: Array) -> Array:
    """Undo the jumps of an angle that wraps around, which are as large as its whole range."""
    jump, extent = np.abs(np.diff(values)).max(), np.ptp(values)
    for turn in TURNS.values():
        if 0.95 * turn < jump and extent <= 1.001 * turn:
            return np.unwrap(values, period=turn)
    return values


def _groups(signal: Signal) -> list[str]:
    groups = signal.channel.layout.groups
    group_of = {column: name for name, members in groups.items() for column in members}
    return [group_of.get(column, "") for column in signal.columns]


def _wander(signal: Signal) -> Array:
    """How far each column wanders at rest, by the kind of sensor that it comes from."""
    layout = signal.channel.layout
    gps = dict(zip(gps_columns(layout.columns, layout.groups), _GPS_WOBBLE, strict=False))
    grouped = zip(signal.columns, _groups(signal), strict=True)
    return np.array([gps.get(column, _LEAST_WOBBLE.get(group, 0.0)) for column, group in grouped])


def _rates_at_rest(signal: Signal) -> Array:
    """For each column that is a speed, the most that it reads at rest. Infinite for the others."""
    channel = signal.channel
    titles = _titles(channel, _width(channel))
    levels = []
    for column, group in zip(signal.columns, _groups(signal), strict=True):
        named = not group and _RATE.search(titles[column])
        level = _RATES_AT_REST.get("velocity" if named else group, np.inf)
        in_degrees = column < len(channel.units) and "deg" in channel.units[column]
        levels.append(np.degrees(level) if in_degrees else level)
    return np.array(levels)


def _limits(signal: Signal, values: Array, threshold: float) -> Limits:
    ranges = spread(values, max(_RANGE_NS // signal.period_ns, _RANGE_ROWS)).max(axis=0)
    steps = np.abs(np.diff(values, axis=0))
    smallest_step = np.where(steps > 0, steps, np.inf).min(axis=0)
    noise = _noise(values, signal.period_ns)
    # A switch has one step as large as its range, and that step is no flicker.
    flicker = np.minimum(_ENCODER_COUNTS * smallest_step, ranges / 10)
    rounding = 1e-6 * np.abs(values).max(axis=0)
    least = np.max([flicker, rounding, _wander(signal)], axis=0)

    widest = ranges.max()
    is_switch = np.isin(values, (-1, 0, 1)).all(axis=0)
    is_minor = (ranges < _MINOR_SHARE * widest) & ~is_switch
    # A clean movement passes through many values, and does not keep turning back.
    is_clean = (ranges > 8 * smallest_step) & (steps.sum(axis=0) < 10 * np.ptp(values, axis=0))
    scale = np.where(is_minor, _MINOR_SHARE * widest, ranges)
    least = np.where(is_minor & ~is_clean, scale, least)
    return Limits(
        wobble=np.max([threshold * scale, _NOISE_BAND * noise, least], axis=0),
        drift=np.maximum(DRIFT_SHARE * threshold * scale, least),
        noise=noise,
    )


def _noise(values: Array, period_ns: int) -> Array:
    """Each column's noise, where it is calmest, so that vibration counts as movement.

    Noise turns at every sample. Where a column turns less often it is moving, however few samples
    the movement has, and says nothing about noise.
    """
    from scipy.ndimage import uniform_filter1d

    if len(values) < _NOISE_ROWS:  # A few jumps, as of commands from a keyboard, look like noise.
        return np.zeros(values.shape[1])
    steps = np.diff(values[:: max(min(_NOISE_LAG_NS // period_ns, len(values) // 50), 1)], axis=0)
    bends = uniform_filter1d(np.diff(steps, axis=0) ** 2, _NOISE_ROWS, 0).clip(0)
    slopes = uniform_filter1d(steps[1:] ** 2, _NOISE_ROWS, 0)
    # For white noise the bends are 6 variances and the slopes 2.
    noisy = bends >= 2 * slopes
    variances = [
        np.percentile(bends[rows, column], 10) / 6 if rows.any() else 0.0
        for column, rows in enumerate(noisy.T)
    ]
    return np.asarray(np.sqrt(variances))
