"""`compression_level` and `chunk_rows`."""

import h5py
import numpy as np
import pytest
import zarr
from support.recordings import assert_same, core, every_kind, ramp

import hfcore as hf
from hfcore.cli import main


def test_hdf5_takes_the_level_and_the_chunks(tmp_path):
    hf.save(every_kind(), path := tmp_path / "a.h5", compression_level=9, chunk_rows=np.int64(4))
    assert_same(hf.load(path), every_kind())
    with h5py.File(path) as file:
        imu = file["channels/imu/values"]
        assert (imu.chunks, imu.compression, imu.compression_opts) == ((4, 3), "gzip", 9)
        assert file["channels/tensor/values"].chunks == (2, 2, 3, 2)
        # The rows of these are bytes and points, which would make tiny chunks.
        assert file["channels/%2Fcam/values"].chunks[0] > 4
        assert file["channels/lidar/values"].chunks == (8, 4)


def test_chunks_without_compression_and_level_zero(tmp_path):
    frame = hf.Hyperframe({"x": hf.Channel(ramp(9001, 2), sample_rate=100)})
    hf.save(frame, tmp_path / "a.h5", chunk_rows=1)
    hf.save(frame, tmp_path / "b.h5", compression="gzip", compression_level=0)
    with h5py.File(tmp_path / "a.h5") as a, h5py.File(tmp_path / "b.h5") as b:
        values = a["channels/x/values"]
        assert (values.chunks, values.compression) == ((1, 2), None)
        assert b["channels/x/values"].compression_opts == 0
    assert np.array_equal(
        hf.load(tmp_path / "a.h5").channels["x"][3:].to_numpy(), ramp(9001, 2)[3:]
    )


def test_convert_passes_them_to_zarr(tmp_path):
    hf.save(core(), source := tmp_path / "a.hframe")
    out = tmp_path / "a.zarr"
    flags = ["--compression-level", "15", "--chunk-rows", "2"]
    assert main(["convert", str(source), "-o", str(out), *flags]) == 0
    imu = zarr.open_array(out / "channels/imu/values", mode="r")
    assert (imu.chunks, imu.compressors[0].level) == ((2, 3), 15)
    assert_same(hf.load(out), core())


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("a.h5", {"compression_level": 10}, "from 0 to 9"),
        ("a.h5", {"compression_level": "6"}, "from 0 to 9"),
        ("a.zarr", {"compression_level": 0}, "from 1 to 22"),
        ("a.h5", {"chunk_rows": 0}, "above zero"),
        ("a.h5", {"chunk_rows": True}, "above zero"),
        ("a.zarr", {"chunk_rows": 2.5}, "whole number"),
        ("a.hframe", {"chunk_rows": 8}, "Leave out chunk_rows"),
        ("a.h5", {"chunk_rows": 1000}, "chunk_rows to 256 or less"),
    ],
)
def test_bad_settings_are_refused(tmp_path, name, settings, message):
    images = np.broadcast_to(np.uint8(0), (500, 1024, 1024))
    frame = hf.Hyperframe({"camera": hf.Channel(images, sample_rate=10)})
    with pytest.raises(hf.HyperframeError, match=message) as raised:
        hf.save(frame, tmp_path / name, **settings)
    assert raised.value.options == tuple(settings)
    assert not list(tmp_path.iterdir())
