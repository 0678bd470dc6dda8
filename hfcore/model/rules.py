"""Alignment settings, and the target times and per-channel rules that follow from them."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, one_of
from hfcore.model.annotations.registry import track_kinds
from hfcore.model.channel import Channel, is_ranges, is_table
from hfcore.model.columns import is_command
from hfcore.model.frame_data import FrameData, extent, main_channel, owner_of, sensors
from hfcore.timing.matching import BLENDING, METHODS
from hfcore.timing.units import Array, Duration, limit_ns, period_ns, span_text, times_ns

SUGGESTED = "suggested"
"""The tolerance that follows the data."""
_FEWEST_FOR_CADENCE = 8


@dataclass(frozen=True)
class Rule:
    method: str
    tolerance_ns: int | None
    required: bool


@dataclass(frozen=True, eq=False)
class Settings:
    target: Any = None
    channels: tuple[str, ...] | None = None
    method: str | None = None
    tolerance_ns: int | None = None
    methods: Mapping[str, str] = field(default_factory=dict)
    tolerances_ns: Mapping[str, int | None] = field(default_factory=dict)
    required: Mapping[str, bool] = field(default_factory=dict)
    max_gap_ns: int | None = None
    extrapolate: bool = False
    suggested: bool = False
    """Whether nobody chose `tolerance_ns`. It is then suggested anew from the data in hand."""

    def given(
        self,
        target: Any = None,
        channels: Sequence[str] | None = None,
        method: str | Mapping[str, str] | None = None,
        tolerance: Duration | Mapping[str, Duration | None] | None = None,
        max_gap: Duration | None = None,
        allow_extrapolate: bool | None = None,
    ) -> Settings:
        """These settings, changed by those of `align`'s arguments that are not `None`."""
        new: dict[str, Any] = {"target": target, "extrapolate": allow_extrapolate}
        if channels is not None:
            new["channels"] = (channels,) if isinstance(channels, str) else tuple(channels)
        if isinstance(method, Mapping):
            new["methods"] = {**self.methods, **method}
        elif method is not None:
            new |= {"method": method, "methods": {}}
        if isinstance(tolerance, Mapping):
            limits = {name: limit_ns(value, "A tolerance") for name, value in tolerance.items()}
            new["tolerances_ns"] = {**self.tolerances_ns, **limits}
        new["max_gap_ns"] = limit_ns(max_gap, "max_gap")
        result = replace(self, **{key: value for key, value in new.items() if value is not None})
        if isinstance(tolerance, str) and tolerance == SUGGESTED:
            result = replace(result, tolerance_ns=None, tolerances_ns={}, suggested=True)
        elif tolerance is not None and not isinstance(tolerance, Mapping):
            limit = limit_ns(tolerance, "A tolerance")
            result = replace(result, tolerance_ns=limit, tolerances_ns={}, suggested=False)
        return result

    def to_json(self) -> dict[str, Any]:
        data = {
            item.name: getattr(self, item.name) for item in fields(self) if item.name != "suggested"
        }
        return data | {"channels": self.channels and list(self.channels)}

    def to_stored(self, frame: FrameData) -> dict[str, Any]:
        """The form that the edits hold. Its mark of a suggestion is as version 1 wrote it."""
        mark = {"suggested_for": len(sensors(frame.channels))} if self.suggested else {}
        return self.to_json() | mark

    @staticmethod
    def saved(frame: FrameData) -> Settings:
        """The recording's saved settings, without those for channels that it no longer has."""
        data = dict(frame.context.edits.settings.get("alignment", {}))
        for key in ("methods", "tolerances_ns", "required"):
            data[key] = {n: v for n, v in data.get(key, {}).items() if n in frame.channels}
        if data.get("channels") is not None:
            data["channels"] = tuple(name for name in data["channels"] if name in frame.channels)
        data["suggested"] = "suggested_for" in data
        target = data.get("target")
        if isinstance(target, str) and target not in frame.channels and not period_ns(target):
            data["target"] = None
        return Settings(
            **{item.name: data[item.name] for item in fields(Settings) if item.name in data}
        )

    def target_channel(self, frame: FrameData) -> str | None:
        if self.target is None:
            name = main_channel(frame.channels)
            if name is None:
                raise HyperframeError("There are no samples to align. Check the time range.")
            return name
        if isinstance(self.target, str) and self.target in frame.channels:
            return self.target
        if isinstance(self.target, str) and period_ns(self.target) is None:
            one_of("target", self.target, [*frame.channels, 'a step ("10ms") or a rate ("100Hz")'])
        return None

    def target_times(self, frame: FrameData) -> Array:
        if name := self.target_channel(frame):
            return frame.channels[name].timestamps_ns
        if isinstance(self.target, str):
            chosen = {name: frame._channel(name) for name in self.channels or frame.channels}
            return _grid(chosen, period_ns(self.target) or 1, self.target)
        if isinstance(self.target, Channel):
            return self.target.timestamps_ns
        if np.ndim(self.target) == 0:
            raise HyperframeError(
                f'{self.target!r} is not a valid target. Give a channel, times, "10ms" or "100Hz".'
            )
        times = times_ns(self.target, frame._zero_ns)
        if (times[1:] < times[:-1]).any():
            raise HyperframeError("The target times go backwards. Sort them first.")
        return times

    def rules(self, frame: FrameData, frames: int) -> dict[str, Rule]:
        """A rule for each channel that is matched by time, onto a target of `frames` rows."""
        for name in (*(self.channels or ()), *self.methods, *self.tolerances_ns):
            frame._channel(name)
        for method in (*self.methods.values(), self.method or "nearest"):
            one_of("method", method, METHODS)
        target = self.target_channel(frame)
        rules = {}
        named = list(frame.channels if self.channels is None else self.channels)
        # Tracks are aligned with the channel that they are drawn on, so naming them includes it.
        owners = [c for name in named if (c := owner_of(frame, name)) and c not in named]
        for name in named + owners:
            channel = frame.channels[name]
            if name == target or owner_of(frame, name) or is_ranges(channel):
                continue
            usual = self.channels is not None or is_sensor(channel, frames)
            required = self.required.get(name, usual and name not in owners)
            required = required and name in sensors({name: channel})
            method = default_method(name, channel) if usual else "hold"
            if usual and self.method in methods_for(channel):
                method = self.method or method
            method = self.methods.get(name, method)
            if method not in methods_for(channel):
                raise HyperframeError(
                    f"{name} cannot be aligned by {method}. "
                    f"Use one of: {', '.join(methods_for(channel))}."
                )
            shared = self.tolerance_ns if usual or required else None
            rules[name] = Rule(method, self.tolerances_ns.get(name, shared), required)
        return rules


