"""A dataset's own labels are edited like any others, and only the changes are saved."""

import shutil

import pytest
from support import labelled_datasets as data
from support.labelled_datasets import OBJECTS, assert_cuboids, car, shown, write
from support.reader_findings import said

import hfcore as hf
from hfcore.readers.registry import READERS
from hfcore.storage import sidecar

CUBOIDS = "velodyne/cuboids"


@pytest.fixture
def root(tmp_path):
    return data.kitti_object(tmp_path / "kitti")


def number_on(editor, row, lidar="velodyne"):
    tracks = editor.history.edits.tracks.values()
    return next(t.id for t in tracks if t.channel == lidar and t.reach[0] == row)


def saved_tracks(root):
    return sidecar.read(sidecar.beside(root)).get(None).tracks


def test_changes_deletions_and_their_undoing_are_saved(root):
    with hf.edit(root) as editor:
        editor.set_cuboid(number_on(editor, 2), 2, car(9))
        editor.remove_track(number_on(editor, 3))
        editor.save()
        assert len(saved_tracks(root)) == 1
        assert_cuboids(shown(hf.load(root, rate=5)), [*OBJECTS[:2], {"Car": car(9)}, {}])
        assert editor.undo() and editor.undo()
        editor.save()
    assert not saved_tracks(root)
    assert_cuboids(shown(hf.load(root)), OBJECTS)


def test_changes_follow_their_labels_when_the_dataset_changes(root):
    with hf.edit(root) as editor:
        editor.set_track_label(number_on(editor, 2), "Van")
        editor.remove_track(number_on(editor, 3))
        editor.save()
    write(root / "training/label_2/000001.txt", data.kitti_line("Tram", car(1)))
    moved = shutil.move(root, root.with_name("moved"))
    shutil.move(sidecar.beside(root), sidecar.beside(moved))
    wanted = [OBJECTS[0], {"Tram": car(1)}, {"Van": car(2)}, {}]
    with hf.edit(moved) as editor:
        assert_cuboids(shown(editor.frame), wanted)
        editor.add_label("+0s", "+1s", "seen")
        editor.save()
    assert len(saved_tracks(moved)) == 1
    write(moved / "training/label_2/000003.txt", data.kitti_line("Car", car(5), 1))
    frame = hf.load(moved)
    assert_cuboids(shown(frame), [*wanted[:3], {"Car": car(5)}])
    assert "no longer has the original of 1 label" in said(frame)


@pytest.fixture
def tracking(tmp_path):
    return data.kitti_tracking(tmp_path / "tracking")


def rename_car_and_delete_pedestrian(root):
    with hf.edit(root) as editor:
        editor.set_track_label(1, "Van")
        editor.remove_track(2)
        editor.save()


@pytest.mark.parametrize("scan", [0, 4])
def test_changed_tracks_stay_changed_when_a_scan_is_deleted(tracking, scan):
    rename_car_and_delete_pedestrian(tracking)
    file = tracking / f"training/velodyne/0000/{scan:06}.bin"
    content = file.read_bytes()
    file.unlink()
    with hf.edit(tracking) as editor:
        assert_cuboids(shown(editor.frame), [{"Van": car(n)} for n in range(6) if n != scan])
        editor.add_label("+0.1s", "+0.2s", "seen")
        editor.save()
    file.write_bytes(content)
    assert_cuboids(shown(hf.load(tracking)), [{"Van": car(n)} for n in range(6)])


def test_a_changed_track_shows_only_its_labels_on_added_scans(tracking):
    file = tracking / "training/velodyne/0000/000005.bin"
    content = file.read_bytes()
    file.unlink()
    rename_car_and_delete_pedestrian(tracking)
    file.write_bytes(content)
    wanted = [*({"Van": car(n)} for n in range(5)), data.sequence()[5]]
    with hf.edit(tracking) as editor:
        assert_cuboids(shown(editor.frame), wanted)
        assert "new labels for 2 tracks of velodyne" in said(editor.frame)
        numbers = {str(r["label"]): int(r["track"]) for r in editor.frame.channels[CUBOIDS][5]}
        editor.merge_tracks(1, numbers["Car"])
        editor.save()
    wanted[5] = {"Van": car(5), "Pedestrian": data.walker(5)}
    assert_cuboids(shown(hf.load(tracking)), wanted)


