"""Find time ranges that are probably not worth keeping: nothing moves, or a camera is frozen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from hfcore.errors import HyperframeError, Progress, no_progress
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import cut, sensors
from hfcore.motion.rest.images import shows_motion, still_images
from hfcore.motion.rest.signals import read_signals, signal_steps
from hfcore.sync.checks.samples import frozen_rows, read_through
from hfcore.timing.matching import runs
from hfcore.timing.units import SECOND, Array, Duration, limit_ns

DEFAULT_THRESHOLD = 0.02
"""The share of its range by which a signal at rest may wobble."""
MOST_THRESHOLD = 0.5
_LEAST_END_NS = 3 * SECOND // 10
_LEAST_SAMPLES = 3
_SETTLING_NS = 6 * SECOND // 10
"""How long a robot may take, as a recording starts, to reach the pose that it is told to hold."""
_GAP_PERIODS = 5
"""Across a longer gap in a channel, nothing is known about its motion."""

Stretch = tuple[int, int]


@dataclass(frozen=True)
class IdleEnds:
    """The idle start and the idle end of a recording, each as (start_ns, stop_ns) or `None`."""

    start: Stretch | None = None
    end: Stretch | None = None
    never_moves: bool = False
    """A recording that is idle throughout is not trimmed, because nothing would be left."""
    first_to_move: str = ""
    last_to_move: str = ""
    """The channels that keep the two ends from being longer."""

    @property
    def start_seconds(self) -> float:
        return _length(self.start) / SECOND

    @property
    def end_seconds(self) -> float:
        return _length(self.end) / SECOND

    def __bool__(self) -> bool:
        return bool(self.start or self.end)


@dataclass(frozen=True)
class _Motion:
    """When one channel moves, and when it was recorded at all."""

    name: str
    is_command: bool
    period_ns: int
    covered: list[Stretch]
    moving: list[Stretch]


def checked_threshold(threshold: object) -> float:
    if threshold is None:
        return DEFAULT_THRESHOLD
    if not isinstance(threshold, Real) or not 0 <= float(threshold) <= MOST_THRESHOLD:
        raise HyperframeError(
            f"The threshold is a share of a signal's range, from 0 to {MOST_THRESHOLD}, such as "
            f"{DEFAULT_THRESHOLD} for {DEFAULT_THRESHOLD:.0%}. It cannot be {threshold!r}.",
            options=["threshold"],
        )
    return float(threshold)


def idle_ends(
    frame: Hyperframe,
    threshold: float | None = None,
    within: Stretch | None = None,
    progress: Progress = no_progress,
) -> IdleEnds:
    """The stretches at the two ends of a recording, or of a part of it, in which nothing moves.

    The sample before the first movement and the one after the last are not part of them.
    """
    threshold = checked_threshold(threshold)
    start, stop = within or (frame.start_ns, frame.stop_ns)
    channels = {name: cut(ch, start, stop) for name, ch in sensors(frame.channels).items()}
    motions = _motions(channels, threshold)
    settled = _settled_ns(motions, start)
    for name, camera in channels.items():
        if shows_motion(camera):
            # Images are read only where nothing else has been seen to move.
            moving = _movements(motions, settled)
            opening = settled, min((span[0] for span in moving), default=stop)
            closing = max((span[1] for span in moving), default=start), stop
            motions += _camera_motion(name, camera, opening, closing, threshold, progress)
    covered = [span for motion in motions for span in motion.covered]
    moving = _movements(motions, settled)
    if not covered or not moving:
        return IdleEnds(never_moves=bool(covered))
    first, _, first_to_move = min(moving)
    _, last, last_to_move = max(moving, key=lambda span: span[1])
    period_ns = min(motion.period_ns for motion in motions)
    least_ns = max(_LEAST_END_NS, _LEAST_SAMPLES * period_ns)
    # A time that no signal or camera saw, as while only a lidar ran, is not known to be idle.
    seen = _merged(covered, least_ns)
    first = min(first, seen[0][1]) if seen[0][0] <= start + least_ns else start
    last = max(last, seen[-1][0]) if seen[-1][1] >= stop - least_ns else stop
    has_start = first - settled >= max(least_ns, settled - start)
    has_end = stop - last >= least_ns
    return IdleEnds(
        start=(start, first) if has_start else None,
        end=(last + 1, stop) if has_end else None,
        first_to_move=first_to_move,
        last_to_move=last_to_move,
    )


def idle_stretches(frame: Hyperframe, least: Duration = "1s") -> list[Stretch]:
    """The (start, stop) of each stretch, at least `least` long, in which no signal moves."""
    motions = _motions(sensors(frame.channels), DEFAULT_THRESHOLD)
    covered = [span for motion in motions for span in motion.covered]
    if not covered:
        return []
    moving = [span for motion in motions for span in motion.moving]
    edges = np.unique(covered + moving)
    idle = (_overlap_counts(edges, covered) > 0) & (_overlap_counts(edges, moving) == 0)
    found = [(int(edges[start]), int(edges[stop])) for start, stop in runs(idle)]
    period_ns = min(motion.period_ns for motion in motions)
    least_ns = max(limit_ns(least, "The least length") or 0, _LEAST_SAMPLES * period_ns)
    last = int(np.max(covered))
    return [(a, b + (b == last)) for a, b in found if b - a >= least_ns]


def still_stretches(
    frame: Hyperframe, least: Duration = "1s", progress: Progress = no_progress
) -> list[Stretch]:
    """The parts of the `idle_stretches` in which no camera's image moves either."""
    found = idle_stretches(frame, least)
    least_ns = limit_ns(least, "The least length") or 0
    for camera in filter(shows_motion, sensors(frame.channels).values()):
        parts = (part for stretch in found for part in _still_parts(camera, stretch, progress))
        found = [part for part in parts if _length(part) >= least_ns]
    return found


