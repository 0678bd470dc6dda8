"""The unit of timestamps that do not name one, from their size, step and neighbours' names."""

import numpy as np
import pytest
from support.reader_findings import said

import hfcore as hf
from hfcore.model import imaging
from hfcore.timing.units import UNIT_NS

IMU, PLAIN, SLOW = "gx,gy,gz", "a,b,c", "temperature,humidity,battery"


def table(path, first, step, names, time="timestamp", rows=40):
    lines = [f"{first + n * step},{n % 3},{n % 5},{n % 2}" for n in range(rows)]
    path.write_text("\n".join([f"{time},{names}", *lines]))
    return path


@pytest.mark.parametrize(
    ("first", "step", "names", "unit"),
    [
        (1_220_326_716, 4889, PLAIN, "us"),
        (1_700_000_000, 4889, PLAIN, "us"),
        (1_700_000_000, 1000, IMU, "us"),
        (3_900_000_000, 10_000, PLAIN, "us"),
        (1_220_326_716_000, 5_000_000, PLAIN, "ns"),
        (1_700_000_000_000, 33_333_333, PLAIN, "ns"),
        (1_220_000_000_000, 4889, IMU, "us"),
        (1_000_000_000_000_000, 5_000_000, PLAIN, "ns"),
        (1_000_000_000, 10, IMU, "ms"),
        (20_326_716, 4889, PLAIN, "us"),
        (5000, 10, IMU, "ms"),
        (5000, 33, PLAIN, "ms"),
        (77, 5001, SLOW, "ms"),
        (0, 1, PLAIN, "s"),
        (0, 1, IMU, "s"),
        (1_700_000_000, 420, PLAIN, "s"),
        (1_700_000_000, 1, IMU, "s"),
        (1_700_000_000, 10, PLAIN, "s"),
        (1_700_000_000, 60, IMU, "s"),
        (1_700_000_000, 305, PLAIN, "s"),
        (1_000_000_800, 3600, PLAIN, "s"),
        (1_220_000_000, 5, SLOW, "s"),
        (1_700_000_000_000, 200, IMU, "ms"),
        (1_700_000_000_000, 60_000, PLAIN, "ms"),
        (1_700_000_000_000_000, 5_000_000, PLAIN, "us"),
    ],
)
def test_the_likely_unit_is_chosen(tmp_path, first, step, names, unit):
    times = hf.load(table(tmp_path / "log.csv", first, step, names)).channels["log"].timestamps_ns
    assert times[:2].tolist() == [first * UNIT_NS[unit], (first + step) * UNIT_NS[unit]]


@pytest.mark.parametrize(
    ("first", "step", "names"),
    [
        (0, 1000, PLAIN),
        (0, 10, PLAIN),
        (0, 60, PLAIN),
        (1_700_000_000, 10, IMU),
        (5_123_456, 1, IMU),
        (0, 2, IMU),
        (1_700_000_000, 2400, PLAIN),
    ],
)
def test_two_likely_readings_are_a_question(tmp_path, first, step, names):
    path = table(tmp_path / "log.csv", first, step, names)
    with pytest.raises(hf.HyperframeError, match="--timestamp-unit"):
        hf.load(path)
    assert hf.load(path, timestamp_unit="ms").channels["log"].timestamps_ns[0] == first * 10**6


def test_the_columns_name_settles_it(tmp_path):
    for time, unit in (("uptime", "ms"), ("unix_time", "s")):
        frame = hf.load(table(tmp_path / "log.csv", 1_700_000_000, 10, IMU, time))
        assert frame.channels["log"].timestamps_ns[0] == 1_700_000_000 * UNIT_NS[unit]


def test_irregular_events_have_no_rate_to_go_by(tmp_path):
    seconds = np.random.default_rng(0).integers(2, 90, 30).cumsum()
    path = tmp_path / "events.csv"
    path.write_text("time,score\n" + "\n".join(f"{1_220_000_000 + t},1" for t in seconds * 50))
    assert hf.load(path).channels["events"].timestamps[0] == 1_220_000_000 + seconds[0] * 50
    path.write_text("time,score\n" + "\n".join(f"{t},1" for t in seconds))
    with pytest.raises(hf.HyperframeError, match="unclear"):
        hf.load(path)


@pytest.mark.parametrize(
    ("first", "step", "unit"),
    [
        (1_220_326_716, 33_333, "us"),
        (1_700_000_000_000, 33_333_333, "ns"),
        (86_400_000, 33, "ms"),
        (1_700_000_000, 600, "s"),
        (1_700_000_000, 10, "s"),
        (1_700_000_000_000, 5000, "ms"),
        (1_700_000_000_000, 33, "ms"),
    ],
)
def test_file_names_are_weighed_alike(tmp_path, first, step, unit):
    (folder := tmp_path / "cam").mkdir()
    for n in range(12):
        image = imaging.encode(np.zeros((2, 2), np.uint8), ".png")
        (folder / f"{first + n * step}.png").write_bytes(image)
    assert hf.load(folder).channels["cam"].timestamps_ns[1] == (first + step) * UNIT_NS[unit]


def test_arrays_are_weighed_alike_and_an_unclear_one_stops_no_other(tmp_path):
    steps = np.arange(50)
    arrays = {"imu/t": 1_220_000_000 + 5000 * steps, "imu/gyro": np.ones((50, 3))}
    arrays |= {"odd/t": 1000 * steps[:30], "odd/value": np.ones(30)}
    np.savez(path := tmp_path / "a.npz", **arrays)
    frame = hf.load(path)
    assert list(frame.channels) == ["imu/gyro"]
    assert frame.channels["imu/gyro"].timestamps_ns[0] == 1_220_000_000_000
    assert "odd/value was skipped: the unit of 't' is unclear" in said(frame)
    answered = hf.load(path, timestamp_unit="ms").channels
    assert answered["odd/value"].timestamps[1] == 1
    assert answered["imu/gyro"].timestamps_ns[0] == 1_220_000_000_000
