"""Which of a log's messages an export keeps, and their corrected times. No payload is copied."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from hfcore.exporters.cleaning import kept_times
from hfcore.exporters.logs.ros_messages import topic_name
from hfcore.exporters.logs.transform_clocks import TransformClocks, odometry_clocks
from hfcore.exporters.recipe import Recipe
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.model.messages import TRANSFORMS, short_type
from hfcore.model.poses import has_transforms
from hfcore.model.samples import as_array
from hfcore.model.timebase import Timebase
from hfcore.readers.logs.index import Stream
from hfcore.readers.logs.log import Log
from hfcore.readers.logs.messages import Messages
from hfcore.readers.logs.whole_messages import WholeMessages
from hfcore.timing.units import OTHER_CLOCK_NS, Array

_LAG_SAMPLES = 1000


@dataclass(eq=False)
class TopicCopy:
    """One topic. Each array has an entry for every message of the stream, in the file's order."""

    name: str
    stream: Stream
    kept: Array
    log_ns: Array
    channel: Channel | None = None
    """`None` for a topic that cannot be decoded, or that has no messages."""
    messages: Messages | None = None
    shift_ns: Array | None = None
    """What to add to the timestamp inside each message."""
    transforms: TransformClocks | None = None
    """In place of `shift_ns`, for a topic whose transforms each have a timestamp."""
    new_name: str = ""
    """If an earlier log has a topic of the same name, the one that this topic gets."""

    def in_file_order(self, values: Array) -> Array:
        """From a value for each of the channel's rows. Messages that it lacks get zero."""
        assert self.channel is not None
        rows = _message_rows(self.channel)
        if isinstance(rows, range) and len(rows) == len(self.kept):
            return values
        spread = np.zeros(len(self.kept), values.dtype)
        spread[as_array(rows)] = values
        return spread


@dataclass(eq=False)
class LogCopy:
    log: Log
    is_first: bool
    """The log times of any further log are moved onto the clock of the first."""
    topics: list[TopicCopy] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """The topics that cannot be decoded and were not chosen."""


def _message_rows(channel: Channel) -> range | Array:
    assert channel._messages is not None
    return channel._messages.origin()[1]


def messages_of(channel: Channel) -> Messages | None:
    """The topic of a channel whose rows are still a log's messages, at their own times."""
    if channel._messages is None or channel._matched or channel.timebase.receive is None:
        return None
    source = channel._messages.origin()[0]
    return source.messages if isinstance(source, WholeMessages) else None


def logs_of(frame: Hyperframe) -> dict[Log, dict[str, str]]:
    """Each log behind a frame's channels, with the channel of each topic."""
    logs: dict[Log, dict[str, str]] = {}
    for name, channel in frame.channels.items():
        if (messages := messages_of(channel)) is not None:
            logs.setdefault(messages.log, {}).setdefault(messages.name, name)
    return logs


def unread_topics(frame: Hyperframe) -> list[str]:
    """The topics that have messages and no channel, because they cannot be decoded."""
    return [name for log in logs_of(frame) for name in log.skipped]


