"""Which channels are measured, and which of them make the best references."""

from __future__ import annotations

import math
import re

from hfcore.model.columns import is_command, words
from hfcore.model.finding import NO_TIME
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors
from hfcore.sync.offset.motion_signals import MotionSignals
from hfcore.sync.offset.pairings import why_not

_WISH = re.compile(r"\b(desired|goal|planned)\b")


def holds_commands(signals: MotionSignals) -> bool:
    wished = _WISH.search(" ".join(words(signals.name)))
    return signals.channel.kind == "signal" and bool(wished or is_command(signals.name))


def obstacle(frame: Hyperframe, signals: MotionSignals) -> str:
    """Why a channel's clock is not measured; empty if it can be."""
    if holds_commands(signals):
        return "it holds commands, which lead the motion that they cause"
    if not signals.shows_motion():
        return why_not(signals)
    untimed = [finding.channel for finding in frame.context.findings if finding.code == NO_TIME]
    if {None, signals.name} & set(untimed) and signals.channel.sample_rate == 1:
        return "it has no timestamps; give its rate"
    return ""


def rank(signals: MotionSignals) -> tuple[int, int]:
    """Sorts an IMU first, since any sensor that turns can be timed by it."""
    turns = signals.turning() and not signals.cost and not signals.is_gps_alone
    traits = (
        signals.is_imu,
        signals.anonymous(),
        turns,
        signals.accel(),
        signals.is_lidar,
        signals.is_camera,
        True,
    )
    order = next(at for at, trait in enumerate(traits) if trait)
    return order, 0 if signals.cost else -round(math.log2(len(signals.channel)))


def references(frame: Hyperframe) -> list[str]:
    """The channels that others can be timed against, the most suitable first."""
    every = [MotionSignals(name, channel) for name, channel in sensors(frame.channels).items()]
    usable = [
        signals for signals in every if signals.shows_motion() and not holds_commands(signals)
    ]
    return [signals.name for signals in sorted(usable, key=rank)]


def default_reference(frame: Hyperframe) -> str | None:
    return next(iter(references(frame)), None)
