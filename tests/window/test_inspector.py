import numpy as np
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QMenu

import hfcore as hf
from hfviewer.panels.spec import PanelSpec


def test_nested_metadata_is_edited_in_the_tree(ui):
    tab = ui.window.metadata
    ui.window.inspector.setCurrentIndex(3)
    ui.wait()
    tab.tree.topLevelItem(0).setExpanded(True)
    tab.tree.itemDoubleClicked.emit(tab.tree.topLevelItem(0).child(0), 1)
    ui.reply("[1, 2]")
    assert ui.document.frame.metadata["robot"] == {"name": [1, 2]}


def test_panels_close_reopen_and_keep_their_layout(show, ui, rig_path):
    ui.panel("lidar").close()
    ui.viewer.close()
    again = show(rig_path)
    assert set(again.window.area.panels) == {"camera", "imu"}
    again.session.panel_wanted.emit("lidar")
    again.wait()
    assert len(again.panel("lidar").view.image.content.scans[0].points) == 500
    again.panel("imu").close()
    again.act("reset_layout")
    assert set(again.window.area.panels) == {"camera", "imu", "lidar"}


def test_a_second_panel_of_a_channel_and_each_panels_options_are_remembered(show, ui, rig_path):
    ui.panel("imu").show_menu()
    menu = ui.panel("imu").findChild(QMenu)
    next(a for a in menu.actions() if a.text() == "Open in a new message panel").trigger()
    menu.close()
    ui.panel("lidar").change(colour_by="range")
    ui.wait()
    ui.viewer.close()
    again = show(rig_path)
    assert again.panel("imu #2").spec == PanelSpec("imu #2", "message", ("imu",), {})
    shown = [(node.name, node.text) for node in again.panel("imu #2").view.nodes if node.path]
    assert shown == [("gyro_x", "0.0"), ("gyro_y", "0.0"), ("gyro_z", "0.0")]
    assert again.panel("imu").spec.type == "plot"
    assert again.panel("lidar").settings.colour_by == "range"
    again.window.area.toggle("imu")
    assert set(again.window.area.panels) == {"camera", "lidar"}


def test_the_cloud_orbits_and_signals_show_aligned_values(ui):
    view = ui.panel("lidar").view
    before = ui.colours(view)
    ui.drag(view, QPoint(50, 50), QPoint(150, 60))
    assert (ui.colours(view) != before).mean() > 0.002
    before = ui.colours(ui.panel("imu").view)
    ui.act("show_aligned")
    assert (ui.colours(ui.panel("imu").view) != before).mean() > 0.002


def test_depth_is_coloured_and_reads_out_in_metres(show):
    depth = np.tile(np.arange(1, 33, dtype=np.uint16) * 100, (2, 32, 1))
    ui = show(
        hf.Hyperframe({"depth": hf.Channel(depth, sample_rate=1, metadata={"depth_scale": 0.001})})
    )
    view = ui.panel("depth").view
    ui.click(view, ui.pixel(20.5, 3.5, "depth"))
    assert view.readout() == "x 20  y 3  ·  2100  ·  2.100 m"
    near, far = (int(ui.panel("depth").shown.pixels[0, x]) for x in (4, 27))
    assert near & 255 > near >> 16 & 255
    assert far & 255 < far >> 16 & 255
