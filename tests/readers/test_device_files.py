"""ULog, C3D, EDF and GPX."""

import struct

import numpy as np
import pytest
from support.device_files import (
    gpx_point,
    ulog_gyro,
    ulog_message,
    ulog_parameter,
    write_c3d,
    write_edf,
    write_gpx,
    write_ulog,
)
from support.reader_findings import said

import hfcore as hf
from hfcore.model.column_sets import split_stem
from hfcore.model.columns import without_unit
from hfcore.readers.devices import gpx

MS = 10**6
NOON = 1_714_564_800 * 10**9
WRITERS = {
    "a.ulg": lambda path: write_ulog(path, [ulog_gyro()]),
    "a.c3d": write_c3d,
    "a.edf": lambda path: write_edf(path, [(1, 2, "walk")]),
    "a.bdf": write_edf,
    "a.gpx": lambda path: write_gpx(path, map(gpx_point, range(9))),
}


def codes(frame):
    return [finding.code for finding in frame.context.findings]


def spans(frame):
    return [row[:3] for row in frame.channels["labels"].to_numpy().tolist()]


def test_ulog_topics_instances_lines_and_parameters(tmp_path):
    attitude = "vehicle_attitude:uint64_t timestamp;float[4] q;char[2] tag;uint8_t[2] _padding0;"
    more = ulog_message("L", b"4", struct.pack("<Q", 2_100_000), "low battery")
    more += ulog_parameter("GAIN", 2) + ulog_message("O", struct.pack("<H", 30))
    topics = [ulog_gyro(), ulog_gyro(5, 1), (attitude, 0, "Q4f2s", [(2_000_000, 1, 0, 0, 0, b"a")])]
    frame = hf.load(write_ulog(tmp_path / "a.bin", topics, ulog_parameter("GAIN", 1), more))
    gyro = frame.channels["sensor_gyro"]
    assert gyro.timestamps_ns[:2].tolist() == [2000 * MS, 2004 * MS]
    assert (gyro.groups, gyro.units) == ({"gyro": ["x", "y", "z"]}, ["rad/s"] * 3)
    assert frame.channels["sensor_gyro.1"][4].tolist() == [4, 1, 3]
    assert frame.channels["vehicle_attitude"].select("orientation")[0].tolist() == [0, 0, 0, 1]
    assert list(frame.channels["log_messages"]) == ["WARNING low battery"]
    assert list(frame.channels["parameter_changes"]) == ["GAIN = 2.0"]
    assert frame.metadata["attributes"]["parameters"] == {"GAIN": 1}
    assert codes(frame) == ["dropouts", "fields_left_out"] and "field: tag" in said(frame)


def test_an_arrays_items_are_shown_by_their_index():
    assert split_stem(["accel_m_s2[0]", "accel_m_s2[1]"]) == ("accel_m_s2", ["[0]", "[1]"])
    assert [without_unit(name) for name in ("q[3]", "x [m]")] == ["q[3]", "x"]


def test_ulog_timestamps_left_at_zero_do_not_reach_back_to_boot(tmp_path):
    state = "state:uint64_t timestamp;uint8_t mode;", 0, "QB", [(0, 1), (2_000_000, 2), (0, 3)]
    frame = hf.load(write_ulog(tmp_path / "a.ulg", [state]))
    assert frame.channels["state"].timestamps_ns.tolist() == [1900 * MS, 2000 * MS, 2000 * MS]
    assert "2 messages without a timestamp" in said(frame)


def test_ulog_gps_is_in_degrees_and_nan_without_a_fix(tmp_path):
    text = "sensor_gps:uint64_t timestamp;int32_t lat;int32_t lon;int32_t alt;uint8_t fix_type;"
    rows = [(1000, 5, 5, 5, 0), (2000, 473977419, 85455938, 488123, 3)]
    gps = hf.load(write_ulog(tmp_path / "a.ulg", [(text, 0, "QiiiB", rows)])).channels["sensor_gps"]
    assert np.isnan(gps.select("gps")[0]).all()
    assert gps.select("gps")[1].tolist() == [47.3977419, 8.5455938, 488.123]


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (lambda data: data[:-5], "cut_short"),
        (lambda data: data[:-25] + bytes(25), "damaged"),
        (lambda data: data[:-25] + ulog_message("O", b"1") + data[-25:], "damaged"),
    ],
)
def test_a_ulog_opens_up_to_its_damage_and_prints_nothing(tmp_path, capsys, damage, code):
    path = write_ulog(tmp_path / "a.ulg", [ulog_gyro()])
    path.write_bytes(damage(path.read_bytes()))
    frame = hf.load(path)
    assert (len(frame.channels["sensor_gyro"]), codes(frame)) == (49, [code])
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "definitions",
    [
        ulog_message("F", "a:b[60000] x;") + ulog_message("F", "b:float[60000] y;"),
        ulog_message("F", "a:a x;a y;"),
        b"\x20\x00\x00",  # A damaged last message sends pyulog back to an earlier one.
    ],
)
def test_ulog_definitions_that_would_never_end_are_refused(tmp_path, definitions):
    with pytest.raises(hf.HyperframeError):
        hf.load(write_ulog(tmp_path / "a.ulg", [], ulog_parameter("A" * 40, 1) + definitions))


