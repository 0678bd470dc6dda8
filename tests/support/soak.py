"""Random actions on the real window, with recordings opened and closed along the way.

`PYTHONPATH=tests python -m support.soak ACTIONS SEED...` runs it and prints what it reached.
"""

import gc
import os
import random
import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QHeaderView,
    QLineEdit,
    QMenu,
    QSlider,
    QTabBar,
    QToolButton,
    QWidget,
)

from hfcore.model.derived import derived_channels
from hfviewer.dialogs.derive import DeriveDialog
from hfviewer.dialogs.detect import DetectDialog
from hfviewer.dialogs.export import ExportDialog
from hfviewer.dialogs.palette import Palette
from hfviewer.dialogs.trim_idle import TrimDialog
from hfviewer.panels.registry import PANEL_TYPES
from hfviewer.widgets.chart import Chart
from hfviewer.widgets.error_bar_view import ErrorBarView
from hfviewer.widgets.fields import Choice
from hfviewer.widgets.prompts import Prompt
from support.driver import CTRL, LEFT, MIDDLE, PLAIN, SHIFT, Driver
from support.soak_recordings import write_recordings

RIGHT = Qt.MouseButton.RightButton
SLOW = {"close", "light", "reset_layout", "reset_settings", "demo", "fresh_demo", "hints"}
TEXTS = ["car", "<b>", "12", "行人", "", "0.5", "imu", "a=1"]
SEARCHES = ["", "show", "track", "tab", "label", "panel", "zoom", "no such thing"]
CONTROLS = (QAbstractButton, QAbstractItemView, QAbstractSpinBox, QComboBox, QLineEdit, QSlider)
PARTS = [
    *(f"panel: {name}" for name in PANEL_TYPES),
    *(f"tab: {title}" for title in ("Sync", "Align", "Annotate", "Metadata")),
    *(
        f"dialog: {kind.__name__}"
        for kind in (DeriveDialog, DetectDialog, ExportDialog, TrimDialog)
    ),
    *(f"shown: {name}" for name in ("cursors", "spectrogram", "derived signal", "tier")),
    *(f"shown: {name}" for name in ("cuboid views", "detections", "episodes", "log file")),
    *(f"action: {name}" for name in ("accept_track", "reject_track", "fit_cuboid", "fix_all")),
    "palette",
    "hints",
]
"""What a long soak must reach."""


def enabled_entries(menu):
    entries = [each for each in menu.actions() if each.isEnabled() and not each.isSeparator()]
    return [each for each in entries if each.text() != "Quit"]


