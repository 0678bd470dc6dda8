"""Going through a dataset's episodes, and keeping, rejecting and trimming them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from hfcore.editing.editor import Editor
from hfcore.errors import Progress
from hfcore.timing.units import counted
from hfviewer.commands import Commands
from hfviewer.state.episodes import Entry
from hfviewer.state.session import Session

if TYPE_CHECKING:
    from hfcore.batch.trimming import Episode

    Opened = tuple[list[Editor], dict[Episode, str]]


class EpisodeCommands(Commands):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window, session)
        self._episodes = session.episodes
        self._to_play: str | None = None
        """The episode that playback is running on into."""
        self.playhead.ended.connect(self._play_next)
        self.document.opened.connect(self._opened)

    def _open(self, name: str | None) -> None:
        if name is not None:
            self.session.episode_wanted.emit(name)

    def do_previous_episode(self) -> None:
        self._open(self._episodes.neighbour(-1))

    def do_next_episode(self) -> None:
        self._open(self._episodes.neighbour(1))

    def do_select_episodes(self) -> None:
        self._episodes.select(self._episodes.listed)

    def do_play_on(self) -> None:
        self.playhead.set_play_on(not self.playhead.play_on)

    def _play_next(self) -> None:
        selected = self._episodes.selected

        def is_played(entry: Entry) -> bool:
            return not entry.problem and (len(selected) < 2 or entry.name in selected)

        if self.playhead.play_on:
            self._to_play = self._episodes.neighbour(1, is_played)
            self._open(self._to_play)

    def _opened(self) -> None:
        wanted = self._to_play
        self._to_play = None
        if wanted is not None and wanted == self._episodes.current:
            self.playhead.play(True)

    def do_keep_episode(self) -> None:
        self._set_kept(True)

    def do_reject_episode(self) -> None:
        self._set_kept(False)

    def _set_kept(self, kept: bool) -> None:
        from hfcore.batch.trimming import open_editors, set_all_kept

        names, workspace = self._episodes.targets, self.document.workspace
        if names == [self._episodes.current]:
            # The verdict may move this episode in the table, or take it off the list.
            following = self._episodes.neighbour(1)
            # As a joint step, it can be undone from the episode that opens next.
            set_all_kept(workspace, [self.document.editor], kept)
            self.document.changed.emit()
            if self.playhead.playing and self.playhead.play_on:
                self._to_play = following
            self._open(following)
            return

        def change(editors: list[Editor]) -> str:
            set_all_kept(workspace, editors, kept)
            return f"{'Kept' if kept else 'Rejected'} {counted(len(editors), 'episode')}."

        self._change_together(partial(open_editors, workspace, names), change)

    def do_trim_all(self) -> None:
        from hfviewer.dialogs.trim_idle import TrimDialog

        self.playhead.play(False)
        TrimDialog(self.window, self.session).open()

    def do_untrim(self) -> None:
        from hfcore.batch.trimming import all_episodes, open_trimmed, untrim

        workspace = self.document.workspace
        several = len(self._episodes.selected) > 1
        names = self._episodes.targets if several else all_episodes(workspace)

        def change(editors: list[Editor]) -> str:
            count = untrim(workspace, editors)
            where = f" of {counted(count, 'episode')}" if workspace.episodes else ""
            return f"Removed the idle trims{where}." if count else "There are no idle trims."

        self._change_together(partial(open_trimmed, workspace, names), change)

    def _change_together(
        self, open_editors: Callable[[Progress], Opened], change: Callable[[list[Editor]], str]
    ) -> None:
        """Open editors on a worker, then change them and say what `change` returns."""
        from hfcore.batch.trimming import unreadable_text

        workspace = self.document.workspace

        def done(opened: Opened) -> None:
            if workspace is self.document.workspace:
                editors, unreadable = opened
                sentence = change(editors)
                self.document.changed.emit()
                self.session.said.emit(sentence + unreadable_text(unreadable))

        self.workers.task("Opening the episodes", open_editors, done, tied=False)
