"""Tools and tabs that a recording has no use for are out of the way."""

import h5py
import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QComboBox, QToolButton
from support.driver import small_rig

import hfcore as hf

ALWAYS = {"open", "save", "undo", "redo", "label_range", "exclude", "export"}


def only(*names):
    channels = small_rig().channels
    return hf.Hyperframe({name: channels[name] for name in names})


def tools(ui):
    names = {action: name for name, action in ui.window.actions_by_name.items()}
    buttons = [each for each in ui.window.toolbar.findChildren(QToolButton) if each.isVisible()]
    return {names[each.defaultAction()] for each in buttons if each.defaultAction()} - ALWAYS


def tabs(ui):
    inspector = ui.window.inspector
    return [inspector.tabText(n) for n in range(inspector.count()) if inspector.isTabVisible(n)]


def submenus(ui):
    menus = ui.window.actions_by_name.submenus
    return {t for t in ("Cuboid", "Detections", "Nudge") if menus[t].menuAction().isVisible()}


@pytest.mark.parametrize(
    ("channel", "buttons", "menus"),
    [
        ("imu", set(), set()),
        ("camera", {"select_tool", "box_tool", "detect"}, {"Detections", "Nudge"}),
        ("lidar", {"select_tool", "cuboid_tool"}, {"Cuboid", "Nudge"}),
    ],
)
def test_a_lone_channel_has_only_its_own_tools(show, channel, buttons, menus):
    ui = show(only(channel))
    assert (tools(ui), submenus(ui), tabs(ui)) == (buttons, menus, ["Annotate", "Metadata"])
    assert ui.window.annotate.isVisible()
    assert ui.window.toolbar.new_class.isVisible() == bool(buttons)
    assert not ui.window.timeline.step_by.isVisible()
    assert not ui.window.actions_by_name["next_episode"].isVisible()


def test_an_added_source_brings_its_tools_and_the_tabs_back(show, tmp_path):
    for name in ("imu", "camera"):
        hf.save(only(name), tmp_path / f"{name}.hframe")
    ui = show(tmp_path / "imu.hframe")
    ui.key("N")
    assert ui.chosen.tool == "select"
    ui.window.files.add_sources([tmp_path / "camera.hframe"])
    ui.wait()
    assert tabs(ui) == ["Sync", "Align", "Annotate", "Metadata"] and ui.window.sync.isVisible()
    assert "box_tool" in tools(ui) and ui.window.timeline.step_by.isVisible()
    ui.key("N")
    assert ui.chosen.tool == "box"
    ui.window.files.open_paths([tmp_path / "imu.hframe"])
    ui.wait()
    assert (tools(ui), tabs(ui)) == (set(), ["Annotate", "Metadata"])


def test_a_lone_channel_can_still_be_resampled_and_shifted(show, tmp_path):
    hf.save(only("imu"), tmp_path / "imu.hframe")
    ui = show(tmp_path / "imu.hframe")
    ui.act("align_tab")
    ui.type(ui.window.align.target, "30Hz")
    ui.key("]", "Ctrl+S")
    assert (
        tabs(ui) == tabs(show(tmp_path / "imu.hframe")) == ["Sync", "Align", "Annotate", "Metadata"]
    )


def test_nothing_moves_with_the_selection(show):
    rig = small_rig().channels
    still = hf.Channel(np.zeros((1, 8, 8, 3), np.uint8), [1.0])
    ui = show(hf.Hyperframe({"imu": rig["imu"], "lidar": rig["lidar"], "still": still}))

    def places():
        buttons = ui.window.toolbar.findChildren(QToolButton)
        shown = [name for name, action in ui.window.actions_by_name.items() if action.isVisible()]
        return [each.geometry() for each in buttons if each.isVisible()], shown, tabs(ui)

    before = places()
    assert ui.window.actions_by_name["box_tool"].isEnabled()
    for name in ui.document.sensors:
        ui.session.selection.set(channel=name)
        ui.wait()
        assert places() == before


def test_an_episode_without_the_camera_takes_no_tool_away(show, tmp_path):
    with h5py.File(tmp_path / "demos.hdf5", "w") as file:
        for n in range(2):
            file[f"data/demo_{n}/actions"] = np.zeros((20, 2))
        file["data/demo_0/obs/camera"] = np.zeros((20, 32, 32, 3), np.uint8)
    ui = show(tmp_path / "demos.hdf5")
    before = tools(ui), tabs(ui)
    ui.key("PgDown")
    assert not ui.document.cameras and (tools(ui), tabs(ui)) == before


def test_formats_for_boxes_and_cuboids_need_their_sensor(show):
    ui = show(only("camera"))
    ui.act("export")
    formats = ui.dialog.findChild(QComboBox).model()
    items = map(formats.item, range(formats.rowCount()))
    assert [item.text() for item in items if not item.isEnabled()] == ["KITTI object", "nuScenes"]


def test_a_remark_on_one_recording_goes_with_it(ui, rig_path):
    ui.key("N")
    assert "Drag" in ui.window.status.remark.text()
    ui.window.files.open_paths([rig_path])
    ui.wait()
    assert ui.window.status.remark.text() == ""


@pytest.mark.parametrize("popup", ["menu", "palette"])
def test_a_menu_of_the_old_channels_closes_when_another_recording_has_opened(ui, tmp_path, popup):
    hf.save(only("imu"), tmp_path / "imu.hframe")
    actions = ui.window.actions_by_name
    ui.window.files.open_paths([tmp_path / "imu.hframe"])
    if popup == "menu":
        actions.submenus["Add panel"].popup(QPoint())
    else:
        actions["palette"].trigger()
    assert QApplication.activePopupWidget()
    ui.wait()
    assert list(ui.document.sensors) == ["imu"] and QApplication.activePopupWidget() is None
