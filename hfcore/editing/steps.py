"""The undo and redo stacks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from hfcore.model.annotations.edits import NUMBERED, Change, Edits, renumbered

_serials = count(1)
"""Shared by all episodes, so that their steps have one order."""


@dataclass
class Step:
    serial: int
    name: str
    change: Change
    """What takes a step that is done back, or does one that was undone again."""
    series: object = None
    """Consecutive steps of one series, such as the moves of a slider, are undone as one."""


class Steps:
    def __init__(self) -> None:
        self.done: list[Step] = []
        self.undone: list[Step] = []

    def serials(self) -> frozenset[int]:
        return frozenset(step.serial for step in self.done)

    def record(
        self,
        name: str,
        before: Edits,
        after: Edits,
        keys: Iterable[tuple[str, Any]],
        series: object,
    ) -> None:
        if self.done and not self.undone and series is not None and self.done[-1].series == series:
            earlier = self.done.pop().change
            before, keys = before.changed(earlier), [*earlier, *keys]
        self.done.append(Step(next(_serials), name, after.change_to(before, keys), series))
        self.undone.clear()

    def end_series(self) -> None:
        if self.done:
            self.done[-1].series = None

    def take_in(
        self, theirs: Change, mine: Change, numbers: Mapping[int, int], saved: frozenset[int]
    ) -> None:
        """Rewrite the steps after a merge, so that undoing them leaves the other editor's work.

        `theirs` is what the other editor changed. `mine` is what this one's steps, apart from the
        `saved` ones, added to that, with some numbers changed to those in `numbers`.
        """
        self.undone.clear()
        first_steps: dict[tuple[str, Any], Step] = {}
        for step in self.done:
            for section, key in list(step.change):
                moved = section in NUMBERED and key in numbers
                if not moved and (section, key) not in theirs:
                    continue
                if step.serial in saved or not (moved or (section, key) in mine):
                    del step.change[section, key]
                elif first_steps.setdefault((section, key), step) is step:
                    step.change[section, key] = None if moved else theirs[section, key]
            step.change = renumbered(step.change, numbers)
        self.done = [step for step in self.done if step.change]
