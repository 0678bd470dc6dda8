"""Sentences that tell how an estimate was reached, and what may explain it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from hfcore.model.channel import Channel
from hfcore.sync.offset.clock_graph import OpenLoop, SolvedClock
from hfcore.sync.offset.comparison import Comparison
from hfcore.sync.offset.estimate import Estimate
from hfcore.sync.offset.motion_signals import Part
from hfcore.sync.offset.rolling_shutter import RollingShutter
from hfcore.sync.offset.wording import brief_text, rounded_text
from hfcore.timing.units import SECOND, span_text

_MOST_COMPARISONS = 4
_SHORTEST_FOR_DRIFT_NS = 60 * SECOND
"""In a shorter recording, even a poor clock drifts too little to be seen."""
_NEAR_HALF_A_SCAN = 0.15
"""How close to half a scan's period an offset must be to look like it, as a share of the period."""


def comparisons(
    answers: Sequence[tuple[Comparison, float]], joint: Estimate, loop: OpenLoop | None
) -> Iterator[str]:
    """`answers` holds the residual that each comparison gives alone.

    A lone answer stands for all comparisons of its motion, so it is given the `joint` result.
    """
    for comparison, residual in answers[:_MOST_COMPARISONS]:
        if len(answers) == 1 and joint.reliable:
            result = brief_text(joint.residual, joint.uncertainty)
        else:
            result = brief_text(residual, comparison.outcome.uncertainty)
        yield f"{comparison.motion.capitalize()}, against {comparison.theirs[0]}: {result}"
    if loop:
        yield f"The uncertainty is widened, because {open_loop_text(loop)}"
    elif len(answers) > 1 and _agree(answers):
        yield "They agree"


def _agree(answers: Sequence[tuple[Comparison, float]]) -> bool:
    lows = [residual - c.outcome.uncertainty for c, residual in answers]
    highs = [residual + c.outcome.uncertainty for c, residual in answers]
    return max(lows) <= min(highs)


def open_loop_text(loop: OpenLoop) -> str:
    across = [link for link in loop.links if link.ours[0] != link.theirs[0]]
    *others, last = sorted({clock[0] for link in across for clock in (link.ours, link.theirs)})
    motions = " and ".join(sorted({link.motion for link in across}))
    return (
        f"the comparisons of {motions} between {', '.join(others)} and {last} disagree by "
        f"{span_text(loop.miss * SECOND)}, so one of those signals may lag through a filter"
    )


def drift(channel: Channel, solved: SolvedClock, reference: str) -> Iterator[str]:
    measured = solved.rate - 1 if solved.drift else 0.0
    unseen = sum(abs(step.drift) or step.outcome.largest_drift for step in solved.route)
    first, last = channel.timebase.ends
    over, ppm = span_text(last - first), abs(measured) * 1e6
    if measured:
        verb = "loses" if measured > 0 else "gains"
        yield f"As recorded, its clock {verb} {ppm:.1f} ppm against {reference}, over {over}"
    elif last - first >= _SHORTEST_FOR_DRIFT_NS and not channel.timebase.correction.drift_ppm:
        if math.isfinite(unseen):
            yield f"No drift is seen over {over}, so any is under {math.ceil(unseen * 1e6)} ppm"
        else:
            yield "Too few stretches of the motion fit to tell whether it drifts"


def shutter(camera: str, found: RollingShutter) -> str:
    readout = rounded_text(found.readout, found.uncertainty)
    return (
        f"{camera} has a rolling shutter of {readout} from {found.direction}, "
        "and is timed by its middle row"
    )


def suspected_lags(route: Sequence[Comparison]) -> Iterator[str]:
    for step in route:
        parts = {step.ours[1], step.theirs[1]} & {Part.RATES, Part.VELOCITY}
        if parts and not step.motion and step.outcome.uncertainty:
            yield (
                f"The uncertainty is widened, because the {parts.pop().value} of {step.ours[0]} "
                "may lag its own pose"
            )


def narrow_search(route: Sequence[Comparison]) -> Iterator[str]:
    if any(step.narrow for step in route):
        yield "The search was narrow. If the motion repeats, an offset outside it may fit as well"


def scan_timestamp(channel: Channel, estimate: Estimate) -> Iterator[str]:
    """A spinning lidar's motion is that of the middle of its scan."""
    period = channel.timebase.cadence.period_ns / SECOND
    size = abs(estimate.offset)
    half_a_scan = abs(size - period / 2) < _NEAR_HALF_A_SCAN * period
    if (
        channel.kind == "points"
        and estimate.reliable
        and half_a_scan
        and size > estimate.uncertainty
    ):
        end = "start" if estimate.offset > 0 else "end"
        yield (
            f"That is about half a scan, as when a spinning lidar's scan is stamped at its {end}. "
            "Correcting it moves the timestamps to the middle of the scan"
        )
