"""Drives plots and the channel tree, and reads back what pyqtgraph's items hold."""

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QContextMenuEvent, QDragEnterEvent, QDragMoveEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from hfviewer.state.plots import Field, Row, Target
from support.driver import LEFT, PLAIN

RIGHT = Qt.MouseButton.RightButton


def choose(ui, *path):
    """Click through the menu that is open."""
    menu = QApplication.activePopupWidget()
    for text in path:
        (action,) = (each for each in menu.actions() if each.text() == text)
        assert action.isEnabled()
        QTest.mouseClick(menu, LEFT, PLAIN, menu.actionGeometry(action).center())
        if action.menu():
            menu = action.menu()
            ui.wait_until(menu.isVisible)
    ui.wait()


def double_click(ui, widget, at):
    """Through the window, so that the widget gets both presses as it would from a user."""
    window = widget.window()
    QTest.mouseDClick(window.windowHandle(), LEFT, PLAIN, widget.mapTo(window, at))
    ui.wait()


class Plot:
    def __init__(self, ui, panel=None):
        self.ui = ui
        self.panel = panel or ui.window.area.current_plot
        self.view, self.model = self.panel.view, self.panel.plot

    @property
    def fields(self):
        return [[(each.channel, each.name) for each in row.fields] for row in self.model.rows]

    def box(self, row=0):
        return self.view.placed.boxes[row]

    def side(self, row=0, right=False):
        items = self.view.figure.rows[row]
        return items.right if right else items.left

    def curves(self, row=0, right=False):
        """The seconds and values of each line."""
        return [item.getData() for item in self.side(row, right).curves if item.isVisible()]

    def dots(self, row=0):
        return [item.getData() for item in self.side(row).dots if item.isVisible()]

    def ranges(self, row=0, right=False):
        """The seconds and the values in view."""
        return tuple(map(tuple, self.side(row, right).box.viewRange()))

    def legend(self, row=0):
        legend = self.box(row).legend
        return [entry.text for entry in (legend.title, *legend.entries, legend.more) if entry]

    def entry(self, row, curve):
        box = self.box(row)
        return (box.corner + box.legend.entries[curve].area.topLeft() + QPointF(14, 8)).toPoint()

    def at(self, seconds, value=None, row=0):
        """Where pyqtgraph draws a time and a value. Without a value, the middle of the row."""
        value = np.mean(self.ranges(row)[1]) if value is None else value
        return self.side(row).box.mapViewToScene(QPointF(seconds, value)).toPoint()

    def hover(self, at):
        QTest.mouseMove(self.view.window().windowHandle(), self.view.mapTo(self.view.window(), at))
        self.ui.wait()
        return [(name, value) for name, value, _ in self.view.readouts()]

    def menu(self, at, *path):
        QTest.mouseClick(self.view, RIGHT, PLAIN, at)
        choose(self.ui, *path)


def plotted(ui, *rows):
    """A new plot in place of all panels. Each row is a list of `"channel.column"`."""
    for panel in list(ui.window.area.panels.values()):
        panel.close()
    rows = [Row.of([Field(*name.split(".")) for name in row]) for row in rows]
    ui.session.rows_wanted.emit(rows, Target.NEW_PLOT)
    ui.wait()
    return Plot(ui)


class Tree:
    def __init__(self, ui):
        self.ui = ui
        self.card = ui.window.channels
        self.tree = self.card.tree

    def search(self, text):
        self.ui.type(self.card.filter, text)

    @property
    def lines(self):
        """What is listed, indented as on the screen."""
        lines, item = [], self.tree.topLevelItem(0)
        while item:
            depth = self.tree.visualItemRect(item).left() // self.tree.indentation() - 1
            lines.append("  " * depth + item.node.title)
            item = self.tree.itemBelow(item)
        return lines

    def item(self, *titles):
        item = self.tree.invisibleRootItem()
        for title in titles:
            assert item.isExpanded() or item is self.tree.invisibleRootItem()
            children = map(item.child, range(item.childCount()))
            (item,) = (child for child in children if child.node.title == title)
        return item

    def at(self, *titles):
        self.tree.scrollToItem(self.item(*titles))
        return self.tree.visualItemRect(self.item(*titles)).center()

    def detail(self, *titles):
        self.at(*titles)
        self.ui.wait()
        return self.tree.detail(self.item(*titles).node)

    def open(self, *titles):
        """Click the arrow."""
        y = self.at(*titles).y()
        x = self.tree.visualItemRect(self.item(*titles)).left() - 6
        self.ui.click(self.tree.viewport(), QPoint(x, y))

    def click(self, *titles, keys=PLAIN):
        self.ui.click(self.tree.viewport(), self.at(*titles), keys)

    def double_click(self, *titles):
        double_click(self.ui, self.tree.viewport(), self.at(*titles))

    def menu(self, titles, *path):
        at, viewport = self.at(*titles), self.tree.viewport()
        QTest.mouseClick(viewport, RIGHT, PLAIN, at)
        reason = QContextMenuEvent.Reason.Mouse
        QApplication.sendEvent(viewport, QContextMenuEvent(reason, at, viewport.mapToGlobal(at)))
        choose(self.ui, *path)

    def drop(self, titles, widget, at):
        """Without a display Qt cannot drag, so this sends the events that a drag would."""
        self.click(*titles)
        data = self.tree.mimeData(self.tree.selectedItems())
        details = Qt.DropAction.CopyAction, data, LEFT, PLAIN
        entering = QDragEnterEvent(QPointF(at), *details)
        QApplication.sendEvent(widget, entering)
        assert entering.isAccepted()
        QApplication.sendEvent(widget, QDragMoveEvent(QPointF(at), *details))
        QApplication.sendEvent(widget, QDropEvent(QPointF(at), *details))
        self.ui.wait()
