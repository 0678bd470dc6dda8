"""The Sync tab's charts: the evidence for an offset, and a channel's timing."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtGui import QColor

from hfcore.model.channel import Channel
from hfcore.timing.units import SECOND, Array, span_text
from hfviewer.render.ticks import time_ticks
from hfviewer.widgets.chart_data import Plot, Series, histogram
from hfviewer.widgets.theme import colours

if TYPE_CHECKING:
    from hfcore.sync.offset.estimate import Estimate, Evidence

_CURVE_SECONDS = 2.0
"""Short enough that a shift of some tens of milliseconds can be seen."""
_LEAST_CURVE_SAMPLES = 30
_MOST_LAG_POINTS = 600
_CLICK_SHARE = 0.04
"""A click picks a peak within this share of the chart's width, which is about ten pixels."""


def motion_plot(
    estimate: Estimate,
    evidence: Evidence,
    channel: Channel,
    zero_ns: int,
    own: QColor,
    other: QColor,
) -> Plot:
    """The liveliest seconds of both motions. The solid curve has the present correction.

    Until there is one, it has the correction that Apply would set.
    """
    timebase = channel.timebase
    correction = timebase.correction
    if estimate.reliable and not correction:
        correction = estimate.correction
    reach_ns = max(_CURVE_SECONDS * SECOND, _LEAST_CURVE_SAMPLES * timebase.cadence.period_ns) / 2
    matched_ns = estimate.correction.apply(evidence.times_ns, timebase.first_ns)
    middle_ns = _liveliest_time(matched_ns, evidence.motion, reach_ns)
    corrected_ns = correction.apply(evidence.times_ns, timebase.first_ns)
    series = []
    for times_ns, motion, colour, name, style in (
        (evidence.reference_times_ns, evidence.reference_motion, other, evidence.reference, "wide"),
        (evidence.times_ns, evidence.motion, QColor(colours.muted), "", "dashed"),
        (corrected_ns, evidence.motion, own, estimate.channel, "line"),
    ):
        near = np.abs(times_ns - middle_ns) <= reach_ns
        x, y = (times_ns[near] - zero_ns) / SECOND, motion[near]
        series.append(Series(x, np.where(_after_gap(x), np.nan, y), colour, name, style))
    return Plot(series, caption="dashed: as recorded" if len(series[1].x) else "")


def _after_gap(times: Array) -> Array:
    steps = np.diff(times, prepend=times[:1])
    after: Array = steps > 2 * (np.median(steps[1:]) if len(steps) > 1 else 0)
    return after


def _liveliest_time(times_ns: Array, motion: Array, reach_ns: float) -> int:
    """The middle of the stretch in which the motion changes most."""
    changes = np.abs(np.diff(motion, prepend=motion[:1])) * ~_after_gap(times_ns)
    totals = np.concatenate([[0], np.cumsum(changes)])
    starts, stops = (np.searchsorted(times_ns, times_ns + side * int(reach_ns)) for side in (-1, 1))
    return int(times_ns[np.argmax(totals[stops] - totals[starts])])


def _peaks(estimate: Estimate) -> list[float]:
    return [estimate.offset] if estimate.reliable else list(estimate.candidates)


def fit_plot(estimate: Estimate, evidence: Evidence, channel: Channel, colour: QColor) -> Plot:
    """The fit at each total offset. The line marks the present correction."""
    shifts, fit = evidence.shifts, evidence.fit
    peaks = np.array([peak for peak in _peaks(estimate) if shifts.min() <= peak <= shifts.max()])
    dots = Series(peaks, np.interp(peaks, shifts, fit), QColor(colours.text), style="dots")
    return Plot(
        [Series(shifts, fit, colour, "fit by offset"), dots],
        y_range=(0, 1),
        marker=channel.timebase.correction.offset_ns / SECOND,
        caption="click a peak to try it",
    )


def peak_near(estimate: Estimate, evidence: Evidence, clicked: float) -> float:
    """The offset that a click on the fit chart means: a marked peak, or else the best fit near."""
    shifts, fit = evidence.shifts, np.nan_to_num(evidence.fit)
    distance = np.abs(shifts - clicked)
    reach = max(_CLICK_SHARE * np.ptp(shifts), distance.min())
    marked = [peak for peak in _peaks(estimate) if abs(peak - clicked) <= reach]
    if marked:
        return min(marked, key=lambda peak: abs(peak - clicked))
    near = distance <= reach
    return float(shifts[near][fit[near].argmax()])


def timing_plots(channel: Channel, colour: QColor, zero_ns: int) -> tuple[Plot, Plot]:
    """The intervals between samples, and the receive lag over time."""
    intervals = histogram(np.diff(channel.timestamps_ns), colour, "Too few samples")
    receive = channel.receive_time_ns
    if receive is None or len(channel) == 0:
        return intervals, Plot(caption="This channel has one clock only")
    step = max(len(channel) // _MOST_LAG_POINTS, 1)
    lag_ns = receive[::step].astype(np.float64) - channel.raw_timestamps_ns[::step]
    seconds = (channel.timestamps_ns[::step] - zero_ns) / SECOND
    caption = f"{span_text(lag_ns.min())} to {span_text(lag_ns.max())}"
    lag = Plot([Series(seconds, lag_ns / SECOND, colour)], y_ticks=time_ticks, caption=caption)
    return intervals, lag
