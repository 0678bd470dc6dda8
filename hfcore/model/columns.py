"""Units and groups of a signal's columns, from the names that devices usually give them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hfcore.timing.interpolation import Geometry
from hfcore.timing.units import Array

Groups = dict[str, tuple[int, ...]]

_UNIT = re.compile(r"\s*(?:\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\))\s*$")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_AXES = ("x", "y", "z", "w")
# Patterns that classify a vector by its name without the axis. The first match wins.
_FAMILIES = (
    ("", r"\b(bias|cov|covariance|std|sigma|variance|error|accuracy)\b|^b [wa]\b"),
    ("angular_accel", r"\bang(ular)? acc"),
    ("gyro", r"\bgyr|\bang(ular)? ?(vel|rate|speed)|\brotation rate|\bomega|^w( rs s)?$|^g$"
             r"|\b(twist|vel) angular\b"),
    ("accel", r"acc(el|eler\w+)?\b|\bacc|^a( rs s)?$"),
    ("mag", r"\bmag|^m$"),
    ("angles", r"\beuler"),
    ("orientation", r"\bquat|\borient|\brot(ation)?\b|\battitude|^q( rs)?$|\bq$"),
    ("velocity", r"\bvel|^v( rs r)?$|\btwist linear\b"),
    ("position", r"\bpos\b|\bposition|\btrans(lation)?\b|^p( rs r)?$|^t$"),
)  # fmt: skip
_BY_UNIT = {"rad/s": "gyro", "deg/s": "gyro", "m/s²": "accel", "g": "accel", "ut": "mag"}
_SPELLINGS = {
    "rad s^-1": "rad/s", "rad/sec": "rad/s", "°/s": "deg/s", "dps": "deg/s", "deg/sec": "deg/s",
    "m s^-2": "m/s²", "m/s^2": "m/s²", "m/s2": "m/s²", "m/(s^2)": "m/s²", "m/s/s": "m/s²",
    "m s^-1": "m/s", "°": "deg", "degrees": "deg", "degree": "deg", "radians": "rad",
    "no_units": "",
}  # fmt: skip
_ANGLE = re.compile(r"\b(roll|pitch|yaw|heading|azimuth|bearing|course|theta|euler)\b")
_NOT_ANGLE = re.compile(r"\b(rate|vel|velocity|speed|acc|accuracy|std|error|joint|wrist|pos)\b")
_COMMAND = re.compile(r"\b(actions?|commands?|cmd|gripper|setpoint|rewards?|dones?|terminals?)\b")
_LATITUDE = re.compile(r"(\w+ )*lat(itude)?( deg(rees)?)?")
_LONGITUDE = re.compile(r"(\w+ )*(lon|lng|long|longitude)( deg(rees)?)?")
_ALTITUDE = re.compile(r"(\w+ )*(alt|altitude|height|elevation)( m)?")
TURNS = {"rad": 2 * math.pi, "deg": 360.0}
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048}


def words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def tidy_unit(unit: str) -> str:
    return _SPELLINGS.get(unit.strip().lower(), unit.strip())


def split_unit(name: str) -> tuple[str, str]:
    """Split a column name such as `"Gyro X (rad/s)"` into its name and its unit."""
    found = _UNIT.search(name)
    if not found or not found.start() or (found[1] or found[2]) in (*_AXES, "X", "Y", "Z"):
        return name.strip(), ""
    return name[: found.start()].strip(), tidy_unit(found[1] or found[2] or "")


def without_unit(name: str) -> str:
    """A column's name as it is shown. An index, as in `q[0]`, is no unit and stays."""
    bare, unit = split_unit(name)
    return name.strip() if unit.isdigit() else bare


def _stem_and_axis(name: str) -> tuple[str, str]:
    parts = [word for word in words(split_unit(name)[0]) if word not in ("axis", "element")]
    indexed = re.search(r"\[([012])\]$", name)
    if indexed and family_of(" ".join(parts)) in ("gyro", "accel", "mag"):
        return " ".join(parts), _AXES[int(indexed[1])]
    if parts and parts[-1] in ("scalar", "s") and len(parts) > 1:
        parts[-1] = "w"
    if len(parts) == 2 and parts[0] == "q" and parts[1] in tuple("0123"):
        return "q", "wxyz"[int(parts[1])]
    for at in reversed(range(len(parts))):
        if parts[at] in _AXES:
            return " ".join(parts[:at] + parts[at + 1 :]), parts[at]
    glued = re.fullmatch(
        r"([agmpqtvw]|acc|accel|gyr|gyro|mag|pos|quat)([xyzw])", "".join(parts[-1:])
    )
    return (" ".join([*parts[:-1], glued[1]]), glued[2]) if glued else ("", "")


