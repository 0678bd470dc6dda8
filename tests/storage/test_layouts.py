"""What is particular to one layout, and files that earlier versions wrote."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr
from support.recordings import (
    METADATA,
    annotate,
    assert_same,
    core,
    every_kind,
    ramp,
    ticks,
    write_in_order,
)

import hfcore as hf
from hfcore.storage import edit_store

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("suffix", [".h5", ".zarr"])
def test_h5py_or_zarr_alone_can_read_it(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    hf.save(core(), path)
    annotate(path)
    root = h5py.File(path) if suffix == ".h5" else zarr.open_group(path, mode="r")
    assert json.loads(root.attrs["hfviewer"])["metadata"] == METADATA
    assert np.array_equal(root["channels/imu/values"][:], ramp(9, 3))
    assert root["channels/imu/timestamps_ns"][:].tolist() == ticks(9, 50).astype(int).tolist()
    start, stop = root["channels/lidar/offsets"][2:4]
    assert np.array_equal(root["channels/lidar/values"][start:stop], ramp(5, 4))
    assert root["channels/%2Fcam"].attrs["name"] == "/cam"
    edits = root["edits" if suffix == ".h5" else f"edits/{root.attrs['edits_generation']}"]
    assert edits["boxes/%2Fcam/x"][:].tolist() == [1, 3, 5]
    assert edits["labels/label"][:].tolist() in (["turn"], [b"turn"])


def test_chunks_suit_access_by_sample(tmp_path):
    camera, imu = np.zeros((40, 240, 320, 3), "u1"), np.zeros((100_000, 4))
    frame = hf.Hyperframe(
        {"camera": hf.Channel(camera, sample_rate=1), "imu": hf.Channel(imu, sample_rate=1)}
    )
    hf.save(frame, tmp_path / "a.h5", compression="gzip")
    with h5py.File(tmp_path / "a.h5") as file:
        values = file["channels/camera/values"]
        assert (values.chunks, file["channels/imu/values"].chunks) == ((1, 240, 320, 3), (32768, 4))
        assert (values.compression, values.shuffle, values.fletcher32) == ("gzip", True, True)
    hf.save(frame, tmp_path / "a.zarr")
    values = zarr.open_array(tmp_path / "a.zarr/channels/camera/values", mode="r")
    assert (values.chunks[0], values.shards[0]) == (1, 40)


def test_a_damaged_compressed_image_leaves_its_neighbours(tmp_path):
    camera = hf.Channel(ramp(3, 240, 320, 3, dtype="u1"), sample_rate=1)
    hf.save(hf.Hyperframe({"camera": camera}), path := tmp_path / "a.h5", compression="gzip")
    with h5py.File(path) as file:
        at = file["channels/camera/values"].id.get_chunk_info(1).byte_offset
    with path.open("r+b") as file:
        file.seek(at + 50)
        file.write(b"damage")
    assert [image is None for image in hf.load(path).channels["camera"]] == [False, True, False]


def test_a_small_recording_is_a_small_hdf5_file(tmp_path):
    hf.save(core(), tmp_path / "a.h5")
    assert (tmp_path / "a.h5").stat().st_size < 60_000


def test_a_large_hdf5_file_takes_a_sidecar(tmp_path, monkeypatch):
    monkeypatch.setattr(edit_store, "LARGEST_HDF5", 100)
    hf.save(core(), path := tmp_path / "a.h5")
    before = path.read_bytes()
    assert any("beside it" in finding.message for finding in hf.check(hf.load(path)))
    assert_same(annotate(path), hf.load(path))
    assert path.read_bytes() == before
    assert (tmp_path / "a.h5.edits.hframe").is_file()


@pytest.mark.parametrize("order", "<>")
def test_either_byte_order_reads_and_takes_edits(tmp_path, order):
    write_in_order(every_kind(), path := tmp_path / "a.hframe", order)
    assert path.read_bytes()[8:12] == (b"\4\3\2\1" if order == "<" else b"\1\2\3\4")
    assert_same(hf.load(path), every_kind())
    assert hf.load(path).channels["imu"].to_numpy().dtype.isnative
    assert_same(annotate(path), hf.load(path))


@pytest.mark.parametrize("suffix", [".hframe", ".h5", ".zarr"])
def test_a_newer_version_is_refused_by_name(tmp_path, suffix):
    hf.save(hf.Hyperframe(), path := tmp_path / f"a{suffix}")
    if suffix == ".hframe":
        data = path.read_bytes()
        path.write_bytes(data[:12] + (7).to_bytes(4, sys.byteorder) + data[16:])
    elif suffix == ".h5":
        with h5py.File(path, "r+") as file:
            file.attrs["hfviewer_format"] = 7
    else:
        zarr.open_group(path).attrs["hfviewer_format"] = 7
    with pytest.raises(hf.HyperframeError, match=r"version 7.*Upgrade"):
        hf.load(path)


FULL_DISK = """
import resource, sys
import numpy as np, hfcore as hf
path, before = sys.argv[1], hf.load(sys.argv[1])
large = hf.Hyperframe({"x": hf.Channel(np.random.default_rng(0).random(50_000), sample_rate=1)})
with hf.edit(path) as ed:
    ed.set_metadata("large", np.random.default_rng(0).bytes(200_000).hex())
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    for attempt in (ed.save, lambda: hf.save(large, path, overwrite=True)):
        try:
            attempt()
        except hf.HyperframeError as error:
            print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
