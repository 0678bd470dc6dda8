"""Find time ranges that are probably not worth keeping: nothing moves, or a camera is frozen."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from hfcore.errors import Progress, no_progress
from hfcore.model.channel import Channel, is_table
from hfcore.model.columns import is_command, words
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors
from hfcore.model.rules import is_sensor
from hfcore.sync.checks.samples import frozen_rows, read_through
from hfcore.timing.matching import runs
from hfcore.timing.units import SECOND, Array, Duration, limit_ns

_WINDOW_NS = 3 * SECOND // 10
_REST_FRACTION = 0.05
"""Changes below this fraction of a column's largest changes count as rest."""
_RATES = {"gyro": 0.05, "velocity": 0.03}
"""For groups that measure a rate, the level above which a constant value counts as motion."""
_MOVING_GROUPS = ("accel", "position", "orientation", "angles", *_RATES)
_MOVING_NAME = re.compile(
    r"\b(states?|observations?|joints?|qpos|qvel|actions?|eef|pos|pose|positions?|gripper)\b"
)
_BOOKKEEPING = re.compile(r"\b(time|timestamps?|stamp|index|rewards?|effort|torque|force)\b")


def idle_stretches(frame: Hyperframe, least: Duration = "1s") -> list[tuple[int, int]]:
    """The (start, stop) of each stretch, at least `least` long, in which no signal shows motion."""
    least_ns = limit_ns(least, "The least length") or 0
    tables = {
        name: channel
        for name, channel in sensors(frame.channels).items()
        if is_table(channel) and is_sensor(channel) and len(channel.shape) <= 2 and len(channel) > 3
    }
    chosen = {
        name: columns for name, ch in tables.items() if (columns := _motion_columns(name, ch))
    }
    chosen = chosen or {
        name: list(range(len(channel.columns)))
        for name, channel in tables.items()
        if channel.dtype.kind == "f" and not _BOOKKEEPING.search(" ".join(words(name)))
    }
    covered, busy = [], []
    for name, columns in chosen.items():
        times = tables[name].timestamps_ns
        resting, moving = _rest_and_motion(tables[name], columns, is_command(name))
        covered += _spans(times, resting | moving)
        busy += _spans(times, moving)
    if not covered:
        return []
    edges = np.unique(covered + busy)
    idle = (_overlap_counts(edges, covered) > 0) & (_overlap_counts(edges, busy) == 0)
    found = [(int(edges[start]), int(edges[stop])) for start, stop in runs(idle)]
    slowest = max(tables[name].timebase.cadence.period_ns for name in chosen)
    last = int(np.max(covered))
    return [(a, b + (b == last)) for a, b in found if b - a >= max(least_ns, 3 * slowest, 1)]


def frozen_stretches(
    frame: Hyperframe, camera: str, progress: Progress = no_progress
) -> list[tuple[int, int]]:
    """The (start, stop) of each run of images that repeat the image before the run."""
    channel = frame._channel(camera)
    times = channel.timestamps_ns
    rows = frozen_rows(channel, read_through(channel, progress).change)
    return [(int(times[start]), int(times[stop - 1]) + 1) for start, stop in rows]


def _motion_columns(name: str, channel: Channel) -> list[int]:
    """The columns that are known to be about motion."""
    groups, text = channel.layout.groups, " ".join(words(name))
    named = _MOVING_NAME.search(text) and not _BOOKKEEPING.search(text)
    grouped = {column for group in _MOVING_GROUPS for column in groups.get(group, ())}
    return [
        column
        for column, title in enumerate(" ".join(words(c)) for c in channel.columns)
        if column in grouped
        or ((named or _MOVING_NAME.search(title)) and not _BOOKKEEPING.search(title))
    ]


def _rest_and_motion(channel: Channel, columns: list[int], commands: bool) -> tuple[Array, Array]:
    """For each step from one sample to the next, whether it shows rest and whether motion."""
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    period, groups = channel.timebase.cadence.period_ns, channel.layout.groups
    width = max(round(_WINDOW_NS / max(period, 1)), 2) | 1
    table = channel.to_numpy().reshape(len(channel), -1)
    known, moving = np.zeros(len(table), bool), np.zeros(len(table), bool)
    for column, values, finite in _filled(table, columns):
        spread = maximum_filter1d(values, width) - minimum_filter1d(values, width)
        # Noise is judged where the column is calmest, so that vibration counts as motion.
        roughness = np.convolve(np.diff(values, 2) ** 2 / 6, np.ones(25) / 25, "valid")
        noise, most = float(np.sqrt(np.percentile(roughness, 10))), np.percentile(spread, 99)
        noise_threshold = 13 * noise
        if commands or values.std() > 3 * noise:
            # The column clearly moves. At a low rate motion looks as rough as noise, so cap the
            # threshold.
            noise_threshold = min(noise_threshold, 3 * _REST_FRACTION * most)
        group = next((name for name, members in groups.items() if column in members), "")
        moving |= finite & (
            spread > max(_REST_FRACTION * most, noise_threshold, _least_motion(group))
        )
        if group in _RATES:
            unit = 57.3 if "deg" in channel.units[column] else 1
            moving |= finite & (np.abs(values) > 2 * _RATES[group] * unit + 6 * noise)
        known |= finite
    steps = (np.diff(channel.timestamps_ns) <= 5 * period) & known[1:] & known[:-1]
    busy = moving[1:] & moving[:-1]
    return steps & ~busy, steps & busy


def _least_motion(group: str) -> float:
    return {"position": 5e-4, "orientation": 1e-3, "angles": 2e-3}.get(group, 0.0)


def _filled(table: Array, columns: list[int]) -> Iterator[tuple[int, Array, Array]]:
    """Yield each column with its NaNs interpolated, and its finite mask. Counters are skipped."""
    for column in columns:
        values = table[:, column].astype(float)
        rows = np.flatnonzero(finite := np.isfinite(values))
        if len(rows) < 4:
            continue
        steps = np.diff(values[rows])
        if not (steps.min() >= 1 and steps.max() == steps.min()):
            yield column, np.interp(np.arange(len(values)), rows, values[rows]), finite


def _spans(times: Array, steps: Array) -> list[tuple[int, int]]:
    return [(start, stop) for start, stop in times[runs(steps)].tolist()]


def _overlap_counts(edges: Array, spans: list[tuple[int, int]]) -> Array:
    """How many of the spans cover each interval between consecutive edges."""
    starts, stops = np.sort(np.array(spans, np.int64).reshape(-1, 2), axis=0).T
    depth: Array = starts.searchsorted(edges[:-1], "right") - stops.searchsorted(
        edges[:-1], "right"
    )
    return depth
