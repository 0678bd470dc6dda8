"""Tracking between keyframes, on generated sequences and one real one."""

from itertools import pairwise

import cv2
import numpy as np
import pytest

from hfcore.errors import CancelledError
from hfcore.model import imaging
from hfcore.tracking.box import images as tracker_images
from hfcore.tracking.box.tracker import track_between, track_onward

WIDTH, HEIGHT, MARGIN = 320, 200, 80


def texture(rng, width, height, grain):
    def layer(size):
        coarse = rng.uniform(0, 255, (height // size + 2, width // size + 2, 3))
        coarse = 0.6 * coarse.mean(axis=2, keepdims=True) + 0.4 * coarse
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    return np.clip(0.7 * layer(grain) + 0.7 * layer(4 * grain) - 50, 0, 255).astype(np.float32)


def film(seed, centres, sizes, pan=None, pillar=None, ball=False):
    """Images of an object at `centres` of a scene that the camera pans over, and its boxes."""
    rng = np.random.default_rng(seed)
    scene = texture(rng, WIDTH + 2 * MARGIN, HEIGHT + 2 * MARGIN, 5)
    cover = texture(rng, WIDTH, HEIGHT, 7)
    sprite = np.dstack([texture(rng, 48, 48, 8), np.zeros((48, 48), np.float32)])
    sprite[..., :3] = 0.25 * sprite[..., :3] + (180, 150, 20) if ball else sprite[..., :3]
    sprite[..., 3] = cv2.circle(np.zeros((48, 48), np.float32), (24, 24), 24 if ball else 28, 1, -1)
    pan = np.zeros_like(centres) if pan is None else pan
    sizes = np.broadcast_to(sizes, centres.shape)
    boxes, frames = np.hstack([centres - pan - sizes / 2, sizes]), []
    for (x, y, w, h), shift in zip(boxes, pan, strict=True):
        view = cv2.warpAffine(scene, np.column_stack([np.eye(2), -MARGIN - shift]), (WIDTH, HEIGHT))
        small = cv2.GaussianBlur(sprite, (0, 0), max(18 / w, 0.3))
        warp = np.array([[w / 48, 0, x - 0.5 + w / 96], [0, h / 48, y - 0.5 + h / 96]])
        placed = cv2.warpAffine(small, warp, (WIDTH, HEIGHT))
        view += (placed[..., :3] - view) * placed[..., 3:]
        if pillar:
            view[:, slice(*pillar)] = cover[:, slice(*pillar)]
        view += 3 * rng.standard_normal((HEIGHT, WIDTH, 1), np.float32)
        frames.append(np.clip(view, 0, 255).astype(np.uint8))
    return frames, boxes


def bounced(start, velocity, count):
    room = np.array([WIDTH - 30, HEIGHT - 30])
    return 15 + np.abs((start + velocity * np.arange(count)[:, None] + room) % (2 * room) - room)


def sequence(kind, seed):
    rng, t = np.random.default_rng(seed), np.linspace(0, 1, 31)
    phase = rng.uniform(0, 6, 2)
    across = np.column_stack([50 + 220 * t, 100 + 0 * t])
    wavy = across + np.column_stack([12 * np.sin(5 * t + phase[0]), 30 * np.sin(6 * t + phase[1])])
    if kind == "small and fast":
        velocity = rng.uniform((14, 8), (26, 18))
        return film(seed, bounced(rng.uniform(0, 150, 2), velocity, 31), (10, 10), ball=True)
    if kind == "fast":
        swing = np.column_stack([110 * np.sin(9 * t + phase[0]), 55 * np.sin(12 * t + phase[1])])
        return film(seed, swing + np.array([160, 100]), (30, 36))
    if kind == "occluded":
        return film(seed, wavy, (28, 36), pillar=(130, 190))
    if kind == "occluded and straight":
        return film(seed, across, (28, 36), pillar=(130, 190))
    if kind == "shaky camera":
        pan = np.column_stack([25 * np.sin(14 * t), 18 * np.sin(19 * t + phase[0])])
        return film(seed, across * (0.5, 1) + (80, 0), (26, 40), pan + rng.normal(0, 3, pan.shape))
    if kind == "near and far":
        return film(
            seed, wavy * (0.5, 1) + (80, 0), np.outer(1 + 0.7 * np.sin(np.pi * t), (36, 44))
        )
    return film(seed, across, (28, 36))


def iou(a, b):
    low, high = np.maximum(a[:, :2], b[:, :2]), np.minimum(a[:, :2] + a[:, 2:], b[:, :2] + b[:, 2:])
    shared = np.maximum(high - low, 0).prod(axis=1)
    return shared / (a[:, 2:].prod(axis=1) + b[:, 2:].prod(axis=1) - shared)


def timestamps(count):
    return np.arange(count) * 33_000_000


def between(frames, boxes, first=0, last=None, advance=lambda: None):
    last = len(frames) - 1 if last is None else last
    times = timestamps(len(frames))
    return track_between(frames.__getitem__, times, first, boxes[first], last, boxes[last], advance)


def scores(frames, boxes, every=30):
    """The mean IoU between keyframes: with tracking, and with linear interpolation."""
    tracked_iou, linear = [], []
    for first, last in pairwise([*range(0, len(frames) - 1, every), len(frames) - 1]):
        truth = boxes[first + 1 : last]
        tracked_iou.extend(iou(between(frames, boxes, first, last).geometry, truth))
        linear.extend(iou(np.linspace(boxes[first], boxes[last], last - first + 1)[1:-1], truth))
    return np.mean(tracked_iou), np.mean(linear)


def crossing(real):
    folder = real / "labels" / "otb-crossing"
    frames = [imaging.decode(file.read_bytes()) for file in sorted((folder / "img").iterdir())]
    text = (folder / "groundtruth_rect.txt").read_text().replace(",", " ")
    return frames, np.array(text.split(), float).reshape(-1, 4)


def test_a_real_pedestrian_is_tracked_far_better_than_by_a_line(real):
    tracked_iou, linear = scores(*crossing(real))
    assert tracked_iou >= 0.85 > linear


def test_a_real_pedestrian_is_tracked_behind_a_pole_from_a_shaking_camera(real):
    frames, boxes = (part[:61] for part in crossing(real))
    shifts = np.random.default_rng(0).normal(0, 14, (61, 2))
    for frame, shift in zip(frames, shifts, strict=True):
        frame[:, 175:193] = frame[:, 300:318]
        warp = np.column_stack([np.eye(2), shift])
        frame[:] = cv2.warpAffine(frame, warp, frame.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    tracked_iou, linear = scores(frames, boxes + np.pad(shifts, ((0, 0), (0, 2))))
    assert tracked_iou > 2 * linear


def test_a_real_pedestrian_keeps_his_size_when_tracked_onward(real):
    frames, boxes = crossing(real)
    found = track_onward(frames.__getitem__, timestamps(120), 30, boxes[30], 120, lambda: None)
    assert iou(found.geometry, boxes[found.rows]).mean() > 0.65
    assert found.geometry[-1, 3] == pytest.approx(boxes[found.rows[-1], 3], rel=0.4)


def test_a_blurred_ball_is_found_by_its_motion():
    rng = np.random.default_rng(5)
    scene, frames = texture(rng, WIDTH, HEIGHT, 5), []
    path = bounced(np.array([20, 60]), np.array([22, 13]) / 8, 31 * 8)
    for row in range(31):
        blank = np.zeros((3, HEIGHT, WIDTH), np.uint8)
        for layer, place in zip(blank, path[8 * row : 8 * row + 3], strict=True):
            cv2.circle(layer, (place * 16 - 8).astype(int).tolist(), 64, 255, -1, cv2.LINE_AA, 4)
        cover = blank.mean(axis=0)[..., None] / 255
        frames.append((scene + (235 - scene) * cover).astype(np.uint8))
    tracked_iou, linear = scores(frames, np.hstack([path[1::8] - 5, np.full((31, 2), 10)]))
    assert tracked_iou > max(2 * linear, 0.6)


@pytest.mark.parametrize("kind", ["fast", "occluded", "shaky camera", "near and far"])
def test_hard_motion_beats_interpolation(kind):
    tracked_iou, linear = scores(*sequence(kind, 1))
    assert tracked_iou > max(linear + 0.15, 0.75)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_small_fast_object_doubles_interpolation(seed):
    tracked_iou, linear = scores(*sequence("small and fast", seed))
    assert tracked_iou > max(2 * linear, 0.7)


@pytest.mark.parametrize("kind", ["straight", "occluded and straight"])
def test_motion_that_is_linear_stays_linear(kind):
    tracked_iou, linear = scores(*sequence(kind, 1))
    assert tracked_iou > linear - 0.005


def test_hidden_frames_are_interpolated_and_doubted_most():
    frames, boxes = sequence("occluded", 2)
    found = between(frames, boxes)
    x = boxes[found.rows, 0]
    hidden = (x >= 130) & (x + 28 <= 190)
    assert found.rows.tolist() == list(range(1, 30))
    assert not found.tracked[hidden].any()
    assert found.tracked[[0, 1, -2, -1]].all()
    assert hidden[found.uncertainty.argmax()]
    assert ((found.uncertainty >= 0) & (found.uncertainty <= 1)).all()


def test_without_images_boxes_are_linear_in_time():
    times = np.array([0, 10, 20, 90, 100])
    found = track_between(lambda _: None, times, 0, (0, 0, 9, 9), 4, (100, 0, 9, 9), lambda: None)
    assert found.geometry[:, 0] == pytest.approx([10, 20, 90])
    assert not found.tracked.any()


def test_damaged_grey_and_oddly_sized_images_are_passed_over():
    frames, boxes = sequence("occluded", 3)
    frames = [imaging.grey(frame).astype(np.uint16) * 200 for frame in frames[:9]]
    frames[3], frames[5] = None, frames[5][:50]
    found = between(frames, boxes)
    assert not found.tracked[[2, 4]].any()
    assert iou(found.geometry, boxes[1:8]).min() > 0.75


@pytest.mark.parametrize("box", [(5, 5, 0, 0), (-90, -90, 20, 20), (0, 0, 320, 200), (9, 9, 1, 90)])
def test_blank_images_and_odd_boxes_give_the_line(box):
    frames, boxes = [np.zeros((HEIGHT, WIDTH), np.uint8)] * 5, np.array([box] * 5, float)
    assert between(frames, boxes).geometry == pytest.approx(boxes[1:-1])
    assert len(between(frames, boxes, 1, 2).rows) == 0
    assert len(track_onward(frames.__getitem__, timestamps(5), 0, box, 5, lambda: None).rows) == 0


def test_few_images_are_kept_and_the_result_is_the_same(monkeypatch):
    frames, boxes = sequence("fast", 2)
    reads = []
    whole = between(frames[:13], boxes, advance=lambda: reads.append(1))
    assert len(reads) == 13
    monkeypatch.setattr(tracker_images, "_BUDGET_BYTES", 5 * frames[0].nbytes)
    assert between(frames[:13], boxes, advance=lambda: reads.append(1)).geometry == pytest.approx(
        whole.geometry
    )
    assert 26 < len(reads) <= 13 * 6


def test_cancelling_stops_it():
    def cancel():
        raise CancelledError

    with pytest.raises(CancelledError):
        between([np.zeros((9, 9), np.uint8)] * 3, np.ones((3, 4)), advance=cancel)


@pytest.mark.parametrize("kind", ["shaky camera", "small and fast"])
def test_onward_tracks_up_to_the_stop(kind):
    frames, boxes = sequence(kind, 1)
    found = track_onward(frames.__getitem__, timestamps(31), 0, boxes[0], 25, lambda: None)
    assert found.rows.tolist() == list(range(1, 25))
    assert iou(found.geometry, boxes[found.rows]).mean() > 0.7


def test_onward_stops_where_the_object_is_lost():
    centres = np.column_stack([40 + 6.0 * np.arange(45), np.full(45, 100)])
    frames, boxes = film(4, centres, (28, 36), pillar=(130, WIDTH))
    found = track_onward(frames.__getitem__, timestamps(45), 0, boxes[0], 45, lambda: None)
    assert 11 <= found.rows[-1] <= 17
    assert iou(found.geometry, boxes[found.rows]).mean() > 0.85
