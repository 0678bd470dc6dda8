"""The values behind a plot's curves. Each source is read once, on a worker."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.aligned import aligned_channel
from hfcore.model.block_samples import row_blocks
from hfcore.model.channel import Channel, is_table
from hfcore.model.column_sets import column_units, is_held
from hfcore.model.coverage import Coverage
from hfcore.model.fields import waveform
from hfcore.model.nan_rows import NanRows
from hfcore.model.samples import ArraySamples
from hfcore.model.timebase import Timebase
from hfcore.timing.units import Array
from hfviewer.panels.plot.channels import PlotChannels
from hfviewer.render.pyramid import FIRST_LEVEL_ROWS, Pyramid
from hfviewer.state.document import Document
from hfviewer.state.plots import COLUMN, MESSAGE, TIME_ERROR, WAVEFORM, Field
from hfviewer.state.workers import LatestRequest, Workers

_BLOCK = 256
"""A channel's columns are read together, this many at a time."""
_OWN_TIMES = (TIME_ERROR, WAVEFORM)
"""These are not on the timestamps of their channel."""
READING = "reading…"
ABSENT = "not in this recording"
_IS_TARGET = "this is the target channel, so its samples are the frames and have no time error"


class Source:
    """Up to `_BLOCK` columns of a table. Only their pyramid is held in memory."""

    def __init__(self, channel: Channel, first_column: int = 0) -> None:
        if not is_table(channel):
            raise HyperframeError("not a number")
        self.channel = channel
        self._shown = self._columns = slice(first_column, first_column + _BLOCK)
        self._samples = channel.samples
        if channel.samples.large:  # Each is slow to read, and only a small part of it is drawn.
            self._samples = ArraySamples(_columns_of_large(channel, self._columns))
            self._columns = slice(None)
        nans = NanRows()

        def blocks() -> Iterator[Array]:
            for block in map(self._drawn, row_blocks(self._samples, FIRST_LEVEL_ROWS)):
                nans.add(block)
                yield block

        self.pyramid = Pyramid(self.read, blocks())
        self.nans = nans.mask()
        self._aligned: tuple[Coverage, Pyramid] | None = None

    def _drawn(self, rows: Array) -> Array:
        table = rows.reshape(len(rows), math.prod(rows.shape[1:]))[:, self._columns]
        return table.view(np.uint8) if table.dtype == bool else table

    def read(self, rows: range | Array, columns: Sequence[int]) -> Array:
        """The other columns of these rows are held for only a few megabytes at a time."""
        step = self._samples.rows_at_once
        parts = (rows[at : at + step] for at in range(0, len(rows) or 1, step))
        by_column = [self._drawn(self._samples.gather(part)).T[list(columns)] for part in parts]
        return np.hstack(by_column).T

    def aligned(self, name: str, channel: Channel, coverage: Coverage) -> Pyramid:
        if self._aligned is None or self._aligned[0] is not coverage:
            out = aligned_channel(name, channel, coverage, Timebase.ordered(coverage.times_ns))
            if out.samples.large:
                values = _columns_of_large(out, self._shown)
            else:
                values = self._drawn(out.to_numpy()).astype(np.float64)
            values[~out.valid] = np.nan
            self._aligned = (coverage, Pyramid.of(values))
        return self._aligned[1]


def _columns_of_large(channel: Channel, columns: slice) -> Array:
    width = math.prod(size or 0 for size in channel.shape[1:])
    table = np.full((len(channel), len(range(width)[columns])), np.nan)
    for row, sample in enumerate(channel):
        if sample is not None:
            table[row] = sample.ravel()[columns]
    return table


def _time_errors(coverage: Coverage, name: str) -> Source:
    """In milliseconds, for each frame: the distance that the tolerance is compared with."""
    match = coverage.found[name].match
    errors = np.copysign(match.distances_ns() / 1e6, match.error_ns)
    errors[~match.reachable | coverage.excluded] = np.nan
    return Source(Channel(errors, coverage.times_ns, timestamp_unit="ns"))


def _waveform(channel: Channel) -> Source:
    sound = waveform(channel)
    if sound is None:
        raise HyperframeError("no sound")
    return Source(sound)


@dataclass(frozen=True)
class Series:
    """Where one field's values and times are."""

    source: Source
    column: int
    timebase: Timebase
    held: bool

    def values_at(self, rows: range | Array) -> Array:
        return self.source.read(rows, [self.column])[:, 0]


@dataclass(frozen=True, eq=False)
class _Wanted:
    field: Field
    channel: Channel
    key: Hashable
    """Fields with the same key share a source."""
    made_from: tuple[object, ...]
    """The source is read again when one of these is replaced."""
    read: Callable[[], Source]
    column: int = 0

    def source(self) -> Source | str:
        try:
            return self.read()
        except HyperframeError as error:
            return str(error)

    def series(self, source: Source | str) -> Series | str:
        field = self.field
        if isinstance(source, str):
            return source
        if field.kind in _OWN_TIMES:
            names = source.channel.columns
            if field.name and field.name not in names:
                return ABSENT
            column = names.index(field.name) if field.name else 0
            return Series(source, column, source.channel.timebase, False)
        judged = self.channel if field.kind == COLUMN else source.channel
        held = is_held(field.channel, judged, field.name)
        return Series(source, self.column, self.channel.timebase, held)

    def is_like(self, other: _Wanted) -> bool:
        return all(map(operator.is_, self.made_from, other.made_from))


