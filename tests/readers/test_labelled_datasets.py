"""KITTI, nuScenes and SUSTechPOINTS open in place, with their labels and calibration."""

import shutil

import numpy as np
import pytest
from support import drives
from support import labelled_datasets as data
from support.labelled_datasets import assert_cuboids, errors, shown, write
from support.reader_findings import said

import hfcore as hf
from hfcore.exporters.labelled import looked_at
from hfcore.model import calibration
from hfcore.readers.labelled import nuscenes_tables


@pytest.fixture
def objects(tmp_path):
    return data.kitti_object(tmp_path / "kitti")


@pytest.mark.parametrize("part", ["", "training"])
def test_kitti_object_frames_each_have_their_own_calibration(objects, part):
    frame = hf.load(objects / part)
    assert_cuboids(shown(frame), data.OBJECTS)
    records = frame.channels["velodyne/cuboids"][0]
    assert set(records["origin"]) == {"imported"} and set(records["track"]) == {-1}
    assert records["occluded"].tolist() == [True, False]
    assert frame.channels["image_2/boxes"][0][["x", "y", "w", "h"]][0].tolist() == (10, 12, 20, 16)
    ignored = [t.label for t in frame.context.edits.tracks.values() if "ignored" in t.attributes]
    assert ignored == ["DontCare"] and looked_at(frame, "velodyne").all()
    for row, variant in ((1, 0), (2, 1)):
        wanted = data.matrix(np.eye(3), [0.06, 0, 0]) @ data.camera_from_lidar(variant)
        np.testing.assert_allclose(frame.transform("image_2", "velodyne", f"+{row}s"), wanted)
        assert calibration.lens_of(frame.channels["image_2"], row).size == (96 - 4 * variant, 48)
    assert {found.severity for found in frame.context.findings} == {"note"}


def test_a_missing_file_shifts_no_other_frame(objects):
    (objects / "training/velodyne/000000.bin").unlink()
    frame = hf.load(objects, rate=10)
    assert frame.channels["velodyne"].timestamps_ns.tolist() == [10**8, 2 * 10**8, 3 * 10**8]
    assert_cuboids(shown(frame), data.OBJECTS[1:])
    assert "Left out 2: cuboids on scans" in said(frame)


def test_an_image_without_its_scan_shows_no_cuboid_of_another_frame(objects):
    (objects / "training/velodyne/000003.bin").unlink()
    with hf.edit(objects) as editor:
        tracks = editor.history.edits.tracks
        (car,) = (t.id for t in tracks.values() if t.channel == "velodyne" and t.reach[0] == 2)
        boxes = editor.project_track(car, "image_2")
        assert editor.history.edits.tracks[boxes].reach == (2, 2)


def test_kitti_tracking_opens_with_only_scans_and_oxts(tmp_path):
    root = data.kitti_tracking(tmp_path / "kitti")
    for name in ("image_02", "label_02", "calib"):
        shutil.rmtree(root / "training" / name)
    assert list(hf.load(root, episode="0001").channels) == ["velodyne", "oxts"]


def test_kitti_folders_keep_their_other_sensors_and_name_the_other_split(objects):
    shutil.copytree(objects / "training/image_2", objects / "training/depth")
    shutil.copytree(objects / "training", objects / "testing")
    write(objects / "training/speed.csv", "time,speed\n0.0,1\n1.5,2\n3.0,4\n")
    frame = hf.load(objects)
    assert {"depth", "speed"} <= frame.channels.keys() and "To see testing" in said(frame)


def test_another_kind_of_calib_folder_does_not_make_it_kitti(objects):
    for name in ("label_2", "calib"):
        shutil.rmtree(objects / "training" / name)
    write(objects / "training/calib/camera.txt", "fx: 60")
    assert hf.load(objects).metadata["format"] == "folder"


def test_kitti_without_scans_or_calibration_shows_its_boxes(objects):
    for name in ("velodyne", "calib"):
        shutil.rmtree(objects / "training" / name)
    frame = hf.load(objects)
    assert list(map(len, frame.channels["image_2/boxes"])) == [3, 0, 1, 1] and not errors(frame)
    assert "Left out 4: cuboids" in said(frame)


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("label_2", "1.50000", "tall", "line 1 has a value that is not a number"),
        ("label_2", "1.50000", "nan", "line 1 has a value that is not a number"),
        ("label_2", " 1.50000", "", "line 1 has 13 numbers"),
        ("label_2", "1.50000", "-1.5", "line 1 has a height"),
        ("calib", "R0_rect:", "R0_rect: 1", "line 5 (R0_rect) has 10 numbers"),
        ("calib", "Tr_velo_to_cam: ", "Tr_velo_to_cam: 7", "line 6 (Tr_velo_to_cam) does not hold"),
        ("calib", "R0_rect", "Other", "it has no line for R0_rect"),
    ],
)
def test_a_bad_kitti_file_costs_only_its_own_frame(objects, file, old, new, cause):
    path = objects / "training" / file / "000002.txt"
    write(path, path.read_text().replace(old, new))
    frame = hf.load(objects)
    (error,) = errors(frame)
    assert f"{path}: {cause}" in error
    assert_cuboids(shown(frame), [*data.OBJECTS[:2], {}, data.OBJECTS[3]])
    assert looked_at(frame, "velodyne").tolist() == [True, True, False, True]
    assert (calibration.lens_of(frame.channels["image_2"], 2) is None) == (file == "calib")


