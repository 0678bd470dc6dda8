"""Actions, keys, settings and the error report."""

import json
import sys
from collections import Counter

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QMenu, QPlainTextEdit

from hfcore.storage.files import user_folder
from hfviewer.actions import DEFAULT_KEYS

# The views that these are about act on them themselves.


def test_every_action_is_answered_and_every_key_has_one_action(ui):
    names = set(ui.window.actions_by_name)
    assert set(names) - set(ui.session.commands) == set()
    assert set(DEFAULT_KEYS) <= names
    assert max(Counter(key for keys in DEFAULT_KEYS.values() for key in keys).values()) == 1


def test_a_remapped_key_works_shows_and_is_remembered(show, ui, rig_path):
    ui.key("F1")
    ui.pick_row(ui.dialog.listing, 0)
    ui.dialog.listing.choose(["box_tool"])
    ui.key("V")
    ui.press("Close")
    ui.viewer.close()
    ui = show(rig_path)
    ui.key("N")
    assert ui.chosen.tool == "select"
    ui.key("V")
    assert ui.chosen.tool == "box"
    assert "(V)" in ui.window.actions_by_name["box_tool"].toolTip()
    ui.act("reset_settings")
    ui.press("Reset")
    ui.key("V")
    assert ui.chosen.tool == "select"


def test_the_light_theme_is_remembered(show, ui, rig_path):
    ui.act("light")
    ui.viewer.close()
    ui = show(rig_path)
    assert ui.colours(ui.timeline)[-1, 0] == 0xFFFFFF


def test_settings_of_the_wrong_kind_fall_back_and_unknown_ones_stay(show):
    path = user_folder("state") / "settings.json"
    path.parent.mkdir(parents=True)
    path.write_text('{"version": 1, "recent": 5, "keys": {"play": 1}, "later": true}')
    ui = show()
    assert ui.window.start.recent.keys == []
    ui.viewer.close()
    assert json.loads(path.read_text())["later"] is True


def test_escape_backs_out_of_a_new_key_and_taking_one_is_said(ui):
    ui.key("F1")
    for key in ("Esc", "N"):
        ui.pick_row(ui.dialog.listing, 0)
        assert ui.window.actions_by_name["open"].shortcut().toString() == "Ctrl+O"
        ui.key(key)
    assert ui.dialog.note.text() == "N was taken from “New box”."


def test_an_unexpected_error_is_reported_and_keeps_the_edits(ui, monkeypatch, qtbot):
    monkeypatch.setattr(sys, "excepthook", lambda *error: None)
    ui.draw(10, 10, 20, 20)
    with ui.window.reporting_errors():
        QTimer.singleShot(0, lambda: 1 / 0)
        qtbot.waitUntil(lambda: ui.dialog is not None)
    assert "ZeroDivisionError" in ui.dialog.findChild(QPlainTextEdit).toPlainText()
    ui.press("Carry on")
    assert ui.document.editor.unsaved == 1


def test_every_menu_fits_a_screen_720_high(ui):
    menus = ui.window.menuBar().findChildren(QMenu)
    assert menus and max(menu.sizeHint().height() for menu in menus) <= 680
