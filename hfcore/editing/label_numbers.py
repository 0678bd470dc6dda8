"""Turn a labelling tool's own frame numbers and unitless times into the recording's."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.labelformats.base import OUTSIDE, Labels, NumberedRange, Shape
from hfcore.labelformats.range_tables import add_range
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import main_channel
from hfcore.model.timebase import Timebase
from hfcore.timing.units import LIMIT_NS, SECOND, UNIT_NS

_ROUNDING_NS = 10**6
"""Video containers round timestamps by up to a millisecond."""
_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_ROWS = "row numbers"


def on_camera_frames(labels: Labels, timebase: Timebase) -> Labels:
    """The labels with the camera's frame numbers, and with held tracks drawn out to its end.

    Label Studio counts frames at the rate that its project sets, whatever the video's own is.
    """
    if not labels.held or not len(timebase):
        return labels
    times = timebase.uncorrected_ns - timebase.uncorrected_ns[0]
    period_ns = timebase.cadence.period_ns
    rate = labels.rate
    # Its count of frames is the duration times the rate, which may round to one more or less.
    if labels.length is not None and abs(labels.length - len(times)) <= 1:
        rate = None

    def row_of(frame: int) -> int:
        if not rate:
            return frame
        time_ns = frame * SECOND / rate + _ROUNDING_NS
        if time_ns >= times[-1] + period_ns:
            return max(len(times), int(time_ns // max(period_ns, 1)))
        return int(np.searchsorted(times, time_ns, "right")) - 1

    tracks: dict[object, dict[int, Shape]] = {}
    for shape in sorted(labels.shapes, key=lambda shape: shape.image):
        row = row_of(int(shape.image))
        tracks.setdefault((shape.track, shape.label), {})[row] = replace(shape, image=row)
    if rate and any(row_of(int(shape.image)) != shape.image for shape in labels.shapes):
        labels.notes.append(
            f"Its frames were counted at {rate:.4g} Hz, and were matched to the video by time."
        )
    last = len(times) - 1
    for shapes in tracks.values():
        row = max(shapes)
        if row < last and not shapes[row].ends:
            shapes[last] = replace(shapes[row], image=last)
    length = labels.length and row_of(labels.length)
    return replace(
        labels,
        shapes=[shape for shapes in tracks.values() for shape in shapes.values()],
        length=None if length and abs(length - len(times)) <= 1 else length,
    )


def add_numbered_ranges(frame: Hyperframe, name: str | None, task: Labels) -> str | None:
    """Add the task's numbered ranges to its timed ones. Returns the channel that they follow."""
    name = name or main_channel(frame.channels)
    if name is None:
        return None
    channel = frame.channels[name]
    times = channel.timebase.uncorrected_ns
    if task.numbered_ranges[0].in_frames:
        if channel.kind != "image":
            raise HyperframeError(f"Its ranges are in frames, and {name} is not a camera.")
        task.notes.append(f"Its ranges' frames were taken to be {name}'s own.")
        edges = np.append(times, times[-1] + max(channel.timebase.cadence.period_ns, 1)) - times[0]
        for item in task.numbered_ranges:
            start, stop = (edges[min(max(int(n), 0), len(times))] for n in (item.start, item.stop))
            if item.start >= len(times):
                task.skipped[OUTSIDE] += 1
            else:
                add_range(task, int(start), int(stop), item.label, item.tier)
        return name
    readings = {
        _UNIT_NAMES[unit]: [_scaled(item, UNIT_NS[unit]) for item in task.numbered_ranges]
        for unit in _UNIT_NAMES
    }
    numbers = [n for item in task.numbered_ranges for n in (item.start, item.stop)]
    if all(n == int(n) and 0 <= n < len(times) for n in numbers):
        rows = [(int(times[int(r.start)]), int(times[int(r.stop)])) for r in task.numbered_ranges]
        # Label Studio numbers the rows of a table that has no column of times.
        has_times = channel.timebase.rate is None
        readings = readings | {_ROWS: rows} if has_times else {_ROWS: rows} | readings
    period_ns = channel.timebase.cadence.period_ns

    def fits(start: int, stop: int) -> bool:
        inside = int(times[0]) - period_ns <= start <= stop <= int(times[-1]) + period_ns
        return inside and (start == stop or 2 * (stop - start) >= period_ns)

    unit = max(readings, key=lambda unit: sum(fits(*ends) for ends in readings[unit]))
    task.notes.append(f"Its times were read as {unit}.")
    for item, (start, stop) in zip(task.numbered_ranges, readings[unit], strict=True):
        if max(abs(start), abs(stop)) > LIMIT_NS:
            task.skipped[OUTSIDE] += 1
        else:
            add_range(task, start, stop, item.label, item.tier)
    return name


def _scaled(item: NumberedRange, unit_ns: int) -> tuple[int, int]:
    return round(item.start * unit_ns), round(item.stop * unit_ns)
