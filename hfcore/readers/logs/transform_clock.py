"""Timestamps for a transform topic, whose messages come from many nodes and maybe many clocks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hfcore.model.finding import Finding
from hfcore.model.messages import OTHER_CLOCK_NS, transforms_in
from hfcore.model.timebase import Timebase
from hfcore.readers.logs.messages import Messages
from hfcore.timing.clocks import has_capture_time, repair
from hfcore.timing.units import Array, counted

_LAGS_FROM_A_TOPIC = 1000
_INSPECTED_MESSAGES = 48
"""About how many messages are decoded to name the coordinate frames that are on another clock."""


Times = tuple[Array, Array]
"""A topic's capture times and receive times, in the file's order."""


def _around(receive_ns: Array, times_ns: Array, values: Array) -> Array:
    """Two rows: the values at the nearest of `times_ns` before and after each receive time."""
    order = np.argsort(times_ns, kind="stable")
    before = np.maximum(np.searchsorted(times_ns[order], receive_ns, "right") - 1, 0)
    nearest: Array = values[order][np.stack([before, np.minimum(before + 1, len(order) - 1)])]
    return nearest


def _usual_lags(receive_ns: Array, others: Sequence[Times]) -> Array:
    """The other topics' lags (receive time minus capture time) around these receive times.

    Lags are looked up by time, because a simulator's clock may run at any speed.
    """
    received, lags = [], []
    for capture, receive in others:
        rows = np.flatnonzero(has_capture_time(capture))
        rows = rows[:: max(len(rows) // _LAGS_FROM_A_TOPIC, 1)]
        received.append(receive[rows])
        lags.append(receive[rows] - capture[rows])
    return _around(receive_ns, np.concatenate(received), np.concatenate(lags))


def _main_clock(capture: Array, receive: Array) -> Times:
    """For a log without sensors: the messages on the clock that most of them use.

    Clocks that follow one another, and do not alternate, are one clock that was reset.
    """
    rows = np.flatnonzero(has_capture_time(capture))
    lags = receive[rows] - capture[rows]
    ranked = np.sort(lags)
    clocks = np.searchsorted(ranked[1:][np.diff(ranked) > OTHER_CLOCK_NS], lags, "right")
    if np.count_nonzero(np.diff(clocks)) > clocks.max():
        rows = rows[clocks == np.bincount(clocks).argmax()]
    return capture[rows], receive[rows]


def on_common_clock(
    messages: Messages, capture: Array, receive: Array, others: Sequence[Times]
) -> tuple[Array, list[Finding]]:
    """Capture times in which messages on another clock are timed by their arrival instead.

    `others` are the (capture, receive) times of the topics that are on the recording's clock.
    """
    stamped = has_capture_time(capture)
    if not stamped.any():
        return capture, []
    lags = receive - capture
    usual = _usual_lags(receive, others or [_main_clock(capture, receive)])
    on_other_clock = (np.abs(lags - usual) > OTHER_CLOCK_NS).all(axis=0)
    times = np.where(on_other_clock, receive - usual[0], capture)
    suspects = np.flatnonzero(on_other_clock)
    inspected = [*_evenly_spaced(suspects), *_evenly_spaced(np.arange(len(times)))]
    edges = {
        f"{item.parent} → {item.child}"
        for index, message in messages.decodable(inspected)
        for item in transforms_in(message)
        if abs(item.timestamp_ns - int(times[index])) > OTHER_CLOCK_NS
    }
    if not edges:
        return times, []
    count = int(np.count_nonzero(on_other_clock & stamped))  # An empty message has no timestamp.
    where = f" in {counted(count, 'message')}" if count else ""
    message = (
        f"{messages.name} has transforms on another clock than the sensors'{where} "
        f"({', '.join(sorted(edges)[:4])}). They are set aside."
    )
    facts = ("separate_clocks", "warning", messages.name, None, None, message)
    return times, [Finding(*facts, code="transforms_set_aside", count=count or None)]


def _evenly_spaced(indexes: Array) -> list[int]:
    spread: list[int] = indexes[:: max(len(indexes) // _INSPECTED_MESSAGES, 1)].tolist()
    return spread


def transform_timebase(capture: Array, receive: Array, others: Sequence[Times]) -> Timebase:
    """The timebase of a transform topic.

    Some nodes publish transforms with future timestamps, so a backward step of a few seconds is not
    a clock reset here. Where the sensors' clock is reset, the transforms move as the sensors do.
    """
    moved = capture + _reset_shifts(capture, receive, others)
    # A reset that these transforms went through too makes their lag steadier once it is undone.
    if _spread_ns(receive - moved) < _spread_ns(receive - capture):
        timebase = Timebase.from_source(moved, receive, capture, least_reset_ns=OTHER_CLOCK_NS)
    else:
        timebase = Timebase.from_source(capture, receive, least_reset_ns=OTHER_CLOCK_NS)
    return replace(timebase, faults=tuple(f for f in timebase.faults if f.kind != "out_of_order"))


def _spread_ns(lags: Array) -> float:
    return float(np.std(lags - lags[0]))


def _reset_shifts(capture: Array, receive: Array, others: Sequence[Times]) -> Array:
    """How far the busiest sensor's timestamps were moved, to follow a reset, at each message."""
    if not others:
        return np.zeros_like(capture)
    their_capture, their_receive = max(others, key=lambda times: len(times[0]))
    repaired = repair(their_capture)
    if not any(fault.kind == "clock_reset" for fault in repaired.faults):
        return np.zeros_like(capture)
    if repaired.order is not None:
        their_capture, their_receive = their_capture[repaired.order], their_receive[repaired.order]
    lags = _around(receive, their_receive, their_receive - their_capture)
    shifts = _around(receive, their_receive, repaired.placed_ns - their_capture)
    # A message that arrives just at the reset is on the side whose lag is more like its own.
    side = np.abs((receive - capture - lags).astype(float)).argmin(axis=0)
    chosen: Array = shifts[side, np.arange(len(capture))]
    return chosen
