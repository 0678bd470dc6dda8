"""`channel[time, ...]`, named axes, and the sizes of channels."""

import h5py
import numpy as np
import pytest
import zarr
from support.recordings import core, ramp

import hfcore as hf
from hfcore.model import imaging

VIDEO = np.random.default_rng(0).integers(0, 255, (6, 40, 48, 3), "u1")
KEYS = [
    np.s_[:5, 10:20, 30:40, :],
    np.s_[1::2, -8:, ::3],
    np.s_[:, 5],
    np.s_[..., 0],
    np.s_[2:4, ..., ::-1],
    np.s_[:, :, :, [2, 0]],
    np.s_[[0, 2, 5], 1:3],
    np.s_[np.arange(6) % 2 == 0, :, 7:9],
    np.s_[:, 30:900, 5:5],
    np.s_[3, 10:20, -1],
    np.s_[-1, 2, 3, 1],
    np.s_[...],
]


@pytest.fixture(params=["array", "encoded", "h5py", "zarr", ".hframe", ".h5", "gzip.h5", ".zarr"])
def camera(request, tmp_path):
    source = request.param
    if source == "h5py":
        with h5py.File(tmp_path / "a.h5", "w") as file:
            yield hf.Channel(file.create_dataset("a", data=VIDEO), sample_rate=10)
    elif source == "zarr":
        yield hf.Channel(zarr.array(VIDEO), sample_rate=10)
    elif source == "encoded":
        yield hf.Channel([imaging.encode(image) for image in VIDEO], sample_rate=10)
    elif source == "array":
        yield hf.Channel(VIDEO, sample_rate=10)
    else:
        options = {"compression": "gzip"} if "gzip" in source else {}
        frame = hf.Hyperframe({"a": hf.Channel(VIDEO, sample_rate=10)})
        hf.save(frame, tmp_path / f"a{source}", **options)
        yield hf.load(tmp_path / f"a{source}").channels["a"]


def test_an_index_gives_what_numpy_gives(camera):
    for key in KEYS:
        part = camera[key]
        assert part.shape == VIDEO[key].shape, key
        if isinstance(part, hf.Channel):
            assert np.array_equal(list(part), VIDEO[key]), key
            part = part.to_numpy()
        assert np.array_equal(part, VIDEO[key]), key
    twice = camera[1:, 10:30][::2, 5:, 4]
    assert np.array_equal(twice.to_numpy(), VIDEO[1:, 10:30][::2, 5:, 4])
    assert twice.timestamps.tolist() == [0.1, 0.3, 0.5]


@pytest.mark.parametrize("opened", [False, True])
def test_a_crop_reads_only_its_own_chunks(tmp_path, opened):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        file["timestamps"] = np.arange(6) / 10
        video = file.create_dataset("video", data=VIDEO, chunks=(1, 8, 8, 3), fletcher32=True)
        chunks = [video.id.get_chunk_info(n) for n in range(video.id.get_num_chunks())]
    data = bytearray(path.read_bytes())
    for chunk in chunks:
        if chunk.chunk_offset[0] >= 5 or chunk.chunk_offset[1:3] != (8, 16):
            data[chunk.byte_offset] ^= 1  # Reading this one now fails.
    path.write_bytes(data)
    with h5py.File(path) as file:
        camera = hf.Channel(file["video"], sample_rate=10)
        camera = hf.load(path).channels["video"] if opened else camera
        assert np.array_equal(camera[:5, 9:16, 16:20].to_numpy(), VIDEO[:5, 9:16, 16:20])
        with pytest.raises(OSError, match="read"):
            file["video"][0]


def test_a_part_keeps_what_is_still_true():
    camera = hf.Channel(VIDEO, sample_rate=10, metadata={"calibration": {"fx": 1}, "id": 7})
    assert (camera[:, :20].kind, camera[:, :20].metadata) == ("image", {"id": 7})
    assert (camera[..., 0].kind, camera[..., 0].metadata) == ("image", camera.metadata)
    assert camera[:, 5].kind == "signal"
    imu, lidar = (core().channels[name] for name in ("imu", "lidar"))
    assert (imu[:, 1:].columns, imu[:, 1:].units) == (["gyro_y", "gyro_z"], ["rad/s"] * 2)
    assert (lidar[:, :, :3].kind, lidar[:, :, 1:].kind) == ("points", "signal")
    assert [scan.tolist() for scan in lidar[:, :2, 3]] == [[3, 7], [], [3, 7]]


def test_colours_are_selected_along_the_channel_axis():
    camera = hf.Channel(VIDEO, axis_labels=["time", "height", "width", "rgb"], sample_rate=10)
    assert np.array_equal(camera.select("rgb", dim="channel").to_numpy(), VIDEO)
    assert np.array_equal(camera.select("g", dim="channel").to_numpy(), VIDEO[..., 1])


@pytest.mark.parametrize(
    ("key", "kind", "words"),
    [
        (6, IndexError, "no sample 6 among 6"),
        (np.s_[:, 40], IndexError, "no entry 40 among 40"),
        (np.s_[0, 0, 0, 0, 0], IndexError, "too many"),
        (np.s_[..., 0, ...], IndexError, "too many"),
        (np.s_[[0, 1], [0, 1]], IndexError, "Only one axis"),
        ([True, False], IndexError, "mask has 2"),
        ([[0, 1], [2, 3]], IndexError, "one axis"),
        ([[0], [2, 3]], TypeError, "not an index"),
        (1.5, TypeError, "select_time"),
        (np.s_[0.5:2], TypeError, "select_time"),
        (np.s_[..., "r"], TypeError, r"select\('r'\)"),
        (np.s_[:, None], TypeError, "not an index"),
        (np.s_[:, ::0], hf.HyperframeError, "cannot be 0"),
        (np.s_[::-1], hf.HyperframeError, "backwards"),
        ([2, 1], hf.HyperframeError, "backwards"),
    ],
)
def test_misuse_is_explained(key, kind, words):
    with pytest.raises(kind, match=words) as caught:
        hf.Channel(VIDEO, sample_rate=10)[key]
    assert isinstance(caught.value, hf.HyperframeError)


def test_capture_time_is_another_name_for_timestamps():
    assert hf.Channel([1, 2], capture_time=[0.5, 2]).timestamps.tolist() == [0.5, 2]
    with pytest.raises(hf.HyperframeError, match="only one"):
        hf.Channel([1, 2], [0, 1], capture_time=[0, 1])


@pytest.mark.parametrize("suffix", [None, ".hframe", ".h5", ".zarr"])
def test_the_summary_has_sizes(tmp_path, suffix):
    frame = core()
    if suffix:
        hf.save(frame, tmp_path / f"a{suffix}")
        frame = hf.load(tmp_path / f"a{suffix}")
    sizes = {name: facts["bytes"] for name, facts in frame.summary().items()}
    assert sizes == {"/cam": 5 * 16 * 16 * 3, "imu": 9 * 3 * 8, "lidar": 8 * 4 * 4, "日志": None}
    assert "3.84 kB" in repr(frame.summary())
    later = hf.Hyperframe({"lidar": frame.channels["lidar"][1:]})
    assert later.summary()["lidar"]["bytes"] == ramp(5, 4).nbytes
