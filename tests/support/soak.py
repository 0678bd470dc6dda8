"""Random actions on the real window, with recordings opened and closed along the way."""

import gc
import random
import threading

import h5py
import numpy as np
from PySide6.QtCore import QEvent, QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu, QPushButton, QTabBar, QWidget

import hfcore as hf
from hfviewer.widgets.chart import Chart
from hfviewer.widgets.fields import Choice
from hfviewer.widgets.prompts import Prompt
from support.curved_drive import curved_drive, in_scan
from support.driver import CTRL, LEFT, MIDDLE, PLAIN, SHIFT, small_rig
from support.drives import write_kitti
from support.moving_squares import find_squares, saved_clip

LEFT_OUT = {"quit", "demo", "fresh_demo"}


def write_recordings(folder):
    hf.save(small_rig(), folder / "rig.hframe")
    with h5py.File(folder / "demos.hdf5", "w") as file:
        for n in range(3):
            file[f"data/demo_{n}/actions"] = np.sin(np.arange(20.0 + n))[:, None] * [1, 2]
            file[f"data/demo_{n}/obs/camera"] = np.full((20 + n, 32, 32, 3), 40 * n, np.uint8)
    hf.save(curved_drive(), folder / "drive.hframe")
    with hf.edit(folder / "drive.hframe") as editor:
        editor.set_cuboid(editor.add_track("lidar", "car"), 0, in_scan(0))
        editor.save()
    with hf.edit(saved_clip(folder)) as editor:
        editor.detect("camera", find_squares)
        editor.set_attribute(1, "door", "open", sample=7)
        editor.save()
    own = [folder / name for name in ("rig.hframe", "demos.hdf5", "drive.hframe", "clip.hframe")]
    return [*own, write_kitti(folder / "day")]


def answer_dialogs(ui, rng):
    for menu in ui.window.findChildren(QMenu):
        menu.close()
    while dialog := ui.dialog:
        if isinstance(dialog, QFileDialog) or not isinstance(dialog, Prompt):
            dialog.reject()
        else:
            for field in dialog.findChildren(Choice):
                field.setEditText(rng.choice(["car", "<b>", "12", "行人", ""]))
            rng.choice(list(dialog.buttons.values())).click()


def view_of(panel, rng):
    return rng.choice(list(panel.views.values())) if panel.spec.type == "cuboid" else panel.view


def one_action(ui, rng, recordings):
    roll, panels = rng.random(), list(ui.window.area.panels.values())
    if roll < 0.012 or not ui.document.is_open:
        ui.window.files.open_paths([rng.choice(recordings)])
        answer_dialogs(ui, rng)
        ui.wait_unless_playing()
    elif roll < 0.5:
        actions = ui.window.actions_by_name
        name = rng.choice([n for n in actions if actions[n].isEnabled() and n not in LEFT_OUT])
        slow = name in ("close", "light", "reset_layout", "reset_settings")
        actions["box_tool" if slow and rng.random() < 0.7 else name].trigger()
    elif roll < 0.88:
        views = [view_of(panel, rng) for panel in panels[:1] + panels]
        widget = rng.choice([ui.timeline, *views])
        start, stop = (
            QPoint(rng.randint(0, widget.width()), rng.randint(0, widget.height())) for _ in "ab"
        )
        button, keys = rng.choice([LEFT] * 5 + [MIDDLE]), rng.choice([PLAIN] * 4 + [SHIFT, CTRL])
        QTest.mousePress(widget, button, keys, start)
        QTest.mouseMove(widget, stop)
        QTest.mouseRelease(widget, button, keys, stop)
    elif roll < 0.91:
        ui.wheel(ui.timeline, QPoint(400, 40), rng.randint(-6, 6), CTRL)
    elif roll < 0.94:
        ui.window.inspector.setCurrentIndex(rng.randrange(4))
    elif roll < 0.955:
        tab = ui.window.sync
        buttons = [each for each in tab.findChildren(QPushButton) if each.isVisible()]
        widget = rng.choice([*buttons, tab.sensors.list.viewport(), tab.details.fit])
        QTest.mouseClick(widget, LEFT)
    elif roll < 0.98:
        ui.window.align.slider.setValue(rng.randrange(202))
    else:
        ui.window.area.toggle(rng.choice(list(ui.document.sensors)))


def soak(ui, recordings, actions, seed):
    """Afterwards no recording is open. Returns how many widgets and threads are alive then."""
    rng = random.Random(seed)
    for _ in range(actions):
        one_action(ui, rng, recordings)
        # Mostly without waiting, so that results arrive after the state has moved on.
        if rng.random() < 0.2:
            ui.wait_unless_playing()
        QApplication.processEvents()
        answer_dialogs(ui, rng)
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    ui.playhead.play(False)
    ui.wait()
    while ui.dialog:
        ui.dialog.reject()
    ui.document.adopt(None)
    ui.wait()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    # Each chart makes its one view when it is first shown, which may be at any time.
    views = [chart.view for chart in ui.window.findChildren(Chart) if chart.view]
    # Qt keeps the tab bars of docks for reuse, as many as were ever shown at once.
    reused = [*views, *ui.window.area.findChildren(QTabBar)]
    in_reused = sum(1 + len(widget.findChildren(QWidget)) for widget in reused)
    return len(QApplication.allWidgets()) - in_reused, threading.active_count()
