"""Tiers in the window: number keys, lanes, and the lists of the Annotate tab."""

import shutil

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from support.driver import LEFT, SHIFT
from support.small_recordings import demos

import hfcore as hf
from hfcore.model.annotations.ranges import RangeClass
from hfviewer.timeline.key_hints import key_hints
from hfviewer.timeline.span_lane import TierLane
from hfviewer.widgets.span_colours import span_colour


def signals(seconds=11):
    times = np.arange(seconds * 100) / 100
    return hf.Hyperframe({"imu": hf.Channel(np.sin(times), times)})


def labels(ui):
    zero = ui.playhead.whole[0]
    return [
        (s.tier, s.label, round((s.start_ns - zero) / 1e9, 1), round((s.stop_ns - zero) / 1e9, 1))
        for s in ui.document.frame.context.spans
    ]


def lanes(ui):
    return [lane.title for lane, _ in ui.timeline.placed_lanes() if isinstance(lane, TierLane)]


def fill_in(ui, first, second):
    ui.key("Ctrl+A")
    QTest.keyClicks(QApplication.focusWidget(), first)
    ui.key("Tab")
    ui.reply(second)


def add_tiers(ui):
    for name, classes in (("gait", "walk, run"), ("surface", "grass")):
        classes_list = ui.tab("Annotate").classes
        at = classes_list.add_tier.geometry().center()
        ui.press(classes_list.childAt(at))
        fill_in(ui, name, classes)


def on_ruler(ui, seconds):
    return QPoint(round(ui.timeline.axis.x(ui.playhead.whole[0] + round(seconds * 1e9))), 8)


def select(ui, start, stop):
    ui.drag(ui.timeline, on_ruler(ui, start), on_ruler(ui, stop), SHIFT)


def label_ten_ranges(ui):
    add_tiers(ui)
    classes = {"1": ("gait", "walk"), "2": ("gait", "run"), "3": ("surface", "grass")}
    expected = []
    for second, key in enumerate("1323132313"):
        select(ui, second, second + 1)
        ui.key(key)
        assert ui.dialog is None
        expected.append((*classes[key], second, second + 1))
    assert labels(ui) == expected
    assert lanes(ui) == ["tier: gait", "tier: surface"]


def test_one_drag_and_one_key_label_a_range_without_a_camera(show):
    ui = show(signals())
    label_ten_ranges(ui)
    pixels, frame = ui.colours(ui.timeline), ui.document.frame
    for span in frame.context.spans[:3]:
        for tier in ("gait", "surface"):
            at = ui.on_lane(f"tier: {tier}", span.stop_ns / 1e9 - 0.2)
            has_colour = pixels[at.y(), at.x()] == span_colour(ui.document, span).rgb() & 0xFFFFFF
            assert has_colour == (tier == span.tier)
    ui.key("Ctrl+Z")
    assert len(labels(ui)) == 9


def test_ten_ranges_on_two_tiers_of_real_wearables(show, real, tmp_path):
    path = shutil.copytree(
        real / "tables/csv-xsens-dot", tmp_path / "dot", copy_function=shutil.copy
    )
    ui = show(path)
    label_ten_ranges(ui)
    ui.key("Ctrl+S")
    assert hf.load(path).channels["labels"].to_numpy()["tier"].tolist() == ["gait", "surface"] * 5


def test_the_keys_show_while_a_range_is_selected(show):
    ui = show(signals())
    add_tiers(ui)
    assert not key_hints(ui.session)
    select(ui, 8, 9)
    hints = key_hints(ui.session)
    assert [text for text, _ in hints] == ["gait:", "1  walk", "2  run", "surface:", "3  grass"]
    assert int(hints[-1][1][1:], 16) in ui.colours(ui.timeline)[4]


def test_a_free_key_asks_once_and_a_selected_label_takes_a_key(show):
    ui = show(signals())
    select(ui, 1, 2)
    ui.key("7")
    fill_in(ui, "grass", "surface")
    select(ui, 3, 4)
    ui.key("4")
    fill_in(ui, "bump", "no tier")
    select(ui, 5, 6)
    ui.key("7", "4")
    assert labels(ui) == [
        ("surface", "grass", 1, 2),
        ("", "bump", 3, 4),
        ("surface", "grass", 5, 6),
    ]
    ui.click(ui.timeline, ui.on_lane("tier: surface", 5.5))
    ui.key("4")
    assert labels(ui)[2] == ("", "bump", 5, 6)
    ui.playhead.seek(7 * 10**9)
    ui.key("L", "Shift+F", "7")
    assert labels(ui)[3] == ("surface", "grass", 7, 7.1)


def test_a_key_goes_to_the_box_or_the_range_that_was_selected_last(ui):
    add_tiers(ui)
    with ui.document.editing("Add classes") as editor:
        editor.set_class("car")
        editor.set_class("van")
    ui.draw(20, 20, 40, 40)
    select(ui, 1, 2)
    ui.key("2")
    (track,) = ui.document.edits.tracks.values()
    assert (track.label, labels(ui)) == ("car", [("gait", "run", 1, 2)])
    select(ui, 1, 0)
    ui.click_pixel(40, 40)
    ui.key("2")
    assert ui.document.edits.tracks[track.id].label == "van" and len(labels(ui)) == 1


