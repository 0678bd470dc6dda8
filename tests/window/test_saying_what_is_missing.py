"""The window says when it has left something out or undone."""

import cv2
import numpy as np

import hfcore as hf


def test_a_copy_tells_of_the_samples_that_could_not_be_read(show, tmp_path):
    folder = tmp_path / "camera"
    folder.mkdir()
    for n in range(3):
        cv2.imwrite(str(folder / f"{n}.png"), np.full((8, 8, 3), n, np.uint8))
    ui = show(folder, rate=10)
    (folder / "2.png").unlink()
    ui.window.saving.save_copy(tmp_path / "copy.hframe")
    ui.wait()
    assert ui.dialog.windowTitle() == "The copy lacks some samples"
    assert "camera" in ui.dialog.message.text()


def test_a_command_that_cannot_be_made_is_not_said_to_be_copied(ui):
    ui.act("export")
    dialog = ui.dialog
    dialog.fields._choices["tolerance"].setEditText("soon")
    dialog._copy()
    assert "not a tolerance" in dialog.detail.text()
    assert dialog.note.text() == ""


def test_long_metadata_says_how_much_is_not_listed(show):
    metadata = {f"key {n}": n for n in range(503)}
    tree = show(hf.Hyperframe({"a": hf.Channel([1.0], [0.0])}, metadata)).tab("Metadata").tree
    assert tree.topLevelItem(tree.topLevelItemCount() - 1).text(1) == "3 more are not listed"
