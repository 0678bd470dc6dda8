"""Finds clipped widgets, in every tab, panel and dialog of a window of 1280 by 720.

`PYTHONPATH=tests python -m support.clipping THEME [FOLDER]` prints them, and saves what it saw.
"""

import os
import sys
import tempfile
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

from PySide6.QtCore import QSize
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QDockWidget,
    QLabel,
    QLayout,
    QLineEdit,
    QScrollArea,
    QTabBar,
    QToolButton,
    QWidget,
)

from hfviewer.dialogs.questions import report_error
from hfviewer.panels.registry import PANEL_TYPES
from hfviewer.widgets.basic import Elided, MenuLabel
from support.driver import Driver
from support.scenes import Scene
from support.soak_recordings import write_recordings

SCREEN = QSize(1280, 720)
_TITLE_BAR = 30
_COMBO_FRAME = 38
"""A combo box's padding and arrow, as in the style sheet."""
_FIELD_FRAME = 18


def _text(widget):
    if isinstance(widget, QComboBox):
        return widget.currentText()
    if isinstance(widget, QLineEdit):
        return widget.placeholderText()
    return widget.text() if isinstance(widget, QLabel | QAbstractButton) else ""


def _cuts_its_text(widget):
    """Widgets that elide their text, or scroll it, do so on purpose."""
    width = widget.fontMetrics().horizontalAdvance(_text(widget))
    if isinstance(widget, Elided | MenuLabel) or not width:
        return False
    if isinstance(widget, QComboBox):
        return not widget.isEditable() and width + _COMBO_FRAME > widget.width()
    if isinstance(widget, QLineEdit):
        return width + _FIELD_FRAME > widget.width()
    if isinstance(widget, QLabel) and widget.wordWrap():
        return widget.heightForWidth(widget.width()) > widget.height()
    if isinstance(widget, QToolButton) and widget.icon().isNull():
        return width + 6 > widget.width()  # Its size hint has room to spare.
    hint = widget.sizeHint()
    return hint.width() > widget.width() or hint.height() > widget.height()


def _sticks_out(widget):
    parent = widget.parentWidget()
    if isinstance(parent.parentWidget(), QScrollArea) and widget is parent.parentWidget().widget():
        return widget.width() > parent.width()
    return not parent.rect().contains(widget.geometry())


def _is_on_show(widget, window):
    """Qt parks the panels that are behind a tab outside the window."""
    if not widget.isVisible() or widget.window() is not window or widget.size().isEmpty():
        return False
    while widget is not window:
        is_parked = isinstance(widget, QDockWidget | QTabBar) and widget.geometry().right() < 0
        widget = widget.parentWidget()
        if is_parked or isinstance(widget, QAbstractItemView):
            return False
    return True


def clipped(window):
    """What is cut off in a window, a dialog or a popup, in words."""
    found = []
    room = SCREEN - QSize(0, _TITLE_BAR if window.parent() else 0)
    if window.size().boundedTo(room) != window.size():
        found.append(f"{type(window).__name__} is {window.width()} by {window.height()}")
    shown = [each for each in window.findChildren(QWidget) if _is_on_show(each, window)]
    for widget in shown:
        name = f"{type(widget).__name__} {_text(widget) or widget.objectName()!r}"
        if widget.objectName() in ("qt_toolbar_ext_button", "qt_menubar_ext_button"):
            found.append("a bar has no room for all its buttons")
        elif _sticks_out(widget):
            found.append(f"{name} sticks out of its parent")
        elif _cuts_its_text(widget):
            found.append(f"{name} is too small for its text")
    for layout in window.findChildren(QLayout):
        laid_out = (layout.itemAt(at).widget() for at in range(layout.count()))
        for first, second in combinations([each for each in laid_out if each in shown], 2):
            if first.geometry().intersects(second.geometry()):
                found.append(f"{type(first).__name__} overlaps {type(second).__name__}")
    return found


def _open(ui, path):
    ui.document.adopt(None)
    ui.window.files.open_paths([path])
    ui.wait()


