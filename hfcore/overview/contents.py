"""What a recording holds, as far as that decides which tools have a use on it."""

from __future__ import annotations

from enum import Flag, auto

from hfcore.model.annotations.registry import types_on
from hfcore.model.channel import is_table
from hfcore.model.fields import has_waveform
from hfcore.model.frame_data import FrameData, sensors
from hfcore.model.rules import Settings


class Contents(Flag):
    NOTHING = 0
    CAMERA = auto()
    POINT_CLOUD = auto()
    OBJECTS = auto()
    """A channel that tracks can be drawn on."""
    SIGNAL = auto()
    CHANNELS_TO_ALIGN = auto()
    """Several channels, or one that is resampled to a rate."""
    CLOCKS_TO_SYNC = auto()
    """Clocks that may disagree, or one that was corrected. A video's sound shares its clock."""
    RECEIVE_TIMES = auto()
    EPISODES = auto()


EVERYTHING = ~Contents.NOTHING


def contents_of(frame: FrameData) -> Contents:
    """Channels without samples do not count. It reads nothing."""
    channels = [channel for channel in sensors(frame.channels).values() if len(channel)]
    kinds = {channel.kind for channel in channels}
    clocks = max(len(channels) - sum(map(has_waveform, channels)), len(frame.context.paths))
    is_corrected = any(channel.timebase.correction for channel in channels)
    is_resampled = Settings.saved(frame).target not in (None, *frame.channels)
    held = {
        Contents.CAMERA: "image" in kinds,
        Contents.POINT_CLOUD: "points" in kinds,
        Contents.OBJECTS: any(map(types_on, kinds)),
        Contents.SIGNAL: any(map(is_table, channels)),
        Contents.CHANNELS_TO_ALIGN: len(channels) > 1 or is_resampled,
        Contents.CLOCKS_TO_SYNC: clocks > 1 or is_corrected,
        Contents.RECEIVE_TIMES: any(channel.receive_time_ns is not None for channel in channels),
        Contents.EPISODES: frame.context.episode is not None,
    }
    return Contents(sum(content.value for content, is_held in held.items() if is_held))
