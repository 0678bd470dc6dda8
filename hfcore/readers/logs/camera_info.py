"""A camera's intrinsics and its place in its frame, from `CameraInfo` or `CameraCalibration`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from hfcore.geometry.rigid import rigid_matrix
from hfcore.model import calibration
from hfcore.model.messages import Message, frame_id_of
from hfcore.timing.units import Array

_FISHEYE_MODELS = ("equidistant", "fisheye", "kannala_brandt")
_KNOWN_MODELS = ("", "plumb_bob", "rational_polynomial", *_FISHEYE_MODELS)
_USED_COEFFICIENTS = 8
_SAME_SHAPE = 0.02
"""How much rounding may change the aspect ratio of a resized image."""

Size = tuple[int, int]


def _matrix(values: Any, columns: int) -> Array:
    """All zeros if the message has none."""
    given = np.array(() if values is None else values, float)
    usable = given.size == 3 * columns and np.isfinite(given).all()
    return given.reshape(3, columns) if usable else np.zeros((3, columns))


@dataclass(frozen=True, eq=False)
class CameraInfo:
    frame_id: str
    size: Size
    """Of the whole sensor, at which the camera was calibrated."""
    model: str
    distortion: list[float]
    matrix: Array
    rectified_from_raw: Array
    projection: Array
    binning: Size
    region: tuple[int, int, int, int]
    """The x, y, width and height of the raw image on the sensor, before binning."""
    rectify_region: bool

    @staticmethod
    def of(message: Message) -> CameraInfo:
        fields = {key.lower(): value for key, value in message.items()}
        rotation = _matrix(fields.get("r"), 3)
        if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01):
            rotation = np.eye(3)  # Monocular drivers often leave it at zero.
        roi = fields.get("roi") or {}
        x, y, width, height = (
            int(roi.get(n, 0)) for n in ("x_offset", "y_offset", "width", "height")
        )
        size = int(fields.get("width", 0)), int(fields.get("height", 0))
        return CameraInfo(
            frame_id_of(message),
            size,
            str(fields.get("distortion_model", "")),
            [float(value) for value in fields.get("d", ())],
            _matrix(fields.get("k"), 3),
            rotation,
            _matrix(fields.get("p"), 4),
            (int(fields.get("binning_x") or 1), int(fields.get("binning_y") or 1)),
            (x, y, width or size[0] - x, height or size[1] - y),
            bool(roi.get("do_rectify")),
        )

    @property
    def is_calibrated(self) -> bool:
        return bool(self.matrix[0, 0] or self.projection[0, 0])

    @property
    def baseline(self) -> Array:
        """Where the second camera of a stereo pair is, in the first one's rectified frame."""
        if not self.projection[0, 0] * self.projection[1, 1]:
            return np.zeros(3)
        return -np.linalg.solve(self.projection[:, :3], self.projection[:, 3])

    def same_as(self, other: CameraInfo) -> bool:
        return all(np.array_equal(a, vars(other)[name]) for name, a in vars(self).items())

    def frame_from_camera(self, rectified: bool, first: CameraInfo | None) -> Array:
        """The pose of the raw or the rectified camera in the frame that the message names.

        That frame is the raw optical frame of `first`, if this is the second camera of its pair.
        """
        pose = rigid_matrix((first or self).rectified_from_raw.T)
        if first:
            pose = pose @ rigid_matrix(np.eye(3), self.baseline)
        if rectified:
            return pose
        return pose @ rigid_matrix(self.rectified_from_raw) if first else np.eye(4)

    def _rectified_region(self) -> tuple[int, int, int, int]:
        """The largest box inside the region's rectified corners, as ROS's image_geometry has it."""
        import cv2

        x, y, width, height = self.region
        corners = np.array([[[x + dx, y + dy] for dy in (0, height) for dx in (0, width)]], float)
        fisheye = self.model.lower() in _FISHEYE_MODELS
        undistort: Any = cv2.fisheye.undistortPoints if fisheye else cv2.undistortPoints
        padded = np.array([*self.distortion, *[0.0] * _USED_COEFFICIENTS])
        coefficients = padded[: 4 if fisheye else _USED_COEFFICIENTS]
        moved = undistort(
            corners, self.matrix, coefficients, R=self.rectified_from_raw, P=self.projection
        )
        xs, ys = moved.reshape(2, 2, 2).round(3).transpose(2, 0, 1)
        left, top = int(np.ceil(xs[:, 0].min())), int(np.ceil(ys[0].min()))
        return left, top, int(xs[:, 1].max()) - left, int(ys[1].max()) - top

    def _region_of(self, rectified: bool, actual: Size | None) -> tuple[int, int, int, int]:
        whole = (0, 0, *(self.size if all(self.size) else actual or self.size))
        # Some drivers report a region, such as that for auto exposure, and do not crop to it.
        if min(self.region[2:]) <= 0 or actual == self.size:
            return whole
        cropped = self.region != whole
        if rectified and cropped and self.rectify_region and any(self.distortion):
            return self._rectified_region()
        return self.region

    def intrinsics(self, rectified: bool, actual: Size | None) -> tuple[dict[str, Any], list[str]]:
        """The calibration of images of the `actual` size, and phrases on what it cannot express."""
        matrix = self.projection[:, :3] if rectified else self.matrix
        model, distortion = ("", []) if rectified else (self.model, self.distortion)
        if not matrix[0, 0]:
            return {}, []
        if model.lower() not in _KNOWN_MODELS:
            return {}, [f"has no intrinsics, because the distortion model {model!r} is not known"]
        x, y, width, height = self._region_of(rectified, actual)
        values = [matrix[0, 0], matrix[1, 1], matrix[0, 2] - x, matrix[1, 2] - y]
        found = calibration.lens(values, (width, height), distortion, model)
        remarks = []
        if matrix[0, 1] or any(distortion[_USED_COEFFICIENTS:]):
            remarks.append("has a skew, prism or tilt in its calibration, which projection ignores")
        binned = width // self.binning[0], height // self.binning[1]
        size = actual or binned
        if size != (width, height) and min(*size, *binned) > 0:
            found = calibration.scaled(found, (width, height), size)
            if abs(size[0] * binned[1] / (size[1] * binned[0]) - 1) > _SAME_SHAPE:
                remarks.append(
                    f"is {size[0]}×{size[1]} and its calibration is for {binned[0]}×{binned[1]}. "
                    "The intrinsics assume that it was stretched, not cropped"
                )
        return found, remarks
