"""Exports that do not resample, one aligned table, and what every export carries or says."""

import csv
import json

import cv2
import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from support.drives import write_euroc, write_kitti
from support.small_recordings import START_NS, at, boxes, demos, drive, labels, saved, stamped

import hfcore as hf
from hfcore.cli import main
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.registry import FORMATS, fitting_format

MS = 10**6
LENS = {
    "intrinsics": [50.0, 50.0, 31.5, 23.5],
    "size": [64, 48],
    "distortion": [],
    "model": "radtan",
}


@pytest.fixture
def edited(tmp_path):
    with hf.edit(path := saved(tmp_path, drive(10, metadata={"calibration": LENS}))) as editor:
        editor.set_clock("imu", "-3ms")
        editor.set_box(editor.add_track("camera", "car"), 6, (2, 3, 10, 20))
        editor.add_label(at(5), at(7), "turn")
        editor.exclude(at(3), at(5))
        editor.trim(at(1))
        editor.save()
    return path


def kept_imu_ns():
    times = np.arange(100) * 10 * MS - 3 * MS
    return (
        START_NS + times[(times >= 100 * MS) & ((times < 300 * MS) | (times >= 500 * MS))]
    ).tolist()


@pytest.mark.parametrize("name", ["out.hframe", "out.h5", "out.zarr"])
def test_our_layouts_are_cleaned_and_not_resampled(edited, tmp_path, name):
    done = hf.export(edited, tmp_path / name, align=False)
    copy = hf.load(done.path)
    imu = copy.channels["imu"]
    assert imu.timestamps_ns.tolist() == kept_imu_ns() and not imu.timebase.correction
    assert imu[0][0] == 0.11 and imu.valid.all()
    assert (copy.channels["camera"].timestamps_ns - START_NS).tolist() == [
        n * 100 * MS for n in (1, 2, 5, 6, 7, 8, 9)
    ]
    assert list(boxes(copy)) == [3] and labels(copy) == labels(hf.load(edited))
    assert copy.channels["camera"].metadata["calibration"] == LENS
    assert str(done) == f"Wrote {len(imu) + 7} samples to {done.path}."


@pytest.mark.parametrize("table", ["parquet", "csv"])
def test_a_folder_gets_a_table_for_each_channel(edited, tmp_path, table):
    out = tmp_path / "out"
    assert main(["export", str(edited), "-o", str(out), "--no-align", "--table", table]) == 0

    def rows(name):
        if table == "parquet":
            return pq.read_table(out / f"{name}.parquet").to_pylist()
        return list(csv.DictReader((out / f"{name}.csv").read_text().splitlines()))

    assert [int(row["time_ns"]) for row in rows("imu")] == kept_imu_ns()
    assert float(rows("imu")[0]["a"]) == 0.11
    boxed = rows("camera")[3]
    assert cv2.imread(str(out / boxed["file"]))[0, 0, 2] == 30 and "car" in str(boxed["boxes"])
    assert "turn" in (out / "labels.csv").read_text()


def test_episodes_keep_their_names_at_native_rates(tmp_path):
    with hf.edit(path := demos(tmp_path), episode=1) as editor:
        editor.exclude(0, 9)
        editor.save()
    done = hf.export(path, tmp_path / "out.h5", align=False)
    assert hf.episodes(done.path) == ["demo_0", "demo_2"]
    assert "Episode demo_1 was left out" in str(done)
    out = hf.export(path, tmp_path / "out", align=False).path
    assert pq.read_table(out / "demo_2/actions.parquet").num_rows == 10


def test_euroc_comes_back_with_its_own_sensor_files(tmp_path):
    source = write_euroc(tmp_path / "euroc")
    (source / "mav0/imu0/sensor.yaml").write_text("gyroscope_noise_density: 1.6968e-04\n")
    with hf.edit(source) as editor:
        editor.set_clock("cam0", "12ms")
        editor.save()
    frame, out = hf.load(source), hf.export(source, tmp_path / "out", "euroc").path
    for name, channel in hf.load(out).channels.items():
        assert channel.timestamps_ns.tolist() == frame.channels[name].timestamps_ns.tolist()
        np.testing.assert_array_equal(channel.to_numpy(), frame.channels[name].to_numpy())
        yaml = f"mav0/{name}/sensor.yaml"
        assert (out / yaml).read_bytes() == (source / yaml).read_bytes()
    assert (out / f"mav0/cam0/data/{frame.channels['cam0'].timestamps_ns[0]}.png").is_file()
    heads = [(root / "mav0/imu0/data.csv").read_text().splitlines()[0] for root in (source, out)]
    assert heads[0] == heads[1]


def test_kitti_becomes_an_asl_folder_whose_body_is_the_imu(tmp_path):
    frame = hf.load(write_kitti(tmp_path / "kitti", 3))
    done = hf.export(frame, tmp_path / "out", "euroc")
    assert "image_02 is cam0, oxts is imu0" in str(done) and "velodyne_points was left" in str(done)
    imu = np.loadtxt(done.path / "mav0/imu0/data.csv", delimiter=",")
    assert imu[0, 1:].tolist() == [0, 0, 0.1, 1, 0, 9.81]
    # OpenCV is what odometry systems read it with.
    sensor = cv2.FileStorage(str(done.path / "mav0/cam0/sensor.yaml"), cv2.FILE_STORAGE_READ)
    data = sensor.getNode("T_BS").getNode("data")
    body_from_camera = np.reshape([data.at(n).real() for n in range(16)], (4, 4))
    np.testing.assert_allclose(body_from_camera, frame.transform("oxts", "image_02"))
    np.testing.assert_allclose(hf.load(done.path).transform("imu0", "cam0"), body_from_camera)
    assert sensor.getNode("intrinsics").at(2).real() == 160


