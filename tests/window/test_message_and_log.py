"""The message tree and the log table."""

import json

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu
from support.driver import LEFT
from support.log_files import MS, START, Sent, by_time, header, imu, write_mcap

import hfcore as hf

LINES = 3000


@pytest.fixture(scope="module")
def log_path(tmp_path_factory):
    def line(n):
        fields = {"level": 40 if n % 1000 == 999 else 20, "name": "nav", "msg": f"<b>step {n}"}
        return Sent("/rosout", "rcl_interfaces/Log", START + n * MS, fields)

    wheels = [
        Sent("/wheel", "acme/Wheel", START + n * 1000 * MS, {"speeds": np.arange(size) / 2})
        for n, size in enumerate([90, 2, 30_000])
    ]
    statuses = [{"level": 0, "name": "gps"}, {"level": 1, "name": "motor"}]
    report = {"header": header(START + 50 * MS), "status": statuses}
    diagnostics = [Sent("/diag", "diagnostic_msgs/DiagnosticArray", START + 50 * MS, report)]
    sent = by_time(imu(300), map(line, range(LINES)), wheels, diagnostics)
    return write_mcap(tmp_path_factory.mktemp("logs") / "a.mcap", sent)


def alone(ui, name, type=None):
    for panel in list(ui.window.area.panels.values()):
        panel.close()
    panel = ui.window.area.add_panel([name], type)
    ui.wait()
    return panel


def seek(ui, milliseconds):
    ui.playhead.seek(START + milliseconds * MS)
    ui.wait()


def click_row(ui, view, index):
    view.reveal(index)
    ui.click(view.viewport(), view.area_of(index).center().toPoint())


def index_of(tree, key):
    return [node.key for node in tree.nodes].index(key)


def from_menu(ui, panel, text):
    panel.show_menu()
    menu = panel.findChildren(QMenu)[-1]
    next(action for action in menu.actions() if action.text() == text).trigger()
    menu.close()
    ui.wait()
    return QApplication.clipboard().text()


def test_the_tree_shows_exact_values_and_both_clocks_and_copies_them(show, log_path):
    ui = show(log_path)
    panel = alone(ui, "/imu", "message")
    seek(ui, 70)
    tree = panel.view
    assert [(node.name, node.text) for node in tree.nodes[:3]] == [
        ("message", "8 of 300"),
        ("captured", "1700000000.070000000"),
        ("received +4 ms", "1700000000.074000000"),
    ]
    at = index_of(tree, "angular_velocity.x")
    click_row(ui, tree, at)
    tree.setFocus()
    ui.key("Ctrl+C")
    assert QApplication.clipboard().text() == "7.0"
    assert from_menu(ui, panel, "Copy the path") == "angular_velocity.x"
    assert json.loads(from_menu(ui, panel, "Copy the message as JSON")) == panel.channel.message(7)
    wanted = []
    ui.session.plot_wanted.connect(lambda *field: wanted.append(field))
    QTest.mouseDClick(tree.viewport(), LEFT, pos=tree.area_of(at).center().toPoint())
    from_menu(ui, panel, "Plot this field")
    assert wanted == [("/imu", "angular_velocity.x")] * 2


def test_open_branches_and_the_scroll_survive_other_messages_and_reopening(show, log_path):
    ui = show(log_path)
    tree = alone(ui, "/wheel", "message").view
    seek(ui, 0)
    click_row(ui, tree, index_of(tree, "speeds"))
    tree.verticalScrollBar().setValue(40)
    seek(ui, 1000)
    assert tree.top == 0 and tree.nodes[index_of(tree, "speeds[1]")].text == "0.5"
    seek(ui, 0)
    assert tree.top == 40
    seek(ui, 2000)
    for key in ("speeds[20000:30000]", "speeds[29900:30000]"):
        click_row(ui, tree, index_of(tree, key))
    assert tree.nodes[index_of(tree, "speeds[29999]")].text == "14999.5" and tree.count < 220
    ui.viewer.close()
    assert "speeds[29900:30000]" in show(log_path).panel("/wheel").view.opened


def test_any_channel_opens_as_a_tree(ui):
    for name, key, text in (("camera", "pixels", "[120 × 160 × 3]"), ("lidar", "x", "[500]")):
        panel = alone(ui, name, "message")
        assert panel.view.nodes[index_of(panel.view, key)].text == text
        assert key in json.loads(from_menu(ui, panel, "Copy the message as JSON"))


def test_the_log_follows_the_playhead_filters_and_seeks(show, log_path):
    ui = show(log_path)
    panel = alone(ui, "/rosout")
    table = panel.view
    assert (panel.spec.type, table.count, panel.status.text()) == ("log", LINES, "3,000 lines")
    seek(ui, 2500)
    assert table.current == 2500 and table.top <= 2500 < table.top + table.page
    ui.pick(panel.level, "Errors")
    assert (table.found.rows.tolist(), table.current) == ([999, 1999, 2999], 1)
    click_row(ui, table, 0)
    assert ui.playhead.time_ns == START + 999 * MS
    assert from_menu(ui, panel, "Copy the line") == "00:00.999 ERROR nav: <b>step 999"
    ui.type(panel.search, "NAV 29")
    assert (table.found.rows.tolist(), panel.status.text()) == ([2999], "1 of 3,000 lines")
    ui.viewer.close()
    assert show(log_path).panel("/rosout").view.found.rows.tolist() == [2999]


def test_a_log_can_stay_where_it_was_scrolled(show, log_path):
    ui = show(log_path)
    panel = alone(ui, "/rosout")
    from_menu(ui, panel, "Stay where I scroll")
    seek(ui, 2500)
    assert (panel.view.top, panel.view.current) == (0, 2500)


def test_lines_of_one_time_can_each_be_picked(show, log_path):
    ui = show(log_path)
    table = alone(ui, "/diag").view
    click_row(ui, table, 0)
    assert (table.current, ui.playhead.time_ns) == (0, START + 50 * MS)
    QTest.keyClick(table, Qt.Key.Key_Down)
    assert table.found.line(table.current) == ("WARN", "motor", "")


def test_an_empty_text_channel_says_so(show):
    empty = hf.Channel(["a"], [0])[:0]
    ui = show(hf.Hyperframe({"text": empty, "x": hf.Channel([1.0, 2.0], [0, 1])}))
    assert alone(ui, "text", "log").view.notice == "This channel has no lines."
    assert alone(ui, "text", "message").view.notice == "This channel has no samples."
