"""The list of findings, with the buttons that answer them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from hfcore.editing.spans import exclude_finding
from hfcore.identity.findings import DOUBTED, SET_ASIDE
from hfcore.model.finding import Finding
from hfcore.overview.finding_lines import FindingGroup, FindingLines, Line
from hfviewer.state.session import Session
from hfviewer.widgets.basic import action_button, button, column, label, row
from hfviewer.widgets.flags import READER_FIELDS, without_flags
from hfviewer.widgets.listing import Entry, Listing
from hfviewer.widgets.theme import colours, icon

if TYPE_CHECKING:
    from hfcore.sync.offset.estimate import Estimate

_FIRST_LISTED = 50
"""Rows that wrap are measured one by one, so a large group is listed a part at a time."""
_BEFORE_UNIT = re.compile(r"(?<=\d) (?=([mµ]?s|min|h)\b)")


def _unbroken(line: Line) -> tuple[str, str]:
    """If a line wraps, a number stays with its unit."""
    title, detail = (_BEFORE_UNIT.sub("\N{NO-BREAK SPACE}", text) for text in line)
    return title, detail


@dataclass(frozen=True)
class _Rest:
    """The row that lists more of a group."""

    group: FindingGroup


Row = Finding | FindingGroup | _Rest


class FindingsList(QWidget):
    """A click on a group lists its findings. One on a finding goes there and shows all its text."""

    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session = session
        self._lines = FindingLines(session.document.frame, {})
        self._items: list[Finding | FindingGroup] = []
        self._nested: set[Row] = set()
        self._listed: dict[str, int] = {}
        """For each kind whose group is unfolded, how many of its findings are listed."""
        self._detailed: Finding | None = None
        self._empty = ""
        self.findings = Listing(self._entry, "wrapped", self._clicked)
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
        remedies = (self.exclude, self.line_up, self.timing, self.accept, self.place, self.discard)
        heading = row(4, label("Findings", "heading"), None, deep)
        layout = column(heading, self.findings, *remedies, spacing=4)
        layout.setStretchFactor(self.findings, 1)
        self.setLayout(layout)
        # Or the window would make room for them all, at the timeline's cost.
        for each in remedies:
            each.hide()
        session.document.opened.connect(self._opened)
        session.document.findings_changed.connect(self._list_findings)
        session.restyled.connect(self._restyle)

    def _restyle(self) -> None:
        tones = {"error": colours.error, "warning": colours.warning, "note": colours.muted}
        self._icons = {severity: icon(severity, colour) for severity, colour in tones.items()}

    def _opened(self) -> None:
        self._listed = {}
        self._detailed = None
        self._list_findings()

    def _list_findings(self) -> None:
        found = self._session.document.findings
        fine = "The timestamps look healthy. A deep check reads the samples too."
        self._empty = "Checking…" if found is None else fine
        self._lines = FindingLines(self._session.document.frame, self._session.measuring.off)
        self._items = self._lines.grouped(found or [])
        self._show_rows()
        self.timing.setVisible(any(READER_FIELDS.keys() & set(f.options) for f in found or ()))
        codes = {finding.code for finding in found or ()}
        self.accept.setVisible(DOUBTED in codes)
        for each in (self.place, self.discard):
            each.setVisible(SET_ASIDE in codes)
        self.line_up.setVisible(
            any(f.kind == "separate_clocks" and f.severity == "error" for f in found or ())
        )

    def _show_rows(self) -> None:
        rows: list[Row] = []
        for item in self._items:
            rows.append(item)
            if isinstance(item, FindingGroup) and (count := self._listed.get(item.kind, 0)):
                rows += item.findings[:count]
                if count < len(item.findings):
                    rows.append(_Rest(item))
        self._nested = set(rows).difference(self._items)
        self.findings.offer(rows, self._empty)
        self.findings.doItemsLayout()
        self.findings.choose([self._detailed])
        self.exclude.setVisible(bool(self.findings.chosen()) and self.exclude.isVisible())

    def _estimates(self, row: Finding | FindingGroup) -> list[Estimate]:
        findings = row.findings if isinstance(row, FindingGroup) else [row]
        return list(filter(None, map(self._lines.estimate, findings)))

    def _fix(self, row: Finding | FindingGroup) -> None:
        if estimates := self._estimates(row):
            self._session.fix_clocks(estimates)

    def _entry(self, row: Row) -> Entry:
        if isinstance(row, _Rest):
            left = len(row.group.findings) - self._listed[row.group.kind]
            return Entry(f"{left:,} more…", nested=True)
        mark = self._icons.get(row.severity)
        fix = "Fix" if self._estimates(row) else ""
        if isinstance(row, FindingGroup):
            unfolded = row.kind in self._listed
            return Entry(*_unbroken(self._lines.group_line(row)), mark, fix, unfolded=unfolded)
        nested, message = row in self._nested, without_flags(row)
        title, detail = _unbroken(self._lines.member_line(row) if nested else self._lines.line(row))
        if row == self._detailed or not title:
            return Entry(title, "", mark, fix, message, body=message, nested=nested)
        return Entry(title, detail, mark, fix, message, nested=nested)

    def _clicked(self, row: Row) -> None:
        if isinstance(row, Finding):
            self._detailed = None if row == self._detailed else row
            self._go_to(row)
        elif isinstance(row, _Rest):
            self._listed[row.group.kind] *= 2
        elif not self._listed.pop(row.kind, 0):
            self._listed[row.kind] = _FIRST_LISTED
        self._show_rows()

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