def test_later_frames_keep_their_calibration_when_the_first_has_none(objects):
    (objects / "training/calib/000000.txt").unlink()
    frame = hf.load(objects)
    assert "000000.txt: it is absent" in errors(frame)[0]
    assert frame.transform("image_2", "velodyne", "+1s")[2, 3] == pytest.approx(-0.3)
    with pytest.raises(hf.HyperframeError, match="no calibration"):
        frame.transform("image_2", "velodyne", "+0s")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_kitti_files_as_windows_saves_them(objects, encoding):
    for path in objects.rglob("*.txt"):
        write(path, f"\n{path.read_text()}\n".replace("\n", " \r\n").encode(encoding))
    frame = hf.load(objects)
    assert_cuboids(shown(frame), data.OBJECTS)
    assert not errors(frame)


@pytest.mark.parametrize(
    ("digits", "keys"),
    [
        ("02", ("R_rect", "Tr_velo_cam", "Tr_imu_velo")),
        ("2", ("R0_rect:", "Tr_velo_to_cam:", "Tr_imu_to_velo:")),
    ],
)
def test_kitti_tracking_sequences_are_episodes(tmp_path, digits, keys):
    root = data.kitti_tracking(tmp_path, digits, keys)
    assert hf.episodes(root) == hf.episodes(root / "training") == ["0000", "0001"]
    assert_cuboids(shown(hf.load(root, episode=1)), data.sequence(2))
    frame = hf.load(root, episode="0000")
    assert_cuboids(shown(frame), data.sequence())
    assert frame.channels["velodyne"].sample_rate == 10
    car, walker = (t for t in frame.context.edits.tracks.values() if t.channel == "velodyne")
    assert car.one_size and car.keys["occluded"].tolist() == [False, True] + [False] * 4
    assert walker.keys["outside"].tolist() == [False, False, True, False, False]
    assert list(map(len, frame.channels[f"image_{digits}/boxes"])) == [3, 2, 1, 1, 2, 2]
    start = frame.transform("world", "velodyne", "+0s")[:3, 3]
    np.testing.assert_allclose(start, [0.8, -0.3, 0.8], atol=1e-6)


