"""Every change to the edits goes through here, for undo, the journal and saving."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from hfcore.editing.journal import Journal, Leftover, Owner
from hfcore.editing.merge import difference, last_id, rebased
from hfcore.errors import ConflictError, ExistsError, HyperframeError, one_of
from hfcore.model.annotations.edits import Change, Edits
from hfcore.model.edited import apply_edits
from hfcore.model.frame import Hyperframe
from hfcore.readers.loading import OpenedRecording
from hfcore.storage import sidecar
from hfcore.storage.edits_file import EditsFile
from hfcore.storage.files import PathLike, as_path
from hfcore.storage.layouts import edit_tables


@dataclass
class Step:
    serial: int
    name: str
    forward: Change
    backward: Change
    series: object = None
    """Consecutive steps of one series, such as the moves of a slider, are undone as one."""


@dataclass(frozen=True)
class Snapshot:
    frame: Hyperframe
    serials: frozenset[int]
    merged: bool = False


OnDisk = Callable[[Callable[[], None]], object]
"""Runs work that touches the disk. The desktop app passes that work to a separate thread."""


def at_once(work: Callable[[], None]) -> None:
    work()


class EditHistory:
    """The edits of one recording or episode, and the steps that led to them."""

    def __init__(
        self,
        source: Hyperframe,
        edits: Edits,
        opened: OpenedRecording | None = None,
        owner: Owner | None = None,
        on_disk: OnDisk = at_once,
    ) -> None:
        self.source = source
        """The recording without its edits."""
        self.frame = apply_edits(source, edits)
        """The recording with the edits so far."""
        self.episode = source.context.episode
        self.store = opened.store if opened else None
        self.revision = opened.revision if opened else ""
        self.answers = opened.answers if opened else {}
        self.on_disk = on_disk
        self.closed = False
        self.journal = None
        if opened:
            self.journal = Journal(owner or Owner(), opened.store.sources, self.episode)
        self._leftovers: list[Leftover] = self.journal.leftovers(edits) if self.journal else []
        self._saved = Snapshot(self.frame, frozenset())
        self._done: list[Step] = []
        self._undone: list[Step] = []
        self._serials = count(1)
        self._last_id = last_id(edits)
        self._grouping = False
        self._subscribers: list[Callable[[], None]] = []

    def subscribe(self, changed: Callable[[], None]) -> Callable[[], None]:
        """Call `changed` after each step, undo and save. Returns a function that unsubscribes."""
        self._subscribers.append(changed)
        return lambda: self._subscribers.remove(changed)

    @property
    def edits(self) -> Edits:
        return self.frame.context.edits

    @property
    def undo_name(self) -> str | None:
        """The name of the step that `undo` would take back, if there is one."""
        return self._done[-1].name if self._done else None

    @property
    def redo_name(self) -> str | None:
        return self._undone[-1].name if self._undone else None

    @property
    def unsaved(self) -> int:
        """The number of undo steps between the current state and the saved one."""
        return len(self._saved.serials ^ {step.serial for step in self._done})

    @property
    def recoverable(self) -> int:
        """How many unsaved steps an editor of this recording left behind when it crashed."""
        return sum(leftover.steps for leftover in self._leftovers)

    def undo(self) -> bool:
        """Take back the last step, saved or not. Returns whether there was one."""
        return self._move(self._done, self._undone, lambda step: step.backward)

    def redo(self) -> bool:
        return self._move(self._undone, self._done, lambda step: step.forward)

    def recover(self) -> None:
        """Apply the unsaved steps that a crash left behind, as one undo step."""
        with self.one_step("Recover edits"):
            for leftover in self._leftovers:
                same = leftover.revision == self.revision
                base = self._saved.frame.context.edits if same else Edits()
                self.apply("", rebased(leftover.change, base, self.edits))
        self._last_id = max(self._last_id, last_id(self.edits))
        self.forget_leftovers(only_if_journalled=True)

    def save(self, path: PathLike | None, conflict: str, overwrite: bool) -> Path:
        snapshot = self.snapshot()
        self.note_saved(snapshot, write_edits({self: snapshot}, path, conflict, overwrite)[self])
        assert self.store
        return self.store.path

    def new_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def amend(self, change: Change) -> None:
        """Change the edits without making a step, writing the journal or telling subscribers."""
        if self.closed:
            raise HyperframeError("This editor is closed. Open the recording again to edit it.")
        self.frame = apply_edits(self.source, self.edits.changed(change), self.frame)

    def _notify(self) -> None:
        for changed in list(self._subscribers):
            changed()

    def _announce(self, change: Change) -> None:
        if journal := self.journal:
            self.on_disk(lambda: journal.write(change, self.revision))
        self._notify()

    def apply(self, name: str, change: Change, series: object = None) -> None:
        """Apply `change` as one undo step, unless it changes nothing."""
        backward = self.edits.undoing(change)
        if not any(_differs(value, backward[key]) for key, value in change.items()):
            return
        self.amend(change)
        self._record(Step(next(self._serials), name, change, backward, series))

    def _record(self, step: Step) -> None:
        change = step.forward
        last = self._done[-1] if self._done and not self._undone else None
        if last and step.series is not None and last.series == step.series and not self._grouping:
            step = _joined(self._done.pop(), step)
        self._done.append(step)
        if not self._grouping:
            self._undone.clear()
            self._announce(change)

    @contextmanager
    def one_step(self, name: str, series: object = None) -> Iterator[None]:
        """Group the changes made in the block into one undo step. An exception reverts them all."""
        if self._grouping:
            yield
            return
        before = self.frame
        depth = len(self._done)
        self._grouping = True
        try:
            yield
        except BaseException:
            self.frame = before
            raise
        finally:
            steps = self._done[depth:]
            del self._done[depth:]
            self._grouping = False
        if steps:
            whole = Step(next(self._serials), name, {}, {}, series)
            for step in steps:
                whole.forward.update(step.forward)
            for step in reversed(steps):
                whole.backward.update(step.backward)
            self._record(whole)

    def _move(self, source: list[Step], to: list[Step], part: Callable[[Step], Change]) -> bool:
        if not source:
            return False
        self.amend(part(source[-1]))
        to.append(source.pop())
        to[-1].series = None
        self._announce(part(to[-1]))
        return True

    def _end_series(self) -> None:
        if self._done:
            self._done[-1].series = None

    def snapshot(self) -> Snapshot:
        self._end_series()
        return Snapshot(self.frame, frozenset(step.serial for step in self._done))

    def put_into(self, file: EditsFile, snapshot: Snapshot, conflict: str) -> Snapshot:
        """Write this episode's edits into the stored document, and return what it now holds."""
        edits = snapshot.frame.context.edits
        if file.revision(self.episode) not in ("", self.revision) and conflict != "overwrite":
            if conflict == "raise":
                raise ConflictError(
                    "another editor saved it after it was opened here. "
                    "Merge the two, overwrite theirs, or save elsewhere.",
                    path=self.store and self.store.path,
                )
            base, theirs = self._saved.frame.context.edits, file.get(self.episode)
            edits = theirs.changed(rebased(difference(base, edits), base, theirs))
            snapshot = Snapshot(apply_edits(self.source, edits), snapshot.serials, merged=True)
        file.put(self.episode, edits)
        options = file.options | dict(self.answers)
        file.options = {name: dict(given) for name, given in options.items() if given}
        return snapshot

    def note_saved(self, asked: Snapshot, written: Snapshot) -> None:
        if written.merged:
            mine, both = asked.frame.context.edits, written.frame.context.edits
            self._last_id = max(self._last_id, last_id(both))
            depth = len(self._done)
            self.apply("Merge", difference(mine, both))
            merging = {step.serial for step in self._done[depth:]}
            written = Snapshot(written.frame, written.serials | merging)
        self._saved = written
        if journal := self.journal:
            self.on_disk(journal.clear)
        if self.unsaved:
            self._announce(difference(written.frame.context.edits, self.edits))
        else:
            self._notify()

    def forget_leftovers(self, only_if_journalled: bool = False) -> None:
        leftovers = self._leftovers
        self._leftovers = []

        def remove() -> None:
            if not (only_if_journalled and self.journal and self.journal.problem):
                for leftover in leftovers:
                    with suppress(OSError):
                        leftover.path.unlink()

        self.on_disk(remove)

    def replace_source(self, source: Hyperframe) -> None:
        """Switch to the same recording on another clock. The edits stay on their samples."""
        self.source = source
        self.frame = apply_edits(source, self.edits)
        self._notify()

    def close(self, keep_journal: bool = False) -> None:
        self.closed = True
        keep = keep_journal and self.unsaved > 0
        if journal := self.journal:
            if not keep:
                self.on_disk(journal.clear)
            self.on_disk(journal.owner.release)


