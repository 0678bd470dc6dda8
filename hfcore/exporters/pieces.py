"""Turn a plan into the aligned, checked and resized frames that a format writes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hfcore.exporters.plan import UNREADABLE, UNREADABLE_SCAN, Plan
from hfcore.exporters.resizing import resize_camera
from hfcore.model import calibration, imaging
from hfcore.model.aligned import aligned
from hfcore.model.aligned_rows import AlignedRows
from hfcore.model.annotations.ranges import RangeClass, Span
from hfcore.model.channel import Channel, assemble
from hfcore.model.edited import apply_edits, detach, free_name
from hfcore.model.finding import NO_TIME
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import owner_of, sensors
from hfcore.model.labels import Labelled, class_names, labelled
from hfcore.model.layout import describe
from hfcore.model.resolved_ranges import ResolvedRanges
from hfcore.model.samples import ArraySamples, as_array
from hfcore.readers.stated import stated_rate
from hfcore.timing.intervals import touched
from hfcore.timing.units import SECOND, Array

LABEL_COLUMN = "label/"
_LAYOUT_FACTS = (
    "codebase_version", "chunks_size", "data_files_size_in_mb", "video_files_size_in_mb", "splits",
    "data_path", "video_path", "episode_index", "tasks", "length", "total", "num_samples",
    "source_episode",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Piece:
    """One episode of the output."""

    name: str
    frame: Hyperframe
    period_ns: int
    validation: Array
    """Which rows are for validation."""
    starts: Array
    """Which rows follow a gap."""
    sizes: dict[str, Array]
    """Each camera's (width, height) on each row."""
    usable: dict[str, Array]
    source: Hyperframe
    """The recording or episode that this piece was cut from."""

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def times_ns(self) -> Array:
        return next(iter(sensors(self.frame.channels).values())).timestamps_ns

    def part(self, rows: slice, suffix: str) -> Piece:
        frame = self.frame._derive(
            {n: ch._take(rows) for n, ch in sensors(self.frame.channels).items()}
        )
        sizes, usable = ({n: a[rows] for n, a in by.items()} for by in (self.sizes, self.usable))
        name = f"{self.name or 'part'}.{suffix}"
        flags = self.validation[rows], self.starts[rows]
        return Piece(name, frame, self.period_ns, *flags, sizes, usable, self.source)

    @property
    def rate_is_known(self) -> bool:
        """False where the source has no time, and its reader counted a step as a second."""
        return not any(finding.code == NO_TIME for finding in self.source.context.findings)

    def source_positions(self, name: str) -> Array:
        """For each row, the position of that channel's sample in its file; -1 if it has none."""
        rows = self.frame.channels[name].source_index
        positions = as_array(self.source.channels[name].timebase.positions)
        return np.where(rows < 0, -1, positions[rows])

    def attributes(self, given: Any) -> dict[str, Any]:
        """The source's attributes that are still true of the exported frames."""

        def holds(key: str, value: Any) -> bool:
            rate = stated_rate([(key, value)])
            same = not rate or abs(rate * self.period_ns / SECOND - 1) < 0.02
            return same and key not in _LAYOUT_FACTS and not key.startswith("total_")

        listed = given.items() if isinstance(given, dict) else ()
        return {key: value for key, value in listed if holds(key, value)}

    def label_columns_by_class(self) -> dict[RangeClass, Array]:
        channels = self.frame.channels.values()
        return {_class_of(ch): ch.to_numpy() for ch in channels if is_label_column(ch)}

    def label_columns(self, separator: str = "/") -> dict[str, Array]:
        """By name. In the name of a label on a tier, `separator` follows the tier."""
        columns = self.label_columns_by_class()
        return {name: columns[item] for item, name in class_names(columns, separator).items()}

    def sensors(self) -> dict[str, Channel]:
        return {n: ch for n, ch in sensors(self.frame.channels).items() if not is_label_column(ch)}


def is_label_column(channel: Channel) -> bool:
    return channel.metadata.get("role") == "label" and "label" in channel.metadata


def _class_of(column: Channel) -> RangeClass:
    return RangeClass(column.metadata.get("tier", ""), column.metadata["label"])


def inspect(plan: Plan, tick: Callable[[float], None]) -> dict[str, Array]:
    """Read every image and scan once, and mark frames with a damaged sample as incomplete.

    Returns, for each such channel and frame, the sample's (width, height); zeros if it has none.
    """
    heavy = plan.images_and_scans
    sizes = {name: np.zeros((len(plan.why), 2), np.int32) for name in heavy}
    sources, rows = {name: plan.source_rows(name) for name in heavy}, plan.rows.tolist()
    last = dict.fromkeys(heavy, (-1, (0, 0)))
    if not heavy:
        rows = []
    for row in rows:
        for name in heavy:
            index = int(sources[name][row])
            if index != last[name][0]:
                sample = plan.frame.channels[name][index] if index >= 0 else None
                is_image = sample is not None and plan.frame.channels[name].kind == "image"
                size = imaging.size_of(sample.shape) if is_image and sample is not None else None
                last[name] = index, size or ((0, 0) if sample is None else (1, 1))
            sizes[name][row] = last[name][1]
        tick(1)
    for name in heavy:
        broken = (sizes[name][:, 0] == 0) & (sources[name] >= 0)
        if plan.required(name):
            plan.lack(broken, f"with an unreadable sample of {name}")
        if name in plan.usable:
            plan.usable[name] &= ~broken
    if plan.usable:  # Even a format that keeps incomplete frames has nothing to write for these.
        reason = UNREADABLE_SCAN if plan.needs.cuboids else UNREADABLE
        plan.drop(~np.any(list(plan.usable.values()), axis=0), reason)
    return sizes


