"""The Sync tab's headline, its rows of sensors and joints, and its buttons."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QEvent, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QApplication,
    QFrame,
    QMenu,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
)

from hfviewer.inspector.sync.details import Details, full_stop, signed_text
from hfviewer.inspector.sync.panes import ByHand, Options, Pairing
from hfviewer.inspector.sync.rows import (
    MOST_ROWS,
    UNMEASURED,
    joint_bars,
    sensor_bars,
    untimed_joints_text,
    waiting_bars,
)
from hfviewer.inspector.tab import Tab
from hfviewer.render.ticks import number_ticks, time_ticks
from hfviewer.state.session import Session
from hfviewer.widgets.basic import (
    MenuLabel,
    action_button,
    add_checkable,
    button,
    column,
    framed,
    label,
    row,
    scrolling,
    set_role,
)
from hfviewer.widgets.error_bars import ErrorBars

_MOST_JOINT_ROWS = 8
_MOST_LAGS = 8
_PROGRESS_STEPS = 1000
_LAYOUT_DEPTH = 4


class SyncTab(Tab):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(session, session.measuring.changed)
        self._measuring = session.measuring
        self._unfolded = False
        self._shown_name = ""
        self._selection_on_opening = session.selection.now
        self._progress_poll = QTimer(self, interval=200)
        self._progress_poll.timeout.connect(self._show_progress)
        self.pairing = Pairing(session, self.outdated)
        self.by_hand = ByHand(session, actions, self.pairing)
        self.options = Options(session, self.pairing)
        self.setLayout(
            column(self._header(), self._body(actions), self._footer(), margins=(0, 8, 0, 0))
        )
        self._show_pane(None)
        self.document.opened.connect(self._opened)
        self._measuring.finished.connect(self._measured)
        marks = self.by_hand.marks
        for name, act, shows in (
            ("measure", self.options.measure_channel, self._show),
            ("measure_all", self.options.measure_every_channel, self._show),
            ("mark_channel", partial(marks.mark, 0), self._show_by_hand),
            ("mark_reference", partial(marks.mark, 1), self._show_by_hand),
            ("clear_marks", marks.clear, None),
        ):
            session.commands.register(name, partial(self._run, act, shows))

    def _header(self) -> QFrame:
        self.headline = label(role="figure", wrap=True)
        self.fix_all = button(
            "Fix all",
            partial(self.session.commands.run, "fix_all"),
            "primary",
            "Correct every clock that is off, as one undo step",
        )
        self.measure = button("Measure", self.options.measure_every_channel, "primary")
        self.reference = MenuLabel(self._fill_references)
        self.reference.setToolTip("Choose the clock that the others are measured against")
        self.progress = QProgressBar(textVisible=False, maximum=_PROGRESS_STEPS, value=0)
        self.problem = label(role="warning", wrap=True)
        self.headline.setMinimumHeight(28)
        top = row(self.headline, self.fix_all, self.measure)
        top.setStretchFactor(self.headline, 1)
        parts = (top, self.reference, self.progress, self.problem)
        return framed(column(*parts, margins=(0, 0, 8, 0), spacing=2))

    def _body(self, actions: Mapping[str, QAction]) -> QScrollArea:
        self.sensors = ErrorBars(
            MOST_ROWS, "− early, + late", centred=True, clicked=self._row_clicked
        )
        self.lags = label(role="muted", wrap=True)
        self._lags = framed(column(4, label("Columns that lag", "heading"), self.lags, spacing=4))
        self.details = Details(self.session)
        self.all_episodes = action_button(actions["apply_to_episodes"])
        self.latency = label(role="muted", wrap=True)
        self.joints = ErrorBars(_MOST_JOINT_ROWS, "", centred=False)
        self.untimed_joints = label(role="muted", wrap=True)
        heading = label("Command latency", "heading")
        self._latencies = framed(
            column(4, heading, self.latency, self.joints, self.untimed_joints, spacing=4)
        )
        self._panes = framed(column(4, self.pairing, self.by_hand, self.options, spacing=5))
        parts = (self.sensors, self.details, self.all_episodes, self._lags, self._panes)
        content = column(*parts, self._latencies, None, margins=(0, 0, 8, 0))
        self.scroller = scrolling(framed(content))
        return self.scroller

    def _footer(self) -> QFrame:
        self.apply = button("Apply", partial(self.session.commands.run, "apply"), "primary")
        self.apply.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.by_hand_button = button("By hand…", lambda: self._toggle(self.by_hand_button))
        self.options_button = button("Options", lambda: self._toggle(self.options_button))
        for each in (self.by_hand_button, self.options_button):
            each.setCheckable(True)
        buttons = row(self.apply, self.by_hand_button, self.options_button, margins=(0, 0, 8, 0))
        buttons.setStretchFactor(self.apply, 1)
        return framed(buttons)

    @property
    def _name(self) -> str:
        return self.session.selection.now.channel

    def _opened(self) -> None:
        self._unfolded = False
        self._selection_on_opening = self.session.selection.now

    def _measured(self) -> None:
        """Show the sensor that most needs a look, unless the user has begun to select things.

        A measurement that the user asked for always leads away from the reference's row.
        """
        clocks, selection = self._measuring.clocks, self.session.selection
        if self._measuring.measured_on_opening:
            may_select = selection.now == self._selection_on_opening
        else:
            may_select = self._name == self._measuring.reference_in_use
        if clocks and may_select and self._panes.isHidden() and self.isVisible():
            compared = [sensor.channel for sensor in clocks.sensors if sensor.estimate]
            worth_a_look = list(self._measuring.off) or compared
            if worth_a_look and self._name not in worth_a_look:
                selection.set(channel=worth_a_look[0])

    def _show(self) -> None:
        self.session.commands.run("show_sync")

    def _show_by_hand(self) -> None:
        self._show()
        self._show_pane(self.by_hand_button)

    def _run(self, act: Callable[[], object], shows: Callable[[], None] | None) -> None:
        if shows:
            shows()
        if self._name in self.document.sensors:
            self._refresh_panes()  # They may be hidden, and out of date.
            act()
            self._refresh_panes()

    def _toggle(self, pressed: QPushButton) -> None:
        self._show_pane(pressed if pressed.isChecked() else None)

    def _show_pane(self, opener: QPushButton | None) -> None:
        self._panes.setVisible(opener is not None)
        for each, pane in (
            (self.by_hand_button, self.by_hand),
            (self.options_button, self.options),
        ):
            each.setChecked(each is opener)
            pane.setVisible(each is opener)
        self.outdated()
        if opener:
            QTimer.singleShot(0, self, self._scroll_to_pane)

    def _scroll_to_pane(self) -> None:
        # The pane's place is known only once the layouts have taken it in.
        for _ in range(_LAYOUT_DEPTH):
            QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        self.scroller.verticalScrollBar().setValue(self._panes.y())

    def _row_clicked(self, key: object) -> None:
        if key is UNMEASURED:
            self._unfolded = not self._unfolded
            self.outdated()
        else:
            self.session.selection.set(channel=key)

    def _fill_references(self, menu: QMenu) -> None:
        from hfcore.sync.offset.references import references

        suitable = references(self.document.frame)
        rest = [name for name, each in self.document.sensors.items() if len(each)]
        choices = {"The most suitable": None} | {name: name for name in [*suitable, *rest]}
        for text, name in choices.items():
            add_checkable(
                menu,
                text,
                name == self._measuring.reference,
                partial(self._measuring.set_reference, name),
            )

    def refresh(self) -> None:
        self._show_header()
        self._show_rows()
        self._show_lags()
        self._show_latencies()
        selected = self._name in self.document.sensors
        self.details.refresh(self._name)
        self._reveal_details()
        self._show_apply()
        for each in (self.by_hand_button, self.options_button, self._panes):
            each.setEnabled(selected)
        if selected and (not self._panes.isHidden() or self.session.selection.now.sync_marks):
            self._refresh_panes()

    def _reveal_details(self) -> None:
        """Scroll back for another sensor, or its charts would be seen without its name."""
        before, self._shown_name = self._shown_name, self._name
        bar = self.scroller.verticalScrollBar()
        if before != self._name and self._panes.isHidden() and bar.value() > self.details.y():
            bar.setValue(0)

    def _refresh_panes(self) -> None:
        for pane in (self.pairing, self.by_hand, self.options):
            pane.refresh()

    def _show_header(self) -> None:
        measuring, clocks = self._measuring, self._measuring.clocks
        if clocks:
            self.headline.setText(clocks.headline)
        else:
            self.headline.setText("Measuring the clocks…" if measuring.pending else "Not measured")
        self.fix_all.setVisible(bool(measuring.off))
        self.measure.setVisible(clocks is None and not measuring.pending)
        self.problem.setText(measuring.problem and f"Measuring failed. {measuring.problem}")
        self.problem.setVisible(bool(measuring.problem))
        self.progress.setVisible(measuring.pending)
        self._show_progress()

    def _show_progress(self) -> None:
        measuring, task = self._measuring, self._measuring.task
        against = measuring.reference_in_use or "the most suitable sensor"
        if measuring.paused:
            self.reference.setText("Paused while you play or scrub")
        elif measuring.clocks is None:
            self.reference.setText(f"Against {against}")
        elif measuring.reference_in_use is None:
            self.reference.setText("No sensor is a reference")
        else:
            when = " on opening," if measuring.measured_on_opening else ""
            self.reference.setText(f"Measured{when} against {against}")
        self.progress.setValue(_PROGRESS_STEPS * task.done // max(task.total, 1) if task else 0)
        if task and self.isVisible():
            self._progress_poll.start()
        else:
            self._progress_poll.stop()

    def _show_rows(self) -> None:
        clocks, channels = self._measuring.clocks, self.document.sensors
        if clocks:
            self.sensors.offer(sensor_bars(clocks, channels, self._unfolded), self._name)
        else:
            detail = "waiting" if self._measuring.pending else "not measured"
            self.sensors.offer(waiting_bars(channels, detail), self._name)

    def _show_lags(self) -> None:
        clocks = self._measuring.clocks
        lags = sorted(clocks.lags if clocks else (), key=lambda lag: lag.channel != self._name)
        lines = [full_stop(lag.sentence) for lag in lags[:_MOST_LAGS]]
        if len(lags) > _MOST_LAGS:
            lines.append(f"Findings has {len(lags) - _MOST_LAGS} more like these.")
        self.lags.setText("\n".join(lines))
        self._lags.setVisible(bool(lines))

    def _show_latencies(self) -> None:
        clocks = self._measuring.clocks
        latencies = list(clocks.latencies) if clocks else []
        self._latencies.setVisible(bool(latencies))
        self.latency.setText(full_stop(latencies[0].sentence) if len(latencies) == 1 else "")
        self.latency.setVisible(len(latencies) == 1)
        in_steps = any(latency.in_steps for latency in latencies)
        self.joints.tick_rule = number_ticks if in_steps else time_ticks
        self.joints.legend = "steps after the command" if in_steps else "after the command"
        self.joints.offer(joint_bars(latencies))
        self.untimed_joints.setText(untimed_joints_text(latencies))

    def _show_apply(self) -> None:
        estimate = self._measuring.applicable(self._name)
        channel = self.document.sensors.get(self._name)
        self.apply.setEnabled(estimate is not None)
        if estimate and abs(estimate.residual) > estimate.uncertainty:
            self.apply.setText(f"Apply {signed_text(estimate.residual)}")
        else:
            self.apply.setText("Apply")
        set_role(self.apply, "primary" if self._name in self._measuring.off else "")
        corrected = channel is not None and bool(channel.timebase.correction)
        self.all_episodes.setVisible(corrected and len(self.document.workspace.episodes) > 1)
