"""Folders of images, clouds, tables and episodes, and other packages' readers."""

import struct
import sys

import h5py
import numpy as np
import pytest
from support.log_files import imu, write_mcap
from support.reader_findings import said
from support.video_files import write_video

import hfcore as hf
from hfcore.model import imaging

POINTS = np.random.default_rng(0).normal(size=(50, 3)).cumsum(0).astype("f4") + np.float32(
    [9, 0, 40]
)


def write_images(folder, names, size=(4, 6)):
    folder.mkdir(exist_ok=True)
    for value, name in enumerate(names):
        (folder / name).write_bytes(imaging.encode(np.full(size, value, np.uint8), ".png"))
    return folder


def test_images_go_in_natural_order_and_mixed_sizes_are_reported(tmp_path):
    folder = write_images(tmp_path / "cam", ["frame-9.png", "frame-99.png", "frame-100.png"])
    write_images(folder, ["frame-1000.png", "._frame-1.png"], (8, 8))
    frame = hf.load(folder, rate=10)
    assert [image[0, 0] for image in frame.channels["cam"]] == [0, 1, 2, 0]
    assert "2 sizes (6×4, 8×8)" in said(frame, "shape")
    assert "one step a second" in said(hf.load(folder), "assumed")


def test_exif_orientation_is_obeyed_in_image_and_shape(tmp_path):
    plain = imaging.encode(np.zeros((8, 16, 3), np.uint8), ".jpg")
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, 6, 0)
    turned = plain[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + plain[2:]
    (tmp_path / "1.jpg").write_bytes(turned)
    (tmp_path / "2.jpg").write_bytes(imaging.encode(np.zeros((16, 8, 3), np.uint8), ".jpg"))
    frame = hf.load(tmp_path)
    (channel,) = frame.channels.values()
    assert channel.shape[1:] == channel[0].shape == (16, 8, 3)
    assert not said(frame, "shape")


@pytest.mark.parametrize(
    ("pattern", "first", "step"),
    [
        ("14037152732621429{}6", 1403715273262142906, 10),
        ("cam2_1305031102.{}75304", 1305031102075304000, 10**8),
        ("1305031102_{}00000001", 1305031102000000001, 10**8),
        ("IMG_20240501_12000{}_250", 1714564800250000000, 10**9),
    ],
)
def test_file_names_give_times_unless_a_rate_is_given(tmp_path, pattern, first, step):
    folder = write_images(tmp_path / "cam", [pattern.format(n) + ".png" for n in range(3)])
    frame = hf.load(folder)
    assert frame.channels["cam"].timestamps_ns.tolist() == [first + n * step for n in range(3)]
    assert "file names" in said(frame, "assumed")
    assert hf.load(folder, rate=2).channels["cam"].timestamps.tolist() == [0, 0.5, 1]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cam/timestamps.txt", "0.5\n0.6\n0.75\n"),
        ("times.txt", "5.0e-01\n6.0e-01\n7.5e-01\n"),
        ("cam/times.txt", "00000 0.5 12.5\n00001 0.6 12.5\n00002 0.75 12.4\n"),
        ("cam.csv", "file,time_ms\ncam/2.png,750\ncam/0.png,500\ncam/1.png,600\ncam/9.png,900\n"),
    ],
)
def test_a_list_of_timestamps_gives_times(tmp_path, name, text):
    folder = write_images(tmp_path / "cam", ["0.png", "1.png", "2.png"])
    (tmp_path / name).write_text(text)
    assert hf.load(folder).channels["cam"].timestamps.tolist() == [0.5, 0.6, 0.75]


def test_a_list_that_does_not_fit_is_reported(tmp_path):
    folder = write_images(tmp_path / "cam", ["a.png", "b.png", "c.png"])
    (folder / "timestamps.txt").write_text("0.5\n0.6\n")
    assert "timestamps.txt does not give a time to each" in said(hf.load(folder))


def test_a_table_that_names_absent_images_keeps_their_timestamps(tmp_path):
    write_images(tmp_path / "rgb", ["a.png"])
    (tmp_path / "list.txt").write_text("0.5 rgb/a.png\n0.6 rgb/b.png\n0.7 ../c.png\n")
    frame = hf.load(tmp_path / "list.txt")
    assert [image is None for image in frame.channels["list"]] == [False, True, True]
    assert len(said(frame, "unreadable").splitlines()) == 1


def pcd(form):
    head = f"# .PCD v0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 50\nDATA {form}\n".encode()
    if form == "ascii":
        return head + "\n".join(" ".join(map(str, point)) for point in POINTS).encode()
    if form == "binary":
        return head + POINTS.tobytes()
    data = POINTS.T.tobytes()
    runs = b"".join(b"\x13" + data[at : at + 20] for at in range(0, len(data), 20))
    return head + struct.pack("<II", len(runs), len(data)) + runs


