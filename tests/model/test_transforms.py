"""Coordinate frames from calibration, pose channels and transform topics."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation
from support.drives import write_kitti
from support.log_files import (
    MS,
    START,
    Sent,
    by_time,
    header,
    imu,
    timestamp,
    write_bag,
    write_mcap,
    write_raw_mcap,
)

import hfcore as hf
from hfcore.model import calibration
from hfcore.readers.logs import topics

POSE = ["px", "py", "pz", "qx", "qy", "qz", "qw"]
WRITERS = {"a.mcap": write_mcap, "a.bag": write_bag}
DAY = 86_400_000


def matrix(x=0.0, y=0.0, yaw=0.0):
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, 0], [0, 0, 0, 1]])


def same(found, expected):
    return np.allclose(found, expected, rtol=0, atol=1e-9)


def refusal(frame, *arguments):
    with pytest.raises(hf.HyperframeError) as raised:
        frame.transform(*arguments)
    return raised.value


def rover(times=None, **options):
    """It drives 2 m/s along x while it turns 1 rad/s. The lidar sits 1 m ahead of its centre."""
    times = np.arange(50) / 10 if times is None else times
    turns = Rotation.from_euler("z", times[:, None]).as_quat(canonical=True)
    poses = np.column_stack([2 * times, 0 * times, 0 * times, turns])
    mounts = [{"calibration": calibration.mounting(matrix(x), "body")} for x in (0, 1)]
    channels = {
        "pose": hf.Channel(poses, times, columns=POSE, metadata=mounts[0], **options),
        "lidar": hf.Channel([np.ones((5, 3))], [0.0], kind="points", metadata=mounts[1]),
        "loose": hf.Channel([1.0], [0.0]),
    }
    return hf.Hyperframe(channels)


def test_poses_are_interpolated_and_chained_with_the_calibration():
    frame = rover()
    assert frame.frame_ids == ["body", "lidar", "pose", "world"]
    assert same(frame.transform("pose", "lidar"), matrix(1))
    for time in (0, 1.23, np.pi + 0.01, 4.9):  # The quaternion changes its sign at pi.
        world_from_lidar = matrix(2 * time, 0, time) @ matrix(1)
        assert np.allclose(frame.transform("world", "lidar", time), world_from_lidar)
        assert np.allclose(frame.transform("lidar", "world", time) @ world_from_lidar, np.eye(4))


def test_an_edge_extrapolates_by_one_period_and_no_further():
    frame = rover()
    for time in (-0.1, 5.0):
        assert same(frame.transform("world", "pose", time), matrix(2 * time, 0, time))
    for time in (-0.11, 5.01):
        error = refusal(frame, "world", "lidar", time)
        assert error.code == "no_pose" and "pose to world" in str(error)


def test_what_is_unknown_is_refused_by_name():
    frame = rover()
    assert refusal(frame, "world", "lidar").code == "time_needed"
    assert "links loose to lidar" in str(refusal(frame, "lidar", "loose"))
    assert "'radar'" in str(refusal(frame, "lidar", "radar"))
    del frame.channels["pose"]
    assert refusal(frame, "world", "lidar", 0).code == "no_link"


def test_a_dropout_is_not_bridged_but_a_few_lost_poses_are():
    frame = rover(np.delete(np.arange(100) / 10, slice(40, 70)))
    frame.channels["pose"].to_numpy()[10:13] = np.nan
    assert same(frame.transform("world", "pose", 1.1), matrix(2.2, 0, 1.1))
    assert same(frame.transform("world", "pose", 3.95), matrix(7.9, 0, 3.95))
    assert "drop out" in str(refusal(frame, "world", "pose", 5.5))


def test_positions_in_millimetres_become_metres():
    frame = rover(units={"position": "mm"})
    assert frame.transform("world", "pose", 1)[0, 3] == pytest.approx(0.002)


def test_a_clock_correction_moves_the_edge_and_views_keep_every_pose(tmp_path):
    hf.save(rover(), tmp_path / "a.hframe")
    with hf.edit(tmp_path / "a.hframe") as editor:
        assert same(editor.frame.transform("world", "pose", 1), matrix(2, 0, 1))
        editor.set_clock("pose", "250ms")
        frame = editor.frame
    views = frame, frame.select_time(0, 0.1), frame.align("lidar", channels=["loose"])
    for view in (*views, pickle.loads(pickle.dumps(frame.compact()))):
        assert same(view.transform("world", "pose", 1), matrix(1.5, 0, 0.75))


def test_oxts_counts_metres_east_and_north_of_its_first_position(tmp_path):
    frame = hf.load(write_kitti(tmp_path))
    time = f"{frame.channels['oxts'].timestamps_ns[10]}ns"
    north = np.radians(1e-4) * 6378137
    assert np.allclose(frame.transform("world", "oxts", time), matrix(0, north, 0.1), atol=1e-4)


def parts(x=0.0, yaw=0.0):
    return {"x": x}, {"z": np.sin(yaw / 2), "w": np.cos(yaw / 2)}


def link(ms, parent, child, x=0.0, yaw=0.0):
    move = dict(zip(("translation", "rotation"), parts(x, yaw), strict=True))
    return {"header": header(START + ms * MS, parent), "child_frame_id": child, "transform": move}


def tf(ms, *links, topic="/tf"):
    return Sent(topic, "tf2_msgs/TFMessage", START + (ms + 30) * MS, {"transforms": list(links)})


def odometry(ms, x):
    pose = {"pose": dict(zip(("position", "orientation"), parts(x), strict=True))}
    fields = {"header": header(START + ms * MS, "odom"), "child_frame_id": "base", "pose": pose}
    return Sent("/odom", "nav_msgs/Odometry", START + (ms + 5) * MS, fields)


def robot(*more):
    """`map` is dated a second ahead, as localisers do. Odometry disagrees with `/tf` by 1 m."""
    ticks = range(0, 3000, 100)
    return by_time(
        imu(300),
        [tf(0, link(-DAY, "base", "imu", 0.5), topic="/tf_static")],
        [tf(ms, link(ms, "/odom", "/base", ms / 1000, ms / 2000)) for ms in ticks],
        [tf(ms, link(ms + 1000, "map", "odom", ms / 100)) for ms in range(0, 3000, 10)],
        [odometry(ms, 1 + ms / 1000) for ms in ticks],
        *more,
    )


def at(ms):
    return f"{START + ms * MS}ns"


@pytest.mark.parametrize("name", WRITERS)
def test_tf_counts_by_its_header_timestamps_and_wins_over_odometry(tmp_path, name):
    frame = hf.load(WRITERS[name](tmp_path / name, robot()))
    hf.save(frame, tmp_path / "copy.hframe")
    for each in (frame, hf.load(tmp_path / "copy.hframe"), frame.select_time("+2.5s")):
        assert each.frame_ids == ["base", "imu", "map", "odom"]
        assert same(each.transform("odom", "base", at(1250)), matrix(1.25, 0, 0.625))
        expected = matrix(2.5) @ matrix(1.25, 0, 0.625) @ matrix(0.5)
        assert same(each.transform("world", "/imu", at(1250)), expected)
        assert same(each.transform("/odom", "imu"), matrix(0.5))
    assert frame.channels["/tf"].timestamps_ns[0] == START
    assert [f for f in hf.check(frame) if str(f.channel).startswith("/tf")] == []


def test_tf_is_read_only_when_a_moving_edge_is_asked_for(tmp_path, monkeypatch):
    read, reads = topics.read_transforms, []
    monkeypatch.setattr(topics, "read_transforms", lambda m: reads.append(m.name) or read(m))
    frame = hf.load(write_mcap(tmp_path / "a.mcap", robot()))
    frame.transform("base", "/imu")
    assert reads == []
    for ms in (1000, 2000):
        frame.transform("map", "base", at(ms))
    assert sorted(reads) == ["/tf", "/tf_static"]


@pytest.mark.parametrize("corrected", [["/odom"], ["/tf"], ["/odom", "/tf"]])
def test_a_correction_to_the_odometry_or_to_tf_moves_the_edge_once(tmp_path, corrected):
    with hf.edit(write_mcap(tmp_path / "a.mcap", robot())) as editor:
        editor.set_clock(corrected, "200ms")
        assert same(editor.frame.transform("odom", "base", at(1200)), matrix(1, 0, 0.5))
        map_x = editor.frame.transform("map", "odom", at(1200))[0, 3]
        assert map_x == pytest.approx(0 if "/tf" in corrected else 2)


def test_tf_is_said_to_take_the_odometrys_correction_and_not_to_need_marks(tmp_path):
    frame = hf.load(write_mcap(tmp_path / "a.mcap", robot()))
    assert "odometry take its correction" in hf.estimate_offset(frame, "/tf", "/odom").reason


def test_odometry_alone_gives_the_edge(tmp_path):
    messages = [sent for sent in robot() if sent.topic != "/tf"]
    frame = hf.load(write_mcap(tmp_path / "a.mcap", messages))
    assert same(frame.transform("world", "imu", at(1250)), matrix(2.75))


@pytest.mark.parametrize("beside_a_good_one", [False, True])
def test_transforms_on_another_clock_are_set_aside_with_a_finding(tmp_path, beside_a_good_one):
    def strays(ms):
        good = [link(ms, "base", "arm", ms)] if beside_a_good_one else []
        return tf(ms, *good, link(ms + DAY, "earth", "map", ms))

    frame = hf.load(write_bag(tmp_path / "a.bag", robot(map(strays, range(0, 3000, 5)))))
    (finding,) = [f for f in hf.check(frame) if f.channel == "/tf"]
    assert finding.code == "transforms_set_aside" and "(earth → map)" in finding.message
    assert frame.duration < 5 and "earth" not in frame.frame_ids
    assert same(frame.transform("odom", "base", at(1000)), matrix(1, 0, 0.5))


def test_transforms_on_another_clock_stay_evenly_spaced_beside_a_late_sensor(tmp_path):
    late = [replace(odometry(ms, 0), receive=START + (ms + 110) * MS) for ms in range(0, 2800, 95)]
    strays = [tf(ms, link(ms + DAY, "earth", "map", ms)) for ms in range(0, 3000, 5)]
    frame = hf.load(write_bag(tmp_path / "a.bag", by_time(imu(300), late, strays)))
    assert set(np.diff(frame.channels["/tf"].timestamps_ns)) == {5 * MS}


def test_a_transform_that_is_repeated_unchanged_is_rigid_and_one_seen_once_is_not(tmp_path):
    repeated = [tf(ms, link(ms, "base", "laser", 0.3)) for ms in (500, 600, 700)]
    once = [tf(800, link(800, "laser", "marker", 2))]
    frame = hf.load(write_bag(tmp_path / "a.bag", robot(repeated, once)))
    assert same(frame.transform("base", "laser"), matrix(0.3))
    assert same(frame.transform("base", "marker", at(800)), matrix(2.3))
    assert refusal(frame, "base", "marker", at(2000)).code == "no_pose"


def test_a_frame_may_be_handed_to_another_parent(tmp_path):
    parents = {ms: "odom" if ms < 1500 else "base" for ms in range(0, 3000, 100)}
    cup = [
        tf(ms, link(ms, parent, "cup", 1.5 * (parent == "odom"))) for ms, parent in parents.items()
    ]
    frame = hf.load(write_mcap(tmp_path / "a.mcap", robot(cup)))
    assert [frame.transform("odom", "cup", at(ms))[0, 3] for ms in (500, 2500)] == [1.5, 2.5]


def test_a_message_with_many_transforms_keeps_them_all_in_a_copy(tmp_path):
    joints = [tf(ms, *(link(ms, f"j{n}", f"j{n + 1}", ms) for n in range(70))) for ms in (0, 100)]
    hf.save(hf.load(write_mcap(tmp_path / "a.mcap", joints)), tmp_path / "a.hframe")
    assert same(hf.load(tmp_path / "a.hframe").transform("j0", "j70", at(50)), matrix(3500))


def test_foxglove_transforms_sent_once_are_static_and_the_others_move(tmp_path):
    def sent(ms, parent, child, x):
        frames = {"parent_frame_id": parent, "child_frame_id": child}
        message = {"timestamp": timestamp(START + ms * MS), "translation": {"x": x}, **frames}
        return json.dumps(message).encode()

    moving = [sent(ms, "map", "base", ms) for ms in (0, 10, 20)]
    listed = {"/tf": ("foxglove.FrameTransform", b"{}", [sent(0, "base", "lidar", 2), *moving])}
    frame = hf.load(write_raw_mcap(tmp_path / "a.mcap", "json", listed))
    assert same(frame.transform("base", "lidar"), matrix(2))
    assert same(frame.transform("world", "lidar", at(15)), matrix(17))


def test_real_odometry_equals_its_messages_at_their_own_timestamps(real):
    from rosbags.highlevel import AnyReader

    path = real / "ros/mcap-ros2-nav2/nav2_turtlebot.mcap"
    frame, count = hf.load(path), 0
    with AnyReader([path]) as log:
        for topic, _, data in log.messages([c for c in log.connections if c.topic == "/odom"]):
            message = log.deserialize(data, topic.msgtype)
            time, pose = message.header.stamp, message.pose.pose
            found = frame.transform("odom", "base_link", f"{time.sec * 10**9 + time.nanosec}ns")
            yaw = 2 * np.arctan2(pose.orientation.z, pose.orientation.w)
            count += same(found, matrix(pose.position.x, pose.position.y, yaw))
    assert count == 2639


@pytest.mark.parametrize(
    "name", ["bag1-oddities/example-bz2.bag", "mcap-ros2-auv/SO_lastbag_mcap_0.mcap"]
)
def test_real_tf_equals_its_messages_at_their_own_timestamps(real, name):
    from rosbags.highlevel import AnyReader

    frame = hf.load(real / "ros" / name)
    with AnyReader([real / "ros" / name]) as log:
        listed = list(log.messages([c for c in log.connections if c.topic == "/tf"]))
        assert len(listed) > 1000
        for topic, _, data in listed[::7]:
            (item,) = log.deserialize(data, topic.msgtype).transforms
            time, shift = item.header.stamp, item.transform.translation
            ends = item.header.frame_id, item.child_frame_id
            found = frame.transform(*ends, f"{time.sec * 10**9 + time.nanosec}ns")
            assert found[:3, 3].tolist() == [shift.x, shift.y, shift.z]


def test_real_transforms_on_the_wall_clock_are_set_aside(real):
    frame = hf.load(real / "ros/bag1-2dlidar-odom-tf/target_after.bag")
    assert [f.count for f in hf.check(frame) if f.code == "transforms_set_aside"] == [2114]
    assert frame.frame_ids == ["base_link", "odom"]


def test_real_scans_overlap_on_the_buildings(real):
    frame = hf.load(real / "datasets/kitti-raw-0005-thinned")
    lidar = frame.channels["velodyne_points"]

    def walls(row):
        points = lidar[row][:, :3]
        points = points[(points[:, 2] > 0.2) & (np.linalg.norm(points, axis=1) < 30)]
        pose = frame.transform("world", "velodyne_points", f"{lidar.timestamps_ns[row]}ns")
        return points @ pose[:3, :3].T + pose[:3, 3]

    # Left in the lidar's own frame, scans one second apart are 1.2 to 1.6 m from each other.
    for row in (0, 30, 60, 100, 140):
        assert np.median(cKDTree(walls(row)).query(walls(row + 10))[0]) < 0.35


def test_real_motion_capture_turns_as_the_gyro_says_and_holds_gravity_upright(real):
    frame = hf.load(real / "datasets/euroc-v101-flight")
    unit = frame.channels["imu0"]
    rows = np.arange(2000, 20_000, 200)
    times = unit.timestamps_ns.astype("M8[ns]")
    first, second = (
        Rotation.from_matrix([frame.transform("world", "imu0", t)[:3, :3] for t in times[rows + n]])
        for n in (0, 100)
    )
    gyro, accel = (unit.select(group).to_numpy() for group in ("gyro", "accel"))
    measured = np.array([gyro[row : row + 100].mean(axis=0) for row in rows])
    error = (first.inv() * second).as_rotvec() / 0.5 - measured
    assert error.std(axis=0).max() < 0.02 < measured.std(axis=0).min()
    gravity = first.apply([accel[row - 10 : row + 10].mean(axis=0) for row in rows]).mean(axis=0)
    assert gravity == pytest.approx([0, 0, 9.8], abs=0.25)


def test_ros_1_spelling_means_frames_even_where_a_topic_has_the_name(tmp_path):
    frame = hf.load(write_mcap(tmp_path / "a.mcap", robot()))
    assert same(frame.transform("/odom", "/base", at(1000)), matrix(1, 0, 0.5))


def drive(start_ms, speed, topic="/tf"):
    ticks = range(start_ms, start_ms + 1000, 100)
    moves = [tf(ms, link(ms, "odom", "base", speed * ms / 1000), topic=topic) for ms in ticks]
    return by_time(moves, imu(300))


def test_only_a_topic_that_is_itself_named_static_is_static(tmp_path):
    frame = hf.load(write_bag(tmp_path / "a.bag", drive(0, 1, "/static_obstacles/tf")))
    assert same(frame.transform("odom", "base", at(500)), matrix(0.5))


def test_the_halves_of_a_split_log_each_give_their_time(tmp_path):
    frame = hf.load([write_bag(tmp_path / f"{ms}.bag", drive(ms, 1)) for ms in (0, 1000)])
    for ms in (450, 950, 1450):
        assert same(frame.transform("odom", "base", at(ms)), matrix(ms / 1000))


def test_two_robots_with_the_same_frames_are_refused_and_not_mixed(tmp_path):
    frame = hf.load([write_bag(tmp_path / f"{speed}.bag", drive(0, speed)) for speed in (1, 3)])
    assert refusal(frame, "odom", "base", at(500)).code == "ambiguous"
    both = hf.load(write_bag(tmp_path / "a.bag", by_time(drive(0, 3, "/r2/tf"), drive(0, 1))))
    assert same(both.transform("odom", "base", at(500)), matrix(0.5))


def test_each_pose_channel_of_one_rig_is_where_its_own_poses_say():
    frame = rover()
    other = frame.channels["pose"].to_numpy()[:40] + np.eye(7)[1]
    metadata = frame.channels["pose"].metadata
    frame.channels["slam"] = hf.Channel(other, np.arange(40) / 10, columns=POSE, metadata=metadata)
    assert same(frame.transform("world", "slam", 1), matrix(2, 1, 1))
    assert same(frame.transform("world", "body", 1), matrix(2, 0, 1))
    assert same(frame.transform("slam", "lidar"), matrix(1))


def test_a_brief_change_of_parent_is_not_bridged(tmp_path):
    def held(ms):
        return link(ms, "base", "cup") if 1000 <= ms < 1500 else link(ms, "odom", "cup", 9)

    cup = [tf(ms, held(ms)) for ms in range(0, 3000, 100)]
    frame = hf.load(write_mcap(tmp_path / "a.mcap", robot(cup)))
    found = [frame.transform("odom", "cup", at(ms))[0, 3] for ms in (950, 1000, 1450, 1500)]
    assert found == pytest.approx([9, 1, 1.45, 9])


def test_a_node_that_stops_dating_ahead_is_no_clock_reset(tmp_path):
    stamps = {ms: ms + 5050 * (ms < 1000) for ms in range(0, 3000, 100)}
    moves = [tf(ms, link(own, "map", "odom", own)) for ms, own in stamps.items()]
    frame = hf.load(write_mcap(tmp_path / "a.mcap", by_time(moves, imu(300))))
    assert same(frame.transform("map", "odom", at(2000)), matrix(2000))


def test_transforms_follow_the_sensors_through_a_clock_reset(tmp_path):
    sensor = imu(600, capture=lambda n: START + 10 * MS * (n % 300))
    moves = [tf(ms, link(ms % 3000, "odom", "base", ms)) for ms in range(0, 6000, 500)]
    frame = hf.load(write_mcap(tmp_path / "a.mcap", by_time(sensor, moves)))
    time = f"{frame.channels['/imu'].timestamps_ns[425]}ns"
    assert same(frame.transform("odom", "base", time), matrix(4250))


def test_transforms_do_not_follow_a_reset_of_another_nodes_clock(tmp_path):
    sensor = imu(600, capture=lambda n: START + 10 * MS * (n % 300))
    moves = [tf(ms, link(ms, "odom", "base", ms)) for ms in range(0, 6000, 500)]
    frame = hf.load(write_mcap(tmp_path / "a.mcap", by_time(sensor, moves)))
    assert same(frame.transform("odom", "base", at(4250)), matrix(4250))


def test_a_slow_simulator_is_one_clock(tmp_path):
    moves = [tf(5 * ms, link(ms, "odom", "base", ms)) for ms in range(0, 20_000, 100)]
    frame = hf.load(write_mcap(tmp_path / "a.mcap", moves))
    assert hf.check(frame) == []
    assert same(frame.transform("odom", "base", at(19_050)), matrix(19_050))


def test_a_copy_of_tf_by_receive_time_beside_stamped_sensors_uses_the_headers(tmp_path):
    """That is how the first release saved it."""
    path = write_mcap(tmp_path / "a.mcap", robot())
    received = hf.load(path, clock="receive")
    assert same(received.transform("odom", "base", at(1030)), matrix(1, 0, 0.5))
    frame = hf.load(path)
    frame.channels["/tf"] = received.channels["/tf"]
    hf.save(frame, tmp_path / "a.hframe")
    copy = hf.load(tmp_path / "a.hframe")
    assert same(copy.transform("odom", "base", at(1000)), matrix(1, 0, 0.5))


def test_a_pose_topic_of_several_bodies_gives_no_transform(tmp_path):
    messages = [
        Sent(
            "/mocap", "geometry_msgs/TransformStamped", START + n * MS, link(n, "lab", "ab"[n % 2])
        )
        for n in range(20)
    ]
    frame = hf.load(write_mcap(tmp_path / "a.mcap", messages))
    assert "mixed_frames" in [finding.code for finding in hf.check(frame)]
    for name in ("a", "/mocap"):
        with pytest.raises(hf.HyperframeError):
            frame.transform("lab", name, at(5))


def test_the_last_static_transform_counts_however_many_came_before(tmp_path):
    sent = [tf(n, link(0, "base", "imu", 1 + n // 450), topic="/tf_static") for n in range(500)]
    frame = hf.load(write_mcap(tmp_path / "a.mcap", by_time(sent, imu(9))))
    assert [frame.transform("base", name)[0, 3] for name in ("imu", "/imu")] == [2, 2]