@pytest.mark.parametrize("scale", [-1.0, 0.5])
def test_c3d_markers_analog_channels_and_events(tmp_path, scale):
    events = [((0, 0.15), "Foot Strike"), ((1, 0.5), "Later")]
    frame = hf.load(write_c3d(tmp_path / "a.c3d", first_frame=11, scale=scale, events=events))
    markers, analog = frame.channels["markers"], frame.channels["analog"]
    assert markers.timestamps_ns[:2].tolist() == [100 * MS, 110 * MS]
    assert markers.select("HEEL")[5].tolist() == [5, 2, 3] and np.isnan(markers[3][:3]).all()
    assert markers.units == ["mm"] * 3 + ["deg"] * 3
    assert analog.columns == ["EMG", "Fz", "Fz #3"]
    assert analog.timestamps_ns[:2].tolist() == [100 * MS, 105 * MS]
    assert analog.to_numpy()[:, 0].tolist() == list(range(40))
    assert [(start, text) for start, _, text in spans(frame)] == [
        (150 * MS, "Foot Strike"),
        (60_500 * MS, "Later"),
    ]


def test_a_cut_c3d_file_gives_its_whole_frames(tmp_path):
    path = write_c3d(tmp_path / "a.c3d", frames=100, rate=59.94)
    path.write_bytes(path.read_bytes()[:-1024])
    frame = hf.load(path)
    count = len(frame.channels["markers"])
    assert 70 < count < 100 and frame.channels["markers"][-1][0] == count - 1
    assert frame.channels["analog"].sample_rate == 119.88 and "cut_short" in codes(frame)


@pytest.mark.parametrize("name", ["a.edf", "a.bdf"])
def test_edf_signals_by_rate_and_annotations_as_labels(tmp_path, name):
    frame = hf.load(write_edf(tmp_path / name, [(1, 2, "Gehen ü"), (3.5, None, "beep")]))
    ecg, accel = frame.channels["ECG"], frame.channels["Acc"]
    start = NOON + 250 * MS
    assert ecg.timestamps_ns[:2].tolist() == [start, start + 10 * MS] and ecg.units == ["uV"]
    assert ecg.to_numpy()[:, 0] == pytest.approx(np.arange(400), abs=0.01)
    assert (len(accel), accel.groups) == (40, {"accel": ["Acc_X", "Acc_Y", "Acc_Z"]})
    assert spans(frame) == [
        (start + 1000 * MS, start + 3000 * MS, "Gehen ü"),
        (start + 3500 * MS, start + 3500 * MS + 1, "beep"),
    ]


def test_an_interrupted_edf_keeps_its_gap(tmp_path):
    path = write_edf(tmp_path / "a.edf")
    path.write_bytes(path.read_bytes().replace(b"EDF+C", b"EDF+D").replace(b"+3.25", b"+9.25"))
    times = hf.load(path).channels["ECG"].timestamps_ns
    assert (times[[299, 300, 399]] - times[0]).tolist() == [2990 * MS, 9000 * MS, 9990 * MS]


def test_an_undated_edf_of_annotations_alone(tmp_path):
    frame = hf.load(write_edf(tmp_path / "a.edf", [(30, 30, "N2")], signals=False, dated=False))
    assert spans(frame) == [(43_230_250 * MS, 43_260_250 * MS, "N2")]
    assert codes(frame) == ["no_start"]


def test_a_cut_edf_gives_its_whole_records(tmp_path):
    path = write_edf(tmp_path / "a.edf")
    path.write_bytes(path.read_bytes()[:-10])
    frame = hf.load(path)
    assert (len(frame.channels["ECG"]), codes(frame)) == (300, ["cut_short"])


