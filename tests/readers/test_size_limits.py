"""Small files that declare huge sizes are refused before anything is allocated."""

import io
import struct
import zipfile

import av
import cv2
import h5py
import numpy as np
import pytest
import zarr
import zstandard
from support.reader_findings import said
from support.video_files import write_video

import hfcore as hf
from hfcore.model import imaging
from hfcore.model.image_sizes import declared_size
from hfcore.readers.video import probe
from hfcore.storage import limits

SHAPES = [
    ((10**9,), (2**16,)),
    ((10, 5 * 10**8), (1, 2**16)),
    ((2, 10**7), (1, 2**16)),
    ((2, 20_000, 20_000), (1, 512, 512)),
    ((10**9, 128, 128), (1, 128, 128)),
    ((10**7,), (1,)),
    ((100, 1024, 1024), (100, 1024, 1024)),
]


@pytest.mark.parametrize(("shape", "chunks"), SHAPES)
@pytest.mark.parametrize("suffix", [".h5", ".zarr"])
def test_a_declared_shape_or_chunk(tmp_path, suffix, shape, chunks):
    path = tmp_path / f"a{suffix}"
    if suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("x", shape, "f4", chunks=chunks)
    else:
        zarr.open_group(path, mode="w").create_array("x", shape=shape, dtype="f4", chunks=chunks)
    with pytest.raises(hf.HyperframeError, match=r"x was skipped.*over the limit"):
        hf.load(path)


def test_arrays_count_together_and_a_large_file_may_hold_more(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_ALLOWED_BYTES", 10**6)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name in "abc":
            file.create_dataset(name, (10**5,), "f8")
    frame = hf.load(tmp_path / "a.h5")
    assert list(frame.channels) == ["a"] and "c was skipped" in said(frame)
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["a"][:] = 1
    assert list(hf.load(tmp_path / "a.h5").channels) == ["a", "b", "c"]


def test_a_compressed_numpy_array(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**8,)}
    with (
        zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("time.npy", "w") as file,
    ):
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(hf.HyperframeError, match="would unpack to 763 MiB"):
        hf.load(tmp_path / "a.npz")


def test_a_chunk_that_holds_more_than_its_shape(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("x", (9,), "f8", compression="gzip")
        dataset.id.write_direct_chunk((0,), bytes(10**4))
    with pytest.raises(hf.HyperframeError, match="far larger than their shape"):
        hf.load(tmp_path / "a.h5")
    zarr.open_group(tmp_path / "a.zarr", mode="w").create_array("x", data=np.arange(9))
    packer = zstandard.ZstdCompressor().compressobj(size=2**33)
    start = packer.compress(b"a") + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    (tmp_path / "a.zarr/x/c/0").write_bytes(start)
    with pytest.raises(hf.HyperframeError, match="far more than its shape"):
        hf.load(tmp_path / "a.zarr").channels["x"].to_numpy()


def test_our_own_hdf5_with_timestamps_that_were_never_written(tmp_path):
    hf.save(hf.Hyperframe({"x": hf.Channel([1, 2, 3], [0, 1, 3])}), path := tmp_path / "a.h5")
    with h5py.File(path, "a") as file:
        del file["channels/x/timestamps_ns"]
        file.create_dataset("channels/x/timestamps_ns", (10**9,), "i8", chunks=True)
    with pytest.raises(hf.HyperframeError, match="are absent"):
        hf.load(path)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif", ".webp", ".ppm", ".jp2"])
def test_an_images_size_is_known_from_its_header(suffix):
    data = cv2.imencode(suffix, np.zeros((70, 300, 3), np.uint8))[1]
    assert declared_size(io.BytesIO(data)) == (300, 70)


def test_an_image_as_a_file_and_as_a_sample(tmp_path):
    good = imaging.encode(np.zeros((8, 8), np.uint8), ".jpg")
    huge = good.replace(b"\x08\x00\x08\x00\x08\x01", b"\x08\xc0\x00\xc0\x00\x01")
    (tmp_path / "a.jpg").write_bytes(huge)
    with pytest.raises(hf.HyperframeError, match=r"a\.jpg: an image of 49,152×49,152") as raised:
        hf.load(tmp_path / "a.jpg")
    assert raised.value.code == "too_large"
    assert [image is None for image in hf.Channel([good, huge], sample_rate=1)] == [False, True]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.h264", "a.ts"])
def test_a_video(tmp_path, monkeypatch, name):
    monkeypatch.setattr(probe, "MAX_PIXELS", 64 * 40)
    with pytest.raises(hf.HyperframeError, match="over the limit"):
        hf.load(write_video(tmp_path / name, range(30)))
    with probe.open_container(tmp_path / name) as container, pytest.raises(av.FFmpegError):
        list(container.decode(video=0))


def test_a_compressed_point_cloud(tmp_path):
    header = b"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 90000000\nDATA binary_compressed\n"
    (tmp_path / "a.pcd").write_bytes(header + struct.pack("<II", 4, 1_080_000_000) + bytes(4))
    with pytest.raises(hf.HyperframeError, match="would unpack to 1,030 MiB"):
        hf.load(tmp_path / "a.pcd")
