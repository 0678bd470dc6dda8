"""LeRobot datasets."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from support.lerobot_files import ACTION, CAMERA, VIDEO, describe, put, version_2, version_3
from support.reader_findings import said
from support.video_files import number_of, numbered, write_flat_video, write_video

import hfcore as hf
from hfcore.model import imaging


def test_rows_that_start_a_step_late_still_meet_their_images(tmp_path):
    frame = hf.load(version_2(tmp_path, late=1), episode=0)
    out = frame.align(CAMERA, tolerance=0)
    assert [number_of(p) for p in out.channels[CAMERA]] == out.channels["action"].to_numpy()[
        :, 0
    ].tolist()
    assert "33.3 ms after" in said(frame, "assumed")
    facts = {key: frame.metadata[key] for key in ("format", "task", "fps", "robot_type")}
    assert facts == {"format": "LeRobot v2.1", "task": "stack", "fps": 30, "robot_type": "arm"}
    action = frame.channels["action"]
    assert (action.columns, action.metadata["feature"]) == (["pan", "lift"], ACTION)


def test_a_video_whose_stated_end_is_its_last_frame_keeps_that_frame(tmp_path):
    root = version_3(tmp_path, VIDEO, 1, 10)
    ends = {f"videos/{CAMERA}/from_timestamp": [0.0], f"videos/{CAMERA}/to_timestamp": [9 / 30]}
    put(root / "meta/episodes/chunk-000/file-000.parquet", {"episode_index": [0]} | ends)
    write_video(root / f"videos/{CAMERA}/chunk-000/file-000.mp4", range(10))
    assert list(map(number_of, hf.load(root).channels[CAMERA])) == list(range(10))


def test_a_short_or_absent_video_leaves_images_empty(tmp_path):
    short, absent = (hf.load(version_2(tmp_path, frames=8), episode=n) for n in (0, 1))
    assert [p is None for p in short.channels[CAMERA]] == [False] * 8 + [True] * 2
    assert "8 frames for 10 rows" in said(short)
    assert list(absent.channels[CAMERA]) == [None] * 10 and "video is absent" in said(absent)
    with pytest.raises(hf.HyperframeError, match="its video is absent"):
        absent.channels[CAMERA].samples.read(0)


def test_episodes_joined_in_one_video_get_their_own_frames(tmp_path):
    root = version_3(tmp_path, VIDEO, 23, 11)
    write_video(root / f"videos/{CAMERA}/chunk-000/file-000.mp4", range(23 * 11))
    assert len(hf.episodes(root)) == 23
    for episode in (22, 13, 0, 7):
        frame = hf.load(root, episode=episode)
        expected = list(range(11 * episode, 11 * episode + 11))
        assert [number_of(image) for image in frame.channels[CAMERA]] == expected
        assert frame.channels["action"].to_numpy()[:, 0].tolist() == expected
        assert (frame.start_ns, frame.metadata["task"], said(frame)) == (0, "pour", "")


def test_images_in_the_rows(tmp_path):
    cells = [{"bytes": imaging.encode(numbered(n)), "path": None} for n in range(12)]
    root = version_3(tmp_path, VIDEO | {"dtype": "image"}, 3, 4, {CAMERA: cells})
    channel = hf.load(root, episode=1).channels[CAMERA]
    assert [number_of(image) for image in channel] == [4, 5, 6, 7]
    assert channel.samples.stored(0) == cells[4]["bytes"]


def test_an_unknown_version_is_refused_by_name(tmp_path):
    describe(tmp_path, "v4.0", VIDEO)
    with pytest.raises(hf.HyperframeError, match=r"LeRobot v4\.0"):
        hf.load(tmp_path)


@pytest.mark.parametrize("pixels", ["gray12le", "yuv420p12le"])
@pytest.mark.parametrize(("use_log", "middle"), [(True, 13 ** (1 / 3)), (False, 5)])
def test_depth_codes_become_metres(tmp_path, pixels, use_log, middle):
    settings = {"depth_min": 1, "depth_max": 13, "shift": 0, "use_log": use_log}
    info = {"is_depth_map": True} | {f"video.{key}": value for key, value in settings.items()}
    root = version_3(tmp_path / "in", VIDEO | {"info": info}, 1, 3)
    codes = [(code, 2048, 2048) for code in (0, 1365, 4095)]
    write_flat_video(root / f"videos/{CAMERA}/chunk-000/file-000.mp4", codes, pixels)
    channel = hf.load(root).channels[CAMERA]
    assert (channel.shape, channel.metadata["depth_scale"]) == ((3, 64, 72), 1)
    assert channel.to_numpy()[:, 63, 71] == pytest.approx([1, middle, 13])
    copy = hf.load(hf.export(root, tmp_path / "out", "lerobot").path).channels[CAMERA]
    np.testing.assert_array_equal(copy.to_numpy(), channel.to_numpy())
    resized = hf.export(root, tmp_path / "small", "lerobot", size=32)
    assert f"{CAMERA} was left out" in str(resized)


def test_language_columns_stay_records_and_keep_their_moment_through_a_trim(tmp_path):
    record = {
        "role": "user",
        "content": "cup",
        "style": "plan",
        "camera": None,
        "tool_calls": ["{}"],
    }
    late = record | {"timestamp": float(np.float32(20 / 30))}
    columns = {"language_persistent": [[late]] * 60, "language_events": [[]] * 59 + [[record]]}
    root = version_3(tmp_path / "in", VIDEO, 2, 30, columns)
    info = json.loads((root / "meta/info.json").read_text())
    feature = {"dtype": "language", "shape": [1], "names": None}
    info["features"] |= dict.fromkeys(columns, feature)
    (root / "meta/info.json").write_text(json.dumps(info))
    out = hf.export(root, tmp_path / "out", "lerobot", start="+0.3s").path
    found = pq.read_table(out / "data/chunk-000/file-001.parquet").to_pydict()
    assert found["language_persistent"][0] == [record | {"timestamp": found["timestamp"][11]}]
    assert found["language_events"] == [[]] * 20 + [[record]]
    assert hf.load(out).channels["language_events"].metadata["feature"] == feature
