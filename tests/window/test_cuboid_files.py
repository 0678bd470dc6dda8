"""Importing and exporting cuboids through the window."""

import shlex

from PySide6.QtWidgets import QApplication
from support import drives
from support import labelled_datasets as data

import hfcore as hf
from hfcore.cli import main


def test_tracklets_are_imported_and_exported_for_every_scan(show, tmp_path):
    ui = show(drives.write_kitti(tmp_path / "raw", frames=4))
    cars = [data.car(n) for n in range(3)]
    ui.act("import_labels")
    ui.choose_file(data.write(tmp_path / "tracklet_labels.xml", data.tracklets(cars)))
    assert "3 cuboids on 3 frames" in ui.dialog.message.text()
    ui.dialog.accept()
    ui.key("Ctrl+S", "Ctrl+E")
    dialog, fields = ui.dialog, ui.dialog.fields._choices
    assert (fields["format"].value(), fields["target"].value()) == ("kitti", "velodyne_points")
    ui.pick(fields["format"], "COCO")
    assert fields["target"].value() == "image_02"
    ui.pick(fields["format"], "nuScenes")
    dialog.output.setText(str(tmp_path / "out"))
    ui.wait()
    assert dialog.headline.text().startswith("3 of 4 frames stay")
    dialog._copy()
    assert main(shlex.split(QApplication.clipboard().text())[1:]) == 0
    data.assert_cuboids(data.shown(hf.load(tmp_path / "out")), [{"Car": car} for car in cars])
    dialog.reject()


def test_a_recording_without_scans_says_why_it_cannot_be_kitti(show, tmp_path):
    ui = show(drives.write_euroc(tmp_path))
    ui.key("Ctrl+E")
    ui.pick(ui.dialog.fields._choices["format"], "KITTI object")
    assert "Include a point cloud" in ui.dialog.detail.text() and not ui.dialog.go.isEnabled()
