"""Checking the clocks, and correcting them by what was measured or by hand."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from hfcore.errors import Progress
from hfcore.model.finding import Finding
from hfcore.timing.units import counted, span_text
from hfviewer.commands import Commands
from hfviewer.state.measuring import ON_OPENING
from hfviewer.state.session import Session
from hfviewer.widgets.prompts import Prompt

if TYPE_CHECKING:
    from hfcore.editing.clocks import EpisodeCorrections

_NUDGE_NS = 10**6


class ClockCommands(Commands):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window, session)
        self._measuring = session.measuring
        self._measuring.finished.connect(self._announce)

    def _announce(self) -> None:
        if self._measuring.clocks and self._measuring.off:
            self.session.said.emit(f"{self._measuring.clocks.headline}. See the Sync tab.")

    def do_measure_on_opening(self) -> None:
        self._measuring.set_on_opening(not self.session.preferences.get(ON_OPENING))

    def do_fix_all(self) -> None:
        self.session.fix_clocks(list(self._measuring.off.values()))

    def do_apply(self) -> None:
        name = self.selection.now.channel
        if estimate := self._measuring.applicable(name):
            self.session.fix_clocks([estimate])
        else:
            self.session.said.emit(f"{name} has no new, reliable measurement to apply.")

    def do_apply_to_episodes(self) -> None:
        from hfcore.editing.clocks import plan_all_episodes

        name, channels = self.selection.now.channel, self.document.sensors
        if name not in channels:
            return
        workspace, correction = self.document.workspace, channels[name].timebase.correction
        device = self.session.moved_with(name)
        names = [each for each in device if channels[each].timebase.correction == correction]
        work = partial(plan_all_episodes, workspace, dict.fromkeys(names, correction))

        def done(plan: EpisodeCorrections) -> None:
            if workspace is self.document.workspace:
                plan.apply()
                self.document.changed.emit()
                self.session.said.emit(plan.sentence)

        def start() -> None:
            self.workers.task("Opening the episodes", work, done, tied=False)

        drift = f" and a drift of {correction.drift_ppm:.1f} ppm" if correction.drift_ppm else ""
        text = (
            f"In {counted(len(workspace.episodes), 'episode')}, the correction of "
            f"{', '.join(names)} is replaced by an offset of {span_text(correction.offset_ns)}"
            f"{drift}. Each episode gets an undo step of its own."
        )
        Prompt(self.window, "Apply to all episodes?", text, {"Apply": start, "Cancel": None})

    def do_deep_check(self) -> None:
        frame = self.document.frame

        def work(progress: Progress) -> list[Finding]:
            from hfcore.sync.checks.run import check

            return check(frame, deep=True, progress=progress)

        def done(findings: list[Finding]) -> None:
            if frame.context.edits.clocks is self.document.edits.clocks:
                self.document.set_deep_findings(findings)
                self.session.said.emit(
                    f"The deep check is done: {counted(len(findings), 'finding')}."
                )
                # Its findings have no estimates to fix a clock by. The motion is cached by now.
                if self._measuring.clocks is None:
                    self._measuring.measure_all()

        self.workers.task("Checking the samples", work, done)

    def _nudge(self, by_ns: int) -> None:
        if channel := self.document.sensors.get(name := self.selection.now.channel):
            offset = channel.timebase.correction.offset_ns + by_ns
            self.session.correct_clock(name, offset, series=("nudge", name))
            self.session.said.emit(
                f"{name} is now 1 ms {'later' if by_ns > 0 else 'earlier'}: "
                f"{span_text(offset)} in all."
            )

    def do_earlier(self) -> None:
        self._nudge(-_NUDGE_NS)

    def do_later(self) -> None:
        self._nudge(_NUDGE_NS)

    def do_line_up(self) -> None:
        with self.document.editing("Line up the starts") as editor:
            editor.line_up_starts()
        self.playhead.show(self.playhead.whole)
        # What was measured while the sources had no time in common says nothing.
        if self._measuring.clocks or self._measuring.task:
            self._measuring.measure_all()
