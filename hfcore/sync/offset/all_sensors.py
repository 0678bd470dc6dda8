"""Measure every sensor against one reference, and find the channels that share a clock."""

from __future__ import annotations

import re
from dataclasses import dataclass

from hfcore.errors import CancelledError, HyperframeError, Progress, no_progress
from hfcore.model.columns import is_command
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors
from hfcore.sync.offset.estimate import Estimate
from hfcore.sync.offset.motion_signals import MotionSignals, pairings
from hfcore.sync.offset.pairwise import estimate_offset, references, search_reach, why_not
from hfcore.timing.units import Duration

_STEPS = 1000
_STREAM = re.compile(
    r"(rgb|colou?r|depth|ir|infra\d?|left|right|mono|image|aligned|compressed|theora)(_\w+)?",
    re.IGNORECASE,
)
"""Matches name parts that denote one stream of a device, and not the device itself."""
_IMAGE = re.compile(r"rgb|colou?r|depth", re.IGNORECASE)


@dataclass(frozen=True)
class SensorSync:
    channel: str
    status: str
    """`reference`, `measured`, `unreliable` or `not measured`."""
    estimate: Estimate | None = None
    reason: str = ""
    """Why it is unreliable or not measured."""


def default_reference(frame: Hyperframe) -> str | None:
    """The best reference: an IMU if there is one, since any rotating sensor can be timed by it."""
    return next(iter(references(frame)), None)


def part_of(progress: Progress, part: int, parts: int) -> Progress:
    """The `Progress` of one of several equal parts of the work."""
    return lambda done, total: progress(
        part * _STEPS + min(done * _STEPS // max(total, 1), _STEPS), parts * _STEPS
    )


def measure_all_sensors(
    frame: Hyperframe,
    reference: str | None = None,
    search: Duration = "1s",
    progress: Progress = no_progress,
) -> list[SensorSync]:
    """The state of each sensor's clock, in the recording's order."""
    search_reach(search)
    reference = default_reference(frame) if reference is None else reference
    if reference is None:
        reason = "no sensor here records motion"
        return [SensorSync(name, "not measured", None, reason) for name in sensors(frame.channels)]
    theirs = MotionSignals(reference, frame._channel(reference))
    obstacles = {
        name: _why_unmeasurable(MotionSignals(name, channel), theirs)
        for name, channel in sensors(frame.channels).items()
    }
    work = [name for name, obstacle in obstacles.items() if not obstacle and name != reference]

    def state(name: str) -> SensorSync:
        if name == reference:
            return SensorSync(name, "reference")
        if obstacles[name]:
            return SensorSync(name, "not measured", None, obstacles[name])
        own = part_of(progress, work.index(name), len(work))
        try:
            found = estimate_offset(frame, name, reference, search, progress=own)
        except CancelledError:
            raise
        except HyperframeError as error:
            return SensorSync(name, "not measured", None, str(error).rstrip("."))
        return SensorSync(name, "measured" if found.reliable else "unreliable", found, found.reason)

    return [state(name) for name in obstacles]


def _why_unmeasurable(ours: MotionSignals, theirs: MotionSignals) -> str:
    if is_command(ours.name) and ours.channel.kind == "signal":
        return "it holds commands, which lead the motion that they cause"
    if ours.shows_motion() and pairings(ours, theirs, None, None):
        return ""
    return why_not(ours, theirs)


def device_of(frame: Hyperframe, channel: str, reference: str | None = None) -> list[str]:
    """`channel`, then the other channels that seem to share its clock and so its correction."""
    source = frame._channel(channel).metadata.get("source")
    channels = sensors(frame.channels)
    reference = default_reference(frame) if reference is None else reference
    device = _device(channel)
    groups = [
        [n for n in channels if n.removesuffix("/loudness") == channel.removesuffix("/loudness")],
        [n for n in channels if _IMAGE.sub("*", n) == _IMAGE.sub("*", channel)],
        [n for n in channels if device and (n == device or _device(n) == device)],
        [n for n in channels if source and channels[n].metadata.get("source") == source],
    ]
    # A group that includes the reference cannot share one clock, or there would be no offset.
    shared = [
        name
        for at, group in enumerate(groups)
        if at < 2 or reference not in group or reference == channel
        for name in group
        if name != reference and channels[name].metadata.get("source") == source
    ]
    return list(dict.fromkeys([channel, *shared]))


def _device(name: str) -> str:
    """`/camera` for `/camera/color/image_raw`; empty for a name without a namespace."""
    parts = name.split("/")[:-1]
    while len(parts) > 1 and parts[-2] and _STREAM.fullmatch(parts[-1]):
        parts.pop()
    return "/".join(parts)
