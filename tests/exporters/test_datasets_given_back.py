"""Robot datasets exported in their own format, whole or trimmed."""

import json
import os
import re
import subprocess

import av
import cv2
import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
import zarr
from support.lerobot_files import CAMERA, VIDEO, put, rows, version_2, version_3
from support.small_recordings import demos, drive
from support.video_files import number_of, write_video

import hfcore as hf
from hfcore.exporters.forecast import forecast
from hfcore.exporters.own_format import usual_format
from hfcore.exporters.recipe import Recipe
from hfcore.readers.base import Options
from hfcore.readers.loading import load_all


def info_of(root):
    return json.loads((root / "meta/info.json").read_text())


def lines(path):
    return list(map(json.loads, path.read_text().splitlines()))


def with_features(root, **features):
    info = info_of(root)
    info["features"] |= features
    (root / "meta/info.json").write_text(json.dumps(info))


def edit(path, episode, change):
    with hf.edit(path, episode=episode) as editor:
        change(editor)
        editor.save()


def all_rows(root):
    tables = [pq.read_table(file).to_pydict() for file in sorted(root.glob("data/*/*.parquet"))]
    return {key: [value for table in tables for value in table[key]] for key in tables[0]}


def replay_buffer(path):
    root = zarr.create_group(path, zarr_format=2, attributes={"robot": "arm"})
    root["data/action"] = np.arange(24, dtype="f4").reshape(12, 2)
    root["data/img"] = np.arange(12 * 16 * 16 * 3).reshape(12, 16, 16, 3).astype("u1")
    root["data/done"] = np.isin(np.arange(12), [2, 6, 11])
    root["meta/episode_ends"] = np.array([3, 7, 12])
    root["data/obs/height"] = np.arange(12.0)
    root["meta/episode_starts"], root["meta/episode_lengths"] = np.array([[0, 3, 7], [3, 4, 5]])
    root["meta/seed"] = np.array([10, 11, 12], "i2")
    root["meta/scale"] = np.array([0.5, 2])
    return path


def arrays_of(path):
    root = zarr.open_group(path, mode="r")
    nodes = [(f"{g}/{k}", v) for g in ("data", "meta") for k, v in root[g].members(max_depth=None)]
    return {key: node[...] for key, node in nodes if isinstance(node, zarr.Array)}


def assert_same_arrays(theirs, ours):
    theirs, ours = arrays_of(theirs), arrays_of(ours)
    assert ours.keys() == theirs.keys()
    for key, values in theirs.items():
        np.testing.assert_array_equal(ours[key], values, strict=True)


def test_a_replay_buffer_comes_back_exactly(tmp_path, monkeypatch):
    monkeypatch.setattr("hfcore.exporters.diffusion_policy._CHUNK_BYTES", 5 * 16 * 16 * 3)
    source = replay_buffer(tmp_path / "in.zarr")
    assert usual_format(hf.load(source)) == "diffusion-policy"
    for _ in range(2):
        out = hf.export(source, tmp_path / "out.zarr", "diffusion-policy", overwrite=True).path
    assert_same_arrays(source, out)
    assert json.loads((out / ".zattrs").read_text()) == {"robot": "arm"}
    assert hf.load(out, episode=1).channels.keys() == {"action", "img", "done", "obs/height"}


def test_a_curated_replay_buffer_keeps_its_flags_and_episode_arrays_true(tmp_path):
    source = replay_buffer(tmp_path / "in.zarr")
    edit(source, 0, lambda editor: editor.set_kept(False))
    edit(source, 2, lambda editor: (editor.trim(1, 3), editor.add_label(2, 4, "push")))
    done = hf.export(source, tmp_path / "out", "diffusion-policy", bookkeeping=False)
    found = {key: values.tolist() for key, values in arrays_of(done.path).items()}
    assert (found["meta/episode_ends"], found["meta/seed"]) == ([4, 6], [11, 12])
    assert (found["meta/episode_starts"], found["meta/episode_lengths"]) == ([0, 4], [4, 2])
    assert "meta/seed has a row for each episode" in str(done)
    assert found["meta/scale"] == [0.5, 2] and found["data/action"][4] == [16, 17]
    assert np.flatnonzero(found["data/done"]).tolist() == [3, 5]
    assert np.flatnonzero(found["data/label.push"]).tolist() == [5]
    assert "done was moved" in str(done) and not (done.path / "hfviewer").exists()


