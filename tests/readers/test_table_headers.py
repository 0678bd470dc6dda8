"""What a text table says about itself, the tables within one file, and overrides of guesses."""

import numpy as np
import pytest
from support.reader_findings import said

import hfcore as hf

ROWS = "".join(f"{n},{2 * n},{3 * n}\n" for n in (5, 1, 4, 2, 3))
NOON_NS = 1_714_564_800 * 10**9


def load(tmp_path, text, name="log.csv", **options):
    (tmp_path / name).write_text(text)
    return hf.load(tmp_path / name, **options)


def test_gyroflows_scales_apply_to_time_and_values(tmp_path):
    head = "GYROFLOW IMU LOG\ntscale,0.0025\ngscale,0.5\nascale,2\nt,gx,gy,gz,ax,ay,az\n"
    frame = load(tmp_path, head + "".join(f"{n},1,2,3,4,5,6.5\n" for n in range(9)), "log.gcsv")
    log = frame.channels["log"]
    assert log.timestamps_ns[-1] == 20_000_000
    assert log[0].tolist() == [0.5, 1, 1.5, 8, 10, 13] and log.units[2:4] == ["rad/s", "g"]


@pytest.mark.parametrize(
    ("line", "factor", "finding"),
    [
        ("Accel scale factor: 4", 4, "multiplied"),
        ("accel_scale = 0.25", 0.25, "multiplied"),
        ("Accel scale: 16", 1, "not applied"),
        ("Accel full scale: 0.5 g", 1, ""),
    ],
)
def test_a_scale_applies_only_where_it_is_plainly_a_factor(tmp_path, line, factor, finding):
    frame = load(tmp_path, f"# {line}\nax,ay,az\n{ROWS}", rate=1)
    assert frame.channels["log"][0].tolist() == [5 * factor, 10 * factor, 15 * factor]
    assert finding in said(frame)


@pytest.mark.parametrize(
    ("head", "step_s"),
    [
        ("# start_time: 2024-05-01T12:00:00Z\n# sample period: 20 ms", 0.02),
        ("# Start: 1714564800000\n# dt = 0.5", 0.5),
        ("Sampling interval (ms),4\nStart date,2024-05-01\nStart time,12:00:00", 0.004),
        (
            "--- date format d/M/yyyy ---\nStart Time 12:00:00\nStart Date 1/5/2024\n"
            "Epoch Period (hh:mm:ss) 00:01:00\nDownload Time 13:00:00\n------",
            60,
        ),
    ],
)
def test_a_stated_start_and_period_time_the_rows(tmp_path, head, step_s):
    frame = load(tmp_path, f"{head}\n{ROWS}")
    times = frame.channels["log"].timestamps_ns
    assert times[:2].tolist() == [NOON_NS, NOON_NS + round(step_s * 1e9)]
    assert [f.severity for f in frame.context.findings] == ["note"]


def test_a_start_in_place_of_the_first_name_is_added_to_the_times(tmp_path):
    log = load(tmp_path, "1714564800.000000, IBI\n1.5,0.7\n2.25,0.75\n3.0,0.75\n").channels["log"]
    assert (log.timestamps_ns - NOON_NS).tolist() == [1_500_000_000, 2_250_000_000, 3 * 10**9]
    assert log.columns == ["IBI"]


@pytest.mark.parametrize(
    "head",
    [
        "# Columns: time, left [N], right [N]\n# made by a logger",
        "% fields = time left [N] right [N]",
        "# Column 1: time\n# Column 2: left (N)\n# Column 3: right (N)",
        '# {"device": "x", "column": ["time", "left (N)", "right (N)"], "mode": 0}\n# EndOfHeader',
    ],
)
@pytest.mark.parametrize("separator", ",\t ")
def test_names_in_a_comment_name_the_columns(tmp_path, head, separator):
    rows = "".join(f"{n / 4},{n % 3},7\n" for n in range(8)).replace(",", separator)
    log = load(tmp_path, f"{head}\n{rows}").channels["log"]
    assert (log.columns, log.units, len(log)) == (["left", "right"], ["N", "N"], 8)


def test_motion_capture_columns_are_named_by_their_body(tmp_path):
    head = (
        "Format Version,1.23,Take Name,a\n\n,Type,Rigid Body,Rigid Body,Marker,Marker\n"
        ",Name,Wand,Wand,Tip,Tip\n,ID,17,17,65553,65553\n,,Position,Position,Position,Position\n"
        "Frame,Time (Seconds),X,Y,X,Y\n"
    )
    log = load(tmp_path, head + "".join(f"{n},{n / 8},1,2,3,4\n" for n in range(6))).channels["log"]
    names = [f"{body} Position {axis}" for body in ("Wand", "Tip") for axis in "XY"]
    assert log.columns == ["Frame", *names]


@pytest.mark.parametrize("rows", [3, 900])
@pytest.mark.parametrize(("pad", "separator"), [("", ","), (",,,", ","), (",,,", ";")])
def test_sections_are_channels_at_their_own_rates(tmp_path, rows, pad, separator):
    lines = ["Devices", "1000", ",,Plate", "Frame,Sub Frame,Fz", ",,N"]
    lines += [f"{n // 10 + 1},{n % 10},{n}" for n in range(rows)]
    lines += ["", "Trajectories", "100", ",,Heel,", "Frame,Sub Frame,X,Y", ",,mm,mm"]
    lines += ["1,0,7.5,8", "2,0,9.5,10"]
    channels = load(
        tmp_path, "".join(f"{line}{pad}\n" for line in lines).replace(",", separator)
    ).channels
    devices, markers = channels["log/Devices"], channels["log/Trajectories"]
    assert devices.to_numpy()[:, -1].tolist() == list(range(rows)) and devices.sample_rate == 1000
    assert markers.to_numpy()[:, -2].tolist() == [7.5, 9.5] and markers.sample_rate == 100


