"""Layouts that are remembered or named, and whole tasks on real recordings."""

import json
import shutil

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from support.driver import CTRL, SHIFT, small_rig
from support.plots import Plot, Tree, choose, double_click
from support.small_recordings import demos

import hfcore as hf
from hfcore.storage.files import user_folder
from hfviewer.state.plots import rows_from_json


def layouts_menu(ui, *path):
    ui.window.actions_by_name.submenus["Layouts"].popup(QPoint())
    choose(ui, *path)


def copied(real, name, tmp_path):
    copy = shutil.copytree(real / name, tmp_path / "copy", copy_function=shutil.copyfile)
    copy.chmod(0o755)
    return copy


def compose(ui):
    tree, plot = Tree(ui), Plot(ui)
    tree.search("gyro")
    tree.menu(["imu", "gyro", "z"], "Plot only this")
    tree.menu(["imu", "gyro"], "Derive", "Magnitude")
    ui.drag(plot.view, plot.at(1, 0.5), plot.at(2, -0.5), CTRL)
    return plot


def test_a_plot_comes_back_with_its_rows_and_ranges(show, ui, rig_path):
    plot = compose(ui)
    ui.key("Ctrl+S")
    rows, ranges, curves = plot.model.rows, plot.ranges(), plot.curves(1)
    ui.viewer.close()
    again = Plot(show(rig_path))
    assert (again.model.rows, again.ranges()) == (rows, ranges)
    np.testing.assert_allclose(again.curves(1), curves)


def test_a_named_layout_suits_another_recording(show, ui, tmp_path):
    compose(ui)
    layouts_menu(ui, "Save this layout as…")
    ui.reply("R&D")
    ui.viewer.close()
    other = hf.Hyperframe({"imu": small_rig(5).channels["imu"]})
    ui = show(other)
    layouts_menu(ui, "R&&D")
    plot = Plot(ui)
    assert list(ui.window.area.panels) == ["imu"]
    assert plot.fields == [[("imu", "gyro_z")], [("|imu|", "magnitude")]]
    assert plot.ranges()[0] == pytest.approx((0, 5), abs=0.02)
    assert not ui.document.workspace.unsaved
    expected = np.linalg.norm(other.channels["imu"].to_numpy(), axis=1)
    np.testing.assert_allclose(plot.curves(1)[0][1], expected)
    ui.viewer.close()
    ui = show(hf.Hyperframe({"speed": hf.Channel([1.0, 2.0], [0, 1])}))
    layouts_menu(ui, "R&&D")
    assert "none of the channels" in ui.dialog.message.text()
    ui.press("OK")
    layouts_menu(ui, "Delete", "R&&D")
    assert ui.session.preferences.get("named_layouts") == {}


def test_a_derived_curve_is_computed_for_the_next_episode_too(show, tmp_path):
    ui = show(demos(tmp_path))
    Tree(ui).menu(["actions"], "Plot only this")
    Tree(ui).menu(["actions"], "Derive", "Magnitude")
    ui.key("PgDown")
    actions = ui.document.frame.channels["actions"].to_numpy()
    np.testing.assert_allclose(Plot(ui).curves(1)[0][1][::2], np.linalg.norm(actions, axis=1), 1e-6)
    assert not ui.document.edits.derived


def test_a_panel_can_take_the_other_panels_room_and_leave_the_timeline(ui):
    ui.key("Shift+Z")
    assert [panel.name for panel in ui.window.area.panels.values() if panel.isVisible()] == [
        "camera"
    ]
    assert ui.timeline.isVisible()


@pytest.mark.parametrize("rows", [7, [7], [{"curves": [{}]}], "rows", None, [{"curves": []}]])
def test_damaged_rows_give_way_to_the_channels_usual_ones(show, ui, rig_path, rows):
    assert rows_from_json(rows) == []
    ui.viewer.close()
    path = user_folder("state") / "settings.json"
    settings = json.loads(path.read_text())
    for panel in next(iter(settings["layouts"].values()))["panels"]:
        panel["options"] = {"rows": rows, "time_ns": rows, "derived": rows}
    path.write_text(json.dumps(settings))
    assert len(Plot(show(rig_path)).curves()) == 3


