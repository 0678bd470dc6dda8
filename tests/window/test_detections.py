"""Pre-labelling and review in the window, with a function as the model."""

import threading

import h5py
import numpy as np
import pytest
from PySide6.QtCore import QPoint
from support import moving_squares
from support.moving_squares import boxes_by_track, saved_clip

import hfcore as hf
from hfcore.detection import detector, hugging_face

MODEL = "support.moving_squares:find_squares"


@pytest.fixture
def ui(show, tmp_path):
    return show(saved_clip(tmp_path))


def detect(ui, model=MODEL):
    ui.key("Ctrl+D")
    ui.dialog.model.setEditText(model)
    ui.key("Return")


def pending(ui):
    return sorted(number for number, track in ui.document.edits.tracks.items() if track.pending)


def on_screen(ui):
    return [box.track.id for box in ui.panel("camera").view.tool.boxes()]


def test_one_key_accepts_or_rejects_and_goes_on(ui):
    detect(ui)
    assert (pending(ui), ui.chosen.tracks, ui.document.editor.unsaved) == ([1, 2, 3], (1,), 1)
    assert ui.window.annotate.detections.isVisible() and ui.window.area.of_type("crops")
    ui.key("+")
    assert (pending(ui), ui.chosen.tracks) == ([2, 3], (2,))
    assert ui.playhead.row_of("camera") in boxes_by_track(ui.document.frame)[2]
    ui.key("I", "-")
    assert (list(ui.document.edits.tracks), ui.chosen.tracks) == ([1, 2], (2,))
    ui.key("=")
    assert not pending(ui) and not ui.window.annotate.detections.isVisible()
    ui.key("-")
    assert list(ui.document.edits.tracks) == [1, 2]
    ui.key(*["Ctrl+Z"] * 4)
    assert not ui.document.edits.tracks


def test_the_slider_hides_low_scores_everywhere(ui):
    detect(ui)
    ui.playhead.seek_sample("camera", 5)
    ui.session.selection.set(tracks=(3,))
    controls = ui.window.annotate.detections
    ui.click(controls.slider, QPoint(controls.slider.width() - 3, 9))
    assert (on_screen(ui), ui.chosen.tracks) == ([1, 2], ())
    assert (controls.score.text(), controls.count.text()) == (
        "Score ≥ 0.700",
        "2 to review, 1 under the score",
    )
    assert ui.window.annotate.items.keys == [("track", 1), ("track", 2)]
    assert "car #3" not in [lane.title for lane, _ in ui.timeline.placed_lanes()]
    ui.key("Ctrl+A")
    assert ui.chosen.tracks == (1, 2)
    ui.act("accept_shown")
    controls.slider.setValue(0)
    ui.wait()
    assert (pending(ui), on_screen(ui)) == ([3], [1, 2, 3])
    ui.act("reject_pending")
    assert list(ui.document.edits.tracks) == [1, 2]


def test_reviewing_a_frame_vouches_only_for_what_is_shown(ui, tmp_path):
    detect(ui)
    ui.window.annotate.detections.slider.setValue(1)
    ui.playhead.seek_sample("camera", 5)
    ui.wait()
    ui.key("W", "W")
    hf.export(ui.document.frame, tmp_path / "out.hframe")
    exported = boxes_by_track(hf.load(tmp_path / "out.hframe"))
    assert {number: list(rows) for number, rows in exported.items()} == {1: [5, 6], 2: [5, 6]}
    ui.key("Ctrl+Z", "Ctrl+Z")
    assert len(boxes_by_track(ui.document.frame)[3]) == 21


def test_boxes_that_were_reviewed_outlast_the_slider_and_rejecting_the_rest(ui):
    detect(ui)
    ui.playhead.seek_sample("camera", 5)
    ui.wait()
    ui.key("W", "Left")
    ui.window.annotate.detections.slider.setValue(2)
    ui.wait()
    assert on_screen(ui) == [1, 2, 3]
    ui.key("W")
    ui.act("reject_pending")
    assert [list(rows) for rows in boxes_by_track(ui.document.frame).values()] == [[5]] * 3
    assert not pending(ui)


def test_undo_selects_the_track_again_and_a_locked_one_is_left_alone(ui):
    detect(ui)
    ui.key("-", "Ctrl+Z")
    assert ui.chosen.tracks == (1,)
    ui.key("Shift+H", "-", "H", "W")
    assert (pending(ui), ui.chosen.tracks, ui.document.editor.unsaved) == ([1, 2, 3], (1,), 1)


