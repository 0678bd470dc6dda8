"""A sequence of samples with its own timestamps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from hfcore.errors import BadTypeError, HyperframeError
from hfcore.model import imaging
from hfcore.model.aligned_rows import AlignedRows
from hfcore.model.field_paths import parse_path, plain
from hfcore.model.indexing import position, rows_of, split_index, whole_number
from hfcore.model.layout import Layout, describe, with_columns
from hfcore.model.message_sources import (
    MessageSource,
    RowMessages,
    field_samples,
    samples_of,
    unknown_field,
    values_at,
)
from hfcore.model.sample_copies import copied
from hfcore.model.sample_parts import Pick, narrowed
from hfcore.model.samples import (
    Rows,
    Samples,
    Shape,
)
from hfcore.model.sound import Sound
from hfcore.model.sources import ListedSamples, as_samples
from hfcore.model.tables import indexed_by_time
from hfcore.model.timebase import Timebase
from hfcore.timing.clocks import Correction
from hfcore.timing.units import SECOND, Array, counted, timestamps_ns

Ordered = TypeVar("Ordered", Samples, MessageSource)
_FIELD_METADATA = ("clock", "frame_id", "latched", "source")
"""What is as true of one field as of its channel."""
_PARTS = {
    "samples": "samples",
    "timebase": "timebase",
    "layout": "layout",
    "matched": "_matched",
    "excluded": "_excluded",
    "messages": "_messages",
    "sound": "_sound",
}


class Channel:
    """A sequence of samples with its own timestamps. Samples are read only when asked for.

    `data` is an array (or an h5py or zarr one), or a list of arrays, encoded images, texts,
    or paths of images and `.npy` files. `timestamps`, or `capture_time`, win over `sample_rate`.
    """

    # These three parts are shared with the rest of hfcore and hfviewer, and are not public.
    samples: Samples
    timebase: Timebase
    layout: Layout
    _matched: AlignedRows | None = None
    _excluded: Array | None = None
    _messages: MessageSource | None = None
    """The whole message of each row, where the samples hold only a part of it."""
    _sound: Sound | None = None
    """For a loudness channel, the sound that it measures."""
    metadata: dict[str, Any]

    def __init__(
        self,
        data: Any,
        timestamps: Any = None,
        axis_labels: Sequence[str] | None = None,
        sample_rate: float | None = None,
        timestamp_unit: str = "s",
        receive_time: Any = None,
        columns: Sequence[str] | None = None,
        units: str | Sequence[str] | Mapping[str, str] | None = None,
        groups: Mapping[str, Sequence[str | int]] | None = None,
        kind: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        *,
        capture_time: Any = None,
    ) -> None:
        if capture_time is not None and timestamps is not None:
            raise HyperframeError("capture_time is another name for timestamps. Give only one.")
        timestamps = timestamps if capture_time is None else capture_time
        samples = as_samples(data)
        if columns is None and hasattr(data, "iloc"):
            columns = getattr(data, "columns", None)
        if kind in ("points", "boxes") and len(samples) == 0 and not samples.shape:
            samples = ListedSamples(
                [], "ragged", (None, 3) if kind == "points" else (None,), np.float32
            )
        elif kind == "image" and len(samples) == 0 and not samples.shape:
            samples = ListedSamples([], "encoded", (None, None), np.uint8)
        capture, receive = (
            None if times is None else timestamps_ns(times, timestamp_unit)
            for times in (timestamps, receive_time)
        )
        for what, times in (("timestamps", capture), ("receive times", receive)):
            if times is not None and len(times) != len(samples):
                raise HyperframeError(f"There are {len(times)} {what} for {len(samples)} samples.")
        if capture is not None:
            timebase = Timebase.from_source(capture, receive)
        elif sample_rate is not None:
            timebase = replace(Timebase.at_rate(len(samples), sample_rate), receive=receive)
        elif receive is not None:
            timebase = Timebase.from_source(receive, receive)
        elif len(samples) == 0:
            timebase = Timebase.ordered(np.empty(0, np.int64))
        else:
            raise HyperframeError("A channel needs timestamps or a sample_rate.")
        self.samples = in_order(samples, timebase)
        self.timebase = timebase
        self.layout = describe(samples, kind, axis_labels, columns, units, groups)
        self.metadata = dict(metadata or {})

    def __len__(self) -> int:
        return len(self.timebase.positions)

    def __getitem__(self, index: Any) -> Any:
        """One sample (`None` if it is missing or damaged), or for several a view.

        Further indexes take a part of each sample, as in `camera[:5, 100:200, 300:400]`.
        """
        part = self
        if isinstance(index, tuple) or index is Ellipsis:
            index, picks = split_index(
                index if isinstance(index, tuple) else (index,), self.shape[1:]
            )
            for axis in sorted(picks, reverse=True):
                part = part._narrowed(axis, picks[axis])
        rows = rows_of(index, len(self))
        return part.samples.get(rows) if isinstance(rows, int) else part._take(rows)

    def __iter__(self) -> Iterator[Any]:
        return map(self.samples.get, range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.to_numpy(), dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<Channel {self.kind}, {counted(len(self), 'sample')}, {outline(self)}>"

    @property
    def kind(self) -> str:
        return self.layout.kind

    @property
    def shape(self) -> Shape:
        """The number of samples, then one sample's shape, with `None` where it varies."""
        return (len(self), *self.samples.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.samples.dtype

    @property
    def axis_labels(self) -> list[str]:
        return list(self.layout.axis_labels)

    @property
    def columns(self) -> list[str]:
        return list(self.layout.columns)

    @property
    def units(self) -> list[str]:
        """The unit of each column; empty where it is unknown."""
        return list(self.layout.units)

    @property
    def groups(self) -> dict[str, list[str]]:
        names = self.layout.columns
        return {group: [names[c] for c in at] for group, at in self.layout.groups.items()}

    @property
    def timestamps_ns(self) -> Array:
        """The timestamps with the clock correction applied. They never decrease."""
        return self.timebase.ns

    @property
    def timestamps(self) -> Array:
        """`timestamps_ns` in seconds."""
        whole, rest = np.divmod(self.timebase.ns, SECOND)
        seconds: Array = whole + rest / SECOND
        return seconds

    @property
    def raw_timestamps_ns(self) -> Array:
        """Each sample's timestamp as the source has it."""
        return self.timebase.uncorrected_ns if self.timebase.raw is None else self.timebase.raw

    @property
    def receive_time_ns(self) -> Array | None:
        return self.timebase.receive

    @property
    def receive_time(self) -> Array | None:
        return None if self.timebase.receive is None else self.timebase.receive / SECOND

    @property
    def sample_rate(self) -> float | None:
        """The rate in hertz, as given or as measured; `None` for an irregular channel."""
        timebase = self.timebase
        if timebase.rate and isinstance(timebase.positions, range):
            return timebase.rate / timebase.positions.step
        return timebase.cadence.rate if timebase.cadence.regular else None

    @property
    def valid(self) -> Array:
        """After `align`, which rows found a sample. Otherwise, which are not excluded."""
        valid = self._matched.valid if self._matched else np.ones(len(self), bool)
        return valid if self._excluded is None else valid & ~self._excluded

    @property
    def source_index(self) -> Array:
        """After `align`, each row's sample in the channel that was aligned; -1 if missing."""
        return self._matched.source_index if self._matched else np.arange(len(self))

    @property
    def time_error_ns(self) -> Array:
        """After `align`, the matched sample's time minus the target time; 0 if missing."""
        return self._matched.time_error_ns if self._matched else np.zeros(len(self), np.int64)

    def to_numpy(self) -> Array:
        """All samples: a view where they lie in one array, an object array if they are ragged."""
        return self.samples.array()

    def to_pandas(self) -> Any:
        """The samples as a pandas table, indexed by time."""
        columns = _table_columns(self) | ({"valid": self.valid} if self._matched else {})
        return indexed_by_time(columns, self.timestamps_ns)

    def select(self, name: str, dim: str | None = None) -> Channel:
        """Select a named entry or group of an axis. `dim` is the axis's label, if ambiguous."""
        samples = self.samples
        if not isinstance(name, str):
            raise BadTypeError(f"select takes one name, not {name!r}. For positions, index it.")
        if not samples.shape and name in (*self.layout.columns, *self.layout.groups):
            return self
        return self._narrowed(*self.layout.find(name, dim, samples.shape))

    def _narrowed(self, axis: int, pick: Pick) -> Channel:
        layout = self.layout.narrowed(axis, pick, self.samples.shape)
        samples = narrowed(self.samples, axis, pick)
        metadata = self.metadata
        if self.kind == "image" and self.layout.axis_labels[axis + 1] in ("height", "width"):
            # The camera's intrinsics are not those of a crop.
            metadata = {key: value for key, value in metadata.items() if key != "calibration"}
        return self._with(metadata, samples=samples, layout=with_columns(layout, samples))

    def message(self, index: int) -> dict[str, Any] | None:
        """The whole decoded message or row as dicts and lists; `None` if missing or damaged."""
        row = position(whole_number(index), len(self), "sample")
        message: dict[str, Any] | None = plain(self._message_source().get(row))
        return message

    def field(self, path: str) -> Channel:
        """One field of every message, such as `"pose.covariance[4]"`, or one column."""
        is_column = is_table(self) and len(self.shape) <= 2 and path in self.layout.columns
        if self._messages is not None or not is_column:
            source = self._message_source()
            for steps in dict.fromkeys([parse_path(path), (path,)]):
                if (samples := field_samples(source, steps)) is not None:
                    return self._as_field(path, samples, source.unit(steps))
        if not is_column:
            raise unknown_field(self._message_source(), path)
        column = self.select(path)
        samples = column.samples
        if self._matched and self.dtype.kind != "f":  # Missing rows hold zeros.
            rows = np.where(self._matched.valid, np.arange(len(self)), -1)
            samples = samples_of(values_at(column.to_numpy(), rows))
        return self._as_field(path, samples, "".join(column.units))

    def _as_field(self, path: str, samples: Samples, unit: str) -> Channel:
        layout = describe(samples, "text")
        if samples.form == "regular":
            layout = describe(samples, "signal", columns=[path], units=unit)
        kept = {key: self.metadata[key] for key in _FIELD_METADATA if key in self.metadata}
        return self._with(kept, samples=samples, layout=layout)

    def _message_source(self) -> MessageSource:
        if self._messages is not None:
            return self._messages
        found = self._matched.valid if self._matched and is_table(self) else None
        return RowMessages(self.samples, self.layout, found)

    def _messages_at(self, rows: Rows) -> MessageSource | None:
        return None if self._messages is None else self._messages.take(rows)

    def compact(self) -> Channel:
        """A copy in memory that holds on to no parent array or file."""
        matched = self._matched and self._matched.take(np.arange(len(self)))
        excluded = None if self._excluded is None else self._excluded.copy()
        samples, timebase = copied(self.samples), self.timebase.copied()
        return self._with(samples=samples, timebase=timebase, matched=matched, excluded=excluded)

    def _with(self, metadata: dict[str, Any] | None = None, **parts: Any) -> Channel:
        """A channel that shares every part with this one, except those given.

        Other samples leave its messages and its sound behind, unless those are given too.
        """
        if "samples" in parts:
            parts = {"messages": None, "sound": None} | parts
        other = object.__new__(Channel)
        other.__dict__ = self.__dict__ | {_PARTS[name]: part for name, part in parts.items()}
        if metadata is not None:
            other.metadata = metadata
        return other

    def _take(self, rows: Rows) -> Channel:
        return self._with(
            samples=self.samples.take(rows),
            messages=self._messages_at(rows),
            sound=self._sound,
            timebase=self.timebase.take(rows),
            matched=self._matched and self._matched.take(rows),
            excluded=None if self._excluded is None else self._excluded[rows],
        )

    def _corrected(self, correction: Correction) -> Channel:
        if correction == self.timebase.correction:
            return self
        return self._with(timebase=replace(self.timebase, correction=correction))


def assemble(
    samples: Samples,
    timebase: Timebase,
    layout: Layout,
    metadata: Mapping[str, Any] | None = None,
    messages: MessageSource | None = None,
) -> Channel:
    """A channel from parts that are known to fit, with the samples already in time order."""
    channel = object.__new__(Channel)
    channel.samples = samples
    channel.timebase = timebase
    channel.layout = layout
    channel._messages = messages
    channel.metadata = dict(metadata or {})
    return channel


def with_timebase(channel: Channel, timebase: Timebase) -> Channel:
    return channel._with(timebase=timebase)


def in_order(samples: Ordered, timebase: Timebase) -> Ordered:
    return samples if isinstance(timebase.positions, range) else samples.take(timebase.positions)


def is_table(channel: Channel) -> bool:
    """Whether the samples are numbers of one shape, which can be plotted and interpolated."""
    numeric = channel.dtype.kind in "biuf" and channel.samples.form == "regular"
    return channel.kind == "signal" and numeric


def is_ranges(channel: Channel) -> bool:
    """Whether each sample is one labelled range."""
    ranged = {"start_ns", "stop_ns"} <= set(channel.dtype.names or ())
    return channel.kind == "labels" and ranged and len(channel.shape) == 1


def outline(channel: Channel) -> str:
    """A short description, such as `1242×375 · 10 Hz`, made without reading a sample."""
    shape, rate = channel.shape[1:], channel.sample_rate
    size = imaging.size_of(shape) if channel.kind == "image" else None
    if size:
        what = f"{size[0]}×{size[1]}"
    elif is_table(channel):
        what = counted(shape[0] or 0, "column") if len(shape) == 1 else "×".join(map(str, shape))
    else:
        what = "images" if channel.kind == "image" else channel.kind
    if channel.kind == "labels":
        return what
    pace = f"{float(f'{rate:.3g}'):g} Hz" if rate else "irregular"
    return f"{what or '1 column'} · {pace if len(channel) > 1 else counted(len(channel), 'sample')}"


def _table_columns(channel: Channel) -> dict[str, Any]:
    """The columns for `to_pandas`. Images and point clouds appear as indices, so none is read."""
    if is_table(channel) and len(channel.shape) <= 2:
        values = channel.to_numpy().reshape(len(channel), len(channel.columns))
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        return dict(zip(channel.columns, values.T, strict=True))
    if channel.kind in ("image", "points"):
        return {"source_index": channel.source_index}
    if channel.dtype.names and len(channel.shape) == 1:
        records = channel.to_numpy()
        return {name: records[name].tolist() for name in channel.dtype.names}
    return {"value": list(channel)}
