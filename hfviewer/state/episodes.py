"""A dataset's episodes as the table lists them: their facts, their order and the selection."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

from PySide6.QtCore import QObject, Signal

from hfcore.batch.episodes import (
    EpisodeFacts,
    Measured,
    Recorded,
    episode_facts,
    matches,
    measure,
    read_recorded,
)
from hfcore.editing.workspace import Workspace
from hfcore.errors import HyperframeError
from hfcore.model.annotations.edits import Edits
from hfviewer.state.document import Document
from hfviewer.state.workers import LatestRequest, Workers

_BATCH_SECONDS = 0.25
"""How long a worker reads before the table shows what it found."""
_MOST_IN_BATCH = 500


@dataclass(frozen=True)
class Entry:
    """What is known about an episode so far."""

    name: str
    number: int
    recorded: Recorded | None = None
    facts: EpisodeFacts | None = None
    measured: Measured | None = None
    problem: str = ""


SortKey = Callable[[Entry], Any]
"""Returns `None` for an episode whose value is not known."""


def _read(workspace: Workspace, entries: list[Entry], measuring: bool) -> list[Entry]:
    deadline = time.monotonic() + _BATCH_SECONDS
    found = []
    for entry in entries:
        try:
            frame = workspace.frame(entry.name)
            recorded = entry.recorded or read_recorded(frame)
            facts = episode_facts(frame, recorded)
            measured = measure(frame) if measuring else None
            found.append(replace(entry, recorded=recorded, facts=facts, measured=measured))
        except HyperframeError as error:
            found.append(replace(entry, problem=str(error)))
        if time.monotonic() > deadline:
            break
    return found


class EpisodeList(QObject):
    listed_changed = Signal()
    """Emitted when other episodes are listed, or the same in another order."""
    facts_changed = Signal()
    selection_changed = Signal()

    def __init__(self, parent: QObject, workers: Workers, document: Document) -> None:
        super().__init__(parent)
        self._workers = workers
        self._document = document
        self._workspace = document.workspace
        self._reader = LatestRequest(workers, self._learn, background=True)
        self._described: dict[str, Edits] = {}
        """The edits that each open episode's facts were worked out from."""
        self._sort_key: SortKey = lambda entry: entry.number
        self._descending = False
        self._paused = False
        self._ordered: list[str] = []
        self.entries: dict[str, Entry] = {}
        self.listed: list[str] = []
        """The episodes that pass the filter, in the table's order."""
        self.selected: frozenset[str] = frozenset()
        self.in_view: Callable[[], Iterable[str]] = list
        """The episodes on screen, which are read first."""
        self.text = ""
        self.only = ""
        document.opened.connect(self._opened)
        document.changed.connect(self._edited)
        workers.tasks_changed.connect(self._resume)

    @property
    def current(self) -> str | None:
        return self._document.frame.context.episode

    @property
    def targets(self) -> list[str]:
        """The episodes that a command acts on: those selected, or else the one on screen."""
        chosen = [name for name in self.listed if name in self.selected]
        return chosen or ([self.current] if self.current else [])

    @property
    def unread(self) -> int:
        return sum(not (entry.facts or entry.problem) for entry in self.entries.values())

    def neighbour(self, by: int, passes: Callable[[Entry], bool] | None = None) -> str | None:
        """The listed episode after the one on screen, or with -1 the one before."""
        if self.current not in self.entries:
            return None
        order = self._ordered[::by]
        listed = set(self.listed)
        later = (name for name in order[order.index(self.current) + 1 :] if name in listed)
        return next((name for name in later if not passes or passes(self.entries[name])), None)

    def select(self, names: Iterable[str]) -> None:
        """Only listed episodes can be selected, so that no command changes one unseen."""
        selected = frozenset(names).intersection(self.listed)
        if selected != self.selected:
            self.selected = selected
            self.selection_changed.emit()

    def sort(self, key: SortKey, descending: bool) -> None:
        self._sort_key = key
        self._descending = descending
        self._arrange()

    def filter(self, text: str, only: str) -> None:
        self.text = text
        self.only = only
        self._arrange()

    def _arrange(self) -> None:
        keys = {name: self._sort_key(entry) for name, entry in self.entries.items()}
        known = [name for name, key in keys.items() if key is not None]
        known.sort(key=keys.__getitem__, reverse=self._descending)
        self._ordered = known + [name for name, key in keys.items() if key is None]
        listed = self._ordered
        if self.text or self.only:
            listed = [n for n in listed if matches(n, self.entries[n].facts, self.text, self.only)]
        if listed != self.listed:
            self.listed = listed
            self.selected = self.selected.intersection(listed)
            self.listed_changed.emit()
        self.facts_changed.emit()

    def _opened(self) -> None:
        workspace = self._document.workspace
        if workspace is not self._workspace:
            self._workspace = workspace
            self._described = {}
            self.entries = {name: Entry(name, at) for at, name in enumerate(workspace.episodes)}
            self.selected = frozenset()
            self.filter("", "")
        if self.current and self.current not in self.selected:
            self.select([self.current])
        self._read_more()

    def _resume(self) -> None:
        if self._paused:
            self._read_more()

    def _read_more(self) -> None:
        """Read what is quick for all episodes, so that the filter soon works, and then the rest."""
        # Work that the user is waiting for would take twice as long beside this.
        self._paused = bool(self._workers.tasks)
        if self._paused:
            return
        first = [self.entries[name] for name in self.in_view()]
        for measuring in (False, True):
            waiting = {
                entry.name: entry
                for entry in chain(first, self.entries.values())
                if not (entry.problem or (entry.measured if measuring else entry.facts))
            }
            if waiting:
                batch = list(islice(waiting.values(), _MOST_IN_BATCH))
                self._reader.ask(partial(_read, self._workspace, batch, measuring))
                return

    def _learn(self, found: list[Entry]) -> None:
        for entry in found:
            self.entries[entry.name] = entry
            self._described.pop(entry.name, None)  # It may have been edited while it was read.
        self._describe_edited()
        self._arrange()
        self._read_more()

    def _edited(self) -> None:
        if self._describe_edited():
            self._arrange()

    def _describe_edited(self) -> bool:
        """Bring the open episodes' facts up to date. Returns whether any changed."""
        changed = False
        for name, editor in list(self._workspace.editors.items()):
            entry = self.entries.get(name or "")
            edits = editor.history.edits
            if entry and entry.recorded and self._described.get(entry.name) is not edits:
                self._described[entry.name] = edits
                facts = episode_facts(editor.frame, entry.recorded)
                changed |= facts != entry.facts
                self.entries[entry.name] = replace(entry, facts=facts)
        return changed
