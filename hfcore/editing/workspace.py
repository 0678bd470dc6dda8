"""The editors of a recording's open episodes, which are saved together."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from hfcore.editing.editor import Editor
from hfcore.editing.history import EditHistory, OnDisk, at_once
from hfcore.editing.joint_steps import JointSteps
from hfcore.editing.journal import Owner, journalled
from hfcore.editing.saving import Snapshot, write_edits
from hfcore.errors import HyperframeError
from hfcore.model.edited import detach
from hfcore.model.frame import Hyperframe, recipe_of
from hfcore.readers.loading import Recording, Reloader, choose_episode
from hfcore.storage.files import PathLike, allow_many_open_files

_MANY_EPISODES = 20


class Workspace:
    def __init__(self, recording: Recording | None) -> None:
        self.recording = recording
        self._owner = Owner()
        self.editors: dict[str | None, Editor] = {}
        self.joint_steps = JointSteps()
        self.on_disk: OnDisk = at_once
        self._answered = bool(recording and recording.newly_answered)

    @staticmethod
    def of(frame: Hyperframe) -> tuple[Workspace, Editor]:
        """Make a workspace and an editor for `frame`.

        A frame that is unchanged since `load` is edited in its files. Any other frame is edited in
        memory.
        """
        recipe = recipe_of(frame)
        if recipe and isinstance(recipe[0], Reloader):
            workspace = Workspace(Recording(*recipe[0].given))
            return workspace, workspace.editor(*recipe[1])
        workspace = Workspace(None)
        workspace.editors[None] = Editor(EditHistory(*detach(frame)))
        return workspace, workspace.editors[None]

    @property
    def episodes(self) -> list[str]:
        return self.recording.episodes if self.recording else []

    @property
    def unsaved_steps(self) -> int:
        return sum(editor.unsaved for editor in list(self.editors.values()))

    @property
    def unsaved(self) -> int:
        """The number of unsaved edits. New answers to the readers' questions count as one."""
        return self.unsaved_steps + self._answered

    def left_unsaved(self) -> list[Editor]:
        """Open each episode that a crash left with unsaved edits, and return their editors."""
        sources = self.recording.stores.main.sources if self.recording else ()
        names = journalled(self._owner, sources, self.episodes) if sources else []
        for name in names:
            with suppress(HyperframeError):  # The journal is kept until the episode can be opened.
                self.editor(name)
        return self.recoverable

    @property
    def recoverable(self) -> list[Editor]:
        return [editor for editor in list(self.editors.values()) if editor.recoverable]

    def editor(self, episode: str | int | None = None) -> Editor:
        name = None
        if self.episodes:
            name = self.episodes[0] if episode is None else choose_episode(self.episodes, episode)
        if name not in self.editors and self.recording:
            if len(self.editors) == _MANY_EPISODES:
                allow_many_open_files()
            opened = self.recording.open(name or episode)
            history = EditHistory(
                opened.source, opened.edits, opened, self._owner, lambda work: self.on_disk(work)
            )
            self.editors.setdefault(name, Editor(history))
        return self.editors[name]

    def frame(self, episode: str) -> Hyperframe:
        """An episode with its edits so far, without keeping an editor for it."""
        editor = self.editors.get(episode)
        return (
            self.recording.load(episode)
            if self.recording and not editor
            else self.editors[episode].frame
        )

    def snapshots(self, current: Editor) -> dict[EditHistory, Snapshot]:
        editors = [current, *(e for e in list(self.editors.values()) if e.unsaved)]
        return {editor.history: editor.history.snapshot() for editor in editors}

    def write(
        self,
        snapshots: Mapping[EditHistory, Snapshot],
        path: PathLike | None,
        conflict: str,
        overwrite: bool = True,
    ) -> dict[EditHistory, Snapshot]:
        savers = {history.saver: history for history in snapshots if history.saver}
        asked = {saver: snapshots[history] for saver, history in savers.items()}
        written = write_edits(asked, path, conflict, overwrite)
        self._answered = False
        return {savers[saver]: snapshot for saver, snapshot in written.items()}

    def save(self, current: Editor, path: PathLike | None) -> Path:
        """Save every episode's edits in one write, as `Editor.save` does for one."""
        assert self.recording
        asked = self.snapshots(current)
        for history, written in self.write(asked, path, "raise", overwrite=False).items():
            history.note_saved(asked[history], written)
        return self.recording.stores.main.path

    def close(self, keep_journal: bool = False) -> None:
        for editor in list(self.editors.values()):
            editor.history.close(keep_journal)
