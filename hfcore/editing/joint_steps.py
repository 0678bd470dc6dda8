"""Changes to several episodes that are undone and redone as one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from hfcore.editing.history import EditHistory
from hfcore.timing.units import counted


@dataclass(frozen=True)
class JointStep:
    name: str
    serials: dict[EditHistory, int]
    """The step that each episode made, in the order in which they were made."""

    @property
    def first_serial(self) -> int:
        return next(iter(self.serials.values()))

    @property
    def last_serial(self) -> int:
        return next(reversed(self.serials.values()))

    @property
    def title(self) -> str:
        return self.name + self.where(len(self.serials))

    def where(self, count: int) -> str:
        episode = next(iter(self.serials)).episode
        if episode is None:
            return ""
        return f" in {episode if len(self.serials) == 1 else counted(count, 'episode')}"


class JointSteps:
    """Undo and redo for the episode on screen, in which a joint step takes its turn.

    Each episode keeps its own history. One that was edited after a joint step is passed over when
    that is undone, because its later edits would have to go first.
    """

    def __init__(self) -> None:
        self._steps: list[JointStep] = []

    def apply(self, name: str, changes: Mapping[EditHistory, Callable[[], object]]) -> int:
        """Make each change as one step of its episode. Returns how many episodes changed."""
        serials: dict[EditHistory, int] = {}
        try:
            for history, change in changes.items():
                before = history.undo_serial
                with history.one_step(name):
                    change()
                if history.undo_serial != before:
                    serials[history] = history.undo_serial
        finally:
            if serials:
                self._steps.append(JointStep(name, serials))
        return len(serials)

    def undo_name(self, current: EditHistory) -> str | None:
        step = self._to_undo(current)
        return step.title if step else current.undo_name

    def redo_name(self, current: EditHistory) -> str | None:
        step = self._to_redo(current)
        return step.title if step else current.redo_name

    def undo(self, current: EditHistory) -> str:
        """Take back the latest step. For a joint step, returns a sentence on what was undone."""
        step = self._to_undo(current)
        if step is None:
            current.undo()
            return ""
        undone = sum(h.undo() for h, serial in step.serials.items() if h.undo_serial == serial)
        sentence = f"Undid “{step.name}”{step.where(undone)}."
        if left := sum(history.undo_serial > serial for history, serial in step.serials.items()):
            sentence += f" It stays in {counted(left, 'episode')} with later edits."
        return sentence

    def redo(self, current: EditHistory) -> str:
        step = self._to_redo(current)
        if step is None:
            current.redo()
            return ""
        redone = sum(h.redo() for h, serial in step.serials.items() if h.redo_serial == serial)
        return f"Redid “{step.name}”{step.where(redone)}."

    def _to_undo(self, current: EditHistory) -> JointStep | None:
        for step in reversed(self._steps):
            if step.last_serial < current.undo_serial:
                break
            if any(history.undo_serial == serial for history, serial in step.serials.items()):
                return step
        return None

    def _to_redo(self, current: EditHistory) -> JointStep | None:
        for step in self._steps:
            if 0 < current.redo_serial < step.first_serial:
                break
            is_due = step.last_serial > current.undo_serial
            if is_due and any(h.redo_serial == serial for h, serial in step.serials.items()):
                return step
        return None
