"""The edges in a log's topic of transforms, such as `/tf`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hfcore.geometry.rigid import is_pose, rigid_matrix
from hfcore.geometry.trajectory import Trajectory
from hfcore.geometry.transform_tree import MovingEdge, StaticEdge
from hfcore.model.block_samples import distinct_rows
from hfcore.model.channel import Channel
from hfcore.model.columns import words
from hfcore.model.messages import (
    FOXGLOVE_TRANSFORMS,
    Message,
    short_type,
    transforms_in,
)
from hfcore.model.samples import ComputedSamples, IndexedSamples, as_array
from hfcore.model.timebase import Timebase
from hfcore.timing.clocks import has_capture_time
from hfcore.timing.units import NO_TIMESTAMP, OTHER_CLOCK_NS, Array


@dataclass(frozen=True, eq=False)
class TransformTable:
    """Every transform of a topic, a row each."""

    edges: list[tuple[str, str]]
    """Each (parent, child)."""
    keys: Array
    """For each row: its place in `edges`, its message's index, and its own timestamp."""
    poses: Array

    @staticmethod
    def of(messages: Iterable[tuple[int, Message]]) -> TransformTable:
        edges: dict[tuple[str, str], int] = {}
        keys, poses = [], []
        for index, message in messages:
            for item in transforms_in(message):
                edge = edges.setdefault((item.parent, item.child), len(edges))
                keys.append((edge, index, item.timestamp_ns))
                poses.append(item.pose)
        arrays = np.array(keys, np.int64).reshape(-1, 3), np.array(poses, float).reshape(-1, 7)
        return TransformTable(list(edges), *arrays)

    def on_clock(self, message_ns: Array) -> Array:
        """Which transforms are on the clock of their message, whose time is given for each row.

        A message may hold a whole trajectory. It then covers the time of every edge that has a
        transform near the message's own time.
        """
        edges, messages, own_ns = self.keys.T
        ahead = own_ns.astype(float) - message_ns
        near: Array = np.abs(ahead) <= OTHER_CLOCK_NS
        if near.all():
            return near
        pairs = messages * len(self.edges) + edges
        covered = np.isin(pairs, pairs[near]) & has_capture_time(own_ns)
        first, last = np.zeros((2, int(messages.max()) + 1))
        np.minimum.at(first, messages[covered], ahead[covered])
        np.maximum.at(last, messages[covered], ahead[covered])
        outside = np.maximum(first[messages] - ahead, ahead - last[messages])
        return np.isin(pairs, pairs[outside <= OTHER_CLOCK_NS]) & (near | has_capture_time(own_ns))

    def ages_ns(self) -> Array:
        """How much older each transform is than the newest of the same edge in its message."""
        edges, messages, own_ns = self.keys.T
        pairs = np.unique(messages * len(self.edges) + edges, return_inverse=True)[1]
        newest = np.full(len(pairs), NO_TIMESTAMP)
        np.maximum.at(newest, pairs, own_ns)
        return np.where(has_capture_time(own_ns), newest[pairs] - own_ns, 0)


class TransformSamples(ComputedSamples):
    """A log's transform messages as text, which can also be read in bulk."""

    def __init__(
        self,
        count: int,
        read: Callable[[int], str],
        read_many: Callable[[Array], Array],
        read_all: Callable[[], TransformTable],
    ) -> None:
        """`read_many` gives the texts at ascending rows, with `None` for a damaged message."""
        super().__init__(count, read, "text", (), object)
        self._read_many = read_many
        self._read_all = read_all

    def array(self) -> Array:
        return self.gather(range(len(self)))

    def gather(self, rows: range | Array) -> Array:
        rows = as_array(rows)
        distinct = distinct_rows(rows)
        texts = np.append(self._read_many(distinct), [None])
        return texts[np.where(rows < 0, -1, distinct.searchsorted(rows))]

    @cached_property
    def table(self) -> TransformTable:
        return self._read_all()


def _parsed(channel: Channel) -> Iterator[tuple[int, Message]]:
    for row, text in enumerate(channel):
        with suppress(TypeError, ValueError):
            if isinstance(message := json.loads(text), dict):
                yield row, message


