import shlex
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QPushButton
from support.driver import small_rig
from support.log_files import START, Sent, bag_messages, by_time, imu, write_db3
from support.small_recordings import demos

import hfcore as hf
from hfcore.cli import main
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.registry import FORMATS
from hfviewer.widgets.prompts import tell


def test_the_copied_command_exports_what_the_dialog_promised(ui, tmp_path):
    ui.key("X", "Ctrl+S", "Ctrl+E")
    dialog = ui.dialog
    ui.pick(dialog.fields._choices["format"], "HDF5")
    dialog.fields.every.setValue(2)
    dialog.output.setText(str(tmp_path / "out.h5"))
    ui.wait()
    assert dialog.headline.text().startswith("16 of 40 frames stay")
    assert "1 excluded, 3 lacking lidar" in dialog.detail.text()
    dialog._copy()
    assert main(shlex.split(QApplication.clipboard().text())[1:]) == 0
    assert len(hf.load(tmp_path / "out.h5").channels["camera"]) == 16
    ui.press(dialog.go)
    assert "exists already" in ui.dialog.message.text()


def test_leaving_a_channel_out_keeps_events_optional(show):
    frame = small_rig()
    frame.channels["battery"] = hf.Channel([90.0], [3.0])
    ui = show(frame)
    ui.key("Ctrl+E")
    ui.dialog.fields.channels.item(2).setCheckState(Qt.CheckState.Unchecked)
    ui.wait()
    assert ui.dialog.headline.text().startswith("40 of 40 frames stay")


def test_the_format_and_the_suffix_follow_each_other(ui, tmp_path):
    ui.draw(10, 10, 20, 20)
    ui.key("Ctrl+E")
    dialog, formats = ui.dialog, ui.dialog.fields._choices["format"]
    dialog.output.clear()
    for typed, expected in (("a.zarr", "zarr"), ("_2", "coco"), (".h5", "hdf5")):
        QTest.keyClicks(dialog.output, typed)
        assert formats.value() == expected
    ui.pick(formats, "robomimic HDF5")
    assert dialog.output.text() == "a.zarr_2.h5"
    ui.pick(formats, FORMATS["coco"].title)
    assert dialog.output.text() == "a.zarr_2"


def test_the_settings_are_still_there_after_a_refusal(ui, tmp_path):
    (tmp_path / "out.hframe").touch()
    ui.key("Ctrl+E")
    ui.pick(ui.dialog.fields._choices["target"], "imu")
    ui.pick(ui.dialog.fields._choices["tolerance"], "100 ms")
    ui.dialog.output.setText(str(tmp_path / "out.hframe"))
    promised = ui.dialog.headline.text()
    ui.press(ui.dialog.go)
    ui.press("Choose another name")
    assert (ui.dialog.headline.text(), ui.dialog.output.text()[-10:]) == (promised, "out.hframe")
    assert " of 400 frames" in promised


def test_a_recipe_shows_where_it_overrides_the_align_tab(ui, tmp_path):
    Recipe("hframe", tolerance="1s", methods={"imu": "hold"}).save(tmp_path / "r.json")
    ui.key("Ctrl+E")
    ui.dialog._load()
    ui.choose_file(tmp_path / "r.json")
    dialog, fields = ui.dialog, ui.dialog.fields._choices
    assert [fields[n].currentText() for n in ("tolerance", "method")] == ["1 s", "As in the recipe"]
    assert dialog.headline.text().startswith("40 of 40")
    ui.pick(fields["tolerance"], fields["tolerance"].itemText(0))
    assert dialog.headline.text().startswith("35 of 40")


def test_boxed_frames_that_another_sensor_costs_are_pointed_out(ui):
    ui.playhead.seek_sample("camera", 22)
    ui.wait()
    ui.draw(10, 10, 20, 20)
    ui.key("Ctrl+E")
    assert "1 boxed or reviewed frame: set “Incomplete frames”" in ui.dialog.detail.text()


def test_the_forecast_counts_what_the_format_writes_and_says_what_would_help(ui):
    ui.key("Ctrl+E")
    dialog, fields = ui.dialog, ui.dialog.fields._choices
    ui.pick(fields["format"], FORMATS["windows"].title)
    ui.pick(fields["window"], "1s")
    assert (dialog.fields.chosen().target, dialog.fields.chosen().channels) == ("imu", ["imu"])
    size = dialog.headline.text().split("about")[1]
    ui.pick(fields["stride"], "0.5s")
    assert dialog.headline.text().split("about")[1] != size
    ui.pick(fields["format"], FORMATS["hdf5"].title)
    assert (dialog.fields.chosen().target, dialog.fields.chosen().channels) == (None, None)
    ui.pick(fields["format"], FORMATS["windows"].title)
    ui.pick(fields["stride"], "As long as the window")
    ui.pick(fields["target"], "camera")
    ui.press(next(each for each in dialog.findChildren(QPushButton) if each.text() == "All"))
    assert "for up to 3 windows" in dialog.headline.text()
    assert "does not hold lidar" in dialog.detail.text()
    ui.pick(fields["target"], "30Hz")
    assert "would suit this target" not in dialog.detail.text(), "a suggestion follows the target"
    ui.pick(dialog.fields._choices["tolerance"], "20 ms")
    assert "would suit this target" in dialog.detail.text()
    ui.pick(fields["format"], FORMATS["ranges"].title)
    assert (dialog.headline.text(), dialog.go.isEnabled()) == ("0 labelled ranges", False)


