"""The lines of one frame's KITTI label file, from its cuboids and its 2D boxes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hfcore.exporters.scans import Losses
from hfcore.geometry import cuboid
from hfcore.geometry.boxes import iou
from hfcore.geometry.rigid import transformed
from hfcore.labelformats.attributes import (
    FLAGS,
    OCCLUSION_LEVEL,
    SCORE,
    TRACK_ID,
    TRUNCATED,
    TRUNCATION_LEVEL,
    is_ignored,
)
from hfcore.labelformats.kitti_calibration import KittiCalibration
from hfcore.labelformats.kitti_lines import DONT_CARE, OCCLUDED_LEVELS, format_line
from hfcore.labelformats.scan_labels import Annotation
from hfcore.model.cuboid_projection import CameraView
from hfcore.timing.units import Array

_LEAST_OVERLAP = 0.1
"""KITTI's own boxes of pedestrians are tight, and overlap the cuboid's by as little as 0.3."""
_LEAST_TILT_RAD = 1e-3
_HELD = {TRUNCATED, TRUNCATION_LEVEL, OCCLUSION_LEVEL, SCORE, TRACK_ID}
"""The attributes that a line has, that it computes anew, or that another note is about."""
_NO_BOX = (0.0, 0.0, 0.0, 0.0)


class Projected(NamedTuple):
    corners: Array
    """Left, top, right and bottom, within the image."""
    truncation: float

    @property
    def box(self) -> Array:
        return np.append(self.corners[:2], self.corners[2:] - self.corners[:2])


@dataclass(frozen=True)
class FrameCamera:
    view: CameraView
    camera_from_lidar: Array

    def project(self, geometry: Array) -> Projected | None:
        """KITTI counts pixels from the centre of the first, and clips boxes to that of the last."""
        corners = transformed(self.camera_from_lidar, cuboid.corners(geometry))
        box = self.view.box(corners)
        if box is None:
            return None
        outline = self.view.lines(corners, cuboid.EDGES).reshape(-1, 2)
        whole = np.prod(np.nanmax(outline, axis=0) - np.nanmin(outline, axis=0))
        last = np.tile(self.view.size, 2) - 1
        truncation = float(np.clip(1 - box[2] * box[3] / whole, 0, 1))
        return Projected(np.clip(_corners(box) - 0.5, 0, last), truncation)


def _corners(box: Any) -> Array:
    x, y, width, height = box
    return np.array([x, y, x + width, y + height])


def _paired(
    cuboids: list[Annotation], projected: list[Projected | None], boxes: list[Annotation]
) -> dict[int, int]:
    """The box of each cuboid that has one: of its class, and of its track or most like its own."""
    if not cuboids or not boxes:
        return {}
    from scipy.optimize import linear_sum_assignment

    scores = np.zeros((len(cuboids), len(boxes)))
    for row, (item, seen) in enumerate(zip(cuboids, projected, strict=True)):
        for column, box in enumerate(boxes):
            may_pair = item.label == DONT_CARE or not is_ignored(box.attributes)
            if box.label == item.label and may_pair:
                track = item.attributes.get(TRACK_ID)
                scores[row, column] = track is not None and track == box.attributes.get(TRACK_ID)
                # The two halves of an imported line have the same attributes.
                if TRUNCATED in box.attributes and box.attributes == item.attributes:
                    scores[row, column] += _LEAST_OVERLAP
                if seen:
                    scores[row, column] += iou(seen.box, np.array(box.geometry))
    pairs = zip(*linear_sum_assignment(scores, maximize=True), strict=True)
    return {int(row): int(column) for row, column in pairs if scores[row, column] >= _LEAST_OVERLAP}


def _number(item: Annotation, name: str) -> float | None:
    try:
        value = float(item.attributes[name])
    except (KeyError, TypeError, ValueError):
        return None
    return value if np.isfinite(value) else None


def _occlusion(item: Annotation) -> int:
    """An imported level holds until the user changes whether the object is occluded."""
    level = _number(item, OCCLUSION_LEVEL)
    if level in (0, 1, 2, 3) and (level in OCCLUDED_LEVELS) == item.occluded:
        return int(level or 0)
    return int(item.occluded)


def _line(
    item: Annotation, word: str, truncation: float, corners: Any, in_3d: list[float] | None
) -> str:
    given = _number(item, TRUNCATED)
    truncation = truncation if given is None else given
    return format_line(word, truncation, _occlusion(item), corners, in_3d, _number(item, SCORE))


def label_lines(
    cuboids: list[Annotation],
    boxes: list[Annotation],
    calibration: KittiCalibration,
    camera: FrameCamera | None,
    words: Mapping[str, str],
    losses: Losses,
) -> str:
    geometries = [np.array(item.geometry) for item in cuboids]
    projected = [camera.project(geometry) if camera else None for geometry in geometries]
    paired = _paired(cuboids, projected, boxes)
    lines = []
    for at, (item, geometry, seen) in enumerate(zip(cuboids, geometries, projected, strict=True)):
        corners, truncation = seen or (_NO_BOX, 1.0 if camera else 0.0)
        if at in paired:
            corners = _corners(boxes[paired[at]].geometry)
        in_3d = calibration.from_cuboid(geometry)
        lines.append(_line(item, words[item.label], truncation, corners, in_3d))
        counts = {
            "KITTI has no place for the roll and pitch of {}.": (
                np.abs(geometry[cuboid.ROLL :]).max() > _LEAST_TILT_RAD
            ),
            "KITTI's object labels have no place for the track ids of {}.": item.track is not None,
            "KITTI has no place for the attributes of {}.": bool(item.attributes.keys() - _HELD),
            "The 2D box is all zeros for {} that no camera sees.": not seen and at not in paired,
        }
        losses.update({(text, "cuboid"): int(count) for text, count in counts.items()})
    for at, box in enumerate(boxes):
        corners = _corners(box.geometry).tolist()
        alone = at not in paired.values()
        if alone and is_ignored(box.attributes):
            lines.append(format_line(DONT_CARE, -1, -1, corners, None, None))
        elif alone:
            lines.append(_line(box, words[box.label], 0, corners, None))
            losses["The 3D values are KITTI's -1 and -1000 for {} without a cuboid.", "box"] += 1
        lost = box.attributes.keys() - _HELD - set(FLAGS)
        losses["KITTI has no place for the attributes of {}.", "box"] += bool(lost)
    return "".join(lines)
