"""The window's toolbar. It shows the tools that the recording has a use for."""

from __future__ import annotations

from collections.abc import Mapping

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from hfviewer.state.session import Session
from hfviewer.widgets.basic import action_button
from hfviewer.widgets.fields import Choice

_FILE_AND_EDIT = ("open", "save", "undo", "redo")
_KNOWN_BY_ICON = (*_FILE_AND_EDIT, "detect", "overlay")
_ROOMY_WIDTH = 1540
"""In a narrower toolbar those lose their text, or Export would be pushed out."""


class Toolbar(QToolBar):
    def __init__(self, session: Session, actions: Mapping[str, QAction], panels: QMenu) -> None:
        super().__init__(movable=False, iconSize=QSize(15, 15))
        self._session = session
        self._actions = actions
        self._buttons: dict[str, QAction] = {}
        self.new_class = Choice(
            lambda name: session.selection.set(label=name or "object"), editable=True
        )
        self.new_class.setToolTip("The class of the next box or cuboid. Type to add one.")
        self.new_class.setFixedWidth(130)
        self.add_panel = QToolButton()
        self.add_panel.setText("Add panel ▾")
        self.add_panel.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.add_panel.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.add_panel.setMenu(panels)
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self._add(*_FILE_AND_EDIT)
        self._before_tools = self.addSeparator()
        self._add("select_tool", "box_tool", "cuboid_tool")
        self._class_field = self.addWidget(self.new_class)
        self._add("detect")
        self.addSeparator()
        self._add("label_range", "exclude")
        self.addWidget(gap)
        self._add("overlay")
        self.addWidget(self.add_panel)
        self.addWidget(action_button(actions["export"], "both", "primary"))
        document = session.document
        for signal in (document.changed, document.overlays_changed, session.selection.changed):
            signal.connect(self._show_state)
        self._show_state()

    def _add(self, *names: str) -> None:
        for name in names:
            self._buttons[name] = self.addWidget(action_button(self._actions[name], "both"))

    def resizeEvent(self, event: QResizeEvent) -> None:
        styles, is_roomy = Qt.ToolButtonStyle, self.width() >= _ROOMY_WIDTH
        for name in _KNOWN_BY_ICON:
            if isinstance(button := self.widgetForAction(self._buttons[name]), QToolButton):
                button.setToolButtonStyle(
                    styles.ToolButtonTextBesideIcon if is_roomy else styles.ToolButtonIconOnly
                )

    def _show_state(self) -> None:
        document, chosen = self._session.document, self._session.selection.now
        classes = document.edits.classes
        self.new_class.offer(sorted(classes, key=lambda name: classes[name].order), chosen.label)
        for name, button in self._buttons.items():
            lacks_calibration = name == "overlay" and not document.overlays
            button.setVisible(self._actions[name].isVisible() and not lacks_calibration)
        for part in (self._before_tools, self._class_field):
            part.setVisible(self._actions["select_tool"].isVisible())