def test_a_replay_buffer_keeps_its_timestamps(tmp_path):
    source = replay_buffer(tmp_path / "in.zarr")
    zarr.open_group(source)["data/timestamp"] = times = 1.7e9 + np.arange(12) / 8
    edit(source, 2, lambda editor: editor.trim("+0.2s"))
    out = hf.export(source, tmp_path / "out", "diffusion-policy").path
    np.testing.assert_array_equal(arrays_of(out)["data/timestamp"], np.delete(times, [7, 8]))


def test_episodes_of_several_datasets_each_bring_their_own_cells(tmp_path):
    frames, buffers = [], []
    for name in "ab":
        (source := tmp_path / name).mkdir()
        version_2(source)
        put(
            source / "data/chunk-000/episode_000000.parquet",
            rows([0], 10) | {"events": [[{"set": name}]] * 10},
        )
        with_features(source, events={"dtype": "contact", "shape": [1]})
        frames.append(hf.load(source))
        buffers.append(hf.load(replay_buffer(tmp_path / f"{name}.zarr")))
    out = hf.export(hf.FrameTable(frames), tmp_path / "out", "lerobot2").path
    assert [cell[0]["set"] for cell in all_rows(out)["events"]] == [*"a" * 10, *"b" * 10]
    done = hf.export(hf.FrameTable(buffers), tmp_path / "buffer", "diffusion-policy")
    assert "meta/seed" not in arrays_of(done.path) and "several buffers" in str(done)


def test_the_forecast_knows_that_an_absent_video_loses_its_episode(tmp_path):
    (source := tmp_path / "in").mkdir()
    count, _, detail = forecast(load_all(version_2(source), Options()), Recipe("lerobot2"))
    assert count == hf.export(source, tmp_path / "out", "lerobot2").frames == 10
    assert "Episode episode_1 was left out" in detail


def test_splits_and_column_names_of_lerobot_survive(tmp_path):
    odd = {"label.put%20it": np.zeros(12, bool), "unlisted": np.arange(12)}
    source = version_3(tmp_path / "in", VIDEO, 4, 3, odd)
    info = info_of(source) | {"splits": {"train": "0:3", "test": "3:4"}}
    (source / "meta/info.json").write_text(json.dumps(info))
    edit(source, 1, lambda editor: editor.set_kept(False))
    found = info_of(hf.export(source, tmp_path / "out", "lerobot").path)
    assert (
        found["splits"] == {"train": "0:2", "test": "2:3"}
        and odd.keys() <= found["features"].keys()
    )


def test_a_view_of_an_episode_says_what_it_cannot_keep_true(tmp_path):
    with h5py.File(source := demos(tmp_path), "a") as file:
        file["data/demo_0/dones"] = np.arange(6) // 5
    done = hf.export(hf.load(source).select_time(0.2, 0.4), tmp_path / "out.hdf5", "robomimic")
    assert "initial_state/pose" not in hf.load(done.path).metadata["episode_attributes"]
    assert "initial_state was left out" in str(done) and "dones is not set at the end" in str(done)


@pytest.mark.parametrize(
    ("initial", "states", "first", "wanted"),
    [
        ("initial_state/arm/joints", "states/arm/joints", 1, [[2, 2]]),  # Recorded after a step.
        ("initial_state/arm/joints", "states/arm/joints", 0, [[2, 2]]),
        ("init_state", "states", 0, [[2, 2]]),
        ("init_state", "states", 1, None),
        ("initial_state/arm/joints", "other", 0, None),
    ],
)
def test_an_initial_state_is_updated_or_dropped(tmp_path, initial, states, first, wanted):
    with h5py.File(source := tmp_path / "in.hdf5", "w") as file:
        for name in ("demo_0", "demo_1"):
            demo = file.create_group(f"data/{name}")
            demo["actions"] = np.zeros((9, 2))
            demo["dones"] = demo["rewards"] = np.arange(9) // 8
            demo[states] = np.repeat(np.arange(first, first + 9.0)[:, None], 2, axis=1)
            demo[initial] = np.zeros((1, 2))
    edit(source, 0, lambda editor: editor.trim(2, 6))
    done = hf.export(source, tmp_path / "out.hdf5", "robomimic")
    cut, whole = (hf.load(done.path, episode=n) for n in (0, 1))
    assert cut.metadata["episode_attributes"].get(initial) == wanted
    assert whole.metadata["episode_attributes"][initial] == [[0, 0]]
    assert cut.channels["dones"].to_numpy().tolist() == [0, 0, 0, 1]
    assert ("is now that of the new first step" if wanted else "was left out") in str(done)
    assert "rewards is set only in steps that were cut" in str(done)


