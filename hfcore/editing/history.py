"""Every change to the edits goes through here, for undo, the journal and saving."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hfcore.editing.journal import Journal, Leftover, Owner
from hfcore.editing.merge import rebased
from hfcore.editing.saving import Merge, Saver, Snapshot, write_edits
from hfcore.editing.steps import Step, Steps
from hfcore.errors import HyperframeError
from hfcore.model.annotations.edits import Change, Edits, difference, renumbered
from hfcore.model.channel import Channel
from hfcore.model.edited import apply_edits
from hfcore.model.frame import Hyperframe
from hfcore.readers.loading import OpenedRecording
from hfcore.storage.edit_store import EditStore
from hfcore.storage.files import PathLike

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
        self.edits = edits
        self._frame = apply_edits(source, edits)
        self.episode = source.context.episode
        self.answers = opened.answers if opened else {}
        self.on_disk = on_disk
        self.closed = False
        self.saver = Saver(opened, self.new_id) if opened else None
        self.journal = None
        self._leftovers: list[Leftover] = []
        if opened:
            register = opened.sources.register
            self.journal = Journal(owner or Owner(), source.context.paths, register)
            self._leftovers = self.journal.leftovers(edits, opened.saved.revision)
            # Edits from before identities were stored gain theirs now, while the source is as read.
            register.records(opened.saved.edits.entries())
        self._saved = Snapshot(edits, frozenset())
        self._steps = Steps()
        self._last_id = max(edits.numbers(), default=0)
        self._grouped: list[tuple[str, Any]] | None = None
        """Inside `one_step`, the entries that have changed so far."""
        self._subscribers: list[Callable[[], None]] = []

    def note_samples(self) -> None:
        """Read the few samples by which the source is recognised if it changes before an edit."""
        if self.saver and not self.closed:
            self.on_disk(self.saver.opened.sources.register.read_landmarks)

    def subscribe(self, changed: Callable[[], None]) -> Callable[[], None]:
        """Call `changed` after each step, undo and save. Returns a function that unsubscribes."""
        self._subscribers.append(changed)
        return lambda: self._subscribers.remove(changed)

    @property
    def frame(self) -> Hyperframe:
        """The recording with the edits so far. A script that only edits never pays for it."""
        edits, frame = self.edits, self._frame
        if frame.context.edits is not edits:
            frame = self._frame = apply_edits(self.source, edits, frame)
        return frame

    @property
    def timed(self) -> Hyperframe:
        """A frame with the current clock corrections, whose other edits may be out of date."""
        return self._frame if self._frame.context.edits.clocks is self.edits.clocks else self.frame

    def recorded_channel(self, name: str) -> Channel:
        """The source's channel, for an edit that a derived signal cannot have."""
        if (
            isinstance(name, str)
            and name in self.edits.derived
            and name not in self.source.channels
        ):
            origin = self.edits.derived[name].inputs[0].channel
            raise HyperframeError(f"{name} is derived from {origin}. Choose that channel instead.")
        return self.source._channel(name)

    @property
    def store(self) -> EditStore | None:
        """Where `save` writes; `None` for a frame that is not from a file."""
        return self.saver.opened.stores.main if self.saver else None

    @property
    def undo_name(self) -> str | None:
        """The name of the step that `undo` would take back, if there is one."""
        return self._steps.done[-1].name if self._steps.done else None

    @property
    def redo_name(self) -> str | None:
        return self._steps.undone[-1].name if self._steps.undone else None

    @property
    def undo_serial(self) -> int:
        """The number of the step that `undo` would take back, or 0. Later steps count up."""
        return self._steps.done[-1].serial if self._steps.done else 0

    @property
    def redo_serial(self) -> int:
        return self._steps.undone[-1].serial if self._steps.undone else 0

    @property
    def unsaved(self) -> int:
        """The number of undo steps between the current state and the saved one."""
        return len(self._saved.serials ^ self._steps.serials())

    @property
    def recoverable(self) -> int:
        """How many unsaved steps an editor of this recording left behind when it crashed."""
        return sum(leftover.steps for leftover in self._leftovers)

    def undo(self) -> bool:
        """Take back the last step, saved or not. Returns whether there was one."""
        return self._move(self._steps.done, self._steps.undone)

    def redo(self) -> bool:
        return self._move(self._steps.undone, self._steps.done)

    def recover(self) -> None:
        """Apply the unsaved steps that a crash left behind, as one undo step."""
        with self.one_step("Recover edits"):
            for leftover in self._leftovers:
                self._note_numbers(Edits().changed(leftover.change))
                self.apply(
                    "", rebased(leftover.change, leftover.before, self.edits, self.new_id).change
                )
        self.forget_leftovers(only_if_journalled=True)

    def save(self, path: PathLike | None, conflict: str, overwrite: bool) -> Path:
        if self.saver is None:
            raise HyperframeError("This frame is not from a file. Save it whole, with hf.save.")
        snapshot = self.snapshot()
        written = write_edits({self.saver: snapshot}, path, conflict, overwrite)
        self.note_saved(snapshot, written[self.saver])
        return self.saver.opened.stores.main.path

    def new_id(self, above: int = 0) -> int:
        self._last_id = max(self._last_id, above) + 1
        return self._last_id

    def _note_numbers(self, edits: Edits) -> None:
        self._last_id = max(self._last_id, max(edits.numbers(), default=0))

    def amend(self, change: Change) -> None:
        """Change the edits without making a step, writing the journal or telling subscribers."""
        if self.closed:
            raise HyperframeError("This editor is closed. Open the recording again to edit it.")
        self.edits = self.edits.changed(change)

    def _notify(self) -> None:
        for changed in list(self._subscribers):
            changed()

    def _announce(self, before: Edits, keys: Collection[tuple[str, Any]]) -> None:
        if journal := self.journal:
            self.on_disk(partial(journal.write, before, self.edits, keys))
        self._notify()

    def apply(self, name: str, change: Change, series: object = None) -> None:
        """Apply `change` as one undo step, unless it changes nothing."""
        old = self.edits.values_of(change)
        if any(_differs(value, old[key]) for key, value in change.items()):
            with self.one_step(name, series):
                self.amend(change)
                assert self._grouped is not None
                self._grouped += change

    @contextmanager
    def one_step(self, name: str, series: object = None) -> Iterator[None]:
        """Group the changes made in the block into one undo step. An exception reverts them all."""
        if self._grouped is not None:
            yield
            return
        before = self.edits
        self._grouped = []
        try:
            yield
        except BaseException:
            self.edits = before
            raise
        finally:
            keys = list(dict.fromkeys(self._grouped))
            self._grouped = None
        if keys:
            self._steps.record(name, before, self.edits, keys, series)
            self._announce(before, keys)

    def _move(self, source: list[Step], to: list[Step]) -> bool:
        if not source:
            return False
        before, change = self.edits, source[-1].change
        self.amend(change)
        to.append(replace(source.pop(), change=self.edits.change_to(before, change), series=None))
        self._announce(before, list(change))
        return True

    def snapshot(self) -> Snapshot:
        self._steps.end_series()
        return Snapshot(self.edits, self._steps.serials())

    def note_saved(self, asked: Snapshot, written: Snapshot) -> None:
        """`written` is on disk. In the window, more steps may have been made since `asked`."""
        if written.merge:
            written = self._take_in(asked, written, written.merge)
        self._saved = written
        if journal := self.journal:
            self.on_disk(journal.clear)
        if self.unsaved:
            self._announce(written.edits, list(difference(written.edits, self.edits)))
        else:
            self._notify()

    def _take_in(self, asked: Snapshot, written: Snapshot, merge: Merge) -> Snapshot:
        """Show the other editor's work too. It is no undo step, and no undo takes it back."""
        self._note_numbers(written.edits)
        numbers = merge.mine.numbers
        base = Edits().changed(renumbered(asked.edits.entries(), numbers))
        since = renumbered(difference(asked.edits, self.edits), numbers)
        later = rebased(since, base, written.edits, self.new_id)
        self.amend(difference(self.edits, written.edits.changed(later.change)))
        mine = merge.mine.change | later.change
        before = self._steps.serials()
        self._steps.take_in(merge.theirs, mine, numbers | later.numbers, self._saved.serials)
        return replace(written, serials=written.serials - (before - self._steps.serials()))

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
        self._frame = apply_edits(source, self.edits)
        self._notify()

    def close(self, keep_journal: bool = False) -> None:
        self.closed = True
        keep = keep_journal and self.unsaved > 0
        if journal := self.journal:
            if not keep:
                self.on_disk(journal.clear)
            self.on_disk(journal.owner.release)


def _differs(new: Any, old: Any) -> bool:
    # Compare the reprs too, because 1, 1.0 and True are equal.
    return new is not old and (new != old or repr(new) != repr(old))


class Commands:
    """The base of each group of the editor's commands."""

    def __init__(self, history: EditHistory) -> None:
        self.history = history
        """Shared with the rest of hfcore and hfviewer, and not public."""

    @property
    def frame(self) -> Hyperframe:
        """The recording with the edits so far."""
        return self.history.frame


def checked_name(what: str, name: object) -> str:
    if not isinstance(name, str) or not name.strip() or "\0" in name:
        raise HyperframeError(f"{what} must be non-empty text, not {name!r}.")
    return name