def test_labels_of_other_episodes_can_be_exported(show, tmp_path):
    with hf.edit(path := demos(tmp_path), episode=2) as editor:
        editor.add_label(0.1, 0.4, "lift")
        editor.save()
    ui = show(path)
    ui.key("Ctrl+E")
    ui.pick(ui.dialog.fields._choices["range"], "Labelled lift")
    assert ui.dialog.headline.text().startswith("3 of 24 frames stay")


def test_an_episode_that_is_lost_is_named_before_and_after_the_export(show, tmp_path):
    with hf.edit(path := demos(tmp_path), episode=1) as editor:
        editor.exclude(0, 9, "bad")
        editor.save()
    ui = show(path)
    ui.key("Ctrl+E")
    ui.wait()
    assert "demo_1 was left out" in ui.dialog.detail.text()
    ui.press(ui.dialog.go)
    ui.wait()
    assert "demo_1 was left out" in ui.dialog.message.text()


def test_a_log_is_offered_as_a_log_with_the_topics_that_cannot_be_decoded(show, tmp_path):
    wheel = [Sent("/wheel", "acme/Wheel", START, {})]
    source = write_db3(tmp_path / "in.db3", by_time(imu(20), imu(5, "/other"), wheel))
    ui = show(source)
    ui.key("Ctrl+E")
    dialog, fields = ui.dialog, ui.dialog.fields
    assert (fields.format, dialog.headline.text()) == ("rosbag2", "26 messages")
    assert not fields._choices["target"].isVisible()
    ui.pick(fields._choices["format"], "HDF5")
    assert fields.channels.item(2).isHidden() and dialog.recipe().channels is None
    ui.pick(fields._choices["format"], "ROS 2 bag")
    fields.channels.item(0).setCheckState(Qt.CheckState.Unchecked)
    ui.wait()
    out = Path(dialog.output.text())
    ui.press(dialog.go)
    assert (
        "Wrote 6 messages" in ui.dialog.message.text() and "ignores" not in ui.dialog.message.text()
    )
    assert {topic for topic, _, _ in bag_messages(out)} == {"/other", "/wheel"}


def test_own_rates_hide_the_alignment_and_a_table_follows_its_suffix(ui, tmp_path):
    ui.key("Ctrl+E")
    dialog, fields = ui.dialog, ui.dialog.fields
    fields.every.setValue(2)
    fields.own_rates.click()
    ui.wait()
    assert dialog.headline.text() == "475 samples" and not fields.every.isVisible()
    assert dialog.recipe().to_json() == {"format": "hframe", "align": False}
    dialog.output.clear()
    QTest.keyClicks(dialog.output, "a.parquet")
    assert fields.format == "table" and dialog.recipe().align
    ui.pick(fields._choices["table"], "CSV")
    assert (fields.format, dialog.output.text()) == ("table", "a.csv")


def test_a_tier_of_another_episode_is_offered_for_sub_tasks(show, tmp_path):
    with hf.edit(path := demos(tmp_path), episode=2) as editor:
        editor.add_label(0.1, 0.3, "reach", tier="step")
        editor.save()
    ui = show(path)
    ui.key("Ctrl+E")
    fields = ui.dialog.fields
    assert fields.format == "robomimic"
    ui.pick(fields._choices["format"], "LeRobot v2.1")
    ui.pick(fields._choices["task_tier"], "As task text, from the tier step")
    fields.bookkeeping.click()
    assert (ui.dialog.recipe().task_tier, ui.dialog.recipe().bookkeeping) == ("step", False)


def test_episodes_without_a_verdict_are_counted_once_one_is_kept(show, tmp_path):
    ui = show(demos(tmp_path))
    ui.key("Ctrl+E")
    assert "Neither" not in ui.dialog.detail.text()
    ui.dialog.reject()
    ui.key("Y", "U", "Ctrl+E")
    note = "Neither kept nor rejected, and so counted as kept: 1 episode."
    assert note in ui.dialog.detail.text()
    ui.press(ui.dialog.go)
    assert note in ui.dialog.message.text().splitlines()


def test_a_long_report_leaves_its_button_on_the_screen(ui):
    tell(ui.window, "Exported", "A note.\n" * 500)
    ui.wait()
    assert ui.dialog.height() < ui.dialog.screen().availableGeometry().height()
    assert ui.dialog.message.height() > 500 * ui.dialog.fontMetrics().ascent()


def test_a_formats_settings_outlast_an_export_in_another(ui, tmp_path):
    ui.key("Ctrl+E")
    fields = ui.dialog.fields._choices
    ui.pick(fields["format"], FORMATS["windows"].title)
    ui.pick(fields["stride"], "50%")
    ui.pick(fields["format"], FORMATS["table"].title)
    ui.type(ui.dialog.output, str(tmp_path / "a.parquet"))
    while ui.dialog:
        ui.dialog.go.click() if hasattr(ui.dialog, "go") else ui.dialog.reject()
        ui.wait()
    assert (tmp_path / "a.parquet").exists()
    ui.key("Ctrl+E")
    ui.pick(ui.dialog.fields._choices["format"], FORMATS["windows"].title)
    assert ui.dialog.fields.chosen().stride == "50%"
