"""Changed sources, damaged edits and the suggested tolerance, through the window."""

import numpy as np
import pytest
from support.numbered_images import (
    about_edits,
    boxed,
    draw_and_save,
    image_folder,
    shown_boxes,
    write_image,
)

import hfcore as hf
from hfviewer.inspector.findings import FindingsList


def test_edits_that_are_set_aside_have_buttons_under_their_finding(show, tmp_path):
    cam = image_folder(tmp_path / "cam")
    draw_and_save(cam, "cam", 1, 5)
    write_image(cam / "frame_0005.png", 77)
    ui = show(cam)
    card = ui.window.findChild(FindingsList)
    assert card.place.isVisible() and not card.accept.isVisible()
    ui.press(card.discard)
    assert not card.place.isVisible() and boxed(ui.document.frame) == [1]
    ui.key("Ctrl+Z")
    ui.press(card.place), ui.press("Place them"), ui.key("Ctrl+S")
    frame = hf.load(cam)
    assert [image for image, _ in shown_boxes(frame)] == [1, 77] and about_edits(frame) == {}


def test_a_source_that_moved_while_open_offers_another_place(show, tmp_path):
    cam = image_folder(tmp_path / "day/cam")
    ui = show(cam)
    with ui.document.editing("Box") as editor:
        editor.set_box(editor.add_track("cam", "5"), 5, (1, 1, 5, 5))
    ui.wait()
    cam = cam.parent.rename(tmp_path / "monday") / "cam"
    ui.key("Ctrl+S"), ui.press("Save elsewhere…")
    ui.choose_file(cam.with_name("cam.edits.hframe"))
    assert ui.document.workspace.unsaved == 0 and boxed(hf.load(cam)) == [5]


def test_damaged_edits_offer_to_open_without_them(show, tmp_path):
    cam = image_folder(tmp_path / "cam")
    where = draw_and_save(cam, "cam", 5)
    where.write_bytes(where.read_bytes()[:-40])
    ui = show(None)
    ui.window.files.open_paths([cam]), ui.wait()
    ui.press("Open without them")
    assert list(ui.document.sensors) == ["cam"] and where.exists()
    assert "damaged_edits" in [finding.code for finding in ui.document.findings]


def rig(lidar_late=0.0):
    times = np.arange(40) / 10
    channels = {
        "camera": hf.Channel(np.zeros((40, 8, 8, 3), np.uint8), times),
        "lidar": hf.Channel([np.zeros((9 + n, 3), "f4") for n in range(40)], times + lidar_late),
    }
    return hf.Hyperframe(channels)


@pytest.mark.parametrize("first", [None, "Ctrl+S", "suggest"])
def test_a_tolerance_that_nobody_chose_follows_a_correction(show, tmp_path, first):
    hf.save(rig(), path := tmp_path / "rig.hframe")
    ui = show(path)
    assert ui.document.settings.tolerance_ns == 10**6
    if first:
        ui.act(first) if first == "suggest" else ui.key(first)
    with ui.document.editing("Correct") as editor:
        editor.set_clock("camera", "-30ms")
    ui.wait()
    assert ui.document.settings.tolerance_ns == 30 * 10**6 and ui.document.coverage.complete.all()
    ui.key("Ctrl+S")
    with hf.edit(path) as editor:
        editor.set_clock("camera", "-45ms")
        assert hf.export(editor.frame, tmp_path / "out").frames == 40
        editor.set_alignment(tolerance="5ms")
        with pytest.raises(hf.HyperframeError, match="no frame is left"):
            hf.export(editor.frame, tmp_path / "none")


def test_a_chosen_tolerance_stays(show):
    ui = show(rig())
    ui.type(ui.tab("Align").tolerance, "2 ms")
    with ui.document.editing("Correct") as editor:
        editor.set_clock("camera", "-30ms")
    ui.wait()
    assert ui.document.settings.tolerance_ns == 2 * 10**6
    assert not ui.document.coverage.complete.any()


def test_each_episode_is_exported_at_its_own_suggested_tolerance(show, tmp_path):
    (folder := tmp_path / "episodes").mkdir()
    for number, late in enumerate([0, 0.03]):
        hf.save(rig(late), folder / f"episode_{number}.hframe")
    ui = show(folder)
    ui.act("export")
    assert ui.dialog.headline.text().startswith("80 of 80 frames stay")
