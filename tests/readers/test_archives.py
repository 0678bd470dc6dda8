"""A zip of a recording."""

import shutil
import zipfile

import pytest
from support.device_files import write_edf
from support.log_files import imu, write_mcap
from support.reader_findings import said
from support.small_recordings import encoded

import hfcore as hf
from hfcore.readers import archive, caches

TABLE = "time_s,x\n0,1\n0.5,2\n1,3\n"


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
        for name, content in files.items():
            out.writestr(name, content)
    return path


def images(numbers):
    return {f"run/camera/{1_700_000_000 + n}.5.png": encoded(n) for n in numbers}


def refusal(path):
    with pytest.raises(hf.HyperframeError) as raised:
        hf.load(path)
    assert str(raised.value).startswith(str(path))
    return raised.value


def test_it_opens_as_its_folder_and_nothing_is_put_beside_it(tmp_path):
    files = images(range(3)) | {"run\\imu.csv": TABLE, "__MACOSX/run/._imu.csv": "x"}
    frame = hf.load(write_zip(tmp_path / "a.zip", files))
    assert {name: len(channel) for name, channel in frame.channels.items()} == {
        "camera": 3,
        "imu": 3,
    }
    assert frame.channels["camera"][2] is not None
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def test_edits_lie_beside_it_and_outlive_the_cache_and_a_new_zip(tmp_path):
    path = write_zip(tmp_path / "a.zip", images(range(2, 6)))
    with hf.edit(path) as editor:
        editor.set_box(editor.add_track("camera", "car"), 1, (1, 1, 4, 4))
        editor.save()
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.zip", "a.zip.edits.hframe"]
    shutil.rmtree(caches.place_for(""))
    assert [len(boxes) for boxes in hf.load(path).channels["camera/boxes"]] == [0, 1, 0, 0]
    write_zip(path, images(range(1, 6)))
    assert [len(boxes) for boxes in hf.load(path).channels["camera/boxes"]] == [0, 0, 1, 0, 0]


def test_episodes_and_a_single_file(tmp_path):
    logs = {f"{n}.mcap": write_mcap(tmp_path / "a.mcap", imu(n)).read_bytes() for n in (3, 5)}
    path = write_zip(tmp_path / "logs.zip", logs)
    assert hf.episodes(path) == ["3.mcap", "5.mcap"]
    assert len(hf.load(path, episode=5).channels["/imu"]) == 5
    night = write_edf(tmp_path / "a.edf", [(1, 2, "walk")]).read_bytes()
    assert "labels" in hf.load(write_zip(tmp_path / "one.zip", {"a.edf": night})).channels


def test_edits_inside_it_are_named(tmp_path):
    path = write_zip(tmp_path / "a.zip", {"imu.csv": TABLE, "imu.csv.edits.hframe": "x"})
    assert "imu.csv.edits.hframe are not shown" in said(hf.load(path))


@pytest.mark.parametrize("name", ["../out.csv", "a\\..\\..\\out.csv"])
def test_a_path_that_leaves_the_archive_is_refused(tmp_path, name):
    assert refusal(write_zip(tmp_path / "a.zip", {name: TABLE})).code == "outside_folder"
    assert not caches.place_for("").exists()


def test_one_that_unpacks_too_far_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "ALLOWANCE_BYTES", 1000)
    assert refusal(write_zip(tmp_path / "a.zip", {"a.csv": "0\n" * 10**6})).code == "too_large"
    assert not caches.place_for("").exists()


def test_errors_name_the_archive(tmp_path):
    path = write_zip(tmp_path / "a.zip", {"a.pdf": "%PDF", "b.pdf": "%PDF"})
    assert refusal(path).code == "unknown_format"
    path.write_bytes(path.read_bytes()[:60])
    assert "zip archive" in str(refusal(path)) and refusal(path).code == "damaged"


def test_unpacked_copies_count_towards_the_caches_size(tmp_path, monkeypatch):
    monkeypatch.setattr(caches, "DISK_BYTES", len(TABLE))
    for name in ("a.zip", "b.zip"):
        hf.load(write_zip(tmp_path / name, {"imu.csv": TABLE}))
    assert [path.name for path in caches.place_for("").glob("*.unzipped/*/")] == ["b"]


def test_a_sensor_logger_export(real):
    frame = hf.load(real / "reports/sensorlogger-zip-json/2024-01-01_10-00-00.zip")
    for name in ("Accelerometer", "Gyroscope"):
        times = frame.channels[name].timestamps_ns
        assert (len(times), times[0], times[-1] - times[0]) == (500, 17 * 10**17, 4990 * 10**6)
