"""Measuring the recording's clocks: by itself after opening, or when the user asks."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QApplication

from hfcore.errors import HyperframeError, Progress
from hfcore.model.finding import Finding
from hfcore.model.frame import Hyperframe
from hfviewer.state.document import Document
from hfviewer.state.heap import return_freed_memory
from hfviewer.state.playhead import Playhead
from hfviewer.state.preferences import Preferences
from hfviewer.state.workers import LatestRequest, Task, Workers

if TYPE_CHECKING:
    from hfcore.sync.offset.clocks import Clocks, SensorSync
    from hfcore.sync.offset.estimate import Estimate
    from hfcore.sync.offset.survey import Survey

ON_OPENING = "measure_on_opening"
"""The name of the preference, and of its action."""
USUAL_SEARCH = "1s"
_POLL_MS = 100
_EPISODE_DWELL_MS = 1000
"""An episode that is left sooner than this was only flicked through."""
_GIVE_WAY_SECONDS = 0.3
"""Longer than the pauses within a drag or between repeats of a key."""
T = TypeVar("T")


@dataclass(frozen=True)
class MeasureOptions:
    """What a channel is measured against. Without columns, their motions are compared."""

    against: str
    columns: list[str] | None = None
    reference_columns: list[str] | None = None


@dataclass(frozen=True)
class _Kept:
    """An episode's survey. Corrections leave it valid; another source or reference does not."""

    survey: Survey
    source: Hyperframe
    reference: str | None
    on_opening: bool


def _guarded(work: Callable[..., T], *arguments: Any) -> T:
    """Nobody may have asked for this work, so even a bug in it is told in the tab, not a dialog."""
    try:
        return work(*arguments)
    except HyperframeError:
        raise
    except Exception as error:
        traceback.print_exc()
        raise HyperframeError(f"An unexpected error: {type(error).__name__}: {error}") from error


def _survey(frame: Hyperframe, reference: str | None, search: str, progress: Progress) -> Survey:
    # The import loads SciPy and OpenCV, so it belongs on the worker.
    from hfcore.sync.offset.survey import survey_clocks

    return_freed_memory()  # Opening has just ended.
    return survey_clocks(frame, reference, search, progress)


def _solved(
    survey: Survey, frame: Hyperframe, reference: str | None
) -> tuple[Survey, Clocks, list[Finding]]:
    from hfcore.sync.checks.clocks import clock_findings

    clocks = survey.solve(frame, reference)
    return survey, clocks, list(clock_findings(frame, clocks))