def frozen_stretches(
    frame: Hyperframe, camera: str, progress: Progress = no_progress
) -> list[Stretch]:
    """The (start, stop) of each run of images that repeat the image before the run."""
    channel = frame._channel(camera)
    times = channel.timestamps_ns
    rows = frozen_rows(channel, read_through(channel, progress).change)
    return [(int(times[start]), int(times[stop - 1]) + 1) for start, stop in rows]


def _motions(channels: dict[str, Channel], threshold: float) -> list[_Motion]:
    found = []
    for signal in read_signals(channels):
        times = signal.channel.timestamps_ns
        recorded = np.diff(times) <= _GAP_PERIODS * signal.period_ns
        covered = _spans(times, recorded & signal.known[1:] & signal.known[:-1])
        steps = signal_steps(signal, threshold)
        if threshold > DEFAULT_THRESHOLD:
            # A wider band can join two small drifts into one, and so find less rest.
            steps &= signal_steps(signal, DEFAULT_THRESHOLD)
        moving = _spans(times, steps)
        found.append(_Motion(signal.name, signal.is_command, signal.period_ns, covered, moving))
    return found


def _movements(motions: Sequence[_Motion], after_ns: int) -> list[tuple[int, int, str]]:
    """The (start, stop, channel) of each movement that lasts beyond a time."""
    return [(*span, m.name) for m in motions for span in m.moving if span[1] > after_ns]


def _camera_motion(
    name: str,
    camera: Channel,
    opening: Stretch,
    closing: Stretch,
    threshold: float,
    progress: Progress,
) -> list[_Motion]:
    """Where the image first moves in the `opening` stretch, and last moves in the `closing` one.

    The list has that one motion, or is empty if no image can be read there.
    """
    times = camera.timestamps_ns
    # The very first image is skipped, because it is often dark or left over.
    forwards = range(*times.searchsorted(opening).clip(1))
    backwards = range(*times.searchsorted(closing).clip(1))[::-1]
    moving = []
    readable = False
    for rows in (forwards, backwards):
        found = still_images(camera, rows, threshold, progress)
        readable |= found is not None
        if found and found.still < found.read:
            step = sorted(rows[found.still - 1 : found.still + 1])
            moving.append((int(times[step[0]]), int(times[step[1]])))
    period_ns = camera.timebase.cadence.period_ns
    return [_Motion(name, False, period_ns, [camera.timebase.ends], moving)] if readable else []


def _settled_ns(motions: Sequence[_Motion], start_ns: int) -> int:
    """When the robot has reached the pose that it is told to hold, or else `start_ns`.

    A follower arm snaps to its leader as a recording starts. That is no work, because the commands
    do not change.
    """
    commands = [motion for motion in motions if motion.is_command]
    spans = _merged([span for motion in motions for span in motion.moving], _LEAST_END_NS // 2)
    if not commands or not spans or spans[0][0] > start_ns + _LEAST_END_NS // 2:
        return start_ns
    settled = spans[0][1]
    commanded = any(motion.moving and motion.moving[0][0] < settled for motion in commands)
    return start_ns if commanded or settled > start_ns + _SETTLING_NS else settled


def _still_parts(camera: Channel, stretch: Stretch, progress: Progress) -> Iterator[Stretch]:
    times = camera.timestamps_ns
    start_ns = stretch[0]
    row, stop = times.searchsorted(stretch).tolist()
    while True:
        found = still_images(camera, range(row, stop), DEFAULT_THRESHOLD, progress)
        if found is None or found.still == found.read:
            yield start_ns, stretch[1]
            return
        yield start_ns, int(times[row + found.still - 1])
        row += found.read - 1
        start_ns = int(times[row])


def _length(stretch: Stretch | None) -> int:
    return stretch[1] - stretch[0] if stretch else 0


def _spans(times: Array, steps: Array) -> list[Stretch]:
    return [(start, stop) for start, stop in times[runs(steps)].tolist()]


def _merged(spans: list[Stretch], slack_ns: int) -> list[Stretch]:
    """The spans in order, joined where no more than `slack_ns` lies between them."""
    joined: list[Stretch] = []
    for start, stop in sorted(spans):
        if joined and start <= joined[-1][1] + slack_ns:
            joined[-1] = joined[-1][0], max(joined[-1][1], stop)
        else:
            joined.append((start, stop))
    return joined


def _overlap_counts(edges: Array, spans: list[Stretch]) -> Array:
    """How many of the spans cover each interval between consecutive edges."""
    starts, stops = np.sort(np.array(spans, np.int64).reshape(-1, 2), axis=0).T
    depth: Array = starts.searchsorted(edges[:-1], "right") - stops.searchsorted(
        edges[:-1], "right"
    )
    return depth
