"""Tables in Excel and ODS workbooks, and in JSON records."""

import gzip
import json
import zipfile

import pytest
from support.reader_findings import said

import hfcore as hf

START_NS = 1_700_000_000_123_456_789
RECORDS = [
    {"time": START_NS + n * 10**7, "gyro": {"x": n, "y": 1.234, "z": None}} for n in range(6)
]


def write_ods(path, sheets):
    def cell(value):
        if isinstance(value, str) and not value.startswith("2024-"):
            text = f"<text:p>{value}</text:p>"
            return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'
        kind, key = ("date", "date-value") if isinstance(value, str) else ("float", "value")
        return f'<table:table-cell office:value-type="{kind}" office:{key}="{value}"/>'

    def sheet(name, rows):
        lines = (f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
        return f'<table:table table:name="{name}">{"".join(lines)}</table:table>'

    body = "".join(sheet(name, rows) for name, rows in sheets.items())
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{body}</office:spreadsheet>")
    return path


def test_each_sheet_with_times_is_a_channel(tmp_path):
    imu = [["A title"], ["time (ms)", "gx", "note"], *([10 * n, 1.234, "1,5"] for n in range(5))]
    pulse = [["when", "bpm"], *([f"2024-05-01T12:00:0{n}.25", 60 + n] for n in range(4))]
    sheets = {"Notes": [["Subject", "left-handed"]], "IMU": imu, "Pulse": pulse, "Empty": []}
    frame = hf.load(write_ods(tmp_path / "a.ods", sheets))
    assert list(frame.channels) == ["a/IMU", "a/Pulse"] and "a/Notes was skipped" in said(frame)
    assert frame.channels["a/IMU"][4].tolist() == [1.234, 1.5]
    assert frame.channels["a/IMU"].timestamps_ns[4] == 40_000_000
    assert frame.channels["a/Pulse"].timestamps_ns[1] == 1_714_564_801_250_000_000
    del sheets["Pulse"]
    assert list(hf.load(write_ods(tmp_path / "b.ods", sheets)).channels) == ["b"]


def test_a_cut_or_boundless_workbook_gives_one_clear_error(tmp_path):
    path = write_ods(tmp_path / "a.ods", {"A": [["t", "x"], [0, 1], [1, 2]]})
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(hf.HyperframeError, match=r"a\.ods.*copied whole"):
        hf.load(path)
    with zipfile.ZipFile(tmp_path / "b.xlsx", "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", '<worksheet><dimension ref="A1:XFD1048576"/>')
    with pytest.raises(hf.HyperframeError, match="1,048,576 rows and 16,384 columns"):
        hf.load(tmp_path / "b.xlsx")


def by_columns(records):
    return {"time": [r["time"] for r in records], "gyro": [r["gyro"] for r in records]}


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.json", json.dumps),
        ("a.json", lambda records: json.dumps({"device": "x", "samples": records}, indent=1)),
        ("a.json", lambda records: json.dumps(by_columns(records))),
        ("a.json", lambda r: json.dumps({k: dict(enumerate(v)) for k, v in by_columns(r).items()})),
        ("a.json", lambda r: json.dumps({"columns": [*r[0]], "data": [[*x.values()] for x in r]})),
        ("a.json", lambda records: json.dumps({r["time"]: {"gyro": r["gyro"]} for r in records})),
        (
            "a.json",
            lambda r: json.dumps({"gyro." + k: {x["time"]: x["gyro"][k] for x in r} for k in "xy"}),
        ),
        (
            "a.json",
            lambda r: json.dumps(
                {"time": [x["time"] for x in r], "gyro": {"x": [*range(6)], "y": [1.234] * 6}}
            ),
        ),
        ("a.jsonl", lambda records: "\r\n".join(map(json.dumps, records))),
        ("a.log", lambda records: "\n".join(map(json.dumps, records))),
        ("a.ndjson.gz", lambda records: "\n".join(map(json.dumps, records))),
    ],
)
def test_json_in_its_usual_layouts_gives_one_table_with_exact_times(tmp_path, name, write):
    data = write(RECORDS).encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    (channel,) = hf.load(tmp_path / name).channels.values()
    assert channel.timestamps_ns.tolist() == [record["time"] for record in RECORDS]
    assert channel.columns == ["gyro.x", "gyro.y"] and channel[5].tolist() == [5, 1.234]


def test_types_of_record_and_lists_under_keys_are_channels(tmp_path):
    fixes = [{"sensor": "GPS", "time": str(START_NS + n * 10**9), "lat": "48.5"} for n in range(3)]
    about = {"sensor": "Metadata", "version": "2"}
    mixed = [*({"sensor": "Gyro"} | record for record in RECORDS), *fixes, about]
    (path := tmp_path / "a.json").write_text(json.dumps(mixed))
    frame = hf.load(path)
    assert {name: len(c) for name, c in frame.channels.items()} == {"a/Gyro": 6, "a/GPS": 3}
    assert "a/Metadata was skipped" in said(frame)
    path.write_text(json.dumps({"left": RECORDS, "right": {"imu": RECORDS[:4]}}))
    assert {name: len(c) for name, c in hf.load(path).channels.items()} == {
        "a/left": 6,
        "a/right/imu": 4,
    }


def test_each_list_has_its_own_rate_and_one_without_is_named(tmp_path):
    lists = {"ecg": {"rate": 250, "data": [1] * 30}, "eda": {"rate": 4, "data": [2] * 30}}
    (path := tmp_path / "a.json").write_text(json.dumps(lists | {"other": [3] * 30}))
    frame = hf.load(path)
    assert [channel.sample_rate for channel in frame.channels.values()] == [250, 4]
    assert "a/other was skipped: it has no time" in said(frame)


def test_damaged_lines_are_counted_and_a_cut_document_is_refused(tmp_path):
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, RECORDS))[:-9])
    frame = hf.load(path)
    assert len(frame.channels["a"]) == 5 and "1 cut or garbled line" in said(frame)
    (path := tmp_path / "a.json").write_text(json.dumps(RECORDS, indent=1)[:-9])
    with pytest.raises(hf.HyperframeError, match=r"line 47.*export it again"):
        hf.load(path)


def test_labels_and_settings_are_not_sensors(tmp_path):
    images = [{"id": n, "date_captured": "2024-05-01"} for n in range(5)]
    (tmp_path / "coco.json").write_text(json.dumps({"images": images, "annotations": []}))
    (tmp_path / "settings.json").write_text(json.dumps({"start_time": 5, "gains": [1, 2]}))
    (tmp_path / "imu.json").write_text(json.dumps(RECORDS))
    write_ods(tmp_path / "subjects.ods", {"A": [["age", "mass"], [30, 70], [25, 61], [41, 66]]})
    frame = hf.load(tmp_path)
    assert list(frame.channels) == ["imu"] and "no time: subjects.ods" in said(frame)
    with pytest.raises(hf.HyperframeError, match="If it holds labels"):
        hf.load(tmp_path / "coco.json")