class ClockMeasurer(QObject):
    changed = Signal()
    finished = Signal()
    """Emitted when `clocks` first shows a new measurement, but not when it follows an edit."""

    def __init__(
        self,
        parent: QObject,
        workers: Workers,
        document: Document,
        playhead: Playhead,
        preferences: Preferences,
        interactive: bool,
    ) -> None:
        super().__init__(parent)
        self._workers = workers
        self._document = document
        self._preferences = preferences
        self._interactive = interactive
        self._workspace = document.workspace
        self._kept: dict[str | None, _Kept] = {}
        self._options: dict[str, MeasureOptions] = {}
        self._wanted_reference: str | None = None
        self._unannounced: Survey | None = None
        self._resume_at = 0.0
        self.clocks: Clocks | None = None
        self.task: Task | None = None
        self.problem = ""
        self._solver = LatestRequest(workers, self._show, self._failed)
        self._start = QTimer(self, singleShot=True)
        self._start.timeout.connect(self._start_when_idle)
        document.opened.connect(self._opened)
        document.timing_changed.connect(self._solve)
        workers.tasks_changed.connect(self._notice_cancelling)
        for signal in (playhead.moved, playhead.view_changed, document.changed):
            signal.connect(self._give_way)

    @property
    def reference(self) -> str | None:
        """The reference that the user chose. `None` leaves the choice to the engine."""
        return self._wanted_reference if self._wanted_reference in self._document.sensors else None

    @property
    def reference_in_use(self) -> str | None:
        return self.clocks.reference if self.clocks else self.reference

    @property
    def pending(self) -> bool:
        """Whether a measurement is running, or is about to start."""
        return self.task is not None or self._start.isActive() or self._unannounced is not None

    @property
    def paused(self) -> bool:
        in_background = self.task is not None and self.task not in self._workers.tasks
        return in_background and time.monotonic() < self._resume_at

    @property
    def measured_on_opening(self) -> bool:
        return self._current is not None and self._current.on_opening

    def sensor(self, name: str) -> SensorSync | None:
        sensors = self.clocks.sensors if self.clocks else ()
        return next((sensor for sensor in sensors if sensor.channel == name), None)

    @property
    def off(self) -> dict[str, Estimate]:
        return {each.channel: each for each in self.clocks.off} if self.clocks else {}

    def applicable(self, name: str) -> Estimate | None:
        """The channel's estimate, if it is certain to improve the clock, however slightly."""
        sensor = self.sensor(name)
        return sensor.estimate if sensor and sensor.is_off(limit=0) else None

    def set_on_opening(self, on: bool) -> None:
        self._preferences.set(ON_OPENING, on)
        if on:
            self._plan(_POLL_MS)
        elif self.task not in self._workers.tasks:
            self._stop()
        self.changed.emit()

    def set_reference(self, name: str | None) -> None:
        if name == self._wanted_reference:
            return
        self._wanted_reference = name
        self._forget_result()
        self._document.set_clock_findings([])
        if self._current:
            self._solve()
        else:
            self.measure_all()

    def measure_all(self, search: str = USUAL_SEARCH) -> None:
        frame, reference = self._document.frame, self.reference
        self._options = {}
        self._run("Measuring the clocks", lambda p: _survey(frame, reference, search, p))

    def measure(self, channel: str, options: MeasureOptions, search: str) -> None:
        """Measure one channel again. The other channels' measurements are kept."""
        frame, reference, kept = self._document.frame, self.reference, self._current
        self._options[channel] = options
        columns = options.columns, options.reference_columns

        def work(progress: Progress) -> Survey:
            survey = kept.survey if kept else _survey(frame, reference, USUAL_SEARCH, progress)
            return survey.remeasured(frame, channel, options.against, search, *columns, progress)

        self._run(f"Measuring {channel}", work)

    def measure_again(self, channel: str, search: str) -> None:
        """Repeat the channel's last comparison with another search."""
        sensor = self.sensor(channel)
        if sensor and (estimate := sensor.estimate):
            against = estimate.evidence.reference if estimate.evidence else estimate.reference
            self.measure(channel, self._options.get(channel, MeasureOptions(against)), search)

    @property
    def _current(self) -> _Kept | None:
        history = self._document.editor.history
        kept = self._kept.get(history.episode)
        valid = kept and kept.source is history.source and kept.reference == self.reference
        return kept if valid else None

    def _forget_result(self) -> None:
        self._stop()
        self._options = {}
        self._unannounced = None
        self.clocks = None
        self.problem = ""

    def _opened(self) -> None:
        self._forget_result()
        same_recording = self._document.workspace is self._workspace
        if not same_recording:
            self._workspace = self._document.workspace
            self._kept = {}
            self._wanted_reference = None
        self._solve()
        flicking = same_recording and self._workspace.episodes
        self._plan(_EPISODE_DWELL_MS if flicking else _POLL_MS)
        self.changed.emit()

    def _plan(self, delay_ms: int) -> None:
        wanted = self._interactive and self._preferences.get(ON_OPENING)
        if wanted and self._document.is_open and not self._current and not self.task:
            self._start.start(delay_ms)

    def _start_when_idle(self) -> None:
        """The first images come first, and so do capture times and questions that move clocks."""
        if self._workers.busy or QApplication.activeModalWidget():
            self._start.start(_POLL_MS)
            return
        frame, reference = self._document.frame, self.reference

        def work(progress: Progress) -> Survey:
            def after_giving_way(done: int, total: int) -> None:
                progress(done, total)
                while time.monotonic() < self._resume_at:
                    time.sleep(0.02)
                    progress(done, total)

            after_giving_way(0, 0)
            return _guarded(_survey, frame, reference, USUAL_SEARCH, after_giving_way)

        self.task = self._workers.background_task(
            work, lambda survey: self._keep(survey, on_opening=True), self._failed
        )
        self.changed.emit()

    def _give_way(self) -> None:
        self._resume_at = time.monotonic() + _GIVE_WAY_SECONDS

    def _run(self, title: str, work: Callable[[Progress], Survey]) -> None:
        self._stop()
        self.problem = ""
        self.task = self._workers.task(
            title,
            lambda progress: _guarded(work, progress),
            lambda survey: self._keep(survey, on_opening=False),
            self._failed,
        )
        self.changed.emit()

    def _stop(self) -> None:
        self._start.stop()
        if self.task:
            self.task.cancelled.set()
        self.task = None

    def _notice_cancelling(self) -> None:
        if self.task and self.task.cancelled.is_set():
            self.task = None
            self.changed.emit()

    def _keep(self, survey: Survey, on_opening: bool) -> None:
        history = self._document.editor.history
        self._kept[history.episode] = _Kept(survey, history.source, self.reference, on_opening)
        self.task = None
        self._unannounced = survey
        self._solve()

    def _failed(self, error: HyperframeError) -> None:
        self._stop()
        self._unannounced = None
        self.problem = str(error)
        self.changed.emit()

    def _solve(self) -> None:
        frame = self._document.frame
        if kept := self._current:
            self._solver.ask(lambda: _guarded(_solved, kept.survey, frame, kept.reference))

    def _show(self, result: tuple[Survey, Clocks, list[Finding]]) -> None:
        survey, clocks, findings = result
        if self._current is None or self._current.survey is not survey:
            return
        self.clocks = clocks
        self._document.set_clock_findings(findings)
        if survey is self._unannounced:
            self._unannounced = None
            self.finished.emit()
        self.changed.emit()
