"""Tracking between keyframes, on generated sequences and two real ones."""

import cv2
import numpy as np
import pytest
from support.box_sequences import HEIGHT, WIDTH, between, film, iou, scores, texture, timestamps

from hfcore.errors import CancelledError
from hfcore.model import imaging
from hfcore.tracking.box import images as tracker_images
from hfcore.tracking.box.tracker import track_between, track_onward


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


def otb(real, name):
    folder = real / "labels" / f"otb-{name}"
    frames = [imaging.decode(file.read_bytes()) for file in sorted((folder / "img").iterdir())]
    text = (folder / "groundtruth_rect.txt").read_text().replace(",", " ")
    return frames, np.array(text.split(), float).reshape(-1, 4)


def test_a_real_pedestrian_is_tracked_far_better_than_by_a_line(real):
    tracked_iou, linear = scores(*otb(real, "crossing"))
    print(f"Crossing, every 30: {tracked_iou:.2f}, interpolated {linear:.2f}")
    assert tracked_iou >= 0.85 > linear


def test_a_real_head_that_jumps_and_turns_is_tracked_between_keyframes(real):
    tracked_iou, linear = scores(*otb(real, "dragonbaby"), every=15)
    print(f"DragonBaby, every 15: {tracked_iou:.2f}, interpolated {linear:.2f}")
    assert tracked_iou > 0.7


def test_a_real_head_that_jumps_and_turns_is_tracked_onward(real):
    frames, boxes = otb(real, "dragonbaby")
    found = track_onward(frames.__getitem__, timestamps(40), 0, boxes[0], 40, lambda: None)
    assert len(found.rows) >= 35
    assert iou(found.geometry, boxes[found.rows]).mean() > 0.65


def test_a_real_pedestrian_is_tracked_behind_a_pole_from_a_shaking_camera(real):
    frames, boxes = (part[:61] for part in otb(real, "crossing"))
    shifts = np.random.default_rng(0).normal(0, 14, (61, 2))
    for frame, shift in zip(frames, shifts, strict=True):
        frame[:, 175:193] = frame[:, 300:318]
        warp = np.column_stack([np.eye(2), shift])
        frame[:] = cv2.warpAffine(frame, warp, frame.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    tracked_iou, linear = scores(frames, boxes + np.pad(shifts, ((0, 0), (0, 2))))
    assert tracked_iou > 2 * linear


def test_a_real_pedestrian_keeps_his_size_when_tracked_onward(real):
    frames, boxes = otb(real, "crossing")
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
