"""Making channels, selecting from them, and how they show themselves."""

import json

import numpy as np
import pandas as pd
import pytest

import hfcore as hf
from hfcore.model import imaging
from hfcore.model.samples import ComputedSamples

IMU = [f"{what}_{axis}" for what in ("gyro", "accel") for axis in "xyz"]
RGB = np.arange(2 * 16 * 16 * 3, dtype="u1").reshape(2, 16, 16, 3)


@pytest.fixture
def imu():
    data, units = np.arange(60.0).reshape(10, 6), {"gyro": "rad/s"}
    return hf.Channel(data, sample_rate=100, columns=np.array(IMU), units=units)


@pytest.mark.parametrize(
    ("data", "kind", "shape"),
    [
        (RGB, "image", (2, 16, 16, 3)),
        (np.zeros((2, 20, 30), "u2"), "image", (2, 20, 30)),
        ([imaging.encode(RGB[0]), None], "image", (2, 16, 16, 3)),
        ([np.zeros((5, 4)), []], "points", (2, None, 4)),
        ([np.zeros((5, 32)), np.zeros((2, 32))], "signal", (2, None, 32)),
        (np.zeros((2, 4, 4)), "signal", (2, 4, 4)),
        ([1, 2], "signal", (2,)),
        (np.array(["a", "b"]), "text", (2,)),
        ([{"a": 1}, [1, "b"]], "text", (2,)),
    ],
)
def test_kinds_and_shapes(data, kind, shape):
    channel = hf.Channel(data, sample_rate=1)
    assert (channel.kind, channel.shape) == (kind, shape)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"timestamps": None}, "timestamps or a sample_rate"),
        ({"timestamps": None, "sample_rate": 0}, "above zero"),
        ({"timestamps": [1]}, "1 timestamps for 2 samples"),
        ({"timestamps": [np.nan, np.nan]}, "None of the timestamps"),
        ({"timestamp_unit": "days"}, "ns, us, ms"),
        ({"columns": ["a"]}, "1 column names were given for 3"),
        ({"units": ["m"]}, "1 units"),
        ({"groups": {"g": ["w"]}}, "no column 'w'"),
        ({"axis_labels": ["a", "b", "c"]}, "3 axis labels"),
        ({"kind": "image"}, "two or three axes"),
        ({"data": 5}, "array or a list"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(hf.HyperframeError, match=words):
        hf.Channel(**{"data": np.zeros((2, 3)), "timestamps": [0, 1]} | options)


def test_a_rate_stores_no_timestamps_and_timestamps_win_over_it():
    channel = hf.Channel(np.zeros(90), sample_rate=30)
    assert channel.timebase.placed is None
    assert channel[1::30].timestamps_ns.tolist() == [33333333, 1033333333, 2033333333]
    assert (channel.sample_rate, channel[::2].sample_rate) == (30, 15)
    both = hf.Channel([1, 2], [5, 7], sample_rate=30, timestamp_unit="ms")
    assert both.timestamps.tolist() == [0.005, 0.007]


def test_indexing(imu):
    assert imu[-1][0] == imu[np.int64(9)][0] == 54
    with pytest.raises(IndexError):
        imu[10]
    with pytest.raises(hf.HyperframeError, match="backwards"):
        imu[::-1]
    with pytest.raises(ValueError, match="read-only"):
        imu.timestamps_ns[0] = 1


def test_select_by_column_and_group_gives_views(imu):
    gyro, z = imu.select("gyro"), imu.select("accel_z")
    assert (gyro.columns, gyro.units, gyro[1].tolist()) == (IMU[:3], ["rad/s"] * 3, [6, 7, 8])
    assert (z.shape, z.columns, z[1]) == ((10,), ["accel_z"], 11)
    assert np.shares_memory(gyro.to_numpy(), imu.to_numpy())
    assert np.shares_memory(z[2:5].to_numpy(), imu.to_numpy())
    with pytest.raises(hf.HyperframeError, match="gyro, accel"):
        imu.select("mag")


def test_select_by_axis_label():
    camera = hf.Channel(RGB, sample_rate=1, axis_labels=["time", "height", "width", "rgb"])
    red = camera.select("r", dim="rgb")
    assert (red.kind, red.axis_labels) == ("image", ["time", "height", "width"])
    assert np.array_equal(red, RGB[..., 0])
    assert np.shares_memory(red.to_numpy(), RGB)
    rgba = hf.Channel(np.concatenate([RGB, RGB[..., :1]], axis=3), sample_rate=1)
    assert np.array_equal(rgba.select("rgb", dim="channel"), RGB)
    encoded = hf.Channel([imaging.encode(RGB[0]), None], sample_rate=1).select("b")
    assert (encoded[0].tolist(), encoded[1]) == (RGB[0, ..., 2].tolist(), None)


def test_a_name_on_two_axes_needs_dim():
    channel = hf.Channel(np.arange(12).reshape(2, 2, 3), sample_rate=1, axis_labels=["xy", "xyz"])
    with pytest.raises(hf.HyperframeError, match="dim='xy' or 'xyz'"):
        channel.select("x")
    assert channel.select("y", dim="xy").select("z").to_numpy().tolist() == [5, 11]


def test_what_is_selected_from_a_tensor_aligns_and_tabulates():
    joints = hf.Channel(np.arange(24.0).reshape(2, 4, 3), [0, 1], axis_labels=["joint", "xyz"])
    table = hf.Hyperframe({"z": joints.select("z")}).align([0.5]).to_pandas()
    assert table.iloc[0].tolist() == [8, 11, 14, 17, True]


def test_select_from_ragged_points():
    lidar = hf.Channel([np.arange(8.0).reshape(2, 4), np.zeros((0, 4))], [0, 1])
    assert [cell.tolist() for cell in lidar.select("z")] == [[2, 6], []]
    assert (lidar.select("xyz").kind, lidar.select("xyz").shape) == ("points", (2, None, 3))


def test_a_pandas_table_keeps_its_columns_and_dates():
    dates = pd.date_range("2024-05-01 02:00", periods=2, freq="s", tz="Europe/Paris")
    channel = hf.Channel(pd.DataFrame({"speed (m/s)": [1.0, 2], "b": [3, 4]}), dates)
    assert (channel.columns, channel.units) == (["speed (m/s)", "b"], ["m/s", ""])
    assert (channel.timestamps[1], channel.select("speed")[1]) == (1714521601, 2)


def test_nothing_is_read_until_asked_for():
    reads = []
    samples = ComputedSamples(9, lambda i: reads.append(i) or RGB[0], "encoded", (16, 16, 3), "u1")
    frame = hf.Hyperframe({"camera": hf.Channel(samples, sample_rate=1)})
    view = frame.select_time(2, 8).align("2s").window("4s")[0]
    assert "16×16" in repr(view)
    assert (view.to_pandas()["camera.source_index"].tolist(), reads) == ([0, 2], [])
    view.channels["camera"].select("g")[1]
    assert reads == [4]


def test_repr_summary_and_html(imu):
    frame = hf.Hyperframe({"imu": imu, "<b>x</b>": hf.Channel([])})
    assert repr(imu) == "<Channel signal, 10 samples, 6 columns · 100 Hz>"
    assert repr(frame).splitlines()[0] == "Hyperframe: 2 channels, 0.090 s"
    assert "<td>&lt;b&gt;x&lt;/b&gt;</td>" in frame._repr_html_()
    facts = json.loads(json.dumps(frame.summary()))["imu"]
    assert (facts["samples"], facts["rate_hz"], facts["last_ns"]) == (10, 100, 90_000_000)
    assert repr(hf.Hyperframe()).startswith("Hyperframe: 0 channels")


def test_to_pandas_keeps_repeated_timestamps_and_leaves_gaps():
    frame = hf.Hyperframe({"a": hf.Channel([1.0, 2, 3], [0, 1, 1]), "b": hf.Channel(["x"], [1])})
    table = frame.to_pandas()
    assert (table.index.name, table.index.tolist()) == ("time_ns", [0, 10**9, 10**9])
    assert table["a.value"].tolist() == [1, 2, 3]
    assert table["b.value"].isna().tolist() == [True, False, True]
    assert frame.align("a").to_pandas()["b.valid"].tolist() == [False, True, True]


@pytest.mark.parametrize("channels", [{"a": np.zeros(3)}, {"": hf.Channel([])}])
def test_a_frame_takes_named_channels_only(channels):
    with pytest.raises(hf.HyperframeError):
        hf.Hyperframe(channels)
