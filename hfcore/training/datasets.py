"""Datasets that PyTorch's `DataLoader` takes as they are, without importing torch."""

from __future__ import annotations

import os
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, one_of
from hfcore.model.accepted import only_accepted
from hfcore.model.aligned import aligned
from hfcore.model.annotations.ranges import EXCLUSION, RangeClass, label_records
from hfcore.model.block_samples import read_ahead
from hfcore.model.channel import Channel, is_ranges
from hfcore.model.coverage import Matcher
from hfcore.model.fields import has_messages
from hfcore.model.file_array import FileArray
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import is_rejected, main_channel
from hfcore.model.labels import class_names, classes_in_use
from hfcore.model.rules import Settings
from hfcore.model.samples import ArraySamples
from hfcore.model.windows import make_windows, why_empty
from hfcore.readers.base import Options
from hfcore.readers.loading import REMEMBERED, check_options, load_all
from hfcore.storage.files import as_path
from hfcore.timing.clocks import cadence
from hfcore.timing.intervals import touched
from hfcore.timing.units import Array, Duration
from hfcore.training import labels
from hfcore.training.batching import collate
from hfcore.training.pickling import Reopen, picklable, reopened
from hfcore.training.table import FrameTable

__all__ = ["ClipDataset", "WindowDataset", "collate"]  # A pickled loader looks for `collate` here.

Item = dict[str, Any]
Reader = Callable[[int], Any]
"""Reads one entry of an item, given the item's number within its frame."""
Cuts = tuple[int, dict[str, Reader]]
"""How many items a frame gives, and the reader of each entry."""
_LABELS = "labels"
_MULTI_LABEL = "multi_label"


def _frames(source: Any, options: Options) -> list[Hyperframe]:
    if isinstance(source, Hyperframe | Reopen):
        return [reopened(source)]
    if isinstance(source, FrameTable):
        return list(source._frames.values())
    if isinstance(source, str | os.PathLike):
        return [f for name, f in load_all(source, options).items() if not (name and is_rejected(f))]
    if not isinstance(source, Sequence):
        raise HyperframeError(
            f"A {type(source).__name__} cannot be a dataset's source. "
            "Give a path, a Hyperframe, a FrameTable or a list of them."
        )
    return [frame for item in source for frame in _frames(item, options)]


def _rereadable(source: Any) -> Any:
    """Make paths absolute and turn iterators into lists, so that the source can be read again."""
    if isinstance(source, str | os.PathLike):
        return as_path(source)
    return list(map(_rereadable, source)) if isinstance(source, Iterator | list | tuple) else source


def _picklable(source: Any) -> Any:
    if isinstance(source, Hyperframe):
        return picklable(source)
    if isinstance(source, FrameTable):
        source = list(source._frames.values())
    return list(map(_picklable, source)) if isinstance(source, list) else source


class _Dataset:
    def __init__(
        self,
        source: Any,
        transform: Callable[[Item], Any] | None,
        multi_label: bool,
        load: dict[str, Any],
    ) -> None:
        for name in load:
            one_of("option", name, ["clock", "follow_links", *REMEMBERED])
        self._options = Options(**load)
        self._transform = transform
        check_options(self._options)
        self._source = _rereadable(source)
        self._cuts: list[Cuts] | None = None
        self._starts: list[int] = []
        self._multi_label = multi_label
        self._classes: list[RangeClass] = []
        self._opened()

    @property
    def classes(self) -> list[str]:
        """The names of the entries of "multi_label". That of a label on a tier is "tier/label"."""
        return list(class_names(self._classes).values())

    @property
    def _tiered(self) -> bool:
        return any(item.tier for item in self._classes)

    def _cut(self, frame: Hyperframe) -> Cuts:
        raise NotImplementedError

    def _opened(self) -> list[Cuts]:
        if self._cuts is None:
            frames = [only_accepted(frame)[0] for frame in _frames(self._source, self._options)]
            if self._multi_label and any(_MULTI_LABEL in frame.channels for frame in frames):
                raise HyperframeError(f"A channel is named {_MULTI_LABEL}. Rename it first.")
            if not self._starts:  # A worker that opens the files again keeps the same classes.
                self._classes = classes_in_use(frames)
            found = [self._cut(frame) for frame in frames]
            sizes = [count for count, _ in found]
            self._starts = self._starts or [0, *accumulate(sizes)]
            # A recording that is still being written may have grown, which does no harm.
            if len(sizes) != len(self._starts) - 1 or (np.diff(self._starts) > sizes).any():
                raise HyperframeError(
                    "The dataset's files or their edits have changed since it was made. "
                    "Make it again."
                )
            self._cuts = found
        return self._cuts

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_source": _picklable(self._source), "_cuts": None}

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Any:
        at = range(self._starts[-1])[index]
        part = bisect_right(self._starts, at) - 1
        at -= self._starts[part]
        item = {name: read(at) for name, read in self._opened()[part][1].items()}
        return self._transform(item) if self._transform else item


