"""Making and adjusting cuboids in the window."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PySide6.QtCore import QPoint
from support import curved_drive as drive
from support.curved_drive import CAR, cuboids_on, in_scan
from support.scenes import Scene

import hfcore as hf
from hfcore.geometry import cuboid
from hfcore.model.samples import ComputedSamples
from hfviewer.panels import marks
from hfviewer.panels.cuboid.view import MOVE, TURN


@pytest.fixture
def scene(show):
    return Scene(show(drive.curved_drive()))


@pytest.fixture
def with_car(scene):
    """The car's true cuboid on the first scan, selected."""
    scene.ui.act("arrange_for_cuboids")
    with scene.ui.document.editing("") as editor:
        editor.set_cuboid(editor.add_track("lidar", "car"), 0, in_scan(0))
    scene.ui.wait()
    scene.click(in_scan(0))
    assert scene.ui.chosen.tracks == (1,)
    return scene


def shown(scene, scan=0):
    (found,) = cuboids_on(scene.ui.document.frame, scan)
    return np.append(found, (0, 0))


def fits(scene, scan=0):
    return cuboid.iou(shown(scene, scan), np.append(in_scan(scan), (0, 0))) > 0.85


def roof(scan):
    return in_scan(scan)[:3] + np.r_[0, 0, CAR[5] / 2]


