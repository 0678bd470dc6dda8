"""What makes boxing less tedious: the tool, tags, colours, the display's tone and the crops."""

from itertools import combinations

import numpy as np
from PySide6.QtCore import QPoint, QRectF, QSizeF
from PySide6.QtTest import QTest
from support.driver import CTRL

import hfcore as hf
from hfcore.tracking.crops import crop
from hfviewer.panels.image.tags import TagPlacer
from hfviewer.panels.image.tone_popup import TonePopup
from hfviewer.render.tone import Tone
from hfviewer.widgets.track_colours import track_colour


def go_to(ui, row):
    ui.playhead.seek_sample("camera", row)
    ui.wait()


def square_track(ui, *rows):
    """A track on the rig's moving square."""
    with ui.document.editing("Draw") as editor:
        number = editor.add_track("camera", "car")
        for row in rows:
            editor.set_box(number, row, (20 + 2 * row, 40, 24, 24))
    ui.session.selection.set(tracks=(number,))
    ui.wait()


def test_clicking_a_track_that_is_elsewhere_stays_on_this_frame(ui):
    square_track(ui, 2, 6)
    ui.key("Esc")
    go_to(ui, 20)
    ui.pick_row(ui.tab("Annotate").items, 0)
    assert (ui.chosen.tracks, ui.playhead.row_of("camera")) == ((1,), 20)
    ui.drag_pixels((44, 52), (72, 52))
    assert ui.document.edits.tracks[1].keys["position"].tolist() == [2, 6, 20]
    assert ui.boxes(2) == [(24, 40, 24, 24)]


def test_the_box_tool_can_stay_on(ui):
    ui.act("keep_box_tool")
    for x in (10, 50, 90):
        ui.drag_pixels((x, 80), (x + 20, 100))
    assert (len(ui.boxes(0)), ui.chosen.tool) == (3, "box")
    ui.key("Shift+N")
    for row in (1, 2):
        go_to(ui, row)
        ui.drag_pixels((90 + row, 80), (120, 100))
    assert ui.document.edits.tracks[3].reach == (0, 2) and len(ui.document.edits.tracks) == 3
    ui.key("Esc")
    assert ui.chosen.tool == "select"


def test_one_box_is_tracked_both_ways_for_all_selected_tracks(ui):
    go_to(ui, 20)
    ui.draw(60, 40, 24, 24)
    ui.key("Alt+T")
    assert ui.document.edits.tracks[1].reach == (0, 20)
    ui.key("Ctrl+Z")
    go_to(ui, 20)
    ui.draw(62, 42, 20, 20)
    ui.click_pixel(60.5, 63, CTRL)
    ui.key("Ctrl+A", "T")
    assert [track.reach for track in ui.document.edits.tracks.values()] == [(0, 39)] * 2


def test_tracking_says_where_it_lost_the_object(show):
    images = np.full((30, 120, 160, 3), 60, np.uint8)
    images[:20, 40:64, 40:64] = np.random.default_rng(0).integers(255, size=(24, 24, 3))
    ui, said = show(hf.Hyperframe({"camera": hf.Channel(images, sample_rate=10)})), []
    ui.session.said.connect(said.append)
    ui.draw(40, 40, 24, 24)
    ui.key("T")
    assert "It was not found after frame 20." in said[-1]


def test_selecting_does_not_tint_the_object(ui):
    ui.draw(40, 30, 60, 60)
    view, at = ui.panel("camera").view, ui.pixel(70, 70)
    selected = ui.colours(view)[at.y(), at.x()]
    ui.key("Esc")
    assert ui.colours(view)[at.y(), at.x()] == selected == 0


def test_tags_cover_no_tag_and_no_small_box():
    rng = np.random.default_rng(0)
    boxes = [QRectF(*rng.uniform(0, 300, 2), *rng.uniform(8, 40, 2)) for _ in range(25)]
    view = QRectF(0, 0, 360, 360)
    placer = TagPlacer(view, boxes)
    tags = [tag for box in boxes if (tag := placer.place(box, QSizeF(50, 16), False))]
    assert len(tags) >= 20 and all(map(view.contains, tags))
    assert not any(a.intersects(b) for a, b in combinations(tags, 2))
    assert not any(tag.intersects(box) for tag in tags for box in boxes)