def test_missing_tracking_scans_keep_the_others_on_their_frames(tmp_path):
    root = data.kitti_tracking(tmp_path)
    for n in (0, 3):
        (root / f"training/velodyne/0000/{n:06}.bin").unlink()
    frame = hf.load(root)
    assert (frame.channels["velodyne"].timestamps_ns // 10**8).tolist() == [1, 2, 4, 5]
    assert_cuboids(shown(frame), [data.sequence()[n] for n in (1, 2, 4, 5)])


@pytest.mark.parametrize("folder", ["label_02", "calib"])
def test_a_bad_tracking_file_shows_no_cuboids(tmp_path, folder):
    path = data.kitti_tracking(tmp_path) / "training" / folder / "0000.txt"
    lines = path.read_text().splitlines()
    write(path, "\n".join([*lines[:4], lines[4][:30], *lines[5:]]))
    frame = hf.load(tmp_path)
    assert f"{path}: line 5" in errors(frame)[0] and not looked_at(frame, "velodyne").any()
    assert not errors(hf.load(tmp_path, episode=1))


def test_a_raw_drive_opens_with_its_tracklets(tmp_path):
    drive = drives.write_kitti(tmp_path, frames=4)
    path = write(drive / "tracklet_labels.xml", data.tracklets([data.car(1), data.car(2)], first=1))
    assert_cuboids(shown(hf.load(drive)), [{}, {"Car": data.car(1)}, {"Car": data.car(2)}, {}])
    write(path, path.read_text().replace("<tx>13.0", "<tx>far"))
    frame = hf.load(drive)
    assert f"{path}: pose 2 of tracklet 1 (Car)" in errors(frame)[0]
    assert not frame.context.edits.tracks


@pytest.mark.parametrize(("version", "part"), [("v1.0-mini", ""), ("annotation", "annotation")])
def test_nuscenes_scenes_are_episodes_in_the_global_frame(tmp_path, version, part):
    root = data.nuscenes(tmp_path, version) / part
    assert hf.episodes(root) == ["scene-0001", "scene-0002"]
    frame = hf.load(root, episode="scene-0002")
    found = shown(frame)
    assert_cuboids(found[::2], [data.nuscenes_objects(n) for n in (0, 2, 4, 6)], 1e-9)
    assert [len(row) for row in found[1::2]] == [1, 1, 2]
    in_world = [
        frame.transform("world", "LIDAR_TOP", f"+{30 + 250 * n}ms")
        @ [*found[n]["vehicle.car"][:3], 1]
        for n in range(3)
    ]
    np.testing.assert_allclose(in_world[1], np.mean(in_world[::2], axis=0))
    wanted = data.world_from_ego(data.START_US - 30_000) @ data.EGO_FROM_LIDAR
    found = frame.transform("world", "CAM_FRONT", "+0s") @ data.camera_from_lidar()
    np.testing.assert_allclose(found, wanted, atol=1e-9)
    car, walker = frame.context.edits.tracks.values()
    assert car.attributes == {"vehicle.moving": True, "visibility_level": "v80-100"}
    assert walker.keys["occluded"][[0, -1]].tolist() == [True, False]
    assert walker.attributes == {"visibility_level": "v0-40"}
    assert walker.changes == {4: {"visibility_level": "v80-100"}}
    assert frame.channels["LIDAR_TOP"].columns == ["x", "y", "z", "intensity", "ring"]


def test_nuscenes_tables_are_parsed_once_until_they_change(tmp_path, monkeypatch):
    root, parsed, parse = data.nuscenes(tmp_path), [], nuscenes_tables.parse_json
    monkeypatch.setattr(
        nuscenes_tables, "parse_json", lambda *given: parsed.append(given[0]) or parse(*given)
    )
    for name in hf.episodes(root):
        hf.load(root, episode=name)
    assert len(parsed) == len(set(parsed)) > 5
    data.change_table(root, "scene", list.pop)
    assert hf.episodes(root) == ["scene-0001"]


def test_nuscenes_without_its_sweeps_and_with_a_path_that_leads_out(tmp_path):
    root = data.nuscenes(tmp_path / "set", scenes=1)
    shutil.rmtree(root / "sweeps")
    write(tmp_path / "secret.bin", data.scan(width=5).tobytes())
    data.change_table(root, "sample_data", lambda rows: rows[0].update(filename="../secret.bin"))
    frame = hf.load(root)
    assert len(frame.channels["LIDAR_TOP"]) == 4 and frame.channels["LIDAR_TOP"][0] is None
    assert "without 3 absent files" in said(frame) and "--follow-links" in said(frame)
    assert hf.load(root, follow_links=True).channels["LIDAR_TOP"][0] is not None


@pytest.mark.parametrize(
    ("table", "change", "cause", "counts"),
    [
        ("sample_annotation", {"size": [1, 0, 1]}, "not above zero", [1, 1, 2, 2]),
        ("sample_annotation", {"translation": [1, None]}, '"translation"', [1, 1, 2, 2]),
        ("sample_annotation", {"instance_token": "gone"}, "no record gone", [1, 1, 2, 2]),
        ("ego_pose", {"rotation": [0, 0, 0, 0]}, "of zeros", [0, 1, 2, 2]),
        ("calibrated_sensor", {"rotation": "up"}, '"rotation"', [0, 0, 0, 0]),
    ],
)
def test_a_bad_nuscenes_record_is_named(tmp_path, table, change, cause, counts):
    root = data.nuscenes(tmp_path, scenes=1)
    data.change_table(root, table, lambda records: records[0].update(change))
    frame = hf.load(root)
    (error,) = errors(frame)
    assert cause in error and ".json" in error
    cuboids = frame.channels.get("LIDAR_TOP/cuboids", [()] * 7)
    assert [len(cuboids[row]) for row in (0, 2, 4, 6)] == counts


@pytest.mark.parametrize("table", ["sample_annotation", "calibrated_sensor", "ego_pose"])
def test_nuscenes_opens_with_a_table_cut_short(tmp_path, table):
    path = data.nuscenes(tmp_path, scenes=1) / f"v1.0-mini/{table}.json"
    write(path, "\n".join(path.read_text().splitlines()[:3]))
    frame = hf.load(tmp_path)
    (error,) = errors(frame)
    assert f"{path}: line 3" in error and not frame.context.edits.tracks
    assert len(frame.channels["CAM_FRONT"]) == 7


def test_a_sustechpoints_scene_and_a_root_of_scenes(tmp_path):
    scene = data.sustech_scene(tmp_path / "one")
    frame = hf.load(scene)
    assert_cuboids(shown(frame), [{"Car": data.tilted(data.car(n))} for n in range(3)], 1e-9)
    assert len(frame.context.edits.tracks) == 1 and hf.episodes(tmp_path) == []
    assert frame.channels["front"].timestamps_ns.tolist() == [0, 2 * 10**9]
    np.testing.assert_allclose(frame.transform("front", "lidar"), data.camera_from_lidar())
    other = data.sustech_scene(tmp_path / "two")
    write(other / "label/000970.json", '[\n{"psr": }]')
    write(other / "calib/camera/front.json", {"extrinsic": [2] * 16, "intrinsic": [1] * 9})
    assert hf.episodes(tmp_path) == ["one", "two"]
    frame = hf.load(tmp_path, episode="two")
    labels, lens = errors(frame)
    assert "000970.json: line 2" in labels and "front.json" in lens
    assert list(map(len, shown(frame))) == [1, 0, 1] and "front" not in frame.frame_ids
