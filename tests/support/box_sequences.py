"""Generated image sequences with known boxes, and scores for the box tracker."""

from itertools import pairwise

import cv2
import numpy as np

from hfcore.tracking.box.tracker import track_between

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
