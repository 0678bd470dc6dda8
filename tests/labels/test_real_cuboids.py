"""Other people's cuboids, checked against their points, their 2D boxes and their own numbers."""

import shutil

import numpy as np
import pytest
from support.labelled_datasets import FIELDS, errors

import hfcore as hf
from hfcore.geometry import cuboid
from hfcore.model.cuboid_projection import CuboidProjector


def counts(frame, lidar, row, lift=0.0):
    """The points in each of a scan's cuboids."""
    rows = np.array(frame.channels[f"{lidar}/cuboids"][row][list(FIELDS)].tolist())
    rows[:, 2] += lift
    return np.array([len(cuboid.rows_inside(own, frame.channels[lidar][row])) for own in rows])


def test_kitti_cuboids_project_onto_their_authors_boxes(real):
    frame = hf.load(real / "datasets/kitti-object-3")
    projector = CuboidProjector(frame, "image_2", "velodyne")
    tracks = frame.channels["velodyne/cuboids"].samples
    vehicles = [track for track in tracks.tracks if track.label in ("Car", "Truck")]
    assert len(vehicles) == 3 and not errors(frame)
    for track in vehicles:
        row = track.reach[0]
        box = projector.view(row).box(projector.seen(tracks.resolved(track), row).corners)
        drawn = frame.channels["image_2/boxes"][row]
        wanted = drawn[drawn["label"] == track.label][["x", "y", "w", "h"]][0].tolist()
        assert box == pytest.approx(wanted, abs=2)


def test_the_nuscenes_cuboid_holds_the_point_that_its_record_counts(real):
    frame = hf.load(real / "datasets/nuscenes-1sample")
    assert counts(frame, "LIDAR_TOP", 0).tolist() == [1] and not errors(frame)
    centre = frame.channels["LIDAR_TOP/cuboids"][0][["x", "y", "z"]][0].tolist()
    in_world = frame.transform("world", "LIDAR_TOP", "+35.491ms") @ [*centre, 1]
    assert in_world[:3] == pytest.approx([373.256, 1130.419, 0.8], abs=1e-6)


def test_sustechpoints_cuboids_hold_points(real):
    frame = hf.load(real / "datasets/sustechpoints-1frame")
    found = counts(frame, "lidar", 0)
    assert len(found) == 21 and found.min() > 10 and not errors(frame)
    assert {"front", "left", "right"} <= set(frame.frame_ids)


def test_tracklets_sit_on_their_points(real):
    with hf.edit(real / "datasets/kitti-raw-0048") as editor:
        report = editor.import_labels(real / "labels/kitti-0048-tracklets")
        assert (report.cuboids, report.tracks) == (127, 8)
        found, lifted = (counts(editor.frame, "velodyne_points", 0, lift) for lift in (0, 0.75))
        assert found.min() > 20 and found.sum() > 1.5 * lifted.sum()


def test_tracking_labels_survive_import_and_export(real, tmp_path):
    path = shutil.copy(real / "labels/kitti-tracking-0000/label_02/0000.txt", tmp_path)
    with hf.edit(real / "datasets/kitti-raw-0005-thinned") as editor:
        assert editor.import_labels(path).cuboids == 711
        out = hf.export(editor.frame, tmp_path / "out", "kitti", every=10).path
    given = [line.split() for line in (tmp_path / "0000.txt").read_text().splitlines()]
    for n in range(0, 154, 10):
        wanted = np.array([r[3:] for r in given if r[0] == str(n) and r[1] != "-1"], float)
        found = np.loadtxt(out / f"training/label_2/{n:06}.txt", usecols=range(1, 15), ndmin=2)
        wanted, found = (rows[np.argsort(rows[:, 10])] for rows in (wanted, found))
        assert found[:, 7:] == pytest.approx(wanted[:, 7:], abs=1e-3)
        # KITTI's own alphas are as if seen from the lidar, which is 0.3 m behind the camera.
        distances = np.hypot(wanted[:, 10], wanted[:, 12])
        assert (np.abs(cuboid.wrapped(found[:, 2] - wanted[:, 2])) < 0.35 / distances).all()
        assert np.median(np.abs(found[:, 3:7] - wanted[:, 3:7])) < 1