def test_version_2_comes_back_with_all_that_is_not_interpreted(tmp_path):
    (source := tmp_path / "in").mkdir()
    version_2(source, late=1)
    events = [[{"name": "tap", "force": n}] * (n % 3) for n in range(10)]
    for n in (0, 1):
        file = source / f"data/chunk-000/episode_00000{n}.parquet"
        put(file, rows([n], 10, 1) | {"events": events, "index": 10 * n + np.arange(10)})
    with_features(source, events={"dtype": "contact", "shape": [1]}, absent=VIDEO)
    (source / "meta/modality.json").write_text("{}")
    (source / "README.md").write_text("Ours")
    (source / ".git").mkdir()
    (source / ".git/config").write_text("")
    (tmp_path / "secret").write_text("")
    (source / "link").symlink_to(tmp_path / "secret")
    assert usual_format(hf.load(source)) == "lerobot2"
    done = hf.export(source, tmp_path / "out", "lerobot2", missing="keep", bookkeeping=False)
    out, features = done.path, info_of(source)["features"]
    assert all_rows(out) == all_rows(source) | {"frame_index": [*range(10)] * 2}
    assert all(
        info_of(out)["features"][key] == features[key] for key in ("action", "events", CAMERA)
    )
    video = f"videos/chunk-000/{CAMERA}/episode_000000.mp4"
    assert (out / video).read_bytes() == (source / video).read_bytes()
    assert len(list(out.rglob("*.mp4"))) == 1, "an absent video is not made up"
    assert "Copied from the source, unchanged: README.md, meta/modality.json." in done.notes
    assert "links that lead out of the source: link" in str(done) and not (out / "link").exists()
    assert "absent was skipped" in str(done)
    assert lines(out / "meta/episodes.jsonl")[1] == {
        "episode_index": 1,
        "tasks": ["stack"],
        "length": 10,
    }
    assert lines(out / "meta/episodes_stats.jsonl")[0]["stats"]["action"]["max"] == [9, 0]
    assert (info_of(out)["codebase_version"], info_of(out)["total_chunks"]) == ("v2.1", 1)


@pytest.mark.parametrize("name", ["lerobot", "lerobot2"])
def test_episodes_of_one_video_keep_their_pixels_unless_a_cut_needs_encoding(tmp_path, name):
    stated = VIDEO | {"info": {"video.codec": "h264", "video.pix_fmt": "yuv420p"}}
    source = version_3(tmp_path / "in", stated, 3, 12)
    video = source / f"videos/{CAMERA}/chunk-000/file-000.mp4"
    write_video(video, range(36), open_gop=False)
    edit(source, 2, lambda editor: editor.trim("+0.09s"))
    out = hf.export(source, tmp_path / "out", name).path
    theirs, ours = (hf.load(root, episode=1).channels[CAMERA] for root in (source, out))
    assert [ours.samples.content(n) for n in range(12)] == [
        theirs.samples.content(n) for n in range(12)
    ]
    np.testing.assert_array_equal(ours.to_numpy(), theirs.to_numpy())
    assert [number_of(image) for image in hf.load(out, episode=2).channels[CAMERA]] == [
        *range(27, 36)
    ]
    # Where frames refer to the next episode's keyframe, a copy would lack them.
    write_video(video, range(36))
    out = hf.export(source, tmp_path / "open", name).path
    assert [number_of(image) for image in hf.load(out, episode=1).channels[CAMERA]] == [
        *range(12, 24)
    ]


