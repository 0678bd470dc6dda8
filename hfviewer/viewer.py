"""Control a window from a script: start Qt, show, wait, take a screenshot, and close."""

from __future__ import annotations

import signal
import sys
import threading
import time
from typing import Any

from PySide6.QtCore import QBuffer, QEvent, QEventLoop, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from hfcore.errors import HyperframeError, no_progress, one_of
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import resolve_time
from hfcore.readers.base import Options
from hfcore.readers.loading import REMEMBERED, as_paths
from hfcore.storage.files import PathLike, as_path, refuse_sources, write_whole
from hfcore.timing.units import Time
from hfviewer.state.heap import share_one_heap
from hfviewer.state.opening import EarlyOpening, Request, open_request
from hfviewer.window import Window

_open_windows: set[Window] = set()


def _qt_message(kind: object, context: object, text: str) -> None:
    # Without a display, Qt remarks on every resize that no window manager listens.
    if not text.startswith("This plugin does not support"):
        print(text, file=sys.stderr)


def application() -> Any:
    if QApplication.instance() is None:
        share_one_heap()
        QApplication(["hfviewer"]).setStyle("Fusion")
        qInstallMessageHandler(_qt_message)
    return QApplication.instance()


class Viewer:
    """A window that a script can control."""

    def __init__(
        self,
        request: Request | None,
        wait: bool,
        remember: bool = True,
        block: bool = False,
        early: EarlyOpening | None = None,
    ) -> None:
        """`wait` opens the recording before the window shows. `block` runs it until it closes.

        `early` is `request`, if its opening has begun already.
        """
        self._app = application()
        opened = open_request(request, no_progress, quick=False) if request and wait else None
        self._window = window = Window(remember)
        # The window outlives a script's last reference to it.
        _open_windows.add(window)
        window.closed.connect(lambda: _open_windows.discard(window))
        window.show()
        if opened:
            window.files.show_opened(opened)
        elif request:
            window.files.open(request, early)
        if block:
            self._run()

    def seek(self, time: Time) -> None:
        """Move the playhead: seconds on the recording's clock, or `"+1.5s"` from its start."""
        session = self._open().session
        session.playhead.seek(resolve_time(session.document.frame, time))

    def wait_idle(self, timeout: float = 60) -> None:
        """Run the window until every panel shows the playhead's sample and no work is left.

        It does not wait for the clocks that are measured in the background after opening.
        """
        deadline = time.monotonic() + timeout
        idle_passes = 0
        while idle_passes < 8:  # Nested layouts settle one level in each pass.
            self._app.processEvents()
            if self._window in _open_windows and self._window.session.workers.busy:
                idle_passes = 0
                if time.monotonic() > deadline:
                    raise HyperframeError(f"The window is still busy after {timeout:g} s.")
                time.sleep(0.001)
            idle_passes += 1

    def screenshot(self, path: PathLike) -> None:
        """Save the window as a PNG, once it is idle."""
        out, window = as_path(path), self._open()
        refuse_sources(out, window.session.document.frame.context.paths)
        self.wait_idle()
        buffer = QBuffer()
        window.grab().save(buffer, "JPG" if out.suffix.lower() in (".jpg", ".jpeg") else "PNG")
        write_whole(out, bytes(buffer.data().data()))

    def close(self) -> None:
        """Close without asking. Unsaved edits stay in the journal, to be offered next time."""
        if self._window in _open_windows:
            self._window.close_now(keep_journal=True)
            self._app.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def _open(self) -> Window:
        if self._window not in _open_windows:
            raise HyperframeError("This window is closed. Call hfviewer.show again.")
        return self._window

    def _run(self) -> None:
        loop, main = QEventLoop(), threading.current_thread() is threading.main_thread()
        self._window.closed.connect(loop.quit)
        before = signal.signal(signal.SIGINT, lambda *_: loop.quit()) if main else None
        try:
            with self._window.reporting_errors():
                loop.exec()
        finally:
            if main:
                signal.signal(signal.SIGINT, before)
            self.close()


def open_viewer(source: Any, block: bool, options: dict[str, Any]) -> Viewer:
    for name in options:
        one_of(
            "option", name, ["clock", "episode", "follow_links", "skip_damaged_edits", *REMEMBERED]
        )
    episode = options.pop("episode", None)
    request = None
    if isinstance(source, Hyperframe):
        request = Request(frame=source)
    elif source is not None:
        request = Request(as_paths(source), Options(**options), episode)
    return Viewer(request, wait=True, block=block)
