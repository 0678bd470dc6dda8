"""Time ranges and windows are views; `compact` lets go."""

import gc
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hfcore as hf


@pytest.fixture
def frame():
    """Ten seconds from 100 s on."""
    return hf.Hyperframe(
        {
            "imu": hf.Channel(np.arange(1000.0), 100 + np.arange(1000) / 100),
            "camera": hf.Channel(np.zeros((100, 16, 16, 3), "u1"), 100 + np.arange(100) / 10),
        },
        {"robot": {"name": "rover"}},
    )


def rows(windows):
    return [(w.channels["imu"][0], w.channels["imu"][-1]) for w in windows]


def test_ranges_are_half_open_and_plus_counts_from_the_recordings_start(frame):
    view = frame.select_time(101.5, "+4s")
    assert rows([view, view.select_time("+2s")]) == [(150, 399), (200, 399)]
    assert (len(view.channels["camera"]), view.metadata) == (25, frame.metadata)
    assert len(frame.select_time(stop=5).channels["imu"]) == 0
    with pytest.raises(hf.HyperframeError, match="before it starts"):
        frame.select_time(2, 1)


@given(st.lists(st.integers(0, 20)), st.integers(-1, 21), st.integers(0, 9))
def test_select_time_equals_a_mask(timestamps, start, length):
    timestamps = np.sort(np.array(timestamps, int))
    frame = hf.Hyperframe({"s": hf.Channel(np.arange(len(timestamps)), timestamps)})
    expected = np.flatnonzero((timestamps >= start) & (timestamps < start + length)).tolist()
    assert list(frame.select_time(start, start + length).channels["s"]) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"length": "5s"}, [(0, 499), (500, 999)]),
        ({"length": 4, "stride": "2.5s"}, [(0, 399), (250, 649), (500, 899)]),
        ({"length": "11s"}, []),
        ({"length": 2, "times": [105, 101, 109]}, [(500, 699), (100, 299)]),
        ({"length": 2, "times": ["+0.5s", "+9s"], "align": "centre"}, [(800, 999)]),
        ({"length": 2, "times": [105], "align": "right"}, [(300, 499)]),
        ({"samples": 400, "of": "imu"}, [(0, 399), (400, 799)]),
        ({"samples": 400, "of": "imu", "stride": 600}, [(0, 399), (600, 999)]),
        ({"samples": 400, "of": "imu", "stride": "6s"}, [(0, 399), (600, 999)]),
        ({"samples": 50}, [(0, 499), (500, 999)]),
        ({"samples": 5, "of": "imu", "times": [105.001, 50], "align": "centre"}, [(498, 502)]),
        ({"samples": 5, "of": "imu", "times": [105], "align": "right"}, [(496, 500)]),
    ],
)
@pytest.mark.filterwarnings("ignore:No window fits")
def test_windows(frame, options, expected):
    assert rows(frame.window(**options)) == expected


def test_windows_are_a_sequence_with_their_own_bounds(frame):
    windows = frame.window("2s", "0.5s", channels=["imu"])
    assert (len(windows), len(windows[::4]), list(windows[0].channels)) == (17, 5, ["imu"])
    assert (windows[-1].start_ns, windows[-1].duration) == (108 * 10**9, 2)


def test_windows_by_count_are_exact_where_timestamps_repeat():
    frame = hf.Hyperframe({"imu": hf.Channel(np.arange(9), np.arange(9) // 4)})
    assert rows(frame.window(samples=3)) == [(0, 2), (3, 5), (6, 8)]


def test_an_empty_frame_has_no_windows():
    frame = hf.Hyperframe({"imu": hf.Channel([])})
    with pytest.warns(UserWarning, match="No window fits"):
        assert len(frame.window("1s")) == len(frame.window(samples=2, of="imu", times=[0])) == 0


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_windows_between_times(frame, kind):
    windows = frame.window(kind([100.0, 101.0, 103.5]))
    assert rows(windows) == [(0, 99), (100, 349)]


def test_windows_between_the_samples_of_a_channel(frame):
    camera = frame.channels["camera"]
    counts = [len(window.channels["imu"]) for window in frame.window(camera)]
    assert counts == [10] * (len(camera) - 1)


@pytest.mark.parametrize("length", [200, [0, 10, 20]])
def test_a_count_given_as_a_length_is_pointed_to_samples(frame, length):
    with pytest.warns(UserWarning, match="pass samples="):
        frame.window(length)


@pytest.mark.parametrize("times", [[], [101], [102, 101], [[101, 102]], [[1], [1, 2]], ["soon", 1]])
def test_times_that_make_no_windows(frame, times):
    with pytest.raises(hf.HyperframeError):
        frame.window(times)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"length": 1, "samples": 1},
        {"length": 0},
        {"samples": 2.5},
        {"length": 1, "stride": -1},
        {"length": 1, "stride": "1ns"},
        {"length": 1, "stride": 1, "times": [101]},
        {"length": 1, "align": "middle"},
        {"samples": 1, "of": "gps"},
    ],
)
def test_window_refusals(frame, options):
    with pytest.raises(hf.HyperframeError):
        frame.window(**options)


@pytest.mark.parametrize("suffix", [None, ".hframe", ".h5"])
def test_views_share_memory(frame, suffix, tmp_path):
    if suffix:
        hf.save(frame, tmp_path / f"a{suffix}")
        frame = hf.load(tmp_path / f"a{suffix}")
    for view in (frame.select_time(101, 102), frame.window(2)[1], frame.window(samples=5)[3]):
        for name, part in view.channels.items():
            assert np.shares_memory(part.to_numpy(), frame.channels[name].to_numpy())
            assert np.shares_memory(part.timestamps_ns, frame.channels[name].timestamps_ns)


def test_a_hundred_windows_of_a_large_frame_take_little_memory():
    data = np.zeros((1_000_000, 8))
    frame = hf.Hyperframe({"imu": hf.Channel(data, np.arange(len(data)), timestamp_unit="ms")})
    frame.window("1s")
    tracemalloc.start()
    try:
        held = [w.channels["imu"].to_numpy() for w in frame.window("500s", "5s")]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sum(array.nbytes for array in held) > 3e9
    assert peak < 1e6


@pytest.mark.parametrize("aligned", [False, True])
def test_compact_releases_the_parent(aligned):
    arrays = [np.ones((100, 16, 16, 3), "u1"), np.arange(100), np.ones((900, 3))]
    clouds = [arrays[2][n : 2 * n] for n in range(100)]
    frame = hf.Hyperframe(
        {
            "camera": hf.Channel(arrays[0], arrays[1], timestamp_unit="ns"),
            "lidar": hf.Channel(clouds, arrays[1], timestamp_unit="ns"),
        },
        {"tags": ["a"]},
    )
    view = (frame.align() if aligned else frame).select_time("10ns", "12ns")
    small, parents = view.compact(), [weakref.ref(array) for array in arrays]
    frame.metadata["tags"].append("b")
    del arrays, clouds, frame, view
    gc.collect()
    assert [parent() is None for parent in parents] == [True] * 3
    assert (small.channels["lidar"][1].shape, small.metadata) == ((11, 3), {"tags": ["a"]})
