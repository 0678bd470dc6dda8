"""Sensors deep in a folder, times that lie in a neighbouring file, and KITTI odometry."""

import h5py
import numpy as np
import pytest
from support.device_files import write_c3d
from support.log_files import imu, write_mcap
from support.reader_findings import said
from support.video_files import number_of, write_video

import hfcore as hf
from hfcore.model import imaging

TIMES = 100 + np.arange(9) / 4


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_images(folder, count=8):
    for n in range(count):
        image = imaging.encode(np.full((4, 6), n, np.uint8), ".png")
        made(folder / f"image{n}.png").write_bytes(image)


def write_table(path, names, times=TIMES):
    values = ",".join("1" for _ in names.split(","))
    made(path).write_text(f"time,{names}\n" + "".join(f"{time},{values}\n" for time in times))


def write_poses(path, count):
    lines = (f"1 0 0 0 0 1 0 0 0 0 1 {n}" for n in range(count))
    made(path).write_text("\n".join(lines))


def test_sensors_lie_several_folders_deep(tmp_path):
    write_table(tmp_path / "rig/left/wrist/imu.csv", "gx,gy,gz")
    write_table(tmp_path / "rig/right/wrist/imu.csv", "gx,gy,gz")
    write_video(made(tmp_path / "video/front/clip.mp4"), range(20))
    write_images(tmp_path / "video/rear/images", 30)
    write_table(tmp_path / "meta/time.csv", "event")
    made(tmp_path / "rig/notes/sizes.csv").write_text("a,b\n3,1\n2,2\n4,1\n")
    made(tmp_path / "rig/notes/README.txt").write_text("Some words.")
    frame = hf.load(tmp_path)
    imus = ["rig/left/wrist/imu", "rig/right/wrist/imu"]
    assert list(frame.channels) == [*imus, "video/front/clip", "video/rear/images"]
    assert "no time: rig/notes/sizes.csv" in said(frame) and "README" not in said(frame)


def test_an_edit_of_a_nested_sensor_is_found_again(tmp_path):
    write_table(tmp_path / "run/imu.csv", "gx,gy,gz")
    video = made(tmp_path / "run/a/b/clip.mp4")
    write_video(video, range(20))
    with hf.edit(video) as editor:
        editor.set_box(editor.add_track("clip", "cat"), 7, (1, 2, 3, 4))
        editor.save()
    boxes = hf.load(tmp_path / "run").channels["a/b/clip/boxes"]
    assert [n for n in range(20) if len(boxes[n])] == [7]


def test_an_export_inside_a_folder_is_no_sensor_and_a_nested_log_is_named(tmp_path):
    write_table(tmp_path / "imu.csv", "gx,gy,gz")
    hf.export(hf.load(tmp_path / "imu.csv"), tmp_path / "out", format="folder")
    write_mcap(made(tmp_path / "more/robot.mcap"), imu(5))
    frame = hf.load(tmp_path)
    assert list(frame.channels) == ["imu"] and "is read without more/robot.mcap." in said(frame)


def test_a_workbook_or_a_matlab_file_does_not_hide_the_recording_beside_it(tmp_path):
    for name in ("imu", "gps"):
        write_table(tmp_path / f"run/{name}.csv", "a")
    (tmp_path / "subjects.xlsx").write_bytes(b"PK")
    (tmp_path / "results.mat").write_bytes(b"MATLAB")
    frame = hf.load(tmp_path)
    assert list(frame.channels) == ["gps", "imu"]
    assert "is read without results.mat, subjects.xlsx" in said(frame)


def test_numbered_subfolders_are_episodes(tmp_path):
    for n in (1, 2):
        write_table(tmp_path / f"subject{n}/imu.csv", "gx,gy,gz", TIMES[: n + 3])
    assert hf.episodes(tmp_path) == ["subject1", "subject2"]
    assert len(hf.load(tmp_path, episode="subject2").channels["imu"]) == 5


def test_videos_beside_episodes_are_named(tmp_path):
    for n in range(2):
        np.savez(tmp_path / f"episode_{n}.npz", state=np.zeros((9, 2)))
        write_video(made(tmp_path / f"videos/episode_{n}.mp4"), range(9))
    assert "without videos/episode_0.mp4, videos/episode_1.mp4" in said(hf.load(tmp_path))


def test_device_files_join_a_folder_with_their_events_or_are_its_episodes(tmp_path):
    write_c3d(made(tmp_path / "trials/walk.c3d"), events=[((0, 0.05), "Strike")])
    write_c3d(tmp_path / "trials/run.c3d")
    assert hf.episodes(tmp_path / "trials") == ["run.c3d", "walk.c3d"]
    write_c3d(made(tmp_path / "one/walk.c3d"), events=[((0, 0.05), "Strike")])
    write_table(tmp_path / "one/imu.csv", "gx,gy,gz")
    alone, together = hf.load(tmp_path / "one/walk.c3d"), hf.load(tmp_path / "one")
    assert set(together.channels) == {"imu", *alone.channels} and len(together.channels["labels"])


@pytest.mark.parametrize(("count", "severity"), [(9, "note"), (8, "warning")])
def test_a_table_times_the_images_video_and_poses_of_its_count(tmp_path, count, severity):
    write_table(tmp_path / "odometry.csv", "frame,speed")
    write_images(tmp_path / "depth", count)
    write_video(tmp_path / "rgb.mp4", range(count))
    write_poses(tmp_path / "poses.txt", count)
    frame = hf.load(tmp_path)
    for name in ("depth", "rgb", "poses"):
        assert frame.channels[name].timestamps.tolist() == TIMES[:count].tolist()
    assert number_of(frame.channels["rgb"][5]) == 5 and "odometry" in frame.channels
    assert [f.severity for f in frame.context.findings if f.code == "listed_times"] == [
        severity
    ] * 3
    assert "one step a second" not in said(frame)


