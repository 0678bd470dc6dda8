"""Text exports of laboratory and phone loggers, in the layouts that their programs write."""

import json

import pytest
from support.reader_findings import said

import hfcore as hf

NOON_NS = 1_714_564_800 * 10**9


def load(tmp_path, lines):
    (path := tmp_path / "log.txt").write_text("\n".join([*lines, ""]))
    return hf.load(path)


@pytest.mark.parametrize("timed", [True, False])
def test_labchart_has_its_titles_and_keeps_rows_with_comments(tmp_path, timed):
    head = ["Interval=\t0.25 s", "ChannelTitle=\tCO2\tPulse", "Range=\t2.000 V\t10.000 V"]
    head += ["TopValue=\t56.4\t180.8"]
    rows = [f"{n / 4}\t{n % 3}\t7" if timed else f"{n % 3}\t7" for n in range(20)]
    rows[9] += "\t#* Drug added"
    frame = load(tmp_path, head + rows)
    log = frame.channels["log"]
    assert (log.columns, len(log), log.timestamps[-1]) == (["CO2", "Pulse"], 20, 4.75)
    assert "1 comment after its last column" in said(frame)


def labview(segments, timed):
    lines = ["LabVIEW Measurement\t", "Writer_Version\t2", "***End_of_Header***\t"]
    for segment in range(segments):
        lines += ["\t", "Channels\t2\t\t", "Samples\t30\t30\t", "Date\t2024/05/01\t2024/05/01\t"]
        lines += ["Time\t12:00:00.5\t12:00:00.5\t", "X_Dimension\tTime\tTime\t"]
        lines += ["Delta_X\t0.25\t0.25\t", "***End_of_Header***\t\t\t", "X_Value\ta\tb\tComment"]
        times = [(30 * segment + n) / 4 if timed else "" for n in range(30)]
        lines += [f"{time}\t1.5\t2" for time in times]
    return lines


def test_labview_without_a_time_column_runs_from_its_date_and_time(tmp_path):
    log = load(tmp_path, labview(1, timed=False)).channels["log"]
    assert len(log) == 30 and log[0][log.columns.index("a")] == 1.5
    assert (log.timestamps_ns[:2] - NOON_NS).tolist() == [500_000_000, 750_000_000]


def test_labviews_segments_are_one_channel(tmp_path):
    channels = load(tmp_path, labview(3, timed=True)).channels
    assert {name: len(channel) for name, channel in channels.items()} == {"log": 90}


def test_opensignals_gives_its_start_and_the_columns_of_each_device(tmp_path):
    about = {"time": "12:0:0.0", "date": "2024-5-1", "sampling rate": 100}
    devices = {name: about | {"column": ["nSeq", name]} for name in ("A1", "B1")}
    head = ["# OpenSignals Text File Format", f"# {json.dumps(devices)}", "# EndOfHeader"]
    log = load(tmp_path, head + [f"{n % 16}\t5\t{n % 16}\t6\t" for n in range(40)]).channels["log"]
    assert log.columns[1::2] == ["A1", "B1"] and log.timestamps_ns[1] == NOON_NS + 10**7


def test_empaticas_start_may_be_a_date(tmp_path):
    eda = load(tmp_path, ["2024-05-01 12:00:00", "4.0", "0.3", "0.1", "0.2"]).channels["log"]
    assert (eda.timestamps_ns - NOON_NS).tolist() == [0, 250_000_000, 500_000_000]
    beats = load(tmp_path, ["2024-05-01 12:00:00,IBI", "1.5,0.7", "2.2,0.7", "2.9,0.7"])
    assert beats.channels["log"].timestamps_ns[0] == NOON_NS + 1_500_000_000


def test_vicons_events_do_not_swallow_the_section_after_them(tmp_path):
    lines = ["Events", "100", "Subject,Name,Time (s)", "S,Strike,0.01", "S,Off,0.03", ""]
    for title, rate, unit in (("Devices", 1000, "N.mm"), ("Segments", 100, "deg")):
        lines += [title, str(rate), ",,Force,Moment,,", "Frame,Sub Frame,Fz,Mx,My,Mz"]
        lines += [f",,N,{unit},{unit},{unit}", *(f"{n + 1},0,1,2,3,4" for n in range(5)), ""]
    channels = load(tmp_path, lines).channels
    devices = channels["log/Devices"]
    assert (devices.sample_rate, channels["log/Segments"].sample_rate) == (1000, 100)
    assert devices.units[-1] == "N.mm" and "mag" not in devices.groups
    assert channels["log/Events/Name"].timestamps.tolist() == [0.01, 0.03]


def test_the_tables_of_one_file_share_unix_time(tmp_path):
    lines = ["# Gyro,utcTimeMillis,elapsedRealtimeNanos,x", "# Status,UnixTimeMillis,Svid"]
    for n in range(20):
        now_ms = NOON_NS // 10**6 + 10 * n
        lines += [f"Gyro,{now_ms},{5 * 10**12 + n * 10_000_123},1", f"Status,{now_ms},4"]
    channels = load(tmp_path, lines).channels
    assert [channel.timestamps_ns[0] for channel in channels.values()] == [NOON_NS, NOON_NS]
