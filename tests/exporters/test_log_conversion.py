"""Recordings that are no logs, exported as standard ROS messages."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.drives import write_euroc, write_kitti, write_tum
from support.labelled_datasets import kitti_object, nuscenes
from support.log_files import MS, START, bag_messages, imu, mcap_messages, stamp_ns, write_bag
from support.small_recordings import START_NS, at, demos, drive, encoded, saved, stamped

import hfcore as hf
from hfcore.sync.overlay import project

OUTPUTS = [("out.mcap", None), ("out.bag", None), ("out", "rosbag2")]


def by_topic(path):
    found = {}
    for topic, ns, message in bag_messages(path, decode=True):
        found.setdefault(topic, []).append((ns, message))
    return found


def assert_same_overlay_and_transforms(frame, copy, camera, lidar, rows):
    image_topic = f"/{camera}/image_raw/compressed"
    for name, topic in ((camera, image_topic), (lidar, f"/{lidar}")):
        assert (
            copy.channels[topic].timestamps_ns.tolist()
            == frame.channels[name].timestamps_ns.tolist()
        )
        np.testing.assert_array_equal(
            copy.channels[topic][rows[-1]], frame.channels[name][rows[-1]]
        )
    assert set(copy.frame_ids) == {*frame.frame_ids, "/oxts/pose"}
    for row in rows:
        size = frame.channels[camera][row].shape[1::-1]
        theirs = project(frame, camera, row, lidar, row, size)
        ours = project(copy, image_topic, row, f"/{lidar}", row, size)
        assert len(theirs.pixels) > 10
        np.testing.assert_allclose(ours.pixels, theirs.pixels, atol=0.01)
        moment = f"{frame.channels[lidar].timestamps_ns[row]}ns"
        for source in frame.frame_ids:
            wanted = frame.transform(camera, source, moment)
            np.testing.assert_allclose(copy.transform(camera, source, moment), wanted, atol=1e-4)


@pytest.mark.parametrize(("name", "kind"), OUTPUTS)
def test_kitti_keeps_its_overlay_and_transforms(tmp_path, name, kind):
    frame = hf.load(write_kitti(tmp_path / "kitti", 4))
    out = hf.export(frame, tmp_path / name, kind).path
    assert_same_overlay_and_transforms(frame, hf.load(out), "image_02", "velodyne_points", [0, 2])
    topics = by_topic(out)
    sent = [t for name in ("/tf", "/tf_static") for t in topics[name][0][1].transforms]
    children = [transform.child_frame_id for transform in sent]
    assert sorted(children) == sorted(set(frame.frame_ids) - {"world"}), "one parent each"
    assert topics["/oxts/fix"][0][1].latitude == frame.channels["oxts"][0][0]


@pytest.mark.parametrize("as_view", [False, True])
def test_a_cut_does_not_move_the_world(tmp_path, as_view):
    frame = hf.load(write_kitti(tmp_path / "kitti", 6))
    cut, settings = (frame.select_time("+250ms"), {}) if as_view else (frame, {"start": "+250ms"})
    copy = hf.load(hf.export(cut, tmp_path / "out.mcap", **settings).path)
    moment = f"{frame.channels['oxts'].timestamps_ns[4]}ns"
    wanted = frame.transform("world", "oxts", moment)
    assert np.abs(wanted[:3, 3]).max() > 0.1 and len(copy.channels["/tf"]) == 3
    for source in ("oxts", "/oxts/pose"):
        np.testing.assert_allclose(copy.transform("world", source, moment), wanted, atol=1e-6)


def test_a_calibration_for_each_sample_becomes_moving_transforms(tmp_path):
    frame = hf.load(kitti_object(tmp_path / "kitti"))
    copy = hf.load(hf.export(frame, tmp_path / "out.mcap").path)
    for time in frame.channels["velodyne"].timestamps.tolist():
        wanted = frame.transform("image_2", "velodyne", time)
        np.testing.assert_allclose(copy.transform("image_2", "velodyne", time), wanted, atol=1e-5)


def test_euroc_keeps_its_rates_and_its_lens(tmp_path):
    frame = hf.load(write_euroc(tmp_path / "euroc"))
    copy = hf.load(hf.export(frame, tmp_path / "out.bag").path)
    np.testing.assert_array_equal(copy.channels["/imu0"].to_numpy()[:, :6], frame.channels["imu0"])
    assert "orientation" not in copy.channels["/imu0"].groups
    theirs = frame.channels["cam0"].metadata["calibration"]
    ours = copy.channels["/cam0/image_raw/compressed"].metadata["calibration"]
    assert (ours["intrinsics"], ours["distortion"][:4]) == (
        theirs["intrinsics"],
        theirs["distortion"],
    )


def test_depth_goes_out_in_metres(tmp_path):
    frame = hf.load(write_tum(tmp_path / "tum"))
    depth = frame.channels["depth"]
    copy = hf.load(hf.export(frame, tmp_path / "out.mcap").path).channels["/depth/image_raw"]
    np.testing.assert_allclose(copy[0], depth[0] * depth.metadata["depth_scale"], rtol=1e-6)


def test_every_kind_of_value_gets_a_standard_message(tmp_path):
    times = np.arange(3) * MS
    columns = [*(f"gyro_{a}" for a in "xyz"), *(f"accel_{a}" for a in "xyz"), "temp"]
    channels = {
        "3 IMU (left)": stamped(
            np.full((3, 7), 180.0), times, columns=columns, units=["deg/s"] * 3 + ["g"] * 3 + ["C"]
        ),
        "grid": stamped(np.arange(12.0).reshape(3, 2, 2), times),
        "counter": stamped(np.full(3, 2**60 + 1), times),
        "note": stamped(["ä", "b", "c"], times),
        "camera": stamped([encoded(0), b"\x89PNG broken", encoded(2)], times),
    }
    done = hf.export(hf.Hyperframe(channels), tmp_path / "out.mcap")
    topics = by_topic(done.path)
    first = {topic: messages[0][1] for topic, messages in topics.items()}
    assert first["/_3_IMU_left/imu"].angular_velocity.x == pytest.approx(np.pi)
    assert first["/_3_IMU_left/imu"].linear_acceleration.z == pytest.approx(180 * 9.80665)
    assert (first["/_3_IMU_left/values"].name, *first["/_3_IMU_left/values"].position) == (
        ["temp"],
        180,
    )
    assert [axis.size for axis in first["/grid"].layout.dim] == [2, 2]
    assert (first["/counter"].data[0], first["/note"].data) == (2**60 + 1, "ä")
    assert len(topics["/camera/image_raw/compressed"]) == 2
    assert "Left out 1 sample of camera that cannot be read" in str(done)


def test_times_before_zero_are_moved_together(tmp_path):
    frame = hf.Hyperframe(
        {n: hf.Channel(np.ones(3), [t, 1, 2]) for n, t in (("a", -0.04), ("b", 0))}
    )
    done = hf.export(frame, tmp_path / "out.mcap")
    assert "moved 1 s later" in str(done)
    assert [c.timestamps[0] for c in hf.load(done.path).channels.values()] == [0.96, 1]
    far = hf.Hyperframe({"a": hf.Channel(np.ones(2), [3e9, 3e9 + 1])})
    with pytest.raises(hf.HyperframeError, match="1970 to 2038"):
        hf.export(far, tmp_path / "far.mcap")


def test_episodes_follow_one_another(tmp_path):
    copy = hf.load(hf.export(demos(tmp_path), tmp_path / "out.mcap").path)
    assert list(copy.channels["/episode"]) == ["demo_0", "demo_1", "demo_2"]
    assert copy.channels["/episode"].timestamps.tolist() == [0, 1, 2]
    assert copy.channels["/actions"].to_numpy()[:, 0].tolist() == [0] * 6 + [1] * 8 + [2] * 10


def test_a_table_beside_a_bag_joins_it_as_ros1_messages(tmp_path):
    bag = write_bag(tmp_path / "in.bag", imu(20))
    (table := tmp_path / "speed.csv").write_text(f"time_ns,v\n{START},1\n{START + 50 * MS},2\n")
    out = hf.export([bag, table], tmp_path / "out.bag").path
    assert [m for m in bag_messages(out) if m[0] == "/imu"] == bag_messages(bag)
    assert [message.position[0] for _, message in by_topic(out)["/speed"]] == [1, 2]


@pytest.mark.parametrize("name", ["out.mcap", "out.bag"])
def test_boxes_and_labels_become_topics_on_request(tmp_path, name):
    with hf.edit(path := saved(tmp_path, drive(5))) as editor:
        editor.set_box(track := editor.add_track("camera", "car"), 1, (2, 3, 10, 20))
        editor.add_label(at(1), at(3), "walk", tier="gait")
        editor.add_label(at(2), at(4), "limp", tier="gait")
        editor.save()
    plain = hf.export(path, tmp_path / "plain.mcap")
    assert "pass --annotations" in str(plain) and "/camera/boxes" not in by_topic(plain.path)
    # Once from the recording, and once more from a log whose topic has the boxes.
    with hf.edit(log := hf.export(path, tmp_path / f"log-{name}").path) as editor:
        editor.set_box(editor.add_track("/camera/image_raw/compressed", "car"), 1, (2, 3, 10, 20))
        editor.save()
    sources = {"/camera/boxes": path, "/camera/image_raw/compressed/boxes": log}
    for topic, source in sources.items():
        topics = by_topic(hf.export(source, tmp_path / name, annotations=True, overwrite=True).path)
        assert [len(message.points) for _, message in topics[topic]][:2] == [0, 1]
        ns, drawn = topics[topic][1]
        assert ns == stamp_ns(drawn.points[0].timestamp) == START_NS + 100 * MS
        assert [(p.x, p.y) for p in drawn.points[0].points] == [(2, 3), (12, 3), (12, 23), (2, 23)]
        assert drawn.texts[0].text == f"car {track}"
        if source == path:
            said = [(ns - START_NS, message.data) for ns, message in topics["/labels/gait"]]
            texts = ["walk", "limp, walk", "limp", ""]
            assert said == [((n + 1) * 100 * MS, text) for n, text in enumerate(texts)]


def test_cuboids_become_markers_in_the_lidars_frame(tmp_path):
    frame = hf.load(nuscenes(tmp_path / "nuscenes"))
    topics = by_topic(hf.export(frame, tmp_path / "out.mcap", annotations=True).path)
    wanted = frame.channels["LIDAR_TOP/cuboids"][0][0]
    clear, cube, *_ = topics["/LIDAR_TOP/cuboids"][0][1].markers
    assert (clear.action, cube.type, cube.ns) == (clear.DELETEALL, cube.CUBE, wanted["label"])
    assert cube.header == topics["/LIDAR_TOP"][0][1].header
    assert (cube.pose.position.x, cube.scale.x) == (wanted["x"], wanted["length"])
    turn = cube.pose.orientation
    angles = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_euler("xyz")
    assert angles == pytest.approx(wanted[["roll", "pitch", "yaw"]].tolist())


def test_a_log_that_went_through_our_layout_gets_its_frames_back(tmp_path):
    frame = hf.load(write_kitti(tmp_path / "kitti", 4))
    hf.save(hf.load(hf.export(frame, tmp_path / "first.mcap").path), tmp_path / "ours.hframe")
    out = hf.export(tmp_path / "ours.hframe", tmp_path / "out.mcap").path
    moment = f"{frame.channels['oxts'].timestamps_ns[2]}ns"
    wanted = frame.transform("world", "image_02", moment)
    np.testing.assert_allclose(
        hf.load(out).transform("world", "image_02", moment), wanted, atol=1e-4
    )
    assert sum(topic.endswith("camera_info") for topic in {m[0] for m in mcap_messages(out)}) == 1


def test_real_kitti_keeps_its_overlay_and_transforms(real, tmp_path):
    frame = hf.load(real / "datasets/kitti-raw-0048")
    copy = hf.load(hf.export(frame, tmp_path / "out.mcap").path)
    assert_same_overlay_and_transforms(frame, copy, "image_02", "velodyne_points", [0, 10, 21])
