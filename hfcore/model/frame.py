"""Named channels, joined by time."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hfcore.errors import HyperframeError, one_of
from hfcore.model.channel import Channel, is_ranges, is_table
from hfcore.model.columns import is_command
from hfcore.model.edits import Edits
from hfcore.model.finding import Finding
from hfcore.model.ranges import Span
from hfcore.model.samples import Rows
from hfcore.timing.units import SECOND, Duration, Time, time_ns

if TYPE_CHECKING:
    from hfcore.model.summary import Summary
    from hfcore.model.windows import Windows

ANNOTATION_KINDS = ("boxes", "labels")


@dataclass(frozen=True, eq=False)
class Context:
    """What a frame knows beyond its channels. Views carry it on."""

    findings: tuple[Finding, ...] = ()
    """The readers'."""
    paths: tuple[Path, ...] = ()
    episode: str | None = None
    edits: Edits = field(default_factory=Edits)
    spans: tuple[Span, ...] = ()
    labels_channel: str | None = None
    """The channel that shows the labelled spans, if the edits made one."""
    zero_ns: int | None = None
    """The recording's start, in a view of it."""
    bounds: tuple[int, int] | None = None
    """A window's own start and stop."""
    aligned: bool = False
    recipe: tuple[Callable[..., Hyperframe], tuple[Any, ...]] | None = None
    """How another process can make this frame again from its files."""
    made_with: tuple[tuple[str, Channel], ...] = ()
    """The channels that `recipe` gives: a frame changed since then cannot use it."""


