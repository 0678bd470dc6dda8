"""KITTI raw, EuRoC and TUM RGB-D folders, whole and damaged."""

import shutil

import numpy as np
import pytest
from support import drives

import hfcore as hf
from hfcore.model import calibration


def said(frame):
    return " ".join(finding.message for finding in frame.context.findings)


@pytest.fixture
def kitti(tmp_path):
    return drives.write_kitti(tmp_path, frames=4)


def test_kitti_timestamps_and_samples(kitti):
    frame = hf.load(kitti)
    assert said(frame) == ""
    for name, lag in drives.KITTI_LAGS_NS.items():
        expected = drives.KITTI_START_NS + lag + np.arange(4) * 10**8
        assert frame.channels[name].timestamps_ns.tolist() == expected.tolist()
    assert np.array_equal(frame.channels["image_02"][2], drives.image(2))
    assert np.array_equal(frame.channels["velodyne_points"][3], drives.scan(3))
    oxts = frame.channels["oxts"]
    assert oxts.select("vf").to_numpy() == pytest.approx([5, 5.1, 5.2, 5.3])
    assert oxts.select("gyro")[0].tolist() == [0, 0, 0.1]
    assert oxts.select("accel").units == ["m/s²"] * 3


def test_kitti_calibration_puts_the_lidar_on_the_image(kitti):
    frame = hf.load(kitti)
    camera = frame.channels["image_02"]
    seen = frame.transform("image_02", "velodyne_points") @ [10, 1, 2, 1]
    assert calibration.lens_of(camera).project(seen[None, :3])[0].tolist() == [[140, 56]]


def test_the_drives_of_a_kitti_day_are_episodes(kitti):
    assert len(hf.load(kitti.parent).channels) == 3
    other = shutil.copytree(kitti, kitti.with_name("2011_09_26_drive_0048_sync"))
    assert hf.episodes(kitti.parent) == [kitti.name, other.name]
    assert hf.load(kitti.parent, episode=48).metadata["drive"] == other.name


def test_damaged_kitti_samples_leave_their_neighbours(kitti):
    (kitti / "image_02/data/0000000000.png").unlink()
    for name in ("image_02/data/0000000002.png", "velodyne_points/data/0000000001.bin"):
        (kitti / name).write_bytes((kitti / name).read_bytes()[:1001])
    (kitti / "oxts/data/0000000003.txt").write_text("49.0 8.4")
    frame = hf.load(kitti)
    assert [p is None for p in frame.channels["image_02"]] == [True, False, True, False]
    assert [p is None for p in frame.channels["velodyne_points"]] == [False, True, False, False]
    assert np.isnan(frame.channels["oxts"].to_numpy()[:, 0]).tolist() == [False] * 3 + [True]
    assert "image_02 lacks 1 of its 4 files" in said(frame)


def test_damaged_kitti_lists_and_calibration_are_reported(kitti):
    (kitti / "oxts/timestamps.txt").write_text("")
    (kitti.parent / "calib_velo_to_cam.txt").write_text("R: 0 -1\n")
    timestamps = kitti / "image_02/timestamps.txt"
    timestamps.write_text("\n".join(timestamps.read_text().splitlines()[:3]))
    frame = hf.load(kitti)
    assert {n: len(c) for n, c in frame.channels.items()} == {"image_02": 3, "velodyne_points": 4}
    for words in ("oxts was skipped", "to_cam.txt: line 1 (R) has 2", "1 file without a line"):
        assert words in said(frame)


def test_a_kitti_drive_without_any_timestamps_is_refused(kitti):
    for file in kitti.glob("*/timestamps.txt"):
        file.write_text("no dates\n")
    with pytest.raises(hf.HyperframeError, match="no sensor has readable timestamps"):
        hf.load(kitti)


@pytest.mark.parametrize("inner", ["", "mav0"])
def test_euroc(tmp_path, inner):
    frame = hf.load(drives.write_euroc(tmp_path) / inner)
    camera, imu = frame.channels["cam0"], frame.channels["imu0"]
    assert (len(imu), imu.timestamps_ns[0], imu.sample_rate) == (200, 1403715273262142976, 200)
    assert imu.select("gyro")[7].tolist() == [7, 0, 0]
    assert imu.units == ["rad/s"] * 3 + ["m/s²"] * 3
    assert np.array_equal(camera[1], drives.image(1)[..., 0])
    assert calibration.lens_of(camera).intrinsics == (200, 201, 160, 96)
    assert frame.align().channels["imu0"].to_numpy()[:, 0].tolist() == [100, 110, 120, 130]


