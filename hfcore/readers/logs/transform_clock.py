"""Timestamps for a transform topic, whose messages come from many nodes and maybe many clocks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hfcore.model.finding import Finding
from hfcore.model.messages import OTHER_CLOCK_NS, transforms_in
from hfcore.model.timebase import Timebase
from hfcore.readers.logs.messages import Messages
from hfcore.timing.units import NO_TIMESTAMP, Array, counted

_LAGS_FROM_A_TOPIC = 1000
_INSPECTED_MESSAGES = 48
"""About how many messages are decoded to name the coordinate frames that are on another clock."""


def _usual_lags(receive_ns: Array, others: Sequence[tuple[Array, Array]]) -> Array:
    """The other topics' lag (receive time minus capture time) at each of these receive times.

    The two rows hold the nearest lag before and after. Lags are looked up by time, because a
    simulator's clock may run at any speed.
    """
    received, lags = [], []
    for capture, receive in others:
        rows = np.flatnonzero((capture != 0) & (capture != NO_TIMESTAMP))
        rows = rows[:: max(len(rows) // _LAGS_FROM_A_TOPIC, 1)]
        received.append(receive[rows])
        lags.append(receive[rows] - capture[rows])
    times = np.concatenate(received)
    order = np.argsort(times, kind="stable")
    before = np.maximum(np.searchsorted(times[order], receive_ns, "right") - 1, 0)
    after = np.minimum(before + 1, len(order) - 1)
    nearest: Array = np.concatenate(lags)[order][np.stack([before, after])]
    return nearest


def on_common_clock(
    messages: Messages, capture: Array, receive: Array, others: Sequence[tuple[Array, Array]]
) -> tuple[Array, list[Finding]]:
    """Capture times in which messages on another clock are timed by their arrival instead.

    `others` are the (capture, receive) times of the topics that are on the recording's clock.
    """
    stamped = (capture != 0) & (capture != NO_TIMESTAMP)
    if not stamped.any():
        return capture, []
    lags = receive - capture
    if others:
        usual = _usual_lags(receive, others)
    else:
        usual = np.full((1, len(lags)), np.sort(lags[stamped])[np.count_nonzero(stamped) // 2])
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
    where = f" in {counted(len(suspects), 'message')}" if len(suspects) else ""
    message = (
        f"{messages.name} has transforms on another clock than the sensors'{where} "
        f"({', '.join(sorted(edges)[:4])}). They are set aside."
    )
    facts = ("separate_clocks", "warning", messages.name, None, None, message)
    return times, [Finding(*facts, code="transforms_set_aside", count=len(suspects) or None)]


def _evenly_spaced(indexes: Array) -> list[int]:
    spread: list[int] = indexes[:: max(len(indexes) // _INSPECTED_MESSAGES, 1)].tolist()
    return spread


def transform_timebase(capture: Array, receive: Array) -> Timebase:
    """The timebase of a transform topic.

    Some nodes publish transforms with future timestamps, so a backward step of a few seconds is not
    a fault here.
    """
    timebase = Timebase.from_source(capture, receive, least_reset_ns=OTHER_CLOCK_NS)
    return replace(timebase, faults=tuple(f for f in timebase.faults if f.kind != "out_of_order"))
