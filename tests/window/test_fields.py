"""Typing and scrolling change what they are meant to, and nothing else."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import hfcore as hf
from hfcore.errors import Advice
from hfviewer.widgets.flags import without_flags


def test_enter_takes_the_text_as_it_stands(ui):
    for typed in ("turn left", "turn", "Turn", None):
        ui.key("F", "Shift+L")
        ui.reply(typed) if typed else ui.key("Return")
        assert ui.dialog is None
    labels = ui.document.frame.channels["labels"].to_numpy()["label"]
    assert labels.tolist() == ["turn left", "turn", "Turn", "Turn"]


@pytest.mark.parametrize("key", ["Ctrl+S", "Ctrl+Q"])
def test_what_is_still_being_typed_is_saved(ui, rig_path, key):
    ui.draw(10, 10, 20, 20)
    ui.window.inspector.setCurrentIndex(2)
    ui.key("Ctrl+S")
    ui.window.annotate.attributes.setFocus()
    QTest.keyClicks(QApplication.focusWidget(), "parked=true")
    ui.key(key)
    if key == "Ctrl+Q":
        ui.press("Save")
    (track,) = hf.load(rig_path).context.edits.tracks.values()
    assert track.attributes == {"parked": True}


def test_scrolling_past_a_field_changes_nothing(ui):
    ui.wheel(ui.tab("Align").slider, QPoint(5, 5), -3)
    ui.press(ui.tab("Sync").by_hand_button)
    ui.wheel(ui.window.sync.by_hand.offset, QPoint(5, 5), -3)
    assert ui.document.workspace.unsaved == 0


def test_remedies_name_the_field_and_leave_file_names_alone():
    said = without_flags(Advice("a--rate.csv: Pass --size, or pass --follow-links.", "size"))
    assert said == "a--rate.csv: Use “Image size”, or pass --follow-links."