def test_damaged_euroc(tmp_path):
    root = drives.write_euroc(tmp_path) / "mav0"
    table = root / "imu0/data.csv"
    table.write_text(table.read_text()[:-12].replace(",5,0,", ",oops,0,"))
    (root / "cam0/sensor.yaml").write_text("intrinsics: [")
    (root / "leica0").mkdir()
    (root / "leica0/data.csv").write_text("")
    frame = hf.load(tmp_path)
    assert len(frame.channels["imu0"]) == 199
    assert np.isnan(frame.channels["imu0"][5][0])
    for words in (
        "1 cut or garbled line",
        "1 cell with no",
        "sensor.yaml cannot",
        "leica0 was skip",
    ):
        assert words in said(frame)


def test_tum(tmp_path):
    frame = hf.load(drives.write_tum(tmp_path))
    rgb, depth, truth = frame.channels.values()
    assert rgb.timestamps_ns[0] == 1305031102175304000
    assert np.array_equal(rgb[3], drives.image(3))
    assert (depth.dtype, depth[2][0, 0], depth.metadata["depth_scale"]) == ("u2", 5002, 0.0002)
    assert truth.groups == {"position": ["tx", "ty", "tz"], "orientation": ["qx", "qy", "qz", "qw"]}
    assert frame.align().channels["groundtruth"][0][0] == pytest.approx(17.5304)


@pytest.mark.parametrize(("name", "known"), [("rgbd_dataset_freiburg1_xyz", True), ("mine", False)])
def test_tum_intrinsics_are_known_only_for_the_benchmark(tmp_path, monkeypatch, name, known):
    monkeypatch.setattr(drives, "WIDTH", 640)
    monkeypatch.setattr(drives, "HEIGHT", 480)
    depth = hf.load(drives.write_tum(tmp_path / name, frames=1)).channels["depth"]
    assert depth.metadata["calibration"].get("intrinsics") == (
        [525, 525, 319.5, 239.5] if known else None
    )


def test_tum_lists_without_their_images_still_align(tmp_path):
    shutil.rmtree(drives.write_tum(tmp_path) / "depth")
    frame = hf.load(tmp_path)
    depth = frame.align("rgb", ["depth"], "unique", "20ms").channels["depth"]
    assert (depth.source_index.tolist(), depth[0]) == ([0, 1, 2, 3], None)
    assert [finding.kind for finding in frame.context.findings] == ["unreadable"]


def test_a_list_leads_out_of_its_folder_only_with_consent(tmp_path):
    folder = drives.write_tum(tmp_path / "run")
    shutil.copy(next((folder / "rgb").iterdir()), tmp_path / "outside.png")
    (folder / "rgb.txt").write_text("1305031102.1 ../outside.png\n")
    assert hf.load(folder).channels["rgb"][0] is None
    assert hf.load(folder, follow_links=True).channels["rgb"][0].shape == (192, 320, 3)


def test_tum_poses_of_another_width_are_refused(tmp_path):
    (drives.write_tum(tmp_path) / "groundtruth.txt").write_text("1305031102.1 1 2 3\n")
    with pytest.raises(hf.HyperframeError, match=r"groundtruth\.txt.*tx ty tz"):
        hf.load(tmp_path)


@pytest.mark.parametrize(
    ("lines", "distortion"),
    [
        ("intrinsics: [9, 9, 4, 4]\ndistortion_model: radtan\ndistortion_coeffs: [1e-1]", 0.1),
        ("intrinsics: [9, 9, 4, 4]\ndistortion_model: none\ndistortion_coefficients: [1]", 0),
        ("intrinsics: [9, 9, 4, 4]\ndistortion_model: fov\ndistortion_coefficients: [1]", None),
        ("intrinsics: [0.5, 9, 9, 4, 4]\ncamera_model: omni", None),
    ],
)
def test_a_camera_model_is_read_as_itself_or_named(tmp_path, lines, distortion):
    (drives.write_euroc(tmp_path) / "mav0/cam0/sensor.yaml").write_text(
        f"resolution: [8, 8]\n{lines}"
    )
    frame = hf.load(tmp_path)
    lens = calibration.lens_of(frame.channels["cam0"])
    assert (lens and lens.distortion[0]) == distortion
    assert ("is not supported" in said(frame)) == (distortion is None)


def test_what_a_dataset_folder_has_beyond_its_lists_is_named(tmp_path, kitti):
    (kitti / "oxts/timestamps.txt").unlink()
    (kitti / "tracklet_labels.xml").touch()
    (kitti.parent / "calib_velo_to_cam.txt").unlink()
    frame = hf.load(kitti)
    assert "oxts was skipped" in said(frame) and "tracklet_labels.xml" in said(frame)
    assert calibration.lens_of(frame.channels["image_02"])
    root = drives.write_euroc(tmp_path / "flight") / "mav0"
    (root / "cam0/data/1.png").touch()
    (root / "pointcloud0").mkdir(), (root / "pointcloud0/sensor.yaml").touch()
    for words in ("1 image without a line in data.csv", "pointcloud0 was skipped"):
        assert words in said(hf.load(root))
