"""The preview of idle trimming: what a threshold would cut from each episode, on its signals."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QObject, Qt, QTimer
from PySide6.QtWidgets import QDialog, QHeaderView, QTableView, QWidget

from hfcore.batch.trimming import (
    Episode,
    EpisodeTrim,
    TrimPlan,
    all_episodes,
    frame_of,
    open_editors,
    plan_trims,
)
from hfcore.editing.workspace import Workspace
from hfcore.errors import HyperframeError, Progress
from hfcore.motion.rest.signals import scaled_curves
from hfcore.sync.checks.idle import MOST_THRESHOLD, checked_threshold
from hfcore.timing.units import SECOND, counted
from hfviewer.state.session import Session
from hfviewer.state.workers import LatestRequest, Task
from hfviewer.widgets.basic import LEFT, button, column, label, row
from hfviewer.widgets.chart import Chart
from hfviewer.widgets.chart_data import Plot, Series
from hfviewer.widgets.fields import Choice, Number, finish_typing
from hfviewer.widgets.listing import Index
from hfviewer.widgets.theme import curve_colour

_EXPLANATION = (
    "A start or an end is idle while no signal and no image moves. A signal at rest may wobble by "
    "the threshold, as a share of its range. Going steadily one way is movement from a tenth of "
    "that. Your own trims and exclusions stay as they are."
)
_TITLES = ("Episode", "Length", "Idle start", "Idle end", "Left")
_MOST_CURVES = 40


def _plot(workspace: Workspace, trim: EpisodeTrim) -> Plot:
    start_ns = trim.whole[0]
    ends = trim.ends
    curves = scaled_curves(frame_of(workspace, trim.episode), _MOST_CURVES)
    series = [
        Series((times_ns - start_ns) / SECOND, values, curve_colour(at), style="thin")
        for at, (times_ns, values) in enumerate(curves)
    ]
    cuts = [end for end in (ends.start, ends.end) if end]
    shaded = [((low - start_ns) / SECOND, (high - start_ns) / SECOND) for low, high in cuts]
    caption = "Nothing moves."
    if ends.first_to_move:
        caption = f"First to move: {ends.first_to_move}. Last: {ends.last_to_move}."
    if cuts and series:
        caption += " What is shaded is cut."
    return Plot(series, shaded=shaded, caption=caption)


class _TrimsModel(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.trims: list[EpisodeTrim] = []

    def show(self, trims: list[EpisodeTrim]) -> None:
        """The largest cuts come first, because they most need a look."""
        self.beginResetModel()
        self.trims = sorted(trims, key=lambda t: -(t.ends.start_seconds + t.ends.end_seconds))
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.trims)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(_TITLES)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        is_title = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return _TITLES[section] if is_title else None

    def data(self, index: Index, role: int = 0) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        trim = self.trims[index.row()]
        start, end = trim.ends.start_seconds, trim.ends.end_seconds
        lengths = (trim.seconds, start, end, trim.seconds - start - end)
        texts = [trim.episode or "This recording", *(f"{s:.2f} s" if s else "–" for s in lengths)]
        if trim.ends.never_moves:
            texts[2] = "never moves"
        return texts[index.column()]


class TrimDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self.setWindowTitle("Trim idle ends")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session = session
        self._workspace = session.document.workspace
        self._task: Task | None = None
        self._shown: Episode = None
        """The episode whose signals are drawn."""
        self.plan: TrimPlan | None = None
        self.scope = Choice(lambda _: self._preview())
        self.scope.offer(self._scopes())
        self.scope.setMinimumWidth(220)
        self.threshold = Number(" %", 1, 100 * MOST_THRESHOLD)
        self.threshold.setMinimum(0)
        self.threshold.setValue(100 * checked_threshold(session.idle_threshold))
        self.threshold.valueChanged.connect(self._preview)
        self.model = _TrimsModel(self)
        self.table = self._make_table()
        self.chart = Chart(200)
        self._curves = LatestRequest(session.workers, self.chart.show_plot, self._failed)
        self.message = label(wrap=True)
        self.message.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.buttons = {
            "Cancel": button("Cancel", self.reject),
            "Trim": button("Trim", self._trim, "primary"),
        }
        parts = (
            label("Trim idle ends", "figure"),
            label(_EXPLANATION, "field", wrap=True),
            row(label("Threshold", "field"), self.threshold, None, self.scope),
            self.table,
            self.chart,
            self.message,
            row(None, *self.buttons.values()),
        )
        self.setLayout(column(*parts, margins=[18] * 4, spacing=10))
        self.scope.setVisible(self.scope.count() > 1)
        self.resize(720, 640 if self._workspace.episodes else 510)
        self.table.setFocus()
        self._poll = QTimer(self, interval=200)
        self._poll.timeout.connect(self._show_progress)
        self._poll.start()
        self.finished.connect(self._stop)
        self._preview()

    def _scopes(self) -> list[str | tuple[str, list[Episode]]]:
        """The choices of episodes, the likeliest first."""
        episodes, every = self._session.episodes, all_episodes(self._workspace)
        scopes: list[str | tuple[str, list[Episode]]] = []
        if len(episodes.selected) > 1:
            scopes.append((f"The {len(episodes.selected):,} selected", [*episodes.targets]))
        if 0 < len(episodes.listed) < len(every):
            scopes.append((f"The {len(episodes.listed):,} listed", [*episodes.listed]))
        scopes.append((f"All {counted(len(every), 'episode')}", every))
        if len(every) > 1 and len(episodes.selected) < 2:
            (one,) = episodes.targets
            scopes.append((f"Only {one}", [one]))
        return scopes

    def _make_table(self) -> QTableView:
        table = QTableView(showGrid=False, wordWrap=False)
        table.setTabKeyNavigation(False)
        table.setProperty("role", "well")
        table.setModel(self.model)
        table.setTextElideMode(Qt.TextElideMode.ElideLeft)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(21)
        table.horizontalHeader().setDefaultAlignment(LEFT)
        table.horizontalHeader().setHighlightSections(False)
        table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.selectionModel().currentRowChanged.connect(self._draw)
        return table

    def _start(
        self, title: str, work: Callable[[Progress], Any], done: Callable[..., None]
    ) -> None:
        if self._task:
            self._task.cancelled.set()
        self.buttons["Trim"].setEnabled(False)
        self.message.setText(f"{title}…")
        self._task = self._session.workers.task(title, work, done, self._failed, tied=False)

    def _show_progress(self) -> None:
        task = self._task
        if task in self._session.workers.tasks and task and task.total > 1:
            self.message.setText(f"{task.title}: {task.done:,} of {task.total:,}…")

    def _failed(self, error: HyperframeError) -> None:
        self.message.setText(str(error))

    def _stop(self) -> None:
        self._curves.close()
        if self._task:
            self._task.cancelled.set()

    def _preview(self) -> None:
        self.plan = None
        threshold = self.threshold.value() / 100
        work = partial(plan_trims, self._workspace, self.scope.value(), threshold)
        self._start("Finding the idle ends", work, self._show_plan)

    def _show_plan(self, plan: TrimPlan) -> None:
        self.plan = plan
        self.message.setText(plan.sentence)
        self.buttons["Trim"].setEnabled(bool(plan.to_change))
        self.model.show(plan.trims)
        names = [trim.episode for trim in self.model.trims]
        if names:
            self.table.selectRow(names.index(self._shown) if self._shown in names else 0)
        else:
            self.chart.show_plot(Plot())

    def _draw(self, index: Index) -> None:
        if index.isValid():
            trim = self.model.trims[index.row()]
            self._shown = trim.episode
            self._curves.ask(partial(_plot, self._workspace, trim))

    def _trim(self) -> None:
        finish_typing(self)  # A threshold that was still being typed is previewed first.
        if plan := self.plan:
            work = partial(open_editors, self._workspace, plan.to_change)
            self._start("Opening the episodes", work, partial(self._apply, plan))

    def _apply(self, plan: TrimPlan, opened: tuple[object, dict[Episode, str]]) -> None:
        session = self._session
        plan = plan.without(opened[1])
        plan.apply(self._workspace)
        session.idle_threshold = plan.threshold
        session.document.changed.emit()
        session.said.emit(f"Trimmed. {plan.sentence} Undo takes it back.")
        self.accept()