def test_gpx_tracks_go_in_order_with_their_extensions(tmp_path):
    heart = "<ele>500.5</ele><name>a</name><extensions><x:e><x:hr>120</x:hr></x:e></extensions>"
    late, early = [gpx_point(20, heart), gpx_point(21)], map(gpx_point, (1, None, 2))
    path = write_gpx(tmp_path / "run.gpx", late, early, more=gpx_point(0, tag="wpt"))
    frame = hf.load(path)
    run = frame.channels["run"]
    assert ((run.timestamps_ns - NOON) // MS).tolist() == [1500, 2500, 20_500, 21_500]
    assert run.columns == ["latitude", "longitude", "altitude", "hr"]
    assert run[2].tolist() == [48.000002, 11.5, 500.5, 120] and len(run.groups["gps"]) == 3
    assert codes(frame) == ["left_out", "untimed_points", "fields_left_out"]


def test_gpx_tracks_that_overlap_are_separate_channels(tmp_path):
    path = write_gpx(tmp_path / "a.gpx", map(gpx_point, (1, 5)), map(gpx_point, (2, 3, 4)))
    assert {name: len(c) for name, c in hf.load(path).channels.items()} == {"a": 2, "a_2": 3}


def test_a_gpx_route_without_times_runs_at_a_rate(tmp_path):
    path = write_gpx(tmp_path / "a.gpx", more=f"<rte>{gpx_point(None, tag='rtept') * 3}</rte>")
    assert codes(hf.load(path)) == ["no_time"]
    assert hf.load(path, rate=2).channels["a"].timestamps.tolist() == [0, 0.5, 1]


def test_a_file_past_its_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(gpx, "_MAX_BYTES", 100)
    with pytest.raises(hf.HyperframeError) as raised:
        hf.load(WRITERS["a.gpx"](tmp_path / "a.gpx"))
    assert raised.value.code == "too_large"


@pytest.mark.parametrize("name", WRITERS)
def test_damage_anywhere_opens_or_gives_one_clear_error(tmp_path, name):
    sound = WRITERS[name](tmp_path / name).read_bytes()
    random = np.random.default_rng(0)
    refused = 0
    for number, at in enumerate([9, 40, *random.integers(8, min(len(sound), 1500), 14)]):
        rest = random.bytes(4) + sound[at + 4 :] if number % 2 else b""
        (path := tmp_path / f"{number}{name}").write_bytes(sound[:at] + rest)
        try:
            hf.load(path)
        except hf.HyperframeError as error:
            assert error.code != "unexpected" and str(error).count(str(path)) == 1
            refused += 1
    assert refused


@pytest.mark.parametrize("name", WRITERS)
def test_another_format_under_these_suffixes_is_not_called_damaged(tmp_path, name):
    (tmp_path / name).write_text("<html><body>Please sign in</body></html>")
    with pytest.raises(hf.HyperframeError) as raised:
        hf.load(tmp_path / name)
    assert "damaged" not in str(raised.value) and raised.value.code == "other_format"


def test_a_files_own_labels_can_be_edited_and_saved(tmp_path):
    path = write_edf(tmp_path / "a.edf", [(1, 2, "walk")])
    with hf.edit(path) as editor:
        editor.add_label("+3s", "+3.5s", "rest")
        editor.save()
    hf.save(hf.load(path), tmp_path / "a.hframe")
    assert [text for *_, text in spans(hf.load(tmp_path / "a.hframe"))] == ["walk", "rest"]


@pytest.mark.parametrize(
    ("file", "name", "shape", "first_ns", "seconds"),
    [
        ("ulog/flight.ulg", "sensor_combined", (1298, 10), 20326716000, 6.496152),
        ("c3d/trial.c3d", "markers", (580, 51 * 3), 0, 5.79),
        ("c3d/trial.c3d", "analog", (11600, 38), 0, 5.7995),
        ("edf/testfile_read.EDF", "ECG", (39000, 1), 1539363252 * 10**9, 77.998),
        ("edf/testfile_read.EDF", "Accelerometer", (1950, 3), 1539363252 * 10**9, 77.96),
        ("gpx/track.gpx", "track", (513, 3), 1286098590 * 10**9, 13381),
    ],
)
def test_real_files(real, file, name, shape, first_ns, seconds):
    channel = hf.load(real / "reports" / file).channels[name]
    first, last = channel.timestamps_ns[[0, -1]].tolist()
    assert (channel.shape, first, (last - first) / 1e9) == (shape, first_ns, seconds)
