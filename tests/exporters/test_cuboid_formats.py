"""Cuboids in KITTI's and nuScenes' layouts, in our own, and in the folder format."""

import json
import os
import shutil
import subprocess

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.spatial.transform import Rotation
from support import labelled_datasets as data
from support import nuscenes_devkit
from support.labelled_datasets import assert_cuboids, car, shown

import hfcore as hf
from hfcore.cli import main
from hfcore.geometry import cuboid
from hfcore.model import calibration


def lines_of(root, name="000000"):
    rows = [
        line.split() for line in (root / f"training/label_2/{name}.txt").read_text().splitlines()
    ]
    return {row[0]: np.array(row[1:], float) for row in rows}


def projected_box(root, values, name="000000"):
    """The box around a label's cuboid, as KITTI's devkit computes it."""
    line = (root / f"training/calib/{name}.txt").read_text().splitlines()[2]
    height, width, length, *bottom, angle = values[7:14]
    corners = [
        (x * length / 2, -y * height, z * width / 2)
        for x in (1, -1)
        for y in (0, 1)
        for z in (1, -1)
    ]
    corners = Rotation.from_euler("y", angle).apply(corners) + bottom
    pixels = np.c_[corners, np.ones(8)] @ np.array(line.split()[1:], float).reshape(3, 4).T
    pixels = pixels[:, :2] / pixels[:, 2:]
    return np.r_[pixels.min(axis=0), pixels.max(axis=0)]


def rig(mount=None, distortion=()):
    """Three scans, and with a `mount` three images. It has no poses."""
    rigged = {"calibration": calibration.mounting(np.eye(4))}
    scans = [data.scan(car(n))[: 50 - n] for n in range(3)]
    channels = {"lidar": hf.Channel(scans, sample_rate=10, kind="points", metadata=rigged)}
    if mount is not None:
        lens = calibration.lens((60, 60, 48, 24), data.SIZE, distortion)
        metadata = {"calibration": calibration.mounting(np.linalg.inv(mount)) | lens}
        images = np.zeros((3, 48, 96, 3), np.uint8)
        channels["camera"] = hf.Channel(images, sample_rate=10, metadata=metadata)
    return hf.Hyperframe(channels)


@pytest.fixture
def labelled(tmp_path):
    def make(frame, cuboids):
        hf.save(frame, tmp_path / "rig.hframe")
        with hf.edit(tmp_path / "rig.hframe") as editor:
            for row, objects in enumerate(cuboids):
                for label, geometry in objects.items():
                    editor.set_cuboid(editor.add_track("lidar", label), row, geometry)
            return editor.frame

    return make


def test_kitti_labels_come_out_as_they_went_in(tmp_path):
    root, out = data.kitti_object(tmp_path / "in"), tmp_path / "out"
    assert main(["export", str(root), "-o", str(out), "--format=kitti", "--validation=0.25"]) == 0
    for name in ("000000", "000001", "000002"):
        before, after = lines_of(root, name), lines_of(out, name)
        assert list(before) == list(after)
        for label, values in after.items():
            np.testing.assert_allclose(np.delete(values, 2), np.delete(before[label], 2), atol=1e-4)
        scan = f"training/velodyne/{name}.bin"
        assert (out / scan).read_bytes() == (root / scan).read_bytes()
    values = lines_of(out)["Car"]
    assert values[2] == pytest.approx(values[13] - np.arctan2(values[10], values[12]), abs=1e-3)
    assert (out / "ImageSets/val.txt").read_text() == "000003\n"
    assert_cuboids(shown(hf.load(out)), data.OBJECTS)


@pytest.mark.parametrize("tilt", [0, 0.4])
def test_kitti_boxes_and_truncation_follow_from_the_written_calibration(labelled, tmp_path, tilt):
    mount = data.matrix(Rotation.from_euler("x", tilt).as_matrix(), 0) @ data.camera_from_lidar(1)
    near = np.array([6.0, 5, -2, 4, 2, 1.5, 0.2, 0, 0])
    objects = [{"near car": near, "behind": -car(0) * [1, 1, 1, -1, -1, -1, 1, 1, 1]}]
    done = hf.export(labelled(rig(mount), objects), tmp_path / "out", "kitti", size=192)
    lines = lines_of(done.path)
    whole = projected_box(done.path, lines["near_car"])
    clipped = whole.clip(0, [191, 95, 191, 95])
    np.testing.assert_allclose(lines["near_car"][3:7], clipped, atol=0.5)
    share = np.prod(clipped[2:] - clipped[:2]) / np.prod(whole[2:] - whole[:2])
    assert 0.1 < lines["near_car"][0] == pytest.approx(1 - share, abs=0.02)
    assert lines["behind"][[0, 3, 4, 5, 6]].tolist() == [1, 0, 0, 0, 0]
    assert done.dropped == {"with neither a cuboid nor a review": 2} and "near_car" in str(done)
    back = hf.load(done.path)
    assert_cuboids(shown(back), objects)
    np.testing.assert_allclose(back.transform("image_2", "velodyne"), mount, atol=1e-9)
    assert calibration.lens_of(back.channels["image_2"]).intrinsics == pytest.approx(
        (120, 120, 96.5, 48.5)
    )


