"""Timestamps for a transform topic, whose messages come from many nodes and maybe many clocks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hfcore.model.finding import Finding
from hfcore.model.transform_topics import TransformTable
from hfcore.readers.logs.messages import Messages
from hfcore.timing.clocks import has_capture_time
from hfcore.timing.resets import JoinedClock
from hfcore.timing.units import OTHER_CLOCK_NS, SECOND, Array, counted

_LAGS_FROM_A_TOPIC = 1000
_INSPECTED_MESSAGES = 48
"""About how many messages are decoded to name the coordinate frames that are on another clock."""


Times = tuple[Array, Array]
"""A topic's capture times and receive times, in the file's order and with resets undone."""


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


def _steady_lags(receive_ns: Array, others: Sequence[Times], usual: Array) -> Array:
    """The busiest topic's lags, where they are within a second of the `usual` ones.

    Sensors lag by different amounts, so taking each in turn would reorder messages and open gaps.
    """
    busiest = max(others, key=lambda times: np.count_nonzero(has_capture_time(times[0])))
    lags = _usual_lags(receive_ns, [busiest])[0]
    return np.where(np.abs(lags - usual) < SECOND, lags, usual)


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
    messages: Messages, capture: JoinedClock, receive: Array, others: Sequence[Times]
) -> tuple[JoinedClock, list[Finding]]:
    """Capture times in which messages on another clock are timed by their arrival instead.

    `others` are the (capture, receive) times of the topics that are on the recording's clock.
    """
    joined = capture.joined_ns
    stamped = has_capture_time(joined)
    if not stamped.any():
        return capture, []
    others = others or [_main_clock(joined, receive)]
    usual = _usual_lags(receive, others)
    on_other_clock = (np.abs(receive - joined - usual) > OTHER_CLOCK_NS).all(axis=0)
    if on_other_clock.any():
        arrivals = receive - _steady_lags(receive, others, usual[0])
        times = np.where(on_other_clock, arrivals, joined)
        capture = replace(capture, raw_ns=times - (joined - capture.raw_ns), joined_ns=times)
    inspected = [
        *_evenly_spaced(np.flatnonzero(on_other_clock)),
        *_evenly_spaced(np.arange(len(joined))),
    ]
    table = TransformTable.of(messages.decodable(inspected))
    aside = ~table.on_clock(capture.raw_ns[table.keys[:, 1]])
    edges = {" → ".join(table.edges[edge]) for edge in table.keys[aside, 0].tolist()}
    if not edges:
        return capture, []
    count = int(np.count_nonzero(on_other_clock & stamped))  # An empty message has no timestamp.
    where = f" in {counted(count, 'message')}" if count else ""
    message = (
        f"{messages.name} has transforms on another clock than the sensors'{where} "
        f"({', '.join(sorted(edges)[:4])}). "
        "They place no sensor here, and an exported log keeps them."
    )
    facts = ("separate_clocks", "warning", messages.name, None, None, message)
    return capture, [Finding(*facts, code="transforms_set_aside", count=count or None)]


def _evenly_spaced(indexes: Array) -> list[int]:
    spread: list[int] = indexes[:: max(len(indexes) // _INSPECTED_MESSAGES, 1)].tolist()
    return spread
