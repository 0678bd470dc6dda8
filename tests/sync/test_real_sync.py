"""Recordings by other people, whose sync is known."""

import numpy as np
import pytest
from support.rigs import clocks_of

import hfcore as hf
from hfcore.sync.overlay import overlay_sources, project
from hfcore.timing.clocks import Correction


@pytest.mark.parametrize("shift_ms", [-500, 137, 500])
def test_a_hardware_synced_camera_with_a_shift_put_in(real, shift_ms):
    frame = hf.load(real / "datasets" / "euroc-v101-flight")
    camera = frame.channels["cam0"]
    timestamps = camera.timestamps_ns + shift_ms * 10**6
    frame.channels["cam0"] = hf.Channel(list(camera), timestamps, timestamp_unit="ns")
    found = hf.estimate_offset(frame, "cam0", "imu0")
    assert found.reliable and found.readout is None
    assert found.offset == pytest.approx(-shift_ms / 1000, abs=min(1e-3, found.uncertainty))


def test_a_drive_s_lidar_is_timed_by_the_pose_and_not_by_the_lagging_rates(real):
    path = real / "datasets" / "kitti-raw-0005-thinned"
    for shift_ms in (0, -500, 210, 500):
        frame = hf.load(path)
        shift = Correction(shift_ms * 10**6)
        frame.channels["velodyne_points"] = frame.channels["velodyne_points"]._corrected(shift)
        clocks = clocks_of(frame)
        (lidar,), (lag,) = clocks.measured, clocks.lags
        assert lidar.residual == pytest.approx(-shift_ms / 1000, abs=0.015)
        assert lag.columns == ("wx", "wy", "wz") and lag.seconds == pytest.approx(0.065, abs=0.01)


def test_a_phone_s_rolling_shutter(real):
    found = hf.estimate_offsets(hf.load(real / "datasets" / "phone-in-car"))["camera"]
    assert found.reliable and found.offset == pytest.approx(0.012, abs=0.002)
    assert found.readout == pytest.approx(0.024, abs=0.005)


def test_a_laser_scanner_against_odometry(real):
    found = hf.estimate_offsets(hf.load(real / "ros" / "bag1-2dlidar-odom-tf"))["/scan"]
    assert found.reliable and found.offset == pytest.approx(-0.111, abs=0.004)


def test_ground_truth_poses_agree_with_their_imu(real):
    imu, poses = clocks_of(hf.load(real / "datasets" / "euroc-v102-imu-gt")).sensors
    assert (imu.status, poses.status) == ("reference", "measured")
    assert abs(poses.estimate.offset) < 2e-3


def test_two_gyros_on_unrelated_clocks(real):
    frame = hf.load(real / "tables" / "twistnsync-gyro-pair")
    assert [f.kind for f in hf.check(frame) if f.severity == "error"] == ["separate_clocks"]
    found = hf.estimate_offset(frame, "mcu_gyro_data", "smartphone_gyro_data", search="all")
    assert found.reliable
    assert found.offset == pytest.approx(947848.638, abs=1e-3)


def test_other_strides_of_one_walk_are_not_taken_for_the_same(real):
    walk = hf.load(real / "tables" / "csv-xsens-mt-skinematics" / "walking_xsens_lowerLeg.txt")
    (leg,) = (channel.select("gyro") for channel in walk.channels.values())

    def part(start):
        values = leg.to_numpy()[start : start + 700]
        return hf.Channel(values, sample_rate=leg.sample_rate, columns=leg.columns)

    for start in range(300, 1900, 130):
        frame = hf.Hyperframe({"a": part(start), "b": part(start + 800), "same": part(start + 40)})
        assert not hf.estimate_offset(frame, "a", "b").reliable
        assert hf.estimate_offset(frame, "a", "same").reliable


@pytest.mark.parametrize(
    "name",
    [
        "datasets/euroc-v101-flight",
        "datasets/tum-fr1-xyz-lists",
        "ros/bag1-husky-imu-odom/test1.bag",
        "ros/bag1-oddities/example-bz2.bag",
        "tables/csv-sensorlogger",
    ],
)
def test_healthy_recordings_have_no_error(real, name):
    assert all(found.severity != "error" for found in hf.check(hf.load(real / name)))


def test_a_clean_drive_has_no_findings(real):
    assert hf.check(hf.load(real / "datasets" / "kitti-raw-0048"), deep=True) == []


def test_lidar_points_sit_on_a_parked_car(real):
    frame = hf.load(real / "datasets" / "kitti-raw-0048")
    assert overlay_sources(frame)["image_02"] == ["velodyne_points"]

    def on_the_car(scan):
        found = project(frame, "image_02", 10, "velodyne_points", scan, (1242, 375))
        x, y = found.pixels.T
        assert found.compensated
        return found.ranges[(x > 710) & (x < 780) & (y > 222) & (y < 250)]

    own, earlier = on_the_car(10), on_the_car(8)
    assert len(own) > 100 and np.ptp(np.percentile(own, (5, 95))) < 1.5
    assert np.median(earlier) == pytest.approx(np.median(own), abs=0.15)
