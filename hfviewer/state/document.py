"""The recording on screen with its edits, and what is worked out from them in the background."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from hfcore.editing.editor import Editor, keep_alignment
from hfcore.editing.workspace import Workspace
from hfcore.errors import HyperframeError
from hfcore.identity.findings import DOUBTED, SET_ASIDE
from hfcore.model.annotations.edits import Edits
from hfcore.model.annotations.ranges import RangeClass
from hfcore.model.channel import Channel, is_table
from hfcore.model.coverage import Coverage, Matcher
from hfcore.model.finding import SEVERITIES, Finding
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors
from hfcore.model.nan_rows import nan_rows
from hfcore.model.roles import opening_settings
from hfcore.model.rules import Settings
from hfcore.model.samples import ArraySamples
from hfcore.model.short_names import short_names
from hfcore.overview.contents import EVERYTHING, Contents, contents_of
from hfcore.overview.first_screen import FirstScreen, first_screen
from hfcore.sync.overlay import overlay_sources
from hfcore.timing.units import Array
from hfviewer.state.heap import return_freed_memory
from hfviewer.state.opening import Opening, Request
from hfviewer.state.range_classes import DatasetClasses, own_colour
from hfviewer.state.workers import LatestRequest, Workers

_short_names = lru_cache(4)(short_names)


_LONG = 10**6
"""From this many samples on, what was freed of a channel's arrays is worth giving back."""


def _columns(channels: dict[str, Channel]) -> dict[str, tuple[str, ...]]:
    return {name: channel.layout.columns for name, channel in channels.items() if len(channel)}


