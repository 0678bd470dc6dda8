"""Find the channels that share a clock, and so a correction."""

from __future__ import annotations

import re

from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors
from hfcore.sync.offset.references import default_reference

_STREAM = re.compile(
    r"(rgb|colou?r|depth|ir|infra\d?|left|right|mono|image|aligned|compressed|theora)(_\w+)?",
    re.IGNORECASE,
)
"""Matches name parts that denote one stream of a device, and not the device itself."""
_IMAGE = re.compile(r"rgb|colou?r|depth", re.IGNORECASE)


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