def write_edits(
    snapshots: Mapping[EditHistory, Snapshot], path: PathLike | None, conflict: str, overwrite: bool
) -> dict[EditHistory, Snapshot]:
    """Write the edits of some episodes of one recording to disk, in a single commit."""
    one_of("answer to a conflict", conflict, ("raise", "merge", "overwrite"))
    store = next(iter(snapshots)).store
    if store is None:
        raise HyperframeError("This frame is not from a file. Save it whole, with hf.save.")
    moving = path is not None and as_path(path) != store.path
    if path is not None and moving:
        store = store.elsewhere(_sidecar_path(as_path(path), overwrite))
        conflict = "overwrite"
    written: dict[EditHistory, Snapshot] = {}
    revisions: dict[EditHistory, str] = {}

    def change(file: EditsFile) -> None:
        for history, snapshot in snapshots.items():
            written[history] = history.put_into(file, snapshot, conflict)
            revisions[history] = file.revision(history.episode)

    def tables() -> dict[str, Any]:
        plain = [snapshot for history, snapshot in written.items() if not history.episode]
        return edit_tables(plain[0].frame) if plain else {}

    store = store.update(change, tables, afresh=moving)
    for history, revision in revisions.items():
        history.store, history.revision = store, revision
    return written


def _differs(new: Any, old: Any) -> bool:
    # Compare the reprs too, because 1, 1.0 and True are equal.
    return new is not old and (new != old or repr(new) != repr(old))


def _joined(first: Step, second: Step) -> Step:
    forward, backward = first.forward | second.forward, second.backward | first.backward
    return Step(second.serial, second.name, forward, backward, second.series)


def _sidecar_path(path: Path, overwrite: bool) -> Path:
    if not path.name.endswith(sidecar.SUFFIX):
        raise HyperframeError(
            f"edits go in a file whose name ends in {sidecar.SUFFIX}. "
            "For a whole copy of the recording, use hf.save.",
            path=path,
        )
    if path.exists() and not overwrite:
        raise ExistsError("it exists already. Choose another name.", path=path)
    return path


class Commands:
    """The base of each group of the editor's commands."""

    def __init__(self, history: EditHistory) -> None:
        self.history = history
        """Shared with the rest of hfcore and hfviewer, and not public."""

    @property
    def frame(self) -> Hyperframe:
        """The recording with the edits so far."""
        return self.history.frame
