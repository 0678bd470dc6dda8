"""Tables as devices and spreadsheets write them."""

import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.reader_findings import said

import hfcore as hf
from hfcore.errors import UndecidedError

NAMES = "Time (s),Gyro X (rad/s),Gyro Y (rad/s),Gyro Z (rad/s)\n"
ROWS = "".join(f"{n / 4:.2f},{n}.5,-0.25,{1000 + n}.125\n" for n in range(8))
CLEAN = NAMES + ROWS
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN.encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "spaces": ("# Time(s) GyroX(rad/s) GyroY GyroZ\n" + ROWS.replace(",", "  ")).encode(),
    "decimal commas": GERMAN.encode(),
    "thousands": GERMAN.replace(";100", ";1.00").encode(),
    "quoted commas": ('"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1]).encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows-1252": ("Messgerät;Größe\n" + GERMAN).encode("cp1252"),
    "old line ends": CLEAN.replace("\n", "\r").encode(),
    "sep line": ("sep=|\n" + CLEAN.replace(",", "|")).encode(),
    "titles": ("Walk 3,,,\nDevice:,A7,,\n 2024,,,\n\n" + CLEAN).encode(),
    "unit row": ("Time,Gyro X,Gyro Y,Gyro Z\ns,rad/s,rad/s,rad/s\n" + ROWS).encode(),
    "two header rows": ("Time,Gyro,,\n,X,Y,Z\n" + ROWS).encode(),
    "units in cells": ("Time,GyroX,GyroY,GyroZ\n" + ROWS.replace("\n", " rad/s\n")).encode(),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n").encode(),
    "comments": CLEAN.replace("\n1.00", "\n# paused\n1.00").encode(),
    "trailing commas": CLEAN.replace("\n", ",\n").encode(),
    "minus signs": CLEAN.replace("-", "−").encode(),
    "gzip": gzip.compress(CLEAN.encode()),
}


