import numpy as np
import pytest
from support.driver import CTRL, MIDDLE, small_rig

import hfcore as hf


def near(boxes, *expected, within=0.6):
    np.testing.assert_allclose(boxes, expected, atol=within)


def test_two_clicks_draw_a_box_and_escape_gives_up(ui):
    ui.key("N")
    ui.click_pixel(90, 80)
    ui.key("Esc")
    assert (ui.boxes(0), ui.chosen.tool) == ([], "select")
    ui.key("N")
    ui.click_pixel(50, 60)
    ui.click_pixel(10, 20)
    near(ui.boxes(0), (10, 20, 40, 40))


@pytest.mark.parametrize("x", [-1, 0, 1])
def test_every_handle_resizes_and_the_middle_moves(ui, x):
    ui.draw(40, 30, 40, 40)
    for y in (-1, 0, 1):
        ui.drag_pixels((60 + 20 * x, 50 + 20 * y), (70 + 20 * x, 55 + 20 * y))
        moved = (50, 35, 40, 40)
        resized = (40 + 10 * (x < 0), 30 + 5 * (y < 0), 40 + 10 * x, 40 + 5 * y)
        near(ui.boxes(0), resized if x or y else moved)
        ui.key("Ctrl+Z")


def test_a_drag_only_previews_and_is_one_step(ui):
    ui.draw(40, 30, 40, 40)
    ui.drag_pixels((60, 50), (90, 70), midway=lambda: near(ui.boxes(0), (40, 30, 40, 40)))
    assert ui.document.editor.unsaved == 2
    ui.click_pixel(90, 70)
    assert ui.document.editor.unsaved == 2


def test_a_box_stops_at_the_images_edge(ui):
    ui.draw(140, 100, 60, 15)
    near(ui.boxes(0), (140, 100, 20, 15))


def test_overlapping_boxes_are_picked_smallest_first_then_in_turn(ui):
    ui.draw(50, 50, 12, 12)
    ui.draw(20, 20, 90, 80)
    ui.key("Esc")
    ui.click_pixel(56, 56)
    assert ui.chosen.tracks == (1,)
    ui.click_pixel(56, 56)
    assert ui.chosen.tracks == (2,)


def test_zoom_and_pan_keep_pixels_under_the_pointer(ui):
    view, at = ui.panel("camera").view, ui.pixel(100.5, 60.5)
    ui.click(view, at)
    assert view.readout() == "x 100  y 60  ·  0 0 0"
    ui.wheel(view, at, 8)
    assert view.screen_from_image.m11() > 10
    assert view.readout().startswith("x 100  y 60")
    ui.drag_pixels((100.5, 60.5), (103.5, 62.5), button=MIDDLE)
    assert view.readout().startswith("x 100  y 60")
    assert ui.pixel(100.5, 60.5).x() > at.x() + 30
    ui.draw(99, 59, 2, 2)
    near(ui.boxes(0), (99, 59, 2, 2), within=0.1)


