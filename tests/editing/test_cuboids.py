"""Cuboid tracks: their commands, their interpolation, their boxes on a camera, and saving them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import curved_drive as drive
from support.curved_drive import CAR, cuboids_on, in_scan

import hfcore as hf
from hfcore.editing.cuboids import place_cuboid, resized_like, turn_heading
from hfcore.geometry import cuboid
from hfcore.model import calibration
from hfcore.storage.edits_file import EditsFile
from hfcore.storage.hframe_read import HframeFile


@pytest.fixture
def path(tmp_path):
    hf.save(drive.curved_drive(), tmp_path / "drive.hframe")
    return tmp_path / "drive.hframe"


@pytest.fixture
def ed(path):
    with hf.edit(path) as editor:
        yield editor


@pytest.fixture
def without_poses(tmp_path):
    hf.save(drive.curved_drive(poses=False), tmp_path / "bare.hframe")
    with hf.edit(tmp_path / "bare.hframe") as editor:
        yield editor


def add_car(ed, *scans, world=CAR):
    track = ed.add_track("lidar", "car")
    for scan in scans:
        ed.set_cuboid(track, scan, in_scan(scan, world))
    return track


def test_records_have_their_fields_in_order(ed):
    car = add_car(ed, 0, 10)
    channel = ed.frame.channels["lidar/cuboids"]
    assert channel.kind == "cuboids"
    assert " ".join(channel.dtype.names) == (
        "x y z length width height yaw track label origin occluded roll pitch"
    )
    assert channel[4].tolist()[0][7:] == (car, "car", "interpolated", False, 0, 0)


def test_between_keyframes_it_is_linear_in_the_world(ed):
    car = add_car(ed, 0)
    ed.set_cuboid(car, 10, in_scan(10, CAR + np.r_[2, 1, 0, 0, 0, 0, 0.4]))
    expected = in_scan(5, CAR + np.r_[1, 0.5, 0, 0, 0, 0, 0.2])
    assert_allclose(cuboids_on(ed.frame, 5), [expected], atol=1e-6)
    in_sensor_frame = (cuboids_on(ed.frame, 0) + cuboids_on(ed.frame, 10)) / 2
    assert np.abs(in_sensor_frame - expected).max() > 0.03


def test_a_clock_correction_moves_only_what_is_interpolated(ed):
    add_car(ed, 0, 10)
    ed.set_clock("pose", "100ms")
    assert_allclose(cuboids_on(ed.frame, 10), [in_scan(10)])
    ed.set_clock("pose", "60s")  # No pose reaches the scans now.
    assert_allclose(cuboids_on(ed.frame, 5), [(in_scan(0) + in_scan(10)) / 2])


def test_without_poses_it_is_linear_in_the_scan_and_yaw_goes_the_short_way(without_poses):
    car = without_poses.add_track("lidar", "car")
    without_poses.set_cuboid(car, 0, (0, 0, 0, 4, 2, 1, 3.0))
    without_poses.set_cuboid(car, 4, (4, 8, 0, 4, 2, 1, -3.0))
    turn = 2 * np.pi - 6
    assert_allclose(cuboids_on(without_poses.frame, 1), [(1, 2, 0, 4, 2, 1, 3 + turn / 4)])
    assert_allclose(cuboids_on(without_poses.frame, 3)[0, 6], -3 - turn / 4)


@pytest.mark.parametrize(
    "wrong",
    [(1, 2, 3), (0, 0, 0, 4, 0, 1, 0), (0, 0, np.nan, 4, 2, 1, 0), (0, 0, 0, 4, 2, 1, 0, 0)],
)
def test_a_bad_cuboid_is_refused_and_changes_nothing(ed, wrong):
    car = add_car(ed, 0)
    before = ed.frame.context.edits
    with pytest.raises(hf.HyperframeError, match="A cuboid is"):
        ed.set_cuboid(car, 1, wrong)
    assert ed.frame.context.edits is before


def test_commands_name_what_is_wrong(ed):
    car, box, empty = add_car(ed, 0), ed.add_track("camera", "car"), ed.add_track("lidar", "car")
    for words, call in {
        "holds boxes, not cuboids": lambda: ed.set_cuboid(box, 0, CAR),
        "holds cuboids, not boxes": lambda: ed.set_box(car, 0, (1, 1, 1, 1)),
        "samples 0 to 10": lambda: ed.set_cuboid(car, 11, CAR),
        "no cuboid yet": lambda: ed.fit_cuboid(empty, 0),
        "not a camera": lambda: ed.project_track(car, "pose"),
    }.items():
        with pytest.raises(hf.HyperframeError, match=words):
            call()


def test_roll_and_pitch_outlast_edits(ed):
    car = ed.add_track("lidar", "car")
    ed.set_cuboid(car, 0, (*in_scan(0), 0.02, -0.03))
    ed.set_cuboid(car, 0, in_scan(0))
    ed.set_cuboid(car, 6, in_scan(6))
    ed.fit_cuboid(car, 3)
    ed.fill_track(car, forward=True)
    ed.set_parked(car)
    for records in ed.frame.channels["lidar/cuboids"]:
        assert_allclose(records[["roll", "pitch"]].tolist(), [(0.02, -0.03)])


def test_a_track_keeps_one_size_unless_it_is_told_not_to(ed):
    car = add_car(ed, 0, 5)
    ed.set_cuboid(car, 10, in_scan(10) + np.r_[0, 0, 0, 1, 0, 0, 0])
    assert_allclose(cuboids_on(ed.frame, 0), [in_scan(0) + np.r_[0, 0, 0, 1, 0, 0, 0]])
    ed.set_one_size(car, False)
    ed.set_cuboid(car, 0, in_scan(0))
    assert_allclose([cuboids_on(ed.frame, scan)[0, 3] for scan in (0, 10)], [4.2, 5.2])
    ed.set_one_size(car, sample=10)
    assert_allclose(cuboids_on(ed.frame, 0)[0, 3], 5.2)


def test_a_face_that_is_dragged_moves_on_every_keyframe(ed):
    car = add_car(ed, 0, 10)
    longer = CAR + np.r_[0.5 * np.cos(CAR[6]), 0.5 * np.sin(CAR[6]), 0, 1, 0, 0, 0]
    place_cuboid(ed.history, car, 0, in_scan(0, longer), keep_faces=True)
    assert_allclose(cuboids_on(ed.frame, 10), [in_scan(10, longer)], atol=1e-6)


def test_a_parked_track_is_one_place_in_the_world(ed):
    car = add_car(ed, 0)
    ed.set_cuboid(car, 10, in_scan(10) + np.r_[1, 0, 0, 0, 0, 0, 0])
    ed.set_parked(car)
    assert_allclose(cuboids_on(ed.frame, 10), [in_scan(10)], atol=1e-6)
    elsewhere = CAR + np.r_[1, -2, 0, 0, 0, 0, 0.5]
    ed.set_cuboid(car, 4, in_scan(4, elsewhere))
    for scan in (0, 7, 10):
        assert_allclose(cuboids_on(ed.frame, scan), [in_scan(scan, elsewhere)], atol=1e-6)
    ed.set_parked(car, False)
    ed.set_cuboid(car, 4, in_scan(4))
    assert_allclose(cuboids_on(ed.frame, 0), [in_scan(0, elsewhere)], atol=1e-6)


def test_without_poses_a_parked_track_follows_lidar_odometry(without_poses):
    ed = without_poses
    car = add_car(ed, 0)
    ed.set_cuboid(car, 6, in_scan(0))
    ed.set_parked(car)
    assert_allclose(cuboids_on(ed.frame, 3), [in_scan(3)], atol=0.1)
    elsewhere = CAR + np.r_[1, -2, 0, 0, 0, 0, 0.5]
    ed.set_cuboid(car, 3, in_scan(3, elsewhere))
    assert_allclose(cuboids_on(ed.frame, 6), [in_scan(6, elsewhere)], atol=0.1)


def test_turning_the_heading_moves_no_corner(ed):
    car = ed.add_track("lidar", "car")
    old = np.array([*in_scan(0), 0.1, -0.2])
    ed.set_cuboid(car, 0, old)
    turn_heading(ed.history, car)
    new = ed.frame.context.edits.tracks[car].keys["geometry"][0]
    assert new[3] == old[4] and new[6] == pytest.approx(old[6] + np.pi / 2, abs=0.05)
    assert_allclose(*(np.sort(cuboid.corners(each), axis=0) for each in (old, new)), atol=1e-9)


def test_a_redrawn_cuboid_takes_the_tracks_size_and_keeps_its_near_faces():
    drawn = np.array([10, 5, -1, 2, 3, 1, np.pi / 2, 0, 0])
    result = resized_like(drawn, np.array([0, 0, 0, 5, 2.5, 2, 0.1, 0, 0]))
    assert_allclose(result, [11, 5.25, -0.5, 5, 2.5, 2, 0, 0, 0], atol=1e-9)


def test_split_merge_outside_and_occluded(ed):
    car = add_car(ed, 0, 10)
    later = ed.split_track(car, 6)
    assert ed.frame.channels["lidar/cuboids"][6]["track"].tolist() == [later]
    assert_allclose(cuboids_on(ed.frame, 5), [in_scan(5)], atol=1e-6)
    ed.set_cuboid(later, 8, in_scan(8) + np.r_[0, 0, 0, 1, 0, 0, 0])
    ed.merge_tracks(car, later)
    assert_allclose(cuboids_on(ed.frame, 8), [in_scan(8)], atol=1e-6)
    ed.set_outside(car, 2)
    ed.set_occluded(car, 8)
    records = list(ed.frame.channels["lidar/cuboids"])
    assert [len(each) for each in records] == [1, 1, 0, 0, 0, 1, 1, 1, 1, 1, 1]
    assert [records[scan]["occluded"][0] for scan in (7, 8, 9, 10)] == [False, True, True, False]


def test_all_tracks_are_filled_in_one_step(ed):
    car, box = add_car(ed, 5), ed.add_track("camera", "empty")
    fills = ed.fill_tracks(forward=True, backward=True)
    assert list(fills) == [car] and box not in fills and fills[car].tracked == 10
    assert_allclose(cuboids_on(ed.frame, 0), [in_scan(0)], atol=0.1)
    ed.fill_track(car)  # What lies beyond the keyframes stays.
    assert len(cuboids_on(ed.frame, 0)) == len(cuboids_on(ed.frame, 10)) == 1
    ed.undo()
    ed.undo()
    assert len(cuboids_on(ed.frame, 0)) == 0


def test_a_reviewed_scan_has_a_channel_of_cuboids(ed):
    ed.mark_reviewed("lidar", 0, 0.5)
    assert "lidar/cuboids" in ed.frame.channels and "lidar/boxes" not in ed.frame.channels


def test_they_are_saved_as_version_2_and_recovered_after_a_crash(path):
    with hf.edit(path) as ed:
        car = add_car(ed, 0, 10)
        ed.set_parked(car)
        ed.save()
    with pytest.raises(KeyError), hf.edit(path) as ed:
        ed.set_cuboid(car, 3, in_scan(3) + np.r_[0, 0, 1, 0, 0, 0, 0])
        raise KeyError
    with hf.edit(path) as ed:
        assert_allclose(cuboids_on(ed.frame, 7), [in_scan(7)], atol=1e-6)
        ed.recover()
        assert cuboids_on(ed.frame, 7)[0, 2] == pytest.approx(in_scan(7)[2] + 1)
        hf.save(ed.frame, path.with_name("copy.hframe"))
    copy = path.with_name("copy.hframe")
    assert EditsFile.parse(HframeFile(copy).edits(), copy).version == 2


@pytest.mark.parametrize("suffix", [".hframe", ".h5", ".zarr"])
def test_a_copy_without_the_poses_has_the_same_cuboids(ed, tmp_path, suffix):
    add_car(ed, 0, 10)
    frame = ed.frame.select_time(0.25, 0.85)
    del frame.channels["pose"]
    hf.save(frame, tmp_path / f"copy{suffix}")
    assert_allclose(cuboids_on(hf.load(tmp_path / f"copy{suffix}"), 2), [in_scan(5)], atol=1e-6)


def test_a_frame_with_cuboids_can_be_pickled(ed):
    add_car(ed, 0, 10)
    frame = ed.frame.compact()
    assert len(cuboids_on(frame, 4))
    assert_allclose(cuboids_on(pickle.loads(pickle.dumps(frame)), 5), [in_scan(5)], atol=1e-6)


def box_around(pixels):
    low, high = (
        np.clip(end, 0, (drive.WIDTH, drive.HEIGHT)) for end in (pixels.min(0), pixels.max(0))
    )
    return [*low, *(high - low)]


def boxes_on(frame, image):
    return [record[:4] for record in frame.channels["camera/boxes"][image].tolist()]


@pytest.mark.parametrize(("editor", "tolerance"), [("ed", 0.02), ("without_poses", 0.2)])
def test_boxes_are_those_of_a_moving_object_at_each_images_time(request, editor, tolerance):
    ed = request.getfixturevalue(editor)
    velocity = np.array([3, -6, 0, 0, 0, 0, 0])
    car = ed.add_track("lidar", "car")
    for scan in range(11):
        ed.set_cuboid(car, scan, in_scan(scan, CAR + velocity * scan / 10))
    ed.project_track(car, "camera")
    for image in range(11):
        time = image / 10 + drive.IMAGE_LAG
        expected = box_around(drive.corner_pixels(time, CAR + velocity * time))
        assert_allclose(boxes_on(ed.frame, image), [expected], atol=tolerance)


def test_boxes_are_clipped_and_end_where_the_object_leaves_the_image(ed):
    near = np.array([8, -4.5, 0.75, 2, 1.5, 1.5, 0])
    car = add_car(ed, 0, 10, world=near)
    ed.set_attribute(car, "door", "open")
    number = ed.project_track(car, "camera")
    shown = [boxes_on(ed.frame, image) for image in range(11)]
    assert shown[10] == [] and ed.frame.context.edits.tracks[number].attributes == {"door": "open"}
    assert_allclose(shown[3], [box_around(drive.corner_pixels(0.34, near))], atol=0.02)
    assert shown[3][0][0] + shown[3][0][2] == pytest.approx(drive.WIDTH, abs=0.02)


def test_a_cuboid_behind_the_camera_has_no_box_and_one_beside_it_a_partial_one(ed):
    behind = add_car(ed, 0, world=np.array([-8, 0, 0.75, 4, 2, 1.5, 0]))
    with pytest.raises(hf.HyperframeError, match="on no image of camera"):
        ed.project_track(behind, "camera")
    ed.project_track(add_car(ed, 0, world=np.array([1, 3, 1.5, 12, 2, 1, 0])), "camera")
    ((x, y, w, h),) = boxes_on(ed.frame, 0)
    assert x == 0 and 90 < w < 130 and 60 < h < 100 and y > 0


def test_projecting_again_updates_the_boxes_and_keeps_those_that_were_drawn(ed):
    car = add_car(ed, 0, 10)
    ed.set_outside(car, 4)
    ed.set_cuboid(car, 7, in_scan(7))
    boxes = ed.project_track(car, "camera")
    assert [len(boxes_on(ed.frame, image)) for image in range(11)] == [1] * 4 + [0] * 3 + [1] * 4
    ed.set_box(boxes, 2, (1, 2, 3, 4))
    ed.set_outside(car, 4, False)
    assert ed.project_track(car, "camera") == boxes
    assert boxes_on(ed.frame, 2) == [(1, 2, 3, 4)] and len(boxes_on(ed.frame, 5)) == 1
    ed.remove_track(car)
    assert ed.frame.context.edits.tracks[boxes].projected_from is None


def test_projecting_a_merged_track_replaces_the_boxes_of_both_parts(ed):
    first, second = add_car(ed, 0, 3), add_car(ed, 6, 10)
    boxes = ed.project_track(first, "camera")
    ed.set_box(ed.project_track(second, "camera"), 8, (1, 2, 3, 4))
    ed.merge_tracks(first, second)
    assert ed.project_track(first, "camera") == boxes
    assert [len(boxes_on(ed.frame, image)) for image in range(11)] == [1] * 11
    assert boxes_on(ed.frame, 8) == [(1, 2, 3, 4)]


def test_a_camera_without_calibration_is_refused(ed):
    car = add_car(ed, 0)
    ed.remove_metadata([calibration.KEY, "rig_from_sensor"], "camera")
    with pytest.raises(hf.HyperframeError, match="links lidar to camera"):
        ed.project_track(car, "camera")
    ed.remove_metadata(calibration.KEY, "camera")
    with pytest.raises(hf.HyperframeError, match="no camera intrinsics"):
        ed.project_track(car, "camera")


def test_iou():
    first = np.array([5e5, 4e6, 0, 4, 2, 2, 0.7, 0, 0])
    assert cuboid.iou(first, cuboid.shifted(first, np.array([1, 0, 1]))) == pytest.approx(
        6 / 26, abs=1e-5
    )
    assert cuboid.iou(first, cuboid.turned(first, np.pi / 2)) == pytest.approx(1 / 3, abs=1e-5)
    assert cuboid.iou(first, cuboid.shifted(first, np.array([0, 3, 0]))) == 0
