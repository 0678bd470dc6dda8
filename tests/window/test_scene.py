"""The scene panel: looking, reading, measuring and its layers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PySide6.QtCore import QPoint, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtTest import QTest
from support import curved_drive as drive
from support.scenes import Scene

import hfcore as hf
from hfviewer.panels.marks import draw_tag
from hfviewer.panels.scene.settings import SceneSettings
from hfviewer.render.orbit import Orbit
from hfviewer.render.points import ZBuffer


@pytest.fixture
def scene(show):
    ui = show(drive.curved_drive())
    ui.act("arrange_for_cuboids")
    return Scene(ui)


def lone_points(show, *points):
    cloud = np.array(points, "f4")
    return Scene(show(hf.Hyperframe({"lidar": hf.Channel([cloud], [0], kind="points")})))


def test_hovering_reads_a_point_and_the_ruler_measures_between_two(show):
    scene = lone_points(show, (1, 2, 0, 0.25), (4, 6, 12, 0.5), (-3, -4, 1, 0.75))
    scene.hover((1, 2, 0))
    assert scene.view.readout().endswith("point 1.00, 2.00, 0.00 m · intensity 0.25")
    scene.press("ruler")
    scene.click((1, 2, 0))
    scene.click((4, 6, 12))
    assert scene.view.ruler.text(scene.content) == "13.00 m · level 5.00 · up 12.00"
    scene.ui.key("Esc")
    assert scene.view.ruler.text(scene.content) == ""


def test_a_planar_scan_opens_from_above_and_whole(show):
    angles = np.linspace(-2, 2, 150)
    ranges = np.where(np.abs(angles) < 0.1, 25, 2)
    points = np.column_stack([ranges * np.cos(angles), ranges * np.sin(angles), 0 * angles])
    scene = lone_points(show, *points)
    assert scene.panel.settings.flat and scene.panel.settings.colour_by == "range"
    assert all(scene.view.rect().contains(scene.at(point)) for point in points)


def test_dragging_orbits_and_the_top_view_zooms_about_the_pointer(scene):
    ui, before = scene.ui, scene.view.orbit
    ui.drag(scene.view, QPoint(100, 150), QPoint(250, 150))
    assert scene.view.image.orbit.yaw == pytest.approx(before.yaw - 1)
    scene.press("flat")
    at = scene.at(drive.in_scan(0))
    ui.wheel(scene.view, at, 3)
    assert scene.view.image.orbit.distance < 0.7 * before.distance
    assert (scene.at(drive.in_scan(0)) - at).manhattanLength() <= 2


def test_the_layers_choose_what_is_shown_and_are_saved_with_the_layout(scene):
    ui = scene.ui
    ui.key("End")
    popup = scene.layers()
    ui.pick(popup.choices["scans"], "last 5 scans")
    ui.pick(popup.choices["colour_by"], "camera")
    QTest.keyClicks(popup.limits["lowest_m"], "-1,6")
    ui.wait()
    assert [scan.row for scan in scene.content.scans] == [10, 9, 8, 7, 6]
    assert min(scan.xyz[2].min() for scan in scene.content.scans) >= -1.6
    assert {0xFF0000, 0x0000FF} <= set((scene.view.image.pixels & 0xFFFFFF).ravel().tolist())
    popup.boxes["lidar"].click()
    ui.wait()
    assert scene.content.scans == []
    popup.close()
    chosen, area = scene.panel.settings, ui.window.area
    area.restore(area.current_layout())
    assert scene.panel.settings == chosen != SceneSettings()


def test_the_list_of_frames_fixes_one_and_goes_with_the_scene(scene):
    ui, tree = scene.ui, scene.ui.window.frames.tree
    assert tree.isVisible() and scene.content.fixed_frame_id == "world"
    rig = tree.topLevelItem(0).child(0).child(0)
    tree.itemActivated.emit(rig, 0)
    ui.wait()
    assert (rig.text(1), scene.content.fixed_frame_id) == ("static", "rig")
    scene.panel.close()
    ui.wait()
    assert not tree.isVisible()


def test_without_following_the_world_stands_still(scene):
    scene.press("follow")
    at = scene.at(drive.in_scan(0))
    scene.ui.key("End")
    assert scene.at(drive.in_scan(10)) == at
    scene.press("follow")
    assert (scene.at(drive.in_scan(10)) - at).manhattanLength() > 10


def test_saved_options_that_are_not_usable_give_way():
    saved = {"flat": True, "colour_by": "intensity", "scans": 10**9, "lowest_m": "x", "other": 1}
    assert SceneSettings.from_options(saved) == SceneSettings(flat=True, colour_by="intensity")


def test_lines_are_cut_off_at_the_view_and_behind_the_eye():
    orbit = Orbit(pitch=0, distance=10)
    starts = np.array([(-50, 0, -1), (-50, 1, 0), (0, -1000, 0)], float)
    stops = np.array([(0, 0, -1), (-20, 1, 0), (0, 1000, 0)], float)
    expected = [[(50, 104), (50, 62)], [(104, 50), (-4, 50)]]
    assert_allclose(orbit.segments(starts, stops, 100, 100)[0], expected, atol=1e-6)


def test_the_toolbar_fits_a_small_screen_with_every_tool(scene):
    toolbar = scene.ui.window.toolbar
    assert scene.ui.window.width() == 1280 and scene.ui.document.overlays
    assert toolbar.widgetForAction(toolbar.actions()[-1]).isVisible()


def test_only_the_nearest_point_in_view_is_drawn():
    outside = [-0.5, -1.5, -3e9, 4, 5.5, 3e9, np.inf, -np.inf, np.nan]
    points = [(3.9, 0, 5), (3.1, 0.9, 2), (3.5, 0.5, 9), (0, 3.5, 7)]
    points += [(far, 1, 1) for far in outside] + [(1, far, 1) for far in outside]
    buffer, pixels = ZBuffer(4, 4), np.zeros((4, 4), np.uint32)
    buffer.add(np.array(points, "f4").T.copy(), np.arange(len(points), dtype="u2") + 1)
    buffer.paint(pixels, np.arange(99), 1)
    assert pixels.tolist() == [[0, 0, 0, 2], [0] * 4, [0] * 4, [4, 0, 0, 0]]


@pytest.mark.parametrize(("top", "height", "tag_top"), [(30, 20, 11), (5, 20, 29), (0, 80, 0)])
def test_a_tag_goes_above_below_or_inside_its_shape(show, top, height, tag_top):
    show()
    image = QImage(80, 80, QImage.Format.Format_RGB32)
    image.fill(0)
    with QPainter(image) as painter:
        draw_tag(painter, QRectF(10, top, 40, height), QColor("red"), "van")
    red = [y for y in range(80) if image.pixelColor(10, y) == QColor("red")]
    assert red == list(range(tag_top, tag_top + 16))


def test_a_double_click_on_the_title_enlarges_the_scene_and_another_shrinks_it(scene):
    for enlarged in (True, False):
        QTest.mouseDClick(scene.panel.titleBarWidget(), Qt.MouseButton.LeftButton)
        scene.ui.wait()
        assert scene.ui.window.area.is_enlarged == enlarged
        assert not scene.panel.isFloating()
