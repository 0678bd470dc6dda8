"""Video that is read backwards, and folders of many images."""

import os
import random
import statistics
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from unittest.mock import patch

import numpy as np

import hfcore as hf
from benchmarks import media_files
from benchmarks.measure import peak_private_mb, python, seconds, verdict
from benchmarks.window import FIRST_IMAGE, opened

LOAD = "import sys, hfcore as hf; hf.load(sys.argv[1])"
KEY_REPEAT_S = 1 / 30
LOOK_S = 1.0
"""How long someone looks at an image before going back from it."""


def seek_and_decode(path, index):
    """The baseline: PyAV seeks to the keyframe and decodes up to the frame."""
    import av

    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        stream.thread_type = "AUTO"
        pts = stream.start_time + round(index / stream.average_rate / stream.time_base)
        container.seek(pts, stream=stream)
        return next(f for f in container.decode(stream) if f.pts >= pts).to_ndarray(format="rgb24")


class Screen:
    """Notes when each row of each camera is first painted."""

    def __init__(self, source):
        from hfviewer.panels.image.view import ImageView

        self.painted, paint = {}, ImageView.paintEvent

        def paint_and_note(view, event):
            paint(view, event)
            self.painted.setdefault((view._name, view.tool.row), time.perf_counter())

        ImageView.paintEvent = paint_and_note
        self.ui = opened(source, measuring=False)
        self.cameras = list(self.ui.document.sensors)

    def run(self, duration_s, until=lambda: False):
        from PySide6.QtCore import QEventLoop, QTimer
        from PySide6.QtWidgets import QApplication

        deadline, tick = time.perf_counter() + duration_s, QTimer(interval=2)
        tick.start()
        while time.perf_counter() < deadline and not until():
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)

    def time_to_show(self, row, request):
        self.painted.clear()
        start = time.perf_counter()
        request()
        self.run(60, lambda: all((camera, row) in self.painted for camera in self.cameras))
        return max(self.painted[camera, row] for camera in self.cameras) - start

    def seek(self, row):
        return self.time_to_show(row, partial(self.ui.playhead.seek_sample, self.cameras[0], row))

    def step_back_to(self, row):
        return self.time_to_show(row, self.ui.window.actions_by_name["previous"].trigger)

    def hold_left(self, start, stop):
        self.seek(start)
        self.run(LOOK_S)
        waits = []
        for row in range(start - 1, stop, -1):
            waits.append(self.step_back_to(row))
            self.run(KEY_REPEAT_S - waits[-1])
        return waits

    def play_backwards(self, start, stop):
        """The times between new images, and the images shown in a second."""
        self.seek(start)
        self.run(LOOK_S)
        self.painted.clear()
        began, playhead = time.perf_counter(), self.ui.playhead
        playhead.play(True, backwards=True)
        self.run(60, lambda: playhead.row_of(self.cameras[0]) <= stop)
        playhead.play(False)
        times = [began, *self.painted.values(), time.perf_counter()]
        return [b - a for a, b in pairwise(times)], len(self.painted) / (times[-1] - began)


def spread(waits):
    return f"median {statistics.median(waits) * 1e3:.0f} ms, worst {max(waits) * 1e3:.0f} ms"


def backwards(data):
    path, lines = media_files.long_gop_video(data), []
    # The baseline runs first, so that its memory is not counted.
    each_row = [seconds(partial(seek_and_decode, path, row)) for row in range(749, 499, -31)]
    last_image = seek_and_decode(path, 201)
    screen = Screen(path)

    def work():
        waits = screen.hold_left(990, 200)
        shown = screen.ui.panel(screen.cameras[0]).shown
        assert np.array_equal(shown.image, last_image)
        name = "790 steps back in 1080p H.264 at 30 a second, against PyAV seeking to each frame"
        measured = f"{spread(waits)}; against {spread(each_row)}"
        lines.append(verdict(name, measured, "≤ 100 ms", max(waits) <= 0.1))
        gaps, rate = screen.play_backwards(990, 200)
        measured = f"{rate:.1f} images a second; between them {spread(gaps)}"
        lines.append(
            verdict("playing that backwards at 1×", measured, "≤ 100 ms", max(gaps) <= 0.1)
        )

    peak = peak_private_mb(work)
    yield from lines
    yield verdict("private memory meanwhile", f"{peak:.0f} MB", "≤ 1,000 MB", peak <= 1000)
    # A seek leaves the frames before its own in the cache, unless it lands on a keyframe.
    for name, rows, look_s in (
        ("at once after a random seek", random.Random(0).sample(range(1, 1000), 12), 0),
        (f"{LOOK_S:g} s after a seek to a keyframe", (750, 250, 500), LOOK_S),
        ("at once after a seek to a keyframe", (750, 250, 500), 0),
    ):
        waits, plain = [], []
        for row in rows:
            screen.seek(row)
            screen.run(look_s)
            waits.append(screen.step_back_to(row - 1))
            screen.seek(0)
            plain.append(seconds(partial(seek_and_decode, path, row - 1)))
        measured = f"{spread(waits)}; against {spread(plain)}"
        yield verdict(f"a step back {name}", measured, "≤ 100 ms", max(waits) <= 0.1)
    screen.ui.viewer.close()


def list_and_stat(folder):
    with os.scandir(folder) as entries:
        return [entry.stat() for entry in entries]


def first_open(code, folder):
    """Seconds in a new process, with its imports, and with nothing that an earlier one cached."""
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, HFVIEWER_HOME=home):
        return seconds(partial(python, code, folder))


def open_times(code, folder, repeats):
    pairs = [
        (first_open(code, folder), seconds(partial(list_and_stat, folder))) for _ in range(repeats)
    ]
    ours, plain = map(statistics.median, zip(*pairs, strict=True))
    return ours, f"{ours:.2f} s against {plain:.2f} s: {ours / plain:.1f}×"


@contextmanager
def saved_boxes(folder):
    with hf.edit(folder) as editor:
        for row in range(0, 50_000, 50):
            editor.set_box(editor.add_track(folder.name, "car"), row, [4, 4, 20, 20])
        sidecar = editor.save()
    try:
        yield
    finally:
        sidecar.unlink()


def folder(data):
    def rows(path, what):
        for name, code in (("hf.load", LOAD), ("the window's first image", FIRST_IMAGE)):
            ours, measured = open_times(code, path, 3)
            work = f"{name} of 50,000 images {what}, against listing and a stat of each"
            yield verdict(work, measured, "≤ 2 s", ours <= 2)

    for names in ("counters", "timestamps"):
        path = media_files.image_folder(data, 50_000, names)
        yield from rows(path, f"named by {names}")
    with saved_boxes(path):
        yield from rows(path, "with 1,000 saved boxes")


def large_folder(data):
    paths = [media_files.image_folder(data, count, "timestamps") for count in (50_000, 500_000)]
    for name, code in (("hf.load", LOAD), ("the window's first image", FIRST_IMAGE)):
        (small, _), (large, measured) = (open_times(code, path, 3) for path in paths)
        measured += f"; {large / small:.1f} times as long as 50,000"
        yield verdict(f"{name} of 500,000 images", measured, "≤ 10 times", large <= 10 * small)


ROWS = {row.__name__: row for row in (backwards, folder, large_folder)}