def load(tmp_path, text, **options):
    (tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return hf.load(tmp_path / "a.csv", **options)


@pytest.mark.parametrize("form", FORMS)
def test_every_spelling_equals_the_clean_file(tmp_path, form):
    frame = load(tmp_path, FORMS[form])
    (channel,) = frame.channels.values()
    assert channel.timestamps.tolist() == [n / 4 for n in range(8)]
    assert channel.select("gyro").to_numpy().tolist() == [
        [n + 0.5, -0.25, 1000.125 + n] for n in range(8)
    ]
    assert channel.shape == (8, 3) and not said(frame, "unreadable")


def test_the_finest_time_that_advances_is_chosen_and_can_be_overridden(tmp_path):
    rows = "".join(f"{n},77,12:00:{n // 4:02},{n / 4}\n" for n in range(12))
    text = "value,start time,clock,elapsed (s)\n" + rows
    frame = load(tmp_path, text)
    assert frame.channels["a"].timestamps[1] == 0.25
    assert "'elapsed'" in said(frame, "assumed") and "--time-column" in said(frame, "assumed")
    assert load(tmp_path, text, time_column="Value").channels["a"].timestamps[1] == 1
    with pytest.raises(UndecidedError, match="--time-column") as question:
        load(tmp_path, text, time_column="absent")
    assert "elapsed" in question.value.choices


@pytest.mark.parametrize(
    ("title", "pattern"),
    [
        ("when", "2024-03-14T12:00:0{}.25Z"),
        ("when", "2024-03-14 14:00:0{}.250 UTC+02:00"),
        ("when", "14.03.2024 12:00:0{}.25"),
        ("when", "3/14/24 12:00:0{}.25 PM"),
        ("when", "14/03/2024 12:00:0{}:250"),
        ("when", '"Thu, 14 Mar 2024 12:00:0{}.25 +0000"'),
        ("date,time", "2024/03/14,12:00:0{}.25"),
        ("stamp.sec,stamp.nanosec", "171041760{},250000000"),
        ("year,month,day,hour,minute,second", "2024,3,14,12,0,{}.25"),
        ("time", "2024031412000{}.25"),
    ],
)
def test_dates_as_text(tmp_path, title, pattern):
    text = f"x,{title}\n" + "".join(f"7,{pattern.format(n)}\n" for n in range(3))
    channel = load(tmp_path, text).channels["a"]
    assert channel.timestamps.tolist() == [1710417600.25 + n for n in range(3)]
    assert channel.columns == ["x"]


def test_a_date_that_reads_either_way_is_reported(tmp_path):
    frame = load(tmp_path, "time,x\n01/02/2024 10:00:00,1\n01/02/2024 10:00:01,2\n")
    assert "month first" in said(frame, "assumed")
    frame = load(tmp_path, "time,x\n01/02/2024 23:59:59,1\n02/02/2024 00:00:00,2\n")
    assert np.diff(frame.channels["a"].timestamps) == 1


def test_clocks_that_wrap_are_counted_on(tmp_path):
    midnight = load(tmp_path, "time,x\n23:59:59.5,1\n00:00:00.5,2\n").channels["a"]
    ticks = load(tmp_path, f"time_us,x\n{2**32 - 30},1\n{2**32 - 10},1\n10,2\n30,2\n").channels["a"]
    assert np.diff(midnight.timestamps) == 1 and (np.diff(ticks.timestamps_ns) == 20_000).all()


def test_without_a_time_the_stated_rate_then_the_given_one_then_steps(tmp_path):
    rows = "Counter,x\n65534,1\n65535,2\n0,3\n1,4\n3,5\n"
    stated = "// Sample rate: 50.0Hz\n" + rows
    assert load(tmp_path, stated).channels["a"].timestamps.tolist() == [0, 0.02, 0.04, 0.06, 0.1]
    assert "stated 50 Hz" in said(load(tmp_path, stated, rate=10))
    assert load(tmp_path, stated, rate=10, time_column="none").channels["a"].sample_rate == 10
    assert load(tmp_path, "x\n5\n3\n", rate=10).channels["a"].sample_rate == 10
    frame = load(tmp_path, "x\n5\n3\n")
    assert frame.channels["a"].sample_rate == 1 and "one step a second" in said(frame, "assumed")


@pytest.mark.parametrize(
    ("head", "rate", "start"),
    [
        ("--- File By ActiGraph date format M/d/yyyy at 30 Hz  Filter Normal ---\nX,Y,Z\n", 30, 0),
        ("Low-pass filtered at 6 Hz\nX,Y,Z\n", 1, 0),
        ('# {"a": {"sensor": ["ECG"], "sampling rate": 1000}}\n# EndOfHeader\n', 1000, 0),
        ("Trajectories\n120\nHead,,\nX,Y,Z\n", 120, 0),
        (
            "1684367998.000000, 1684367998.000000, 1684367998.000000\n32.0, 32.0, 32.0\n",
            32,
            1684367998,
        ),
    ],
)
def test_a_rate_is_found_however_the_device_states_it(tmp_path, head, rate, start):
    rows = [[n * 7 % 5, -n % 3, 2] for n in range(9)]
    channel = load(tmp_path, head + "".join(f"{a},{b},{c}\n" for a, b, c in rows)).channels["a"]
    assert (channel.sample_rate, channel.timestamps[0]) == (rate, start)
    assert channel.to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("head", "row", "step_ns"),
    [
        (
            "Unix time (ms),Timestamp[nanosec],v",
            lambda n: f"{10**12 + 5 * n},{n * 4_975_100}",
            4_975_100,
        ),
        (
            "%time,field.header.stamp,v",
            lambda n: f"{10**18 + n * 9_100_000},{10**18 + n * 10**7}",
            10**7,
        ),
        ("time,v", lambda n: f"2023-5-17 9:5:{n}.010", 10**9),
        ("tscale,0.001\nt,u,v", lambda n: f"{2 * n},7", 2 * 10**6),
        ("Frame#,Time,Head\n,,X1", lambda n: f"{n},{n / 100}", 10**7),
    ],
)
def test_the_sensors_own_time_is_found(tmp_path, head, row, step_ns):
    text = head + "\n" + "".join(f"{row(n)},{n * 7 % 5}\n" for n in range(12))
    assert set(np.diff(load(tmp_path, text).channels["a"].timestamps_ns)) == {step_ns}


@pytest.mark.parametrize(
    "names",
    [
        "Gyroscope (z) [rad/s],Gyroscope (x) [rad/s],Gyroscope (y) [rad/s]",
        "gyro_rad[2],gyro_rad[0],gyro_rad[1]",
    ],
)
def test_an_axis_in_brackets_is_no_unit(tmp_path, names):
    channel = load(tmp_path, f"t,{names}\n0,3,1,2\n1,3,1,2\n").channels["a"]
    assert channel.select("gyro")[0].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("first", "step", "step_ns"),
    [
        (1_700_000_000_123, 5_000_100, 5_000_100),  # 28 minutes after a phone started
        (3_100_000_000_000_123, 5_000_100, 5_000_100),  # and 36 days after
        (1_700_000_000_000, 3_600_000, 3600 * 10**9),
        (1_700_000_000_000_123, 5_000_100, 5_000_100_000),
    ],
)
def test_nanoseconds_of_uptime_are_told_from_a_unix_time(tmp_path, first, step, step_ns):
    text = "timestamp,v\n" + "".join(f"{first + n * step},1\n" for n in range(20))
    assert set(np.diff(load(tmp_path, text).channels["a"].timestamps_ns)) == {step_ns}