def test_a_list_with_one_more_time_serves_a_video_or_images_opened_alone(tmp_path):
    write_images(tmp_path / "cam")
    write_video(tmp_path / "clip.mp4", range(8))
    np.savetxt(tmp_path / "timestamps.txt", TIMES)
    for name in ("cam", "clip.mp4"):
        frame = hf.load(tmp_path / name)
        assert next(iter(frame.channels.values())).timestamps.tolist() == TIMES[:8].tolist()
        assert "which has one more" in said(frame)


def test_a_list_of_times_may_be_a_numpy_vector(tmp_path):
    write_images(tmp_path / "cam", 9)
    write_video(tmp_path / "world.mp4", range(9))
    np.save(tmp_path / "cam_timestamps.npy", TIMES)
    np.save(tmp_path / "world_timestamps.npy", TIMES + 1)
    channels = hf.load(tmp_path).channels
    assert {name: c.timestamps[0] for name, c in channels.items()} == {"cam": 100, "world": 101}


def test_an_equal_count_alone_does_not_move_a_video(tmp_path):
    write_video(tmp_path / "clip.mp4", range(9))
    write_table(tmp_path / "imu.csv", "gx,gy,gz")
    write_table(tmp_path / "wheel.csv", "speed", 0.1 + np.arange(9) / 30)
    write_table(tmp_path / "weather.csv", "wind", 1_700_000_000 + 3600 * np.arange(9))
    write_table(tmp_path / "short.csv", "frame", TIMES[:8])
    assert hf.load(tmp_path).channels["clip"].timestamps[0] == 0


def test_two_lists_that_disagree_are_not_guessed_between(tmp_path):
    write_images(tmp_path / "cam", 9)
    write_table(tmp_path / "a.csv", "speed")
    write_table(tmp_path / "b.csv", "speed", TIMES + 50)
    frame = hf.load(tmp_path)
    assert frame.channels["cam"].timestamps[0] == 0 and "so neither is used" in said(frame)


def test_each_video_takes_the_earliest_array_that_names_it(tmp_path):
    milliseconds = 1_700_000_000_000 + 70 * np.arange(9)
    with h5py.File(tmp_path / "trajectory.h5", "w") as file:
        file["observation/joints"] = np.zeros((9, 7))
        file["observation/timestamp/robot/read_start"] = milliseconds
        file["observation/timestamp/skip_action"] = np.zeros(9, bool)
        for serial, delay in (("111", 5), ("222", 9)):
            file[f"observation/timestamp/cameras/{serial}_received"] = milliseconds + delay + 40
            file[f"observation/timestamp/cameras/{serial}_taken"] = milliseconds + delay
            write_video(made(tmp_path / f"recordings/MP4/{serial}.mp4"), range(8))
    frame = hf.load(tmp_path)
    starts = {n: c.timestamps_ns[0] // 10**6 - milliseconds[0] for n, c in frame.channels.items()}
    assert starts == {"observation/joints": 0, "recordings/MP4/111": 5, "recordings/MP4/222": 9}
    assert hf.episodes(tmp_path) == ["trajectory.h5"]


def write_odometry(root, sequence, count):
    folder = root / "sequences" / sequence
    write_images(folder / "image_2", count)
    for n in range(count):
        points = np.float32([[10 + k, k / 7, -1, 0.5] for k in range(35)])
        points.tofile(made(folder / f"velodyne/{n:06}.bin"))
    np.savetxt(folder / "times.txt", np.arange(count) / 8)
    lenses = [f"P{n}: 700 0 3 {-350 * n} 0 700 2 0 0 0 1 0" for n in range(4)]
    (folder / "calib.txt").write_text("\n".join([*lenses, "Tr: 0 -1 0 0 0 0 -1 0 1 0 0 -0.25"]))
    write_poses(root / f"poses/{sequence}.txt", count)
    return folder


def test_kitti_odometry_has_times_calibration_and_poses(tmp_path):
    write_odometry(tmp_path, "00", 5)
    folder = write_odometry(tmp_path, "01", 6)
    assert hf.episodes(tmp_path) == ["00", "01"]
    for frame in (hf.load(tmp_path, episode="01"), hf.load(folder)):
        assert {name: c.timestamps[-1] for name, c in frame.channels.items()} == dict.fromkeys(
            ("image_2", "velodyne", "poses"), 0.625
        )
        ahead = np.array([10, 0, 0, 1])
        assert frame.transform("image_2", "velodyne") @ ahead == pytest.approx([-1, 0, 9.75, 1])
        in_world = frame.transform("world", "velodyne", "+0.5s") @ ahead
        assert in_world == pytest.approx([13.75, 0, 0, 1])
    with hf.edit(folder) as editor:
        editor.set_box(editor.add_track("image_2", "car"), 3, (1, 1, 2, 2))
        editor.add_label("+0s", "+0.25s", "start")
        editor.save()
    assert len(hf.load(tmp_path, episode="01").channels["image_2/boxes"][3]) == 1
    write_poses(tmp_path / "poses/01.txt", 3)
    assert "does not have a time for each of its poses" in said(hf.load(folder))