def test_review_brings_the_tracks_camera_to_the_front(show, tmp_path):
    camera = moving_squares.squares_clip().channels["camera"]
    hf.save(hf.Hyperframe({"camera": camera, "right": camera}), tmp_path / "two.hframe")
    ui = show(tmp_path / "two.hframe")
    detect(ui)
    ui.act("accept_shown")
    ui.key("Esc")
    ui.session.selection.set(camera="right")
    detect(ui)
    assert ui.chosen.tracks == (4,)
    assert [ui.panel(name).visibleRegion().isEmpty() for name in ("camera", "right")] == [
        True,
        False,
    ]


def test_a_run_goes_on_while_another_episode_is_shown(show, tmp_path, monkeypatch):
    with h5py.File(tmp_path / "demos.hdf5", "w") as file:
        for n in range(2):
            file[f"data/demo_{n}/obs/camera"] = np.zeros((3, 32, 32, 3), np.uint8)
    go_on, found = threading.Event(), [((1, 1, 9, 9), "cup", 1)]
    monkeypatch.setattr(moving_squares, "find_squares", lambda _: go_on.wait() * found)
    ui = show(tmp_path / "demos.hdf5")
    first = ui.document.editor
    ui.key("Ctrl+D")
    ui.dialog.model.setEditText(MODEL)
    ui.dialog.buttons["Detect"].click()
    ui.document.show(ui.document.workspace.editor(1))
    go_on.set()
    ui.wait()
    assert (len(first.history.edits.tracks), pending(ui)) == (1, [])


def test_a_key_that_the_user_had_bound_stays_theirs(ui):
    ui.session.preferences.set("keys", {"box_tool": ["Ctrl+D"]})
    ui.window.actions_by_name._bind_keys()
    ui.key("Ctrl+D")
    assert (ui.chosen.tool, ui.dialog) == ("box", None)


def test_detections_look_different_until_accepted(ui):
    detect(ui)
    ui.key("Esc")
    before = ui.colours(ui.panel("camera").view)
    ui.act("accept_shown")
    assert (ui.colours(ui.panel("camera").view) != before).sum() > 200


def test_the_dialog_counts_the_selected_range_and_remembers(ui):
    ui.session.selection.set(range_ns=(500_000_000, 1_200_000_000))
    ui.key("Ctrl+D")
    dialog = ui.dialog
    dialog.model.setEditText(MODEL)
    dialog.every.setValue(3)
    dialog.classes.setText("person=walker")
    assert dialog.message.text() == "The detector will run on 3 of 7 images."
    ui.press("Detect")
    assert {n: list(rows) for n, rows in boxes_by_track(ui.document.frame).items()} == {
        1: list(range(5, 12))
    }
    ui.key("Ctrl+D")
    assert (ui.dialog.model.currentText(), ui.dialog.every.value()) == (MODEL, 3)
    ui.press("Detect")
    assert ui.document.edits.class_names() == ["walker"]


def test_it_runs_in_the_background_and_can_be_cancelled(ui, monkeypatch):
    running, go_on = threading.Event(), threading.Event()
    monkeypatch.setattr(
        moving_squares, "find_squares", lambda _: running.set() or go_on.wait() * []
    )
    ui.key("Ctrl+D")
    ui.dialog.model.setEditText(MODEL)
    ui.dialog.buttons["Detect"].click()
    assert running.wait(30)
    ui.window.status.cancel.click()
    go_on.set()
    ui.wait()
    assert not ui.document.edits and ui.dialog is None


def test_a_model_is_downloaded_only_after_asking(ui, monkeypatch):
    asked = []

    def load_model(model, download, progress):
        asked.append(download)
        if not download:
            raise hf.HyperframeError("It is not here.", code=hugging_face.NOT_DOWNLOADED)
        return moving_squares.find_squares

    monkeypatch.setattr(detector, "load_model", load_model)
    ui.session.has_assist = True
    detect(ui, "someone/detector")
    ui.press("Cancel")
    assert asked == [False]
    detect(ui, "someone/detector")
    ui.press("Download")
    assert (asked, pending(ui)) == ([False, False, True], [1, 2, 3])


def test_without_the_extra_the_menu_and_the_dialog_say_how_to_get_it(show, tmp_path, monkeypatch):
    monkeypatch.setattr(hugging_face, "find_spec", lambda name: None)
    ui = show(saved_clip(tmp_path))
    assert 'pip install ".[assist]"' in ui.window.actions_by_name["detect"].text()
    ui.key("Ctrl+D")
    assert "./run assist" in ui.dialog.message.text()
    assert not ui.dialog.buttons["Detect"].isEnabled()


def test_the_export_dialog_offers_unaccepted_detections(ui):
    detect(ui)
    ui.key("+", "Ctrl+E")
    fields = ui.dialog.fields
    assert fields.unaccepted.isVisible() and not fields.chosen().unaccepted
    fields.unaccepted.click()
    assert fields.chosen().unaccepted