def test_timestamps_to_the_second_are_kept_and_a_rate_is_offered(tmp_path):
    text = "time,x\n" + "".join(f"2024-03-14 12:00:0{n // 5},{n}\n" for n in range(20))
    assert "--rate" in said(load(tmp_path, text), "bad_stamps")
    assert load(tmp_path, text, rate=5).channels["a"].timestamps[1] == 1710417600.2


def test_empty_cells_are_nan_and_bad_ones_are_counted(tmp_path):
    frame = load(tmp_path, "t,a,b\n0.0,oops,1\n0.1,,2\n0.2,N/A,3\n0.3,4\n0.4,5,5\n0.5,6,6\n0.6")
    expected = [[np.nan, 1], [np.nan, 2], [np.nan, 3], [4, np.nan], [5, 5], [6, 6]]
    assert np.array_equal(frame.channels["a"].to_numpy(), expected, equal_nan=True)
    assert "1 cell with no number" in said(frame) and "1 cut or garbled line" in said(frame)


def test_text_gets_a_channel_even_if_it_starts_late(tmp_path):
    rows = "".join(f"{n / 10},{n},{'=1+1' if n == 900 else ''}\n" for n in range(1000))
    channels = load(tmp_path, "time,x,event\n" + rows).channels
    assert channels["a"].columns == ["x"]
    assert (list(channels["a/event"]), channels["a/event"].timestamps[0]) == (["=1+1"], 90)


def test_a_trajectory_without_a_header(tmp_path):
    rows = "".join(f"{1305031098.5 + n} {n} 0 0 0 0 0 1\n" for n in range(3))
    assert list(load(tmp_path, rows).channels["a"].groups) == ["position", "orientation"]


def test_a_gzip_cut_short_gives_its_first_rows(tmp_path):
    data = gzip.compress(("t,x\n" + "".join(f"{n / 8},{n}\n" for n in range(5000))).encode())
    frame = load(tmp_path, data[: len(data) // 2])
    assert len(frame.channels["a"]) > 1000 and "cut short" in said(frame)


def test_parquet(tmp_path):
    times = 1403715273262142976 + np.arange(3) * 10**7
    columns = {
        "gyro": [{"x": n, "y": 0.0, "z": 1.0} for n in range(3)],
        "joints": [[1, 2], None, [5, 6]],
        "mode": pa.array(["a", "b", "a"]).dictionary_encode(),
        "blob": [b"x"] * 3,
    }
    for timestamps in (times, pa.array(times, pa.timestamp("ns", "Asia/Tokyo"))):
        pq.write_table(pa.table(columns | {"time": timestamps}), tmp_path / "a.data")
        frame = hf.load(tmp_path / "a.data")
        channel = frame.channels["a"]
        assert np.array_equal(channel.timestamps_ns, times) and "gyro" in channel.groups
        assert channel[2].tolist() == [2, 0, 1, 5, 6] and np.isnan(channel[1][3])
        assert list(frame.channels["a/mode"]) == ["a", "b", "a"] and "blob" in said(frame)


def test_a_dataset_list_takes_a_spreadsheet_s_habits(tmp_path):
    (folder := tmp_path / "mav0" / "imu0").mkdir(parents=True)
    text = 'a,#timestamp,b\nm,ns,m\n−1.5,"1,000,000",oops\n(2),"2,000,000",n/a\n'
    (folder / "data.csv").write_text(text.replace("−1.5", "-1.5"), "utf-8")
    frame = hf.load(tmp_path)
    channel = frame.channels["imu0"]
    assert (channel.columns, channel.units) == (["a", "b"], ["m", "m"])
    assert channel.timestamps_ns.tolist() == [10**6, 2 * 10**6]
    assert channel.to_numpy()[:, 0].tolist() == [-1.5, -2] and "1 cell" in said(frame)


@pytest.mark.parametrize(
    ("text", "step_ms"),
    [
        (",t,x\n0,0.5,7\n1,0.6,7\n2,0.7,7\n", 100),
        ("SampleTimeFine,x\n500000,7\n500100,7\n500200,7\n", 10),
        ("SampleTimeFine,x\n500000,7\n510000,7\n520000,7\n", 10),
        ("Date,x\n45365.5,7\n45365.50001157,7\n45365.50002315,7\n", 1000),
        ("time,x\n0 days 00:00:00.5,7\n0 days 00:00:00.7,7\n0 days 00:00:00.9,7\n", 200),
        ("7,49105962326000\n7,49106012326000\n7,49106062326000\n", 50),
        ("time,x\n1700000002,7\n1700000001,7\n1700000000,7\n", 1000),
    ],
)
def test_the_habits_of_some_writers(tmp_path, text, step_ms):
    channel = load(tmp_path, text).channels["a"]
    assert np.diff(channel.timestamps_ns).tolist() == [step_ms * 10**6] * 2
    assert channel.to_numpy().tolist() == [[7]] * 3
