"""What the scene holds: where its points are, their colours, and the list of frames."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import curved_drive as drive

import hfcore as hf
from hfcore.editing.workspace import Workspace
from hfcore.geometry.lens import Lens
from hfcore.geometry.rigid import rigid_matrix
from hfcore.model import calibration
from hfcore.scene import colouring, content
from hfcore.scene.content import SceneBuilder, SceneRequest
from hfcore.scene.depth import rays_through
from hfcore.scene.frame_list import list_frames
from hfcore.scene.object_points import PointGatherer
from hfcore.scene.scans import Clipping
from hfcore.timing.matching import closest


def scene_of(frame, row=10, lead="lidar", builder=None, **options):
    time_ns = int(frame.channels[lead].timestamps_ns[row])
    rows = {name: closest(c.timestamps_ns, time_ns) for name, c in frame.channels.items()}
    return (builder or SceneBuilder()).build(frame, SceneRequest(lead, rows, **options))


def wall_thickness(scene):
    """Of the wall ahead, whose points have an intensity of 0.5."""
    wall = np.hstack([scan.xyz[:, scan.points[:, 3] == 0.5] for scan in scene.scans])
    return np.sqrt(np.linalg.eigvalsh(np.cov(wall))[0].clip(0))


def test_a_clock_error_smears_the_walls_and_its_correction_sharpens_them():
    frame = drive.curved_drive()
    # On a steady arc a delay would change nothing, so the poses here run on a slow clock.
    _, editor = Workspace.of(frame)
    builder = SceneBuilder()
    sharp = scene_of(editor.frame, scans=10, builder=builder)
    assert len(sharp.scans) == 10 and wall_thickness(sharp) < 1e-3 and sharp.notes == []
    editor.set_clock("pose", drift_ppm=50_000)
    assert wall_thickness(scene_of(editor.frame, scans=10, builder=builder)) > 0.05
    editor.undo()
    assert wall_thickness(scene_of(editor.frame, scans=10, builder=builder)) < 1e-3


def test_without_poses_scans_accumulate_by_lidar_odometry():
    scene = scene_of(drive.curved_drive(poses=False), scans=5)
    assert len(scene.scans) == 5 and wall_thickness(scene) < 0.03
    assert scene.notes == ["by lidar odometry"] and not scene.moves


def test_scans_that_do_not_match_are_not_accumulated():
    clouds = [np.zeros((5, 3), "f4")] * 3
    frame = hf.Hyperframe({"lidar": hf.Channel(clouds, sample_rate=10, kind="points")})
    scene = scene_of(frame, 2, scans=3)
    assert len(scene.scans) == 1 and "no ego-motion" in scene.notes[0]


def test_a_view_that_does_not_follow_stays_where_it_was():
    frame, builder = drive.curved_drive(), SceneBuilder()
    scene_of(frame, 0, builder=builder)
    still = scene_of(frame, 10, builder=builder, follow=False).scans[0]
    assert_allclose(still.xyz[0, still.points[:, 3] == 0.5], drive.WALL_X, atol=1e-4)
    following = scene_of(frame, 10, builder=builder).scans[0]
    assert_allclose(following.xyz.T, following.points[:, :3], atol=1e-4)


def test_beyond_the_poses_the_scan_is_shown_on_the_rig_with_a_note():
    _, editor = Workspace.of(drive.curved_drive())
    editor.set_clock("pose", "60s")
    scene = scene_of(editor.frame)
    assert scene.notes == ["no pose in world at this time"] and len(scene.scans) == 1


def test_clipping_and_thinning(monkeypatch):
    frame = drive.curved_drive()
    (scan,) = scene_of(frame, clipping=Clipping(lowest_m=-1.6, farthest_m=15)).scans
    points = frame.channels["lidar"][10]
    wanted = (points[:, 2] >= -1.6) & (np.linalg.norm(points[:, :3], axis=1) <= 15)
    assert 0 < wanted.sum() < len(points) and np.array_equal(scan.kept, np.flatnonzero(wanted))
    monkeypatch.setattr(content, "MOST_POINTS", 30_000)
    scene = scene_of(frame, scans=10)
    assert scene.notes == ["1 in 3 points of earlier scans"]
    assert len(scene.scans[0].points) == len(points) > 2 * len(scene.scans[1].points)


def with_channel(frame, name, data, rig_from_sensor, lens=(), **options):
    mount = calibration.mounting(rig_from_sensor) if rig_from_sensor is not None else {}
    metadata = {calibration.KEY: mount | dict(lens)} | options.pop("metadata", {})
    frame.channels[name] = hf.Channel([data] * 11, np.arange(11) / 10, metadata=metadata, **options)
    return frame


def test_other_clouds_are_placed_by_their_calibration_and_unlinked_ones_are_named():
    point = np.array([[1, 0, 0]], "f4")
    backwards = rigid_matrix([0, 0, 1, 0], (-1, 0, 0.2))
    frame = with_channel(drive.curved_drive(), "rear", point, backwards, kind="points")
    frame = with_channel(frame, "loose", point, None, kind="points")
    scene = scene_of(frame, layers={"loose": True})
    assert scene.layers == {"lidar": True, "rear": True}
    assert_allclose(scene.current("rear").xyz.T, [(-2, 0, -1.5)], atol=1e-5)
    assert scene.notes == ["no transform links loose to lidar"]
    assert scene_of(frame, layers={"rear": False}).current("rear") is None


@pytest.mark.parametrize("lead", ["lidar", "depth"])
def test_a_depth_image_becomes_points_that_stand_upright(lead):
    image = np.zeros((20, 40), np.uint16)
    image[0, 30] = 2000
    lens = calibration.lens((20, 20, 20, 10), (40, 20))
    options = {"kind": "image", "metadata": {"depth_scale": 0.001}}
    if lead == "lidar":
        frame = with_channel(
            drive.curved_drive(), "depth", image, drive.RIG_FROM_CAMERA, lens, **options
        )
        assert scene_of(frame).current("depth") is None
        expected = (2.5, -1, 0.8)
    else:
        frame = with_channel(hf.Hyperframe(), "depth", image, None, lens, **options)
        expected = (2, -1, 1)
    scene = scene_of(frame, lead=lead, layers={"depth": True})
    assert_allclose(scene.current("depth").xyz.T, [expected], atol=1e-5)


@pytest.mark.parametrize("fisheye", [False, True])
def test_rays_undo_a_lens(fisheye):
    lens = Lens((100, 110, 64, 48), (128, 96), (-0.1, 0.02, 0.001, 0.002, 0, 0, 0, 0), fisheye)
    points = np.array([[0.3, -0.2, 1], [-0.4, 0.1, 1]])
    assert_allclose(rays_through(lens, lens.project(points)[0] + 0.5, (128, 96)), points, atol=1e-4)


def test_points_in_a_maps_coordinates_keep_their_precision():
    points = np.array([[500_000.001, 4_000_000, 0], [500_000.002, 4_000_000, 0]])
    frame = hf.Hyperframe({"lidar": hf.Channel([points], [0], kind="points")})
    assert np.ptp(scene_of(frame, 0).scans[0].xyz[0]) == pytest.approx(0.001, abs=1e-6)


def test_points_take_the_colour_that_a_camera_sees():
    frame = drive.curved_drive()
    scene = scene_of(frame, 0)
    (scan,) = scene.scans
    colours = colouring.camera_colours(frame, scan, scene.cameras)
    x, y = scan.points[:, :2].T
    assert (colours[(x > 20) & (y > 1)] == (255, 0, 0)).all()
    assert (colours[(x > 20) & (y < -1)] == (0, 0, 255)).all()
    assert np.ptp(colours[x < 0]) == 0
    assert colouring.colourings([frame.channels["lidar"]], scene.cameras) == [
        *("height", "range", "intensity", "sensor", "scan age", "camera")
    ]


def test_frusta_axes_and_the_trajectory():
    scene = scene_of(drive.curved_drive(), all_axes=True)
    (frustum,), (path,) = scene.frusta, scene.paths
    assert_allclose(frustum.pose, drive.world_from_rig(1) @ drive.RIG_FROM_CAMERA, atol=1e-9)
    assert_allclose(frustum.corner_rays[2], (1, 0.5, 1), atol=0.01)
    assert set(scene.axes) == {"world", "pose", "rig", "camera", "lidar"} == set(scene.frame_ids)
    assert_allclose(path.positions[120], drive.world_from_rig(1)[:3, 3], atol=1e-9)


def test_a_trajectory_is_broken_where_its_poses_drop_out():
    frame = drive.curved_drive(scans=30)
    frame.channels["pose"] = frame.channels["pose"]._take(np.r_[0:130, 300:340])
    assert np.flatnonzero(np.isnan(scene_of(frame).paths[0].positions[:, 0])).tolist() == [130]


def test_the_frames_are_listed_under_their_parents():
    listed = [(f.frame_id, f.parent, f.joint) for f in list_frames(drive.curved_drive())]
    assert listed == [
        ("world", None, ""),
        ("pose", "world", "moving · 100 Hz"),
        ("rig", "pose", "static"),
        ("camera", "rig", "static"),
        ("lidar", "rig", "static"),
    ]


def test_an_objects_points_are_gathered_in_its_own_frame_and_read_once():
    _, editor = Workspace.of(drive.curved_drive())
    car = editor.add_track("lidar", "car")
    for scan in (0, 10):
        editor.set_cuboid(car, scan, drive.in_scan(scan))
    tracks = editor.frame.channels["lidar/cuboids"].samples
    resolved, gatherer = tracks.resolved(tracks.tracks[0]), PointGatherer()
    points = gatherer.gather(editor.frame.channels["lidar"], resolved)
    body = points[points[:, 2] > -0.7]
    assert len(body) == 11 * 1250
    assert_allclose(np.abs(body).max(axis=0), drive.CAR[3:6] / 2, atol=1e-3)
    keys = resolved.keys.copy()
    keys["geometry"][:, 2] += 0.1
    raised = gatherer.gather([None] * 11, replace(resolved, keys=keys))
    assert raised[:, 2].max() == pytest.approx(0.65, abs=1e-3)


def test_on_a_real_log_the_measured_offset_sharpens_the_walls(real):
    (bag,) = (real / "ros/bag1-2dlidar-odom-tf").glob("*.bag")

    def cells(frame):
        """How many 3 cm cells the scans of a second fill, summed along the log."""
        scenes = (
            scene_of(frame, row, "/scan", scans=10)
            for row in range(20, len(frame.channels["/scan"]), 20)
        )
        every = (np.hstack([scan.xyz[:2] for scan in scene.scans]) for scene in scenes)
        return sum(np.unique(np.floor(xy / 0.03), axis=1).shape[1] for xy in every)

    with hf.edit(bag) as editor:
        recorded = cells(editor.frame)
        editor.set_clock("/scan", "-111ms")
        corrected = cells(editor.frame)
        editor.set_clock("/scan", "111ms")
        assert corrected < recorded < cells(editor.frame)
