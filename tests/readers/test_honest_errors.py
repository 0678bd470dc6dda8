"""An error says "damaged" only of a file that is."""

import errno
import sqlite3
from contextlib import closing

import h5py
import numpy as np
import pytest
from support.log_files import imu, write_mcap
from support.small_recordings import saved

import hfcore as hf
from hfcore.readers.tables import reader as table_reader


def failure(call, path):
    with pytest.raises(hf.HyperframeError) as raised:
        call(path)
    error = raised.value
    assert str(error).count(str(path)) == 1
    assert ("It is damaged" in str(error)) == (error.code == "damaged")
    return error


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["x"] = np.arange(5000.0)
    return path


@pytest.mark.parametrize("name", ["a.mcap", "a.bag", "a.hframe"])
def test_a_renamed_file_is_called_what_it_is(tmp_path, name):
    error = failure(hf.load, write_hdf5(tmp_path / name))
    assert error.code == "other_format" and "is an HDF5 file" in str(error) and ".h5" in str(error)


@pytest.mark.parametrize("name", ["a.h5", "a.parquet", "a.mp4", "a.npz", "a.mcap", "a.hframe"])
def test_a_web_page_saved_in_place_of_a_download_is_not_damaged(tmp_path, name):
    (tmp_path / name).write_text("<html><body>Please sign in</body></html>")
    error = failure(hf.load, tmp_path / name)
    assert error.code == "other_format" and "it is text" in str(error)


@pytest.mark.parametrize("name", ["a.h5", "a.csv", "a.pcap"])
def test_a_git_lfs_pointer_says_how_to_get_the_file(tmp_path, name):
    (tmp_path / name).write_text(
        "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    )
    assert failure(hf.load, tmp_path / name).code == "lfs_pointer"


def test_a_spreadsheet_named_csv_is_called_a_zip_archive(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.write(b"PK\x03\x04" + np.random.default_rng(0).bytes(300) + bytes(200) + b"\1")
    assert "zip archive" in str(failure(hf.load, tmp_path / "a.csv"))


@pytest.mark.parametrize(
    ("name", "head"),
    [("a.pcap", b"\xd4\xc3\xb2\xa1"), ("a.pdf", b"%PDF"), ("a.heic", b"\0\0\0\x18ftypheic")],
)
def test_an_unknown_format_is_told_so_briefly(tmp_path, name, head):
    (tmp_path / name).write_bytes(head + np.random.default_rng(0).bytes(300))
    error = failure(hf.load, tmp_path / name)
    assert error.code == "unknown_format" and len(str(error)) < len(str(error.path)) + 140


def test_a_sound_database_that_is_no_bag_is_not_damaged(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db3")) as database:
        database.execute("CREATE TABLE songs(title)")
    assert failure(hf.load, tmp_path / "a.db3").code == "unsupported"


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("a.json", '{"frames": []}', "other_format"),
        ("a.xml", "<annotation><object/></annotation>", "other_format"),
        ("a.json", '{"images": [], "annotations": [', "malformed"),
    ],
)
def test_labels_of_another_tool_are_not_damaged(tmp_path, name, text, code):
    (tmp_path / name).write_text(text)
    with hf.edit(saved(tmp_path)) as editor:
        assert failure(editor.import_labels, tmp_path / name).code == code


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (lambda: [][0], "unexpected"),
        (lambda: np.zeros(3).reshape(2, 2), "unexpected"),
        (lambda: h5py.File(), "unexpected"),
        (lambda: np.zeros(2**60, "u1"), "out_of_memory"),
        (OSError(errno.EIO, "Input/output error"), "system"),
        (FileNotFoundError(errno.ENOENT, "No such file"), "not_found"),
    ],
)
def test_our_own_faults_and_the_systems_are_not_blamed_on_the_file(
    tmp_path, monkeypatch, fault, code
):
    def read(path, options):
        if isinstance(fault, Exception):
            raise fault
        fault()

    monkeypatch.setattr(table_reader, "read_text_tables", read)
    (tmp_path / "a.csv").write_text("time,x\n1,2\n2,3\n")
    assert failure(hf.load, tmp_path / "a.csv").code == code


@pytest.mark.parametrize("write", [write_hdf5, lambda path: saved(path.parent, name="b.hframe")])
def test_a_file_that_is_cut_short_is_still_called_damaged(tmp_path, write):
    path = write(tmp_path / "a.h5")
    path.write_bytes(path.read_bytes()[:3000])
    assert failure(hf.load, path).code == "damaged"


def test_a_sound_log_under_another_name_simply_opens(tmp_path):
    assert len(hf.load(write_mcap(tmp_path / "a.h5", imu(3))).channels["/imu"]) == 3