@pytest.mark.parametrize("suffix", [".hframe", ".h5", ".zarr"])
def test_a_full_disk_leaves_the_old_state(tmp_path, suffix):
    hf.save(core(), path := tmp_path / f"a{suffix}")
    edited = annotate(path)
    done = subprocess.run([sys.executable, "-c", FULL_DISK, path], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("the disk is full")) == (0, 2), done
    assert_same(hf.load(path), edited)
    assert list(tmp_path.iterdir()) == [path]


def assert_annotated(frame, camera):
    boxes = frame.channels[f"{camera}/boxes"]
    assert boxes[1][["x", "y", "w", "h", "label"]].tolist() == [(3, 2, 4, 5, "行人")]
    raw, times = frame.channels[camera].raw_timestamps_ns, frame.channels[camera].timestamps_ns
    assert (times - raw)[:2].tolist() == [-40_000_000, -39_998_750]
    assert frame.channels["labels"][0].tolist()[:3] == (times[1], times[2], "turn")
    assert frame.metadata["hfviewer"]["exclusions"][0]["start_ns"] == times[2]
    assert frame.metadata["scene"] == {"kind": "warehouse"}


@pytest.mark.parametrize("name", ["v1.hframe", "v1.h5", "v1.zarr"])
def test_version_1_files_open(name):
    """These files are never written again: a new version adds its own beside them."""
    frame = hf.load(FIXTURES / name)
    assert_annotated(frame, "/cam")
    assert frame.metadata["robot"] == METADATA["robot"]
    assert np.array_equal(frame.channels["/cam"][3], core().channels["/cam"][3])
    assert frame.channels["/cam"][4] is None
    rest = ("imu", "lidar", "日志")
    assert_same(
        *(
            hf.Hyperframe({n: f.channels[n].compact()._with(excluded=None) for n in rest})
            for f in (frame, core())
        )
    )


def test_a_version_1_sidecar_opens_wherever_it_is_moved_with_its_source(tmp_path):
    for name in ("source.npz", "source.npz.edits.hframe"):
        shutil.copy(FIXTURES / name, tmp_path)
        path = tmp_path / name
    for frame in (hf.load(path), hf.load(tmp_path / "source.npz")):
        assert_annotated(frame, "camera")
        assert not [found for found in frame.context.findings if found.kind == "unreadable"]
