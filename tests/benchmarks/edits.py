"""The cost of one edit among many. The baseline is the same edit among a tenth as many."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import hfcore as hf
from benchmarks.measure import at_most, in_turn, verdict
from benchmarks.window import opened, settle

FRAMES = 18_000
LIMIT_MS = 33


def add_range(kind):
    def add(editor, number, count):
        start, stop = (number + 0.1) * 590 / count, (number + 0.6) * 590 / count
        if kind == "exclusions":
            editor.exclude(start, stop)
        else:
            editor.add_label(start, None if kind == "instants" else stop, f"label {number % 5}")

    return add


def add_keyframe(editor, number, count):
    track = 1 if editor.history.edits.tracks else editor.add_track("camera", "car")
    editor.set_box(track, int(number * (FRAMES - 1) / count), (1, 1, 3 + number % 7 / 10, 3))


WORK = {kind: (add_range(kind), 10_000) for kind in ("labels", "instants", "exclusions")}
WORK["keyframes"] = (add_keyframe, 3_000)


def edited(folder, add, count):
    """A recording with `count` edits, and the seconds that a script took for each."""
    path = Path(folder, f"{count}.hframe")
    channels = {
        "camera": hf.Channel(np.zeros((FRAMES, 8, 8, 3), "u1"), np.arange(FRAMES) / 30),
        "imu": hf.Channel(np.zeros((60_000, 3)), np.arange(60_000) / 100),
    }
    hf.save(hf.Hyperframe(channels), path)
    with hf.edit(path) as editor:
        start = time.process_time()
        for number in range(count):
            add(editor, number, count)
        each = (time.process_time() - start) / count
        editor.save()
    return path, each


def on_the_ui_thread(path, add, count):
    """The median CPU time of an edit and its repaint, with the list of annotations showing."""
    ui = opened(path)
    ui.window.inspector.setCurrentIndex(2)
    assert ui.window.annotate.isVisible()
    times = []
    for number in range(15):
        settle(ui)
        start = time.thread_time()
        with ui.document.editing("Edit") as editor:
            add(editor, number * count // 16 + 0.5, count)
        settle(ui)
        times.append(time.thread_time() - start)
    ui.viewer.close()
    return statistics.median(times)


def edits(data):
    for kind, (add, count) in WORK.items():
        with tempfile.TemporaryDirectory(dir=data) as folder:
            runs = [(n, *edited(folder, add, n)) for n in (count, count // 10)]
            many, few = (on_the_ui_thread(path, add, n) * 1e3 for n, path, _ in runs)
        measured = f"{many:.0f} ms against {few:.0f} ms: {many / few:.1f}×"
        work = f"an edit among {count:,} {kind} on the UI thread, against among {count // 10:,}"
        yield verdict(work, measured, f"≤ {LIMIT_MS} ms", many <= LIMIT_MS)
        many, few = (each * 1e3 for *_, each in runs)
        measured = f"{many:.2f} ms against {few:.2f} ms: {many / few:.1f}×"
        yield verdict("the same from a script", measured, "≤ 2×", many <= 2 * few)


def saves(data):
    add, count = WORK["labels"]
    with tempfile.TemporaryDirectory(dir=data) as folder:
        editors = [hf.edit(edited(folder, add, n)[0]) for n in (count, count // 10)]

        def save(editor):
            return lambda: (editor.add_label(1, 2, "more"), editor.save())

        times = in_turn(*map(save, editors), 15)
        for editor in editors:
            editor.close()
    yield at_most("saving a label into a `.hframe` with 10,000, against 1,000", *times, 2)


ROWS = {"edits": edits, "saves": saves}
