"""HDF5, Zarr and NumPy values are what their own libraries give, and what is absent is named."""

import gc
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
import zarr
from support.reader_findings import said

import hfcore as hf
from hfcore.model import source_file

TIMES = np.arange(6) / 10


def values_of(frame, name="x"):
    return frame.channels[name].to_numpy().tolist()


def stored_types():
    narrow = h5py.h5t.STD_I16LE.copy()
    narrow.set_precision(12)
    shifted = narrow.copy()
    shifted.set_offset(4)
    biased = h5py.h5t.IEEE_F32LE.copy()
    biased.set_ebias(120)
    return [narrow, shifted, biased, h5py.h5t.STD_I32BE, h5py.h5t.IEEE_F64BE]


@pytest.mark.parametrize("kind", stored_types())
def test_a_stored_type_that_is_not_numpys_is_converted(tmp_path, kind):
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=512) as file:
        space = h5py.h5s.create_simple((6,))
        h5py.Dataset(h5py.h5d.create(file.id, b"x", kind, space))[:] = np.arange(-3, 3)
        file["time"] = TIMES
    frame = hf.load(tmp_path / "a.h5")
    assert values_of(frame) == [-3, -2, -1, 0, 1, 2] and frame.channels["x"].dtype.isnative


def test_items_that_are_arrays_become_columns(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (6,), np.dtype(("f4", (2,))))[...] = np.arange(12).reshape(6, 2)
    assert hf.load(tmp_path / "a.h5").channels["x"][2].tolist() == [4, 5]


def test_numpy_byte_order_and_fortran_order(tmp_path):
    values = np.arange(18).reshape(6, 3)
    np.savez(tmp_path / "a.npz", x=values.astype(">f4"), y=np.asfortranarray(values), time=TIMES)
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.writestr("notes.txt", "a")
    frame = hf.load(tmp_path / "a.npz")
    assert values_of(frame) == values_of(frame, "y") == values.tolist()
    assert frame.channels["x"][1].dtype == np.float32 and "notes.txt was skipped" in said(frame)


@pytest.mark.parametrize("options", [{"mode": "r"}, {"mode": "r", "locking": False}, {"mode": "a"}])
def test_h5py_may_have_the_same_file_open(tmp_path, options):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=TIMES, compression="gzip")
    before = hf.load(path)
    with h5py.File(path, **options) as file:
        assert len(before.channels["x"]) == 6
        assert values_of(hf.load(path)) == file["x"][:].tolist()


LIVE = """
import sys, h5py
file = h5py.File(sys.argv[1], "w", libver="latest")
x = file.create_dataset("x", (0,), "f8", maxshape=(None,), chunks=(4,))
file.swmr_mode = True
for line in sys.stdin:
    x.resize((int(line),))
    x[:] = range(int(line))
    file.flush()
    print(flush=True)
"""


