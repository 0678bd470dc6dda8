"""The selected sensor's result: its notes, its charts, and the candidates to try."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QSizePolicy, QWidget

from hfcore.timing.units import SECOND, span_text
from hfviewer.inspector.sync.plots import fit_plot, motion_plot, peak_near
from hfviewer.state.session import Session
from hfviewer.widgets.basic import Elided, button, column, framed, label, row, set_role, tip
from hfviewer.widgets.chart import Chart
from hfviewer.widgets.theme import channel_colour

if TYPE_CHECKING:
    from hfcore.sync.offset.estimate import Estimate

_MOST_CANDIDATES = 3
_NOTES_ABOVE = 4
"""Any further notes go below the charts, so that those stay in view."""
_WIDEST_CONFIRMATION = 0.25
"""In seconds. The search is narrower still where the next candidate is close."""


def signed_text(seconds: float, on_button: bool = False) -> str:
    """`+81 ms`, `−1.234 s`. On a button, longer offsets are rounded further."""
    size = abs(seconds)
    text = (
        f"{size:.3f} s" if size >= 1 and (size < 100 or not on_button) else span_text(size * SECOND)
    )
    return f"{'−' if seconds < 0 else '+'}{text}"


def full_stop(text: str) -> str:
    return f"{text.rstrip('.')}."


class Details(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._estimate: Estimate | None = None
        self._drawn: object = None
        self.title = Elided("heading")
        self.verdict = label(wrap=True)
        self.notes = label(role="muted", wrap=True)
        self.further_notes = label(role="muted", wrap=True)
        self.motion, self.fit = Chart(94), Chart(80)
        self.fit.clicked.connect(self._try_peak)
        self.fit.setToolTip("The line is the present correction. Ctrl+Z takes a trial back.")
        self.candidates = [
            button("", partial(self._try_candidate, at), hint="Correct the clock by this offset")
            for at in range(_MOST_CANDIDATES)
        ]
        candidates = row(label("Try", "field"), spacing=4)
        for each in self.candidates:
            candidates.addWidget(each, stretch=1)
            each.setCheckable(True)
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._candidates = framed(candidates)
        self.confirm = button(
            "Confirm with a narrow search",
            self._confirm,
            hint="Measure close to this offset only. Check first that the curves agree.",
        )
        self.search_all = button(
            "Search all offsets",
            self._search_all,
            hint="For clocks that are unrelated, or more than a second apart",
        )
        self.setLayout(
            column(
                self.title,
                self.verdict,
                self.search_all,
                self._candidates,
                self.confirm,
                self.notes,
                self.motion,
                self.fit,
                self.further_notes,
                spacing=4,
            )
        )

    def refresh(self, name: str) -> None:
        sensor = self._session.measuring.sensor(name)
        self.setVisible(sensor is not None)
        estimate = self._estimate = sensor.estimate if sensor else None
        if sensor is None:
            return
        correction = self._session.document.sensors[name].timebase.correction
        self.title.setText(name)
        self.title.shorter = self._session.document.short_name(name)
        self.title.setToolTip(tip(name))
        unreliable = sensor.status == "unreliable"
        if sensor.status == "reference":
            verdict = "The other clocks are measured against this one"
        else:
            verdict = estimate.sentence if estimate else f"Not measured: {sensor.reason}"
        self.verdict.setText(full_stop(verdict))
        # A measured sensor's row has its result, and the notes say more than the sentence.
        self.verdict.setVisible(sensor.status != "measured" or not (estimate and estimate.notes))
        set_role(self.verdict, "warning" if unreliable else "small")
        notes = self._notes(estimate) if estimate else []
        if correction:
            drift = f" and {correction.drift_ppm:+.1f} ppm" if correction.drift_ppm else ""
            notes.insert(0, f"Corrected by {signed_text(correction.offset_ns / SECOND)}{drift}")
        for widget, lines in (
            (self.notes, notes[:_NOTES_ABOVE]),
            (self.further_notes, notes[_NOTES_ABOVE:]),
        ):
            widget.setText("\n".join(map(full_stop, lines)))
            widget.setVisible(bool(lines))
        self._show_candidates(unreliable)
        self._show_charts()

    def _notes(self, estimate: Estimate) -> list[str]:
        """Columns that lag are listed below the charts, which they would push out of view."""
        clocks = self._session.measuring.clocks
        lags = {full_stop(lag.sentence) for lag in clocks.lags} if clocks else set()
        return [note for note in estimate.notes if full_stop(note) not in lags]

    @property
    def _present_offset(self) -> float:
        assert self._estimate is not None
        channel = self._session.document.sensors[self._estimate.channel]
        return channel.timebase.correction.offset_ns / SECOND

    def _show_candidates(self, unreliable: bool) -> None:
        offsets = self._estimate.candidates if self._estimate and unreliable else ()
        self._candidates.setVisible(bool(offsets))
        for at, each in enumerate(self.candidates):
            each.setVisible(at < len(offsets))
            if at < len(offsets):
                each.setText(signed_text(offsets[at], on_button=True))
                each.setChecked(abs(offsets[at] - self._present_offset) < 1e-6)
        trying = any(each.isChecked() for each in self.candidates[: len(offsets)])
        self.confirm.setVisible(bool(offsets) and (trying or self._present_offset != 0))
        self.search_all.setVisible(unreliable and not trying and not self._is_too_short)

    @property
    def _is_too_short(self) -> bool:
        from hfcore.sync.offset.outcome import FailureReason

        return self._estimate is not None and self._estimate.failure is FailureReason.TOO_SHORT

    def _show_charts(self) -> None:
        estimate, document = self._estimate, self._session.document
        evidence = estimate.evidence if estimate else None
        self.motion.setVisible(evidence is not None and len(evidence.times_ns) > 1)
        self.fit.setVisible(evidence is not None and len(evidence.shifts) > 1)
        if estimate is None or evidence is None:
            return
        names, channel = list(document.sensors), document.sensors[estimate.channel]
        own = channel_colour(names, estimate.channel)
        zero_ns = self._session.playhead.whole[0]
        shown = (evidence, estimate, channel.timebase.correction, own, zero_ns)
        if shown == self._drawn:
            return
        self._drawn = shown
        other = channel_colour(names, evidence.reference)
        if not self.motion.isHidden():
            self.motion.show_plot(motion_plot(estimate, evidence, channel, zero_ns, own, other))
        if not self.fit.isHidden():
            self.fit.show_plot(fit_plot(estimate, evidence, channel, own))

    def _try_candidate(self, at: int) -> None:
        if self._estimate:
            self._try(self._estimate, self._estimate.candidates[at])
            self._show_candidates(True)

    def _try_peak(self, clicked: float) -> None:
        if self._estimate and self._estimate.evidence:
            self._try(self._estimate, peak_near(self._estimate, self._estimate.evidence, clicked))

    def _try(self, estimate: Estimate, offset: float) -> None:
        """Trials in a row are one undo step."""
        name = estimate.channel
        self._session.correct_clock(
            name, round(offset * SECOND), estimate.drift_ppm, estimate.reference, ("try", name)
        )
        self._session.said.emit(f"Trying {signed_text(offset)} on {name}. Undo takes it back.")

    def _confirm(self) -> None:
        if estimate := self._estimate:
            distances = sorted(abs(each - self._present_offset) for each in estimate.candidates)
            reach = min([_WIDEST_CONFIRMATION, *(distance / 2 for distance in distances[1:])])
            self._measure(estimate, f"{max(round(reach * 1000), 1)}ms")

    def _search_all(self) -> None:
        if self._estimate:
            self._measure(self._estimate, "all")

    def _measure(self, estimate: Estimate, search: str) -> None:
        self._session.measuring.measure_again(estimate.channel, search)
