"""The calibration files of KITTI's object and tracking benchmarks, and their cuboid coordinates.

KITTI's labels give height, width, length, the centre of the bottom face and `rotation_y`, in the
rectified frame of camera 0: x right, y down and z forward.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, reading
from hfcore.geometry.cuboid import CENTRE, YAW
from hfcore.geometry.rigid import rigid_matrix
from hfcore.labelformats.base import is_comment
from hfcore.labelformats.rotations import cuboid_angles, is_rigid
from hfcore.model.calibration import calibration_of
from hfcore.model.channel import Channel
from hfcore.text.encoding import read_text
from hfcore.timing.units import Array

KEY = "kitti"
"""The key, in a lidar's calibration, of the KITTI calibration that came with it."""
RECTIFICATION, FROM_LIDAR, FROM_IMU = "R0_rect", "Tr_velo_to_cam", "Tr_imu_to_velo"
PROJECTIONS = ("P0", "P1", "P2", "P3")
_COLUMNS = dict.fromkeys(PROJECTIONS, 4) | {RECTIFICATION: 3, FROM_LIDAR: 4, FROM_IMU: 4}
_SPELLINGS = {name.lower(): name for name in _COLUMNS} | {
    "r_rect": RECTIFICATION,
    "tr_velo_cam": FROM_LIDAR,
    "tr_imu_velo": FROM_IMU,
}
_ENTRY = re.compile(r'[\s"]*([A-Za-z]\w*)[\s:=,;"]*(.*)')
_MOST_IGNORED_TILT_RAD = 0.1
"""KITTI's camera leans 0.02 rad from its lidar, in whose frame the cuboids were drawn upright."""
_MOST_SKEW = 1e-3
_CAMERA_FROM_VEHICLE = "0 -1 0 0 0 0 -1 0 1 0 0 0"


@dataclass(frozen=True, eq=False)
class KittiCalibration:
    matrices: Mapping[str, Array]
    image_size: tuple[int, int] | None = None
    """That of camera 2, where the calibration states it."""

    @cached_property
    def rectified_from_lidar(self) -> Array:
        to_camera = self.matrices[FROM_LIDAR]
        matrix: Array = rigid_matrix(self.matrices[RECTIFICATION]) @ rigid_matrix(
            to_camera[:, :3], to_camera[:, 3]
        )
        return matrix

    @property
    def tilt_rad(self) -> float:
        """The angle between the camera's up and the lidar's."""
        return float(np.arccos(np.clip(-self.rectified_from_lidar[1, 2], -1, 1)))

    def camera(self, number: int) -> tuple[list[float], Array]:
        """A camera's fx, fy, cx and cy, and the matrix `camera_from_lidar`."""
        name = f"P{number}"
        if name not in self.matrices:
            raise HyperframeError(f"it has no {name}. Add that camera's projection matrix.")
        projection = self.matrices[name]
        lens, rotation = projection[:, :3], np.eye(3)
        if np.tril(lens, -1).any():
            from scipy.linalg import rq

            lens, rotation = rq(lens)
            signs = np.sign(np.diag(lens))
            lens, rotation = lens * signs, rotation * signs[:, None]
        skewed = abs(lens[0, 1]) > _MOST_SKEW * lens[0, 0]
        if np.diag(lens).min() <= 0 or skewed or not is_rigid(rotation):
            raise HyperframeError(f"its {name} is not a camera's projection matrix. Correct it.")
        from_rectified = rigid_matrix(rotation, np.linalg.solve(lens, projection[:, 3]))
        intrinsics = lens[[0, 1, 0, 1], [0, 1, 2, 2]] / lens[2, 2]
        return intrinsics.tolist(), from_rectified @ self.rectified_from_lidar

    def to_cuboids(self, rows: Array) -> Array:
        """From rows of a label's seven 3D values to cuboids in the lidar's frame."""
        lidar_from_rectified = np.linalg.inv(self.rectified_from_lidar)
        turn, shift = lidar_from_rectified[:3, :3], lidar_from_rectified[:3, 3]
        cos, sin = np.cos(rows[:, 6]), np.sin(rows[:, 6])
        heading = np.column_stack([cos, 0 * cos, -sin]) @ turn.T
        cuboids = np.zeros((len(rows), 9))
        cuboids[:, 3:6] = rows[:, 2::-1]
        up = np.array([0.0, 0.0, 1.0])
        if self.tilt_rad <= _MOST_IGNORED_TILT_RAD:
            cuboids[:, YAW] = np.arctan2(heading[:, 1], heading[:, 0])
        else:
            up = -turn[:, 1]
            axes = [heading, np.cross(up, heading), np.broadcast_to(up, heading.shape)]
            cuboids[:, YAW:] = cuboid_angles(np.stack(axes, axis=2))
        cuboids[:, CENTRE] = rows[:, 3:6] @ turn.T + shift + rows[:, :1] / 2 * up
        return cuboids

    def from_cuboid(self, cuboid: Array) -> list[float]:
        """The inverse of `to_cuboids`, for a camera that is not tilted."""
        turn, shift = self.rectified_from_lidar[:3, :3], self.rectified_from_lidar[:3, 3]
        length, width, height, yaw = cuboid[3 : YAW + 1].tolist()
        bottom = turn @ (cuboid[CENTRE] - (0, 0, height / 2)) + shift
        # The heading is level in the camera's frame, and square to the cuboid's left axis.
        left = turn @ (-np.sin(yaw), np.cos(yaw), 0)
        return [height, width, length, *bottom.tolist(), float(np.arctan2(left[0], left[2]))]

    def text(self) -> str:
        """The object benchmark's spelling and order, which some tools rely on."""
        lines = (
            f"{name}: {' '.join(f'{value:.12e}' for value in self.matrices[name].ravel())}\n"
            for name in _COLUMNS
        )
        return "".join(lines)

    def to_json(self) -> dict[str, Any]:
        size = {"image_size": list(self.image_size)} if self.image_size else {}
        return {name: matrix.ravel().tolist() for name, matrix in self.matrices.items()} | size


