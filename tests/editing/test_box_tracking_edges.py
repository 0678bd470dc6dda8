"""Tracking boxes that grow or shrink quickly, and that leave or enter the image."""

import numpy as np
import pytest
from support.box_sequences import HEIGHT, WIDTH, between, film, iou, scores, timestamps

import hfcore as hf
from hfcore.tracking.box.tracker import track_onward

VAN, LEFT_CAR, RIGHT_CAR, FAR_CAR = 0, 1, 2, 3


def clipped(boxes):
    low = np.clip(boxes[:, :2], 0, (WIDTH, HEIGHT))
    return np.hstack([low, np.clip(boxes[:, :2] + boxes[:, 2:], 0, (WIDTH, HEIGHT)) - low])


def onward(frames, boxes):
    count = len(frames)
    return track_onward(frames.__getitem__, timestamps(count), 0, boxes[0], count, lambda: None)


def approaching(seed):
    """An object that comes nearer at a steady speed. Its width grows faster than its height."""
    nearness = 1 / np.linspace(1, 0.3, 8)[:, None]
    return film(seed, (150, 95) + nearness * (12, 3), (30, 34) * nearness ** (1.25, 1))


def leaving(seed, velocity=(9, 1), count=24):
    """The images, the clipped boxes, and the share of the object that is in each image."""
    centres = (WIDTH / 2, HEIGHT / 2) + np.arange(5, count + 5)[:, None] * velocity
    frames, boxes = film(seed, centres, (60, 50))
    return frames, clipped(boxes), clipped(boxes)[:, 2:].prod(axis=1) / (60 * 50)


@pytest.mark.parametrize("direction", [1, -1], ids=["growing", "shrinking"])
@pytest.mark.parametrize("seed", [1, 2])
def test_a_fast_change_of_size_and_aspect_is_tracked(seed, direction):
    frames, boxes = (part[::direction] for part in approaching(seed))
    found = onward(frames, boxes)
    assert found.rows.tolist() == list(range(1, 8))
    assert iou(found.geometry, boxes[1:]).min() > 0.7
    tracked_iou, linear = scores(frames, boxes)
    assert tracked_iou > max(linear + 0.2, 0.85)


@pytest.mark.parametrize("velocity", [(9, 1), (-9, 1), (1, 6), (1, -6)])
def test_a_leaving_object_is_clipped_and_the_run_ends_with_it(velocity):
    frames, boxes, visible = leaving(1, velocity)
    found = onward(frames, boxes)
    assert 0 < visible[found.rows[-1]] < 0.5
    assert iou(found.geometry, boxes[found.rows]).min() > 0.7
    assert found.geometry == pytest.approx(clipped(found.geometry))


@pytest.mark.parametrize("velocity", [(9, 1), (1, -6)])
def test_a_cut_keyframe_grows_until_the_object_is_in_view(velocity):
    frames, boxes, visible = leaving(2, velocity)
    start = np.flatnonzero(visible > 0.45)[-1]
    frames, boxes = frames[start::-1], boxes[start::-1]
    found = onward(frames, boxes)
    assert len(found.rows) == start
    assert iou(found.geometry, boxes[1:])[-3:].min() > 0.75
    assert found.uncertainty[-1] > 0.4


@pytest.mark.parametrize("direction", [1, -1], ids=["leaving", "entering"])
@pytest.mark.parametrize("least_visible", [0.45, 0.05])
def test_a_span_to_a_cut_keyframe_beats_interpolation(least_visible, direction):
    frames, boxes, visible = leaving(3)
    count = np.count_nonzero(visible > least_visible)
    frames, boxes = frames[:count][::direction], boxes[:count][::direction]
    tracked_iou, linear = scores(frames, boxes)
    assert tracked_iou > max(linear + 0.1, 0.85)
    found = between(frames, boxes).geometry
    assert found == pytest.approx(clipped(found))


def boxes_of(editor, track):
    """The track's box on each image of the KITTI drive, or NaN."""
    channel = editor.frame.channels["image_02/boxes"]
    boxes = np.full((len(channel), 4), np.nan)
    for row in range(len(channel)):
        for box in channel[row][channel[row]["track"] == track]:
            boxes[row] = box[["x", "y", "w", "h"]].tolist()
    return boxes


@pytest.fixture
def kitti(real):
    """An editor of the drive, and the projected boxes of each of KITTI's tracklets."""
    with hf.edit(real / "datasets/kitti-raw-0048") as editor:
        editor.import_labels(real / "labels/kitti-0048-tracklets")
        cuboids = list(editor.frame.context.edits.tracks)
        yield editor, [boxes_of(editor, editor.project_track(n, "image_02")) for n in cuboids]


def filled_from_one_box(editor, truth, row):
    track = editor.add_track("image_02", "vehicle")
    editor.set_box(track, row, truth[row].tolist())
    editor.fill_track(track, forward=True, backward=True)
    return boxes_of(editor, track)


# On the last of these images, under half of the vehicle's cuboid is in view.
@pytest.mark.parametrize(("vehicle", "last"), [(VAN, 5), (LEFT_CAR, 2), (RIGHT_CAR, 3)])
def test_near_kitti_vehicles_are_tracked_until_they_are_half_out(kitti, vehicle, last):
    editor, truths = kitti
    truth = truths[vehicle]
    found = filled_from_one_box(editor, truth, 0)
    print(f"Vehicle {vehicle}, IoU on each image:", iou(found, truth)[1:9].round(2))
    assert iou(found, truth)[: last + 1].min() > 0.65
    assert np.isnan(found[np.isnan(truth)]).all()


@pytest.mark.parametrize(("vehicle", "row"), [(VAN, 5), (RIGHT_CAR, 2), (FAR_CAR, 17)])
def test_kitti_vehicles_are_tracked_backwards_as_they_shrink(kitti, vehicle, row):
    editor, truths = kitti
    found = filled_from_one_box(editor, truths[vehicle], row)
    assert iou(found, truths[vehicle])[:row].mean() > 0.6


@pytest.mark.parametrize("every", [5, 10])
def test_kitti_spans_beat_interpolation(kitti, every):
    editor, truths = kitti
    camera = editor.frame.channels["image_02"]
    frames = [camera[row] for row in range(len(camera))]
    results, weights = [], []
    for truth in truths:
        rows = np.flatnonzero(np.isfinite(truth[:, 0]))
        results.append(scores([frames[row] for row in rows], truth[rows], every))
        weights.append(len(rows))
    tracked_iou, linear = np.average(results, axis=0, weights=weights)
    print(f"KITTI, every {every}: {tracked_iou:.2f}, interpolated {linear:.2f}")
    assert tracked_iou > max(linear + 0.04, 0.87)