def test_a_file_that_a_swmr_writer_is_extending(tmp_path):
    command = [sys.executable, "-c", LIVE, tmp_path / "a.h5"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        frames = []
        for count in (b"70\n", b"90\n"):
            writer.stdin.write(count)
            writer.stdin.flush()
            writer.stdout.readline()
            frames.append(hf.load(tmp_path / "a.h5"))
        assert list(map(values_of, frames)) == [list(range(70)), list(range(90))]


def virtual(folder, places, shape=(6, 2), dtype="f8"):
    """`x`, with the value n + 1 from the file n.h5 at each of the places."""
    layout = h5py.VirtualLayout(shape, dtype)
    for n, place in enumerate(places):
        with h5py.File(folder / f"{n}.h5", "w") as file:
            file["x"] = np.full(shape, n + 1, dtype)[place]
            layout[place] = h5py.VirtualSource(f"{n}.h5", "x", file["x"].shape)
    with h5py.File(folder / "all.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
        file["time"] = TIMES
    return folder / "all.h5"


@pytest.mark.parametrize(
    ("places", "rows"),
    [(np.s_[:3, 3:], 3), (np.s_[::2, 1::2], 3), ((np.s_[:, :1], np.s_[:, 1:]), 6)],
)
@pytest.mark.parametrize("absent", ["file", "dataset"])
def test_an_absent_source_of_a_virtual_dataset_is_nan_and_named(tmp_path, places, rows, absent):
    path = virtual(tmp_path, places)
    if absent == "file":
        (tmp_path / "1.h5").unlink()
    else:
        h5py.File(tmp_path / "1.h5", "w").close()
    expected = np.ones((6, 2))
    expected[places[1]] = np.nan
    frame = hf.load(path)
    np.testing.assert_array_equal(frame.channels["x"].to_numpy(), expected)
    assert f"{rows} of its 6 rows" in said(frame) and "1.h5" in said(frame)


def test_images_of_an_absent_source_are_missing_and_not_black(tmp_path):
    path = virtual(tmp_path, np.s_[:4, 4:], (6, 32, 32), "u1")
    (tmp_path / "1.h5").unlink()
    channel = hf.load(path).channels["x"]
    assert [image is None for image in channel] == [False] * 4 + [True] * 2
    channel = hf.load(path).channels["x"]
    (tmp_path / "0.h5").unlink()
    with pytest.raises(hf.HyperframeError, match="changed"):
        channel[0]


def test_raw_storage_is_found_beside_the_file_and_may_be_short(tmp_path):
    np.arange(4.0).tofile(tmp_path / "raw.bin")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (6,), "f8", external=[("raw.bin", 0, 48)])
        file["time"] = TIMES
    frame = hf.load(tmp_path / "a.h5")
    np.testing.assert_array_equal(values_of(frame), [0, 1, 2, 3, np.nan, np.nan])
    assert "raw.bin" in said(frame)


def test_chunks_that_were_never_written_are_counted(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (6,), "f8", chunks=(2,))[:2] = 1
    assert "2 of its 3 chunks were never written" in said(hf.load(tmp_path / "a.h5"))


def test_a_damaged_chunk_of_integers_is_not_read_as_zeros(tmp_path):
    root = zarr.open_group(tmp_path / "a.zarr", mode="w")
    root.create_array("x", data=np.arange(1, 7), chunks=(2,))
    (tmp_path / "a.zarr/x/c/1").write_bytes(b"junk")
    channel = hf.load(tmp_path / "a.zarr").channels["x"]
    assert list(channel) == [1, 2, None, None, 5, 6]
    with pytest.raises(hf.HyperframeError, match="x cannot be read"):
        channel.to_numpy()


@pytest.mark.parametrize("kind", ["h5", "zarr"])
def test_scale_offset_and_fill_value_are_applied_once(tmp_path, kind):
    stored = np.array([0, 2, -999, 6, 8, 10], "i2")
    scaling = {"scale_factor": 0.5, "add_offset": 100.0}
    if kind == "h5":
        with h5py.File(path := tmp_path / "a.h5", "w") as file:
            file["x"] = stored
            file["x"].attrs.update(scaling, _FillValue=np.array([-999], "i2"))
    else:
        root = zarr.open_group(path := tmp_path / "a.zarr", mode="w", zarr_format=2)
        array = root.create_array("x", data=stored, fill_value=-999)
        array.attrs.update(scaling | {"_ARRAY_DIMENSIONS": ["t"]})
    expected = [100, 101, np.nan, 103, 104, 105]
    np.testing.assert_array_equal(values_of(hf.load(path)), expected)
    out = hf.export(path, tmp_path / "out.hdf5", "robomimic", missing="keep").path
    np.testing.assert_array_equal(values_of(hf.load(out), "obs/x"), expected)


def test_an_array_that_fits_no_episode_is_named(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.zeros(10), y=np.zeros(99), episode_ends=[4, 10])
    assert "y was skipped: it has 99 rows" in said(hf.load(tmp_path / "a.npz"))


def test_no_garbage_is_collected_while_hdf5_is_reading(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=TIMES, compression="gzip")
    read = source_file._Stream.readinto
    collecting = set()
    monkeypatch.setattr(
        source_file._Stream,
        "readinto",
        lambda *given: collecting.add(gc.isenabled()) or read(*given),
    )
    was_enabled = gc.isenabled()
    assert values_of(hf.load(tmp_path / "a.h5")) == TIMES.tolist()
    assert (collecting, gc.isenabled()) == ({False}, was_enabled)


def test_small_images_with_a_fill_value_stay_as_stored(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = np.full((5, 32, 32, 3), 255, "u1")
        file["x"].attrs["_FillValue"] = 255
    image = hf.load(tmp_path / "a.h5", rate=10).channels["x"][0]
    assert (image.dtype, image.min()) == (np.uint8, 255)
