"""From what a user asks for to a derived signal's definition, and suggestions for asking."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from itertools import count
from typing import Any

from hfcore.errors import HyperframeError, one_of
from hfcore.model.annotations.derivation import Derivation, Input
from hfcore.model.channel import Channel
from hfcore.model.columns import axis_of
from hfcore.model.derived.channels import DerivedSamples, operand_for
from hfcore.model.derived.operands import Operand
from hfcore.model.derived.operations import OPERATIONS
from hfcore.model.frame_data import FrameData
from hfcore.timing.units import SECOND

Columns = str | Sequence[str] | None


def _names(columns: Columns) -> tuple[str, ...]:
    if columns is None:
        return ()
    names = tuple(columns) if isinstance(columns, list | tuple) else (columns,)
    if not names or not all(isinstance(name, str) for name in names):
        raise HyperframeError(f"Columns are given by a name or a list of names, not {columns!r}.")
    return tuple(map(str, names))


def _input(frame: FrameData, name: str, columns: Columns) -> Input:
    samples = frame._channel(name).samples
    if isinstance(samples, DerivedSamples):
        return Input(samples.name, _names(columns), derived=True)
    return Input(name, _names(columns))


def define(
    frame: FrameData, operation: str, channel: str, columns: Columns, parameters: Mapping[str, Any]
) -> DerivedSamples:
    """A signal whose `derivation` works on `frame`, as far as can be told without reading."""
    one_of("operation", operation, list(OPERATIONS))
    checked = OPERATIONS[operation].checked(parameters)
    names, inputs = [channel], [_input(frame, channel, columns)]
    if OPERATIONS[operation].inputs == 2:
        other, other_columns = parameters.get("other"), parameters.get("other_columns")
        if other is None and other_columns is None:
            raise HyperframeError("A difference needs the channel to subtract. Give it as other.")
        names.append(channel if other is None else other)
        if other_columns is None:
            other_columns = _counterpart(frame, channel, columns, names[1])
        inputs.append(_input(frame, names[1], other_columns))
    given = {key: value for key, value in checked.items() if value is not None}
    derivation = Derivation(operation, tuple(inputs), given)
    return DerivedSamples("", derivation, [frame.channels[name] for name in names])


def _counterpart(frame: FrameData, channel: str, columns: Columns, other: str) -> Columns:
    """The columns of `other` with the same names. If it lacks any, all of its columns."""
    names = _names(columns) or frame.channels[channel].columns
    try:
        theirs = Operand.of(other, frame._channel(other), names)
    except HyperframeError:
        return None
    if theirs.reads_fields and not Operand.of(channel, frame.channels[channel], names).reads_fields:
        return None
    return names or None


def applies(operation: str, channel: Channel, columns: Columns = None) -> bool:
    """Whether an operation is worth offering for these columns of a channel."""
    try:
        operand = operand_for(OPERATIONS[operation], Input("", _names(columns)), channel)
    except HyperframeError:
        return False
    return bool(OPERATIONS[operation].suits(operand))


def suggested_parameters(operation: str, channel: Channel) -> dict[str, Any]:
    """The values that a form starts with: degrees, and a low-pass at a tenth of the rate."""
    values = {parameter.name: parameter.default for parameter in OPERATIONS[operation].parameters}
    if operation == "euler":
        values["unit"] = "deg"
    elif operation == "filter" and (period_ns := channel.timebase.cadence.period_ns):
        values["high_hz"] = float(f"{SECOND / period_ns / 10:.1g}")
    return values


def suggested_name(
    frame: FrameData, operation: str, channel: str, columns: Columns = None, **parameters: Any
) -> str:
    """A name that no channel has, such as `"|accel|"` or `"gyro y, low-pass 3 Hz"`."""
    source = _spoken(frame, channel, columns)
    other = parameters.get("other") or channel
    subtracted = _spoken(frame, other, parameters.get("other_columns"))
    if subtracted == source:
        subtracted = other
    name = OPERATIONS[operation].name.format(
        source=source,
        other=subtracted,
        band=_band(parameters.get("low_hz"), parameters.get("high_hz")),
    )
    taken = {*frame.channels, *frame.context.edits.derived}
    return name if name not in taken else unused_name(f"{name} of {channel}", taken)


def unused_name(name: str, taken: Container[str]) -> str:
    numbered = (f"{name} {number}" for number in count(2))
    return name if name not in taken else next(new for new in numbered if new not in taken)


def _spoken(frame: FrameData, channel: str, columns: Columns) -> str:
    """A short name for some columns: `"gyro y"` for the y of the group gyro."""
    names, layout = _names(columns), frame._channel(channel).layout
    if not names or names == layout.columns:
        return channel
    for group, members in frame.channels[channel].groups.items():
        if list(names) == members and group != "angles":
            return group
        if len(names) == 1 and names[0] in members and axis_of(names[0]):
            return f"{group} {axis_of(names[0])}"
    return ", ".join(names) if len(names) <= 3 else f"{len(names)} columns of {channel}"


def _band(low_hz: float | None, high_hz: float | None) -> str:
    if low_hz and high_hz:
        return f"band-pass {low_hz:g}–{high_hz:g} Hz"
    if low_hz:
        return f"high-pass {low_hz:g} Hz"
    return f"low-pass {high_hz:g} Hz" if high_hz else "filtered"
