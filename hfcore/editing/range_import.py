"""Put the ranges of a label file on the recording's timeline, whichever clock they are in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from hfcore.editing.label_numbers import add_numbered_ranges
from hfcore.editing.label_tasks import range_tasks, take_report
from hfcore.errors import HyperframeError
from hfcore.labelformats.base import ALREADY_PRESENT, OUTSIDE, Labels
from hfcore.model.annotations.ranges import LABEL, Span
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import main_channel, sensors
from hfcore.model.timebase import Timebase
from hfcore.timing.clocks import Correction
from hfcore.timing.units import Array, counted

_FROM_START = "Its times were counted from the recording's start."
_NO_TEXT = "unnamed"
_MAX_STRETCHES = 100
"""How many stretches between clock resets are searched, longest first. Real logs have a few."""

Reading = tuple[Array, list[str]]
"""One way to read the times: each range's (start, stop) on the timeline, and what to tell users."""


def place_ranges(frame: Hyperframe, channel: str | None, labels: Labels) -> list[Span]:
    """The ranges that are new to `frame`. What is left out or assumed is noted in `labels`."""
    if channel is not None:
        frame._channel(channel)
    tasks = range_tasks(frame, labels, channel)
    titles: dict[str | None, set[str]] = {}
    for task, name, _ in tasks:
        titles.setdefault(name, set()).add(task.title)
    placed: list[Span] = []
    earlier: set[Span] = set()
    for task, name, file in tasks:
        # Where several channels have a task, each one's ranges are for that channel alone.
        owner = name if len(titles) > 1 else channel
        anchor = add_numbered_ranges(frame, name, task) if task.numbered_ranges else name
        spans = _placed(frame, owner, task, anchor, file) if task.ranges else []
        if len(titles[name]) > 1:
            spans = [replace(s, tier=f"{task.title}: {s.tier}".removesuffix(": ")) for s in spans]
            labels.notes.append("Tiers are named by observation, as a video has several of them.")
        # An event that runs from one video of a playlist into the next is in both their tasks.
        placed += [span for span in spans if span not in earlier]
        earlier.update(spans)
        take_report(labels, task)
    if not placed and labels.skipped[OUTSIDE] and not any(task.shapes for task, _, _ in tasks):
        raise HyperframeError(
            "None of its ranges lies within the recording. Check its times' unit."
        )
    if unnamed := sum(not span.label for span in placed):
        placed = [replace(span, label=span.label or span.tier or _NO_TEXT) for span in placed]
        labels.notes.append(
            f"{counted(unnamed, 'range')} without text got the tier's name, or else {_NO_TEXT!r}."
        )
    new = _new_spans(frame, placed, max(task.resolution_ns for task, _, _ in tasks))
    labels.skipped[ALREADY_PRESENT] += len(placed) - len(new)
    return new


