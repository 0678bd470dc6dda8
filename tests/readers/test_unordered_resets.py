"""Clock resets in arrays and folders, where each sensor has its own list of timestamps."""

import h5py
import numpy as np
import pytest

import hfcore as hf


def sensor(period, *runs):
    """Rows of a timestamp and the true time, from each run's (start, stop, true time at zero)."""
    parts = [np.arange(start, stop, period)[:, None] + [0, zero] for start, stop, zero in runs]
    return np.concatenate(parts)


def as_hdf5(folder, sensors):
    with h5py.File(folder / "a.h5", "w") as file:
        for name, rows in sensors.items():
            file[f"{name}/time"], file[f"{name}/value"] = rows.T
    return folder / "a.h5"


def as_tables(folder, sensors):
    for name, rows in sensors.items():
        np.savetxt(folder / f"{name}.csv", rows, "%.3f", ",", header="time,value", comments="")
    return folder


@pytest.mark.parametrize("write", [as_hdf5, as_tables])
@pytest.mark.parametrize(
    "other",
    [
        sensor(0.1, (0, 4, 0), (1, 10, 10)),
        sensor(1, (0.9, 10, 0), (0.1, 10, 10)),
        sensor(0.1, (0, 4, 0), (0, 16, 4)),
        sensor(0.1, (0, 20, 0)),
        sensor(0.1, (0, 4, 0), (1, 10, 10))[[0, 2, 1, *range(3, 130)]],
    ],
    ids=["dropout", "slow", "restarts alone", "never reset", "out of order"],
)
def test_sensors_stay_beside_each_other(tmp_path, write, other):
    sensors = {"imu": sensor(0.05, (0, 10, 0), (0, 10, 10)), "gps": other}
    frame = hf.load(write(tmp_path, sensors), timestamp_unit="s")
    assert len(frame.channels) == 2
    for name, channel in frame.channels.items():
        np.testing.assert_allclose(channel.timestamps, channel.to_numpy().ravel(), atol=1e-6)
        stored = sensors[name.split("/")[0]][channel.timebase.positions]
        np.testing.assert_allclose(channel.raw_timestamps_ns / 1e9, stored[:, 0], atol=1e-6)