def test_colour_by_track_or_by_class(ui):
    ui.draw(10, 80, 20, 20)
    ui.draw(90, 80, 20, 20)
    ui.key("Esc")

    def colours():
        found = {
            track_colour(ui.session, t).rgb() & 0xFFFFFF for t in ui.document.edits.tracks.values()
        }
        assert found <= set(np.unique(ui.colours(ui.panel("camera").view)).tolist())
        return len(found)

    assert colours() == 1
    ui.act("colour_by_track")
    assert colours() == 2


def test_tone_changes_the_screen_and_nothing_else(ui):
    go_to(ui, 16)
    panel, at = ui.panel("camera"), ui.pixel(140.5, 100.5)
    ui.key("Ctrl+B")
    popup = panel.findChild(TonePopup)
    popup.sliders["gamma"].setValue(50)
    popup.close()
    ui.wait()
    assert ui.colours(panel.view)[at.y(), at.x()] == 0x010101 * round(255 * (16 / 255) ** 0.5)
    ui.click(panel.view, at)
    assert panel.view.readout().endswith("16 16 16") and not ui.document.edits
    assert Tone.restored(panel.options()["tone"]) == Tone(gamma=50)
    assert Tone.restored([1, "x", 3]) == Tone()
    grey = np.array([[0xFF606060]], np.uint32)
    assert Tone(brightness=20).applied(grey) == 0xFF7A7A7A
    assert Tone(contrast=50).applied(grey) == 0xFF404040


def test_the_crops_show_the_bad_frame_and_a_click_goes_there(ui):
    square_track(ui, 0, 16, 18, 39)
    with ui.document.editing("Spoil") as editor:
        editor.set_box(1, 17, (90, 80, 24, 24))
    ui.key("Shift+C")
    (panel,) = ui.window.area.of_type("crops")
    rows = [cell.row for cell in panel.view.cells]
    assert 5 < len(rows) < 40 and {0, 17, 39} <= set(rows)
    middles = {
        c.row: c.crop.pixels[tuple(np.array(c.crop.pixels.shape) // 2)] for c in panel.view.cells
    }
    assert [row for row, pixel in middles.items() if pixel & 0xFF < 100] == [17]
    ui.click(panel.view, panel.view.area_of(rows.index(17)).center().toPoint())
    assert ui.playhead.row_of("camera") == 17
    ui.key("Esc")
    assert panel.view.cells == []
    ui.key("Shift+C")
    assert not ui.window.area.of_type("crops")
    ui.key("Shift+C")
    assert [panel.isVisible() for panel in ui.window.area.of_type("crops")] == [True]


def test_a_crop_puts_its_box_where_the_object_is():
    image = np.zeros((100, 200), np.uint8)
    image[0:20, 150:190] = 255
    part, box = crop(image, np.array([150.0, 0, 40, 20]), (108, 120))
    assert box.round(6).tolist() == [14, 40, 80, 40]
    rows, columns = np.nonzero(part > 127)
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (14, 40, 93, 79)
    assert not crop(image, np.array([900.0, 0, 40, 20]), (30, 30))[0].any()


def test_attributes_are_typed_for_the_whole_track_or_from_this_frame(ui):
    square_track(ui, 0, 30)
    field = ui.tab("Annotate").attributes
    ui.type(field, "door=shut; id=7")
    go_to(ui, 12)
    field.from_here.click()
    ui.type(field, "door=open; id=7")
    track = ui.document.edits.tracks[1]
    assert (track.attributes, track.changes) == ({"door": "shut", "id": 7}, {12: {"door": "open"}})
    ui.key("Left")
    assert field.text() == "door=shut; id=7"
    ui.key("R")
    assert (ui.playhead.row_of("camera"), field.text()) == (12, "door=open; id=7")


def test_the_attributes_scope_follows_the_tracks_and_can_be_chosen_after_typing(ui):
    square_track(ui, 0, 30)
    square_track(ui, 0, 30)
    field = ui.tab("Annotate").attributes
    go_to(ui, 12)
    ui.playhead.play(True)
    ui._front()
    field.setFocus()
    assert not ui.playhead.playing
    QTest.keyClicks(field, "door=open")
    ui.click(field.from_here, QPoint(6, 8))
    ui.key("Return")
    assert list(ui.document.edits.tracks[2].changes.values()) == [{"door": "open"}]
    field.from_here.click()
    for tracks, ticked in (((1, 2), True), ((1,), False)):
        ui.session.selection.set(tracks=tracks)
        ui.wait()
        assert field.from_here.isChecked() == ticked
