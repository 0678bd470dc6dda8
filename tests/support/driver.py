"""Drives the real window with mouse and key events."""

import time

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QLineEdit

import hfcore as hf
import hfviewer

LEFT, MIDDLE = Qt.MouseButton.LeftButton, Qt.MouseButton.MiddleButton
PLAIN = Qt.KeyboardModifier.NoModifier
SHIFT, CTRL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


def small_rig(seconds=4):
    """Image n is grey level n with a bright square; the lidar drops out from 2.0 to 2.5 s."""
    frames = seconds * 10
    images = np.zeros((frames, 120, 160, 3), np.uint8)
    texture = np.random.default_rng(0).integers(120, 255, (6, 6, 3)).repeat(4, 0).repeat(4, 1)
    for n, image in enumerate(images):
        image[:] = n
        image[40:64, 20 + 2 * n : 44 + 2 * n] = texture
    times = np.arange(seconds * 100) / 100
    scans = np.array([t for t in np.arange(frames) / 10 + 0.02 if not 2 <= t < 2.5])
    cloud = np.random.default_rng(1).normal(size=(500, 4)).astype(np.float32)
    channels = {
        "camera": hf.Channel(images, np.arange(frames) / 10),
        "imu": hf.Channel(
            np.sin(times[:, None] * [1, 2, 3]), times, columns=["gyro_x", "gyro_y", "gyro_z"]
        ),
        "lidar": hf.Channel([cloud[n:] for n in range(len(scans))], scans),
    }
    return hf.Hyperframe(channels, {"robot": {"name": "rover"}})


def chart_x(chart, value):
    """Where a value of the horizontal axis is in a chart."""
    return chart.view.box.mapViewToScene(QPointF(value, 0)).x()


class Driver:
    def __init__(self, source=None, measuring=True, **options):
        """Without `measuring`, the clocks are measured only when a test asks for it."""
        self.viewer = hfviewer.show(source, block=False, **options)
        self.window = self.viewer._window
        self.session = self.window.session
        self.measuring = self.session.measuring
        if not measuring:
            self.measuring.set_on_opening(False)
        self.document, self.playhead = self.session.document, self.session.playhead
        self.timeline = self.window.timeline.canvas
        self.window.resize(1280, 860)
        self.wait()

    def wait(self):
        self.viewer.wait_idle()

    def wait_unless_playing(self):
        """A window that plays in a loop is never idle."""
        if not self.playhead.playing:
            self.wait()

    def wait_until(self, condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline
            QApplication.processEvents()
            time.sleep(0.005)
        self.wait()

    def wait_for_clocks(self):
        self.wait_until(lambda: not self.measuring.pending)

    def tab(self, title):
        """Bring a tab of the inspector to the front, and return it."""
        tabs = self.window.inspector
        tabs.setCurrentIndex([tabs.tabText(at) for at in range(tabs.count())].index(title))
        self.wait()
        return getattr(self.window, title.lower())

    @property
    def chosen(self):
        return self.session.selection.now

    @property
    def dialog(self):
        shown = [d for d in self.window.findChildren(QDialog) if d.isVisible()]
        return shown[-1] if shown else None

    def panel(self, name):
        return self.window.area.panels[name]

    def _front(self):
        front = self.dialog or self.window
        if not front.isActiveWindow():
            front.activateWindow()
            assert QTest.qWaitForWindowActive(front)
        return front

    def key(self, *keys):
        for key in keys:
            combination = QKeySequence(key)[0]
            QTest.keyClick(
                self._front().windowHandle(), combination.key(), combination.keyboardModifiers()
            )
            self.wait()

    def type(self, widget, text):
        self._front()
        widget.setFocus()
        self.key("Ctrl+A")
        QTest.keyClicks(QApplication.focusWidget(), text)
        self.key("Return")

    def reply(self, text):
        self._front()
        self.type(QApplication.focusWidget(), text)

    def choose_file(self, path):
        self.dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        self.dialog.accept()
        self.wait()

    def press(self, button):
        QTest.mouseClick(self.dialog.buttons[button] if isinstance(button, str) else button, LEFT)
        self.wait()

    def act(self, name):
        action = self.window.actions_by_name[name]
        assert action.isEnabled()
        action.trigger()
        self.wait()

    def pick(self, choice, text):
        choice.setCurrentIndex(choice.findText(text))
        assert choice.currentText() == text
        choice.activated.emit(choice.currentIndex())
        self.wait()

    def pick_row(self, listing, row):
        at = listing.visualRect(listing.model().index(row, 0)).center()
        self.click(listing.viewport(), at)

    def click(self, widget, at, modifiers=PLAIN):
        QTest.mouseClick(widget, LEFT, modifiers, at)
        self.wait()

    def drag(self, widget, start, stop, modifiers=PLAIN, button=LEFT, midway=None):
        QTest.mousePress(widget, button, modifiers, start)
        for at in ((start + stop) / 2, stop):
            QTest.mouseMove(widget, at)
            self.wait()
        if midway:
            midway()
        QTest.mouseRelease(widget, button, modifiers, stop)
        self.wait()

    def wheel(self, widget, at, notches, modifiers=PLAIN):
        place, phase = QPointF(at), Qt.ScrollPhase.NoScrollPhase
        turn, buttons = QPoint(0, 120 * notches), Qt.MouseButton.NoButton
        QApplication.sendEvent(
            widget, QWheelEvent(place, place, QPoint(), turn, buttons, modifiers, phase, False)
        )
        self.wait_unless_playing()

    def on_lane(self, title, seconds, nth=0):
        """The place on the timeline of a time since the start, in the lane with this title."""
        areas = [area for lane, area in self.timeline.placed_lanes() if lane.title == title]
        x = self.timeline.axis.x(self.playhead.whole[0] + round(seconds * 1e9))
        return QPoint(round(x), int(areas[nth].top()) + 9)

    def pixel(self, x, y, camera="camera"):
        return self.panel(camera).view.screen_from_image.map(QPointF(x, y)).toPoint()

    def drag_pixels(self, start, stop, camera="camera", **options):
        ends = self.pixel(*start, camera), self.pixel(*stop, camera)
        self.drag(self.panel(camera).view, *ends, **options)

    def click_pixel(self, x, y, modifiers=PLAIN):
        self.click(self.panel("camera").view, self.pixel(x, y), modifiers)

    def draw(self, x, y, w, h, camera="camera"):
        self.key("N")
        self.drag_pixels((x, y), (x + w, y + h), camera)

    def boxes(self, row, camera="camera"):
        boxes = self.document.frame.channels.get(f"{camera}/boxes")
        return [] if boxes is None else [box[:4] for box in boxes[row].tolist()]

    def colours(self, widget):
        image = widget.grab().toImage()
        pixels = np.frombuffer(image.constBits(), np.uint32).reshape(image.height(), -1)
        return pixels.copy() & 0xFFFFFF
