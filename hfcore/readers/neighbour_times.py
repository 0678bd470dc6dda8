"""Timing a folder's images, videos and poses by the timestamps in a neighbouring file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hfcore.model.channel import Channel, with_timebase
from hfcore.model.columns import words
from hfcore.model.finding import NO_TIME, Finding, unreadable
from hfcore.model.frame import Hyperframe, build
from hfcore.model.samples import as_array
from hfcore.model.timebase import Timebase
from hfcore.readers.arrays import reader as arrays
from hfcore.readers.base import Options
from hfcore.readers.infer_time import NO_TIME_COLUMN, is_counter_name
from hfcore.readers.infer_unit import CAMERA
from hfcore.readers.time_lists import LISTED_TIMES, TimeList, fits
from hfcore.readers.video import reader as video
from hfcore.timing.units import SECOND, Array

_FEWEST_SAMPLES = 5
"""Smaller counts are too often equal by chance."""


@dataclass(frozen=True, eq=False)
class _Candidate:
    path: Path
    label: str
    """The file's name, and that of the array if it has several."""
    times_ns: Array
    per_frame: bool
    """Whether it is plainly about frames: it has nothing but times, or it has frame numbers."""
    inertial: bool = False


def _candidates(path: Path, frame: Hyperframe, options: Options) -> Iterator[_Candidate]:
    if arrays.READER.detect(path):
        for name, times_ns in arrays.timestamps_in(path, options).items():
            yield _Candidate(path, f"{path.name}: {name}", times_ns, False)
        return
    listed = any(found.code == LISTED_TIMES for found in frame.context.findings)
    for name, channel in frame.channels.items():
        is_table = frame.metadata["format"] == "table" and channel.kind == "signal"
        if channel.timebase.rate is None and (is_table or (listed and channel.kind != "signal")):
            timebase = channel.timebase
            times_ns = timebase.uncorrected_ns[np.argsort(as_array(timebase.positions))]
            numbered = any(map(is_counter_name, channel.columns)) or not is_table
            inertial = not channel.groups.keys().isdisjoint(("gyro", "accel"))
            label = path.name if name == path.stem or not is_table else name
            yield _Candidate(path, label, times_ns, numbered, inertial)


def _has_only_times(frame: Hyperframe) -> bool:
    """A table without measurements has only frame numbers, or the count of its rows."""
    channels = frame.channels.values()
    return all(c.kind == "signal" and all(map(is_counter_name, c.columns)) for c in channels)


def lacks_time(frame: Hyperframe) -> bool:
    return any(found.code == NO_TIME for found in frame.context.findings)


def _borrower(frame: Hyperframe) -> Channel | None:
    """The channel of a video that has only its player's times, or of a sensor that has none."""
    channel = next(iter(frame.channels.values()))
    if frame.metadata["format"] == "video":
        return channel if channel.kind == "image" and "times_from" not in frame.metadata else None
    alike = all(len(other) == len(channel) for other in frame.channels.values())
    return channel if alike and lacks_time(frame) else None


def _names(candidate: _Candidate, path: Path) -> bool:
    """Whether a list's name has the sensor's in it, as `10000001_capture` has `10000001`."""
    stem = path.parent.name if path.stem == "data" else path.stem
    return bool(re.search(rf"\b{' '.join(words(stem)) or '-'}\b", " ".join(words(candidate.label))))


def _suits(candidate: _Candidate, path: Path, channel: Channel) -> bool:
    """Whether times of the right count may be this channel's, or are so only by chance."""
    if candidate.per_frame:
        return True
    if channel.kind == "signal":
        return not channel.groups.keys().isdisjoint(("position", "orientation"))
    too_slow = np.median(np.diff(candidate.times_ns)) > SECOND / CAMERA.low
    if path.is_file() and (candidate.inertial or (too_slow and not _names(candidate, path))):
        return False
    # A table that already runs beside a video would only hide the offset between the two.
    own, other = channel.timestamps_ns, candidate.times_ns[: len(channel)]
    span = own[-1] - own[0]
    beside = abs(other[0] - own[0]) < span and abs(other[-1] - other[0] - span) < 0.02 * span
    return not (path.is_file() and beside)


def _choose(path: Path, channel: Channel, candidates: list[_Candidate]) -> list[_Candidate]:
    """The best lists for a channel, the earliest first: an image is taken before it is stored."""

    def rank(candidate: _Candidate) -> tuple[bool, ...]:
        exact = len(candidate.times_ns) == len(channel)
        beside = candidate.path.parent == path.parent
        return _names(candidate, path), candidate.per_frame, exact, beside

    fitting = [c for c in candidates if c.path != path and fits(len(c.times_ns), len(channel))]
    fitting = [c for c in fitting if _suits(c, path, channel)]
    best = max(map(rank, fitting), default=None)
    return sorted((c for c in fitting if rank(c) == best), key=lambda c: int(c.times_ns[0]))


def _disagree(best: list[_Candidate]) -> bool:
    """Whether lists from several files differ by more than a step, so that the choice matters."""
    first = best[0]
    step = np.median(np.diff(first.times_ns))
    others = (c for c in best if c.path != first.path)
    return any(np.abs(c.times_ns - first.times_ns).max() > step for c in others)


def _retimed(path: Path, frame: Hyperframe, times: TimeList, options: Options) -> Hyperframe:
    if frame.metadata["format"] == "video":
        return video.read_video(path, options, times)
    name, first = next(iter(frame.channels.items()))
    timebase = Timebase.from_source(times.times_ns[: len(first)], None)
    order = slice(None) if isinstance(timebase.positions, range) else timebase.positions
    channels = {n: with_timebase(c._take(order), timebase) for n, c in frame.channels.items()}
    findings = [found for found in frame.context.findings if found.code != NO_TIME]
    context = replace(frame.context, findings=(*findings, times.finding(name, len(first))))
    return build(channels, frame.metadata | {"times_from": times.path.name}, context)


def with_neighbours_times(
    frames: Mapping[Path, Hyperframe], options: Options
) -> tuple[dict[Path, Hyperframe], list[Finding]]:
    """Give each sensor that needs them the times of a neighbour with as many, or with one more."""
    borrowers = {
        path: channel
        for path, frame in frames.items()
        if (channel := _borrower(frame)) is not None
        and len(channel) >= _FEWEST_SAMPLES
        and not arrays.READER.detect(path)
    }
    result, findings = dict(frames), []
    if not borrowers or options.time_column == NO_TIME_COLUMN:
        return result, []
    candidates = [c for path, frame in frames.items() for c in _candidates(path, frame, options)]
    named_for = {c: {path for path in borrowers if _names(c, path)} for c in candidates}
    for path, channel in borrowers.items():
        best = _choose(path, channel, [c for c in candidates if path in (named_for[c] or {path})])
        if best and _disagree(best):
            lists = " and ".join(candidate.label for candidate in best[:2])
            message = (
                f"{lists} could each be the times of {path.name}, so neither is used. "
                f"Name the right one {path.stem}_timestamps."
            )
            findings.append(unreadable(None, message, code="unclear_times"))
        elif best:
            times = TimeList(best[0].path, best[0].times_ns, best[0].label)
            result[path] = _retimed(path, frames[path], times, options)
            if _has_only_times(frames[times.path]):
                result.pop(times.path, None)
    return result, findings
