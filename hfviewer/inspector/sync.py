"""The Sync tab: measure a clock, see the evidence, and correct it by a click or by hand."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QCheckBox

from hfcore.errors import Progress
from hfcore.model.channel import Channel, is_table
from hfcore.timing.clocks import Correction
from hfcore.timing.units import SECOND, span_text
from hfviewer.inspector.marks import Marks
from hfviewer.inspector.tab import Tab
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
    set_role,
    tip,
)
from hfviewer.widgets.chart import Chart, Plot, Series, histogram, span_ticks
from hfviewer.widgets.fields import Choice, Number
from hfviewer.widgets.theme import channel_colour, colours

if TYPE_CHECKING:
    from hfcore.sync.offset.estimate import Estimate

_SEARCHES = [("within 1 s", "1s"), ("within 10 s", "10s"), ("all: for unrelated clocks", "all")]
_HINT = "Compares how the two channels move. It needs no calibration, only some motion."
_CURVE_SECONDS = 2.5
_MARKING = ("mark_channel", "mark_reference", "clear_marks")


def _timing_plots(channel: Channel, colour: QColor, zero_ns: int) -> tuple[Plot, Plot]:
    intervals = histogram(np.diff(channel.timestamps_ns), colour, "Too few samples")
    receive = channel.receive_time_ns
    if receive is None or len(channel) == 0:
        return intervals, Plot(caption="This channel has one clock only")
    step = max(len(channel) // 600, 1)
    lag = receive[::step].astype(np.float64) - channel.raw_timestamps_ns[::step]
    x = (channel.timestamps_ns[::step] - zero_ns).astype(np.float64)
    caption = f"{span_text(lag.min())} to {span_text(lag.max())}"
    return intervals, Plot([Series(x, lag, colour)], span_ticks(x[0], x[-1]), caption=caption)


class SyncTab(Tab):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(session)
        self._timing = LatestRequest(session.workers, self._timed)
        self._timed_for: object = None
        self._estimates: dict[str, Estimate] = {}
        self._marks = Marks(session)
        self._reference = ""
        self.channel = Choice(lambda name: session.selection.set(channel=name))
        self.reference = Choice(self._set_reference)
        self.search = Choice()
        self.columns = (Choice(), Choice())
        self.search.offer(_SEARCHES)
        self._form = form(
            ("Channel", self.channel),
            ("Against", self.reference),
            ("Compare", row(*self.columns)),
            ("Search", self.search),
        )
        self.measure = button("Measure", self._measure, "primary")
        self.apply = button("Apply", self._apply)
        self.verdict, self._all_results = label(wrap=True), label(role="muted", wrap=True)
        self.motion, self.fit = Chart(112), Chart(84)
        self._evidence = framed(
            column(
                label("Motion, before and after", "heading"),
                self.motion,
                label("Fit against shift", "heading"),
                self.fit,
            )
        )
        self.offset, self.drift = Number(" ms", 3, 9e12), Number(" ppm", 2, 4e5)
        self.offset.setToolTip(
            "Added to the raw timestamps. Ctrl+drag the channel's lane to set it by eye."
        )
        for box in (self.offset, self.drift):
            box.valueChanged.connect(self._typed)
        self.device = QCheckBox("Move the device's other channels too")
        self.device.clicked.connect(lambda on: session.selection.set(whole_device=on))
        self.marks = [action_button(actions[name], "both") for name in _MARKING]
        self.marks_note = label(role="muted", wrap=True)
        self.intervals, self.lag = Chart(84), Chart(84)
        self.setLayout(
            column(
                self._form,
                row(self.measure, button("Measure all", self._measure_all), self.apply),
                self.verdict,
                self._all_results,
                self._evidence,
                4,
                label("Correction", "heading"),
                form(("Offset", self.offset), ("Drift", self.drift)),
                self.device,
                row(*self.marks, None),
                self.marks_note,
                4,
                label("Intervals between samples", "heading"),
                self.intervals,
                label("Receive lag over time", "heading"),
                self.lag,
                None,
                margins=(0, 8, 6, 0),
                spacing=5,
            )
        )
        self.document.opened.connect(self._opened)
        for name, act, shows_result in (
            ("measure", self._measure, True),
            ("measure_all", self._measure_all, True),
            ("mark_channel", partial(self._marks.mark, 0), True),
            ("mark_reference", partial(self._marks.mark, 1), True),
            ("apply", self._apply, False),
            ("clear_marks", self._marks.clear, False),
        ):
            session.commands.register(name, partial(self._run, act, shows_result))

    def _opened(self) -> None:
        self._estimates = {}
        self._reference = ""
        self._all_results.setText("")
        self._marks.clear()

    def _run(self, act: Callable[[], object], shows_result: bool) -> None:
        if shows_result:
            self.session.commands.run("show_sync")
        if self._name in self.document.sensors:
            self.refresh()  # The tab may be hidden, and out of date.
            act()
            self.refresh()

    @property
    def _name(self) -> str:
        return self.session.selection.now.channel

    def _set_reference(self, name: str) -> None:
        self._reference = name
        self._estimates.pop(self._name, None)
        self.outdated()

    def refresh(self) -> None:
        from hfcore.sync.offset.devices import device_of
        from hfcore.sync.offset.references import references

        frame, channels, name = self.document.frame, self.document.sensors, self._name
        self.setEnabled(name in channels)
        if name not in channels:
            return
        others = [other for other, channel in channels.items() if other != name and len(channel)]
        self.channel.offer(list(channels), name)
        best = [other for other in (self._reference, *references(frame)) if other in others]
        self.reference.offer(others, next(iter(best), None))
        for choice, owner in zip(self.columns, (name, self.reference.value()), strict=True):
            named = channels[owner].columns if owner and is_table(channels[owner]) else []
            choice.offer([("motion", ""), *named])
        self.measure.setEnabled(bool(others))
        self._marks.use(name, self.reference.value() or "")
        self.marks_note.setText(self._marks.note)
        self.session.selection.set(sync_marks=self._marks.places)
        correction = channels[name].timebase.correction
        with quietly(self.offset, self.drift):
            self.offset.setValue(correction.offset_ns / 1e6)
            self.drift.setValue(correction.drift_ppm)
        device = device_of(frame, name, self.reference.value())[1:]
        self.device.setVisible(bool(device))
        self.device.setToolTip(tip("\n".join(device[:20])))
        self.device.setChecked(self.session.selection.now.whole_device)
        self._show_estimate(channels[name], bool(others))
        channel = channels[name]
        colour = channel_colour(list(channels), name)
        zero = frame.start_ns
        if self._timed_for != (channel.timebase, colour):
            self._timed_for = (channel.timebase, colour)
            self._timing.ask(lambda: _timing_plots(channel, colour, zero))

    def _timed(self, plots: tuple[Plot, Plot]) -> None:
        self.intervals.show_plot(plots[0])
        self.lag.show_plot(plots[1])

    def _show_estimate(self, channel: Channel, comparable: bool) -> None:
        estimate, now = self._estimates.get(self._name), channel.timebase.correction
        applied = estimate is not None and estimate.reliable and estimate.correction == now
        alone = "There is no other channel to compare with. Use File > Add source."
        if estimate:
            sentence = estimate.sentence.rstrip(".")
            self.verdict.setText(f"{sentence}. Corrected." if applied else sentence)
            set_role(self.verdict, "heading" if estimate.reliable else "warning")
        else:
            self.verdict.setText(_HINT if comparable else alone)
            set_role(self.verdict, "muted")
        self.apply.setEnabled(estimate is not None and estimate.reliable and not applied)
        evidence = estimate.evidence if estimate else None
        self._evidence.setVisible(evidence is not None)
        if estimate is None or evidence is None or len(evidence.times_ns) < 2:
            return
        names, first = list(self.document.sensors), channel.timebase.first_ns
        # Until a correction is set, "after" is what Apply would give.
        after = (now if now or not estimate.reliable else estimate.correction).apply(
            evidence.times_ns, first
        )
        change = np.nan_to_num(np.abs(np.diff(evidence.motion)))
        most_active = int(np.convolve(change, np.hanning(min(len(change), 101)), "same").argmax())
        middle = int(estimate.correction.apply(evidence.times_ns, first)[most_active])
        own = channel_colour(names, self._name)
        series = []
        for times, motion, colour, title, style in (
            (
                evidence.reference_times_ns,
                evidence.reference_motion,
                channel_colour(names, estimate.reference),
                estimate.reference,
                "wide",
            ),
            (evidence.times_ns, evidence.motion, QColor(colours.muted), "before", "dashed"),
            (after, evidence.motion, own, "after", "line"),
        ):
            x = (times - middle) / SECOND
            near = np.abs(x) <= max(
                _CURVE_SECONDS / 2, 20 * channel.timebase.cadence.period_ns / SECOND
            )
            series.append(Series(x[near], motion[near], colour, title, style))
        since = (middle - self.session.playhead.whole[0]) / SECOND
        self.motion.show_plot(
            Plot(series, [(at, f"{since + at:.1f} s") for at in (-1.0, 0.0, 1.0)])
        )
        shifts = evidence.shifts * SECOND
        best = f"best at {span_text(estimate.offset * SECOND)}" if estimate.reliable else ""
        ticks = span_ticks(shifts.min(), shifts.max()) if len(shifts) else []
        self.fit.show_plot(
            Plot([Series(shifts, evidence.fit, own)], ticks, now.offset_ns, (0, 1), best)
        )

    def _measure(self) -> None:
        from hfcore.sync.offset.estimating import estimate_offset

        frame, name = self.document.frame, self._name
        given: tuple[Any, ...] = (
            self.reference.value(),
            self.search.value(),
            *([c.value()] if c.value() else None for c in self.columns),
        )

        def work(progress: Progress) -> Estimate:
            return estimate_offset(frame, name, *given, progress=progress)

        self.session.workers.task(
            f"Measuring {name}", work, lambda estimate: self._keep({name: estimate})
        )

    def _measure_all(self) -> None:
        from hfcore.sync.offset.survey import survey_clocks

        frame = self.document.frame
        reference = self._reference or None
        search = self.search.value()

        def done(sensors: list[Any]) -> None:
            self._keep({s.channel: s.estimate for s in sensors if s.estimate})
            lines = []
            for sensor in sensors:
                if sensor.status == "measured":
                    lines.append(f"{sensor.estimate.sentence}.")
                else:
                    reason = f" ({sensor.reason})" if sensor.reason else ""
                    lines.append(f"{sensor.channel}: {sensor.status}{reason}.")
            self._all_results.setText("\n".join(lines[:40]))

        self.session.workers.task(
            "Measuring the clocks",
            lambda progress: survey_clocks(frame, reference, search, progress).solve(frame).sensors,
            done,
        )

    def _keep(self, estimates: dict[str, Estimate]) -> None:
        self._estimates |= estimates
        self.outdated()

    def _correct(self, correction: Correction, series: object = None) -> None:
        self.session.correct_clock(
            self._name, correction.offset_ns, correction.drift_ppm, self.reference.value(), series
        )

    def _apply(self) -> None:
        if self.apply.isEnabled():
            self._correct(self._estimates[self._name].correction)
        else:
            self.session.said.emit(f"{self._name} has no new, reliable measurement to apply.")

    def _typed(self) -> None:
        now = self.document.frame.channels[self._name].timebase.correction
        # Read only the field that was edited, so that the other value is not rounded to its
        # display.
        offset = round(self.offset.value() * 1e6) if self.sender() is self.offset else now.offset_ns
        self._correct(
            Correction(
                offset, self.drift.value() if self.sender() is self.drift else now.drift_ppm
            ),
            ("typed", self._name),
        )