def test_the_ends_of_the_selection_drag_and_the_video_follows(ui):
    select(ui, 1, 2)
    assert ui.session.row_on_screen("camera") == 20
    ui.drag(ui.timeline, ui.on_lane("imu", 1), ui.on_lane("imu", 0.5))
    assert ui.chosen.range_ns == (5 * 10**8, 2 * 10**9)
    assert ui.session.row_on_screen("camera") == 5
    ui.drag(ui.timeline, on_ruler(ui, 0.5), on_ruler(ui, 3))
    assert ui.chosen.range_ns == (2 * 10**9, 3 * 10**9)
    assert ui.session.row_on_screen("camera") == 30


def test_the_list_searches_seeks_and_moves_a_label(show):
    ui = show(signals())
    with ui.document.editing("Label") as editor:
        editor.exclude(0, 1, "walked off")
        editor.add_label(2, 3, "walk", tier="gait")
        editor.add_label(4, 5, "run", tier="gait")
        number = editor.add_label(6, 7, "walk", tier="intent")
    tab = ui.tab("Annotate")
    for text, count in (("walk", 3), ("GAIT", 2), ("walk intent", 1)):
        ui.type(tab.search, text)
        assert len(tab.items.keys) == count
    ui.pick_row(tab.items, 0)
    assert (ui.chosen.span, ui.playhead.time_ns) == (number, 6 * 10**9)
    ui.pick(tab.range_tier, "gait")
    assert labels(ui)[3] == ("gait", "walk", 6, 7) and not tab.items.keys
    ui.act("move_to_tier")
    ui.reply("plan")
    assert labels(ui)[3] == ("plan", "walk", 6, 7)


def test_tiers_and_their_classes_are_added_renamed_and_removed(show):
    ui = show(signals())
    add_tiers(ui)
    classes = ui.tab("Annotate").classes
    ui.act("add_class")
    ui.reply("sand")
    ui.pick(classes.key, "key 1")
    select(ui, 1, 2)
    ui.key("1")
    ui.act("rename_class")
    ui.reply("beach")
    title = QPoint(20, ui.on_lane("tier: surface", 0).y())
    ui.click(ui.timeline, title)
    QTest.mouseDClick(ui.timeline, LEFT, Qt.KeyboardModifier.NoModifier, title)
    ui.reply("ground")
    assert labels(ui) == [("ground", "beach", 1, 2)]
    ui.pick_row(classes.listing, classes.listing.keys.index(("ground", "")))
    ui.act("remove_class")
    assert "the 1 label on ground" in ui.dialog.message.text()
    ui.press("Remove")
    assert (labels(ui), lanes(ui)) == ([], ["tier: gait"])


def test_keys_carry_over_to_the_next_episode(show, tmp_path):
    ui = show(demos(tmp_path, (20, 20)))
    add_tiers(ui)
    ui.key("PgDown")
    select(ui, 0.5, 1)
    ui.key("3")
    assert labels(ui) == [("surface", "grass", 0.5, pytest.approx(1))]
    assert ui.document.edits.range_classes["surface", "grass"].key == 3


@pytest.mark.parametrize("where", ["timeline", "plot"])
def test_a_dragged_end_snaps_to_its_neighbour_and_not_to_itself(show, where):
    ui = show(signals())
    with ui.document.editing("Label") as editor:
        first = editor.add_label(1, 3, "walk")
        editor.add_label(5, 7, "run")
    ui.session.selection.set(span=first)
    ui.wait()
    view = ui.timeline if where == "timeline" else ui.panel("imu").view

    def at(seconds):
        if where == "timeline":
            return ui.on_lane("labels", seconds)
        return QPoint(round(view.placed.x(seconds * 10**9)), round(view.placed.area.center().y()))

    def stop_ns():
        return ui.document.frame.context.ranges.numbered(first).stop_ns

    ui.drag(view, at(3), at(3) + QPoint(4, 0))
    assert stop_ns() > 3 * 10**9
    ui.drag(view, at(3) + QPoint(4, 0), at(5) - QPoint(3, 0))
    assert stop_ns() == 5 * 10**9


def test_a_class_has_one_colour_and_is_offered_in_every_episode(show, tmp_path):
    def label(*texts):
        for text in texts:
            ui.act("label_all")
            offered = ui.dialog.focusWidget()
            choices.append([offered.itemText(at) for at in range(offered.count())])
            ui.reply(text)
        spans = ui.document.frame.context.spans
        return {span.label: span_colour(ui.document, span).name() for span in spans}

    ui, choices = show(demos(tmp_path, (20, 20))), []
    first = label("turn handle", "open door")
    ui.key("PgDown")
    second = label("open door", "let go")
    assert choices[2] == ["turn handle", "open door"]
    assert second["open door"] == first["open door"]
    assert len({*first.values(), *second.values()}) == 3


def test_a_class_that_gets_a_key_takes_no_colour_of_another_episode(show, tmp_path):
    ui = show(demos(tmp_path, (20, 20)))
    ui.act("label_all")
    ui.reply("open door")
    ui.key("PgDown")
    ui.session.selection.set(range_ns=(0, 10**8))
    ui.key("1")
    ui.reply("reach")
    colours = {ui.document.range_colour(RangeClass("", name)) for name in ("open door", "reach")}
    assert len(ui.document.frame.context.spans) == 1 and len(colours) == 2
