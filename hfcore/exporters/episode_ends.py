"""Keep what an episode says about its own start and end true after a cut."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from hfcore.model.channel import Channel, is_table
from hfcore.model.frame import Hyperframe
from hfcore.model.samples import ArraySamples
from hfcore.readers.arrays.episodes import END_FLAGS

Note = Callable[[str], None]
_ATTRIBUTES = "episode_attributes"
_INITIAL_STATE = re.compile(r"init(?:ial)?_state(/.+)?")
_OUTCOMES = ("success", "reward", "rewards")


def _last_word(name: str) -> str:
    """`done` for `next.done`."""
    return re.split(r"[./]", name)[-1]


def _is_one_number(channel: Channel) -> bool:
    return is_table(channel) and len(channel) > 0 and channel.shape[1:] in ((), (1,))


def _with_flag_moved(name: str, cut: Channel, source: Channel, note: Note) -> Channel:
    word = _last_word(name)
    if word in _OUTCOMES and source.to_numpy().any() and not cut.to_numpy().any():
        note(f"In some episodes, {name} is set only in steps that were cut.")
    if word not in (*END_FLAGS, "is_first"):
        return cut
    end = 0 if word == "is_first" else -1
    if not np.any(source[end]) or np.any(cut[end]):
        return cut
    values = np.array(cut.to_numpy())
    values[end] = source[end]
    note(f"{name} was moved to the new {'last' if end else 'first'} step of each cut episode.")
    return cut._with(samples=ArraySamples(values))


def _state_at(source: Hyperframe, stated: dict[str, Any], start_ns: int) -> dict[str, Any] | None:
    """The `stated` initial state as it was before the step at `start_ns`, if the steps tell."""
    channels = {}
    for key, value in stated.items():
        channel = source.channels.get("states" + "".join(key.partition("/")[1:]))
        if channel is None or not is_table(channel) or np.size(value) != np.size(channel[0]):
            return None
        channels[key] = channel
    # robomimic records the state before each step. Isaac Lab, which nests its states, records it
    # after each.
    is_before = all(
        np.array_equal(np.ravel(stated[k]), np.ravel(c[0])) for k, c in channels.items()
    )
    if not is_before and not all("/" in key for key in stated):
        return None
    updated = {}
    for key, channel in channels.items():
        row = min(int(channel.timestamps_ns.searchsorted(start_ns)), len(channel) - 1)
        state = channel[row if is_before else max(row - 1, 0)]
        updated[key] = np.reshape(state, np.shape(stated[key])).tolist()
    return updated


def _attributes(cut: Hyperframe, source: Hyperframe, note: Note) -> dict[str, Any]:
    """The episode's attributes, if its initial state has to change."""
    given = cut.metadata.get(_ATTRIBUTES)
    if not isinstance(given, dict) or cut.start_ns <= source._zero_ns:
        return {}
    stale = {key: value for key, value in given.items() if _INITIAL_STATE.fullmatch(key)}
    if not stale:
        return {}
    name = next(iter(stale)).partition("/")[0]
    has_first_step = source.start_ns <= source._zero_ns
    if has_first_step and (updated := _state_at(source, stale, cut.start_ns)):
        note(f"Where an episode's start was cut, its {name} is now that of the new first step.")
        return {_ATTRIBUTES: given | updated}
    note(
        f"Where an episode's start was cut, its {name} was left out: no channel gives the new one."
    )
    return {_ATTRIBUTES: {key: value for key, value in given.items() if key not in stale}}


def with_true_ends(cut: Hyperframe, source: Hyperframe, note: Note) -> Hyperframe:
    """`cut` is a part of `source`. A log's topics are left alone, whatever their names."""
    channels = dict(cut.channels)
    for name, channel in cut.channels.items():
        whole = source.channels.get(name)
        if whole and "type" not in whole.metadata and all(map(_is_one_number, (channel, whole))):
            channels[name] = _with_flag_moved(name, channel, whole, note)
            is_view = source.context.zero_ns is not None
            if is_view and _last_word(name) in END_FLAGS and not np.any(whole[-1]):
                note(f"{name} is not set at the end of this view. Use start and stop to move it.")
    return cut._rebuilt(channels, cut.metadata | _attributes(cut, source, note), cut.context)