def make_pieces(
    plan: Plan, name: str, parts: list[Array], sizes: dict[str, Array], labels: list[RangeClass]
) -> Iterator[Piece]:
    """A piece for each of `parts`, which are rows of the plan."""
    source, times = plan.frame, plan.coverage.times_ns
    # The pieces get their channel of labels from the edits.
    unlabelled = {n: ch for n, ch in source.channels.items() if n != source.context.labels_channel}
    whole = aligned(source._derive(unlabelled), plan.coverage, unused=plan.why != 0)
    for camera, size in sizes.items():
        _mark_unreadable(whole, camera, size[:, 0] > 0)
    after_gap = np.zeros(len(times), bool)
    after_gap[[rows[0] for rows in plan.stretches()]] = True
    columns = _label_columns(times[np.concatenate(parts)], labelled(source), labels)
    spans = _spans_by_part(source.context.spans, times, parts)
    done = 0
    for number, rows in enumerate(parts):
        channels = {n: ch._take(rows) for n, ch in whole.channels.items()}
        bare, edits = detach(
            whole._derive(channels, ranges=ResolvedRanges(spans=tuple(spans[number])))
        )
        for sensor, channel in bare.channels.items():
            if calibration.varies(channel):
                bare.channels[sensor] = _with_own_calibrations(channel, source.channels[sensor])
        image_sizes = {n: s[rows] for n, s in sizes.items() if bare.channels[n].kind == "image"}
        tracks = dict(edits.tracks)
        if plan.recipe.size is not None:
            for camera, old in image_sizes.items():
                image_sizes[camera] = resize_camera(bare, tracks, camera, old, plan.recipe)
        timebase = next(iter(sensors(bare.channels).values())).timebase
        if "fps" in bare.metadata and plan.period_ns:
            bare.metadata["fps"] = round(SECOND / plan.period_ns, 4)
        # Replace an earlier export's label columns with ones made from the current labels.
        bare.channels = {
            n: ch
            for n, ch in bare.channels.items()
            if not (is_label_column(ch) and _class_of(ch) in columns)
        }
        for item, title in class_names(columns).items():
            column = ArraySamples(columns[item][done : done + len(rows)])
            metadata = {"role": "label", "label": item.label}
            if item.tier:
                metadata["tier"] = item.tier
            channel = assemble(column, timebase, describe(column), metadata)
            bare.channels[free_name(bare.channels, LABEL_COLUMN + title)] = channel
        done += len(rows)
        yield Piece(
            f"{name or 'part'}.{number}" if len(parts) > 1 else name,
            apply_edits(bare, replace(edits, tracks=tracks)),
            plan.period_ns,
            plan.validation[rows],
            after_gap[rows],
            image_sizes,
            {camera: usable[rows] for camera, usable in plan.usable.items()},
            plan.frame,
        )


def _with_own_calibrations(channel: Channel, source: Channel) -> Channel:
    """Each sample keeps its calibration, though alignment gave it another time."""
    rows = channel.source_index.tolist()
    each = [calibration.calibration_of(source, row) if row >= 0 else {} for row in rows]
    own = calibration.varying(channel.timebase.uncorrected_ns, each)
    return channel._with(channel.metadata | {calibration.KEY: own})


def _spans_by_part(spans: Sequence[Span], times: Array, parts: list[Array]) -> list[list[Span]]:
    firsts, lasts = (times[[rows[end] for rows in parts]] for end in (0, -1))
    lows = np.searchsorted(lasts, np.array([span.start_ns for span in spans], np.int64))
    highs = np.searchsorted(firsts, np.array([span.stop_ns for span in spans], np.int64))
    found: list[list[Span]] = [[] for _ in parts]
    for span, low, high in zip(spans, lows.tolist(), highs.tolist(), strict=True):
        for own in found[low:high]:
            own.append(span)
    return found


def _label_columns(
    times: Array, ranges: list[Labelled], labels: list[RangeClass]
) -> dict[RangeClass, Array]:
    """For each label, which of the times have it."""
    by_label: dict[RangeClass, list[tuple[int, int]]] = {label: [] for label in labels}
    for start, stop, label in ranges:
        by_label[label].append((start, stop))
    half_step = np.median(np.diff(times)) / 2 if labels and len(times) > 1 else 0
    columns = {}
    for label, own in by_label.items():
        columns[label] = column = touched(times, times + 1, own)
        # An instant between two frames goes to the nearer one, unless it lies in a gap.
        instants = np.array([start for start, stop in own if stop == start + 1], np.int64)
        after = np.searchsorted(times, instants).clip(max=len(times) - 1)
        before = np.maximum(after - 1, 0)
        nearest = np.where(instants - times[before] <= times[after] - instants, before, after)
        column[nearest[np.abs(times[nearest] - instants) <= half_step]] = True
    return columns


def _mark_unreadable(frame: Hyperframe, name: str, readable: Array) -> None:
    for other, channel in frame.channels.items():
        if name in (other, owner_of(frame, other)):
            valid = channel.valid & readable
            matched = AlignedRows(
                valid, np.where(valid, channel.source_index, -1), channel.time_error_ns * valid
            )
            samples = channel.samples.take(np.where(valid, np.arange(len(valid)), -1))
            frame.channels[other] = channel._with(samples=samples, matched=matched)
