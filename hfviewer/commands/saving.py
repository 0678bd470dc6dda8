"""Saving, and everything that must not lose an edit on the way out."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hfcore.editing.history import History, Snapshot
from hfcore.errors import ConflictError, HyperframeError, Progress, ReadOnlyError
from hfcore.storage.layouts import SUFFIXES, save_reporting
from hfcore.storage.sidecar import SUFFIX
from hfcore.timing.units import counted
from hfviewer.commands import Commands
from hfviewer.widgets.prompts import Answer, Prompt, ask_path

Then = Callable[[], object] | None
_FILTERS = f"Edits only (*{SUFFIX});;A whole copy (*.hframe *.h5 *.zarr)"


class Saving(Commands):
    _saving = False
    _again: tuple[Then] | None = None

    def do_save(self) -> None:
        self.save()

    def do_save_as(self) -> None:
        self.save_as()

    def save(self, then: Then = None, path: Path | None = None, conflict: str = "raise") -> None:
        document, workspace = self.document, self.document.workspace
        if document.editor._store is None:
            self.save_as(then)
            return
        if self._saving:
            self._again = (then,)
            return
        document.pin_settings()
        asked, self._saving = workspace.snapshots(document.editor), True

        def done(written: dict[History, Snapshot]) -> None:
            again, self._again, self._saving = self._again, None, False
            for editor, snapshot in written.items():
                if not editor._closed:
                    editor._note_saved(asked[editor], snapshot)
            store = next(iter(asked))._store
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
                "This place is read-only"
                if isinstance(error, ReadOnlyError)
                else "The edits were not saved"
            )
            Prompt(self.window, title, f"{error}\nYour edits are still here.", answers)

        def write() -> dict[History, Snapshot]:
            try:
                return workspace.write(asked, path, conflict)
            except HyperframeError:
                raise
            except Exception as error:  # A fault of ours must not leave saving stuck.
                raise HyperframeError(f"Saving failed unexpectedly: {error!r}.") from error

        self.workers.on_disk(write, done, failed)

    def save_as(self, then: Then = None) -> None:
        paths = self.document.frame._context.paths
        name = paths[0].name + SUFFIX if self.document.editor._store else "recording.hframe"
        ask_path(
            self.window,
            "Save as",
            "save",
            lambda chosen: self.save_to(chosen[0], then),
            Path.home() / name,
            _FILTERS,
        )

    def save_to(self, path: Path, then: Then = None) -> None:
        document, workspace = self.document, self.document.workspace
        has_files = document.editor._store is not None
        if path.suffix not in SUFFIXES:
            self._save_completed(
                path.with_name(path.name + (SUFFIX if has_files else ".hframe")), then
            )
            return
        if path.name.endswith(SUFFIX):
            if has_files:
                self.save(then, path)
            else:
                document.refused.emit("This frame is in no file yet. Save a whole copy of it.")
            return
        document.pin_settings()
        asked, frame = workspace.snapshots(document.editor), document.frame
        if path in frame._context.paths:
            self.save(then)
            return

        def work(progress: Progress) -> Any:
            every = {name: workspace.frame(name) for name in workspace.episodes}
            return save_reporting(every or frame, path, True, None, progress)

        def done(lost: Any) -> None:
            self.session.said.emit(f"Saved a copy as {path.name}.")
            # Edits made while the copy was written are not in it.
            if workspace is document.workspace and all(
                e._snapshot().serials == s.serials for e, s in asked.items()
            ):
                (then or (lambda: self.session.paths_wanted.emit([path])))()

        self.workers.task(f"Writing {path.name}", work, done, tied=False).writes = True

    def _save_completed(self, path: Path, then: Then) -> None:
        """The file dialog asked about the name as it was typed, not about this one."""

        def go_on(exists: bool) -> None:
            if exists:
                answers = {"Cancel": None, "Replace it": lambda: self.save_to(path, then)}
                Prompt(self.window, "Replace it?", f"{path} exists already.", answers)
            else:
                self.save_to(path, then)

        self.workers.on_disk(path.exists, go_on)

    def before_leaving(self, then: Callable[[], object]) -> None:
        unsaved = self.document.workspace.unsaved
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

    def offer_recovery(self) -> None:
        editor = self.document.editor
        if editor.recoverable:
            text = (
                f"{self.document.name} was left with {counted(editor.recoverable, 'unsaved edit')}."
            )
            answers: dict[str, Answer] = {
                "Recover them": editor.recover,
                "Discard them": editor._forget_leftovers,
                "Not now": None,
            }
            Prompt(self.window, "Recover the edits?", text, answers)