def test_one_click_one_key_and_another_give_cuboids_and_boxes_everywhere(scene):
    ui = scene.ui
    ui.key("F", "F", "F", "B")
    assert scene.views.isVisible() and ui.window.annotate.isVisible()
    scene.click(roof(3))
    assert ui.chosen.tool == "select" and fits(scene, 3)
    ui.key("T")
    assert fits(scene, 0) and fits(scene, 10)
    assert "most needs a look" in ui.window.annotate.cuboid.about.text()
    ui.key("Shift+J")
    assert all(len(ui.boxes(image)) == 1 for image in range(11))
    ui.key("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert not ui.document.edits.tracks


def test_a_drag_in_the_top_view_or_a_click_on_the_image_makes_one(scene):
    ui = scene.ui
    ui.key("B")
    scene.press("flat")
    ui.drag(scene.view, *(scene.at(in_scan(0)[:3] + by) for by in ((-3, -2, 0), (3, 2, 0))))
    assert fits(scene)
    ui.key("Ctrl+Z", "B")
    ui.click_pixel(*drive.corner_pixels(drive.IMAGE_LAG).mean(axis=0))
    assert fits(scene)


def test_a_click_on_nothing_says_so_and_keeps_the_tool(scene):
    scene.ui.key("B")
    scene.ui.click(scene.view, QPoint(5, 5))
    assert "no point there" in scene.ui.window.status.remark.text()
    assert scene.ui.chosen.tool == "cuboid" and not scene.ui.document.edits.tracks


def test_handles_resize_move_and_turn(with_car):
    scene, before = with_car, shown(with_car)
    scene.drag_handle("top", (1, 0), (0.6, 0))
    scene.drag_handle("side", (0, 1), (0, 0.2))
    scene.drag_handle("front", MOVE, (0.4, 0))
    expected = (
        cuboid.shifted(before, np.array([0.3, 0.4, 0.1])) + np.r_[0, 0, 0, 0.6, 0, 0.2, 0, 0, 0]
    )
    assert_allclose(shown(scene), expected, atol=0.05)
    scene.drag_handle("top", TURN, (0, 0.5))
    assert 0.1 < shown(scene)[6] - before[6] < 0.25
    assert scene.ui.document.editor.history.undo_name == "Turn cuboid"
    scene.ui.key("A")
    assert fits(scene)


def test_keys_and_typed_values(with_car):
    scene, ui, before = with_car, with_car.ui, shown(with_car)
    ui.key("Alt+Right", "Alt+Right", "Alt+Up", "Alt+PgDown", ",", ",", ".")
    expected = cuboid.turned(cuboid.shifted(before, np.array([0.1, 0.05, -0.05])), np.radians(1))
    assert_allclose(shown(scene), expected, atol=1e-9)
    fields = ui.window.annotate.cuboid
    assert fields.numbers["yaw"].value() == pytest.approx(np.degrees(expected[6]), abs=0.05)
    ui.type(fields.numbers["length"], "5.5")
    ui.type(fields.numbers["yaw"], "90")
    expected[[3, 6]] = 5.5, np.pi / 2
    assert_allclose(shown(scene), expected, atol=1e-9)
    ui.key("G")
    assert_allclose(shown(scene)[3:5], (1.8, 5.5))


def test_a_typed_comma_is_the_decimal_mark(with_car):
    with_car.ui.type(with_car.ui.window.annotate.cuboid.numbers["y"], "-3,5")
    assert shown(with_car)[1] == pytest.approx(-3.5)


def test_a_locked_or_hidden_cuboid_is_left_alone(with_car):
    scene, ui, before = with_car, with_car.ui, shown(with_car)
    ui.key("Shift+H", "Alt+Right", ",", "A")
    scene.drag_handle("top", (1, 0), (0.6, 0))
    assert_allclose(shown(scene), before)
    ui.key("H")
    assert scene.view.tool.cuboids() == []


def test_on_a_later_scan_the_ghost_is_dragged_pasted_or_redrawn(with_car):
    scene, ui = with_car, with_car.ui
    ui.key("Ctrl+C", "F", "F", "Ctrl+V")
    assert_allclose(shown(scene, 2)[:7], in_scan(2), atol=1e-6)
    ui.key("F", "F")
    scene.press("flat")
    ui.drag(scene.view, scene.at(in_scan(4)), scene.at(in_scan(4)[:3] + np.r_[2, 0, 0]))
    assert_allclose(shown(scene, 4)[:7], in_scan(4) + np.r_[2, 0, 0, 0, 0, 0, 0], atol=0.25)
    ui.key("F", "F", "Shift+N")
    scene.click(roof(6))
    assert fits(scene, 6) and list(ui.document.edits.tracks) == [1]
    assert_allclose(shown(scene, 6)[3:6], CAR[3:6])


def test_parking_and_gathering(with_car):
    scene, ui = with_car, with_car.ui
    fields = ui.window.annotate.cuboid
    fields.options["parked"].click()
    ui.wait()
    ui.key("T")
    assert fields.options["parked"].isChecked()
    assert_allclose(shown(scene, 10)[:7], in_scan(10), atol=1e-6)
    side = scene.views.views["side"]

    def filled():
        return np.count_nonzero(side.shown.pixels != side.shown.pixels[0, 0])

    alone = filled()
    ui.press(scene.views.gather)
    assert filled() > 1.5 * alone


def test_the_image_draws_it_at_its_own_time_and_selects_it(with_car):
    ui = with_car.ui
    expected = drive.corner_pixels(drive.IMAGE_LAG)
    (drawn,) = ui.panel("camera").view.cuboids
    assert_allclose(drawn.lines.min(axis=(0, 1)), expected.min(axis=0), atol=0.02)
    ui.key("Esc")
    ui.click_pixel(*expected.mean(axis=0))
    assert ui.chosen.tracks == (1,)


def test_a_recording_without_a_camera_has_classes_and_reviewed_scans(show):
    frame = drive.curved_drive()
    del frame.channels["camera"]
    scene = Scene(show(frame))
    ui = scene.ui
    ui.type(ui.window.toolbar.new_class, "van")
    ui.key("B")
    scene.click(roof(0))
    ui.key("Esc", "Ctrl+A", "W")
    assert ui.chosen.tracks == (1,) and ui.document.edits.tracks[1].label == "van"
    assert [span.channel for span in ui.document.frame.context.spans] == ["lidar"]
    assert not ui.window.actions_by_name["project"].isEnabled()


def test_no_scan_is_read_on_the_ui_thread(show):
    frame, threads = drive.curved_drive(), set()
    scans = frame.channels["lidar"]

    def read(row):
        threads.add(threading.current_thread().name)
        return scans[row]

    lazy = ComputedSamples(11, read, "ragged", (None, 4), "f4")
    frame.channels["lidar"] = scans._with(samples=lazy)
    scene = Scene(show(hf.Hyperframe(frame.channels)))
    scene.ui.key("B")
    scene.click(roof(0))
    scene.ui.key("F", "A", "K", "S", "T", "J", "Alt+Up", "Ctrl+C", "F", "Ctrl+V")
    scene.hover(roof(2))
    assert threads and threading.main_thread().name not in threads


def test_a_real_drives_eight_vehicles_take_a_click_each(show, real):
    path = real / "datasets/kitti-raw-0048"
    with hf.edit(path) as editor:
        editor.import_labels(real / "labels/kitti-0048-tracklets/tracklet_labels.xml")
        truth = editor.frame
    ui = show(path)
    steps = [
        *("van", (490, 230), "car", (160, 275), (960, 275)),
        *("Shift+F", (235, 275), (740, 225)),
        *("End", (245, 270), (395, 238), (505, 206)),
    ]
    for step in steps:
        if step in ("van", "car"):
            ui.type(ui.window.toolbar.new_class, step)
        elif isinstance(step, str):
            ui.key(step)
        else:
            ui.key("B")
            ui.click(ui.panel("image_02").view, ui.pixel(*step, "image_02"))
    ui.key("Ctrl+Shift+T", "Shift+J")
    scores = []
    for scan, points in enumerate(truth.channels["velodyne_points"]):
        wanted, made = (
            [
                np.r_[record[:7], 0, 0]
                for record in frame.channels["velodyne_points/cuboids"][scan].tolist()
            ]
            for frame in (truth, ui.document.frame)
        )
        scored = [each for each in wanted if len(cuboid.rows_inside(each, points)) >= 30]
        scores += [max(cuboid.iou(each, mine) for mine in made) for each in scored]
    print(f"mean IoU {np.mean(scores):.3f}")
    assert len(ui.document.edits.tracks) == 16 and np.mean(scores) > 0.8


def test_the_tag_of_a_cuboid_near_the_top_is_not_behind_the_buttons(with_car, monkeypatch):
    view, tags = with_car.view, []
    buttons = view.buttons["layers"].geometry()
    with_car.press("flat")
    start = QPoint(5, view.height() - 5)
    corners = cuboid.corners(shown(with_car))
    by = QPoint(0, buttons.bottom() - min(with_car.at(corner).y() for corner in corners))
    with_car.ui.drag(view, start, start + by)
    monkeypatch.setattr(marks, "fill_tag", lambda painter, area, *_: tags.append(area))
    view.grab()
    assert tags and all(tag.top() > buttons.bottom() for tag in tags)