def _rows(channel: Channel, first: Array, last: Array, step: int = 1) -> Reader:
    """Each item's samples, from its first row up to its last."""
    samples = channel.samples
    if (
        isinstance(samples, ArraySamples)
        and isinstance(samples.data, FileArray)
        and step == samples.rows.step == 1
    ):
        # Making a view for each window would cost as much as reading it.
        data, base = samples.data, samples.rows.start
        return lambda at: data[base + first.item(at) : base + last.item(at)].copy()
    if not isinstance(getattr(samples, "data", None), np.ndarray):
        return lambda at: _read(channel, slice(first[at], last[at], step))
    array = channel.to_numpy()
    # Copy the rows, because torch refuses read-only memory.
    return lambda at: array[first[at] : last[at] : step].copy()


def _after_reading_ahead(read: Reader, topics: list[tuple[Channel, Array, Array]]) -> Reader:
    """A log's topics lie in the same chunks, so an item's rows of them are decoded together."""

    def read_first(at: int) -> Any:
        read_ahead((ch.samples, range(first[at], last[at])) for ch, first, last in topics)
        return read(at)

    return read_first


def _each(read: Reader, first: Array, last: Array, step: int) -> Reader:
    return lambda at: [read(row) for row in range(first[at], last[at], step)]


def _read(channel: Channel, rows: slice) -> Any:
    samples = channel.samples.take(rows)
    if None in samples.shape or samples.form in ("text", "json"):
        return [samples.get(index) for index in range(len(samples))]
    return np.array(samples.array())


def _not_excluded(frame: Hyperframe, names: Sequence[str], starts: Array, stops: Array) -> Array:
    """A mask of the time ranges that overlap no exclusion."""
    spans = (s for s in frame.context.spans if s.kind == EXCLUSION and s.channel in (None, *names))
    return ~touched(starts, stops, [(span.start_ns, span.stop_ns) for span in spans])


def _lone_column(frame: Hyperframe) -> str | None:
    """The channel to step by in a frame without sensors, such as a table of boxes alone."""
    if main_channel(frame.channels):
        return None
    return next((n for n, ch in frame.channels.items() if len(ch) and not is_ranges(ch)), None)


def _times(times_ns: Array) -> Channel:
    return Channel(times_ns, sample_rate=1)


class WindowDataset(_Dataset):
    """Windows of each channel at its own rate, as {channel: array}.

    No window overlaps an exclusion. `source` is a path, a `Hyperframe`, a `FrameTable` or a list of
    them; the other arguments are those of `Hyperframe.window` and `load`. With `times`, items also
    hold "<channel>/time_ns". A channel of labels is included only if `channels` names it.
    With `multi_label`, "multi_label" says which of `classes` overlap the window.
    """

    def __init__(
        self,
        source: Any,
        length: Duration | None = None,
        stride: Duration | None = None,
        channels: Sequence[str] | None = None,
        samples: int | None = None,
        of: str | None = None,
        *,
        times: bool = False,
        multi_label: bool = False,
        transform: Callable[[Item], Any] | None = None,
        **load: Any,
    ) -> None:
        self._channels = [channels] if isinstance(channels, str) else list(channels or ())
        self._window: dict[str, Any] = {
            "length": length,
            "stride": stride,
            "samples": samples,
            "of": of,
        }
        self._with_times = times
        self._unnamed_labels: set[str] = set()
        self._why_empty: str | None = None
        super().__init__(source, transform, multi_label, load)
        if self._why_empty and not len(self):
            warnings.warn(self._why_empty, stacklevel=2)
        if self._unnamed_labels and not multi_label:
            warnings.warn(
                f"The items do not hold {', '.join(sorted(self._unnamed_labels))}. To include "
                "labels, name them in `channels`.",
                stacklevel=2,
            )

    def _cut(self, frame: Hyperframe) -> Cuts:
        ranges = {name: ch.to_numpy() for name, ch in frame.channels.items() if is_ranges(ch)}
        if not self._channels:
            self._unnamed_labels |= ranges.keys()
        # A recording that nobody has labelled has no such channel.
        if _LABELS not in frame.channels:
            ranges[_LABELS] = label_records([])
        names = [name for name in self._channels if name not in ranges]
        window = dict(self._window)
        window["of"] = window["of"] or _lone_column(frame)
        windows = make_windows(frame, channels=names, align="left", times=None, **window)
        self._why_empty = why_empty(windows)
        chosen = {n: ch for n, ch in windows.frame.channels.items() if not is_ranges(ch)}
        if self._channels and not names:
            chosen = {}
        windows = windows.subset(
            _not_excluded(frame, list(chosen), windows.starts_ns, windows.stops_ns)
        )
        cuts, ends = {}, (windows.starts_ns, windows.stops_ns)
        topics = []
        for name, channel in chosen.items():
            first, last = map(channel.timestamps_ns.searchsorted, ends)
            if name == windows.of and windows.first_rows is not None:
                first, last = windows.first_rows, windows.first_rows + windows.samples
            cuts[name] = _rows(channel, first, last)
            if has_messages(channel):
                topics.append((channel, first, last))
            if self._with_times:
                cuts[f"{name}/time_ns"] = _rows(_times(channel.timestamps_ns), first, last)
        if len(topics) > 1:
            leading = next(iter(cuts))
            cuts[leading] = _after_reading_ahead(cuts[leading], topics)
        for name in filter(ranges.__contains__, self._channels):
            cuts[name] = labels.overlapping(ranges[name], *ends, self._tiered)
        if self._multi_label:
            cuts[_MULTI_LABEL] = labels.multi_label(frame, self._classes, *ends)
        return len(windows), cuts


