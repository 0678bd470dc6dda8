"""Clocks that disagree, stop, jump or say nothing."""

import h5py
import numpy as np
import pytest
from support.log_files import MS, START, by_time, imu, write_mcap
from support.reader_findings import said

import hfcore as hf
from hfcore.errors import UndecidedError

SECOND = 10**9


def load(tmp_path, *runs, **options):
    return hf.load(write_mcap(tmp_path / "a.mcap", by_time(*runs)), **options)


def faults(channel):
    return [fault.kind for fault in channel.timebase.faults]


def test_both_clocks_are_kept_and_the_one_in_use_is_named(tmp_path):
    run = imu(50, lag=lambda n: 500 * MS + n * 3500 * MS // 49)
    channel = load(tmp_path, run).channels["/imu"]
    lag = channel.receive_time_ns - channel.timestamps_ns
    assert (channel.metadata["clock"], lag[0], lag[-1]) == ("capture", 500 * MS, 4 * SECOND)
    received = load(tmp_path, run, clock="receive").channels["/imu"]
    assert received.metadata["clock"] == "receive"
    assert np.array_equal(received.timestamps_ns, channel.receive_time_ns)


def test_zero_timestamps_give_way_to_receive_time(tmp_path):
    frame = load(tmp_path, imu(20), imu(20, "/zero", lambda n: 0))
    assert frame.channels["/zero"].timestamps_ns[0] == START + 4 * MS
    assert "/zero has capture timestamps that are zero" in said(frame, "bad_stamps")


def test_one_zero_timestamp_does_not_size_the_timeline(tmp_path):
    frame = load(tmp_path, imu(20, capture=lambda n: 0 if n == 7 else START + 10 * MS * n))
    assert frame.start_ns == START
    assert faults(frame.channels["/imu"]) == ["bad_stamps"]


def test_a_sensor_that_counts_from_power_on_joins_the_others(tmp_path):
    lidar = imu(20, "/lidar", lambda n: 90 * SECOND + 10 * MS * n)
    frame = load(tmp_path, imu(20), imu(20, "/second"), lidar)
    assert "/lidar" in said(frame, "separate_clocks")
    assert frame.align("/imu", ["/lidar"], "nearest", "10ms").channels["/lidar"].valid.all()


def test_a_clock_that_jumps_back_keeps_its_halves_apart(tmp_path):
    run = imu(40, capture=lambda n: START + 10 * MS * n - 947 * SECOND * (n >= 30))
    channel = load(tmp_path, run).channels["/imu"]
    assert faults(channel) == ["clock_reset"]
    assert channel.to_numpy()[:, 0].tolist() == list(range(40))


def test_source_positions_are_the_same_under_every_clock(tmp_path):
    order = [0, 2, 1, 3, 3, 3, 3, 3, 5, 4, 6, 7]
    run = imu(12, capture=lambda n: START + 10 * MS * order[n])
    for clock in ("auto", "capture", "receive"):
        channel = load(tmp_path, run, clock=clock).channels["/imu"]
        assert channel.to_numpy()[:, 0].tolist() == list(channel.timebase.positions)
    channel = load(tmp_path, run).channels["/imu"]
    assert list(channel.timebase.positions) == np.argsort(order, kind="stable").tolist()
    assert faults(channel) == ["out_of_order"]


@pytest.mark.parametrize(
    ("text", "nanoseconds"),
    [
        ("1403715273262142976", 1403715273262142976),
        ("1305031102.175304", 1305031102175304000),
        ("1305031102.175304001", 1305031102175304001),
        ("1.584614540601715E12", 1584614540601715000),
    ],
)
def test_timestamps_in_text_are_exact(tmp_path, text, nanoseconds):
    (tmp_path / "a.csv").write_text(f"time,x\n{text},1\n")
    assert hf.load(tmp_path / "a.csv").start_ns == nanoseconds


def test_unix_time_in_float32_is_named_as_the_cause(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["timestamp"] = (1727325700 + np.arange(20) / 10).astype("f4")
        file["x"] = np.arange(20)
    message = said(hf.load(tmp_path / "a.h5"), "bad_stamps")
    assert "float32" in message and "--rate" in message
    assert hf.load(tmp_path / "a.h5", rate=10).channels["x"].sample_rate == 10


def test_each_channel_has_its_own_unit_and_an_unclear_one_is_asked_for(tmp_path):
    for name, title, step in (("a", "t_ms", 20), ("b", "time", 0.02), ("c", "time", 20)):
        rows = "".join(f"{n * step:g},{n}\n" for n in range(9))
        (tmp_path / f"{name}.csv").write_text(f"{title},x\n{rows}")
    with pytest.raises(UndecidedError, match="--timestamp-unit") as question:
        hf.load(tmp_path)
    assert question.value.option == "timestamp_unit"
    assert "ms" in question.value.choices and "time,x\n0,0\n20,1" in question.value.preview
    frame = hf.load(tmp_path, timestamp_unit="ms")
    assert [channel.timestamps_ns[1] for channel in frame.channels.values()] == [20 * MS] * 3
    assert "milliseconds" in said(frame, "assumed") and "seconds" in said(frame, "assumed")


def test_yaw_in_a_table_goes_the_short_way(tmp_path):
    (tmp_path / "a.csv").write_text("time,yaw (deg)\n0,179.99\n1,-179.94\n")
    assert abs(hf.load(tmp_path / "a.csv").align([0.5]).channels["a"][0][0]) > 179.9


def test_a_distance_equal_to_the_tolerance_is_a_match(tmp_path):
    (tmp_path / "a.csv").write_text("time,x\n1305031102.175304,1\n1305031103.175304,2\n")
    out = hf.load(tmp_path / "a.csv").align(["+20ms"], method="nearest", tolerance="20ms")
    assert out.channels["a"].valid.all()


@pytest.mark.parametrize(
    ("capture", "kind"),
    [
        (lambda n: START + 10 * MS * n + (n >= 12) * 86400 * SECOND, "separate_clocks"),
        (lambda n: START, "bad_stamps"),
    ],
)
def test_timestamps_from_two_machines_or_a_stopped_clock_give_way(tmp_path, capture, kind):
    frame = load(tmp_path, imu(20), imu(20, "/odd", capture))
    assert frame.channels["/odd"].metadata["clock"] == "receive"
    assert frame.duration < 1
    assert "/odd" in said(frame, kind)


def test_a_sparse_column_moves_with_its_table_at_a_reset(tmp_path):
    texts = {row: f"row {row}" for row in (105, 145, 185, 205, 245, 285)}
    rows = [f"{row % 100 / 10},{row},{texts.get(row, '')}\n" for row in range(300)]
    (tmp_path / "runs.csv").write_text("time,row,note\n" + "".join(rows))
    signal, notes = hf.load(tmp_path / "runs.csv").channels.values()
    beside = [int(note.split()[1]) for note in notes]
    assert len(beside) == 6 and np.array_equal(notes.timestamps_ns, signal.timestamps_ns[beside])
