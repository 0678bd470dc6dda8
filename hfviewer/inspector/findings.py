"""The list of findings, with the buttons that answer them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from hfcore.editing.spans import exclude_finding
from hfcore.identity.findings import DOUBTED, SET_ASIDE
from hfcore.model.finding import Finding
from hfcore.timing.units import SECOND
from hfviewer.state.session import Session
from hfviewer.widgets.basic import action_button, button, column, label, row
from hfviewer.widgets.flags import READER_FIELDS, without_flags
from hfviewer.widgets.listing import Entry, Listing
from hfviewer.widgets.theme import colours, icon

if TYPE_CHECKING:
    from hfcore.sync.offset.estimate import Estimate


class FindingsList(QWidget):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session = session
        self._off = session.measuring.off
        self.findings = Listing(self._finding, "wrapped", self._go_to)
        self.findings.button_clicked.connect(self._fix)
        self.exclude = button(
            "Exclude it", self._exclude, hint="Keep this time range out of exports"
        )
        self.line_up = action_button(actions["line_up"])
        self.timing = action_button(actions["reader_options"])
        self.accept, self.place, self.discard = (
            action_button(actions[name])
            for name in ("accept_source", "place_aside", "discard_aside")
        )
        self._restyle()
        deep = action_button(actions["deep_check"], "both")
        layout = column(
            row(4, label("Findings", "heading"), None, deep),
            self.findings,
            self.exclude,
            self.line_up,
            self.timing,
            self.accept,
            self.place,
            self.discard,
            spacing=4,
        )
        layout.setStretchFactor(self.findings, 1)
        self.setLayout(layout)
        session.document.opened.connect(self._list_findings)
        session.document.findings_changed.connect(self._list_findings)
        session.restyled.connect(self._restyle)

    def _restyle(self) -> None:
        tones = {"error": colours.error, "warning": colours.warning, "note": colours.muted}
        self._icons = {severity: icon(severity, colour) for severity, colour in tones.items()}

    def _list_findings(self) -> None:
        found = self._session.document.findings
        fine = "The timestamps look healthy. A deep check reads the samples too."
        self._off = self._session.measuring.off
        self.findings.offer(found or [], "Checking…" if found is None else fine)
        self.exclude.setVisible(bool(self.findings.chosen()) and self.exclude.isVisible())
        self.timing.setVisible(any(READER_FIELDS.keys() & set(f.options) for f in found or ()))
        codes = {finding.code for finding in found or ()}
        self.accept.setVisible(DOUBTED in codes)
        for each in (self.place, self.discard):
            each.setVisible(SET_ASIDE in codes)
        self.line_up.setVisible(
            any(f.kind == "separate_clocks" and f.severity == "error" for f in found or ())
        )

    def _estimate(self, finding: Finding) -> Estimate | None:
        """The estimate that fixes a finding."""
        if finding.channel not in self._off:
            return None
        # A clock has been measured, so this import is no longer a slow one.
        from hfcore.sync.checks.clocks import CLOCK_OFF

        return self._off[finding.channel] if finding.code == CLOCK_OFF else None

    def _fix(self, finding: Finding) -> None:
        if estimate := self._estimate(finding):
            self._session.fix_clocks([estimate])

    def _finding(self, finding: Finding) -> Entry:
        mark = self._icons.get(finding.severity)
        if estimate := self._estimate(finding):
            unbroken = estimate.brief.replace(" ", "\N{NO-BREAK SPACE}", 3)
            title = f"{estimate.channel} is {unbroken}"
            return Entry(title, "clock offset", mark, "Fix", finding.message)
        at = (
            ""
            if finding.start_ns is None
            else f"at {(finding.start_ns - self._session.playhead.whole[0]) / SECOND:.1f} s"
        )
        return Entry(without_flags(finding).rstrip("."), at, mark)

    def _go_to(self, finding: Finding) -> None:
        session, start, stop = self._session, finding.start_ns, finding.stop_ns
        if finding.channel in session.document.sensors:
            session.selection.set(channel=finding.channel)
        if start is not None:
            # A gap's ends are valid samples, so go to its middle to show what is missing.
            session.playhead.seek((start + stop) // 2 if stop and finding.kind == "gap" else start)
        whole = session.playhead.whole
        partial = (
            start is not None
            and stop is not None
            and 0 < stop - start < 0.95 * (whole[1] - whole[0])
        )
        session.selection.set(range_ns=(start, stop) if partial else None)
        self.exclude.setVisible(partial)
        if finding.kind in ("offset", "lag", "latency", "separate_clocks"):
            session.commands.run("show_sync")

    def _exclude(self) -> None:
        for finding in self.findings.chosen():
            with self._session.document.editing("Exclude") as editor:
                exclude_finding(editor, finding)
        self._session.selection.set(range_ns=None)
        self.exclude.hide()
