"""The tree of channels and fields, and the plots that are composed from it."""

import json

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from support.driver import CTRL
from support.log_files import by_time, imu, write_mcap, write_raw_mcap
from support.plots import Plot, Tree, choose

import hfcore as hf

IMU = ("/robot/imu", "data")
GYRO = (*IMU, "angular_velocity")


@pytest.fixture(scope="module")
def log_path(tmp_path_factory):
    runs = (imu(200, topic) for topic in ("/robot/imu/data", "/robot/imu/spare", "/head"))
    return write_mcap(tmp_path_factory.mktemp("tree") / "a.mcap", by_time(*runs))


@pytest.fixture
def ui(show, log_path):
    return show(log_path)


@pytest.fixture
def tree(ui):
    tree = Tree(ui)
    tree.open(*IMU)
    tree.open(*GYRO)
    return tree


def test_namespaces_channels_and_fields_with_their_values_at_the_playhead(ui, tree):
    assert [line for line in tree.lines if line != "/head"] == [
        "/robot/imu",
        "  data",
        "    angular_velocity",
        "      x",
        "      y",
        "      z",
        "    linear_acceleration",
        "    orientation",
        "    all fields",
        "  spare",
    ]
    assert tree.detail(*IMU) == "100 Hz"
    ui.viewer.seek("+1.23s")
    assert [tree.detail(*GYRO, axis) for axis in "xyz"] == ["123", "2", "3"]
    tree.open(*IMU, "all fields")
    tree.open(*IMU, "all fields", "header")
    assert tree.detail(*IMU, "all fields", "header", "frame_id") == "imu"


def test_a_search_finds_fields_of_messages_and_then_gives_the_tree_back(ui, tree):
    before = tree.lines
    tree.search("SPARE gyro y")
    assert tree.lines == ["/robot/imu", "  spare", "    angular_velocity", "      y"]
    tree.search("/head nanosec")
    path = ["/head", "all fields", "header", "stamp", "nanosec"]
    assert [line.strip() for line in tree.lines] == path
    tree.menu(path, "Plot only this")
    assert Plot(ui).curves()[0][1][:5:2].tolist() == [0, 1e7, 2e7]
    tree.search("nothing")
    assert tree.lines == ["Nothing matches."]
    tree.card.filter.clear()
    assert tree.lines == before


def test_a_field_that_only_later_messages_have_is_listed_and_plotted(show, tmp_path):
    messages = [json.dumps({"a": n} | ({"late": n / 2} if n > 6 else {})) for n in range(10)]
    topics = {"/json": ("Thing", b"{}", [message.encode() for message in messages])}
    ui = show(write_raw_mcap(tmp_path / "a.mcap", "json", topics, "jsonschema"))
    tree = Tree(ui)
    tree.search("late")
    tree.menu(
        [line.strip() for line in tree.lines[: tree.lines.index("/json") + 2]], "Plot only this"
    )
    x, y = Plot(ui).dots()[0]
    assert (x.round(3).tolist(), y.tolist()) == ([0.7, 0.8, 0.9], [3.5, 4, 4.5])


def test_a_double_click_joins_the_row_of_its_unit_and_adds_nothing_twice(ui, tree):
    tree.menu([*GYRO, "x"], "Plot only this")
    for titles in ([*IMU, "linear_acceleration"], [*GYRO, "z"], [*GYRO, "x"]):
        tree.double_click(*titles)
    plot = Plot(ui)
    assert [[name for _, name in row] for row in plot.fields] == [
        ["angular_velocity.x", "angular_velocity.z"],
        [f"linear_acceleration.{axis}" for axis in "xyz"],
    ]
    assert [y[50] for _, y in plot.curves()] == [50, 3]
    count = len(ui.window.area.panels)
    for _ in range(2):
        tree.double_click("/robot/imu", "spare")
    assert len(ui.window.area.panels) == count + 1
    assert [len(row) for row in Plot(ui).fields] == [3, 3, 4]


def test_a_drop_makes_a_row_fills_an_empty_plot_or_makes_a_new_plot(ui, tree):
    tree.menu([*GYRO, "x"], "Plot only this")
    first = Plot(ui)
    tree.drop([*GYRO, "y"], first.view, QPoint(200, 3))
    assert [row[0][1] for row in first.fields] == ["angular_velocity.y", "angular_velocity.x"]
    ui.window.actions_by_name.submenus["Add panel"].popup(QPoint())
    choose(ui, "Plot")
    second = Plot(ui)
    assert second.fields == []
    tree.drop(GYRO, second.view, QPoint(50, 50))
    assert [y[7] for _, y in second.curves()] == [7, 2, 3]
    tree.drop([*GYRO, "z"], ui.window.area, QPoint(5, 5))
    assert Plot(ui).panel not in (first.panel, second.panel)
    assert Plot(ui).fields == [[("/robot/imu/data", "angular_velocity.z")]]


