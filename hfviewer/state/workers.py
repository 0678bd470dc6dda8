"""Background work. Results come back on the UI thread, which never waits for any."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import _register_atexit  # type: ignore[attr-defined]
from typing import Any

from PySide6.QtCore import QObject, Qt, QThread, QTimer, Signal

from hfcore.errors import CancelledError, HyperframeError, Progress

_HEAD_START = 0.25
Work = Callable[[], Any]
Done = Callable[[Any], object]
Failed = Callable[[HyperframeError], object]
_NICENESS = 5
"""Not the lowest priority: a starved thread that holds Python's lock would freeze the window."""

_exiting = threading.Event()
# Python joins the workers before it runs `atexit` handlers, so a script that leaves its window open
# would wait for work that nobody asked for. Only this hook of `threading` runs earlier.
_register_atexit(_exiting.set)


def _lower_priority() -> None:
    if sys.platform == "linux":
        os.nice(_NICENESS)  # It applies to this thread only. Qt's priorities have no effect here.
    else:
        QThread.currentThread().setPriority(QThread.Priority.LowPriority)


@dataclass(eq=False)
class Task:
    """Long work with a progress bar and Cancel."""

    title: str
    tied: bool
    """Whether the task belongs to the recording on screen, and is cancelled when that closes."""
    writes: bool = False
    """Whether the task writes a file, which quitting would abandon."""
    done: int = 0
    total: int = 0
    cancelled: threading.Event = field(default_factory=threading.Event)

    def progress(self, done: int, total: int) -> None:
        self.done, self.total = done, total
        if self.cancelled.is_set() or _exiting.is_set():
            raise CancelledError("Cancelled.")


class Workers(QObject):
    failed = Signal(object)
    """An expected failure that nobody handled."""
    tasks_changed = Signal()
    _finished = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.quick = ThreadPoolExecutor(6, "hfviewer-read")
        self._long = ThreadPoolExecutor(4, "hfviewer-task")
        # One thread, so that journal lines and saves reach the disk in their order.
        self._disk = ThreadPoolExecutor(1, "hfviewer-disk")
        self._idle = ThreadPoolExecutor(1, "hfviewer-idle", _lower_priority)
        self._background: list[Task] = []
        self._running = 0
        self.unwatched = 0
        self._stopped = False
        self.epoch = 0
        """Counts the recordings shown. Results requested in an earlier epoch are discarded."""
        self.image_shown = threading.Event()
        """After opening, other work waits briefly for this, so that the first image appears sooner.
        """
        self.image_shown.set()
        self.tasks: list[Task] = []
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._spaced: deque[Callable[[], None]] = deque()
        self._next_pass = QTimer(self, singleShot=True, interval=0)
        self._next_pass.timeout.connect(self._deliver_one_spaced)

    @property
    def busy(self) -> bool:
        return self._running > self.unwatched

    def _deliver(self, finish: Callable[[], None]) -> None:
        self._running -= 1
        if not self._stopped:
            finish()

    def deliver_spaced(self, finish: Callable[[], None]) -> None:
        """Call one of these in each pass of the event loop, so that input is handled in between."""
        self._running += 1
        self._spaced.append(finish)
        self._next_pass.start()

    def _deliver_one_spaced(self) -> None:
        finish = self._spaced.popleft()
        if self._spaced:
            self._next_pass.start()
        self._deliver(finish)

    def submit(
        self, pool: ThreadPoolExecutor, work: Work, finish: Callable[[Any, Exception | None], None]
    ) -> None:
        def run() -> None:
            try:
                result = work()
                error = None
            except Exception as raised:
                result = None
                error = raised
            if not self._stopped:
                self._finished.emit(lambda: finish(result, error))

        if not self._stopped:
            self._running += 1
            pool.submit(run)

    def settle(
        self, result: Any, error: Exception | None, done: Done | None, failed: Failed | None
    ) -> None:
        if error is None:
            if done:
                done(result)
        elif not isinstance(error, HyperframeError):
            raise error
        elif not isinstance(error, CancelledError):
            (failed or self.failed.emit)(error)

    def on_disk(self, work: Work, done: Done | None = None, failed: Failed | None = None) -> None:
        self.submit(self._disk, work, lambda r, e: self.settle(r, e, done, failed))

    def task(
        self,
        title: str,
        work: Callable[[Progress], Any],
        done: Done,
        failed: Failed | None = None,
        tied: bool = True,
    ) -> Task:
        task = Task(title, tied)

        def finish(result: Any, error: Exception | None) -> None:
            self.tasks.remove(task)
            self.tasks_changed.emit()
            if not task.cancelled.is_set():
                self.settle(result, error, done, failed)

        self.tasks.append(task)
        self.submit(self._long, lambda: work(task.progress), finish)
        self.tasks_changed.emit()
        return task

    def background_task(self, work: Callable[[Progress], Any], done: Done, failed: Failed) -> Task:
        """Low-priority work on the recording. It has no progress bar, and nobody waits for it."""
        task = Task("", tied=True)

        def finish(result: Any, error: Exception | None) -> None:
            self._background.remove(task)
            self.unwatched -= 1
            if not task.cancelled.is_set():
                self.settle(result, error, done, failed)

        self._background.append(task)
        self.unwatched += 1
        self.submit(self._idle, lambda: work(task.progress), finish)
        return task

    def next_epoch(self) -> None:
        self.epoch += 1
        for task in self.tasks + self._background:
            if task.tied:
                task.cancelled.set()

    def stop(self) -> None:
        """Finish pending writes to disk, and cancel all other work."""
        self._stopped = True
        for task in self.tasks + self._background:
            task.cancelled.set()
        self._disk.shutdown()
        for pool in (self.quick, self._long, self._idle):
            pool.shutdown(cancel_futures=True)


class LatestRequest:
    """Runs one request at a time and queues only the latest, so a drag never starves a view."""

    def __init__(
        self,
        workers: Workers,
        done: Done,
        failed: Failed | None = None,
        background: bool = False,
        urgent: bool = False,
        slow_to_show: bool = False,
    ) -> None:
        self._workers = workers
        self._done = done
        self._failed = failed
        self._urgent = urgent
        self._slow_to_show = slow_to_show
        self._background = background
        """Nobody waits for a background request, so it does not count towards `Workers.busy`."""
        self._waiting: tuple[Work, int] | None = None
        self._running = self._closed = False

    @property
    def running(self) -> bool:
        return self._running

    def ask(self, work: Work) -> None:
        self._waiting = (work, self._workers.epoch)
        self._start()

    def close(self) -> None:
        self._closed, self._waiting = True, None

    def _start(self) -> None:
        if self._running or self._waiting is None or self._closed:
            return
        (work, epoch) = self._waiting
        self._waiting = None
        self._running = True

        def finish(result: Any, error: Exception | None) -> None:
            self._running = False
            self._workers.unwatched -= self._background
            self._start()
            if not self._closed and epoch == self._workers.epoch:
                self._workers.settle(result, error, self._done, self._failed)

        self._workers.unwatched += self._background
        shown = self._workers.image_shown

        def in_turn() -> Any:
            if not self._urgent and not shown.wait(_HEAD_START):
                shown.set()
            return work()

        def finish_spaced(result: Any, error: Exception | None) -> None:
            self._workers.deliver_spaced(lambda: finish(result, error))

        ending = finish_spaced if self._slow_to_show else finish
        self._workers.submit(self._workers.quick, in_turn, ending)