def axis_of(name: str) -> str:
    """The x, y, z or w that a column's name gives it, or ""."""
    return _stem_and_axis(name)[1]


def gps_columns(columns: Sequence[str], groups: Groups) -> tuple[int, ...]:
    """The columns of latitude, longitude and, if there is one, altitude. Empty without a pair."""
    if len(groups.get("gps", ())) >= 2:
        return groups["gps"][:3]
    texts = [" ".join(words(split_unit(name)[0])) for name in columns]
    latitude, longitude, altitude = (
        tuple(at for at, text in enumerate(texts) if pattern.fullmatch(text))[:1]
        for pattern in (_LATITUDE, _LONGITUDE, _ALTITUDE)
    )
    return latitude + longitude + altitude if latitude and longitude else ()


@lru_cache(4096)
def family_of(name: str, unit: str = "") -> str | None:
    """The family (`gyro`, `accel`, ...) that a vector's name or unit implies.

    Returns "" for a vector that is known to be in none, such as a bias, and `None` if nothing
    matches.
    """
    text = " ".join(words(name))
    named = next((family for family, pattern in _FAMILIES if re.search(pattern, text)), None)
    return _BY_UNIT.get(unit.lower()) if named is None else named


def infer_groups(columns: Sequence[str], units: Sequence[str], hint: str = "") -> Groups:
    """Group columns into vectors and quaternions, in x, y, z, w order.

    `hint` gives the family of columns that are named only by their axis.
    """
    vectors: dict[str, dict[str, int]] = {}
    for index, name in enumerate(columns):
        stem, axis = _stem_and_axis(name)
        if axis:
            vectors.setdefault(stem, {}).setdefault(axis, index)
    groups: Groups = {}
    for stem, axes in vectors.items():
        if not {"x", "y", "z"} <= axes.keys():
            continue
        family = family_of(stem, units[axes["x"]])
        if family is None and len(vectors) == 1:
            family = family_of(hint) or ("orientation" if "w" in axes else None)
        elif family is None and not stem and "w" not in axes:
            family = "position"
        if family == "orientation" and "w" not in axes:
            family = ""
        name = family if family and family not in groups else stem.replace(" ", "_")
        if family == "orientation" and name != family and not is_quaternion(name):
            name += "_orientation"
        if name and name not in groups:
            groups[name] = tuple(axes[a] for a in _AXES[: 4 if family == "orientation" else 3])
    texts = [" ".join(words(split_unit(name)[0])) for name in columns]
    angles = [
        index
        for index, text in enumerate(texts)
        if _ANGLE.search(text) and not _NOT_ANGLE.search(text) and units[index] in ("", *TURNS)
    ]
    if angles:
        groups["angles"] = tuple(angles)
    return groups


def is_quaternion(group: str) -> bool:
    return bool(re.search("orient|quat", group.lower()))


@lru_cache(4096)
def is_command(*names: str) -> bool:
    return any(_COMMAND.search(" ".join(words(name))) for name in names)


def geometry(groups: Groups, units: Sequence[str], table: Array) -> Geometry:
    """Say which columns are quaternions and which are angles, for interpolation.

    Angles without a unit are taken as degrees if their largest magnitude in `table` exceeds 2π.
    """
    quaternions = [c for name, c in groups.items() if is_quaternion(name) and len(c) == 4]
    members = groups.get("angles", ())
    largest = max(
        (float(np.fmax.reduce(np.abs(table[:, c]), initial=0)) for c in members), default=0
    )
    guess = "deg" if largest > TURNS["rad"] + 1e-3 else "rad"
    angles = [(column, TURNS.get(tidy_unit(units[column]), TURNS[guess])) for column in members]
    return Geometry(tuple(quaternions), tuple(angles))
