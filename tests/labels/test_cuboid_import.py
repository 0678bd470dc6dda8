"""Importing KITTI's label files and tracklets, and CVAT's 3D export."""

import shutil

import numpy as np
import pytest
from support import drives
from support import labelled_datasets as data
from support.labelled_datasets import assert_cuboids, car, shown, write

import hfcore as hf
from hfcore.cli import main


@pytest.fixture
def editor(tmp_path):
    with hf.edit(drives.write_kitti(tmp_path / "raw", frames=6)) as editor:
        yield editor


def test_tracklets_are_one_step_and_add_nothing_twice(editor, tmp_path):
    text = data.tracklets([car(1), car(2), car(3)], first=4, truncation=[0])
    path = write(tmp_path / "labels/tracklet_labels.xml", text.replace('"yes"', '"true"'))
    report = editor.import_labels(path.parent)
    assert str(report).startswith("Imported 2 cuboids on 2 frames, in 1 track from KITTI")
    assert report.skipped["cuboids on scans that the recording does not have"] == 1
    assert_cuboids(shown(editor.frame)[3:], [{}, {"Car": car(1)}, {"Car": car(2)}], 1e-9)
    (track,) = editor.history.edits.tracks.values()
    assert track.one_size and track.keys["occluded"].tolist() == [False, True]
    again = editor.import_labels(path)
    assert again.cuboids == 0 and again.skipped["labels that the recording has already"] == 2
    assert editor.undo() and not editor.history.edits and not editor.undo()


def test_cvat_gives_the_centre_other_sizes_and_gaps(editor, tmp_path):
    cuboids = [data.tilted(car(n)) for n in range(3)]
    path = write(tmp_path / "a.xml", data.tracklets(cuboids, cvat=True, truncation=[1]))
    write(tmp_path / "frame_list.txt", "".join(f"{n} {n + 2:010}\n" for n in range(3)))
    for format in (None, "cvat", "cvat-3d"):
        assert editor.import_labels(path, format=format).format == "CVAT 3D"
        wanted = [{}, {}, {"Car": cuboids[0]}, {}, {"Car": cuboids[2]}, {}]
        assert_cuboids(shown(editor.frame), wanted, 1e-9)
        editor.undo()
    editor.import_labels(path, format="kitti-tracklets")
    assert shown(editor.frame)[3]["Car"][3:6].tolist() == [1.5, 4.2, 1.8]


def test_label_files_take_the_calibration_beside_them(editor, tmp_path):
    root = data.kitti_object(tmp_path / "object")
    report = editor.import_labels(root)
    assert (report.cuboids, report.boxes, report.frames, report.tracks) == (4, 5, 3, 0)
    assert_cuboids(shown(editor.frame), [*data.OBJECTS, {}, {}])
    assert editor.frame.metadata["hfviewer"]["reviewed"]
    before = editor.history.edits
    assert editor.import_labels(root / "training/label_2/000002.txt").cuboids == 0
    assert editor.history.edits.entries() == before.entries()


def test_a_lone_label_file_takes_the_recordings_calibration(tmp_path):
    root = data.kitti_tracking(tmp_path / "set")
    path = shutil.move(root / "training/label_02/0000.txt", tmp_path / "results.txt")
    shutil.rmtree(root / "training/image_02")
    hf.save(hf.load(root), tmp_path / "copy.hframe")
    for source in (root, tmp_path / "copy.hframe"):
        assert main(["labels", "import", str(source), str(path)]) == 0
        assert_cuboids(shown(hf.load(source)), data.sequence())


def test_a_folder_of_sequences_gives_each_episode_its_own(editor, tmp_path):
    root = data.kitti_tracking(tmp_path / "set")
    folder = shutil.move(root / "training/label_02", tmp_path / "results")
    with hf.edit(root, episode="0001") as own:
        own.import_labels(folder)
        assert_cuboids(shown(own.frame), data.sequence(2))
    with pytest.raises(hf.HyperframeError, match=r"Name one file, such as 0000\.txt"):
        editor.import_labels(folder)


@pytest.mark.parametrize(
    ("label", "change"),
    [
        ("traffic cone", str),
        ("Class 2", str),
        ("Car", lambda line: line.replace(" ", "\t")),
        ("Car", lambda line: line.replace(" ", ",")),
        ("Car", lambda line: line.replace(".", ",").replace(" ", ";")),
        ("Car", lambda line: f"type truncated occluded\n\n{line.strip()} 0.9"),
        ("Fußgänger", lambda line: line.replace("\n", "\r\n").encode("utf-16")),
    ],
)
def test_lines_as_people_write_them(editor, tmp_path, label, change):
    write(tmp_path / "calib/000001.txt", data.kitti_calibration())
    editor.import_labels(write(tmp_path / "own/000001.txt", change(data.kitti_line(label, car(0)))))
    assert_cuboids(shown(editor.frame)[:2], [{}, {label: car(0)}])


LINE = data.kitti_line("Car", car(0))
TRACKLETS = data.tracklets([car(0), car(1)])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("000001.txt", LINE + LINE[:30], "line 2 has 8 numbers"),
        ("000001.txt", "Car 0.00 0\n" + LINE, "line 1 has 2 numbers"),
        ("000001.txt", LINE + "0 1 " + LINE, "line 2 has a frame and a track"),
        ("000077.txt", LINE, "None of its 1 cuboid"),
        ("a.xml", TRACKLETS[:-30], "cannot be read"),
        ("a.xml", TRACKLETS.replace("<l>", "<l>-"), "not above zero"),
        ("a.xml", TRACKLETS.replace("<count>2", "<count>3"), "has 2 poses"),
        ("a.xml", TRACKLETS.replace("<ty>2.0", "<ty>inf"), "pose 1 of tracklet 1"),
    ],
)
def test_bad_labels_change_nothing(editor, tmp_path, name, text, cause):
    with pytest.raises(hf.HyperframeError, match=cause) as raised:
        editor.import_labels(write(tmp_path / name, text))
    assert name in str(raised.value) and not editor.history.edits


def test_bad_or_absent_calibration_changes_nothing(editor, tmp_path):
    path = write(tmp_path / "labels/000000.txt", LINE)
    np.save(tmp_path / "scan.npy", data.scan())
    with hf.edit(tmp_path / "scan.npy") as bare, pytest.raises(hf.HyperframeError, match="calib"):
        bare.import_labels(path)
    write(tmp_path / "calib/000000.txt", data.kitti_calibration().replace("P2: 60.0", "P2: x"))
    with pytest.raises(hf.HyperframeError, match=r"calib.000000\.txt: line 3"):
        editor.import_labels(path)
    assert not editor.history.edits