class ClipDataset(_Dataset):
    """Clips of `frames` aligned frames: {channel: array, "time_ns": array}.

    A clip starts every `stride` frames and takes every `step`th. It holds complete frames only,
    and crosses no gap, exclusion or episode's end. The other arguments are `align`'s and `load`'s.
    With `multi_label`, "multi_label" says which of `classes` each frame has.
    """

    def __init__(
        self,
        source: Any,
        frames: int,
        stride: int | None = None,
        step: int = 1,
        *,
        target: Any = None,
        channels: Sequence[str] | None = None,
        method: str | Mapping[str, str] | None = None,
        tolerance: Duration | Mapping[str, Duration | None] | None = None,
        multi_label: bool = False,
        transform: Callable[[Item], Any] | None = None,
        **load: Any,
    ) -> None:
        self._span = (frames - 1) * step + 1
        self._step = step
        self._stride = frames * step if stride is None else stride
        if min(frames, step, self._stride) < 1:
            raise HyperframeError("A clip's frames, stride and step must each be at least 1.")
        self._align = (target, channels, method, tolerance)
        super().__init__(source, transform, multi_label, load)

    def _cut(self, frame: Hyperframe) -> Cuts:
        settings = Settings.saved(frame).given(*self._align)
        if settings.target is None:
            settings = settings.given(_lone_column(frame))
        coverage = Matcher(frame).coverage(settings)
        ranges = {
            n: ch for n, ch in frame.channels.items() if is_ranges(ch) and n != coverage.target
        }
        others = {name: channel for name, channel in frame.channels.items() if name not in ranges}
        whole = aligned(frame._derive(others), coverage)
        times = coverage.times_ns
        pace = cadence(times)
        joined = coverage.complete[1:] & coverage.complete[:-1]
        longest_step_ns = (2.5 if frame.context.evenly_sampled else 1.5) * pace.period_ns
        joined &= (np.diff(times) <= longest_step_ns) | (not pace.regular)
        edges = np.concatenate([[0], np.flatnonzero(~joined) + 1, [len(times)]])
        rows = np.arange(len(times))
        run = np.searchsorted(edges, rows, "right") - 1
        fits = ((rows - edges[run]) % self._stride == 0) & (rows + self._span <= edges[run + 1])
        first = rows[fits & coverage.complete]
        clips = first, first + self._span, self._step
        cuts = {name: _rows(channel, *clips) for name, channel in whole.channels.items()}
        for name, channel in ranges.items():
            records = labels.overlapping(channel.to_numpy(), times, times + 1, self._tiered)
            cuts[name] = _each(records, *clips)
        if self._multi_label:
            each = _each(labels.multi_label(frame, self._classes, times, times + 1), *clips)
            cuts[_MULTI_LABEL] = lambda at: np.array(each(at))
        return len(first), cuts | {"time_ns": _rows(_times(times), *clips)}