class Sources:
    def __init__(
        self,
        workers: Workers,
        document: Document,
        channels: PlotChannels,
        arrived: Callable[[], None],
    ) -> None:
        self._channels = channels
        self._document = document
        self._arrived = arrived
        self._reader = LatestRequest(workers, self._store)
        self._reading = False
        self._known: dict[Hashable, tuple[_Wanted, Source | str]] = {}
        self._columns: dict[str, tuple[object, dict[str, tuple[int, str]]]] = {}

    def forget(self) -> None:
        self._reading = False
        self._known = {}

    def close(self) -> None:
        self._reader.close()
        self.forget()

    def keep_only(self, fields: Iterable[Field]) -> None:
        keys = {w.key for w in map(self._wanted, fields) if isinstance(w, _Wanted)}
        self._known = {key: known for key, known in self._known.items() if key in keys}

    def series(self, field: Field) -> Series | str:
        """The field's values, or in a few words why there are none. Starts to read them."""
        wanted = self._wanted(field)
        if isinstance(wanted, str):
            return wanted
        before, source = self._known.get(wanted.key, (None, READING))
        if before is None or not before.is_like(wanted):
            self._read(wanted)
            # While a clock is dragged, the last values are better than a row that flickers.
            if field.kind not in _OWN_TIMES:
                return READING
        return wanted.series(source)

    def reader(self, fields: Iterable[Field]) -> Callable[[], dict[Field, Series | str]]:
        """Work that gives the series of all these fields, and reads those that it must."""
        wanted = {field: self._wanted(field) for field in fields}
        known = dict(self._known)

        def series(each: _Wanted | str) -> Series | str:
            if isinstance(each, str):
                return each
            if each.key not in known or not known[each.key][0].is_like(each):
                known[each.key] = each, each.source()
            return each.series(known[each.key][1])

        return lambda: {field: series(each) for field, each in wanted.items()}

    def unit(self, field: Field) -> str:
        """That of a message's field is known once the field is read."""
        if field.kind == COLUMN:
            return self._columns_of(field.channel).get(field.name, (0, ""))[1]
        source = self._known.get(field, (None, ""))[1]
        return "".join(source.channel.layout.units[:1]) if isinstance(source, Source) else ""

    def sound(self, name: str) -> Channel | None:
        """A channel's waveform, once it is read."""
        source = self._known.get((name, WAVEFORM), (None, ""))[1]
        return source.channel if isinstance(source, Source) else None

    def _columns_of(self, name: str) -> dict[str, tuple[int, str]]:
        """The index and the unit of each column."""
        channel = self._channels.get(name)
        if channel is None:
            return {}
        if self._columns.get(name, (None,))[0] is not channel.layout:
            units = column_units(channel).items()
            self._columns[name] = channel.layout, {c: (at, u) for at, (c, u) in enumerate(units)}
        return self._columns[name][1]

    def _wanted(self, field: Field) -> _Wanted | str:
        name = field.channel
        channel = self._channels.get(name)
        if channel is None:
            return ABSENT
        if len(channel) == 0:
            return "no samples"
        wanted = partial(_Wanted, field, channel)
        if field.kind == MESSAGE:
            return wanted(field, (channel.samples,), lambda: Source(channel.field(field.name)))
        if field.kind == WAVEFORM:
            return wanted((name, WAVEFORM), (channel.timebase,), partial(_waveform, channel))
        if field.kind == TIME_ERROR:
            coverage = self._document.coverage
            if coverage is None:
                return self._document.coverage_problem or READING
            if name not in coverage.rules:
                return _IS_TARGET if name == coverage.target else "it is not aligned"
            parts = coverage.found[name], coverage.excluded
            return wanted(field, parts, partial(_time_errors, coverage, name))
        if field.name not in (columns := self._columns_of(name)):
            return ABSENT
        block, column = divmod(columns[field.name][0], _BLOCK)
        read = partial(Source, channel, block * _BLOCK)
        return wanted((name, block), (channel.samples,), read, column)

    def _read(self, wanted: _Wanted) -> None:
        if not self._reading:
            self._reading = True
            self._reader.ask(lambda: (wanted, wanted.source()))

    def _store(self, result: tuple[_Wanted, Source | str]) -> None:
        wanted, source = self._known[result[0].key] = result
        self._reading = False
        if isinstance(source, Source) and wanted.key == (wanted.field.channel, 0):
            self._document.note_nans({wanted.field.channel: source.nans})
        self._arrived()
