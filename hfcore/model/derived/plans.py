"""For each operation, a function that checks its operands and says what it will give."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.geometry.geodetic import east_north_up
from hfcore.geometry.rigid import roll_pitch_yaw
from hfcore.model.columns import (
    METRES,
    TURNS,
    Groups,
    axis_of,
    gps_columns,
    is_command,
    is_quaternion,
)
from hfcore.model.derived.operands import Operand
from hfcore.model.derived.units import per_second, times_second
from hfcore.timing import calculus
from hfcore.timing.units import SECOND, Array, counted


@dataclass(frozen=True)
class Plan:
    compute: Callable[[], Array]
    columns: tuple[str, ...]
    units: tuple[str, ...]
    groups: Groups = field(default_factory=dict)


def _vectors(source: Operand, suffix: str = "") -> Groups:
    """The groups that are still vectors after arithmetic, unlike angles and quaternions."""
    return {
        group + suffix: members
        for group, members in source.groups.items()
        if group not in ("angles", "gps") and not is_quaternion(group)
    }


def magnitude(source: Operand) -> Plan:
    units = sorted(set(source.units))
    if len(units) > 1 and all(units[-2:]):
        raise HyperframeError(
            f"These columns of {source.name} have different units ({', '.join(units[-2:])}), so "
            f"they have no magnitude. Choose a group: {', '.join(source.groups) or 'it has none'}."
        )
    unit = units[0] if len(units) == 1 else ""
    return Plan(partial(_magnitude, source), ("magnitude",), (unit,))


def _magnitude(source: Operand) -> Array:
    return np.asarray(np.linalg.norm(source.read(), axis=1, keepdims=True))


def quaternion_order(source: Operand) -> str | None:
    """The order of four columns, such as `"wxyz"`, if their names or their group tell it."""
    named = "".join(map(axis_of, source.columns))
    if sorted(named) == sorted("xyzw"):
        return named
    # Readers give the name "quaternion" to four numbers in an unknown order.
    known = [c for name, c in source.groups.items() if is_quaternion(name) and name != "quaternion"]
    if known and len(known[0]) == len(source.picks) == 4:
        return "".join("xyzw"[known[0].index(at)] for at in range(4))
    return None


def euler(source: Operand, unit: str, order: str | None) -> Plan:
    if len(source.picks) != 4 or len(set(source.units)) > 1:
        raise HyperframeError(
            f"Roll, pitch and yaw need the four columns of a quaternion. Choose those of "
            f"{source.name}."
        )
    order = order or quaternion_order(source)
    if order is None:
        raise HyperframeError(
            f"The column names of {source.name} do not say which part of the quaternion is w. "
            'Give the order, "xyzw" or "wxyz".',
            code="quaternion_order",
        )
    compute = partial(_euler, source.only([order.index(axis) for axis in "xyzw"]), unit)
    return Plan(compute, ("roll", "pitch", "yaw"), (unit,) * 3, {"angles": (0, 1, 2)})


def _euler(source: Operand, unit: str) -> Array:
    return roll_pitch_yaw(source.read()) * (TURNS[unit] / TURNS["rad"])


def derivative(source: Operand) -> Plan:
    columns = tuple(f"{column}_rate" for column in source.columns)
    units = tuple(map(per_second, source.units))
    return Plan(partial(_derivative, source), columns, units, _vectors(source, "_rate"))


def _derivative(source: Operand) -> Array:
    values = source.read()
    values = calculus.continuous(values, source.geometry(values))
    return calculus.derivative(source.channel.timestamps_ns, values)


def integral(source: Operand) -> Plan:
    columns = tuple(f"{column}_integral" for column in source.columns)
    units = tuple(map(times_second, source.units))
    return Plan(partial(_integral, source), columns, units, _vectors(source, "_integral"))


def _integral(source: Operand) -> Array:
    return calculus.integral(source.channel.timestamps_ns, source.read())


def band_pass(source: Operand, low_hz: float | None, high_hz: float | None) -> Plan:
    cutoffs = [cutoff for cutoff in (low_hz, high_hz) if cutoff is not None]
    if not cutoffs or min(cutoffs) <= 0 or (len(cutoffs) == 2 and cutoffs[0] >= cutoffs[1]):
        raise HyperframeError(
            "A filter passes the band from low_hz up to high_hz. Give either or both, above zero."
        )
    usual = source.channel.timebase.cadence
    if usual.regular and 2 * max(cutoffs) * usual.period_ns >= SECOND:
        raise HyperframeError(
            f"{source.name} has no frequencies above {SECOND / usual.period_ns / 2:.4g} Hz, which "
            f"is half its rate. Choose a lower cutoff than {max(cutoffs):g} Hz."
        )
    groups = source.groups if low_hz is None else _vectors(source)
    compute = partial(_band_pass, source, low_hz, high_hz)
    return Plan(compute, source.columns, source.units, groups)


def _band_pass(source: Operand, low_hz: float | None, high_hz: float | None) -> Array:
    values = source.read()
    geometry = source.geometry(values)
    smooth = calculus.continuous(values, geometry)
    out = calculus.band_passed(source.channel.timestamps_ns, smooth, low_hz, high_hz)
    if low_hz is not None:
        return out
    # Give each angle the whole turns that its sample has, and each quaternion its sample's sign.
    for column, _ in geometry.angles:
        out[:, column] += values[:, column] - smooth[:, column]
    for group in map(list, geometry.quaternions):
        signs = np.sign((values[:, group] * smooth[:, group]).sum(axis=1, keepdims=True))
        out[:, group] *= signs / np.linalg.norm(out[:, group], axis=1, keepdims=True)
    return out


def scale(source: Operand, factor: float, offset: float, unit: str | None) -> Plan:
    units = source.units
    if unit is not None or abs(factor) != 1:
        units = (unit or "",) * len(units)
    groups = _vectors(source)
    angles = source.groups.get("angles", ())
    if angles and (unit in TURNS or abs(factor) == 1):
        groups["angles"] = angles
    return Plan(partial(_scale, source, factor, offset), source.columns, units, groups)


def _scale(source: Operand, factor: float, offset: float) -> Array:
    return source.read() * factor + offset


def difference(source: Operand, other: Operand) -> Plan:
    width = len(source.picks)
    if len(other.picks) == 1:
        other = other.only([0] * width)
    elif len(other.picks) != width:
        raise HyperframeError(
            f"{counted(len(other.picks), 'column')} of {other.name} cannot be subtracted from "
            f"{width} of {source.name}. Choose as many, or one."
        )
    for mine, theirs in zip(source.units, other.units, strict=True):
        if mine and theirs and mine != theirs:
            raise HyperframeError(
                f"{source.name} is in {mine} and {other.name} in {theirs}. Scale one of them first."
            )
    units = tuple(mine or theirs for mine, theirs in zip(source.units, other.units, strict=True))
    return Plan(partial(_difference, source, other), source.columns, units, _vectors(source))


def _difference(source: Operand, other: Operand) -> Array:
    mine, theirs = source.read(), other.read()
    geometry, other_geometry = source.geometry(mine), other.geometry(theirs)
    times, other_times = source.channel.timestamps_ns, other.channel.timestamps_ns
    if not np.array_equal(times, other_times):
        hold = is_command(other.name) or other.channel.dtype.kind in "biu"
        theirs = calculus.continuous(theirs, other_geometry)
        theirs = calculus.resampled(other_times, theirs, times, hold)
    for group in map(list, geometry.quaternions):
        theirs[np.ix_((mine[:, group] * theirs[:, group]).sum(axis=1) < 0, group)] *= -1
    out: Array = mine - theirs
    # Small angles without a unit pass for radians, so the larger of the two turns is the true one.
    for column, turn in dict(sorted(geometry.angles + other_geometry.angles)).items():
        out[:, column] -= turn * np.rint(out[:, column] / turn)
    return out


def local_metres(source: Operand) -> Plan:
    named = gps_columns(source.columns, source.groups)
    if named:
        source = source.only(named)
    units = source.units
    in_degrees = all(unit.lower() in ("", "deg", "rad") for unit in units[:2])
    if len(units) not in (2, 3) or not in_degrees or not set(units[2:]) <= {"", *METRES}:
        raise HyperframeError(
            f"Local metres need latitude and longitude in degrees, and may have altitude in "
            f"metres. Choose those columns of {source.name}."
        )
    columns = ("east", "north", "up")[: len(units)]
    groups: Groups = {"position": (0, 1, 2)} if len(units) == 3 else {}
    return Plan(partial(_local_metres, source), columns, ("m",) * len(units), groups)


def _local_metres(source: Operand) -> Array:
    factors = [np.degrees(1) if unit == "rad" else METRES.get(unit, 1) for unit in source.units]
    fixes = source.read() * factors
    if "status.status" in source.channel.columns:  # In a NavSatFix, -1 means that there is no fix.
        status = Operand.of(source.name, source.channel, ["status.status"]).read()
        fixes[status[:, 0] < 0] = np.nan
    return east_north_up(fixes)