def test_the_message_panel_plots_a_field(ui):
    ui.session.plot_wanted.emit("/head", "header.stamp.nanosec")
    ui.wait()
    plot = Plot(ui)
    assert plot.curves(len(plot.fields) - 1)[0][1][2] == 1e7


def test_a_derived_signal_is_plotted_listed_undone_and_removed(ui, tree):
    tree.menu([*GYRO, "y"], "Plot only this")
    tree.menu([*GYRO, "x"], "Derive", "Scale and offset…")
    ui.reply("many")
    assert "'many' is not a number" in ui.dialog.problem.text()
    ui.reply("-0,5")
    plot = Plot(ui)
    assert plot.curves(1)[0][1][:3].tolist() == [0, -0.5, -1]
    ui.viewer.seek("+1s")
    assert tree.detail("Derived", "gyro x, scaled") == "−50"
    ui.key("Ctrl+Z")
    assert "Derived" not in tree.lines
    assert plot.curves(1) == []
    ui.key("Ctrl+Y")
    assert plot.curves(1)[0][1][2] == -1
    tree.menu(["Derived", "gyro x, scaled"], "Remove the derived signal")
    assert not ui.document.edits.derived


def test_two_selected_fields_are_subtracted(ui, tree):
    tree.search("gyro")
    tree.menu([*GYRO, "x"], "Plot only this")
    tree.click("/head", "angular_velocity", "z", keys=CTRL)
    tree.menu([*GYRO, "x"], "Derive", "Difference…")
    ui.press("Derive")
    first = next(iter(ui.document.edits.derived.values())).inputs[0].channel
    sign = 1 if first == "/robot/imu/data" else -1
    assert Plot(ui).curves()[1][1][:2].tolist() == [sign * -3, sign * -2]


def test_the_form_derives_from_any_channel_and_says_what_is_wrong(ui):
    ui.act("derive")
    dialog = ui.dialog
    ui.pick(dialog.channel, "/head")
    ui.pick(dialog.columns, "accel")
    ui.type(dialog.parameters["high_hz"], "80")
    assert "50" in dialog.problem.text()
    ui.pick(dialog.operation, "Magnitude")
    ui.type(dialog.name, "/head")
    assert "already" in dialog.problem.text()
    ui.type(dialog.name, "<i>g</i>")
    assert ui.document.frame.channels["<i>g</i>"][5] == pytest.approx([9.8])


def arm(state_names):
    times = np.arange(300) / 30
    actions = np.sin(times[:, None] * [1, 2, 3]) + np.array([0, 10, 20])
    state = np.roll(actions, 3, axis=0)[:, [2, 0, 1]]
    action_names = ["shoulder", "elbow", "wrist"] if state_names else None
    return hf.Hyperframe(
        {
            "action": hf.Channel(actions, times, columns=action_names),
            "state": hf.Channel(state, times, columns=["wrist", "shoulder", "elbow"]),
        }
    )


@pytest.mark.parametrize("named", [True, False])
def test_compare_gives_a_row_for_each_joint(show, named):
    ui = show(arm(named))
    Tree(ui).menu(["state"], "Compare with action")
    plot = Plot(ui)
    assert [row[1][1] for row in plot.fields] == ["shoulder", "elbow", "wrist"]
    plot.menu(plot.at(1), "Enlarge or shrink")
    for row, level in enumerate((0, 10, 20)):
        assert [np.median(y) for _, y in plot.curves(row)] == pytest.approx([level] * 2, abs=0.5)


def test_a_thousand_topics_make_items_only_for_what_is_open(show):
    sample = hf.Channel(np.zeros((2, 12)), [0, 1], columns=[f"joint_{n}" for n in range(12)])
    ui = show(hf.Hyperframe({f"/node_{n // 10}/topic_{n}": sample for n in range(1000)}))
    tree = Tree(ui)
    assert len(list(tree.tree.made_items())) <= 110
    tree.search("joint_1")
    assert tree.lines[-1].startswith("More match")
    assert len(tree.lines) < 500
    tree.search("topic_777 joint_11")
    assert tree.lines == ["/node_77", "  topic_777", "    joint_11"]