def calibration_in(lidar: Channel, row: int) -> KittiCalibration | None:
    """The KITTI calibration that a reader kept with one of a lidar's scans."""
    try:
        stored = calibration_of(lidar, row)[KEY]
        found = {n: np.array(stored[n], float).reshape(3, -1) for n in _COLUMNS if n in stored}
        size = stored.get("image_size")
        calibration = KittiCalibration(found, size and (int(size[0]), int(size[1])))
        return calibration if is_rigid(calibration.rectified_from_lidar) else None
    except (LookupError, TypeError, ValueError):
        return None


def entries_of(text: str) -> Iterator[tuple[int, str, str]]:
    """The number, key and values of each line that begins with a key."""
    for number, line in enumerate(text.splitlines(), 1):
        if not is_comment(line.strip()) and (found := _ENTRY.fullmatch(line)):
            yield number, found[1], found[2]


def numbers_of(line_number: int, key: str, text: str) -> Array:
    cells = text.replace('"', " ").replace(";", " ").split()
    if "." in text or len(cells) < 2:  # Otherwise commas are decimal marks.
        cells = " ".join(cells).replace(",", " ").split()
    try:
        values = np.array([float(cell.replace(",", ".")) for cell in cells])
    except ValueError:
        values = np.array([np.nan])
    if not np.isfinite(values).all():
        raise HyperframeError(f"line {line_number} ({key}) is not all numbers. Correct it.")
    return values


def _matrix(number: int, key: str, values: Array) -> Array:
    name = _SPELLINGS[key.lower()]
    columns = _COLUMNS[name]
    if len(values) == 16 and values[12:].tolist() == [0, 0, 0, 1]:
        values = values.reshape(4, 4)[:3, :columns].ravel()
    if len(values) != 3 * columns:
        raise HyperframeError(
            f"line {number} ({key}) has {len(values)} numbers, not {3 * columns}. Correct it."
        )
    matrix = values.reshape(3, columns)
    if name not in PROJECTIONS and not is_rigid(matrix):
        raise HyperframeError(f"line {number} ({key}) does not hold a rotation. Correct it.")
    return matrix


@lru_cache(maxsize=64)
def _parsed(text: str) -> KittiCalibration:
    matrices: dict[str, Array] = {}
    for number, key, rest in entries_of(text):
        if name := _SPELLINGS.get(key.lower()):
            values = numbers_of(number, key, rest)
            # Converters write zeros, or nothing, for a sensor that they do not have.
            if not values.any() and name not in (RECTIFICATION, FROM_LIDAR):
                continue
            matrix = _matrix(number, key, values)
            if not np.array_equal(matrices.setdefault(name, matrix), matrix):
                raise HyperframeError(f"line {number} gives a second {key}. Remove one of them.")
    for name, other in ((RECTIFICATION, "R_rect"), (FROM_LIDAR, "Tr_velo_cam")):
        if name not in matrices:
            raise HyperframeError(f"it has no line for {name} or {other}. Add it.")
    return KittiCalibration(matrices)


def odometry_calibration(text: str) -> KittiCalibration:
    """The odometry benchmark's `Tr` leads from the lidar straight to the rectified camera 0.

    The copies that come with the images lack it. Those still relate the cameras to each other.
    """
    entries = {key: values for _, key, values in entries_of(text)}
    added = {
        RECTIFICATION: "1 0 0 0 1 0 0 0 1",
        FROM_LIDAR: entries.get("Tr", _CAMERA_FROM_VEHICLE),
    }
    return _parsed("\n".join([text, *(f"{key}: {values}" for key, values in added.items())]))


def read_calibration(path: Path) -> KittiCalibration:
    """Files with the same text give the same object."""
    with reading(path, "KITTI calibration"):
        return _parsed(read_text(path))
