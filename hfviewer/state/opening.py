"""The slow part of opening a recording, which runs on a worker."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hfcore.editing.editor import Editor
from hfcore.editing.workspace import Workspace
from hfcore.errors import Progress, no_progress
from hfcore.model.channel import with_timebase
from hfcore.model.frame import Hyperframe, build
from hfcore.overview.first_screen import FirstScreen, first_screen
from hfcore.readers.base import Options
from hfcore.readers.loading import Answers, Recording, opens_slowly
from hfcore.timing.units import Time


@dataclass(frozen=True)
class Request:
    paths: Sequence[Path] = ()
    options: Options = field(default_factory=Options)
    episode: str | int | None = None
    answers: Answers = field(default_factory=dict)
    frame: Hyperframe | None = None
    demo: bool = False
    fresh: bool = False
    """The demo is to be made anew, without the edits saved in it."""
    at: Time | None = None


@dataclass(frozen=True)
class Opening:
    request: Request
    workspace: Workspace
    editor: Editor
    first_screen: FirstScreen
    provisional: bool = False
    """True while the recording is on receive times, until the capture times have been read."""


def resident(source: Hyperframe) -> Hyperframe:
    """Load a frame's timestamps into memory, so that the timeline never waits for a disk."""
    channels = {}
    for name, channel in source.channels.items():
        timebase = channel.timebase
        if timebase.placed is not None and not timebase.placed.flags.owndata:
            timebase = replace(timebase, placed=np.array(timebase.placed))
        _ = timebase.ns, timebase.gaps_ns, len(timebase) and timebase.ends
        channels[name] = with_timebase(channel, timebase)
    return build(channels, source.metadata, source.context)


def prepared(editor: Editor) -> Editor:
    """Load an editor's timestamps into memory. The window must not be showing it yet."""
    editor.history.replace_source(resident(editor.history.source))
    return editor


def open_request(request: Request, progress: Progress, quick: bool) -> Opening:
    if request.frame is not None:
        workspace, editor = Workspace.of(request.frame)
        return Opening(request, workspace, prepared(editor), first_screen(editor.frame))
    if request.demo:
        from hfcore.demo import demo_path

        request = replace(request, paths=[demo_path(progress, request.fresh)])
    provisional = quick and request.options.clock != "receive" and opens_slowly(request.paths)
    watch = [progress]
    options = replace(request.options, progress=lambda done, total: watch[0](done, total))
    if provisional:
        options = replace(options, clock="receive")
    workspace = Workspace(Recording(request.paths, options, request.answers))
    editor = workspace.editor(request.episode)
    for each in dict.fromkeys([editor, *workspace.left_unsaved()]):
        prepared(each)
    watch[0] = no_progress  # Later episodes must not report to this task.
    screen = first_screen(editor.frame)
    return Opening(request, workspace, editor, screen, provisional and not workspace.episodes)


class EarlyOpening:
    """Opens a recording on a thread of its own, while Qt loads and the window is built."""

    def __init__(self, request: Request) -> None:
        self._progress: Progress = no_progress
        self._outcome: Future[Opening] = Future()
        threading.Thread(None, self._open, "hfviewer-open", [request], daemon=True).start()

    def _open(self, request: Request) -> None:
        try:
            opening = open_request(request, lambda *done: self._progress(*done), quick=True)
            self._outcome.set_result(opening)
        except BaseException as error:
            self._outcome.set_exception(error)

    def finish(self, progress: Progress) -> Opening:
        """Wait for the recording, and report the rest of the work to `progress`."""
        self._progress = progress
        try:
            return self._outcome.result()
        finally:
            del self._outcome  # The command's caller must not keep the recording alive.


def with_capture_times(request: Request, progress: Progress) -> Hyperframe:
    recording = Recording(
        request.paths, replace(request.options, progress=progress), request.answers
    )
    return resident(recording.open(request.episode, editing=False).source)
