"""One plot's state: its rows, its time range, its cursors, and the values read at them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from hfviewer.panels.plot.channels import PlotChannels
from hfviewer.panels.plot.legend import row_names
from hfviewer.panels.plot.rows import (
    Place,
    Rows,
    added,
    fitted_values,
    row_showing,
    with_field_split,
)
from hfviewer.panels.plot.sources import Series, Sources
from hfviewer.panels.plot.tracing import Samples, sample_at
from hfviewer.state.playhead import fitted
from hfviewer.state.plots import (
    COLUMN,
    TIME_ERROR,
    WAVEFORM,
    Field,
    Row,
    rows_from_json,
    rows_to_json,
)
from hfviewer.state.session import Session


@dataclass(frozen=True)
class Readings:
    playhead: Samples = field(default_factory=dict)
    hover: Samples = field(default_factory=dict)
    cursors: tuple[Samples, Samples] = field(default_factory=lambda: ({}, {}))


@dataclass(frozen=True)
class ReadingRequest:
    series: Mapping[Field, Series]
    playhead_ns: int
    playhead_rows: Mapping[Field, int | None]
    hover_ns: int | None
    cursors: tuple[int, int] | None

    def read(self) -> Readings:
        def at(time_ns: int | None, rows: Mapping[Field, int | None]) -> Samples:
            if time_ns is None:
                return {}
            return {key: sample_at(s, time_ns, rows.get(key)) for key, s in self.series.items()}

        first, second = self.cursors or (None, None)
        playhead = at(self.playhead_ns, self.playhead_rows)
        return Readings(playhead, at(self.hover_ns, {}), (at(first, {}), at(second, {})))


class PlotModel(QObject):
    changed = Signal()
    rows_changed = Signal()
    focused = Signal()
    row_added = Signal(int)
    menu_wanted = Signal(object, object)
    """The row and the curve under the pointer, each an index or `None`."""

    def __init__(self, parent: QObject, session: Session, rows: Sequence[Row]) -> None:
        super().__init__(parent)
        self.session = session
        self.rows: Rows = tuple(rows)
        self._available = PlotChannels(session.document)
        self.sources = Sources(
            session.workers, session.document, self._available, self._source_arrived
        )
        self.show_aligned = session.selection.now.show_aligned
        self.cursors: tuple[int, int] | None = None
        self.hover_ns: int | None = None
        self.readings = Readings()
        self._own_view: tuple[int, int] | None = None
        session.time_link.changed.connect(self.changed)
        session.document.changed.connect(self._note_definitions)

    def _note_definitions(self) -> None:
        self._available.note_definitions(self.channels)

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.channel for row in self.rows for each in row.fields))

    def set_rows(self, rows: Rows) -> None:
        self.rows = rows
        self._note_definitions()
        self.sources.keep_only(each for row in rows for each in row.fields)
        self.rows_changed.emit()
        self.changed.emit()

    def _source_arrived(self) -> None:
        """Only now is it known whether a sound is stereo, and needs a curve for each side."""
        rows = self.rows
        for at, row in enumerate(rows):
            for each in row.fields:
                is_whole_sound = each.kind == WAVEFORM and not each.name
                sound = self.sources.sound(each.channel) if is_whole_sound else None
                if sound is not None and len(sound.columns) > 1:
                    sides = [replace(each, name=name) for name in sound.columns]
                    rows = with_field_split(rows, at, each, sides)
        if rows is self.rows:
            self.changed.emit()
        else:
            self.set_rows(rows)

    def add(self, rows: Sequence[Row], place: Place | None = None) -> None:
        self.set_rows(added(self.rows, rows, self.unit, place))
        if place:
            self.row_added.emit(min(place.row, len(self.rows) - 1))
        elif rows and (at := row_showing(self.rows, rows[0])) is not None:
            self.row_added.emit(at)

    @property
    def linked(self) -> bool:
        return self._own_view is None

    def link(self, linked: bool) -> None:
        self._own_view = None if linked else self.view
        self.changed.emit()

    @property
    def view(self) -> tuple[int, int]:
        return fitted(self._own_view or self.session.time_link.view, self.session.playhead.whole)

    def look(self, view: tuple[int, int]) -> None:
        if self.linked:
            self.session.time_link.show(view)
        else:
            self._own_view = fitted(view, self.session.playhead.whole)
            self.changed.emit()

    def fit(self) -> None:
        self.set_rows(fitted_values(self.rows))
        self.look(self.session.playhead.whole)

    def start_over(self) -> None:
        """For another episode or clock."""
        self.sources.forget()
        self._available.start_over()
        self.cursors = None
        self.readings = Readings()
        self._own_view = self._own_view and self.session.playhead.view

    def set_cursors(self, cursors: tuple[int, int] | None) -> None:
        self.cursors = cursors
        self.changed.emit()

    def toggle_cursors(self) -> None:
        """They start on the selected range if that is in view."""
        start, stop = self.view
        chosen = self.session.selection.now.range_ns
        if not (chosen and start <= chosen[0] and chosen[1] <= stop):
            chosen = start + (stop - start) // 3, stop - (stop - start) // 3
        first, second = (self.session.snapped(t, next(iter(self.channels), None)) for t in chosen)
        self.set_cursors(None if self.cursors else (first, second))

    def hover(self, time_ns: int | None) -> None:
        if time_ns != self.hover_ns:
            self.hover_ns = time_ns
            self.changed.emit()

    def unit(self, each: Field) -> str:
        return "ms" if each.kind == TIME_ERROR else self.sources.unit(each)

    def names(self, row: Row) -> tuple[str, list[str]]:
        """The legend's title, and each curve's name."""
        channels = self.session.document.frame.channels
        titles = {
            each.channel: self.session.document.short_name(each.channel) for each in row.fields
        }
        if len(self.channels) == 1 and self.channels[0] in channels:
            titles = {self.channels[0]: ""}
        fields = []
        for each in row.fields:
            channel = self._available.get(each.channel)
            alone = channel is not None and len(channel.layout.columns) == 1
            unnamed = channel is not None and (channel.layout.derived or each.name == "value")
            if alone and unnamed and each.kind == COLUMN and titles.get(each.channel) != "":
                each = Field(each.channel)
            fields.append(each)
        return row_names(fields, titles)

    def options(self) -> dict[str, Any]:
        times = {"of": self.session.playhead.whole, "view": self.view}
        return {
            "rows": rows_to_json(self.rows),
            "derived": self._available.to_json(),
            "linked": self.linked,
            "time_ns": times,
        }

    def restore(self, options: Mapping[str, Any]) -> None:
        """The time range comes back only for a recording with the same start and end."""
        if rows := rows_from_json(options.get("rows", ())):
            self.rows = tuple(rows)
        self._available.restore(options.get("derived", {}))
        self._note_definitions()
        self.link(options.get("linked") is not False)
        match options.get("time_ns"):
            case {"of": [*whole], "view": [int(start), int(stop)]}:
                if tuple(whole) == self.session.playhead.whole:
                    self.look((start, stop))
