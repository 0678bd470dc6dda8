"""The clocks of lidars, GPS receivers and rolling shutters, and the cache of their motion."""

import numpy as np
import pytest
from support.rigs import camera, channel, gyro, wander
from support.vehicles import Vehicle

import hfcore as hf
from hfcore.motion import registration
from hfcore.storage.files import user_folder


@pytest.fixture
def rng():
    return np.random.default_rng(2)


@pytest.fixture
def car(rng):
    return Vehicle(rng, 8, smooth=0.2, turning=0.1)


def measure(ours, theirs, **options):
    return hf.estimate_offsets(hf.Hyperframe({"a": ours, "b": theirs}), "b", **options)["a"]


def assert_found(estimate, offset, within):
    assert estimate.reliable, estimate.reason
    assert abs(estimate.offset - offset) <= min(within, estimate.uncertainty)


@pytest.mark.parametrize(("beams", "scale"), [(1, 1), (10, 1), (10, 1000)])
def test_laser_scans_and_point_clouds_in_any_unit(car, beams, scale):
    found = measure(car.lidar(0.23, beams, scale=scale), car.gyro())
    assert_found(found, -0.23, 0.003)
    assert "half a scan" not in "".join(found.notes)


@pytest.mark.parametrize(("late", "end"), [(-0.05, "start"), (0.05, "end")])
def test_a_scan_stamped_at_one_end_is_named(car, late, end):
    found = measure(car.lidar(late, 1, spinning=True), car.odometry())
    assert_found(found, -late, 0.008)
    assert f"stamped at its {end}" in "".join(found.notes)


def test_empty_scans_and_beams_without_a_return_do_no_harm(car, rng):
    lidar = car.lidar(0.1)
    scans = [scan.copy() for scan in lidar]
    for scan in scans:
        scan[rng.integers(len(scan), size=(3, 100))] = np.reshape([np.nan, 0, 1e9], (3, 1, 1))
    scans[20], scans[50] = scans[20][:0], np.ones((100, 3))
    damaged = hf.Channel(scans, lidar.timestamps_ns, timestamp_unit="ns", kind="points")
    assert_found(measure(damaged, car.gyro()), -0.1, 0.004)


def test_clouds_that_show_no_ego_motion_are_not_reliable(car, rng):
    times = car.times(10)
    for scans in (rng.normal(size=(len(times), 300, 3)), np.ones((len(times), 300, 3))):
        assert not measure(channel(list(scans), times, kind="points"), car.gyro()).reliable
    mapped = car.lidar(beams=1, metadata={"frame_id": "odom"})
    found = hf.estimate_offset(hf.Hyperframe({"a": mapped, "b": car.gyro()}), "a")
    assert "fixed frame odom" in found.reason


def test_odometry_is_cached_until_the_file_changes(car, tmp_path, monkeypatch):
    registered = []
    register = registration.Scan.register
    monkeypatch.setattr(
        registration.Scan, "register", lambda *given: registered.append(1) or register(*given)
    )

    def registrations():
        registered.clear()
        assert_found(hf.estimate_offsets(hf.load(path))["scan"], -0.1, 0.004)
        return len(registered)

    def save():
        channels = {"scan": car.lidar(0.1, 1), "imu": car.imu(), "odometry": car.odometry()}
        hf.save(hf.Hyperframe(channels), path, overwrite=True)

    path = tmp_path / "drive.hframe"
    save()
    assert [registrations(), registrations()] == [79, 0]
    (cached,) = user_folder("cache").rglob("motion-*")
    cached.write_bytes(cached.read_bytes()[:500])
    assert registrations() == 79
    save()
    assert registrations() == 79


@pytest.fixture
def road(rng):
    return Vehicle(rng, 90, speed=10, smooth=1.5, turning=0.5)


@pytest.mark.parametrize(("rate", "noise"), [(5, 0.02), (1, 0.1), (5, 0.3)])
def test_gps_by_its_speed(road, rate, noise):
    assert_found(measure(road.gps(0.3, rate, noise), road.wheels()), -0.3, 0.05)


def test_gps_by_its_heading_allows_for_where_the_antenna_is(road):
    assert_found(measure(road.gps(0.3), road.gyro()), -0.3, 0.01)
    assert_found(measure(road.gps(0.3, antenna=0.9), road.gyro()), -0.3, 0.12)
    by_acceleration = measure(road.gps(0.3, antenna=0.9), road.imu())
    assert_found(by_acceleration, -0.3, 0.03)
    assert by_acceleration.uncertainty < 0.05


def test_fixes_that_a_faster_logger_repeats_or_lacks(road):
    fixes = road.gps(0.3, 1)
    times = (fixes.timestamps_ns[:, None] + np.arange(20) * 50_000_000).ravel()
    degrees = np.repeat(fixes.to_numpy(), 20, axis=0)
    degrees[:100], degrees[600:700] = 0, np.nan
    held = hf.Channel(degrees, times, timestamp_unit="ns", columns=["gps_lat", "gps_lon"])
    assert_found(measure(held, road.wheels()), -0.3, 0.03)


@pytest.fixture
def shaking(rng):
    return wander(rng, 6, 0.1, 0.025)


TIMES, GYRO_TIMES = np.arange(150) / 25, np.arange(1200) / 200


@pytest.mark.parametrize(
    ("quarter_turns", "direction"),
    [(0, "top to bottom"), (1, "left to right"), (2, "bottom to top")],
)
def test_a_rolling_shutter_gives_its_readout_and_the_middle_row(
    rng, shaking, quarter_turns, direction
):
    images = camera(rng, shaking, TIMES, bonnet=40, readout=0.03).to_numpy()
    turned = channel(np.rot90(images, quarter_turns, (1, 2)).copy(), TIMES + 0.1, kind="image")
    imu = gyro(rng, shaking, GYRO_TIMES)
    found = measure(turned, imu)
    assert_found(found, -0.1, 0.0015)
    assert found.readout == pytest.approx(0.03, abs=0.004) and direction in "".join(found.notes)
    assert_found(measure(imu, turned), 0.1, 0.0015)


def test_a_global_shutter_has_no_readout(rng, shaking):
    assert measure(camera(rng, shaking, TIMES), gyro(rng, shaking, GYRO_TIMES)).readout is None


@pytest.mark.parametrize("share", [0, 0.1])
def test_a_camera_that_turns_much_less_than_its_gyro_may_be_stabilised(rng, shaking, share):
    images = camera(rng, lambda times: share * shaking(times), TIMES)
    found = measure(images, gyro(rng, shaking, GYRO_TIMES))
    assert not found.reliable and "electronic stabilisation" in found.sentence


@pytest.mark.parametrize("scale", [57.3, 900])
def test_a_gyro_in_other_units_is_not_taken_for_stabilisation(rng, scale):
    slow = wander(rng, 6, 0.2, 0.012)
    imu = gyro(rng, slow, GYRO_TIMES, noise=0.001, scale=scale)
    assert_found(measure(camera(rng, slow, TIMES), imu), 0, 0.003)
