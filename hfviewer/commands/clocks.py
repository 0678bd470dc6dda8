"""Correcting the clocks by what was measured."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from hfcore.timing.units import counted, span_text
from hfviewer.commands import Commands
from hfviewer.state.measuring import ON_OPENING
from hfviewer.state.session import Session
from hfviewer.widgets.prompts import Prompt

if TYPE_CHECKING:
    from hfcore.editing.clocks import EpisodeCorrections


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