def test_depth_images_in_the_rows_stay_as_they_are(tmp_path):

    depth = cv2.imencode(".png", np.full((48, 64), 1234, np.uint16))[1].tobytes()
    cells = {CAMERA: [{"bytes": depth, "path": None}] * 3}
    source = version_3(tmp_path / "in", {"dtype": "image", "shape": [48, 64, 1]}, 1, 3, cells)
    out = hf.export(source, tmp_path / "out", "lerobot").path
    assert all_rows(out)[CAMERA] == cells[CAMERA]
    assert json.loads((out / "meta/stats.json").read_text())[CAMERA]["max"] == [[[1234]]]


def with_sub_tasks(folder):
    def label(editor):
        editor.add_label(0.1, 0.6, "pick it up", tier="step")
        editor.add_label(0.3, 0.4, "put it down", tier="step")
        editor.add_label(0, 0.2, "slow")

    edit(path := demos(folder), 1, label)
    return path


SUB_TASKS = ["lift 1", *["pick it up"] * 2, "put it down", *["pick it up"] * 2, *["lift 1"] * 2]


def tasks_of(frame):
    own = frame.channels.get("task")
    return list(own) if own else [frame.metadata["task"]] * len(frame.channels["action"])


def test_a_camera_gets_one_codec_whatever_its_source_states(tmp_path):
    stated = VIDEO | {"info": {"video.codec": "h264", "video.pix_fmt": "yuv420p"}}
    source = version_3(tmp_path / "in", stated, 2, 12)
    write_video(source / f"videos/{CAMERA}/chunk-000/file-000.mp4", range(24), codec="mpeg4")
    edit(source, 1, lambda editor: editor.trim("+0.09s"))
    codecs = []
    for path in hf.export(source, tmp_path / "out", "lerobot2").path.rglob("*.mp4"):
        with av.open(str(path)) as video:
            codecs.append(video.streams.video[0].codec_context.name)
    assert codecs == ["h264", "h264"]


@pytest.mark.parametrize("name", ["lerobot", "lerobot2"])
def test_a_tier_becomes_the_tasks_of_the_frames(tmp_path, name):
    source = with_sub_tasks(tmp_path)
    done = hf.export(source, tmp_path / "out", name, task_tier="step")
    out = done.path
    tasks = [
        task for n in range(len(hf.episodes(out))) for task in tasks_of(hf.load(out, episode=n))
    ]
    unlabelled = sum(bool(re.fullmatch(r"lift \d", task)) for task in tasks)
    assert f"own task stays on {unlabelled} frames" in str(done)
    copy = hf.load(out, episode=1)
    assert list(copy.channels["task"]) == SUB_TASKS
    assert copy.metadata["episode_attributes"]["episode_task"] == "lift 1"
    assert hf.load(out, episode=2).metadata["task"] == "lift 2"
    assert [key for key in info_of(out)["features"] if "label" in key] == ["label.slow"]
    with pytest.raises(hf.HyperframeError, match=r"no tier with labels 'steps'.*step"):
        hf.export(source, tmp_path / "other", name, task_tier="steps")


def test_sub_tasks_leave_the_texts_of_annotation_columns_listed(tmp_path):
    (source := tmp_path / "in").mkdir()
    version_2(source)
    column = {"annotation.human.validity": [1] * 10}
    for n in (0, 1):
        put(source / f"data/chunk-000/episode_00000{n}.parquet", rows([n], 10) | column)
    with_features(source, **{key: {"dtype": "int64", "shape": [1]} for key in column})
    with (source / "meta/tasks.jsonl").open("a") as file:
        file.write('{"task_index": 1, "task": "valid"}\n')
    records = [{"episode_index": n, "tasks": ["stack", "valid"], "length": 10} for n in (0, 1)]
    (source / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, records)))
    edit(source, 0, lambda editor: editor.add_label(0.1, 0.2, "reach"))
    out = hf.export(source, tmp_path / "out", "lerobot2", task_tier="").path
    assert lines(out / "meta/episodes.jsonl")[0]["tasks"] == ["stack", "reach", "valid"]


