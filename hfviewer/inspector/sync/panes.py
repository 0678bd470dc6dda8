"""What lies behind the Sync tab's By hand and Options buttons."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QWidget

from hfcore.model.channel import is_table
from hfcore.overview.contents import Contents
from hfviewer.inspector.sync.marks import Marks
from hfviewer.inspector.sync.plots import timing_plots
from hfviewer.state.measuring import USUAL_SEARCH, MeasureOptions
from hfviewer.state.session import Session
from hfviewer.state.workers import LatestRequest
from hfviewer.widgets.basic import (
    action_button,
    button,
    column,
    form,
    framed,
    label,
    quietly,
    row,
    tip,
)
from hfviewer.widgets.chart import Chart
from hfviewer.widgets.chart_data import Plot
from hfviewer.widgets.fields import Choice, Number
from hfviewer.widgets.theme import channel_colour

_SEARCHES = [
    ("within 100 ms", "100ms"),
    ("within 250 ms", "250ms"),
    ("within 1 s", "1s"),
    ("within 10 s", "10s"),
    ("all: for unrelated clocks", "all"),
]
_LABEL_WIDTH = 58
"""The panes' forms follow each other, so their fields must line up."""
_MARKING = ("mark_channel", "mark_reference", "clear_marks")


class Pairing(QWidget):
    """The selected channel and the one that it is compared with. Both panes work on this pair."""

    def __init__(self, session: Session, changed: Callable[[], None]) -> None:
        super().__init__()
        self._session = session
        self._changed = changed
        self._chosen: dict[str, str] = {}
        self.channel = Choice(lambda name: session.selection.set(channel=name))
        self.against = Choice(self._choose)
        self.device = QCheckBox("Move the device's other channels too")
        self.device.clicked.connect(lambda on: session.selection.set(whole_device=on))
        fields = form(
            ("Channel", self.channel), ("Against", self.against), label_width=_LABEL_WIDTH
        )
        self.setLayout(column(fields, self.device, spacing=5))
        session.document.opened.connect(self._chosen.clear)

    @property
    def name(self) -> str:
        return self._session.selection.now.channel

    def _choose(self, against: str) -> None:
        self._chosen[self.name] = against
        self._changed()

    def refresh(self) -> None:
        from hfcore.sync.offset.devices import device_of
        from hfcore.sync.offset.references import references

        document, measuring = self._session.document, self._session.measuring
        channels = document.sensors
        others = [name for name, channel in channels.items() if name != self.name and len(channel)]
        self.channel.offer(list(channels), self.name)
        preferred = [self._chosen.get(self.name), measuring.reference_in_use]
        if not set(preferred) & set(others):
            preferred = [*references(document.frame), *others]
        self.against.offer(others, next((name for name in preferred if name in others), None))
        device = device_of(document.frame, self.name, self.against.value())[1:]
        self.device.setVisible(bool(device))
        self.device.setToolTip(tip("\n".join(device[:20])))
        self.device.setChecked(self._session.selection.now.whole_device)


class ByHand(QWidget):
    def __init__(self, session: Session, actions: Mapping[str, QAction], pairing: Pairing) -> None:
        super().__init__()
        self._session = session
        self._pairing = pairing
        self.marks = Marks(session)
        self.offset, self.drift = Number(" ms", 3, 9e12), Number(" ppm", 2, 4e5)
        self.offset.setToolTip(
            "Added to the raw timestamps. Ctrl+drag the channel's lane to set it by eye."
        )
        for box in (self.offset, self.drift):
            box.valueChanged.connect(self._typed)
        self.mark_buttons = [action_button(actions[name], "both") for name in _MARKING]
        self.note = label(role="muted", wrap=True)
        fields = form(("Offset", self.offset), ("Drift", self.drift), label_width=_LABEL_WIDTH)
        self.setLayout(column(fields, row(*self.mark_buttons, None), self.note, spacing=5))
        session.document.opened.connect(self.marks.clear)

    def refresh(self) -> None:
        name = self._pairing.name
        self.marks.use(name, self._pairing.against.value() or "")
        self.note.setText(self.marks.note)
        self._session.selection.set(sync_marks=self.marks.places)
        correction = self._session.document.sensors[name].timebase.correction
        with quietly(self.offset, self.drift):
            self.offset.setValue(correction.offset_ns / 1e6)
            self.drift.setValue(correction.drift_ppm)

    def _typed(self) -> None:
        name = self._pairing.name
        now = self._session.document.sensors[name].timebase.correction
        # Read only the field that was edited, so that the other value is not rounded to its
        # display.
        offset = round(self.offset.value() * 1e6) if self.sender() is self.offset else now.offset_ns
        drift = self.drift.value() if self.sender() is self.drift else now.drift_ppm
        against = self._pairing.against.value()
        self._session.correct_clock(name, offset, drift, against, ("typed", name))


class Options(QWidget):
    def __init__(self, session: Session, pairing: Pairing) -> None:
        super().__init__()
        self._session = session
        self._pairing = pairing
        self._plotter = LatestRequest(session.workers, self._plotted)
        self._plotted_for: object = None
        self.columns = (Choice(), Choice())
        self.search = Choice()
        self.search.offer(_SEARCHES, USUAL_SEARCH)
        self.search.setToolTip("How far to look on either side of the present correction")
        self.measure = button("Measure", self.measure_channel)
        self.measure_all = button("Measure all", self.measure_every_channel)
        self.intervals, self.lag = Chart(92), Chart(92)
        self._lag = framed(column(label("Receive lag over time", "heading"), self.lag, spacing=5))
        self.setLayout(
            column(
                form(
                    ("Compare", row(*self.columns)),
                    ("Search", self.search),
                    label_width=_LABEL_WIDTH,
                ),
                row(self.measure, self.measure_all),
                4,
                label("Intervals between samples", "heading"),
                self.intervals,
                self._lag,
                spacing=5,
            )
        )
        session.document.opened.connect(lambda: setattr(self, "_plotted_for", None))

    def refresh(self) -> None:
        document, name = self._session.document, self._pairing.name
        channels, against = document.sensors, self._pairing.against.value()
        for choice, owner in zip(self.columns, (name, against), strict=True):
            named = channels[owner].columns if owner and is_table(channels[owner]) else []
            choice.offer([("motion", ""), *named])
        self.measure.setEnabled(against is not None)
        self._lag.setVisible(Contents.RECEIVE_TIMES in document.contents)
        channel, colour = channels[name], channel_colour(list(channels), name)
        zero_ns = document.frame.start_ns
        if self.isVisible() and self._plotted_for != (channel.timebase, colour):
            self._plotted_for = (channel.timebase, colour)
            self._plotter.ask(lambda: timing_plots(channel, colour, zero_ns))

    def _plotted(self, plots: tuple[Plot, Plot]) -> None:
        self.intervals.show_plot(plots[0])
        self.lag.show_plot(plots[1])

    def measure_channel(self) -> None:
        against = self._pairing.against.value()
        if against is None:
            self._session.said.emit("There is no other channel to compare with. Add a source.")
            return
        own, theirs = ([choice.value()] if choice.value() else None for choice in self.columns)
        options = MeasureOptions(against, own, theirs)
        self._session.measuring.measure(self._pairing.name, options, self.search.value())

    def measure_every_channel(self) -> None:
        self._session.measuring.measure_all(self.search.value())
