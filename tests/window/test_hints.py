"""The demo's hints, on a small recording in its place. `tests/demo` tries what they say."""

import json

import pytest
from support.driver import small_rig

from hfcore.storage.files import user_folder


@pytest.fixture(autouse=True)
def small_demo(monkeypatch):
    monkeypatch.setattr("hfcore.demo.demo_frame", lambda progress: small_rig())


def test_hints_show_on_the_demo_only_and_cover_nothing(ui, rig_path):
    assert ui.window.help.hints is None
    ui.act("demo")
    hints = ui.window.help.hints
    assert hints.isVisible() and hints.geometry().bottom() < ui.window.centralWidget().y()
    room = ui.window.area.geometry()
    ui.press(hints.next)
    ui.key("End")
    assert ui.playhead.time_ns > 0 and not hints.isAncestorOf(ui.window.focusWidget())
    assert hints.hint.name == "tolerance" and ui.window.area.geometry() == room
    ui.window.files.open_paths([rig_path])
    ui.wait()
    assert not hints.isVisible()


def test_dismissal_is_remembered_and_the_help_menu_brings_them_back(show):
    ui = show()
    ui.act("demo")
    ui.press(ui.window.help.hints.next)
    ui.viewer.close()
    ui = show()
    ui.act("demo")
    assert ui.window.help.hints.number.text() == "2 of 4"
    ui.press(ui.window.help.hints.hide_all)
    ui.viewer.close()
    assert json.loads((user_folder("state") / "settings.json").read_text())["version"] == 1
    ui = show()
    ui.act("demo")
    assert not ui.window.help.hints.isVisible()
    ui.act("close")
    ui.act("hints")
    assert ui.window.help.hints.isVisible() and ui.window.help.hints.number.text() == "1 of 4"


def test_a_hint_names_the_users_own_key_and_leads_out_of_an_enlarged_panel(show):
    ui = show()
    ui.act("demo")
    hints = ui.window.help.hints
    ui.press(hints.next)
    ui.key("Z")
    ui.press(hints.go)
    assert ui.window.align.isVisible()
    ui.press(hints.next)
    ui.window.actions_by_name.assign("fill", "F9")
    assert "press F9" in hints.text.text()
