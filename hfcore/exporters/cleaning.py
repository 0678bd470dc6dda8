"""A frame without what the user cut out, with each channel still at its own rate."""

from __future__ import annotations

import numpy as np

from hfcore.exporters.recipe import Recipe
from hfcore.model.channel import Channel, is_ranges
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import owner_of, resolve_time
from hfcore.model.labels import labelled_as
from hfcore.timing.intervals import touched
from hfcore.timing.units import Array


def cleaned(frame: Hyperframe, recipe: Recipe) -> Hyperframe:
    """A view of the chosen channels, range and labels, without the excluded samples."""
    chosen = recipe.channels or list(frame.channels)
    for name in chosen:
        frame._channel(name)
    labels = labelled_as(frame, recipe.labels or ())

    def kept(channel: Channel) -> Array:
        times, keep = channel.timestamps_ns, channel.valid.copy()
        if recipe.start is not None:
            keep &= times >= resolve_time(frame, recipe.start)
        if recipe.stop is not None:
            keep &= times < resolve_time(frame, recipe.stop)
        if recipe.labels is not None:
            keep &= touched(times, times + 1, labels)
        return np.flatnonzero(keep)

    channels = {}
    for name, channel in frame.channels.items():
        # A channel of tracks keeps the same rows as the channel that it is drawn on.
        owner = owner_of(frame, name) or name
        if is_ranges(channel) or (owner in chosen and channel.metadata.get("latched")):
            channels[name] = channel  # Ranges and latched values apply beyond their own timestamps.
        elif owner in chosen:
            channels[name] = channel._take(kept(frame.channels[owner]))
    return frame._derive(channels)
