"""Garbage collection on the UI thread alone: a worker must never destroy a Qt object."""

from __future__ import annotations

import gc
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QPixmapCache

from hfviewer.state.heap import return_freed_memory


def _release() -> None:
    gc.collect()
    QPixmapCache.clear()
    return_freed_memory()


class Collector(QObject):
    _windows = 0
    _was_enabled = True

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        if not Collector._windows:
            Collector._was_enabled = gc.isenabled()
            gc.disable()
        Collector._windows += 1
        self._timer = QTimer(self, interval=250)
        self._timer.timeout.connect(self._collect)
        self._timer.start()

    def _collect(self) -> None:
        """Collect the young generations only.

        A full pass stalls the UI, so `collect_all` does it.
        """
        young, middle, _ = gc.get_count()
        if young > 700:
            gc.collect(int(middle > 10))

    def collect_all(self, not_now: Callable[[], bool]) -> None:
        """Schedule a full collection, so that a closed recording releases its files and memory."""
        QTimer.singleShot(
            2000, self, lambda: self.collect_all(not_now) if not_now() else _release()
        )

    def stop(self) -> None:
        self._timer.stop()
        Collector._windows -= 1
        if not Collector._windows and Collector._was_enabled:
            gc.enable()