class Document(QObject):
    opened = Signal()
    """Emitted when another recording, episode or clock is shown."""
    changed = Signal()
    ranges_changed = Signal()
    """Emitted when labels, exclusions or their colours change, but not for boxes."""
    marks_changed = Signal()
    """Emitted when tracks, ranges, clocks or classes change.

    Settings do not emit it, so that dragging a slider redraws no box.
    """
    timing_changed = Signal()
    coverage_changed = Signal()
    findings_changed = Signal()
    overlays_changed = Signal()
    refused = Signal(str)

    def __init__(self, parent: QObject, workers: Workers) -> None:
        super().__init__(parent)
        self._workers = workers
        self.request = Request()
        self.workspace, self.editor = Workspace.of(Hyperframe())
        self._unsubscribe = self.editor.history.subscribe(self._edited)
        self.is_open = False
        self.first_screen = FirstScreen()
        """What to show of the recording if it has no saved layout."""
        self.contents = EVERYTHING
        """It only grows while a recording is open, so no edit or episode takes a tool away."""
        self.dataset_classes = DatasetClasses()
        self._sensors: tuple[Hyperframe | None, dict[str, Channel]] = None, {}
        self._coverage_request = LatestRequest(
            workers, self._set_coverage, self._set_coverage_problem
        )
        self._check_request = LatestRequest(workers, self._set_findings)
        self._nan_request = LatestRequest(workers, self.note_nans)
        self._overlay_request = LatestRequest(workers, self._set_overlays)
        # Reading more samples must not delay the first images.
        self._settled = QTimer(self, singleShot=True, interval=1500)
        self._settled.timeout.connect(lambda: self.editor.history.note_samples())
        self._reset()

    def _reset(self) -> None:
        self._seen = self.frame
        self._matcher = Matcher(self.frame)
        self._opening_settings = opening_settings(self.frame)
        self._suggested_ns: int | None = None
        self.coverage: Coverage | None = None
        self.coverage_problem = ""
        self.awaits_coverage = False
        self.nans: dict[str, Array | None] = {}
        self.overlays: dict[str, list[str]] = {}
        """The point clouds that can be drawn on each camera's images."""
        self._findings: list[Finding] | None = None
        self._deep: list[Finding] = []
        self._of_clocks: list[Finding] = []

    @property
    def frame(self) -> Hyperframe:
        return self.editor.frame

    @property
    def edits(self) -> Edits:
        return self.editor.history.edits

    @property
    def sensors(self) -> dict[str, Channel]:
        if self._sensors[0] is not self.frame:
            self._sensors = self.frame, sensors(self.frame.channels)
        return self._sensors[1]

    def short_name(self, name: str) -> str:
        """A channel's name without the namespaces that it can do without. Other text is kept."""
        return _short_names(tuple(self.frame.channels)).get(name, name)

    def range_colour(self, item: RangeClass) -> str:
        return self.dataset_classes.colour(item) or own_colour(self.frame, item)

    @property
    def cameras(self) -> list[str]:
        return [name for name, channel in self.sensors.items() if channel.kind == "image"]

    @property
    def clouds(self) -> list[str]:
        return [name for name, channel in self.sensors.items() if channel.kind == "points"]

    @property
    def name(self) -> str:
        paths, episode = self.frame.context.paths, self.frame.context.episode
        name = " + ".join(path.name for path in paths) or "Frame in memory"
        return f"{name} · {episode}" if episode else name

    @property
    def findings(self) -> list[Finding] | None:
        """`None` while the timing is being checked."""
        if self._findings is None:
            return None
        # The deep check measures the clocks too, and may word the same result differently.
        measured = {(finding.code, finding.channel) for finding in self._of_clocks}
        deep = [f for f in self._deep if (f.code, f.channel) not in measured]
        found = dict.fromkeys(self._of_clocks + deep + self._findings)
        return sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))

    @property
    def settings(self) -> Settings:
        """The alignment settings. Until someone chooses a tolerance, it follows the data."""
        is_saved = "alignment" in self.edits.settings
        settings = Settings.saved(self.frame) if is_saved else self._opening_settings
        if settings.suggested:
            return replace(settings, tolerance_ns=self._suggested_ns)
        return settings

    def adopt(self, opening: Opening | None) -> None:
        self.workspace.close()
        self.is_open = opening is not None
        self.request = opening.request if opening else Request()
        self.workspace, editor = (
            (opening.workspace, opening.editor) if opening else Workspace.of(Hyperframe())
        )
        self.dataset_classes = DatasetClasses()
        self.workspace.on_disk = self._workers.on_disk
        self.contents = Contents.NOTHING if opening else EVERYTHING
        self.show(editor, screen=opening.first_screen if opening else FirstScreen())

    def show(
        self, editor: Editor, source: Hyperframe | None = None, screen: FirstScreen | None = None
    ) -> None:
        """Show another episode's editor, or the same editor with a `source` on another clock."""
        self._unsubscribe()
        columns_before = _columns(self.sensors)
        if source is not None:
            editor.history.replace_source(source)
        self.editor = editor
        self._unsubscribe = editor.history.subscribe(self._edited)
        self._workers.next_epoch()
        if any(ch.kind == "image" and len(ch) for ch in self.sensors.values()):
            self._workers.image_shown.clear()
        self._reset()
        self.dataset_classes.note(self.frame)
        self.contents |= contents_of(self.frame)
        if screen is not None:
            self.first_screen = screen
        elif _columns(self.sensors) != columns_before:
            self.first_screen = first_screen(self.frame, look=False)
        self.opened.emit()
        self._rematch()
        self._recheck()
        self._find_overlays()
        self._settled.start()
        in_memory = {
            n: c
            for n, c in self.sensors.items()
            if is_table(c) and isinstance(c.samples, ArraySamples) and not c.samples.large
        }
        self._nan_request.ask(
            lambda: {name: nan_rows(ch.samples) for name, ch in in_memory.items()}
        )
        self.changed.emit()
        self.ranges_changed.emit()
        self.marks_changed.emit()

    @contextmanager
    def editing(self, name: str, series: object = None) -> Iterator[Editor]:
        """Group edits into one undo step.

        If one is refused, the user is told and nothing changes.
        """
        try:
            with self.editor.history.one_step(name, series):
                yield self.editor
        except HyperframeError as error:
            self.refused.emit(str(error))

    def change_settings(self, series: object = None, **changes: Any) -> None:
        if "tolerance_ns" in changes:
            changes.setdefault("suggested", False)
        with self.editing("Change alignment", series) as editor:
            keep_alignment(editor.history, replace(self.settings, **changes))

    def pin_settings(self) -> None:
        """Make the suggestion part of the edits, so that exports use one too."""
        if (settings := self.settings).suggested and settings.tolerance_ns is not None:
            self.editor.history.amend({("settings", "alignment"): settings.to_stored(self.frame)})

    def note_nans(self, found: dict[str, Array | None]) -> None:
        new = {name: rows for name, rows in found.items() if name not in self.nans}
        self.nans |= new
        if any(rows is not None for rows in new.values()):
            self.coverage_changed.emit()

    def set_deep_findings(self, findings: list[Finding]) -> None:
        self._deep = findings
        self.findings_changed.emit()

    def set_clock_findings(self, findings: list[Finding]) -> None:
        self._of_clocks = findings
        self.findings_changed.emit()

    def _edited(self) -> None:
        before = self._seen.context
        now = self.frame.context
        self._seen = self.frame

        def differ(*sections: str) -> bool:
            return any(getattr(before.edits, n) is not getattr(now.edits, n) for n in sections)

        if differ("clocks", "settings"):
            self.contents |= contents_of(self.frame)
        retimed = differ("clocks")
        if retimed:
            self._deep = []
            self._recheck()
            self.timing_changed.emit()
        elif differ("aside", "doubts"):
            self._deep = [f for f in self._deep if f.code not in (DOUBTED, SET_ASIDE)]
            self._recheck()
        if retimed or before.spans is not now.spans or differ("settings", "derived"):
            self._rematch()
        if differ("metadata"):  # Calibration is metadata.
            self._find_overlays()
        ranges_differ = differ("ranges", "clocks", "tiers", "range_classes")
        if ranges_differ:
            self.dataset_classes.note(self.frame)
        self.changed.emit()
        if ranges_differ:
            self.ranges_changed.emit()
        if ranges_differ or differ("tracks", "classes"):
            self.marks_changed.emit()

    def _rematch(self) -> None:
        frame, settings, matcher = self.frame, self.settings, self._matcher

        is_first = self.coverage is None

        def work() -> Coverage:
            if is_first and any(len(channel) > _LONG for channel in frame.channels.values()):
                return_freed_memory()  # That of opening, and the matches on a provisional clock.
            matcher.frame = frame
            coverage = matcher.coverage(settings)
            _ = coverage.complete
            return coverage

        if any(map(len, self.sensors.values())):
            self.awaits_coverage = True
            self._coverage_request.ask(work)
        else:
            self._set_coverage_problem(HyperframeError("There are no samples to align."))

    def _set_coverage(self, coverage: Coverage) -> None:
        self.coverage = coverage
        self.awaits_coverage = False
        self.coverage_problem = ""
        if coverage.settings.suggested:
            self._suggested_ns = coverage.settings.tolerance_ns
        self.coverage_changed.emit()

    def _set_coverage_problem(self, error: HyperframeError) -> None:
        self.coverage = None
        self.awaits_coverage = False
        self.coverage_problem = str(error)
        self.coverage_changed.emit()

    def _find_overlays(self) -> None:
        self._overlay_request.ask(partial(overlay_sources, self.frame))

    def _set_overlays(self, overlays: dict[str, list[str]]) -> None:
        self.overlays = overlays
        self.overlays_changed.emit()

    def _recheck(self) -> None:
        frame = self.frame

        def work() -> list[Finding]:
            from hfcore.sync.checks.run import check

            return check(frame)

        if self.is_open:
            self._check_request.ask(work)

    def _set_findings(self, findings: list[Finding]) -> None:
        self._findings = findings
        self.findings_changed.emit()
