"""Fitting and tracking, against KITTI's own labels. Run with `-s` to see the figures."""

import os
import shutil
import time
from itertools import product

import numpy as np
import pytest
from support.labelled_datasets import FIELDS

import hfcore as hf
from hfcore.geometry.cuboid import corners, iou, rows_inside
from hfcore.tracking.cuboid.fit import fit_at_point, fit_in_rectangle

LIDAR = "velodyne_points"
DRIVES = {
    "0048": ("kitti-raw-0048", "kitti-0048-tracklets"),
    "0005": ("kitti-raw-0005-thinned", "kitti-tracking-0000/label_02/0000.txt"),
}
TARGETS = {"0048": 0.87, "0005": 0.75}
FEWEST_POINTS = 30
TRIALS = [("most points", True), ("first", True), ("most points", False)]
if os.environ.get("HFVIEWER_ALL_STARTS"):
    TRIALS = list(product(("most points", "first", "middle", "last"), (True, False)))


def cuboids_of(frame):
    """By track, its class and its cuboid on each scan."""
    tracks = {}
    for row, records in enumerate(frame.channels[f"{LIDAR}/cuboids"]):
        for record in records:
            _, by_row = tracks.setdefault(int(record["track"]), (str(record["label"]), {}))
            by_row[row] = np.array([record[field] for field in FIELDS], float)
    return tracks


@pytest.fixture(scope="module", params=DRIVES)
def drive(request, real):
    """Its name, its folder and its labels."""
    folder, labels = DRIVES[request.param]
    return request.param, real / "datasets" / folder, real / "labels" / labels


def scored(folder, labels):
    """The scans, and for each object its class, its scored cuboids and its fullest scan."""
    with hf.edit(folder) as editor:
        editor.import_labels(labels)
        scans, tracks = list(editor.frame.channels[LIDAR]), cuboids_of(editor.frame)
    objects = []
    for label, by_row in tracks.values():
        counts = {row: len(rows_inside(true, scans[row])) for row, true in by_row.items()}
        kept = {row: true for row, true in by_row.items() if counts[row] >= FEWEST_POINTS}
        if kept:
            objects.append((label, kept, max(kept, key=counts.get)))
    return scans, objects


@pytest.mark.parametrize(("start", "poses"), TRIALS)
def test_one_true_cuboid_is_tracked_both_ways(drive, start, poses, tmp_path):
    name, folder, labels = drive
    _, objects = scored(folder, labels)
    if not poses:
        ignore = shutil.ignore_patterns("oxts")
        folder = shutil.copytree(folder, tmp_path / "drive", ignore=ignore)
    with hf.edit(folder) as editor:
        numbers = []
        for label, true, fullest in objects:
            middle = sorted(true)[len(true) // 2]
            row = {"first": min(true), "middle": middle, "last": max(true)}.get(start, fullest)
            numbers.append(editor.add_track(LIDAR, label))
            editor.set_cuboid(numbers[-1], row, true[row])
        began = time.perf_counter()
        fills = editor.fill_tracks(forward=True, backward=True)
        each_ms = 1000 * (time.perf_counter() - began) / sum(f.tracked for f in fills.values())
        tracks = cuboids_of(editor.frame)
    overlaps = [
        iou(cuboid, tracks[number][1][row]) if row in tracks[number][1] else 0
        for number, (_, true, _) in zip(numbers, objects, strict=True)
        for row, cuboid in true.items()
    ]
    print(f"\n{name}, {start}, {poses=}: IoU {np.mean(overlaps):.3f}, {each_ms:.0f} ms a cuboid")
    assert np.mean(overlaps) >= TARGETS[name]


def test_one_click_or_a_sloppy_rectangle_gives_the_cuboid(drive):
    name, folder, labels = drive
    scans, objects = scored(folder, labels)
    rng, overlaps = np.random.default_rng(0), []
    for label, by_row, _ in objects:
        for row, true in list(by_row.items())[::3]:
            own = scans[row][rows_inside(true, scans[row])]
            click = rng.choice(own[own[:, 2] >= np.percentile(own[:, 2], 25)])
            low = corners(true)[:, :2].min(axis=0) - rng.uniform(-0.2, 0.7, 2)
            high = corners(true)[:, :2].max(axis=0) + rng.uniform(-0.2, 0.7, 2)
            fitted = (
                fit_at_point(scans[row], click, label),
                fit_in_rectangle(scans[row], (*(low + high) / 2, *high - low, 0), label),
                fit_at_point(scans[row], click, "object"),
            )
            overlaps.append([iou(true, cuboid) for cuboid in fitted])
    means = np.mean(overlaps, axis=0)
    print(f"\n{name}, {len(overlaps)} cuboids: click, rectangle, no class: IoU {means.round(3)}")
    assert (means > {"0048": (0.78, 0.78, 0.7), "0005": (0.68, 0.68, 0.55)}[name]).all()
