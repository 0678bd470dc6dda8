"""The editor's core: one way to change the edits, with undo, the journal and saving."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self

from hfcore.editing.journal import Journal, Leftover, Owner
from hfcore.editing.merge import difference, last_id, rebased
from hfcore.errors import ConflictError, ExistsError, HyperframeError, one_of
from hfcore.model.edited import apply_edits
from hfcore.model.edits import Change, Edits
from hfcore.model.frame import Hyperframe
from hfcore.readers.loading import Opened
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


class History:
    def __init__(
        self, source: Hyperframe, edits: Edits, opened: Opened | None, owner: Owner | None = None
    ) -> None:
        self._source, self._episode = source, source.context.episode
        self._store = opened.store if opened else None
        self._revision = opened.revision if opened else ""
        self._answers = opened.answers if opened else {}
        self._frame = apply_edits(source, edits)
        self._saved = Snapshot(self._frame, frozenset())
        self._done: list[Step] = []
        self._undone: list[Step] = []
        self._serials, self._last_id = count(1), last_id(edits)
        self._grouping, self._closed = False, False
        self._journal = (
            Journal(owner or Owner(), opened.store.sources, self._episode) if opened else None
        )
        self._leftovers: list[Leftover] = self._journal.leftovers(edits) if self._journal else []
        # A window replaces these: it listens, and it keeps disk access off its own thread.
        self._notify: Callable[[], None] = lambda: None
        self._on_disk: Callable[[Callable[[], None]], Any] = lambda work: work()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._close(keep_journal=kind is not None)

    @property
    def frame(self) -> Hyperframe:
        """The recording with the edits so far."""
        return self._frame

    @property
    def unsaved(self) -> int:
        """How many steps lie between this state and the saved one."""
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
        """Apply what `recoverable` counts, as one step."""
        with self._one_step("Recover edits"):
            for leftover in self._leftovers:
                same = leftover.revision == self._revision
                base = self._saved.frame.context.edits if same else Edits()
                self._apply("", rebased(leftover.change, base, self._edits))
        self._last_id = max(self._last_id, last_id(self._edits))
        self._forget_leftovers(only_if_journalled=True)

    def save(
        self, path: PathLike | None = None, *, conflict: str = "raise", overwrite: bool = False
    ) -> Path:
        """Save into the recording if it is ours, else into its sidecar. Returns where.

        `path` names a `.edits.hframe` to use from now on. If another editor has saved meanwhile,
        `conflict` says whether to `raise`, to `merge` the two, or to `overwrite` theirs.
        """
        snapshot = self._snapshot()
        self._note_saved(snapshot, write_edits({self: snapshot}, path, conflict, overwrite)[self])
        assert self._store
        return self._store.path

    def close(self) -> None:
        """Give up what is not saved."""
        self._close(keep_journal=False)

    @property
    def _edits(self) -> Edits:
        return self._frame.context.edits

    def _new_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def _show(self, change: Change) -> None:
        if self._closed:
            raise HyperframeError("This editor is closed. Open the recording again to edit it.")
        self._frame = apply_edits(self._source, self._edits.changed(change), self._frame)

    def _announce(self, change: Change) -> None:
        if journal := self._journal:
            self._on_disk(lambda: journal.write(change, self._revision))
        self._notify()

    def _apply(self, name: str, change: Change, series: object = None) -> None:
        backward = self._edits.undoing(change)
        if not any(_differs(value, backward[key]) for key, value in change.items()):
            return
        self._show(change)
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
    def _one_step(self, name: str, series: object = None) -> Iterator[None]:
        """All that is done inside is one step; if it fails, none of it happened."""
        if self._grouping:
            yield
            return
        before, depth, self._grouping = self._frame, len(self._done), True
        try:
            yield
        except BaseException:
            self._frame = before
            raise
        finally:
            steps, self._done[depth:], self._grouping = self._done[depth:], [], False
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
        self._show(part(source[-1]))
        to.append(source.pop())
        to[-1].series = None
        self._announce(part(to[-1]))
        return True

    def _end_series(self) -> None:
        if self._done:
            self._done[-1].series = None

    def _snapshot(self) -> Snapshot:
        self._end_series()
        return Snapshot(self._frame, frozenset(step.serial for step in self._done))

    def _put_into(self, file: EditsFile, snapshot: Snapshot, conflict: str) -> Snapshot:
        """Write this episode's edits into the stored document. Returns what is there now."""
        edits = snapshot.frame.context.edits
        if file.revision(self._episode) not in ("", self._revision) and conflict != "overwrite":
            if conflict == "raise":
                raise ConflictError(
                    f"{self._store and self._store.path}: another editor saved it after it was "
                    "opened here. Merge the two, overwrite theirs, or save elsewhere."
                )
            base, theirs = self._saved.frame.context.edits, file.get(self._episode)
            edits = theirs.changed(rebased(difference(base, edits), base, theirs))
            snapshot = Snapshot(apply_edits(self._source, edits), snapshot.serials, merged=True)
        file.put(self._episode, edits)
        options = file.options | dict(self._answers)
        file.options = {name: dict(given) for name, given in options.items() if given}
        return snapshot

    def _note_saved(self, asked: Snapshot, written: Snapshot) -> None:
        if written.merged:
            mine, both = asked.frame.context.edits, written.frame.context.edits
            self._last_id = max(self._last_id, last_id(both))
            depth = len(self._done)
            self._apply("Merge", difference(mine, both))
            merging = {step.serial for step in self._done[depth:]}
            written = Snapshot(written.frame, written.serials | merging)
        self._saved = written
        if journal := self._journal:
            self._on_disk(journal.clear)
        if self.unsaved:
            self._announce(difference(written.frame.context.edits, self._edits))
        else:
            self._notify()

    def _forget_leftovers(self, only_if_journalled: bool = False) -> None:
        leftovers, self._leftovers = self._leftovers, []

        def remove() -> None:
            if not (only_if_journalled and self._journal and self._journal.problem):
                for leftover in leftovers:
                    with suppress(OSError):
                        leftover.path.unlink()

        self._on_disk(remove)

    def _replace_source(self, source: Hyperframe) -> None:
        """The same recording on another clock. The edits stay on their samples."""
        self._source, self._frame = source, apply_edits(source, self._edits)
        self._notify()

    def _close(self, keep_journal: bool) -> None:
        self._closed, keep = True, keep_journal and self.unsaved > 0
        if journal := self._journal:
            if not keep:
                self._on_disk(journal.clear)
            self._on_disk(journal.owner.release)


