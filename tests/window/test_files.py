import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QImage
from PySide6.QtWidgets import QPlainTextEdit
from support.drives import write_kitti
from support.soak_recordings import write_recordings

import hfcore as hf
import hfviewer
from hfcore.exporters.recipe import Recipe
from hfviewer.app import main
from hfviewer.state import opening
from hfviewer.widgets.fields import Choice


def drop(ui, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    ui.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, *keys))
    ui.wait()


def test_the_start_page_takes_a_drop_and_remembers_it(show, rig_path):
    ui = show()
    assert ui.window.start.isVisible()
    drop(ui, rig_path)
    assert ui.panel("camera").shown.row == 0
    ui.viewer.close()
    ui = show()
    ui.pick_row(ui.window.start.recent, 0)
    assert ui.document.name == "rig.hframe"


@pytest.mark.parametrize("content", [None, b"", b"\x89HFRAME\ncut"])
def test_a_bad_file_gives_one_message_and_loses_nothing(ui, tmp_path, content):
    if content is not None:
        (tmp_path / "bad.hframe").write_bytes(content)
    ui.draw(10, 10, 20, 20)
    drop(ui, tmp_path / "bad.hframe")
    ui.press("Discard")
    assert "bad.hframe" in ui.dialog.message.text()
    ui.press("OK")
    assert (ui.dialog, len(ui.boxes(0))) == (None, 1)


def test_a_damaged_image_is_named_and_the_rest_show(show, tmp_path):
    drive = write_kitti(tmp_path)
    (drive / "image_02/data/0000000000.png").write_bytes(b"\x89PNG cut")
    ui = show(drive)
    assert "0000000000.png is damaged" in ui.panel("image_02").view.notice
    ui.key("F")
    assert ui.panel("image_02").view.notice == ""


@pytest.mark.parametrize(("answer", "saved"), [("Save", True), ("Discard", False)])
def test_closing_asks_about_unsaved_edits(ui, rig_path, answer, saved):
    closed = []
    ui.window.closed.connect(lambda: closed.append(True))
    ui.draw(10, 10, 20, 20)
    ui.key("Ctrl+Q")
    ui.press("Cancel")
    assert not closed
    ui.key("Ctrl+Q")
    ui.press(answer)
    assert closed
    assert ("camera/boxes" in hf.load(rig_path).channels) == saved
    assert hf.edit(rig_path).recoverable == 0


def test_edits_left_behind_are_offered_back(show, ui, rig_path):
    ui.draw(10, 10, 20, 20)
    ui.viewer.close()
    ui = show(rig_path)
    assert ui.boxes(0) == []
    ui.press("Recover them")
    assert len(ui.boxes(0)) == 1


def test_edits_left_in_other_episodes_are_offered_at_once(show, tmp_path):
    dataset = write_recordings(tmp_path)[1]
    ui = show(dataset)
    ui.key("PgDown", "U", "X")
    ui.viewer.close()
    ui = show(dataset)
    assert "in 2 episodes" in ui.dialog.message.text()
    ui.press("Recover them")
    ui.key("Ctrl+S")
    done = hf.export(dataset, tmp_path / "kept.hframe")
    assert (done.manifest["rejected_episodes"], done.dropped) == (["demo_1"], {"excluded": 1})


def test_a_suggested_tolerance_is_saved_but_gives_way_to_a_slower_source(ui, rig_path, tmp_path):
    ui.key("X", "Ctrl+S")
    assert hf.export(rig_path, tmp_path / "a.hframe").dropped["lacking lidar"] == 5
    rows = "".join(f"{n * 0.4:.1f},{n}\n" for n in range(11))
    (tmp_path / "slow.csv").write_text("time (s),v\n" + rows)
    ui.window.files.add_sources([tmp_path / "slow.csv"])
    ui.wait()
    assert ui.document.settings.tolerance_ns == 200 * 10**6


def test_a_second_editor_is_merged_not_overwritten(ui, rig_path):
    with hf.edit(rig_path) as other:
        other.set_box(other.add_track("camera", "cone"), 0, (1, 2, 3, 4))
        other.save()
    ui.draw(10, 10, 20, 20)
    ui.key("Ctrl+S")
    ui.press("Merge both")
    assert sorted(hf.load(rig_path).channels["camera/boxes"][0]["label"]) == ["cone", "object"]
    assert ui.document.workspace.unsaved == 0


def test_a_read_only_folder_asks_for_another(show, tmp_path):
    drive = write_kitti(tmp_path / "locked")
    drive.parent.chmod(0o555)
    ui = show(drive)
    ui.draw(10, 10, 20, 20, "image_02")
    ui.key("Ctrl+S")
    assert "read-only" in ui.dialog.message.text()
    ui.press("Save elsewhere…")
    ui.choose_file(tmp_path / "mine")
    drive.parent.chmod(0o755)
    assert len(hf.load(drive).channels["image_02/boxes"][0]) == 1


def test_a_whole_copy_has_the_edits_and_leaves_the_original_open(ui, rig_path, tmp_path):
    ui.draw(10, 10, 20, 20)
    ui.act("save_copy")
    ui.choose_file(tmp_path / "copy.h5")
    assert len(hf.load(tmp_path / "copy.h5").channels["camera/boxes"][0]) == 1
    assert (ui.document.name, ui.document.workspace.unsaved) == ("rig.hframe", 1)
    assert "camera/boxes" not in hf.load(rig_path).channels


def test_sources_on_separate_clocks_are_lined_up(show, rig_path, tmp_path):
    (tmp_path / "phone.csv").write_text(
        "time (s),v\n" + "".join(f"{5000 + n / 10},{n}\n" for n in range(30))
    )
    ui = show(rig_path)
    ui.window.files.add_sources([tmp_path / "phone.csv"])
    ui.wait()
    ui.press("Line up the starts")
    assert ui.document.frame.channels["phone"].timestamps[0] == 0