def test_a_repeated_header_a_message_and_a_summary_make_no_channel(tmp_path):
    def rows(first):
        return "".join(f"{n / 2},{n},1\n" for n in range(first, first + 5))

    text = f"time,a,b\n{rows(0)}time,a,b\n{rows(5)}warning,low,battery\n{rows(10)}"
    frame = load(tmp_path, f"{text}\nmean,max\n3,4\n")
    assert list(frame.channels) == ["log"]
    assert frame.channels["log"].to_numpy()[:, 0].tolist() == list(range(15))
    assert "log/table 2 was skipped: it has no time" in said(frame)


@pytest.mark.parametrize("first_fix", [0, 800])
@pytest.mark.parametrize("form", ["{tag},{time},{values}", "{time},{tag},{values}"])
def test_tagged_rows_are_channels(tmp_path, form, first_fix):
    lines = []
    for n in range(900):
        lines.append(form.format(tag="IMU", time=n / 100, values=f"{n % 7},2,3"))
        if n >= first_fix and n % 20 == 0:
            lines.append(form.format(tag="GPS", time=n / 100, values="48.5,11.5"))
    channels = load(tmp_path, "\n".join(lines)).channels
    assert channels["log/IMU"].shape == (900, 3)
    assert channels["log/GPS"].shape == ((900 - first_fix) // 20, 2)
    assert channels["log/GPS"].timestamps[0] == first_fix / 100


def test_a_tags_header_may_be_a_comment(tmp_path):
    head = "# Raw,TimeMillis,Svid\n# Fix,Speed,TimeMillis\n# Nav,Svid,Type\n"
    rows = "".join(f"Raw,{n * 100},4\nFix,2.5,{n * 100 + 7}\n" for n in range(5))
    channels = load(tmp_path, head + rows).channels
    assert {n: (c.columns, c.timestamps_ns[0]) for n, c in channels.items()} == {
        "log/Raw": (["Svid"], 0),
        "log/Fix": (["Speed"], 7_000_000),
    }


@pytest.mark.parametrize(
    ("column", "values", "names"),
    [
        ("sensor", ["acc", "gyro"] * 20, ["log/acc", "log/gyro"]),
        ("type", ["acc", "gyro"] * 20, ["log/acc", "log/gyro"]),
        ("imu_id", [1, 2] * 20, ["log/imu_id 1", "log/imu_id 2"]),
        ("activity", ["sit", "walk"] * 20, ["log", "log/activity"]),
        ("type", (["sit"] * 5 + ["walk"] * 5) * 4, ["log", "log/type"]),
        ("marker", (["go"] + ["rest"] * 4) * 8, ["log", "log/marker"]),
        ("signal", [0, 0, 1, 1, 1] * 8, ["log"]),
        ("device", ["old"] * 20 + ["new"] * 20, ["log", "log/device"]),
    ],
)
def test_a_column_of_sensors_splits_a_table_and_one_of_labels_does_not(
    tmp_path, column, values, names
):
    rows = "".join(f"{n / 64},{value},{n},0,0\n" for n, value in enumerate(values))
    channels = load(tmp_path, f"time,{column},x,y,z\n{rows}").channels
    assert list(channels) == names
    step = 1 if names[0] == "log" else 2
    assert channels[names[0]].to_numpy()[:, -3].tolist() == list(range(0, 40, step))


def test_the_order_of_day_and_month_can_be_given(tmp_path):
    text = "time,x\n" + "".join(f"01/05/2024 12:00:0{n},1\n" for n in range(4))
    guessed = load(tmp_path, text)
    assert "month first. Override with --date-order" in said(guessed)
    given = load(tmp_path, text, date_order="day-first")
    assert given.channels["log"].timestamps_ns[0] == NOON_NS and "date-order" not in said(given)


def test_the_decimal_mark_can_be_given_and_is_remembered(tmp_path):
    text = "time;x\n0;1,234\n1;2,345\n2;3,456\n"
    guessed = load(tmp_path, text)
    assert guessed.channels["log"][0] == 1.234 and "--decimal-mark" in said(guessed)
    with hf.edit(tmp_path / "log.csv", decimal_mark=".") as editor:
        editor.add_label("+0s", "+1s", "a")
        editor.save()
    again = hf.load(tmp_path / "log.csv")
    assert again.channels["log"][0] == 1234 and "--decimal-mark" not in said(again)


def test_the_width_of_a_bin_file_can_be_given(tmp_path):
    points = np.random.default_rng(0).normal(size=(60, 7)).astype("f4")
    points.tofile(path := tmp_path / "scan.bin")
    assert np.array_equal(hf.load(path, bin_width=7).channels["scan"][0], points)
    with pytest.raises(hf.HyperframeError, match="not that of points of 8"):
        hf.load(path, bin_width=8)


@pytest.mark.parametrize("option", [{"date_order": "x"}, {"decimal_mark": ";"}, {"bin_width": 2}])
def test_a_bad_override_is_refused(tmp_path, option):
    with pytest.raises(hf.HyperframeError, match=repr(*option.values())):
        load(tmp_path, "time,x\n0,1\n1,2\n", **option)