def write_edits(
    snapshots: Mapping[History, Snapshot], path: PathLike | None, conflict: str, overwrite: bool
) -> dict[History, Snapshot]:
    """The part of saving that touches the disk: one commit for some episodes of one recording."""
    one_of("answer to a conflict", conflict, ("raise", "merge", "overwrite"))
    store = next(iter(snapshots))._store
    if store is None:
        raise HyperframeError("This frame is not from a file. Save it whole, with hf.save.")
    moving = path is not None and as_path(path) != store.path
    if path is not None and moving:
        store, conflict = store.elsewhere(_sidecar_path(as_path(path), overwrite)), "overwrite"
    written: dict[History, Snapshot] = {}
    revisions: dict[History, str] = {}

    def change(file: EditsFile) -> None:
        for editor, snapshot in snapshots.items():
            written[editor] = editor._put_into(file, snapshot, conflict)
            revisions[editor] = file.revision(editor._episode)

    def tables() -> dict[str, Any]:
        plain = [snapshot for editor, snapshot in written.items() if not editor._episode]
        return edit_tables(plain[0].frame) if plain else {}

    store = store.update(change, tables, afresh=moving)
    for editor, revision in revisions.items():
        editor._store, editor._revision = store, revision
    return written


def _differs(new: Any, old: Any) -> bool:
    # By repr as well, since 1, 1.0 and True are equal.
    return new is not old and (new != old or repr(new) != repr(old))


def _joined(first: Step, second: Step) -> Step:
    forward, backward = first.forward | second.forward, second.backward | first.backward
    return Step(second.serial, second.name, forward, backward, second.series)


def _sidecar_path(path: Path, overwrite: bool) -> Path:
    if not path.name.endswith(sidecar.SUFFIX):
        raise HyperframeError(
            f"{path}: edits go in a file whose name ends in {sidecar.SUFFIX}. "
            "For a whole copy of the recording, use hf.save."
        )
    if path.exists() and not overwrite:
        raise ExistsError(f"{path}: it exists already. Choose another name.")
    return path