def test_gyro_against_odometry_on_a_real_robot(show, real, tmp_path):
    path = copied(real, "ros/bag1-husky-imu-odom", tmp_path) / "test1.bag"
    ui = show(path)
    tree, plot = Tree(ui), Plot(ui)
    odom, imu = ["/husky_velocity_controller", "odom"], ["/imu", "data"]
    actions = [
        lambda: tree.search("angular"),
        lambda: tree.menu([*odom, "angular_velocity", "z"], "Plot only this"),
        lambda: tree.menu([*imu, "angular_velocity", "y"], "Derive", "Filter…"),
        lambda: ui.key("Return"),
        lambda: tree.menu(imu, "Derive", "Magnitude of accel"),
        lambda: tree.menu(odom, "Derive", "Roll, pitch and yaw"),
        lambda: double_click(ui, plot.view, plot.entry(2, 2)),
        lambda: ui.drag(plot.view, plot.at(96), plot.at(116), CTRL),
        lambda: ui.drag(plot.view, plot.at(104.6), plot.at(107.2), SHIFT),
        lambda: ui.key("L"),
        lambda: ui.reply("turn right"),
        lambda: tree.menu(imu, "Open in a new message panel"),
        lambda: ui.key("Ctrl+S"),
    ]
    for action in actions:
        action()
    ui.viewer.close()
    ui = show(path)
    plot = Plot(ui)
    panels = {(panel.spec.type, panel.name) for panel in ui.window.area.panels.values()}
    assert panels == {
        ("plot", "/husky_velocity_controller/odom"),
        ("trajectory", "/fix"),
        ("message", "/imu/data"),
    }
    assert plot.legend() == ["rad/s", "odom: angular_velocity.z", "gyro y, low-pass 3 Hz"]
    assert plot.ranges()[0] == pytest.approx((96, 116), abs=1)
    wheels, gyro = (y.min() for _, y in plot.curves())
    assert (wheels, gyro) == pytest.approx((-0.11, -0.26), abs=0.02)
    assert np.median(plot.curves(1)[0][1]) == pytest.approx(9.8, abs=0.1)
    ((_, yaw),) = plot.curves(2)
    assert yaw[[0, -1]] == pytest.approx([-22, -28], abs=0.5)
    ui.colours(plot.view)
    assert [span.label for span, _ in plot.view.tags] == ["turn right"]


def test_one_joints_action_over_its_state_on_a_real_robot(show, real):
    ui = show(real / "datasets/lerobot3-open50")
    tree, joint = Tree(ui), "right.joint_4.pos"
    tree.search("right.joint_4")
    tree.menu(["actions", joint], "Compare with state")
    plot = Plot(ui)
    row = plot.fields.index([("actions", joint), ("state", joint)]) - plot.box().index
    channels = ui.document.frame.channels
    (_, action), (_, state) = plot.curves(row)
    assert action[::2].tolist() == channels["actions"].select(joint).to_numpy().tolist()
    assert state.tolist() == channels["state"].select(joint).to_numpy().tolist()


def test_two_wearables_magnitudes_are_overlaid_and_labelled(show, real, tmp_path):
    path = copied(real, "tables/csv-xsens-dot", tmp_path)
    ui = show(path)
    tree, plot = Tree(ui), Plot(ui)
    names = list(ui.document.sensors)
    plot.menu(plot.at(5), "Remove all rows")
    tree.click(names[0])
    tree.click(names[1], keys=CTRL)
    tree.menu([names[1]], "Derive", "Magnitude of accel")
    for name, (_, y) in zip(names, plot.curves(), strict=True):
        accel = ui.document.frame.channels[name].select("accel").to_numpy()
        assert np.nanmax(y) == pytest.approx(np.linalg.norm(accel, axis=1).max())
    with ui.document.editing("Set up") as editor:
        editor.set_class("stance", tier="gait", key=1)
        editor.set_class("grass", tier="surface", key=2)
    for n in range(10):
        ui.drag(plot.view, plot.at(2 + 3 * n), plot.at(4 + 3 * n), SHIFT)
        ui.key("12"[n % 2])
        assert ui.dialog is None
    ui.key("Ctrl+S")
    labels = hf.load(path).channels["labels"].to_numpy()
    assert labels["tier"].tolist() == ["gait", "surface"] * 5
    starts = (labels["start_ns"] - ui.playhead.whole[0]) / 1e9
    assert starts == pytest.approx(2 + 3 * np.arange(10), abs=0.1)


@pytest.mark.parametrize("key", ["Z", "Shift+Z"])
def test_the_keys_stay_with_a_panel_that_gives_its_room_back(ui, key):
    ui.tab("Annotate")
    ui.panel("lidar").view.setFocus()
    ui.key(key)
    focused = ui.window.focusWidget()
    ui.key(key)
    assert not ui.window.area.is_enlarged and ui.window.focusWidget() is focused


def test_a_panel_without_room_becomes_a_tab_beside_its_like(ui):
    ui.window.resize(1280, 720)
    ui.wait()
    area = ui.window.area
    for _ in range(4):
        panel = area.add_panel(["imu"], "message")
        ui.wait()
    assert {other.spec.type for other in area.tabifiedDockWidgets(panel)} == {"message"}
    assert panel.width() > 250