class Hyperframe:
    """Named channels, each at its own rate, and nested JSON-typed metadata."""

    def __init__(
        self,
        channels: Mapping[str, Channel] | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        self.channels: dict[str, Channel] = dict(channels or {})
        self.metadata: dict[str, Any] = dict(metadata or {})
        self._context = Context()
        for name, channel in self.channels.items():
            if not isinstance(name, str) or not name:
                raise HyperframeError(f"A channel's name is some text, not {name!r}.")
            if not isinstance(channel, Channel):
                raise HyperframeError(f"{name!r} is not a Channel. Wrap its data in hf.Channel.")

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def start_ns(self) -> int:
        """The first stamp of any sensor."""
        return (self._context.bounds or extent(self.channels))[0]

    @property
    def stop_ns(self) -> int:
        """Just past the last stamp of any sensor."""
        return (self._context.bounds or extent(self.channels))[1]

    @property
    def duration(self) -> float:
        """Seconds from the first stamp to the last; for a window, its length."""
        return max(self.stop_ns - self.start_ns - (not self._context.bounds), 0) / SECOND

    def summary(self) -> Summary:
        """Facts by channel name, which print as a table."""
        from hfcore.model.summary import Summary

        return Summary(self)

    def select_time(self, start: Time | None = None, stop: Time | None = None) -> Hyperframe:
        """A view of the samples from `start` up to, but not including, `stop`."""
        low, high = (None if t is None else self._time(t) for t in (start, stop))
        if low is not None and high is not None and high < low:
            raise HyperframeError(f"The range stops ({stop}) before it starts ({start}).")
        view = self._derive({name: cut(ch, low, high) for name, ch in self.channels.items()})
        return view._made_by(self, Hyperframe.select_time, start, stop)

    def window(
        self,
        length: Duration | None = None,
        stride: Duration | None = None,
        channels: Sequence[str] | None = None,
        align: str = "left",
        samples: int | None = None,
        of: str | None = None,
        times: Any = None,
    ) -> Windows:
        """Whole windows, as views: each `length` long, or `samples` samples `of` one channel.

        They come every `stride` (by default end to end) or at the given `times`. `align` says
        whether that time is a window's `left` edge, its `centre` or its `right` edge.
        """
        from hfcore.model.windows import make_windows

        return make_windows(self, length, stride, channels, align, samples, of, times)

    def align(
        self,
        target: Any = None,
        channels: Sequence[str] | None = None,
        method: str | Mapping[str, str] | None = None,
        tolerance: Duration | Mapping[str, Duration | None] | None = None,
        max_gap: Duration | None = None,
        allow_extrapolate: bool = False,
        missing: str = "keep",
        min_coverage: float | None = None,
    ) -> Hyperframe:
        """Put channels on the times of `target`: a channel, an array, `"10ms"` or `"100Hz"`.

        Each resulting channel has `valid`, `source_index` and `time_error_ns`. `missing` says
        what becomes of a frame that lacks a required channel: `keep`, `drop` or `raise`.
        """
        from hfcore.model.aligned import aligned
        from hfcore.model.coverage import Matcher
        from hfcore.model.rules import Settings

        if isinstance(target, Channel):
            own = [name for name, channel in self.channels.items() if channel is target]
            target = own[0] if own else target.timestamps_ns.view("M8[ns]")
        given = (target, channels, method, tolerance, max_gap, allow_extrapolate)
        coverage = Matcher(self).coverage(Settings().given(*given))
        out = aligned(self, coverage, coverage.rows_to_keep(missing, min_coverage))
        return out._made_by(self, Hyperframe.align, *given, missing, min_coverage)

    def compact(self) -> Hyperframe:
        """A copy in memory that holds on to no parent array or file."""
        from hfcore.model.edited import apply_edits, detach

        bare, edits = detach(self)
        bare.channels = {name: channel.compact() for name, channel in bare.channels.items()}
        bare.metadata = copy.deepcopy(bare.metadata)
        out = apply_edits(bare, edits)
        labels = self._context.labels_channel
        if self._context.aligned and labels in self.channels and labels in out.channels:
            out.channels[labels] = self.channels[labels].compact()
        return out

    def to_pandas(self) -> Any:
        """One table indexed by time. Channels with different times leave gaps: `align` first."""
        from hfcore.model.tables import frame_table

        return frame_table(self)

    def _only(self, names: Sequence[str]) -> Hyperframe:
        """A view of those of the named channels that are here."""
        view = self._derive({name: self.channels[name] for name in names if name in self.channels})
        return view._made_by(self, Hyperframe._only, names)

    def _rows(self, rows: Rows) -> Hyperframe:
        """A view of the same rows of channels that share their times."""
        view = self._derive(
            {n: c if is_ranges(c) else c._take(rows) for n, c in self.channels.items()}
        )
        return view._made_by(self, Hyperframe._rows, rows)

    def _time(self, value: Time) -> int:
        return time_ns(value, self._zero_ns)

    @property
    def _zero_ns(self) -> int:
        return self.start_ns if self._context.zero_ns is None else self._context.zero_ns

    def _channel(self, name: str) -> Channel:
        one_of("channel", name, list(self.channels))
        return self.channels[name]

    def _derive(self, channels: dict[str, Channel], **context: Any) -> Hyperframe:
        """A view: other channels, the same recording."""
        context = {"zero_ns": self._zero_ns, "bounds": None, "recipe": None} | context
        return build(channels, self.metadata, replace(self._context, made_with=(), **context))

    def _made_by(
        self, parent: Hyperframe, method: Callable[..., Hyperframe], *arguments: Any
    ) -> Hyperframe:
        recipe = recipe_of(parent)
        return self._remade_by(_replay, recipe, method, arguments) if recipe else self

    def _remade_by(self, make: Callable[..., Hyperframe], *arguments: Any) -> Hyperframe:
        made = tuple(self.channels.items())
        self._context = replace(self._context, recipe=(make, arguments), made_with=made)
        return self


def build(
    channels: dict[str, Channel], metadata: Mapping[str, Any], context: Context
) -> Hyperframe:
    frame = Hyperframe(None, metadata)
    frame.channels, frame._context = channels, context
    return frame


def recipe_of(frame: Hyperframe) -> tuple[Callable[..., Hyperframe], tuple[Any, ...]] | None:
    unchanged = frame._context.made_with == tuple(frame.channels.items())
    return frame._context.recipe if unchanged else None


def _replay(recipe: Any, method: Callable[..., Hyperframe], arguments: tuple[Any, ...]) -> Any:
    return method(recipe[0](*recipe[1]), *arguments)


def is_rejected(frame: Hyperframe) -> bool:
    return bool(frame._context.edits.settings.get("rejected"))


def sensors(channels: Mapping[str, Channel]) -> dict[str, Channel]:
    return {name: ch for name, ch in channels.items() if ch.kind not in ANNOTATION_KINDS}


def extent(channels: Mapping[str, Channel]) -> tuple[int, int]:
    ends = [ch._stamps.ends for ch in (sensors(channels) or channels).values() if len(ch)]
    return (min(e[0] for e in ends), max(e[1] for e in ends) + 1) if ends else (0, 0)


def main_channel(channels: Mapping[str, Channel]) -> str | None:
    """The camera that most work is about; without one, the most telling other sensor."""

    def rank(name: str) -> tuple[int, bool, bool, int]:
        channel = channels[name]
        if channel.kind == "image":
            order = 0 if channel.dtype == np.uint8 and "depth" not in name.lower() else 1
        elif is_table(channel):
            order = 3 if channel._stamps.cadence.regular else 4
        else:
            order = 2 if channel.kind == "points" else 5
        # Among signals: a measurement before a command, and the finest before the coarse.
        signal = (is_command(name), -len(channel)) if order in (3, 4) else (False, 0)
        return order + 6 * (len(channel) < 2), len(channel.shape) != 4 and order < 2, *signal

    return min((name for name, ch in sensors(channels).items() if len(ch)), key=rank, default=None)


def cut(channel: Channel, low: int | None, high: int | None) -> Channel:
    times = channel.timestamps_ns
    first = 0 if low is None else int(times.searchsorted(low))
    last = len(times) if high is None else int(times.searchsorted(high))
    if low is not None and is_ranges(channel):
        # A label that began earlier still covers part of the range.
        return channel._take(np.flatnonzero(channel.to_numpy()["stop_ns"][:last] > low))
    return channel._take(slice(first, last))