def test_several_boxes_move_nudge_copy_and_delete_together(ui):
    ui.draw(10, 10, 20, 20)
    ui.draw(60, 10, 20, 20)
    ui.click_pixel(20, 20, CTRL)
    ui.drag_pixels((70, 20), (70, 50))
    ui.key("Alt+Right", "Alt+Right", "Ctrl+C", "Shift+Right", "Ctrl+V")
    near(ui.boxes(5), (12, 40, 20, 20), (62, 40, 20, 20))
    ui.key("Del")
    assert ui.boxes(0) == []
    ui.key("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    near(ui.boxes(0), (10, 40, 20, 20), (60, 40, 20, 20))


def test_locked_boxes_stay_and_hidden_ones_cannot_be_hit(ui):
    ui.draw(10, 10, 20, 20)
    ui.key("Shift+H", "Alt+Left", "Del")
    ui.drag_pixels((20, 20), (60, 60))
    near(ui.boxes(0), (10, 10, 20, 20))
    ui.key("H", "Esc")
    ui.click_pixel(20, 20)
    assert ui.chosen.tracks == ()
    ui.key("H")
    ui.click_pixel(20, 20)
    assert ui.chosen.tracks == (1,)


def test_keyframes_outside_split_and_merge(ui):
    ui.draw(10, 10, 20, 20)
    ui.key("Shift+F")
    assert [box.origin for box in ui.panel("camera").view.tool.boxes()] == ["ghost"]
    ui.drag_pixels((20, 20), (70, 20))
    ui.key("E")
    assert ui.panel("camera").shown.row == 0
    ui.key("F", "F", "K", "F", "F", "O", "R")
    assert ui.panel("camera").shown.row == 10
    assert [len(ui.boxes(row)) for row in (3, 4, 9, 10)] == [1, 0, 0, 1]
    ui.key("E", "O", "Q")
    assert ui.document.frame.channels["camera/boxes"][6]["occluded"].tolist() == [True]
    ui.act("split")
    ui.session.selection.set(tracks=(1, 2))
    ui.act("merge")
    assert list(ui.document.edits.tracks) == [1]
    near(ui.boxes(6), (40, 10, 20, 20))


def test_relabel_by_dialog_and_by_number_key(ui):
    ui.draw(10, 10, 20, 20)
    ui.key("F2")
    ui.reply("<b>x</b> & y")
    assert ui.document.edits.tracks[1].label == "<b>x</b> & y"
    assert ui.document.edits.class_names() == ["<b>x</b> & y"]
    ui.act("add_class")
    ui.reply("van")
    for key, name in (("2", "van"), ("1", "<b>x</b> & y")):
        ui.key(key)
        assert ui.document.edits.tracks[1].label == name


def test_an_attribute_typed_for_several_tracks_leaves_their_own_alone(ui):
    ui.draw(10, 10, 20, 20)
    ui.draw(60, 10, 20, 20)
    ui.window.inspector.setCurrentIndex(2)
    ui.type(ui.window.annotate.attributes, "plate=AB12")
    ui.session.selection.set(tracks=(1, 2))
    ui.type(ui.window.annotate.attributes, "night=true")
    found = [track.attributes for track in ui.document.edits.tracks.values()]
    assert found == [{"night": True}, {"plate": "AB12", "night": True}]


def test_the_camera_that_is_highlighted_is_the_one_marked_reviewed(show):
    camera = small_rig().channels["camera"]
    ui = show(hf.Hyperframe({"front": camera, "side": camera}))
    ui.click(ui.timeline, ui.on_lane("side", 1))
    ui.key("W")
    assert "reviewed side" in [lane.title for lane, _ in ui.timeline.placed_lanes()]


def test_fill_tracks_the_object_in_one_step(ui):
    ui.draw(20, 40, 24, 24)
    ui.key("T")
    near(ui.boxes(15), (50, 40, 24, 24), within=2)
    assert ui.document.frame.channels["camera/boxes"][15]["origin"].tolist() == ["tracked"]
    ui.key("Ctrl+Z")
    assert ui.boxes(15) == []


def test_the_annotate_tab_searches_selects_and_sets_attributes(ui, rig_path):
    ui.draw(10, 10, 20, 20)
    ui.type(ui.window.toolbar.new_class, "cone")
    ui.key("Shift+F")
    ui.draw(60, 10, 20, 20)
    ui.key("Esc", "Home")
    tab = ui.window.annotate
    ui.window.inspector.setCurrentIndex(2)
    ui.type(tab.search, "cone")
    ui.pick_row(tab.items, 0)
    assert (ui.chosen.tracks, ui.panel("camera").shown.row) == ((2,), 0)
    ui.type(tab.attributes, "upright; height=0.5")
    ui.key("Ctrl+S")
    assert hf.load(rig_path).context.edits.tracks[2].attributes == {"upright": True, "height": 0.5}


def test_labels_are_imported_with_a_report(ui, tmp_path):
    (tmp_path / "gt.txt").write_text("1,1,5,6,7,8,1,-1,-1,-1\n999,1,5,6,7,8,1,-1,-1,-1\n")
    ui.window.importing.import_labels([tmp_path / "gt.txt"])
    ui.wait()
    assert "1 box on 1 frame" in ui.dialog.message.text()
    assert "Skipped 1" in ui.dialog.message.text()
    assert ui.boxes(0) == [(5, 6, 7, 8)]


def test_a_real_box_is_picked_through_a_ghost(ui):
    ui.key("Shift+F")
    ui.draw(50, 50, 20, 20)
    ui.key("Home")
    ui.draw(10, 10, 130, 100)
    ui.key("Shift+F")
    ui.drag_pixels((60, 60), (70, 60))
    near(ui.boxes(10), (60, 50, 20, 20))


def test_a_panel_is_enlarged_and_a_new_tracks_lane_comes_into_view(ui):
    view = ui.panel("camera").view
    height = view.height()
    ui.key("Z")
    assert view.height() > 1.4 * height
    assert view.width() > 0.95 * ui.window.width()
    assert not ui.timeline.isVisible()
    for n in range(8):
        ui.draw(5 + 18 * n, 10, 12, 12)
    ui.key("Z")
    assert "object #8" in [lane.title for lane, _ in ui.timeline.placed_lanes()]
    assert ui.panel("imu").isVisible()
    assert view.height() == pytest.approx(height, abs=2)


def test_a_locked_track_is_not_merged_away(ui):
    ui.draw(10, 10, 20, 20)
    ui.viewer.seek("+2s")
    ui.wait()
    ui.draw(60, 10, 20, 20)
    ui.act("lock")
    ui.session.selection.set(tracks=(1, 2))
    ui.act("merge")
    assert list(ui.document.edits.tracks) == [1, 2]
    assert "locked" in ui.window.status.remark.text()
