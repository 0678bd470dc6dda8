"""Which channels are paths or logs, and the points and lines in them."""

import numpy as np
import pytest
from support.log_files import MS, START, Sent, write_bag, write_mcap

import hfcore as hf
from hfcore.model import log_search
from hfcore.model.log_lines import is_log
from hfcore.model.log_search import LogFilter, LogSearch
from hfcore.model.paths import ground_paths, has_path


def table(values, columns, times=None, **options):
    times = np.arange(len(values)) if times is None else times
    return hf.Channel(np.array(values, float), times, columns=columns, **options)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (["pos_x", "pos_y", "pos_z"], True),
        (["Latitude (°)", "Longitude (°)", "speed"], True),
        (["x", "y", "theta"], True),
        (["east", "north", "speed"], True),
        (["accel_x", "accel_y", "accel_z"], False),
        (["x", "y", "pressure"], False),
    ],
)
def test_which_columns_make_a_path(columns, expected):
    assert has_path(table([[1, 2, 3]], columns)) == expected


def test_a_path_is_in_metres_and_breaks_at_gaps_and_unknown_places():
    times = np.delete(np.arange(40) / 10, range(20, 26))
    values = np.column_stack([times * 1000, times * 0, times])
    values[5, 1] = np.nan
    (path,) = ground_paths([table(values, ["pos_x", "pos_y", "pos_z"], times, units="mm")])
    assert path.unit == "m" and path.xy[-1] == pytest.approx([3.9, 0])
    assert np.flatnonzero(~path.joined).tolist() == [4, 5, 19]


def test_gps_paths_share_an_origin_and_skip_samples_without_a_fix():
    first = table([[0, 0], [60, 10], [60.001, 10]], ["lat", "lon"])
    second = table([[60, 10.001]], ["lat", "lon"])
    one, other = ground_paths([first, second])
    assert np.isnan(one.xy[0]).all() and one.joined.tolist() == [False, True]
    # At 60° north, a degree is 111,412 m to the north and 55,800 m to the east.
    assert one.xy[2] == pytest.approx([0, 111.412], abs=0.01)
    assert other.xy[0] == pytest.approx([55.8, 0], abs=0.01)


def lines_of(channel, *wanted):
    search = LogSearch(channel)
    while (found := search.step(0, LogFilter(*wanted))).share_read < 1:
        pass
    return [(int(found.rows[at]), *found.line(at)) for at in range(len(found))]


@pytest.mark.parametrize(
    ("write", "kind", "levels"),
    [(write_bag, "rosgraph_msgs/Log", [1, 4, 8]), (write_mcap, "rcl_interfaces/Log", [10, 30, 40])],
)
def test_logs_and_diagnostics_have_levels_also_once_saved(tmp_path, write, kind, levels):
    sent = [
        Sent("/rosout", kind, START + n * MS, {"level": level, "name": f"n{n}", "msg": f"É: {n}"})
        for n, level in enumerate(levels)
    ]
    statuses = [
        {"level": 0, "name": "gps", "message": "fine"},
        {"level": 3, "name": "motor", "values": [{"key": "heat", "value": "90"}]},
    ]
    sent.append(
        Sent("/diag", "diagnostic_msgs/DiagnosticArray", START + 5 * MS, {"status": statuses})
    )
    sent.append(Sent("/tf", "tf2_msgs/TFMessage", START + 5 * MS, {}))
    frame = hf.load(write(tmp_path / "a.bag", sent))
    hf.save(frame, tmp_path / "a.hframe")
    for channels in (frame.channels, hf.load(tmp_path / "a.hframe").channels):
        assert [name for name in channels if is_log(channels[name])] == ["/diag", "/rosout"]
        expected = [(1, "WARN", "n1", "É: 1"), (2, "ERROR", "n2", "É: 2")]
        assert lines_of(channels["/rosout"], 2) == expected
        assert lines_of(channels["/rosout"], 0, "é N1") == expected[:1]
        assert lines_of(channels["/diag"]) == [
            (0, "OK", "gps", "fine"),
            (0, "STALE", "motor", "heat: 90"),
        ]


@pytest.mark.parametrize("little_endian", [True, False])
def test_lines_of_every_length_and_a_damaged_one(tmp_path, little_endian):
    sent = [
        Sent(
            "/rosout",
            "rcl_interfaces/Log",
            START + n * MS,
            {"level": 20, "name": "n" * n, "msg": "é" * n},
        )
        for n in range(9)
    ]

    def cut_one(data):
        return data[:30] if b"n" * 8 in data else data

    path = write_mcap(tmp_path / "a.mcap", sent, little_endian=little_endian, change=cut_one)
    expected = [(n, "INFO", "n" * n, "é" * n) for n in range(8)]
    assert lines_of(hf.load(path).channels["/rosout"]) == [
        *expected,
        (8, "", "", "(absent or damaged)"),
    ]


@pytest.mark.parametrize(
    ("text", "level"),
    [
        ("2024-05-01T12:00:00Z WARNING low", "WARN"),
        ("[ error] stuck", "ERROR"),
        ("Fatal: no disk", "FATAL"),
        ("no ERROR was found", ""),
        ("error handling is on", ""),
        ("INFORMAL", ""),
    ],
)
def test_a_level_is_read_only_from_the_start_of_a_text(text, level):
    assert lines_of(hf.Channel([text], [0])) == [(0, level, "", text)]


def test_a_long_log_is_read_from_the_playhead_outwards(monkeypatch):
    monkeypatch.setattr(log_search, "_STEP_SECONDS", -1)
    monkeypatch.setattr(log_search, "BLOCK_MESSAGES", 10)
    search = LogSearch(hf.Channel([f"line {n}" for n in range(45)], np.arange(45)))
    first = search.step(33, LogFilter())
    assert (first.rows.tolist(), first.share_read) == (list(range(30, 40)), 0.2)
    last = [search.step(33, LogFilter(0, "4")) for _ in range(4)][-1]
    assert (last.rows.tolist(), last.total) == ([4, 14, 24, 34, 40, 41, 42, 43, 44], 45)
    assert last.keys[3] == first.keys[4]


def test_a_path_with_a_vertical_y_is_seen_from_above():
    values = np.array([[0, 0.1, 0], [5, 0.2, 1], [9, 0.0, 8]])
    (path,) = ground_paths([hf.Channel(values, sample_rate=1, columns=["tx", "ty", "tz"])])
    assert path.xy.tolist() == values[:, ::2].tolist() and path.frame_id == "x, z"