def test_bookkeeping_can_be_switched_off_and_a_dropped_camera_is_named(tmp_path):
    frame = drive(3)
    frame.channels["wrist"] = frame.channels["camera"]
    settings = {"bookkeeping": False, "channels": ["imu"], "target": "camera"}
    done = hf.export(frame, tmp_path / "out", "lerobot", **settings)
    assert not any(key.startswith("hfviewer") for key in info_of(done.path)["features"])
    assert "The camera wrist was not chosen." in done.notes
    with h5py.File(hf.export(frame, tmp_path / "out.hdf5", "robomimic", **settings).path) as file:
        assert list(file["data/demo_0"]) == ["obs"]
    table = pq.read_table(hf.export(frame, tmp_path / "out.parquet", **settings).path)
    assert table.column_names == ["time_ns", "imu.a", "imu.b"]


_LOAD = """
import json, sys
from lerobot.datasets.lerobot_dataset import CODEBASE_VERSION, LeRobotDataset
root = sys.argv[1] + "/" + ("lerobot" if CODEBASE_VERSION == "v3.0" else "lerobot2")
data = LeRobotDataset("local/test", root=root, video_backend="pyav")
rows = [data[n] for n in range(6, 14)]
print(json.dumps([[row["task"], float(row["observation.images.image"][0, 0, 0])] for row in rows]))
"""


def test_lerobot_itself_loads_sub_tasks(tmp_path):
    if not (python := os.environ.get("HFVIEWER_LEROBOT_PYTHON")):
        pytest.skip("HFVIEWER_LEROBOT_PYTHON does not name an interpreter that has lerobot")
    source = with_sub_tasks(tmp_path)
    for name in ("lerobot", "lerobot2"):
        hf.export(source, tmp_path / name, name, task_tier="step")
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "cache")}
    ran = subprocess.run(
        [python, "-c", _LOAD, tmp_path], env=offline, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    tasks, reds = zip(*json.loads(ran.stdout.splitlines()[-1]), strict=True)
    assert list(tasks) == SUB_TASKS
    assert np.multiply(reds, 255) == pytest.approx(np.arange(8) * 5, abs=4)


def test_real_push_t_comes_back_exactly(real, tmp_path):
    source = real / "arrays/zarr2-pusht-lowdim/pusht_cchi_v7_replay.zarr"
    assert_same_arrays(source, hf.export(source, tmp_path / "out.zarr", "diffusion-policy").path)


@pytest.mark.parametrize(
    "name", ["lerobot2-groot-sim", "lerobot3-open50", "lerobot3-so101-novideo"]
)
def test_real_lerobot_comes_back_exactly(real, tmp_path, name):
    source = real / "datasets" / name
    own = usual_format(hf.load(source))
    out = hf.export(source, tmp_path / "out", own, missing="keep", bookkeeping=False).path
    theirs, ours = all_rows(source), all_rows(out)
    assert {key: ours[key] for key in theirs} == theirs
    assert ours.keys() - theirs.keys() <= {"frame_index"}
    for key, feature in info_of(out)["features"].items():
        assert feature == info_of(source)["features"].get(key, feature)

    def videos(root):
        return [file.read_bytes() for file in sorted(root.rglob("*.mp4"))]

    assert videos(out) == videos(source)
    for file in ("modality.json", "tasks.jsonl", "episodes.jsonl") if own == "lerobot2" else ():
        read = lines if file.endswith("l") else lambda path: path.read_bytes()
        assert read(out / "meta" / file) == read(source / "meta" / file)


def test_real_isaac_lab_starts_where_its_first_observation_is(real, tmp_path):
    source = real / "arrays/h5-isaaclab-robomimic/dataset.hdf5"
    out = hf.export(hf.load(source), tmp_path / "out.hdf5", "robomimic", start=5).path
    with h5py.File(source) as theirs, h5py.File(out) as ours:

        def rest(demo):
            """Observed joint positions count from the robot's rest pose."""
            return (
                demo["initial_state/articulation/robot/joint_position"][0]
                - demo["obs/joint_pos"][0]
            )

        np.testing.assert_allclose(
            rest(ours["data/demo_0"]), rest(theirs["data/demo_0"]), atol=1e-6
        )