def is_sensor(channel: Channel, frames: int = 0) -> bool:
    """Whether a channel runs at a rate, unlike latched, event and empty ones."""
    if len(channel) < 2 or channel.kind == "labels" or channel.metadata.get("latched"):
        return False
    if channel.kind in ("image", "points") or channel.timebase.rate:
        return True
    # Logs and status messages are events, even if they arrive regularly.
    if channel.kind == "text":
        return False
    if len(channel) < _FEWEST_FOR_CADENCE:
        # There are too few timestamps to judge regularity, so compare their count with the frames'.
        return len(channel) * 10 > frames
    return channel.timebase.cadence.regular


def methods_for(channel: Channel) -> tuple[str, ...]:
    return METHODS if is_table(channel) else tuple(m for m in METHODS if m not in BLENDING)


def default_method(name: str, channel: Channel) -> str:
    if channel.kind in ("image", "points", *track_kinds()):
        return "nearest"
    return (
        "linear"
        if is_table(channel) and channel.dtype.kind == "f" and not is_command(name)
        else "hold"
    )


def _grid(channels: Mapping[str, Channel], step_ns: float, text: str) -> Array:
    start, stop = extent(channels)
    count = int((stop - 1 - start + 0.5) // step_ns) + 1 if stop > start else 0
    tables = [ch for ch in channels.values() if is_table(ch) and not ch.samples.large]
    width = 64 * len(channels) + sum(8 * math.prod(s or 1 for s in ch.shape[1:]) for ch in tables)
    if count * (width + 8) > _memory_bytes() // 2:
        longest = max(
            e[1] - e[0] for ch in channels.values() if len(ch) and (e := ch.timebase.ends)
        )
        if stop - start > 10 * longest:
            cause = "The channels seem to be on separate clocks: correct their offsets first."
        elif longest > 30 * 86400 * 10**9:
            cause = "The timestamps may be in another unit than was assumed: set timestamp_unit."
        else:
            cause = "Choose a lower rate or a shorter range."
        raise HyperframeError(
            f"A {text} grid over {span_text(stop - start)} has {count:,} rows, "
            f"too many for memory. {cause}"
        )
    steps = np.arange(count)
    whole = int(step_ns)
    grid: Array = start + steps * whole + np.rint(steps * (step_ns - whole)).astype(np.int64)
    return grid


def _memory_bytes() -> int:
    size = 16 * 2**30
    with suppress(AttributeError, ValueError, OSError):
        size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        # A container may have far less than its host.
        size = min(size, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return size
