"""Fields of standard messages which say that other fields hold no measurement."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hfcore.model.messages import FieldPath, Message, value_at
from hfcore.timing.units import Array

_IMU_COVARIANCES = {
    "orientation": "orientation_covariance",
    "gyro": "angular_velocity_covariance",
    "accel": "linear_acceleration_covariance",
}


@dataclass(frozen=True)
class AbsenceRule:
    columns: Sequence[str]
    """The columns that become NaN."""
    fields: Sequence[FieldPath]
    applies: Callable[..., Array]
    """Takes the values of each of `fields`, and gives which messages have no measurement."""
    reason: str

    def holds_for(self, message: Message) -> bool:
        return bool(self.applies(*(np.array(value_at(message, path)) for path in self.fields)))


def _out_of_range(distance: Array, least: Array, most: Array) -> Array:
    """Infinity is kept, because it says on which side of the range the object is."""
    outside = (distance < least) | (distance > most)
    return np.asarray(outside & np.isfinite(distance) & (least < most))


def absence_rules(
    kind: str, columns: Sequence[str], groups: Mapping[str, Sequence[str]]
) -> list[AbsenceRule]:
    if kind == "Imu":
        return [
            AbsenceRule(groups[group], [(field, 0)], lambda first: first == -1, f"{field} is -1")
            for group, field in _IMU_COVARIANCES.items()
            if group in groups
        ]
    if "gps" in groups and "status.status" in columns:
        status = [("status", "status")]
        return [AbsenceRule(groups["gps"], status, lambda code: code < 0, "it has no fix")]
    if kind == "Range" and "range" in columns:
        fields = [("range",), ("min_range",), ("max_range",)]
        return [AbsenceRule(["range"], fields, _out_of_range, "it is outside its own limits")]
    return []
