"""Opening recordings and their episodes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtWidgets import QWidget

from hfcore.editing.editor import Editor
from hfcore.errors import HyperframeError, Progress, UndecidedError
from hfcore.identity.findings import DAMAGED_EDITS
from hfcore.model.combine import shifts_to_line_up
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import resolve_time
from hfcore.readers.loading import time_choices
from hfcore.storage.files import as_path
from hfviewer.commands import Commands
from hfviewer.commands.saving import Saving
from hfviewer.dialogs.questions import ask_options
from hfviewer.dialogs.start import recent_folder
from hfviewer.state.opening import (
    EarlyOpening,
    Opening,
    Request,
    open_request,
    prepared,
    with_capture_times,
)
from hfviewer.state.session import Session
from hfviewer.state.workers import Task
from hfviewer.widgets.flags import without_flags
from hfviewer.widgets.prompts import Prompt, ask_path, ask_text, tell

_RECENT = 10


class Files(Commands):
    def __init__(self, window: QWidget, session: Session, saving: Saving) -> None:
        super().__init__(window, session)
        self._saving = saving
        self._opening: Task | None = None
        session.episode_wanted.connect(self.open_episode)
        session.paths_wanted.connect(lambda paths: self.open(Request(paths)))

    @property
    def _folder(self) -> object:
        return recent_folder(self.session)

    def open_paths(self, paths: list[Path]) -> None:
        self._leave_for(Request(list(map(as_path, paths))))

    def _leave_for(self, request: Request) -> None:
        self._saving.before_leaving(lambda: self.open(request))

    def _reopen(self, request: Request) -> None:
        """Reopen the recording.

        The readers' answers carry over, so only other edits need saving.
        """
        self._saving.before_leaving(lambda: self.open(request), answers_too=False)

    def do_open(self) -> None:
        ask_path(self.window, "Open one or more files", "files", self.open_paths, self._folder)

    def do_open_folder(self) -> None:
        ask_path(self.window, "Open a folder", "folder", self.open_paths, self._folder)

    def do_demo(self) -> None:
        self._leave_for(Request(demo=True))

    def do_fresh_demo(self) -> None:
        def reset() -> None:
            leave = self.open if self.document.request.demo else self._leave_for
            leave(Request(demo=True, fresh=True))

        text = "The edits that were made to it are lost."
        Prompt(self.window, "Reset the demo?", text, {"Reset it": reset, "Cancel": None})

    def do_close(self) -> None:
        self._saving.before_leaving(lambda: self.document.adopt(None))

    def _current_request(self, **changes: Any) -> Request:
        """The request that opens the current recording again, with `changes`."""
        context = self.document.frame.context
        same: dict[str, Any] = {
            "paths": context.paths,
            "episode": context.episode,
            "frame": None,
            "demo": False,
            "at": None,
        }
        return replace(self.document.request, **(same | changes))

    def add_sources(self, paths: list[Path]) -> None:
        self._reopen(self._current_request(paths=[*self.document.frame.context.paths, *paths]))

    def do_add_source(self) -> None:
        ask_path(self.window, "Add a source", "files", self.add_sources, self._folder)

    def do_add_folder(self) -> None:
        ask_path(self.window, "Add a folder as a source", "folder", self.add_sources, self._folder)

    def do_reader_options(self) -> None:
        def ask(name: str) -> None:
            request = self._current_request()
            known = dict(self.document.editor.history.answers.get(name, {}))
            source = next((path for path in request.paths if path.name == name), None)

            def show(columns: UndecidedError | None) -> None:
                def reopen(given: dict[str, Any]) -> None:
                    self._reopen(_answered(request, name, given))

                ask_options(self.window, name, known, columns, reopen, asked=False)

            if source:
                self.workers.task(
                    f"Reading {name}", lambda _: time_choices(source, request.options), show
                )

        names = [path.name for path in self.document.frame.context.paths]
        if len(names) == 1:
            ask(names[0])
        else:
            ask_text(self.window, "Reader options", "For which source?", ask, names, names[-1])

    def open(self, request: Request, early: EarlyOpening | None = None) -> None:
        """Open a recording. The current one stays on screen until the new one has opened."""
        before = (self.document.workspace, self.document.edits)

        def done(opening: Opening) -> None:
            if (self.document.workspace, self.document.edits) == before:
                self.show_opened(opening)
            else:
                self._saving.before_leaving(lambda: self.show_opened(opening))

        def failed(error: HyperframeError) -> None:
            if isinstance(error, UndecidedError):
                known = dict(request.answers.get(error.source, {}))
                ask_options(
                    self.window,
                    error.source,
                    known,
                    error,
                    lambda given: self.open(_answered(request, error.source, known | given)),
                )
            elif error.code == DAMAGED_EDITS:
                without = replace(
                    request, options=replace(request.options, skip_damaged_edits=True)
                )
                answers = {"Open without them": lambda: self.open(without), "Cancel": None}
                text = f"{without_flags(error)}\nThe damaged file is kept."
                Prompt(self.window, "The edits are damaged", text, answers)
            else:
                tell(self.window, "The recording could not be opened", error)

        if self._opening:
            self._opening.cancelled.set()
        title = "Preparing the demo" if request.demo else f"Opening {request.paths[0].name}"
        self._opening = self.workers.task(
            title,
            early.finish if early else partial(open_request, request, quick=True),
            done,
            failed,
            tied=False,
        )

    def show_opened(self, opening: Opening) -> None:
        request = opening.request
        self.document.adopt(opening)
        if request.paths and not request.demo:
            paths, recent = list(map(str, request.paths)), self.session.preferences.get("recent")
            self.session.preferences.set(
                "recent", [paths, *(r for r in recent if r != paths)][:_RECENT]
            )
        if request.at is not None:
            self.playhead.seek(resolve_time(self.document.frame, request.at))
        if opening.provisional:
            self.workers.task(
                "Reading capture times",
                lambda progress: with_capture_times(request, progress),
                self._switch_clock,
            )
        if not self.session.interactive:
            return
        self._saving.offer_recovery()
        apart = (
            shifts_to_line_up(self.document.frame)
            if len(self.document.frame.context.paths) > 1
            else {}
        )
        if apart and not opening.provisional:
            text = f"{', '.join(list(apart)[:4])} and the rest have no time in common, "
            text += "so they are on separate clocks. "
            text += "Lining up their starts is a first guess, which the Sync tab can refine."
            Prompt(
                self.window,
                "The sources do not overlap",
                text,
                {
                    "Line up the starts": lambda: self.session.commands.run("line_up"),
                    "Leave them": None,
                },
            )

    def _switch_clock(self, source: Hyperframe) -> None:
        """Switch to the recording on capture times, keeping the same sample on screen."""
        name, playing, chosen = self.playhead.step_by, self.playhead.playing, self.selection.now
        row = self.playhead.row_of(name)
        position = (
            None if row is None else self.document.frame.channels[name].timebase.positions[row]
        )
        self.document.show(self.document.editor, source)
        if position is not None and name in source.channels:
            self.playhead.seek_sample(
                name, int(source.channels[name].timebase.rows_of(np.array([position]))[0])
            )
        self.selection.set(**vars(replace(chosen, range_ns=None, mark_ns=None, sync_marks=())))
        self.playhead.play(playing, self.playhead.backwards)
        self.session.said.emit("Now on capture times.")

    def open_episode(self, name: str) -> None:
        workspace, current = self.document.workspace, self.document.editor

        def work(progress: Progress) -> Editor:
            known = name in workspace.editors
            return workspace.editor(name) if known else prepared(workspace.editor(name))

        if name != current.history.episode:
            self.workers.task(f"Opening {name}", work, self.document.show)


def _answered(request: Request, source: str, given: dict[str, Any]) -> Request:
    return replace(request, answers={**request.answers, source: given})