class Soak:
    def __init__(self, ui, recordings):
        self.ui, self.window, self.recordings = ui, ui.window, recordings
        self._originals = {p: p.read_bytes() for p in recordings if p.suffix == ".hframe"}
        # These are made on first use, which must not count as growth.
        _ = self.window.align, self.window.annotate, self.window.metadata
        self.rng = random.Random()
        self.reached = Counter()
        self._gestures = {
            self.open: 2,
            self.act: 32,
            self.drag: 22,
            self.wheel: 3,
            self.use_panel: 8,
            self.use_tab: 11,
            self.use_side_card: 5,
            self.plot_from_tree: 3,
            self.add_panel: 3,
            self.pick_track: 6,
            self.use_palette: 2.5,
            self.use_hints: 2,
        }

    def run(self, actions, seed):
        """Afterwards no recording is open. Returns how many widgets and threads are alive then."""
        self.rng.seed(seed)
        for path, content in self._originals.items():  # Or reviewed detections never come back.
            path.write_bytes(content)
        # The first recording stands in for the demo, which takes seconds to make.
        with patch("hfcore.demo.demo_path", lambda *_: self.recordings[0]):
            for _ in range(actions):
                self._step()
            self.ui.playhead.play(False)
            self.ui.wait()
        while self.ui.dialog:
            self.ui.dialog.reject()
        self.ui.document.adopt(None)
        # It keeps the last recording's submenus until it is filled again.
        self.window.actions_by_name.submenus["Add panel"].aboutToShow.emit()
        self.ui.wait()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        # Each chart makes its one view when it is first shown, which may be at any time. With it
        # pyqtgraph makes a widget that has no parent.
        views = [chart.view for chart in self.window.findChildren(Chart) if chart.view]
        bars = self.window.findChildren(ErrorBarView)
        # Qt keeps the tab bars of docks for reuse, as many as were ever shown at once.
        reused = [*views, *bars, *self.window.area.findChildren(QTabBar), self.window.help.hints]
        in_reused = sum(1 + len(widget.findChildren(QWidget)) for widget in filter(None, reused))
        return len(QApplication.allWidgets()) - in_reused - len(views), threading.active_count()

    @property
    def missed(self):
        return [part for part in PARTS if not self.reached[part]]

    def _step(self):
        (gesture,) = self.rng.choices(list(self._gestures), self._gestures.values())
        (gesture if self.ui.document.is_open else self.open)()
        # Mostly without waiting, so that results arrive after the state has moved on.
        if self.rng.random() < 0.2:
            self.ui.wait_unless_playing()
        QApplication.processEvents()
        self._answer()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        self._count_what_shows()

    def _count_what_shows(self):
        window, document = self.window, self.ui.document
        plots = [panel.plot for panel in self._panels() if panel.spec.type == "plot"]
        rows = [row for plot in plots for row in plot.rows]
        plotted = {field.channel for row in rows for field in row.fields}
        has_views = any(panel.spec.type == "cuboid" for panel in self._panels())
        shown = {
            "cursors": any(plot.cursors for plot in plots),
            "spectrogram": any(row.spectrogram for row in rows),
            "derived signal": plotted & derived_channels(document.frame).keys(),
            "tier": document.edits.tiers,
            "cuboid views": has_views and self.ui.session.selected_cuboid() is not None,
            "detections": window.annotate.detections.isVisible(),
            "episodes": window.episodes.isVisible(),
            "log file": document.name.endswith(".mcap"),
        }
        self.reached.update(f"shown: {name}" for name, is_shown in shown.items() if is_shown)

    def _panels(self):
        return [panel for panel in self.window.area.panels.values() if panel.isVisible()]

    def _point(self, widget):
        return QPoint(self.rng.randint(0, widget.width()), self.rng.randint(0, widget.height()))

    def _view(self):
        if not self._panels() or self.rng.random() < 0.25:
            return self.ui.timeline
        panel = self.rng.choice(self._panels())
        self.reached[f"panel: {panel.spec.type}"] += 1
        is_cuboid = panel.spec.type == "cuboid"
        view = self.rng.choice(list(panel.views.values())) if is_cuboid else panel.view
        # A plot has no view until it has data.
        return view.viewport() if hasattr(view, "viewport") else view or panel

    def open(self):
        self.window.files.open_paths([self.rng.choice(self.recordings)])
        self._answer()
        self.ui.wait_unless_playing()
        if self.ui.document.edits.tracks and not self.ui.dialog:
            self.pick_track()
        elif self.rng.random() < 0.5 and not self.ui.dialog:
            self._trigger("measure_all")
            self.ui.wait_unless_playing()
            self._trigger("fix_all")

    def act(self):
        actions = self.window.actions_by_name
        enabled = [name for name in actions if actions[name].isEnabled() and name != "quit"]
        # Those that are seldom enabled are preferred, when they are.
        name = min(self.rng.sample(enabled, 8), key=lambda n: self.reached[f"tried: {n}"])
        self.reached[f"tried: {name}"] += 1
        if name in SLOW and self.rng.random() < 0.7:
            name = self.rng.choice(["box_tool", "cursors", "derive"])
        self._trigger(name)

    def _trigger(self, name):
        action = self.window.actions_by_name[name]
        self.reached[f"action: {name}"] += action.isEnabled()
        action.trigger()

    def drag(self):
        widget = self._view()
        start = self._point(widget)
        stop = self._point(widget) if self.rng.random() < 0.7 else start
        button = self.rng.choice([LEFT] * 6 + [MIDDLE, RIGHT])
        keys = self.rng.choice([PLAIN] * 4 + [SHIFT, CTRL])
        QTest.mousePress(widget, button, keys, start)
        QTest.mouseMove(widget, stop)
        QTest.mouseRelease(widget, button, keys, stop)

    def wheel(self):
        widget, keys = self._view(), self.rng.choice([PLAIN, CTRL, SHIFT])
        self.ui.wheel(widget, self._point(widget), self.rng.randint(-6, 6), keys)

    def use_panel(self):
        if panels := self._panels():
            panel = self.rng.choice(panels)
            self.reached[f"panel: {panel.spec.type}"] += 1
            panel.show_menu() if self.rng.random() < 0.4 else self._use_a_control(panel)

    def use_tab(self):
        tabs = self.window.inspector
        if self.rng.random() < 0.3:
            shown = [at for at in range(tabs.count()) if tabs.isTabVisible(at)]
            tabs.setCurrentIndex(self.rng.choice(shown))
        if self._use_a_control(tabs.currentWidget()):
            self.reached[f"tab: {tabs.tabText(tabs.currentIndex())}"] += 1

    def use_side_card(self):
        cards = [self.window.channels, self.window.episodes, self.window.frames]
        self._use_a_control(self.rng.choice([*cards, self.window.timeline]))

    def plot_from_tree(self):
        card = self.window.channels
        card.filter.clear()
        if card.isVisible() and (items := list(card.tree.items_in_view())):
            item = self.rng.choice(items)
            item.setExpanded(True)
            self._right_click(card.tree.viewport(), card.tree.visualItemRect(item).center())

    def add_panel(self):
        if "/rosout" in self.ui.document.sensors and not self.window.area.of_type("log"):
            self.window.area.open_panel("/rosout")
        elif self.rng.random() < 0.3:
            self.window.area.toggle(self.rng.choice(list(self.ui.document.sensors)))
        else:
            self.window.actions_by_name.submenus["Add panel"].popup(QPoint())

    def pick_track(self):
        tracks, session = list(self.ui.document.edits.tracks.values()), self.ui.session
        if not tracks:
            self._trigger(self.rng.choice(["detect", "cuboid_tool"]))
            return
        picked = self.rng.sample(tracks, min(self.rng.choice([1, 1, 2]), len(tracks)))
        session.selection.set(tracks=tuple(t.id for t in picked), channel=picked[0].channel)
        if picked[0].pending:
            session.commands.run("show_detections")
            self._trigger(self.rng.choice(["accept_track", "reject_track", "next_detection"]))
        elif session.selected_cuboid():
            session.commands.run("show_cuboid")
            self._trigger(self.rng.choice(["fit_cuboid", "turn_left", "fill_both", "project"]))
        self.act()

    def use_palette(self):
        self._trigger("palette")

    def use_hints(self):
        hints = self.window.help.hints
        if hints and hints.isVisible():
            self.reached["hints"] += 1
            self.rng.choice([hints.go] * 4 + [hints.next] * 2 + [hints.hide_all]).click()
        elif self.rng.random() < 0.2:
            self._trigger("hints")

    def _right_click(self, widget, at):
        QTest.mouseClick(widget, RIGHT, PLAIN, at)
        reason = QContextMenuEvent.Reason.Mouse
        QApplication.sendEvent(widget, QContextMenuEvent(reason, at, widget.mapToGlobal(at)))

    def _use_a_control(self, owner, leave=()):
        """Click, pick or type in one of the controls that show. Returns whether there was one."""
        controls = [
            each
            for each in owner.findChildren(QWidget)
            if isinstance(each, CONTROLS) and each.isVisible() and each.isEnabled()
            if each not in leave and not isinstance(each.parent(), CONTROLS)
        ]
        if not controls:
            return False
        control, rng = self.rng.choice(controls), self.rng
        if isinstance(control, QAbstractItemView):
            self._use_list(control)
        elif isinstance(control, QComboBox) and control.count():
            control.setCurrentIndex(rng.randrange(control.count()))
            control.activated.emit(control.currentIndex())
        elif isinstance(control, QLineEdit):
            control.selectAll()
            control.insert(rng.choice(TEXTS + [""] * 6))
            control.editingFinished.emit()
        elif isinstance(control, QAbstractSpinBox):
            control.stepBy(rng.randint(-3, 3))
        elif isinstance(control, QSlider):
            control.setValue(rng.randint(control.minimum(), control.maximum()))
        elif isinstance(control, QToolButton) and control.menu():
            control.menu().popup(QPoint())  # A click would wait until the menu is closed.
        elif isinstance(control, QAbstractButton):
            control.click()
        return True

    def _use_list(self, view):
        viewport = view.viewport()
        at = self._point(viewport)
        at.setY(at.y() // self.rng.choice([1, 4]))  # Most lists are short.
        if self.rng.random() < 0.2 and not isinstance(view, QHeaderView):
            self._right_click(viewport, at)
            return
        QTest.mouseClick(viewport, LEFT, self.rng.choice([PLAIN] * 4 + [CTRL]), at)
        if self.rng.random() < 0.2:
            QTest.mouseDClick(viewport, LEFT, PLAIN, at)

    def _answer(self):
        """Use and close every menu, popup and dialog, also those that this opens."""
        while front := QApplication.activePopupWidget() or self.ui.dialog:
            if isinstance(front, QMenu):
                self._choose_from(front)
            elif isinstance(front, Palette):
                self._answer_palette(front)
            elif isinstance(front, Prompt):
                for field in front.findChildren(Choice):
                    field.setEditText(self.rng.choice(TEXTS))
                self.rng.choice(list(front.buttons.values())).click()
            elif isinstance(front, DeriveDialog | DetectDialog | ExportDialog | TrimDialog):
                self._fill_in(front)
            else:
                if front is not self.ui.dialog:
                    self._use_a_control(front)
                front.close()

    def _choose_from(self, menu):
        entries = enabled_entries(menu)
        rare = [each for each in entries if each.text() in ("Spectrogram", "Two cursors")]
        entry = self.rng.choice(entries + 3 * rare) if entries else None
        while entry and entry.menu():
            entry.menu().aboutToShow.emit()
            entries = enabled_entries(entry.menu())
            entry = self.rng.choice(entries) if entries else None
        menu.close()
        if entry:
            self.reached["menu entry"] += 1
            entry.trigger()

    def _answer_palette(self, palette):
        palette.search.setText(self.rng.choice(SEARCHES))
        for _ in range(self.rng.randrange(6)):
            QTest.keyClick(palette.search, Qt.Key.Key_Down)
        item = palette.rows.currentItem()
        if item and item.text(0) != "Quit":
            self.reached["palette"] += 1
            QTest.keyClick(palette.search, Qt.Key.Key_Return)
        palette.close()

    def _fill_in(self, dialog):
        self.reached[f"dialog: {type(dialog).__name__}"] += 1
        buttons = dialog.findChildren(QAbstractButton)
        pushed = [each for each in buttons if not each.isCheckable()]
        for _ in range(self.rng.randrange(4)):
            self._use_a_control(dialog, leave=pushed)
        if isinstance(dialog, DetectDialog):  # Any other model would be downloaded.
            dialog.model.setEditText("support.moving_squares:find_squares")
        if isinstance(dialog, ExportDialog):
            name = f"export-{self.reached['dialog: ExportDialog']}"
            suffix = Path(dialog.output.text()).suffix
            dialog.output.setText(str(self.recordings[0].with_name(name + suffix)))
            dialog.output.setModified(True)
        self.ui.wait_unless_playing()
        next(each for each in pushed if each.property("role") == "primary").click()
        dialog.reject()


def main(actions, *seeds):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HFVIEWER_HOME"] = folder
        ui = Driver()
        soak = Soak(ui, write_recordings(Path(folder)))
        for seed in seeds:
            print(f"seed {seed}: widgets and threads", soak.run(actions, seed), flush=True)
        unused = [n for n in ui.window.actions_by_name if not soak.reached[f"action: {n}"]]
        ui.viewer.close()
    print({part: soak.reached[part] for part in [*PARTS, "menu entry"]})
    print("Actions that were not run directly:", *unused)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