def test_two_editors_merge(root):
    with hf.edit(root) as first, hf.edit(root) as second:
        first.remove_track(number_on(first, 2))
        first.set_cuboid(first.add_track("velodyne", "Tram"), 1, car(1))
        first.save()
        second.set_track_label(number_on(second, 3), "Van")
        second.set_cuboid(second.add_track("velodyne", "Bus"), 1, car(4))
        second.save(conflict="merge")
        wanted = [OBJECTS[0], {"Tram": car(1), "Bus": car(4)}, {}, {"Van": car(3)}]
        assert_cuboids(shown(second.frame), wanted)
    assert_cuboids(shown(hf.load(root)), wanted)
    assert len(saved_tracks(root)) == 3


def test_two_copies_opened_together_keep_their_own_changes(root):
    other = data.kitti_object(root.with_name("other"))
    for source, row in ((root, 2), (other, 2)):
        with hf.edit(source) as editor:
            editor.remove_track(number_on(editor, row))
            editor.save()
    with hf.edit([root, other]) as editor:
        editor.remove_track(number_on(editor, 3, "other/velodyne"))
        editor.save()
    counts = {"velodyne": [2, 0, 0, 1], "other/velodyne": [2, 0, 0, 0]}
    both = hf.load([root, other])
    assert {name: list(map(len, shown(both, name))) for name in counts} == counts
    assert list(map(len, shown(hf.load(other)))) == counts["other/velodyne"]
    assert list(map(len, shown(hf.load([other, root]), "kitti/velodyne"))) == counts["velodyne"]


def test_episodes_keep_their_own_changes(tmp_path):
    root = data.nuscenes(tmp_path / "set")
    with hf.edit(root, episode=2) as editor:
        editor.remove_track(number_on(editor, 0, "LIDAR_TOP"))
        editor.remove_range(min(editor.history.edits.ranges))
        editor.save()
    for episode, labels, ranges in ((1, ["human", "vehicle.car"], 4), (2, ["human"], 3)):
        frame = hf.load(root, episode=episode)
        assert sorted(shown(frame)[0]) == labels and len(frame.context.edits.ranges) == ranges


@pytest.mark.parametrize(
    ("make", "part", "camera"),
    [
        (data.kitti_object, "", "image_2"),
        (data.kitti_object, "training", "image_2"),
        (data.kitti_tracking, "training/image_02/0000", "image_02"),
        (data.sustech_scene, "camera/front", "front"),
    ],
)
def test_edits_from_the_plain_folder_reader_stay(tmp_path, monkeypatch, make, part, camera):
    """That reader opened these folders before they had readers of their own."""
    root = make(tmp_path / "set")
    with monkeypatch.context() as patch:
        patch.setattr("hfcore.readers.registry.READERS", {"folders": READERS["folders"]})
        with hf.edit(root / part) as editor:
            name = next(n for n, c in editor.frame.channels.items() if c.kind == "image")
            editor.set_box(editor.add_track(name, "mine"), 1, (1, 2, 3, 4))
            path = editor.save()
    file = sidecar.read(path)
    file.sources = [{key: s[key] for key in ("path", "fingerprint")} for s in file.sources]
    for episode in file.episodes.values():
        del episode["channels"]
    sidecar.write(path, file, overwrite=True)
    with hf.edit(root) as editor:
        count = len(editor.history.edits.tracks)
        assert count == 1 + sum(hasattr(i, "keys") for i in editor.frame.context.dataset_labels)
        editor.add_label("+0s", "+0.1s", "seen")
        editor.save()
    frame = hf.load(root)
    assert "mine" in frame.channels[f"{camera}/boxes"][1]["label"]
    assert len(frame.context.edits.tracks) == count and len(saved_tracks(root / part)) == 1


def test_a_projection_stays_linked_to_a_label_whose_number_was_taken(root):
    labels = shutil.move(root / "training/label_2", root.parent)
    with hf.edit(root) as editor:
        editor.set_box(editor.add_track("image_2", "mine"), 1, (1, 2, 3, 4))
        editor.save()
    shutil.move(labels, root / "training")
    with hf.edit(root) as editor:
        source = next(t for t in editor.history.edits.tracks.values() if t.label == "Car")
        boxes = editor.project_track(source.id, "image_2")
        editor.save()
    with hf.edit(root) as editor:
        assert editor.project_track(source.id, "image_2") == boxes
        assert_cuboids(shown(editor.frame), OBJECTS)
