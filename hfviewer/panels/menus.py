"""The window's menus that add panels, and that switch a channel's panels on and off."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QMenu

from hfviewer.panels.area import PanelArea
from hfviewer.panels.registry import PANEL_TYPES
from hfviewer.state.session import Session
from hfviewer.widgets.basic import add_checkable, literal, refill_on_show


def fill_toggle_menu(session: Session, area: PanelArea, menu: QMenu) -> None:
    for name in session.document.sensors:
        add_checkable(
            menu,
            name,
            name in session.selection.shown_channels,
            partial(area.toggle, name),
        )


def fill_add_menu(session: Session, area: PanelArea, menu: QMenu) -> None:
    """An empty plot, and for each other type of panel the channels that it can show."""
    plot = menu.addAction("Plot", partial(area.add_panel, [], "plot"))
    plot.setEnabled(session.document.is_open)
    sensors = session.document.sensors
    for type, panel in PANEL_TYPES.items():
        names = [name for name, channel in sensors.items() if panel.accepts([channel])]
        if names and type != "plot":
            submenu = menu.addMenu(type.capitalize())
            refill_on_show(submenu, partial(_list_channels, area, names, type))


def _list_channels(area: PanelArea, names: Sequence[str], type: str, menu: QMenu) -> None:
    for name in names:
        menu.addAction(literal(name), partial(area.add_panel, [name], type))