def _new_spans(frame: Hyperframe, spans: list[Span], resolution_ns: int) -> list[Span]:
    """The spans that the recording lacks, as far as times that the file rounded can tell."""
    known: dict[tuple[str, str, int], list[Span]] = {}
    for old in frame.context.spans:
        if old.kind == LABEL:
            known.setdefault((old.tier, old.label, old.start_ns // resolution_ns), []).append(old)

    def is_known(span: Span) -> bool:
        step = span.start_ns // resolution_ns
        near = (known.get((span.tier, span.label, at), ()) for at in (step - 1, step, step + 1))
        return any(
            max(abs(old.start_ns - span.start_ns), abs(old.stop_ns - span.stop_ns)) < resolution_ns
            and (old.channel == span.channel or (resolution_ns > 1 and span.channel is None))
            for old in chain.from_iterable(near)
        )

    return [span for span in spans if not is_known(span)]


def _placed(
    frame: Hyperframe, channel: str | None, labels: Labels, anchor: str | None, file: str
) -> list[Span]:
    """One task's ranges on the timeline. `anchor` is the channel that it knows as `file`."""
    groups = _by_channel(frame, channel, labels)
    start_ns, stop_ns = frame.start_ns, frame.stop_ns

    def within(reading: Reading) -> Array:
        return np.flatnonzero((reading[0][:, 1] > start_ns) & (reading[0][:, 0] < stop_ns))

    placed: dict[int, Span] = {}
    for (episode, name), numbers in groups.items():
        ranges = [labels.ranges[number] for number in numbers]
        ends = np.array([(span.start_ns, span.stop_ns) for span in ranges], np.int64)
        readings: Iterable[Reading] = _readings(frame, name, episode, ends, labels)
        if labels.media_starts is not None:
            played = _as_played(frame, ends, labels.media_starts, anchor, file)
            readings = [played] if labels.from_start else chain([played], readings)
        best = max(readings, key=lambda reading: len(within(reading)))
        rows = within(best)
        labels.notes += best[1] if len(rows) else []
        for row, (start, stop) in zip(rows.tolist(), best[0][rows].tolist(), strict=True):
            instant = ranges[row].stop_ns == ranges[row].start_ns + 1
            stop = start + 1 if instant else max(stop, start + 1)
            placed[numbers[row]] = replace(ranges[row], start_ns=start, stop_ns=stop, channel=name)
    labels.skipped[OUTSIDE] += sum(map(len, groups.values())) - len(placed)
    return [placed[number] for number in sorted(placed)]


def _as_played(
    frame: Hyperframe, ends: Array, starts: dict[str, int], anchor: str | None, file: str
) -> Reading:
    """Times in a media player count from the first sample of the channel that it played."""
    ends = ends - starts.get(file, next(iter(starts.values()), 0))
    if anchor is None:
        return ends + frame.start_ns, [_FROM_START]
    timebase = frame.channels[anchor].timebase
    notes = [_corrected_note(anchor)] if timebase.correction else []
    return _corrected(ends + _first_ns(timebase), timebase), notes


def _first_ns(timebase: Timebase) -> int:
    return int(timebase.take(slice(1)).uncorrected_ns[0])


def time_into_video(ends: Array, timebase: Timebase) -> Array:
    """Times on the timeline, as a player of the channel's own file shows them."""
    return _uncorrected(ends, timebase.correction, timebase.first_ns) - _first_ns(timebase)


def _by_channel(
    frame: Hyperframe, channel: str | None, labels: Labels
) -> dict[tuple[str, str | None], list[int]]:
    """The numbers of this episode's ranges, by their episode's name in the file and channel."""
    episode = frame.context.episode
    groups: dict[tuple[str, str | None], list[int]] = {}
    unknown = set()
    for number, (span, named) in enumerate(zip(labels.ranges, labels.episodes, strict=True)):
        if episode and named and named not in (episode, episode.rpartition("_")[2]):
            labels.skipped["ranges of other episodes"] += 1
        elif span.channel in frame.channels:
            groups.setdefault((named, span.channel), []).append(number)
        else:
            unknown |= {span.channel} if span.channel else set()
            groups.setdefault((named, channel), []).append(number)
    if not groups:
        raise HyperframeError(
            f"None of its ranges is for {episode}. Choose another --episode.", options=["episode"]
        )
    if unknown:
        labels.notes.append(
            f"The recording has no channel {', '.join(sorted(unknown))}, so those ranges are for "
            f"{channel or 'all channels'}."
        )
    return groups


def _readings(
    frame: Hyperframe, name: str | None, episode: str, ends: Array, labels: Labels
) -> Iterator[Reading]:
    """The ways to read the times of one channel's ranges, likeliest first."""
    clocks = {n: channel.timebase for n, channel in sensors(frame.channels).items() if len(channel)}
    anchor = name if name in clocks else main_channel(frame.channels)
    if anchor is None:
        yield ends, []
        return
    own = clocks[anchor]
    shared = all(timebase.correction == own.correction for timebase in clocks.values())
    if labels.corrections is not None and not labels.from_start:
        # Our own export has the timeline's times, with the corrections of that day.
        then = labels.corrections.get(episode, {anchor: own.correction}).get(anchor, Correction())
        if then != own.correction:
            note = f"Its times were moved by the change in {anchor}'s clock since the export."
            yield _corrected(_uncorrected(ends, then, own.first_ns), own), [note]
        yield ends, []
    if not labels.from_start:
        if name or shared:
            yield _on_own_clock(ends, anchor, own)
        yield (
            ends,
            ["Its times were taken as corrected already."] if name and own.correction else [],
        )
        for other in [] if name else dict.fromkeys([anchor, *clocks]):
            yield _on_own_clock(ends, other, clocks[other])
    if name and own.correction:
        start_ns = min(map(_first_ns, clocks.values()))
        yield _corrected(ends + start_ns, own), [_FROM_START, _corrected_note(anchor)]
    yield ends + frame.start_ns, [_FROM_START]


def _corrected_note(name: str) -> str:
    return f"Its times were taken as {name}'s own, and follow that clock's correction."


def _corrected(ends: Array, timebase: Timebase) -> Array:
    return timebase.correction.apply(ends, timebase.first_ns)


def _uncorrected(ends: Array, correction: Correction, first_ns: int) -> Array:
    elapsed = ends - correction.offset_ns - first_ns
    drift = correction.drift_ppm * 1e-6
    return np.asarray(first_ns + elapsed - np.rint(elapsed * drift / (1 + drift)).astype(np.int64))


def _on_own_clock(ends: Array, name: str, timebase: Timebase) -> Reading:
    """Move times as a channel's source has them to where the timeline shows those samples."""
    shifts = np.zeros_like(ends)
    matches = np.zeros_like(ends)
    for low, high, shift in _stretches(timebase):
        found = (low <= ends) & (ends <= high)
        shifts[found & (matches == 0)] = shift
        matches += found
    # An end that lies between two stretches goes with the range's other end.
    shifts = np.where(matches > 0, shifts, shifts[:, ::-1])
    notes = [_corrected_note(name)] if timebase.correction or shifts.any() else []
    if (matches > 1).any():
        notes.append(f"{name}'s clock was reset, so some times occur twice. The first was taken.")
    return _corrected(ends + shifts, timebase), notes


def _stretches(timebase: Timebase) -> list[tuple[int, int, int]]:
    """The first and last source time of each stretch that was moved as a whole, and by how much."""
    if timebase.raw is None:
        return []
    raw = timebase.raw
    shifts, firsts, counts = np.unique(
        timebase.uncorrected_ns - raw, return_index=True, return_counts=True
    )
    longest = np.argsort(-counts, kind="stable")[:_MAX_STRETCHES]
    found = []
    for at in sorted(longest[counts[longest] > 1], key=firsts.__getitem__):
        times = raw[timebase.uncorrected_ns - raw == shifts[at]]
        found.append((int(times.min()), int(times.max()), int(shifts[at])))
    return found
