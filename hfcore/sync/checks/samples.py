"""Checks that need to read the samples. The samples are read a few at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from hfcore.errors import CancelledError, HyperframeError, Progress, some_of
from hfcore.model import imaging
from hfcore.model.channel import Channel, is_table
from hfcore.model.finding import Finding
from hfcore.sync.checks.frozen_columns import RepeatFinder
from hfcore.sync.checks.timestamps import is_measured
from hfcore.timing.matching import runs
from hfcore.timing.units import SECOND, Array, counted, span_text

_VALUES_AT_ONCE = 2**20
_VALUES_COMPARED = 20_000
"""About how many values of an image or scan are compared with the previous one."""
_LEAST_FROZEN_NS = SECOND // 5


@dataclass(eq=False)
class SampleFacts:
    """A few facts about each sample of a channel."""

    unreadable: Array
    not_numbers: Array
    change: Array
    """The size of the change from the previous sample; NaN where it is unknown."""
    empty_columns: list[str] = field(default_factory=list)
    repeats: RepeatFinder | None = None
    shapes: Counter[tuple[int, ...]] = field(default_factory=Counter)
    first_of_shape: dict[tuple[int, ...], int] = field(default_factory=dict)


def read_through(channel: Channel, progress: Progress) -> SampleFacts:
    count = len(channel)
    facts = SampleFacts(np.zeros(count, bool), np.zeros(count, bool), np.full(count, np.nan, "f4"))
    read = _read_table if is_table(channel) and not channel.samples.large else _read_each
    read(channel, facts, lambda done: progress(done, count))
    if channel._matched:
        # Rows that alignment left empty are reported by alignment, not here.
        facts.unreadable &= channel._matched.valid
        facts.not_numbers &= channel._matched.valid
    return facts


def _read_table(channel: Channel, facts: SampleFacts, reached: Callable[[int], None]) -> None:
    width = int(np.prod(channel.shape[1:]))  # type: ignore[arg-type]
    size = _VALUES_AT_ONCE // max(width, 1)
    # NaNs are counted for each column, because an always-empty column is not a fault of any row.
    holes: dict[int, Array] = {}
    facts.repeats = RepeatFinder(channel, width)
    for start in range(0, len(channel) if width else 0, size):
        reached(start)
        low, stop = max(start - 1, 0), min(start + size, len(channel))
        try:
            table = channel.samples.take(slice(low, stop)).array().reshape(stop - low, width)
        except (HyperframeError, OSError):
            facts.unreadable[start:stop] = True
            continue
        facts.repeats.add(low, table)
        finite = np.isfinite(table)
        for column in np.flatnonzero(~finite.all(axis=0)).tolist():
            holes.setdefault(column, np.zeros(len(channel), bool))[low:stop] = ~finite[:, column]
        steps = np.abs(np.diff(np.where(finite, table, 0).astype(float), axis=0)).sum(axis=1)
        known = np.count_nonzero(finite, axis=1) > 0
        facts.change[low + 1 : stop] = np.where(known[1:] & known[:-1], steps.clip(0, 1e30), np.nan)
    for column, rows in sorted(holes.items()):
        if rows.all() and width == len(channel.columns):
            facts.empty_columns.append(channel.columns[column])
        else:
            facts.not_numbers |= rows


def _read_each(channel: Channel, facts: SampleFacts, reached: Callable[[int], None]) -> None:
    before = None
    for row in range(len(channel)):
        reached(row)
        try:
            sample = channel.samples.read(row)
        except CancelledError:
            raise
        except (HyperframeError, OSError):
            facts.unreadable[row], before = True, None
            continue
        if not isinstance(sample, np.ndarray) or sample.dtype.kind not in "biuf" or not sample.size:
            before = None
            continue
        if channel.kind == "image":
            shape = imaging.plain(sample).shape
            facts.shapes[shape] += 1
            facts.first_of_shape.setdefault(shape, row)
        if sample.dtype.kind == "f":
            # Depth images and point clouds mark "no return" with NaN, so only an all-NaN sample is
            # a fault.
            finite = np.isfinite(sample)
            facts.not_numbers[row] = not (finite.all() if is_table(channel) else finite.any())
        values = sample.reshape(-1)[:: (sample.size // _VALUES_COMPARED) | 1].astype(float)
        values = np.nan_to_num(values).clip(-1e30, 1e30)
        if before is not None and before.shape == values.shape:
            facts.change[row] = np.abs(values - before).mean()
        before = values


def frozen_rows(channel: Channel, change: Array) -> Array:
    """The (start, stop) rows of each run of samples that repeat the sample before the run."""
    times, moved = channel.timestamps_ns, change[change > 0]
    usual = float(np.median(moved)) if len(moved) else 0.0
    # A frozen sensor resumes with a jump, which distinguishes it from a scene or a robot at rest.
    jumps = np.append(change > 2.5 * usual, False)
    same, nearly = runs(change == 0), runs(change <= 0.05 * usual)
    if is_table(channel):
        # A working accelerometer is always noisy. A signal that often repeats its value is held on
        # purpose, and is not frozen.
        noisy = "accel" in channel.groups and "position" not in channel.groups
        entry = change[same[:, 0] - 1]
        stuck = jumps[same[:, 1]] & (entry > 0.1 * usual) & (entry < 5 * usual)
        found = same[noisy | stuck] if len(same) <= 1 + len(times) / 200 else same[:0]
        least = 8
    else:
        # Lossy video does not repeat an image exactly.
        nearly = nearly[jumps[nearly[:, 1]]]
        mask = change == 0
        for start, stop in nearly.tolist():
            mask[start:stop] = True
        found = runs(mask)
        least = 3
    lasting = times[found[:, 1] - 1] - times[found[:, 0] - 1] >= _LEAST_FROZEN_NS
    frozen: Array = found[lasting & (found[:, 1] - found[:, 0] >= least)]
    return frozen


def sample_findings(name: str, channel: Channel, progress: Progress) -> Iterator[Finding]:
    facts, times = read_through(channel, progress), channel.timestamps_ns

    def found(kind: str, severity: str, rows: Array, text: str) -> Finding:
        """A finding located on the longest of the (start, stop) `rows`."""
        start, stop = rows[np.argmax(rows[:, 1] - rows[:, 0])]
        places = f", in {len(rows):,} places" if len(rows) > 1 else ""
        ends = int(times[start]), int(times[stop - 1]) + 1
        return Finding(kind, severity, name, *ends, f"{name} {text}{places}.")

    if count := int(facts.unreadable.sum()):
        text = f"has {counted(count, 'sample')} that cannot be read"
        yield replace(found("unreadable", "error", runs(facts.unreadable), text), count=count)
    if count := int(facts.not_numbers.sum()):
        text = f"has NaN or infinity in {count:,} of its {counted(len(channel), 'sample')}"
        yield replace(found("nan", "warning", runs(facts.not_numbers), text), count=count)
    if empty := facts.empty_columns:
        listed = some_of(empty, 4)
        severity = "warning" if len(empty) == len(channel.columns) else "note"
        message = f"{name} has only NaN in {listed}."
        yield Finding(
            "nan", severity, name, None, None, message, code="empty_columns", count=len(empty)
        )
    if len(facts.shapes) > 1:
        (usual, most), (odd, _) = facts.shapes.most_common(2)
        others, row = counted(facts.shapes.total() - most, "image"), facts.first_of_shape[odd]
        text = f"has {others} unlike the usual {_size(usual)}, such as {_size(odd)}"
        yield found("shape", "warning", np.array([[row, row + 1]]), text)
    if is_measured(name, channel) and not channel._matched:
        rows, what = _frozen(channel, facts)
        if len(rows):
            length = int((times[rows[:, 1] - 1] - times[rows[:, 0] - 1]).sum())
            yield found("frozen", "warning", rows, f"repeats one {what} for {span_text(length)}")


def _frozen(channel: Channel, facts: SampleFacts) -> tuple[Array, str]:
    """The (start, stop) rows in which a channel or some of its columns are frozen, and a noun."""
    whole = np.zeros(len(channel), bool)
    for start, stop in frozen_rows(channel, facts.change).tolist():
        whole[start:stop] = True
    frozen = whole.copy()
    columns: dict[int, None] = {}
    for column, start, stop in facts.repeats.frozen() if facts.repeats else ():
        frozen[start:stop] = True
        if not whole[start:stop].any() and facts.change[start:stop].any():
            columns[column] = None
    if columns and len(channel.shape) == 2:
        return runs(frozen), f"value of {some_of([channel.columns[at] for at in columns], 4)}"
    return runs(frozen), {"image": "image", "points": "scan"}.get(channel.kind, "reading")


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}×{shape[0]}" + (" grey" if len(shape) == 2 else "")
