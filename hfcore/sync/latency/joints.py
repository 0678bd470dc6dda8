"""Which column of one channel is to be compared with which column of another."""

from __future__ import annotations

from dataclasses import dataclass

from hfcore.errors import HyperframeError
from hfcore.model.column_sets import MOST_COLUMNS, column_names
from hfcore.model.frame import Hyperframe
from hfcore.sync.latency.measure import match_by_value
from hfcore.sync.latency.pairing import command_pairs, pair_columns
from hfcore.sync.latency.reading import choose_stretches, read_series


@dataclass(frozen=True)
class ComparedJoints:
    command: str
    state: str
    columns: list[tuple[str, str]]
    """For each joint, its column in `command` and that in `state`."""
    by: str
    """`name`, `number`, or `value` if the joints went to the states nearest to their commands."""


def compared_joints(frame: Hyperframe, first: str, second: str) -> ComparedJoints:
    """The channels may be given in either order."""
    command, state = (second, first) if (second, first) in command_pairs(frame) else (first, second)
    ours, theirs = frame._channel(command), frame._channel(state)
    pairing = pair_columns(command, ours, state, theirs)
    if pairing is None or max(*pairing.commands, *pairing.states) >= MOST_COLUMNS:
        raise HyperframeError(
            f"The columns of {command} match those of {state} neither by name nor by number. "
            "Drag the ones that you want to compare into one row."
        )
    states = list(pairing.states)
    if pairing.by == "value":
        stretches = choose_stretches(ours, pairing.commands, theirs, _no_tick)
        if not stretches:
            raise HyperframeError(
                f"{command} names no joints and does not overlap {state} in time, so its columns "
                "cannot be paired. Line up their clocks first."
            )
        order = match_by_value(
            read_series(ours, pairing.commands, stretches, _no_tick),
            read_series(theirs, pairing.states, stretches, _no_tick),
        )
        states = [states[at] for at in order]
    our_names, their_names = column_names(ours), column_names(theirs)
    columns = [
        (our_names[a], their_names[b]) for a, b in zip(pairing.commands, states, strict=True)
    ]
    return ComparedJoints(command, state, columns, pairing.by)


def _no_tick() -> None:
    pass