def _lag_ns(log_ns: Array, times_ns: Array) -> int:
    step = max(len(log_ns) // _LAG_SAMPLES, 1)
    lags = np.sort(log_ns[::step] - times_ns[::step])
    return int(lags[len(lags) // 2])


def is_by_capture(channel: Channel) -> bool:
    return channel.metadata.get("clock") == "capture"


def common_lag_ns(frame: Hyperframe) -> int:
    """How far the first log's log times are ahead of its sensors' clock, if that is another one."""
    names = next(iter(logs_of(frame).values()), {}).values()
    channels = [frame.channels[name] for name in names]
    running = [c for c in channels if len(c) > 1 and not c.metadata.get("latched")]
    stamped = [
        channel for channel in running or channels if is_by_capture(channel) and len(channel)
    ]
    if not stamped:
        return 0
    chosen = max(stamped, key=lambda channel: (not channel.timebase.correction, len(channel)))
    assert chosen.receive_time_ns is not None
    lag_ns = _lag_ns(chosen.receive_time_ns, chosen.raw_timestamps_ns)
    return lag_ns if abs(lag_ns) > OTHER_CLOCK_NS else 0


class _Selector:
    def __init__(self, frame: Hyperframe, recipe: Recipe) -> None:
        self.frame, self.recipe = frame, recipe
        self.lag_ns = common_lag_ns(frame)
        self.odometry_clocks = odometry_clocks(frame)

    def _clock_of(
        self, messages: Messages, channel: Channel, siblings: Collection[str]
    ) -> Timebase:
        """A `CameraInfo` without a correction of its own takes its camera's."""
        cameras = (self.frame.channels[name] for name in siblings)
        own = (c for c in cameras if c.metadata.get("camera_info") == messages.name)
        corrected = (c.timebase for c in (channel, *own) if c.timebase.correction)
        return next(corrected, channel.timebase)

    def _log_shift_ns(
        self, channel: Channel, shift_ns: Array | None, is_first_log: bool
    ) -> Array | int:
        """Log times stay as they are, unless the result would then open with other times."""
        assert channel.receive_time_ns is not None
        own_ns = 0 if shift_ns is None else shift_ns
        if not len(channel) or (shift_ns is None and is_first_log):
            return 0
        by_capture = is_by_capture(channel)
        if not by_capture and is_first_log:
            return own_ns
        before_ns = channel.raw_timestamps_ns if by_capture else channel.timebase.uncorrected_ns
        old_ns = _lag_ns(channel.receive_time_ns, before_ns) - self.lag_ns
        new_ns = _lag_ns(channel.receive_time_ns, before_ns + own_ns) - self.lag_ns
        # Half the reader's limit, because it measures against another topic's lag.
        stays = by_capture and abs(new_ns) < OTHER_CLOCK_NS // 2
        if abs(old_ns) <= OTHER_CLOCK_NS:
            return 0 if stays else own_ns
        return 0 if stays else own_ns - old_ns

    def decoded(self, name: str, siblings: Collection[str], is_first_log: bool) -> TopicCopy:
        channel = self.frame.channels[name]
        messages = messages_of(channel)
        assert messages is not None
        stream = messages.log.streams[messages.name]
        topic = TopicCopy(
            name, stream, np.zeros(len(messages), bool), stream.receive_ns, channel, messages
        )
        clock = self._clock_of(messages, channel, siblings)
        times_ns = channel.timebase.uncorrected_ns
        shift_ns = None
        if clock.correction:
            shift_ns = clock.correction.apply(times_ns, clock.first_ns) - times_ns
            times_ns = times_ns + shift_ns
        topic.kept = topic.in_file_order(kept_times(self.frame, self.recipe, name, times_ns))
        moved = self._log_shift_ns(channel, shift_ns, is_first_log)
        if np.any(moved):
            topic.log_ns = topic.log_ns + topic.in_file_order(np.zeros_like(times_ns) + moved)
        by_capture = is_by_capture(channel)
        if has_transforms(channel):
            usual = clock if by_capture and clock.correction else None
            by_edge = self.odometry_clocks.get(name, {})
            topic.transforms = TransformClocks(usual, by_edge) if usual or by_edge else None
        elif by_capture and shift_ns is not None:
            # A timestamp that the driver left at zero stays unset.
            unset = (channel.raw_timestamps_ns == 0) & (channel.timebase.uncorrected_ns != 0)
            topic.shift_ns = topic.in_file_order(np.where(unset, 0, shift_ns))
        return topic

    def unread(self, name: str, stream: Stream, guide: Channel) -> TopicCopy:
        """A topic without a channel is cut by its log times, as seen from the `guide` channel."""
        times_ns = stream.receive_ns
        if len(guide) and len(times_ns):
            messages = messages_of(guide)
            assert messages is not None and guide.receive_time_ns is not None
            where = messages.where[as_array(_message_rows(guide))]
            was_reset = any(fault.kind == "clock_reset" for fault in guide.timebase.faults)
            order, places = (
                (where, stream.where) if was_reset else (guide.receive_time_ns, times_ns)
            )
            ranked = np.argsort(order, kind="stable")
            nearest = ranked.take(order.searchsorted(places, sorter=ranked), mode="clip")
            lags = guide.receive_time_ns[nearest] - guide.timebase.uncorrected_ns[nearest]
            if was_reset or self.lag_ns:
                times_ns = times_ns - lags
        kept = kept_times(self.frame, self.recipe, name, times_ns)
        if self.frame.context.zero_ns is not None:
            kept &= (times_ns >= self.frame.start_ns) & (times_ns < self.frame.stop_ns)
        return TopicCopy(name, stream, kept, stream.receive_ns)


def _rename_clashes(copy: LogCopy, earlier: list[LogCopy]) -> None:
    """As their channels are. Transforms stay together, because ROS looks for them by name."""
    taken = {t.new_name or t.stream.topic.name for other in earlier for t in other.topics}
    for topic in copy.topics:
        name = topic.stream.topic.name
        is_transforms = short_type(topic.stream.topic.type) in TRANSFORMS
        if name in taken and len(topic.kept) and not is_transforms:
            is_named = topic.messages is not None and topic.name != topic.messages.name
            topic.new_name = topic_name(topic.name if is_named else f"log{len(earlier) + 1}/{name}")
            topic.name = topic.name if is_named else topic.new_name


def select(frame: Hyperframe, recipe: Recipe, chosen: Collection[str]) -> list[LogCopy]:
    """`chosen` are the channels to write. Unread topics are chosen by the recipe alone."""
    selector = _Selector(frame, recipe)
    copies: list[LogCopy] = []
    for number, (log, channels) in enumerate(logs_of(frame).items()):
        copy = LogCopy(log, number == 0)
        names = [name for name in channels.values() if name in chosen]
        cameras = [n for n in channels.values() if "camera_info" in frame.channels[n].metadata]
        copy.topics += [selector.decoded(name, cameras, copy.is_first) for name in names]
        guide = max((frame.channels[name] for name in channels.values()), key=len)
        is_whole = recipe.channels is None and all(
            name in channels or name in log.skipped or not len(stream.where)
            for name, stream in log.streams.items()
        )
        for name, stream in log.streams.items():
            if name in log.skipped or not len(stream.where):
                if is_whole or name in (recipe.channels or ()):
                    copy.topics.append(selector.unread(name, stream, guide))
                elif name in log.skipped:
                    copy.left_out.append(name)
        _rename_clashes(copy, copies)
        copies.append(copy)
    return copies