@pytest.mark.parametrize("form", ["ascii", "binary", "binary_compressed", "npy", 3, 4, 5])
def test_clouds_in_a_folder_or_alone(tmp_path, form):
    suffix = ".bin" if isinstance(form, int) else ".npy" if form == "npy" else ".pcd"
    for n in range(3):
        path = tmp_path / f"{n:03}{suffix}"
        if suffix == ".npy":
            np.save(path, POINTS)
        elif suffix == ".bin":
            np.pad(np.tile(POINTS, (6, 1)), ((0, 0), (0, form - 3)), constant_values=1).tofile(path)
        else:
            path.write_bytes(pcd(form))
    (tmp_path / f"003{suffix}").write_bytes(path.read_bytes()[:-41])
    (channel,) = hf.load(tmp_path, rate=10).channels.values()
    assert channel.kind == "points" and np.array_equal(channel[1][:50, :3], POINTS)
    assert channel[3] is None
    assert np.array_equal(hf.load(path).channels["002"][0], channel[2])


def test_back_references_in_a_compressed_cloud(tmp_path):
    head = b"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 2\nHEIGHT 1\nDATA binary_compressed\n"
    runs = b"\x03" + struct.pack("<f", 1.5) + bytes([0xE0, 20 - 9, 3])
    (tmp_path / "a.pcd").write_bytes(head + struct.pack("<II", len(runs), 24) + runs)
    assert hf.load(tmp_path / "a.pcd").channels["a"][0].tolist() == [[1.5] * 3] * 2


def test_a_folder_of_sensors_is_one_recording_and_an_empty_file_is_skipped(tmp_path):
    folder = tmp_path / "unzipped" / "walk"
    write_video(folder / "clip.mp4", range(3))
    write_images(folder / "depth", ["0.1.png", "0.2.png"])
    (folder / "gyro.csv").write_text("time,x,y,z\n0.1,1,2,3\n0.2,1,2,3\n")
    (folder / "notes.csv").touch()
    frame = hf.load(tmp_path / "unzipped")
    assert set(frame.channels) == {"clip", "depth", "gyro"}
    assert list(frame.channels["gyro"].groups) == ["gyro"]
    assert "notes.csv was skipped: it is empty." in said(frame, "unreadable")
    assert set(hf.load([folder / "clip.mp4", folder / "gyro.csv"]).channels) == {"clip", "gyro"}


def test_a_folder_of_episode_files(tmp_path):
    for n in (2, 10):
        with h5py.File(tmp_path / f"episode_{n}.hdf5", "w") as file:
            file["action"] = np.full((5, 2), n)
    np.savez(tmp_path / "episode_11.npz", action=np.ones((4, 2)))
    write_mcap(tmp_path / "episode_12.mcap", imu(3))
    hf.save(hf.load(tmp_path / "episode_2.hdf5"), tmp_path / "episode_13.hframe")
    names = hf.episodes(tmp_path)
    assert [name.split(".")[1] for name in names] == ["hdf5", "hdf5", "npz", "mcap", "hframe"]
    assert hf.load(tmp_path, episode=10).channels["action"][0][0] == 10
    lengths = [len(*hf.load(tmp_path, episode=name).channels.values()) for name in names]
    assert lengths == [5, 5, 4, 3, 5]


@pytest.mark.parametrize(
    "source",
    ["import absent_library", "def detect(path): return 1 / 0\ndef read(path, options): pass", ""],
)
def test_a_broken_plugin_gives_one_warning_and_the_file_opens(tmp_path, monkeypatch, source):
    (tmp_path / "broken_reader.py").write_text(source)
    (info := tmp_path / "broken-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[hfviewer.readers]\nacme = broken_reader\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "broken_reader", raising=False)
    (tmp_path / "a.csv").write_text("time,x\n1,2\n2,3\n3,4\n")
    (tmp_path / "a.acme").write_bytes(bytes(range(32)))
    with pytest.warns(UserWarning, match="plugin 'acme'") as caught:
        frames = [hf.load(tmp_path / "a.csv") for _ in range(2)]
    assert len(caught) == 1
    assert [len(frame.channels["a"]) for frame in frames] == [3, 3]
    with pytest.raises(hf.HyperframeError, match=r"not one that opens here.*plugin 'acme'"):
        hf.load(tmp_path / "a.acme")


def test_another_package_adds_a_reader(tmp_path, monkeypatch):
    (tmp_path / "acme_reader.py").write_text(
        "import hfcore as hf\n"
        "def detect(path): return path.suffix == '.acme'\n"
        "def read(path, options):\n"
        "    return hf.Hyperframe({'own': hf.Channel([1.0], sample_rate=options.rate)})\n"
    )
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[hfviewer.readers]\nacme = acme_reader\n")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "a.acme").write_text("time,x\n1,2\n2,3\n3,4\n")
    assert hf.load(tmp_path / "a.acme", rate=5).channels["own"].sample_rate == 5


@pytest.mark.parametrize(
    "suffix",
    [
        "mcap",
        "bag",
        "db3",
        "mp4",
        "csv",
        "csv.gz",
        "parquet",
        "h5",
        "npz",
        "npy",
        "pcd",
        "bin",
        "png",
        "zarr.zip",
        "xyz",
    ],
)
def test_noise_is_refused_in_one_line_that_names_the_file(tmp_path, suffix):
    (path := tmp_path / f"noise.{suffix}").write_bytes(np.random.default_rng(1).bytes(4800))
    with pytest.raises(hf.HyperframeError, match=rf"^[^\n]*noise\.{suffix}: [^\n]*$"):
        hf.load(path)
