"""Saving, recovery, and the prompts that protect unsaved edits on closing or quitting."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from hfcore.editing.history import EditHistory
from hfcore.editing.saving import Snapshot
from hfcore.errors import ConflictError, HyperframeError, Progress, ReadOnlyError
from hfcore.model.finding import Finding
from hfcore.storage.layouts import SUFFIXES, save_reporting
from hfcore.storage.sidecar import SUFFIX
from hfcore.storage.write_settings import WriteSettings
from hfcore.timing.units import counted
from hfviewer.commands import Commands
from hfviewer.widgets.fields import finish_typing
from hfviewer.widgets.prompts import Answer, Prompt, ask_path, tell

Then = Callable[[], object] | None


class Saving(Commands):
    _saving = False
    _again: tuple[Then] | None = None

    def do_save(self) -> None:
        self.save()

    def do_save_as(self) -> None:
        self.save_as()

    def save(self, then: Then = None, path: Path | None = None, conflict: str = "raise") -> None:
        document, workspace = self.document, self.document.workspace
        if document.editor.history.store is None:
            self.save_as(then)
            return
        if self._saving:
            self._again = (then,)
            return
        document.pin_settings()
        asked = workspace.snapshots(document.editor)
        self._saving = True

        def done(written: dict[EditHistory, Snapshot]) -> None:
            again = self._again
            self._again = None
            self._saving = False
            for history, snapshot in written.items():
                if not history.closed:
                    history.note_saved(asked[history], snapshot)
            if any(snapshot.merge for snapshot in written.values()):
                # After a merge, the selected ids may belong to the other editor's items.
                self.selection.set(tracks=(), span=None)
            store = next(iter(asked)).store
            self.session.said.emit(f"Saved in {store and store.path.name}.")
            if workspace is not document.workspace:
                return
            document.changed.emit()
            if again or (then and workspace.unsaved):
                self.save(then or (again[0] if again else None))
            elif then:
                then()

        def failed(error: HyperframeError) -> None:
            self._saving, self._again = False, None
            answers: dict[str, Answer] = {
                "Save elsewhere…": lambda: self.save_as(then),
                "Cancel": None,
            }
            if isinstance(error, ConflictError):
                answers = {
                    "Merge both": lambda: self.save(then, path, "merge"),
                    "Overwrite theirs": lambda: self.save(then, path, "overwrite"),
                } | answers
            title = (
                "This location is read-only"
                if isinstance(error, ReadOnlyError)
                else "The edits were not saved"
            )
            Prompt(self.window, title, f"{error}\nYour edits are still here.", answers)

        def write() -> dict[EditHistory, Snapshot]:
            try:
                return workspace.write(asked, path, conflict)
            except HyperframeError:
                raise
            except Exception as error:  # A bug must not leave `_saving` set for ever.
                raise HyperframeError(f"Saving failed unexpectedly: {error!r}.") from error

        self.workers.on_disk(write, done, failed)

    def save_as(self, then: Then = None) -> None:
        """Save the edits to a new file, or a whole copy if the recording is not on disk."""
        if self.document.editor.history.store is None:
            self.do_save_copy(then)
            return
        name = self.document.frame.context.paths[0].name + SUFFIX
        self._ask_where("Save the edits as", name, (SUFFIX,), partial(self.save, then))

    def do_save_copy(self, then: Then = None) -> None:
        source = next(iter(self.document.frame.context.paths), Path("recording"))
        write = partial(self.save_copy, then=then)
        self._ask_where("Save a whole copy", f"{source.stem}-copy.hframe", tuple(SUFFIXES), write)

    def _ask_where(
        self, title: str, name: str, suffixes: tuple[str, ...], write: Callable[[Path], object]
    ) -> None:
        def chosen(paths: list[Path]) -> None:
            if paths[0].name.endswith(suffixes):
                write(paths[0])
                return
            # The file dialog asked about replacing the name as it was typed, not this one.
            path = paths[0].with_name(paths[0].name + suffixes[0])
            answers = {"Cancel": None, "Replace it": lambda: write(path)}
            ask = partial(Prompt, self.window, "Replace it?", f"{path} exists already.", answers)
            self.workers.on_disk(path.exists, lambda exists: ask() if exists else write(path))

        patterns = " ".join(f"*{suffix}" for suffix in suffixes)
        ask_path(self.window, title, "save", chosen, Path.home() / name, f"hfviewer ({patterns})")

    def save_copy(self, path: Path, then: Then = None) -> None:
        document, workspace = self.document, self.document.workspace
        document.pin_settings()
        asked, frame = workspace.snapshots(document.editor), document.frame
        if path in frame.context.paths:
            self.save(then)
            return

        def work(progress: Progress) -> list[Finding]:
            every = {name: workspace.frame(name) for name in workspace.episodes}
            return save_reporting(every or frame, path, True, WriteSettings(), progress)

        def done(lost: list[Finding]) -> None:
            self.session.said.emit(f"Saved a copy as {path.name}.")
            if lost:
                tell(self.window, "The copy lacks some samples", "\n".join(f.message for f in lost))
            # If the frame had no file, continue in the new file, unless it was edited meanwhile.
            if (
                workspace is document.workspace
                and not workspace.recording
                and all(h.snapshot().serials == s.serials for h, s in asked.items())
            ):
                (then or (lambda: self.session.paths_wanted.emit([path])))()

        self.workers.task(f"Writing {path.name}", work, done, tied=False).writes = True

    def before_leaving(self, then: Callable[[], object], answers_too: bool = True) -> None:
        finish_typing(self.window)
        workspace = self.document.workspace
        unsaved = workspace.unsaved if answers_too else workspace.unsaved_steps
        if not unsaved:
            then()
            return
        self.playhead.play(False)
        text = f"{self.document.name} has {counted(unsaved, 'unsaved edit')}."
        Prompt(
            self.window,
            "Save the edits?",
            text,
            {"Save": lambda: self.save(then), "Discard": then, "Cancel": None},
        )

    def before_quitting(self, then: Callable[[], object]) -> None:
        writing = [task.title for task in self.workers.tasks if task.writes]
        if not writing:
            self.before_leaving(then)
            return
        answers = {"Keep going": None, "Quit anyway": lambda: self.before_leaving(then)}
        Prompt(self.window, f"{writing[0]} is not finished", "Quitting cancels it.", answers)

    def do_accept_source(self) -> None:
        with self.document.editing("Accept the edits") as editor:
            editor.accept_changed_source()

    def do_discard_aside(self) -> None:
        with self.document.editing("Discard the edits") as editor:
            editor.discard_aside_edits()

    def do_place_aside(self) -> None:
        def place() -> None:
            with self.document.editing("Place the edits") as editor:
                editor.place_aside_edits()
            stay = any(group.hides_edits for group in self.document.edits.aside.values())
            left = " Some have no such sample, and stay aside." if stay else ""
            self.session.said.emit(f"The edits are placed: check them.{left}")

        text = (
            "They go on the samples that now have the same file names, else the same timestamps, "
            "else the same positions. Those are not the samples that the edits were made on."
        )
        Prompt(self.window, "Place the edits?", text, {"Place them": place, "Cancel": None})

    def offer_recovery(self) -> None:
        editors = self.document.workspace.recoverable
        if not editors:
            return

        def recover() -> None:
            for editor in editors:
                editor.recover()
            self.document.changed.emit()

        def discard() -> None:
            for editor in editors:
                editor.history.forget_leftovers()

        episodes = [editor.history.episode for editor in editors if editor.history.episode]
        where = f" in {counted(len(episodes), 'episode')}" if episodes else ""
        text = f"{self.document.frame.context.paths[0].name} was left with unsaved edits{where}."
        answers: dict[str, Answer] = {
            "Recover them": recover,
            "Discard them": discard,
            "Not now": None,
        }
        Prompt(self.window, "Recover the edits?", text, answers)
