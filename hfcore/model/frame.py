"""Named channels, joined by time."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hfcore.errors import HyperframeError
from hfcore.model.aligned import aligned
from hfcore.model.channel import Channel, is_ranges
from hfcore.model.coordinates import Coordinates
from hfcore.model.coverage import Matcher
from hfcore.model.edited import apply_edits, detach
from hfcore.model.frame_data import Context, FrameData, cut, resolve_time
from hfcore.model.rules import Settings
from hfcore.model.samples import Rows
from hfcore.model.summary import Summary
from hfcore.model.tables import side_by_side
from hfcore.model.windows import Windows, make_windows, why_empty
from hfcore.timing.units import Array, Duration, Time


class Hyperframe(FrameData):
    """Named channels, each at its own rate, and nested JSON-typed metadata."""

    def __init__(
        self,
        channels: Mapping[str, Channel] | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        self.channels = dict(channels or {})
        self.metadata = dict(metadata or {})
        self.context = Context()
        for name, channel in self.channels.items():
            if not isinstance(name, str) or not name:
                raise HyperframeError(f"A channel's name must be non-empty text, not {name!r}.")
            if not isinstance(channel, Channel):
                raise HyperframeError(f"{name!r} is not a Channel. Wrap its data in hf.Channel.")

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def summary(self) -> Summary:
        """Facts by channel name, which print as a table."""

        return Summary(self)

    @property
    def frame_ids(self) -> list[str]:
        """The names of the coordinate frames. In a log, the first use reads its transforms."""
        return Coordinates(self).frame_ids

    def transform(self, target: str, source: str, time: Time | None = None) -> Array:
        """The 4 × 4 matrix `target_from_source`, which carries points from `source` to `target`.

        Each is a coordinate frame, a channel, or `"world"`. `time` may be left out between frames
        that are rigidly joined.
        """
        time_ns = None if time is None else resolve_time(self, time)
        return Coordinates(self).transform(target, source, time_ns)

    def select_time(self, start: Time | None = None, stop: Time | None = None) -> Hyperframe:
        """A view of the samples from `start` up to, but not including, `stop`."""
        low, high = (None if t is None else resolve_time(self, t) for t in (start, stop))
        if low is not None and high is not None and high < low:
            raise HyperframeError(f"The range stops ({stop}) before it starts ({start}).")
        view = self._derive({name: cut(ch, low, high) for name, ch in self.channels.items()})
        return view._made_by(self, Hyperframe.select_time, start, stop)

    def window(
        self,
        length: Duration | Sequence[Time] | Array | None = None,
        stride: Duration | None = None,
        channels: Sequence[str] | None = None,
        align: str = "left",
        samples: int | None = None,
        of: str | None = None,
        times: Any = None,
    ) -> Windows[Hyperframe]:
        """Whole windows, as views: each `length` long, or `samples` samples `of` one channel.

        They come every `stride` (by default end to end) or at the given `times`. `align` says
        whether that time is a window's `left` edge, its `centre` or its `right` edge. An array of
        times in place of `length` gives the windows from each time to the next.
        """
        windows = make_windows(self, length, stride, channels, align, samples, of, times)
        if reason := why_empty(windows):
            warnings.warn(reason, stacklevel=2)
        return windows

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

        if isinstance(target, Channel):
            own = [name for name, channel in self.channels.items() if channel is target]
            target = own[0] if own else target.timestamps_ns.view("M8[ns]")
        given = (target, channels, method, tolerance, max_gap, allow_extrapolate)
        coverage = Matcher(self).coverage(Settings().given(*given))
        out = aligned(self, coverage, coverage.rows_to_keep(missing, min_coverage))
        return out._made_by(self, Hyperframe.align, *given, missing, min_coverage)

    def compact(self) -> Hyperframe:
        """A copy in memory that holds on to no parent array or file."""

        bare, edits = detach(self)
        bare.channels = {name: channel.compact() for name, channel in bare.channels.items()}
        bare.metadata = copy.deepcopy(bare.metadata)
        out = apply_edits(bare, edits)
        labels = self.context.labels_channel
        if self.context.aligned and labels in self.channels and labels in out.channels:
            out.channels[labels] = self.channels[labels].compact()
        return out

    def to_pandas(self) -> Any:
        """One table indexed by time. Channels with different times leave gaps: `align` first."""

        return side_by_side({name: channel.to_pandas() for name, channel in self.channels.items()})

    def _only(self, names: Sequence[str]) -> Hyperframe:
        """A view of the named channels. Names that this frame lacks are ignored."""
        view = self._derive({name: self.channels[name] for name in names if name in self.channels})
        return view._made_by(self, Hyperframe._only, names)

    def _rows(self, rows: Rows) -> Hyperframe:
        """A view of the same rows of channels that share their times."""
        view = self._derive(
            {n: c if is_ranges(c) else c._take(rows) for n, c in self.channels.items()}
        )
        return view._made_by(self, Hyperframe._rows, rows)

    def _made_by(
        self, parent: Hyperframe, method: Callable[..., Hyperframe], *arguments: Any
    ) -> Hyperframe:
        recipe = recipe_of(parent)
        return self._remade_by(_replay, recipe, method, arguments) if recipe else self

    def _remade_by(self, make: Callable[..., Hyperframe], *arguments: Any) -> Hyperframe:
        made = tuple(self.channels.items())
        self.context = replace(self.context, recipe=(make, arguments), made_with=made)
        return self


def build(
    channels: dict[str, Channel], metadata: Mapping[str, Any], context: Context
) -> Hyperframe:
    frame = Hyperframe(None, metadata)
    frame.channels, frame.context = channels, context
    return frame


def recipe_of(frame: Hyperframe) -> tuple[Callable[..., Hyperframe], tuple[Any, ...]] | None:
    unchanged = frame.context.made_with == tuple(frame.channels.items())
    return frame.context.recipe if unchanged else None


def _replay(recipe: Any, method: Callable[..., Hyperframe], arguments: tuple[Any, ...]) -> Any:
    return method(recipe[0](*recipe[1]), *arguments)
