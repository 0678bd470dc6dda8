"""Text in the encodings that editors, spreadsheets and loggers write."""

import json

import pytest
from support.small_recordings import saved

import hfcore as hf
from hfcore.cli import main
from hfcore.readers.tables.dialect import HEAD_BYTES
from hfcore.text.delimiter import delimiter_of

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def table(names, rows=3):
    return ";".join(["time", *names]) + "\n" + "".join(f"{n};1;2\n" for n in range(rows))


def columns(path, **options):
    return hf.load(path, **options).channels[path.stem].columns


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        *((["Größe", "€"], name) for name in [*UNICODE, "cp1252"]),
        *((["Δ", "温度"], name) for name in UNICODE),
        (["Δ", "€"], "utf-8"),
        (["µ", "½"], "latin-1"),
    ],
)
@pytest.mark.parametrize("padding", [0, 4096])
def test_a_table_opens_without_being_told_its_encoding(tmp_path, names, encoding, padding):
    (path := tmp_path / "a.csv").write_bytes(table(names).encode(encoding) + bytes(padding))
    assert columns(path) == names


@pytest.mark.parametrize("shift", range(3))
def test_a_character_that_the_first_read_cuts_does_not_change_the_encoding(tmp_path, shift):
    rows = "".join(f"{n},1,温度温度温度温度温度温度温度温度\n" for n in range(HEAD_BYTES // 50))
    (path := tmp_path / "a.csv").write_text(f"time,é{'x' * shift},note\n{rows}", "utf-8")
    frame = hf.load(path)
    assert frame.channels["a"].columns == ["é" + "x" * shift]
    assert not [found for found in hf.check(frame) if "encoding" in found.options]


def test_bytes_of_another_encoding_further_down_are_reported(tmp_path):
    rows = "".join(f"{n},1,{'walking ' * 8}\n" for n in range(HEAD_BYTES // 60))
    (path := tmp_path / "a.csv").write_bytes(f"time,x,note\n{rows}99999,1,café\n".encode("cp1252"))
    assert [f.options for f in hf.check(hf.load(path)) if f.kind == "unreadable"] == [("encoding",)]
    notes = [c for c in hf.load(path, encoding="cp1252").channels.values() if c.kind == "text"]
    assert notes[0][-1] == "café"


@pytest.mark.parametrize(("name", "encoding"), [("Скорость", "cp1251"), ("速度", "shift_jis")])
def test_a_named_encoding_is_used_and_remembered_with_the_edits(tmp_path, capsys, name, encoding):
    (path := tmp_path / "a.csv").write_bytes(table([name, "x"]).encode(encoding))
    assert main(["info", str(path), "--json", "--encoding", encoding]) == 0
    assert json.loads(capsys.readouterr().out)["channels"]["a"]["columns"] == [name, "x"]
    with hf.edit(path, encoding=encoding) as editor:
        editor.add_label(0, 1, "walk")
        editor.save()
    assert columns(path) == [name, "x"]


@pytest.mark.parametrize("encoding", ["klingon", "hex", "", 5])
def test_an_unknown_encoding_is_refused(tmp_path, encoding):
    (path := tmp_path / "a.csv").write_text(table("xy"))
    with pytest.raises(hf.HyperframeError, match="no text encoding"):
        hf.load(path, encoding=encoding)


def coco(label):
    images = [{"id": 1, "file_name": "frame_000001.png"}]
    boxes = [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 4, 4]}]
    document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": label}]}
    return json.dumps(document, ensure_ascii=False)


def cvat(label, declared="utf-8"):
    box = f'<box label="{label}" xtl="1" ytl="1" xbr="5" ybr="5"/>'
    image = f'<image id="1" name="frame_000001.png">{box}</image>'
    return f'<?xml version="1.0" encoding="{declared}"?><annotations>{image}</annotations>'


def imported_label(tmp_path, name, data, **options):
    (tmp_path / name).write_bytes(data)
    with hf.edit(saved(tmp_path)) as editor:
        editor.import_labels(tmp_path / name, **options)
        return editor.frame.channels["camera/boxes"][1]["label"][0]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize(("name", "text"), [("a.json", coco), ("a.xml", cvat)])
def test_label_files_open_however_an_editor_saved_them(tmp_path, name, text, encoding):
    assert imported_label(tmp_path, name, text("Fußgänger").encode(encoding)) == "Fußgänger"


def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path):
    data = cvat("пешеход", "windows-1251").encode("cp1251")
    assert imported_label(tmp_path, "a.xml", data) == "пешеход"


def test_a_label_file_takes_a_named_encoding_and_refuses_a_wrong_one(tmp_path):
    data = coco("пешеход").encode("cp1251")
    assert imported_label(tmp_path, "a.json", data, encoding="cp1251") == "пешеход"
    with hf.edit(tmp_path / "run.hframe") as editor, pytest.raises(hf.HyperframeError) as raised:
        editor.import_labels(tmp_path / "a.json", encoding="utf-8")
    assert (raised.value.code, raised.value.path) == ("wrong_encoding", tmp_path / "a.json")


def test_a_first_row_with_a_garbled_time_is_not_taken_for_the_header(tmp_path):
    rows = "".join(f"{n or 'about 0'},{n},7,walk\n" for n in range(9))
    (path := tmp_path / "a.csv").write_text(f"time,x,y,note\n{rows}")
    assert columns(path) == ["x", "y"]


@pytest.mark.parametrize(
    ("line", "delimiter"),
    [
        ("1.5,2.5,3", ","),
        ("1,5;2,5;walk", ";"),
        ("0 0,5 0,25 0,1 0,1", " "),
        ("1305031102.17 rgb/1305031102.17.png", " "),
        ("0.5\t1.5\topen the door, then wait", "\t"),
        ("0.5,1.5,open the door; then wait", ","),
        ("2024-05-01 12:00:00|7", "|"),
    ],
)
def test_one_routine_finds_the_delimiter_of_tables_lists_and_label_files(line, delimiter):
    assert delimiter_of([line] * 3) == delimiter


@pytest.mark.parametrize(
    "data",
    [
        (table(["Größe", "x"], 9) + "9;1;2 é").encode()[:-1],
        table(["Größe", "x"], 9).encode("utf-16")[:-1],
        table(["Größe", "x"], 9).encode() + b"\xff" * 64,
    ],
    ids=["within a character", "at an odd byte", "by erased flash"],
)
def test_a_table_that_was_cut_keeps_its_encoding(tmp_path, data):
    (path := tmp_path / "a.csv").write_bytes(data)
    assert columns(path) == ["Größe", "x"]


def test_an_assumed_encoding_is_said(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(table(["Скорость", "x"]).encode("cp1251"))
    for options, said in (({}, True), ({"encoding": "cp1251"}, False)):
        findings = hf.check(hf.load(path, **options))
        assert any("encoding" in finding.options for finding in findings) == said
    (tmp_path / "b.csv").write_bytes("start,stop,label\n0.5,1,ходьба\n".encode("cp1251"))
    with hf.edit(saved(tmp_path)) as editor:
        assert "--encoding" in str(editor.import_labels(tmp_path / "b.csv"))


@pytest.mark.parametrize(
    ("name", "text", "count"),
    [
        ("a.txt", "1,1,2,2,4,4\n2,1,2,2,4,4\n" + "".join(f"{n} 1 2 2 4 4\n" for n in (3, 4, 5)), 5),
        ("a.txt", "Camera one, take two\n1;1;2;2;4;4\n", 1),
        ("a.csv", "start\tstop\tlabel\n0.5\t1\t10,20,30,40,50\n", 1),
        ("a.csv", 'start,stop,label\n0.5,1,"one\ntwo; three\nfour 5 6\n7 8"\n', 1),
    ],
)
def test_labels_whose_lines_do_not_agree_on_a_delimiter_are_all_read(tmp_path, name, text, count):
    (tmp_path / name).write_text(text)
    with hf.edit(saved(tmp_path)) as editor:
        imported = editor.import_labels(tmp_path / name)
    assert imported.boxes + imported.ranges == count
