"""The table of operations, from which the window builds its menus and its form."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from hfcore.errors import HyperframeError, one_of
from hfcore.model.columns import gps_columns, is_quaternion
from hfcore.model.derived import plans
from hfcore.model.derived.operands import Operand


@dataclass(frozen=True)
class Parameter:
    name: str
    """Its keyword in `derive`."""
    label: str
    kind: str = "number"
    """`number`, `text`, `choice`, `channel` or `columns`."""
    unit: str = ""
    default: Any = None
    """`None` if it may be left empty."""
    choices: tuple[str, ...] = ()

    def checked(self, value: Any) -> Any:
        if value is None:
            return self.default
        if self.kind == "number":
            if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
                raise HyperframeError(f"{self.name} must be a number, not {value!r}.")
            return float(value)
        if self.kind == "choice":
            one_of(self.name, value, self.choices)
        elif not isinstance(value, str):
            raise HyperframeError(f"{self.name} must be text, not {value!r}.")
        return value


def _quaternion(whole: Operand) -> tuple[int, ...]:
    return next((c for n, c in whole.groups.items() if is_quaternion(n) and len(c) == 4), ())


def _gps(whole: Operand) -> tuple[int, ...]:
    return gps_columns(whole.columns, whole.groups)


def _is_vector(source: Operand) -> bool:
    return len(source.picks) > 1 and len(set(source.units)) == 1 and not _quaternion(source)


def _is_quaternion(source: Operand) -> bool:
    return len(source.picks) == 4 and not any(source.units)


@dataclass(frozen=True)
class Operation:
    title: str
    plan: Callable[..., plans.Plan]
    """Takes an operand for each input, and the other parameters as keywords."""
    name: str
    """The pattern of a suggested name."""
    parameters: tuple[Parameter, ...] = ()
    suits: Callable[[Operand], object] = lambda source: True
    """Whether it is worth offering for these columns."""
    find: Callable[[Operand], tuple[int, ...]] = lambda whole: ()
    """The columns to use when none are named; empty for all."""

    @property
    def inputs(self) -> int:
        return 1 + sum(parameter.kind == "channel" for parameter in self.parameters)

    def checked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A value for each parameter that does not name an input."""
        for name in given:
            one_of("parameter", name, [parameter.name for parameter in self.parameters])
        plain = [p for p in self.parameters if p.kind not in ("channel", "columns")]
        return {p.name: p.checked(given.get(p.name)) for p in plain}


OPERATIONS = {
    "magnitude": Operation("Magnitude", plans.magnitude, "|{source}|", suits=_is_vector),
    "euler": Operation(
        "Roll, pitch and yaw",
        plans.euler,
        "roll, pitch, yaw",
        (
            Parameter("unit", "Unit", "choice", default="rad", choices=("rad", "deg")),
            Parameter("order", "Order of the columns", "choice", choices=("xyzw", "wxyz")),
        ),
        _is_quaternion,
        _quaternion,
    ),
    "derivative": Operation("Derivative", plans.derivative, "{source}, derivative"),
    "integral": Operation("Integral", plans.integral, "{source}, integral"),
    "filter": Operation(
        "Filter",
        plans.band_pass,
        "{source}, {band}",
        (
            Parameter("low_hz", "Pass above", unit="Hz"),
            Parameter("high_hz", "Pass below", unit="Hz"),
        ),
    ),
    "scale": Operation(
        "Scale and offset",
        plans.scale,
        "{source}, scaled",
        (
            Parameter("factor", "Multiply by", default=1.0),
            Parameter("offset", "Then add", default=0.0),
            Parameter("unit", "New unit", "text"),
        ),
    ),
    "difference": Operation(
        "Difference",
        plans.difference,
        "{source} − {other}",
        (
            Parameter("other", "Subtract", "channel"),
            Parameter("other_columns", "Its columns", "columns"),
        ),
    ),
    "local_metres": Operation(
        "GPS as local metres", plans.local_metres, "local metres", suits=_gps, find=_gps
    ),
}
