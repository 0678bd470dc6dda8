"""The command palette."""

from PySide6.QtTest import QTest

from hfviewer.dialogs.palette import Palette


def search(ui, text="", key="Ctrl+Shift+P"):
    ui.key(key)
    assert isinstance(ui.dialog, Palette)
    QTest.keyClicks(ui.dialog.search, text)
    return [(command.text, command.menu, command.keys) for command in ui.dialog.listed]


def test_words_in_any_order_find_an_action_with_its_menu_and_key(ui):
    assert search(ui, "BOX new", "Ctrl+K") == [("New box", "Annotate", "N")]
    ui.key("Return")
    assert ui.dialog is None and ui.chosen.tool == "box"


def test_it_lists_every_action_that_can_run_and_escape_runs_none(ui):
    ui.key("N")
    actions = ui.window.actions_by_name
    wanted = {a.text() for name, a in actions.items() if a.isEnabled() and name != "palette"}
    listed = {text.removesuffix("  ✓") for text, _, _ in search(ui)}
    assert wanted <= listed and not listed & {"Next episode", "Delete"}
    ui.key("Space", "V", "Esc")
    assert ui.dialog is None and ui.chosen.tool == "box" and not ui.playhead.playing


def test_arrows_choose_and_the_last_used_comes_first_next_time(show, ui, rig_path):
    assert [text for text, _, _ in search(ui, "go to the")][:2] == [
        "Go to the start",
        "Go to the end",
    ]
    ui.key("Down", "Up", "Down", "Return")
    assert ui.playhead.time_ns == ui.playhead.whole[1] - 1
    ui.viewer.close()
    ui = show(rig_path)
    assert search(ui)[0] == ("Go to the end", "Playback", "End")


def test_an_action_with_nothing_to_act_on_is_found_but_does_not_run(ui):
    assert search(ui, "split track") == [("Split the track here", "Annotate", "")]
    ui.key("Down", "Return")
    assert ui.dialog is not None and not ui.session.preferences.get("recent_actions")
    QTest.keyClicks(ui.dialog.search, " nonsense")
    ui.key("Return")
    assert ui.dialog.listed == []


def test_it_shows_a_channel_by_name(ui):
    ui.window.area.toggle("imu")
    search(ui, "imu")
    ui.key("Return")
    assert ui.chosen.channel == "imu" and "imu" in ui.session.selection.shown_channels


def test_it_works_before_a_recording_is_open(show):
    ui = show()
    assert search(ui, "theme") == [("Light theme", "View", "")]
    ui.key("Return")
    assert ui.session.preferences.get("theme") == "light"
