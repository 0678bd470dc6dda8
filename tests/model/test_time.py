"""Times and durations as people write them, and clocks that misbehave."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hfcore as hf
from hfcore.timing.clocks import Correction, cadence, repair
from hfcore.timing.units import duration_ns, exact, span_text, time_ns, timestamps_ns

EPOCH, SECOND = 1403715273262142976, 10**9
TICKS = EPOCH + np.arange(100) * 10**7


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (1.5, 1_500_000_000),
        (np.int32(7), 7 * SECOND),
        (0.1 + 0.2, 300_000_000),
        (1.6e-9, 2),
        ("+1.5s", EPOCH + 1_500_000_000),
        ("1305031102.175304", 1305031102175304000),
        ("1403715273262142976ns", EPOCH),
        (np.datetime64(EPOCH + 1, "ns"), EPOCH + 1),
        (pd.Timestamp(EPOCH + 1), EPOCH + 1),
        ("2014-06-25 16:54:33.262142976", EPOCH),
        ("2014-06-25T18:54:33.262142976+02:00", EPOCH),
        (datetime(1970, 1, 2), 86400 * SECOND),
    ],
)
def test_times(value, expected):
    assert time_ns(value, EPOCH) == expected


@pytest.mark.parametrize(
    "value",
    [0.05, "50ms", " 5e4 us", "50000µs", timedelta(milliseconds=50), np.timedelta64(50, "ms")],
)
def test_durations(value):
    assert duration_ns(value) == 50_000_000


def test_durations_are_exact_and_signed():
    assert [duration_ns(d) for d in ("-5min", pd.Timedelta(1001))] == [-300 * SECOND, 1001]
    assert [span_text(n) for n in (40_200_000, 947 * SECOND)] == ["40.2 ms", "947 s"]


@pytest.mark.parametrize("value", ["soon", "5 parsecs", "10Hz", np.nan, np.inf, None, True, [1]])
@pytest.mark.parametrize("parse", [time_ns, duration_ns])
def test_nonsense_is_refused(parse, value):
    with pytest.raises(hf.HyperframeError):
        parse(value)


@pytest.mark.parametrize("value", [EPOCH, float(EPOCH), str(EPOCH), np.uint64(EPOCH)])
def test_nanoseconds_given_as_seconds_are_refused_with_the_right_forms(value):
    with pytest.raises(hf.HyperframeError, match=r'ns"\) or as np\.datetime64'):
        time_ns(value)


@given(st.integers(0, 9 * 10**18))
def test_text_never_passes_through_a_float(value):
    assert time_ns(exact(value)) == time_ns(f"{value // SECOND}.{value % SECOND:09}") == value
    assert time_ns(str(np.datetime64(value, "ns"))) == value


@given(st.floats(-4e9, 4e9))
def test_floats_round_to_the_nearest_nanosecond(seconds):
    top, bottom = seconds.as_integer_ratio()
    assert abs(int(timestamps_ns([seconds])[0]) * bottom - top * SECOND) / bottom <= 0.500001


def faults(timestamps):
    return [fault.kind for fault in repair(timestamps).faults]


@given(st.permutations(range(12)))
def test_timestamps_are_sorted_stably_with_their_samples(order):
    raw = EPOCH + np.array(order) // 3 * 10**7
    channel = hf.Channel(np.arange(12), raw, timestamp_unit="ns", receive_time=raw + 5)
    assert list(channel) == np.argsort(raw, kind="stable").tolist()
    assert channel.timestamps_ns.tolist() == sorted(raw) == (channel.receive_time_ns - 5).tolist()


@given(st.lists(st.sampled_from([0, 1, -5 * SECOND, 10**12, 10**15, *TICKS[:9].tolist()])))
def test_whatever_the_timestamps_time_never_decreases_and_the_raw_ones_are_kept(raw):
    channel = hf.Channel(np.arange(len(raw)), np.array(raw, np.int64), timestamp_unit="ns")
    assert (np.diff(channel.timestamps_ns) >= 0).all()
    assert sorted(channel) == list(range(len(raw)))
    assert channel.raw_timestamps_ns.tolist() == [raw[row] for row in channel]


@pytest.mark.parametrize("at", [0, 40, 99])
@pytest.mark.parametrize("bad", [0, 4 * 10**18, -(2**63)])
def test_one_absurd_timestamp_sizes_nothing(at, bad):
    raw = TICKS.copy()
    raw[at] = bad
    assert faults(raw) == ["bad_stamps"]
    assert np.abs(repair(raw).placed_ns - TICKS).max() <= 10**7


def test_the_halves_of_a_reset_stay_apart():
    raw = TICKS - (np.arange(100) >= 60) * 947 * SECOND
    assert faults(raw) == ["clock_reset"]
    assert repair(raw).placed_ns.tolist() == TICKS.tolist()


def test_a_straggler_and_a_pause_are_no_reset():
    assert faults(TICKS - (np.arange(100) == 90) * 800_000_000) == ["out_of_order"]
    assert faults(TICKS[::-1]) == ["out_of_order"]
    assert faults(TICKS + (np.arange(100) >= 50) * 2 * 86400 * SECOND) == []


def test_drift_counts_from_the_sources_first_timestamp_in_views_too():
    channel = hf.Channel(np.arange(100), TICKS, timestamp_unit="ns")
    expected = TICKS - 40 + np.arange(100) * 1000
    assert channel._corrected(Correction(-40, 100)).timestamps_ns.tolist() == expected.tolist()
    view = channel[50:]._corrected(Correction(-40, 100))
    assert view.timestamps_ns.tolist() == view.compact().timestamps_ns.tolist()
    assert (view.timestamps_ns[0], view.raw_timestamps_ns[0]) == (expected[50], TICKS[50])


def test_sensors_are_told_from_events():
    rng = np.random.default_rng(0)
    assert cadence(np.delete(TICKS, range(30, 50))).rate == 100
    assert cadence(TICKS[::5].repeat(5) + np.tile(np.arange(5), 20)).regular
    two_publishers = np.sort(np.r_[np.arange(400) * 25, np.arange(100) * 100 + 2]) * 10**6
    assert round(cadence(two_publishers).rate) == 50
    assert not cadence(np.cumsum(rng.exponential(SECOND, 100)).astype(np.int64)).regular
    assert cadence(np.full(5, EPOCH)).rate is None


def test_a_time_beyond_the_limit_is_refused_in_its_own_unit():
    with pytest.raises(hf.HyperframeError, match="too large to be a time in ms"):
        timestamps_ns([EPOCH], "ms")
