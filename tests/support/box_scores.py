"""Compare a camera's boxes with true ones."""

import numpy as np
from scipy.optimize import linear_sum_assignment

import hfcore as hf
from hfcore.geometry.boxes import iou


def as_rows(records):
    return np.array(records[["x", "y", "w", "h"]].tolist()).reshape(-1, 4)


def projected_tracklets(real):
    """For each image of KITTI's drive 0048, the boxes around its authors' cuboids."""
    with hf.edit(real / "datasets/kitti-raw-0048") as editor:
        editor.import_labels(real / "labels/kitti-0048-tracklets")
        for number in list(editor.history.edits.tracks):
            editor.project_track(number, "image_02")
        return list(editor.frame.channels["image_02/boxes"])


def matches(found, truth):
    """The row and the two track numbers of each pair of boxes with an IoU of 0.5, one to one."""
    pairs = []
    for row, (ours, theirs) in enumerate(zip(found, truth, strict=True)):
        overlap = iou(as_rows(ours)[:, None], as_rows(theirs))
        for a, b in zip(*linear_sum_assignment(overlap, maximize=True), strict=True):
            if overlap[a, b] >= 0.5:
                pairs.append((row, int(ours["track"][a]), int(theirs["track"][b])))
    return pairs


def recall_and_precision(found, truth):
    count = len(matches(found, truth))
    return count / sum(map(len, truth)), count / sum(map(len, found))
