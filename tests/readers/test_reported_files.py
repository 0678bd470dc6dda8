"""Public tables and arrays that once were misread or refused, against their right values."""

import pytest

import hfcore as hf

GNSS = "pseudoranges_log_2016_06_30_21_26_07"
PX4 = "sample_log_small_sensor_combined_0"
PHONE = "2024-01-01_10-00-00"


@pytest.mark.parametrize(
    ("path", "name", "count", "first_ns", "seconds"),
    [
        ("boot-us-as-unix", "sensor_combined_0", 1298, 1220326716000, 6.496152),
        (f"px4-csv-asks/{PX4}.csv", PX4, 1298, 20326716000, 6.496152),
        ("gcsv-odd-tscale/clip.gcsv", "clip", 1000, 0, 2.112319566),
        ("vicon-two-sections/abridged_data.csv", "abridged_data/Devices", 6, 0, 5 / 300),
        ("vicon-two-sections/abridged_data.csv", "abridged_data/Trajectories", 2, 0, 0.01),
        ("vicon-two-sections/trial.csv", "trial/Devices", 2000, 0, 0.9995),
        ("vicon-two-sections/trial.csv", "trial/Trajectories", 100, 0, 0.99),
        ("nwb-rate/rate.nwb", "acquisition/voltage/data", 2000, 5 * 10**9, 1.999),
        ("nwb-rate/mixed.nwb", "acquisition/voltage/data", 2000, 5 * 10**9, 1.999),
        ("empatica-ibi", "IBI", 49, 1551453446631666000, 54.674378),
        ("droid-episode", "action/cartesian_position", 76, 1700000000070000000, 5.292),
        ("droid-episode", "recordings/MP4/10000001", 75, 1700000000026000000, 5.222),
        (f"gnsslogger-mixed-rows/{GNSS}.txt", f"{GNSS}/Fix", 216, 1467321969000000000, 222),
        (f"gnsslogger-mixed-rows/{GNSS}.txt", f"{GNSS}/Raw", 1379, 72065126000000, 222.956),
        ("kitti-odometry", "poses", 4541, 0, 470.5816),
        ("actigraph-epoch/ActiGraph13.csv", "ActiGraph13", 990, 1377507600000000000, 14835),
        ("motive-names", "sample_optitrack_take", 250, 0, 2.075),
        ("mat5/imu.mat", "foot_left/gyr", 10000, 40 * 10**9, 99.99),
        ("xlsx/markers.xlsx", "markers", 580, 0, 5.79),
        (f"sensorlogger-zip-json/{PHONE}.json", f"{PHONE}/Gyroscope", 500, 17 * 10**17, 4.99),
    ],
)
def test_counts_and_times(real, path, name, count, first_ns, seconds):
    times = hf.load(real / "reports" / path).channels[name].timestamps_ns
    assert (len(times), times[0]) == (count, first_ns)
    assert times[-1] - times[0] == round(seconds * 1e9)


def test_values_and_names(real):
    def channels(path):
        return hf.load(real / "reports" / path).channels

    assert channels("gcsv-odd-tscale/clip.gcsv")["clip"][0][0] == pytest.approx(0.70124845)
    voltage = channels("nwb-rate/rate.nwb")["acquisition/voltage/data"]
    assert voltage.to_numpy().max() == pytest.approx(0.069)
    assert "Rigid Body 1_1 Position X" in channels("motive-names")["sample_optitrack_take"].columns
    assert not any("timestamp" in name for name in channels("droid-episode"))
    assert list(channels("kitti-odometry")) == ["poses"]


def test_jpeg_xl_images(real):
    pytest.importorskip("imagecodecs", reason="the filters extra is not installed")
    camera = hf.load(real / "reports/umi-jpegxl/dataset.zarr.zip").channels["camera0_rgb"]
    assert camera.to_numpy().shape == (25, 32, 32, 3) and camera[24].any()