@pytest.mark.parametrize("format", ["kitti", "nuscenes"])
def test_a_lidar_alone_is_enough(labelled, tmp_path, format):
    objects = [{"a b": car(0), "a_b": data.walker(0)}, {}, {"#1": data.tilted(car(2))}]
    frame = labelled(rig(), objects)
    done = hf.export(frame, tmp_path / "out", format, unreviewed=True)
    back = hf.load(done.path)
    if format == "kitti":
        objects[2]["#1"] = car(2)
        assert "roll and pitch of 1 cuboid" in str(done) and "stand-ins" in str(done)
    else:
        assert "no poses" in str(done) and "ego_pose" not in back.channels
    assert_cuboids(shown(back), objects)
    with pytest.raises(hf.HyperframeError, match="Draw cuboids or mark"):
        hf.export(rig(), tmp_path / "none", format)


def test_distortion_is_named_and_nuscenes_keeps_it(labelled, tmp_path):
    frame = labelled(rig(data.camera_from_lidar(), [-0.2, 0.05]), [{"Car": car(0)}])
    assert "lens distortion" in str(hf.export(frame, tmp_path / "kitti", "kitti"))
    back = hf.load(hf.export(frame, tmp_path / "nuscenes", "nuscenes").path)
    assert calibration.lens_of(back.channels["CAM_CAMERA"]).distortion[:2] == (-0.2, 0.05)


def test_a_scan_without_its_image_is_reported_and_not_given_another(tmp_path):
    root = data.kitti_object(tmp_path / "in")
    (root / "training/image_2/000002.png").unlink()
    done = hf.export(root, tmp_path / "out", "kitti")
    assert "1 labelled scan of velodyne: 2 (lacking image_2)" in str(done)
    assert done.manifest["lost_cuboids"][0]["first"] == 2
    kept = hf.export(root, tmp_path / "kept", "kitti", missing="keep").path
    assert lines_of(kept, "000002") and not (kept / "training/image_2/000002.png").exists()


def test_several_episodes_import_back_onto_their_own_scans(tmp_path):
    root = data.kitti_tracking(tmp_path / "in")
    out = hf.export(root, tmp_path / "out", "kitti").path
    assert_cuboids(shown(hf.load(out)), [*data.sequence(), *data.sequence(2)])
    assert lines_of(out, "000007")["Car"][1] == 1
    shutil.rmtree(root / "training/label_02")
    with hf.edit(root, episode=1) as editor:
        editor.import_labels(out)
        assert_cuboids(shown(editor.frame), data.sequence(2))


def test_nuscenes_keeps_poses_tracks_and_attributes(tmp_path):
    root = data.nuscenes(tmp_path / "in")
    out = hf.export(root, tmp_path / "out", "nuscenes", every=2).path
    assert hf.episodes(out) == hf.episodes(root)
    source, back = hf.load(root), hf.load(out)
    assert_cuboids(shown(back), shown(source)[::2], 1e-6)
    for name in ("LIDAR_TOP", "CAM_FRONT"):
        times = back.channels[name].timestamps_ns
        assert times.tolist() == source.channels[name].timestamps_ns[::2].tolist()
        poses = (frame.transform("world", name, "+500ms") for frame in (source, back))
        np.testing.assert_allclose(*poses, atol=1e-6)
    car, walker = back.context.edits.tracks.values()
    assert car.attributes == {"vehicle.moving": True, "visibility_level": "v80-100"}
    assert walker.keys["occluded"][[0, -1]].tolist() == [True, False]
    records = json.loads((out / "v1.0-trainval/sample_annotation.json").read_text())
    assert {record["num_lidar_pts"] for record in records} == {data.POINTS_PER_OBJECT}


