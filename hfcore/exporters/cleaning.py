"""A frame without what the user cut out, with each channel still at its own rate."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from hfcore.errors import Advice
from hfcore.exporters.recipe import Recipe
from hfcore.model.accepted import only_accepted
from hfcore.model.annotations.ranges import EXCLUSION, bounds
from hfcore.model.channel import Channel, is_ranges
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import owner_of, resolve_time, sensors
from hfcore.model.labels import labelled_as
from hfcore.timing.intervals import touched
from hfcore.timing.units import Array, counted


def without_unaccepted(
    frames: dict[str, Hyperframe], recipe: Recipe
) -> tuple[dict[str, Hyperframe], list[str]]:
    """The frames with only the detections that the recipe takes, and a note about the others."""
    if recipe.unaccepted:
        return frames, []
    found = {name: only_accepted(frame) for name, frame in frames.items()}
    count = sum(cut for _, cut in found.values())
    note = Advice(
        f"Left out the boxes of {counted(count, 'detected track')} that nobody has accepted or "
        "reviewed. Do that, or pass --unaccepted.",
        "unaccepted",
    )
    return {name: frame for name, (frame, _) in found.items()}, [note] if count else []


def kept_times(frame: Hyperframe, recipe: Recipe, name: str, times_ns: Array) -> Array:
    """Which of a channel's times lie in the chosen range and labels, and in no exclusion."""
    keep = np.ones(len(times_ns), bool)
    if exclusions := bounds(frame.context.ranges.of_kind[EXCLUSION], EXCLUSION, name):
        keep &= ~touched(times_ns, times_ns + 1, exclusions)
    if recipe.start is not None:
        keep &= times_ns >= resolve_time(frame, recipe.start)
    if recipe.stop is not None:
        keep &= times_ns < resolve_time(frame, recipe.stop)
    if recipe.labels is not None:
        keep &= touched(times_ns, times_ns + 1, labelled_as(frame, recipe.labels))
    return keep


def cleaned(frame: Hyperframe, recipe: Recipe, chosen: Collection[str] | None = None) -> Hyperframe:
    """A view of the `chosen` channels, by default the recipe's, without what is cut."""
    if chosen is None:
        chosen = frame.channels if recipe.channels is None else recipe.channels
    for name in chosen:
        frame._channel(name)

    def cut(channel: Channel, owner: str) -> Channel:
        sensor = frame.channels[owner]
        keep = sensor.valid & kept_times(frame, recipe, owner, sensor.timestamps_ns)
        return channel if keep.all() else channel._take(np.flatnonzero(keep))

    channels = {}
    for name, channel in frame.channels.items():
        # A channel of tracks keeps the same rows as the channel that it is drawn on.
        owner = owner_of(frame, name) or name
        if is_ranges(channel) or (owner in chosen and channel.metadata.get("latched")):
            channels[name] = channel  # Ranges and latched values apply beyond their own timestamps.
        elif owner in chosen:
            channels[name] = cut(channel, owner)
    return frame._derive(channels)


def sample_count(frame: Hyperframe, recipe: Recipe) -> int:
    return sum(map(len, sensors(cleaned(frame, recipe).channels).values()))


def emptied_notes(whole: Hyperframe, cut: Hyperframe) -> list[str]:
    emptied = (n for n, c in sensors(cut.channels).items() if len(whole.channels[n]) and not len(c))
    return [f"All samples of {name} lie in the parts that were cut." for name in emptied]


def unreadable_note(name: str, count: int) -> str:
    return f"Left out {counted(count, 'sample')} of {name} that cannot be read."