def _transform_table(channel: Channel) -> tuple[TransformTable, Array]:
    """A channel's transforms, and for each of them its row in the channel, or -1."""
    samples = channel.samples
    whole = samples.parent if isinstance(samples, IndexedSamples) else samples
    if not isinstance(whole, TransformSamples):  # It was saved in one of our layouts.
        table = TransformTable.of(_parsed(channel))
        return table, table.keys[:, 1]
    if not isinstance(samples, IndexedSamples):
        return whole.table, whole.table.keys[:, 1]
    rows = np.full(len(whole) + 1, -1)
    rows[as_array(samples.rows)] = np.arange(len(samples))
    return whole.table, rows[whole.table.keys[:, 1]]


@dataclass(frozen=True, eq=False)
class TopicPoses:
    """One edge's trajectory, built on first use."""

    table: TransformTable
    rows: Array
    uncorrected_ns: Array
    """For each of `rows`."""
    elsewhere_ns: Array
    """The uncorrected times at which the topic gives the child another parent."""
    clock: Timebase
    """Whose correction applies."""

    @cached_property
    def _trajectory(self) -> Trajectory:
        order = np.argsort(self.uncorrected_ns, kind="stable")
        times, elsewhere = (
            self.clock.correction.apply(uncorrected, self.clock.first_ns)
            for uncorrected in (self.uncorrected_ns[order], np.sort(self.elsewhere_ns))
        )
        return Trajectory.of(times, self.table.poses[self.rows[order]], elsewhere)

    def __call__(self) -> Trajectory:
        return self._trajectory


def topic_edges(name: str, channel: Channel, by_headers: bool) -> Iterator[StaticEdge | MovingEdge]:
    """Each transform counts at its own timestamp, and one on another clock is set aside.

    Without `by_headers`, the recording is on receive times, and so are the transforms.
    """
    table, channel_rows = _transform_table(channel)
    usable = np.flatnonzero((channel_rows >= 0) & is_pose(table.poses))
    usable = usable[np.lexsort((table.keys[usable, 1], table.keys[usable, 0]))]
    starts = np.searchsorted(table.keys[usable, 0], np.arange(1, len(table.edges)))
    by_edge = {e: r for e, r in zip(table.edges, np.split(usable, starts), strict=False) if len(r)}
    parent_counts = Counter(child for _, child in by_edge)
    # Foxglove has no topic for static transforms: one that is sent once is static.
    foxglove = short_type(channel.metadata["type"]) in FOXGLOVE_TRANSFORMS
    moving = {}
    for (parent, child), rows in sorted(by_edge.items(), key=lambda e: table.keys[e[1][-1], 1]):
        if is_static_topic(name) or (foxglove and len(rows) == parent_counts[child] == 1):
            pose = table.poses[rows[-1]]
            yield StaticEdge(parent, child, rigid_matrix(pose[3:], pose[:3]))
        else:
            moving[parent, child] = rows
    if not moving or channel._matched:  # Aligning keeps too few of the messages.
        return
    times, on_clock = _times(channel, channel_rows, table, by_headers)
    by_child: dict[str, dict[str, Array]] = {}
    for (parent, child), rows in moving.items():
        if on_clock[rows].any():
            by_child.setdefault(child, {})[parent] = rows[on_clock[rows]]
    for child, parents in by_child.items():
        for parent, rows in parents.items():
            others = [times[their] for other, their in parents.items() if other != parent]
            elsewhere = np.concatenate([times[:0], *others])
            read = TopicPoses(table, rows, times[rows], elsewhere, channel.timebase)
            constant = len(rows) > 1 and bool((table.poses[rows] == table.poses[rows[0]]).all())
            yield MovingEdge(parent, child, name, read, constant)


def is_static_topic(name: str) -> bool:
    return "static" in words(name.rpartition("/")[2])


def _times(
    channel: Channel, rows: Array, table: TransformTable, by_headers: bool
) -> tuple[Array, Array]:
    """The uncorrected times of a table's transforms, and which are on the channel's clock.

    `rows` gives each transform's row in the channel.
    """
    placed = channel.timebase.uncorrected_ns[rows]
    # The first release saved transform topics by receive time, moved onto the sensors' clock.
    by_receive = channel.metadata.get("clock") == "receive"
    message_ns = placed if by_receive else channel.raw_timestamps_ns[rows]
    on_clock = table.on_clock(message_ns)
    was_reset = any(fault.kind == "clock_reset" for fault in channel.timebase.faults)
    if by_receive and (was_reset or not (by_headers and on_clock.any())):
        return placed - table.ages_ns(), np.ones(len(rows), bool)
    return placed + (table.keys[:, 2] - message_ns), on_clock
