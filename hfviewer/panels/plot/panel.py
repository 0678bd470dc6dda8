"""The plot panel: rows of curves from any channels, over time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QMenu

from hfcore.model.channel import Channel, is_table
from hfviewer.panels.base import Panel
from hfviewer.panels.plot import menus, saving
from hfviewer.panels.plot.model import PlotModel, ReadingRequest, Readings
from hfviewer.panels.plot.sources import Series
from hfviewer.panels.plot.tracing import Request, TracedRow, trace_rows
from hfviewer.panels.plot.view import PlotView
from hfviewer.panels.spec import PanelSpec
from hfviewer.state.plots import COLUMN, MESSAGE, TIME_ERROR, WAVEFORM, channel_rows
from hfviewer.state.session import Session
from hfviewer.widgets.basic import set_role, text_width
from hfviewer.widgets.prompts import ask_path


class PlotPanel(Panel):
    slow_to_show = True

    @staticmethod
    def accepts(channels: Sequence[Channel]) -> bool:
        return all(map(is_table, channels))

    @classmethod
    def restores(cls, spec: PanelSpec, channels: Mapping[str, Channel]) -> bool:
        """A curve whose channel is missing stays in the legend, which says so."""
        if not spec.channels or any(name in channels for name in spec.channels):
            return True
        derived = spec.options.get("derived", {}).values()
        return any(each["channel"] in channels for signal in derived for each in signal["inputs"])

    def __init__(self, session: Session, spec: PanelSpec) -> None:
        super().__init__(session, spec)
        channels = session.document.frame.channels
        present = [name for name in spec.channels if name in channels]
        rows = [row for name in present for row in channel_rows(name, channels[name])]
        self.plot = plot = PlotModel(self, session, rows)
        plot.restore(spec.options)
        self.view = PlotView(plot)
        self._reader = self.new_request(self._show_readings, self._failed)
        self._read: ReadingRequest | None = None
        self._playhead_ns = session.playhead.time_ns
        self._under_pointer: tuple[int | None, int | None] = None, None
        plot.changed.connect(self.refresh_if_shown)
        plot.rows_changed.connect(self._rows_changed)
        plot.row_added.connect(self.view.scroll_to)
        plot.menu_wanted.connect(self._show_menu_at)
        session.document.changed.connect(self.refresh_if_shown)
        session.document.ranges_changed.connect(self.view.redraw)
        session.selection.changed.connect(self.view.redraw_overlay)
        session.cancelled.connect(self._cancel)
        session.fit_wanted.connect(plot.fit)
        session.show_aligned_changed.connect(self._set_show_aligned)
        self._rows_changed()
        self.set_body(self.view)

    def options(self) -> dict[str, Any]:
        return self.plot.options()

    def stop(self) -> None:
        super().stop()
        self.plot.sources.close()

    def reopen(self) -> None:
        self.plot.start_over()
        self._read = None
        self._playhead_ns = self.session.playhead.time_ns
        self.view.show_rows(None)
        super().reopen()

    def _cancel(self) -> None:
        self.view.gestures.cancel()
        self.view.redraw_overlay()

    def _rows_changed(self) -> None:
        channels = self.plot.channels
        self.set_channels(channels, channels[0] if len(channels) == 1 else "Plot")

    def _set_show_aligned(self) -> None:
        self.plot.show_aligned = self.session.selection.now.show_aligned
        self.refresh_if_shown()

    def refresh_if_shown(self) -> None:
        if self.isVisible():
            self.refresh()

    def refresh(self) -> None:
        self._follow_playhead()
        request = self._request()
        if request.rows:
            self.load((request, self.plot.cursors is None), lambda: (request, trace_rows(request)))
        else:
            self._asked = None
            self.view.show_rows(None)
        self._ask_for_readings(request)
        self._say_status(request)
        if self.view.problem != self.problem:
            self.view.problem = self.problem
            self.view.redraw_overlay()

    def _follow_playhead(self) -> None:
        """Move the view a page at a time, so that most moves of the playhead redraw no curve."""
        playhead = self.session.playhead
        start, stop = self.plot.view
        moved = playhead.time_ns != self._playhead_ns
        self._playhead_ns = playhead.time_ns
        if moved and not start <= playhead.time_ns <= stop and not self.view.gestures.dragging:
            self.plot.look(playhead.paged((start, stop)))

    def _request(self) -> Request:
        plot, document = self.plot, self.session.document
        seen = self.view.rows_in_view()
        rows = plot.rows[seen.start : seen.stop]
        series = {field: plot.sources.series(field) for row in rows for field in row.fields}
        coverage, channels = document.coverage, document.frame.channels
        rules = coverage.rules if coverage and plot.show_aligned else {}
        aligned = {
            name: channels[name]
            for name in (field.channel for field in series if field.kind == COLUMN)
            if name in channels and name in rules and rules[name].method != "collect"
        }
        needed = aligned or any(field.kind == TIME_ERROR for field in series)
        return Request(
            plot.view,
            self.session.playhead.whole[0],
            round(self.view.width() * self.devicePixelRatioF()),
            seen.start,
            rows,
            series,
            coverage if needed else None,
            aligned,
        )

    def _loaded(self, result: tuple[Request, list[TracedRow]]) -> None:
        """Unlike other panels, a plot has nothing more to ask for once its result is in."""
        self.problem = self.view.problem = ""
        if self.plot.rows:
            self.view.show_rows(result)

    def _ask_for_readings(self, request: Request) -> None:
        plot, playhead = self.plot, self.session.playhead
        series = {field: s for field, s in request.series.items() if isinstance(s, Series)}
        sampled = [field for field in series if field.kind in (COLUMN, MESSAGE)]
        rows = {name: playhead.row_of(name) for name in {field.channel for field in sampled}}
        own_rows = {field: rows[field.channel] for field in sampled}
        wanted = ReadingRequest(series, playhead.time_ns, own_rows, plot.hover_ns, plot.cursors)
        if wanted != self._read:
            self._read = wanted
            self._reader.ask(wanted.read)

    def _show_readings(self, readings: Readings) -> None:
        self.plot.readings = readings
        self.view.redraw_overlay()

    def _say_status(self, request: Request) -> None:
        plot, coverage = self.plot, request.coverage
        methods = {coverage.rules[name].method for name in request.aligned} if coverage else ()
        first, last = request.first_row + 1, request.first_row + len(request.rows)
        shown = f"row {first}" if first == last else f"rows {first}–{last}"
        notes = [
            "" if plot.linked else "own time",
            *self._resampled_sounds(request),
            f"aligned by {', '.join(sorted(methods))}" if methods else "",
            f"{shown} of {len(plot.rows)}" if len(plot.rows) > len(request.rows) else "",
        ]
        if len(plot.channels) == 1 and self.name in self.session.document.frame.channels:
            self.say_distance(self.session.playhead.row_of(self.name), *notes)
            return
        notes = list(filter(None, notes))
        while notes and text_width(self.status.font(), " · ".join(notes)) > self.status.width():
            del notes[0]
        set_role(self.status, "muted")
        self.status.setToolTip("")
        self.status.setText(" · ".join(notes))

    def _resampled_sounds(self, request: Request) -> list[str]:
        sounds = [self.plot.sources.sound(f.channel) for f in request.series if f.kind == WAVEFORM]
        rates = {(s.sample_rate or 0, s.metadata["recorded_rate"]) for s in sounds if s is not None}
        return [f"sound resampled to {rate / 1000:g} kHz" for rate, full in rates if rate < full]

    def _show_menu_at(self, row: int | None, curve: int | None) -> None:
        self._under_pointer = row, curve
        self.show_menu()
        self._under_pointer = None, None

    def fill_menu(self, menu: QMenu) -> None:
        row, curve = self._under_pointer
        if row is not None and curve is not None:
            menus.add_curve_entries(menu, self.plot, row, curve)
            return
        if row is not None:
            menus.add_row_entries(menu, self.plot, row)
        menus.add_plot_entries(menu, self.plot)
        savers = {
            "Save as PNG…": ("png", partial(saving.save_png, self.plot, self.view)),
            "Save as SVG…": ("svg", partial(saving.save_svg, self.plot, self.view)),
            "Save the visible data as CSV…": ("csv", partial(saving.save_csv, self.plot)),
        }
        for text, (suffix, save) in savers.items():
            action = menu.addAction(text, partial(self._ask_to_save, text, suffix, save))
            action.setEnabled(self.view.placed is not None)

    def _ask_to_save(self, title: str, suffix: str, save: Callable[[Path], None]) -> None:
        filters = f"{suffix.upper()} (*.{suffix})"
        name = f"plot.{suffix}"
        ask_path(self.window(), title.rstrip("…"), "save", lambda p: save(p[0]), name, filters)