def _tabs(ui):
    for title in ("Align", "Metadata", "Annotate", "Sync"):
        ui.tab(title)
        yield title


def _dialogs(ui, *actions):
    for name in actions:
        ui.act(name)
        yield name
        (QApplication.activePopupWidget() or ui.dialog).close()
        ui.wait()


def _export_formats(ui):
    ui.act("export")
    formats = ui.dialog.findChild(QComboBox)
    for text in map(formats.itemText, range(formats.count())):
        ui.pick(formats, text)
        yield f"export {text}"
    ui.dialog.close()


def _demo(ui):
    ui.act("demo")
    ui.act("measure_all")
    for hint in range(4):
        yield f"hint {hint + 1}"
        ui.press(ui.window.help.hints.next)
    yield from _tabs(ui)
    for pane in (ui.window.sync.by_hand_button, ui.window.sync.options_button):
        ui.press(pane)
        yield pane.text()
    ui.press(ui.window.sync.options_button)
    ui.draw(10, 10, 20, 20)
    ui.tab("Annotate")
    yield "a box"
    yield from _dialogs(ui, "palette", "keys", "about", "go_to", "derive", "detect", "tone")
    yield from _dialogs(ui, "rename", "add_tier", "label_instant", "reader_options", "close")
    yield from _dialogs(ui, "reset_settings", "trim_all")
    ui.session.selection.set(tracks=(), span=min(ui.document.edits.ranges))
    ui.act("cursors")
    yield "a label and cursors"
    yield from _dialogs(ui, "export")


def views(ui, recordings):
    """Bring up each view in turn, and yield its name."""
    rig, episodes, drive, clip, gyros, table, kitti, log = recordings
    ui.window.resize(SCREEN)
    ui.wait()
    yield "start"
    report_error(ui.window, ValueError("an example"))
    yield "error"
    ui.dialog.close()
    with patch("hfcore.demo.demo_path", lambda *_: rig):
        yield from _demo(ui)
    _open(ui, episodes)
    yield from (f"episodes {name}" for name in _tabs(ui))
    yield from (f"episodes {name}" for name in _dialogs(ui, "trim_all"))
    yield from (f"episodes {name}" for name in _export_formats(ui))
    _open(ui, drive)
    ui.session.selection.set(tracks=(1,), channel="lidar")
    ui.act("arrange_for_cuboids")
    yield "cuboid"
    popup = Scene(ui).layers()
    yield "layers"
    popup.close()
    _open(ui, clip)
    ui.act("next_detection")
    ui.act("arrange_for_boxes")
    yield "detections"
    _open(ui, gyros)
    ui.act("measure_all")
    yield "a clock that is off"
    for path in (table, kitti, log):
        _open(ui, path)
        yield path.name
    for name, type in (("/rosout", "log"), ("/imu", "message")):
        ui.window.area.add_panel([name], type)
    ui.wait()
    yield "many panels"
    yield from (f"log {name}" for name in _dialogs(ui, "export"))


def clipped_anywhere(ui, recordings, folder=None):
    """Also checks that the views had every type of panel between them."""
    found, types = {}, set()
    for number, name in enumerate(views(ui, recordings)):
        ui.wait()
        front = QApplication.activePopupWidget() or ui.dialog or ui.window
        types |= {panel.spec.type for panel in ui.window.area.panels.values() if panel.isVisible()}
        for problem in clipped(front):
            found.setdefault(problem, name)
        if folder:
            front.grab().save(f"{folder}/{number:02} {name.replace('/', '')}.png")
    assert types == set(PANEL_TYPES)
    return [f"{name}: {problem}" for problem, name in found.items()]


def main(theme, folder=None):
    with tempfile.TemporaryDirectory() as home:
        os.environ["HFVIEWER_HOME"] = home
        ui = Driver(measuring=False)
        if theme == "light":
            ui.act("light")
        try:
            found = clipped_anywhere(ui, write_recordings(Path(home)), folder)
        finally:
            ui.viewer.close()
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