def test_the_readers_question_is_asked_and_remembered(show, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("a,b\n" + "".join(f"{n * 20},{n % 3}\n" for n in range(30)))
    ui = show()
    ui.window.files.open(opening.Request([path], opening.Options(time_column="c")))
    ui.wait()
    assert "a,b" in ui.dialog.findChild(QPlainTextEdit).toPlainText()
    ui.dialog.findChildren(Choice)[-1].setEditText("a")
    ui.press("Open")
    while ui.dialog:  # And then the unit, if the reader cannot tell it.
        ui.press("Open")
    ui.key("Ctrl+S")
    assert hf.load(path).channels["table"].columns == ["b"]


def test_the_time_column_is_picked_from_the_tables_own(show, tmp_path):
    (tmp_path / "a.csv").write_text("time,gps time,v\n0,7,1\n1,9,0\n2,11,1\n")
    ui = show(tmp_path / "a.csv")
    ui.act("reader_options")
    (field,) = [f for f in ui.dialog.findChildren(Choice) if f.findText("gps time") > 0]
    ui.pick(field, "gps time")
    ui.press("Open")
    assert ui.document.frame.channels["a"].timestamps.tolist() == [7, 9, 11]


def test_a_rate_can_be_given_to_data_without_time(show, tmp_path):
    np.savez(tmp_path / "steps.npz", speed=np.arange(50.0) % 7)
    ui = show(tmp_path / "steps.npz")
    ui.press(ui.window.findings.timing)
    ui.reply("25")
    assert ui.document.frame.channels["speed"].sample_rate == 25
    ui.key("Ctrl+W")
    ui.press("Save")
    assert hf.load(tmp_path / "steps.npz").channels["speed"].sample_rate == 25
    ui = show(tmp_path / "steps.npz")
    assert ui.document.workspace.unsaved == 0
    ui.act("reader_options")
    for field in ui.dialog.findChildren(Choice):
        field.setEditText("")
    ui.press("Open")
    ui.key("Ctrl+S")
    assert hf.load(tmp_path / "steps.npz").channels["speed"].sample_rate == 1


def test_edits_made_on_receive_times_stay_on_their_frames(show, tmp_path, monkeypatch):
    times = np.arange(20) / 10
    camera = hf.Channel(np.zeros((20, 120, 160), np.uint8), times, receive_time=times + 3)
    hf.save(hf.Hyperframe({"camera": camera}), tmp_path / "log.hframe")
    ui, waiting = show(), []
    monkeypatch.setattr(opening, "opens_slowly", lambda paths: True)
    switch = ui.window.files._switch_clock
    monkeypatch.setattr(ui.window.files, "_switch_clock", waiting.append)
    drop(ui, tmp_path / "log.hframe")
    assert ui.playhead.time_ns == 3 * 10**9
    ui.key("Shift+F")
    ui.draw(10, 10, 20, 20)
    ui.key("X")
    switch(*waiting)
    ui.wait()
    assert (ui.playhead.time_ns, len(ui.boxes(10))) == (10**9, 1)
    assert np.flatnonzero(~ui.document.frame.channels["camera"].valid).tolist() == [10]


def test_screenshot_at_a_time_and_bad_input_on_the_command_line(qapp, rig_path, tmp_path, capsys):
    assert main([str(rig_path), "--at", "+3s", "--screenshot", str(tmp_path / "a.png")]) == 0
    image = QImage(str(tmp_path / "a.png"))
    assert image.pixelColor(image.width() // 2, 120).getRgb()[:3] == (30, 30, 30)
    (tmp_path / "odd.xyz").write_bytes(bytes(range(256)))
    assert main([str(tmp_path / "odd.xyz"), "--screenshot", str(tmp_path / "b.png")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "odd.xyz" in line
    with pytest.raises(hf.HyperframeError, match=r"odd\.xyz"):
        hfviewer.show(tmp_path / "odd.xyz", block=False)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_it_says_so_and_can_still_draw(rig_path, tmp_path):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    options = {
        "env": {k: v for k, v in os.environ.items() if k not in hidden},
        "capture_output": True,
    }
    command = [sys.executable, "-m", "hfviewer", str(rig_path)]
    refused = subprocess.run(command, **options)
    assert (refused.returncode, b"--screenshot" in refused.stderr) == (2, True)
    drawn = subprocess.run([*command, "--screenshot", str(tmp_path / "a.png")], **options)
    assert (drawn.returncode, (tmp_path / "a.png").is_file()) == (0, True)


def test_quitting_during_an_export_asks_and_cancel_leaves_nothing(ui, tmp_path, qtbot):
    go = threading.Event()
    frame = ui.document.frame
    ui.window.exporting.export(
        lambda: go.wait() and {"": frame}, tmp_path / "out.h5", Recipe(), Recipe()
    )
    ui.window.close()
    qtbot.waitUntil(lambda: ui.dialog is not None)
    ui.dialog.buttons["Keep going"].click()
    ui.window.status.cancel.click()
    go.set()
    ui.wait()
    assert (ui.dialog, [path.name for path in tmp_path.iterdir()]) == (None, ["rig.hframe"])


def test_save_as_asks_before_a_completed_name_replaces_a_file(ui, tmp_path):
    (tmp_path / "run.2.edits.hframe").write_bytes(b"earlier work")
    ui.act("save_as")
    ui.choose_file(tmp_path / "run.2")
    assert "run.2.edits.hframe exists already" in ui.dialog.message.text()
    ui.press("Cancel")
    assert (tmp_path / "run.2.edits.hframe").read_bytes() == b"earlier work"