def test_poses_go_into_asl_with_the_scalar_first(tmp_path):
    columns = ["px", "py", "pz", "qx", "qy", "qz", "qw"]
    pose = stamped(
        [[1000, 0, 0, 0.6, 0, 0, 0.8]], [0], columns=columns, units=["mm"] * 3 + [""] * 4
    )
    out = hf.export(hf.Hyperframe({"truth": pose}), tmp_path / "out", "euroc").path
    row = (out / "mav0/mocap0/data.csv").read_text().splitlines()[1]
    assert row == f"{START_NS},1.0,0.0,0.0,0.8,0.6,0.0,0.0"


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("out.parquet", {}),
        ("out.csv", {"format": "table"}),
        ("out", {"format": "table", "table": "csv"}),
    ],
)
def test_one_aligned_table(edited, tmp_path, name, settings):
    done = hf.export(edited, tmp_path / name, **settings)
    if settings:
        rows = list(csv.DictReader(done.path.read_text().splitlines()))
    else:
        rows = pq.read_table(done.path).to_pylist()
    assert [round(float(row["imu.a"]), 3) for row in rows[:2]] == pytest.approx(
        [0.203, 0.503], abs=0.01
    )
    assert int(rows[0]["camera.source_index"]) == 2 and "car" in str(rows[2]["camera/boxes"])
    assert "camera was left out" in str(done)


def test_a_suffix_keeps_a_format_that_can_have_it(tmp_path):
    wanted = {
        ("a.csv", "table"): "table",
        ("a.csv", "hdf5"): "ranges",
        ("a.zarr", "diffusion-policy"): "diffusion-policy",
        ("a.h5", "robomimic"): "robomimic",
        ("a.bag", "mcap"): "rosbag1",
    }
    assert {key: fitting_format(tmp_path / key[0], key[1]) for key in wanted} == wanted


def test_every_format_with_images_carries_the_calibration(tmp_path):
    path = saved(tmp_path, drive(3, metadata={"calibration": LENS}))
    for name in (
        "folder",
        "coco",
        "yolo",
        "mot",
        "cvat",
        "lerobot",
        "lerobot2",
        "diffusion-policy",
    ):
        more = {"unreviewed": True} if "unreviewed" in FORMATS[name].settings else {}
        out = hf.export(path, tmp_path / name, name, size=32, **more).path
        found = json.loads((out / "calibration.json").read_text())
        assert found["camera"]["intrinsics"] == [25, 25, 15.5, 11.5], name
    with h5py.File(hf.export(path, tmp_path / "out.hdf5", "robomimic").path) as file:
        assert json.loads(file.attrs["hfviewer_manifest"])["calibration"] == {"camera": LENS}


@pytest.mark.parametrize(
    ("name", "settings", "said"),
    [
        ("out.mcap", {"target": "5Hz", "size": 32}, "mcap ignores --target, --size."),
        ("out.h5", {"align": False, "every": 2}, "hdf5 with --no-align ignores --every."),
        ("out.npz", {"align": False, "window": "0.2s"}, "windows ignores --no-align."),
        ("out.hframe", {"compression": "gzip"}, "hframe ignores --compression."),
        ("out.bag", {"align": False, "start": "+0.1s"}, None),
    ],
)
def test_a_setting_that_a_format_ignores_gives_a_note(tmp_path, name, settings, said):
    notes = hf.export(drive(5), tmp_path / name, **settings).notes
    assert [note for note in notes if "ignores" in note] == ([f"The format {said}"] if said else [])


def test_the_new_settings_survive_a_recipe_and_a_command(tmp_path):
    recipe = Recipe(align=False, annotations=True, bookkeeping=False, task_tier="")
    recipe.save(tmp_path / "recipe.json")
    assert Recipe.read(tmp_path / "recipe.json").to_json() == recipe.to_json()
    flags = recipe.command(["a"], "b").split()[5:]
    assert flags == ["--no-align", "--annotations", "--no-bookkeeping", "--task-tier="]
    out = tmp_path / "out.hframe"
    assert main(["export", str(saved(tmp_path)), "-o", str(out), *flags]) == 0
    assert hf.load(out).metadata["export"]["settings"] == {"format": "hframe"} | recipe.to_json()


def test_real_euroc_keeps_every_imu_sample(real, tmp_path):
    frame = hf.load(source := real / "datasets/euroc-v101-flight")
    out = hf.export(frame, tmp_path / "out", "euroc").path
    for name in ("imu0", "vicon0"):
        theirs, ours = (
            np.loadtxt(root / f"mav0/{name}/data.csv", delimiter=",") for root in (source, out)
        )
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(
        hf.load(out).transform("imu0", "cam0"), frame.transform("imu0", "cam0")
    )