def test_a_nuscenes_radar_opens_and_is_copied_as_it_is(tmp_path):
    root = data.nuscenes(tmp_path / "in", scenes=1)
    header = "FIELDS x y z dyn_prop\nSIZE 4 4 4 1\nTYPE F F F I\nPOINTS 1\nDATA binary\n"
    content = header.encode() + np.float32([5, 1, 0]).tobytes() + b"\x02\n"
    name = "samples/RADAR_FRONT/a.pcd"
    data.write(root / name, content)
    mount = {"token": "radar", "translation": [3, 0, 0.5], "rotation": [1, 0, 0, 0]}
    data.change_table(root, "calibrated_sensor", lambda rows: rows.append(mount))
    own = {"token": "radar", "calibrated_sensor_token": "radar", "filename": name}
    data.change_table(root, "sample_data", lambda rows: rows.append(rows[0] | own))
    out = hf.export(root, tmp_path / "out", "nuscenes").path
    assert [file.read_bytes() for file in out.glob("samples/RADAR_FRONT/*")] == [content]
    back = hf.load(out)
    assert back.channels["RADAR_FRONT"][0].tolist() == [[5, 1, 0, 2]]
    assert back.transform("ego_pose", "RADAR_FRONT")[:3, 3] == pytest.approx([3, 0, 0.5])


def test_the_devkit_loads_a_nuscenes_export(tmp_path):
    python = os.environ.get("HFVIEWER_NUSCENES_PYTHON")
    if not python:
        pytest.skip("HFVIEWER_NUSCENES_PYTHON does not name a Python that has nuscenes-devkit")
    frame = hf.load(data.nuscenes(tmp_path / "in"))
    out = hf.export(frame, tmp_path / "out", "nuscenes", validation=0.3).path
    command = [python, "-I", nuscenes_devkit.__file__, str(out)]
    samples = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for n, (sample, objects) in enumerate(zip(samples, shown(frame), strict=True)):
        scan_us = data.START_US + n * 250_000
        lidars = [data.world_from_ego(t) @ data.EGO_FROM_LIDAR for t in (scan_us - 30_000, scan_us)]
        to_camera = data.camera_from_lidar() @ np.linalg.solve(*lidars)
        for channel, matrix in (("LIDAR_TOP", np.eye(4)), ("CAM_FRONT", to_camera)):
            assert sorted(box["label"] for box in sample[channel]) == sorted(objects)
            for box in sample[channel]:
                wanted = cuboid.corners(objects[box["label"]])[[0, 2, 3, 1, 4, 6, 7, 5]]
                wanted = wanted @ matrix[:3, :3].T + matrix[:3, 3]
                np.testing.assert_allclose(box["corners"], wanted, atol=1e-6)
                assert box["points"] in (None, box["stated"])


@pytest.mark.parametrize(
    ("name", "settings", "rows"),
    [
        ("a.hframe", {"target": "LIDAR_TOP"}, range(7)),
        ("a.h5", {"target": "CAM_FRONT", "size": 48, "start": "+200ms"}, range(1, 7)),
        ("a.zarr", {"target": "LIDAR_TOP", "channels": ["LIDAR_TOP"]}, range(7)),
        ("a.hframe", {"target": "8Hz", "stop": "+600ms"}, [0, 0, 1, 1, 2]),
        ("folder", {"target": "CAM_FRONT", "every": 3, "format": "folder"}, [0, 3, 6]),
    ],
)
def test_aligned_layouts_hold_each_scans_own_cuboids(tmp_path, name, settings, rows):
    with hf.edit(data.nuscenes(tmp_path / "in", scenes=1)) as editor:
        every = shown(editor.frame)
        editor.exclude("+1000ms", "+1100ms")
        done = hf.export(editor.frame, tmp_path / name, tolerance="300ms", **settings)
    if name == "folder":
        listed = pq.read_table(done.path / "frames.parquet")["LIDAR_TOP/cuboids"].to_pylist()
        found = [{r["label"]: np.array([r[f] for f in data.FIELDS]) for r in row} for row in listed]
    else:
        found = shown(hf.load(done.path))
    assert_cuboids(found, [every[row] for row in rows if row != 4], 1e-9)
    assert "labelled scan" in str(done)


def test_each_image_keeps_its_calibration_through_a_shift_and_a_resize(tmp_path):
    with hf.edit(data.kitti_object(tmp_path / "in")) as editor:
        editor.set_clock("image_2", "1s")
        done = hf.export(
            editor.frame, tmp_path / "a.hframe", target="velodyne", size="48x24", start="+1s"
        )
    back = hf.load(done.path)
    lenses = [calibration.lens_of(back.channels["image_2"], row) for row in range(3)]
    assert [lens.intrinsics[0] for lens in lenses] == pytest.approx([30, 30, 60 * 48 / 92])
    assert_cuboids(shown(back), data.OBJECTS[1:])


def test_a_cuboid_of_the_class_dontcare_outlasts_kitti(tmp_path):
    source = data.kitti_object(tmp_path / "kitti")
    data.write(source / "training/label_2/000001.txt", data.kitti_line("DontCare", car(1)))
    hf.export(hf.load(source), tmp_path / "out", format="kitti")
    again = hf.load(tmp_path / "out")
    assert_cuboids(shown(again)[1:2], [{"DontCare": car(1)}])
    assert list(map(len, again.channels["image_2/boxes"])) == [3, 1, 1, 1]
